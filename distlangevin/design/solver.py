"""The one solver: L-BFGS-B on a soft minimum of the eigenvalues, sharpened stage by stage.

Loads enter through an augmented Lagrangian. The soft minimum's shares are a dual point, so each stage ends
with a feasible design and a proven bound. Nothing depends on the clock.
"""

from dataclasses import dataclass

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.design.modes import Modes
from distlangevin.design.problem import Problem
from distlangevin.errors import InputError

TOLERANCE = 1e-4
SPARSE_TOLERANCE = 1e-2
STAGES = 12
ITERATIONS = 60
FIRST_SHARPNESS = 4.0
SHARPENING = 3.0
FLOOR = 0.1  # no entry's curvature or load's stiffness counts as less than this share of the mean


@dataclass(frozen=True)
class SoftGap:
    """The gap at one point, its smooth stand-in, and the modes that make that up."""

    gap: float
    smooth: float
    vectors: Floats
    shares: Floats  # negative for the modes at the top of the spectrum
    low_share: float
    top_share: float
    slopes: Floats  # of `smooth`, in the weights

    def bound(self, problem: Problem) -> float:
        total = self.low_share + self.top_share
        return problem.bound(self.slopes / total, self.top_share / total)


@dataclass(frozen=True)
class Solution:
    x: Floats
    gap: float
    bound: float
    proof: SoftGap  # the dual point that gave the bound


def solve(problem: Problem, start: Floats, tolerance: float | None, modes: Modes | None = None) -> Solution:
    """Improve a feasible, positive `start` until its gap is within `tolerance` of the bound, relatively.

    Where `modes` holds only the lowest eigenvalues, the gap is lambda2 even in a two-sided problem.
    The gap of a signed problem is that of the best multiple of x.
    """
    search = _Search(problem, modes or Modes(problem.edges), start)
    tolerance = tolerance or (TOLERANCE if search.modes.complete else SPARSE_TOLERANCE)
    best, gap, proof = start, search.soft.gap, search.soft
    bound = proof.bound(problem)
    for _ in range(STAGES):
        if gap >= (1 - tolerance) * bound:
            break
        search.descend(unit=gap)
        limit = search.soft.bound(problem)
        if limit < bound:
            bound, proof = limit, search.soft
        candidate = problem.feasible(search.x)
        if (reached := search.measure(candidate, gap).gap) > gap:
            best, gap = candidate, reached
        search.sharpness *= SHARPENING
    return Solution(best, gap, max(bound, gap), proof)


def soft_minimum(values: Floats, temperature: float) -> tuple[float, Floats]:
    """With its slopes, which sum to 1."""
    terms = np.exp((values.min() - values) / temperature)
    terms[terms < 1e-15] = 0
    return values.min() - temperature * np.log(terms.sum()), terms / terms.sum()


class _Search:
    """The iterate, which may overload slightly, with the loads' prices in units of the gap."""

    def __init__(self, problem: Problem, modes: Modes, start: Floats) -> None:
        self.problem, self.modes, self.x = problem, modes, start
        self.sharpness = FIRST_SHARPNESS
        self.soft = self.measure(start)
        gains = abs(problem.gather(self.soft.slopes)) * start / self.soft.gap
        self.prices = (problem.loads > 0) @ gains / max(1.0, problem.loads.nnz / len(start))

    def measure(self, x: Floats, unit: float | None = None) -> SoftGap:
        """`unit` is the size of gap that sets the smoothing."""
        values, vectors = self.modes(self.problem.weights(x))
        if unit is None:
            unit = float(values[0])
            if unit < 1e-13 * values[-1]:
                raise InputError("graph: lambda2 is lost in rounding. Use weights that span fewer decades.")
        temperature = unit / self.sharpness
        if self.problem.signed:
            # Only lambda2 / lambda_max matters, as any scale is allowed. Smoothing each end in proportion
            # to its size is far better conditioned, and the square keeps lambda_max near 2 - unit.
            gap = 2 * values[0] / (values[0] + values[-1]) if values[0] > 0 else 0.0
            lowest, low = soft_minimum(values, temperature)
            highest, top = soft_minimum(-values / (2 - unit), 1 / self.sharpness)
            smooth, top = lowest - unit * highest**2 / 2, top * unit * -highest / (2 - unit)
        elif self.problem.two_sided and self.modes.complete:
            gap = min(values[0], 2 - values[-1])
            smooth, both = soft_minimum(np.r_[values, 2 - values], temperature)
            low, top = np.split(both, 2)
        else:
            gap, (smooth, low), top = values[0], soft_minimum(values, temperature), np.zeros(len(values))
        vectors, shares = vectors[:, low != top], (low - top)[low != top]
        slopes = self.problem.edges.stretch(vectors, shares)
        return SoftGap(float(gap), smooth, vectors, shares, low.sum(), top.sum(), slopes)

    def descend(self, unit: float) -> None:
        from scipy.optimize import Bounds, minimize

        problem, prices, loads = self.problem, self.prices, self.problem.loads
        by_entry = loads.T.tocsr()
        soft = self.measure(self.x, unit)
        pull = problem.gather(problem.edges.stretch(soft.vectors, abs(soft.shares))) / unit
        size = abs(self.x)
        stiffness = 3 * self.sharpness**0.5 * (prices + FLOOR * (pull @ size) / max(len(prices), 1))
        # Bottleneck edges matter far more than the rest, so each entry is scaled by its likely curvature.
        curvature = (pull + FLOOR * pull.mean()) / (size + FLOOR * size.mean())
        scale = (curvature + by_entry.power(2) @ stiffness + self.sharpness * pull**2) ** -0.5

        def repriced(x: Floats) -> Floats:
            return np.maximum(prices + stiffness * (loads @ x - 1), 0)

        def objective(scaled: Floats) -> tuple[float, Floats]:
            soft, new = self.measure(scaled * scale, unit), repriced(scaled * scale)
            penalty = np.sum((new**2 - prices**2) / stiffness) / 2
            return penalty - soft.smooth / unit, scale * (by_entry @ new - problem.gather(soft.slopes) / unit)

        # Weights that fall at once would bring down more modes than the few that are followed.
        lower = problem.lower if self.modes.complete else self.x / 8
        iterations = ITERATIONS if len(prices) else 3 * ITERATIONS  # there are no prices to wait for
        found = minimize(
            objective,
            self.x / scale,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(lower / scale, 1 / scale),
            options={"maxiter": iterations, "maxfun": 2 * iterations, "maxcor": 20, "ftol": 0, "gtol": 0},
        )
        self.x = np.clip(found.x * scale, problem.lower, 1)
        self.prices = repriced(self.x)
        self.soft = self.measure(self.x, unit)
