"""The convex program behind every goal, and its dual bound."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats
from distlangevin.design.edges import EdgeList


@dataclass(frozen=True)
class GapProgram:
    """Maximise the gap over 0 <= x <= 1 with constraints @ x <= 1.

    The edges' weights are fixed + weight_map @ x. The gap is lambda2 of their Laplacian or, if `two_sided`,
    min(lambda2, 2 - lambda_max), which is 1 - SLEM. No entry of `constraints` is negative. A `signed` program
    is two-sided, has no constraints, and lets the weights themselves go below 0. With `hessians`, the gap is the
    lowest eigenvalue of blockdiag(hessians) + L (x) I.
    """

    edges: EdgeList
    constraints: csr_array
    two_sided: bool = False
    signed: bool = False
    weight_map: csr_array | None = None  # By default, x holds the weights themselves.
    fixed: Floats | float = 0.0
    hessians: Floats | None = None

    @property
    def lower(self) -> float:
        return -1.0 if self.signed else 0.0

    def weights(self, x: Floats) -> Floats:
        return self.fixed + (x if self.weight_map is None else self.weight_map @ x)

    def gather(self, per_edge: Floats) -> Floats:
        """Turn a gradient with respect to the weights into one with respect to x."""
        return per_edge if self.weight_map is None else per_edge @ self.weight_map

    def feasible(self, x: Floats) -> Floats:
        """Divide each entry by the largest left-hand side, if above 1, of the constraints that it is in."""
        violation = np.ones(len(x))
        rows, columns = self.constraints.tocoo().coords
        np.maximum.at(violation, columns, (self.constraints @ x)[rows])
        return x / violation

    def curvature(self, vectors: Floats, shares: Floats) -> float:
        """sum_k shares_k v_k' blockdiag(hessians) v_k, the part of the modes' mean that no weight changes."""
        if self.hessians is None:
            return 0.0
        return float(np.sum(vectors * (self.hessians @ vectors), axis=(0, 1)) @ shares)

    def bound(self, slopes: Floats, top_share: float = 0.0, curvature: float = 0.0) -> float:
        """An upper bound on the gap of every feasible x, by weak duality.

        Take any unit vectors v orthogonal to the constant, with shares that sum to 1. The gap is at most
        each v'Lv and each 2 - v'Lv, so at most their mean: 2 top_share + slopes . weights. That is linear
        in x, and any multipliers >= 0 of the constraints bound it. A poor choice only loosens the bound.
        With Hessians the vectors may be any unit vectors, and their mean `curvature` is added.
        """
        gains = self.gather(slopes)
        if self.signed:  # With a positive gap, no row of I - L has a norm above 1.
            linear = np.sqrt(self.edges.incidence @ gains**2).sum() / 2
        else:
            multipliers = self._best_multipliers(gains)
            linear = multipliers.sum() + np.maximum(gains - multipliers @ self.constraints, 0).sum()
        limit = float(2 * top_share + curvature + np.sum(slopes * self.fixed) + linear)
        return min(limit, 1.0) if self.two_sided else limit

    def _best_multipliers(self, gains: Floats) -> Floats:
        from scipy.optimize import linprog

        rows, size = self.constraints.shape[0], abs(gains).max()
        if not size:
            return np.zeros(rows)
        best = linprog(-gains / size, self.constraints, np.ones(rows), bounds=(0, 1))
        return size * np.maximum(-best.ineqlin.marginals, 0) if best.success else np.zeros(rows)
