"""An objective as a quadratic around a point: exactly, or by linearising its gradient."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.objectives.objective import Objective
from distlangevin.objectives.quadratic import Flat

MAX_HESSIAN_ENTRIES = 100_000_000
STAND_IN_DIM = 10
DIFFERENCE_STEP = 1e-5  # of a coordinate, for central differences
ROUGHNESS = 1e-4  # the largest error of those differences, as a share of the curvature


@dataclass(frozen=True)
class Expansion:
    """f_i(point + e) = f_i(point) + slopes_i'e + e'H_i e / 2. Arrays have a row per particle, or one for all."""

    point: Floats
    slopes: Floats
    hessians: Floats  # a 1 x 1 Hessian stands for that multiple of the identity
    signs: Floats  # -1 in the coordinates that ascend
    exact: bool

    def mean_hessian(self) -> Floats:
        """The Jacobian of the mean drift: F's Hessian, with the rows of the ascending coordinates negated."""
        return np.asarray(self.signs[:, None] * self.hessians.mean(axis=0))

    def curvatures(self) -> NDArray[Any]:
        """The eigenvalues of `mean_hessian`, with 0 for rounding errors. A min-max problem may have complex ones."""
        solve: Any = np.linalg.eigvalsh if self.signs.min() > 0 else np.linalg.eigvals
        values = solve(self.mean_hessian())
        return np.where(np.abs(values) < 1e-13 * np.abs(values).max(), 0, values)


def exact_expansion(objective: Objective) -> Expansion | None:
    """The expansion around the optimum of F, or None if the objective is not quadratic."""
    if isinstance(objective, Flat):
        return Expansion(
            point=np.zeros(objective.dim),
            slopes=np.zeros((1, objective.dim)),
            hessians=np.zeros((1, 1, 1)),
            signs=np.ones(1),
            exact=True,
        )
    if (form := objective.quadratic_form()) is None:
        return None
    point = np.linalg.lstsq(form.hessians.mean(axis=0), form.offsets.mean(axis=0))[0]
    slopes = form.hessians @ point - form.offsets
    if np.abs(slopes.mean(axis=0)).max() < 1e-14 * np.abs(form.offsets).max():
        slopes -= slopes.mean(axis=0)  # This is rounding error, which would show as a loss below the minimum.
    return Expansion(point, slopes, form.hessians, form.signs, exact=True)


def from_curvatures(eigenvalues: Floats, shared: bool) -> Expansion:
    """A small stand-in for a quadratic, with the extremes of its mean Hessian and some eigenvalues between."""
    chosen = eigenvalues[np.linspace(0, len(eigenvalues) - 1, min(len(eigenvalues), STAND_IN_DIM), dtype=int)]
    hessians = np.tile(np.diag(chosen), (1 if shared else 2, 1, 1))
    return Expansion(np.zeros(len(chosen)), np.zeros((1, len(chosen))), hessians, np.ones(len(chosen)), exact=True)


def linearised(objective: Objective, particles: int, point: Floats, seconds: float = np.inf) -> Expansion:
    """The expansion around a point at which F is convex. It is refused if it would take longer than `seconds`."""
    representatives, count = _representatives(objective, particles)
    gradients = representatives.gradients_function(count)

    def gradients_at(place: Floats) -> Floats:
        return gradients(np.broadcast_to(place, (count, len(place))))

    slopes, began, columns = gradients_at(point), time.process_time(), []
    for offset in np.diag(DIFFERENCE_STEP * (1 + np.abs(point))):
        columns.append((gradients_at(point + offset) - gradients_at(point - offset)) / (2 * offset.sum()))
        spent = time.process_time() - began
        if spent > seconds / 10 and spent * len(point) / len(columns) > seconds:
            raise InputError("the objective takes too long to linearise during a run; `distlangevin predict` waits")
    hessians = np.stack(columns, 1)
    mean, slack = hessians.mean(axis=0), ROUGHNESS * np.abs(hessians).max()
    # At a cusp, the curvature that differences show depends on their step.
    wider = (gradients_at(point + 3 * offset) - gradients_at(point - 3 * offset)) / (6 * offset.sum())
    rough = max(np.abs(wider - columns[-1]).max(), np.abs(mean - mean.T).max())
    if not rough <= slack or np.linalg.eigvalsh(mean)[0] < -slack:
        raise InputError(
            "The objective is not smooth and convex where the particles settle, so no linearisation holds."
        )
    symmetric = (hessians + hessians.swapaxes(1, 2)) / 2
    return Expansion(point, slopes, symmetric, np.ones(len(point)), exact=False)


def nearest_minimum(objective: Objective, particles: int, start: Floats) -> Floats:
    """The minimum of F that a descent from `start` finds."""
    from scipy.optimize import minimize

    representatives, count = _representatives(objective, particles)

    def value_and_gradient(point: Floats) -> tuple[float, Floats]:
        x = np.tile(point, (count, 1))
        return float(representatives.values(x).mean()), representatives.gradients(x).mean(axis=0)

    return np.asarray(minimize(value_and_gradient, start, jac=True, method="BFGS", options={"gtol": 1e-11}).x)


def value_at(objective: Objective, particles: int, point: Floats) -> float:
    """F, by the objective's own formula, which loses nothing to cancellation near 0."""
    if isinstance(objective, Flat):
        return 0.0
    representatives, count = _representatives(objective, particles)
    return float(representatives.values(np.tile(point, (count, 1))).mean())


def _representatives(objective: Objective, particles: int) -> tuple[Objective, int]:
    """The fewest particles that have all the f_i among them."""
    count = 1 if objective.shared else particles
    return objective.shard(np.arange(count)), count
