"""The one solver: L-BFGS-B on a soft minimum of the eigenvalues, sharpened stage by stage.

The constraints enter through an augmented Lagrangian. The soft minimum's shares are a dual point, so each stage
ends with a feasible design and a proven bound. Nothing depends on the clock.
"""

from dataclasses import dataclass

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.design.modes import LaplacianModes, ModeSolver
from distlangevin.design.program import GapProgram
from distlangevin.errors import InputError

TOLERANCE = 1e-4
SPARSE_TOLERANCE = 1e-2
STAGES = 12
ITERATIONS = 60
FIRST_SHARPNESS = 4.0
SHARPENING = 3.0
LEAST_SHARE = 0.1  # No entry's curvature, and no constraint's penalty, is taken as less than this share of the mean.


@dataclass(frozen=True)
class SoftGap:
    """The gap at one point, its smooth approximation, and the modes that contribute to that."""

    gap: float
    smooth: float
    vectors: Floats
    shares: Floats  # They are negative for the modes at the top of the spectrum.
    low_share: float
    top_share: float
    slopes: Floats  # The gradient of `smooth` with respect to the weights.

    def bound(self, program: GapProgram) -> float:
        total = self.low_share + self.top_share
        curvature = program.curvature(self.vectors, self.shares)
        return program.bound(self.slopes / total, self.top_share / total, curvature / total)


@dataclass(frozen=True)
class Solution:
    x: Floats
    gap: float
    bound: float
    dual: SoftGap  # The dual point that gave the bound.


def solve(program: GapProgram, start: Floats, tolerance: float | None, modes: ModeSolver | None = None) -> Solution:
    """Improve a feasible, positive `start` until its gap is within `tolerance` of the bound, relatively.

    Where `modes` holds only the lowest eigenvalues, the gap is lambda2 even in a two-sided problem.
    The gap of a signed problem is that of the best multiple of x.
    """
    search = _Search(program, modes or LaplacianModes(program.edges), start)
    tolerance = tolerance or (TOLERANCE if search.modes.complete else SPARSE_TOLERANCE)
    best, gap, dual = start, search.soft.gap, search.soft
    bound = dual.bound(program)
    for _ in range(STAGES):
        if gap >= (1 - tolerance) * bound:
            break
        search.descend(unit=gap)
        limit = search.soft.bound(program)
        if limit < bound:
            bound, dual = limit, search.soft
        candidate = program.feasible(search.x)
        if (reached := search.measure(candidate, gap).gap) > gap:
            best, gap = candidate, reached
        search.sharpness *= SHARPENING
    return Solution(best, gap, max(bound, gap), dual)


def soft_minimum(values: Floats, temperature: float) -> tuple[float, Floats]:
    """The log-sum-exp approximation of the minimum, and its gradient, which sums to 1."""
    terms = np.exp((values.min() - values) / temperature)
    terms[terms < 1e-15] = 0
    return values.min() - temperature * np.log(terms.sum()), terms / terms.sum()


class _Search:
    """The iterate, which may violate the constraints slightly, and their multipliers in units of the gap."""

    def __init__(self, program: GapProgram, modes: ModeSolver, start: Floats) -> None:
        self.program, self.modes, self.x = program, modes, start
        self.sharpness = FIRST_SHARPNESS
        self.soft = self.measure(start)
        gains = abs(program.gather(self.soft.slopes)) * start / self.soft.gap
        self.multipliers = (program.constraints > 0) @ gains / max(1.0, program.constraints.nnz / len(start))

    def measure(self, x: Floats, unit: float | None = None) -> SoftGap:
        """`unit` is the size of gap that sets the smoothing."""
        values, vectors = self.modes(self.program.weights(x))
        if unit is None:
            unit = float(values[0])
            if unit < 1e-13 * values[-1]:
                raise InputError("graph: lambda2 is lost in rounding. Use weights that span fewer decades.")
        temperature = unit / self.sharpness
        if self.program.signed:
            # Only lambda2 / lambda_max matters, as any scale is allowed. Smoothing each end in proportion
            # to its size is far better conditioned, and the square keeps lambda_max near 2 - unit.
            gap = 2 * values[0] / (values[0] + values[-1]) if values[0] > 0 else 0.0
            lowest, low = soft_minimum(values, temperature)
            highest, top = soft_minimum(-values / (2 - unit), 1 / self.sharpness)
            smooth, top = lowest - unit * highest**2 / 2, top * unit * -highest / (2 - unit)
        elif self.program.two_sided and self.modes.complete:
            gap = min(values[0], 2 - values[-1])
            smooth, both = soft_minimum(np.r_[values, 2 - values], temperature)
            low, top = np.split(both, 2)
        else:
            gap, top = values[0], np.zeros(len(values))
            smooth, low = soft_minimum(values, temperature)
        vectors, shares = vectors[..., low != top], (low - top)[low != top]
        slopes = self.program.edges.squared_differences(vectors, shares)
        return SoftGap(float(gap), smooth, vectors, shares, low.sum(), top.sum(), slopes)

    def descend(self, unit: float) -> None:
        from scipy.optimize import Bounds, minimize

        program, multipliers, constraints = self.program, self.multipliers, self.program.constraints
        by_entry = constraints.T.tocsr()
        soft = self.measure(self.x, unit)
        sensitivity = program.gather(program.edges.squared_differences(soft.vectors, abs(soft.shares))) / unit
        size = abs(self.x)
        penalties = (
            3 * self.sharpness**0.5 * (multipliers + LEAST_SHARE * (sensitivity @ size) / max(len(multipliers), 1))
        )
        # Bottleneck edges matter far more than the rest, so each entry is scaled by its likely curvature.
        curvature = (sensitivity + LEAST_SHARE * sensitivity.mean()) / (size + LEAST_SHARE * size.mean())
        scale = (curvature + by_entry.power(2) @ penalties + self.sharpness * sensitivity**2) ** -0.5

        def updated_multipliers(x: Floats) -> Floats:
            return np.maximum(multipliers + penalties * (constraints @ x - 1), 0)

        def objective(scaled: Floats) -> tuple[float, Floats]:
            soft, new = self.measure(scaled * scale, unit), updated_multipliers(scaled * scale)
            penalty = np.sum((new**2 - multipliers**2) / penalties) / 2
            return penalty - soft.smooth / unit, scale * (by_entry @ new - program.gather(soft.slopes) / unit)

        # Where only the lowest modes are known, weights must fall slowly, or unseen modes could drop below them.
        lower = program.lower if self.modes.complete else self.x / 8
        # Without constraints there are no multipliers to update between stages, so a stage can run longer.
        iterations = ITERATIONS if len(multipliers) else 3 * ITERATIONS
        found = minimize(
            objective,
            self.x / scale,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(lower / scale, 1 / scale),
            options={"maxiter": iterations, "maxfun": 2 * iterations, "maxcor": 20, "ftol": 0, "gtol": 0},
        )
        self.x = np.clip(found.x * scale, program.lower, 1)
        self.multipliers = updated_multipliers(self.x)
        self.soft = self.measure(self.x, unit)
