"""The convex problem behind every goal, and its proof of quality."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats
from distlangevin.design.edges import Edges


@dataclass(frozen=True)
class Problem:
    """Maximise the gap over 0 <= x <= 1 with loads @ x <= 1.

    The edges' weights are fixed + spread @ x. The gap is lambda2 of their Laplacian or, if `two_sided`,
    min(lambda2, 2 - lambda_max), which is 1 - SLEM. Loads are not negative. A `signed` problem is
    two-sided, has no loads, and lets the weights themselves go below 0.
    """

    edges: Edges
    loads: csr_array
    two_sided: bool = False
    signed: bool = False
    spread: csr_array | None = None  # by default x holds the weights themselves
    fixed: Floats | float = 0.0

    @property
    def lower(self) -> float:
        return -1.0 if self.signed else 0.0

    def weights(self, x: Floats) -> Floats:
        return self.fixed + (x if self.spread is None else self.spread @ x)

    def gather(self, per_edge: Floats) -> Floats:
        """Turn slopes in the weights into slopes in x."""
        return per_edge if self.spread is None else per_edge @ self.spread

    def feasible(self, x: Floats) -> Floats:
        """Shrink each entry by the worst overload that it takes part in."""
        overload = np.ones(len(x))
        rows, columns = self.loads.tocoo().coords
        np.maximum.at(overload, columns, (self.loads @ x)[rows])
        return x / overload

    def bound(self, slopes: Floats, top_share: float = 0.0) -> float:
        """A limit on the gap of every feasible x, by weak duality.

        Take any unit vectors v orthogonal to the constant, with shares that sum to 1. The gap is at most
        each v'Lv and each 2 - v'Lv, so at most their mean: 2 top_share + slopes . weights. That is linear
        in x, and any prices >= 0 on the loads limit it. A poor choice only loosens the limit.
        """
        gains = self.gather(slopes)
        if self.signed:  # with a positive gap, no row of I - L is longer than 1
            linear = np.sqrt(self.edges.ends @ gains**2).sum() / 2
        else:
            prices = self._best_prices(gains)
            linear = prices.sum() + np.maximum(gains - prices @ self.loads, 0).sum()
        limit = float(2 * top_share + np.sum(slopes * self.fixed) + linear)
        return min(limit, 1.0) if self.two_sided else limit

    def _best_prices(self, gains: Floats) -> Floats:
        from scipy.optimize import linprog

        rows, size = self.loads.shape[0], abs(gains).max()
        if not size:
            return np.zeros(rows)
        best = linprog(-gains / size, self.loads, np.ones(rows), bounds=(0, 1))
        return size * np.maximum(-best.ineqlin.marginals, 0) if best.success else np.zeros(rows)
