"""An objective as a quadratic around a point: exactly, or by linearising its gradient."""

import time
from dataclasses import dataclass

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.jit.views import rows
from distlangevin.objectives.objective import Objective
from distlangevin.objectives.quadratic import Flat

NUDGE = 1e-5  # of a coordinate, for central differences
ROUGHNESS = 1e-4  # the most asymmetry or negative curvature that differences explain


@dataclass(frozen=True)
class Expansion:
    """f_i(point + e) = f_i(point) + slopes_i'e + e'H_i e / 2. Arrays have a row per particle, or one for all."""

    point: Floats
    slopes: Floats
    hessians: Floats  # a 1 x 1 Hessian stands for that multiple of the identity
    signs: Floats  # -1 in the coordinates that ascend
    exact: bool


def exact_expansion(objective: Objective) -> Expansion | None:
    """Around the optimum of F, if the objective is quadratic."""
    if isinstance(objective, Flat):
        return Expansion(np.zeros(objective.dim), np.zeros((1, objective.dim)), np.zeros((1, 1, 1)), np.ones(1), True)
    if (form := objective.quadratic_form()) is None:
        return None
    point = np.linalg.lstsq(form.hessians.mean(axis=0), form.offsets.mean(axis=0))[0]
    return Expansion(point, form.hessians @ point - form.offsets, form.hessians, form.signs, True)


def linearised(objective: Objective, particles: int, point: Floats, seconds: float = np.inf) -> Expansion:
    """Around a point at which F is convex."""
    speakers, count = _speakers(objective, particles)
    x, g = np.tile(point, (count, 1)), np.empty((count, len(point)))
    evaluate, began = speakers.gradient(rows(x), rows(g)), time.perf_counter()

    def gradients_at(place: Floats) -> Floats:
        if time.perf_counter() - began > seconds:
            raise InputError("the objective takes too long to linearise during a run; `distlangevin predict` waits")
        x[:] = place
        evaluate(0, 0, count)
        return g.copy()

    nudges = np.diag(NUDGE * (1 + np.abs(point)))
    hessians = np.stack([(gradients_at(point + e) - gradients_at(point - e)) / (2 * e.sum()) for e in nudges], 1)
    mean, slack = hessians.mean(axis=0), ROUGHNESS * np.abs(hessians).max()
    if not np.abs(mean - mean.T).max() <= slack or np.linalg.eigvalsh(mean)[0] < -slack:
        raise InputError(
            "The objective is not smooth and convex where the particles settle, so no linearisation holds."
        )
    symmetric = (hessians + hessians.swapaxes(1, 2)) / 2
    return Expansion(point, gradients_at(point), symmetric, np.ones(len(point)), False)


def nearest_minimum(objective: Objective, particles: int, start: Floats) -> Floats:
    """The minimum of F that a descent from `start` finds."""
    from scipy.optimize import minimize

    speakers, count = _speakers(objective, particles)

    def value_and_gradient(point: Floats) -> tuple[float, Floats]:
        x = np.tile(point, (count, 1))
        return float(speakers.values(x).mean()), speakers.gradients(x).mean(axis=0)

    return np.asarray(minimize(value_and_gradient, start, jac=True, method="BFGS", options={"gtol": 1e-11}).x)


def value_at(objective: Objective, particles: int, point: Floats) -> float:
    """F, by the objective's own formula, which loses nothing to cancellation near 0."""
    if isinstance(objective, Flat):
        return 0.0
    speakers, count = _speakers(objective, particles)
    return float(speakers.values(np.tile(point, (count, 1))).mean())


def _speakers(objective: Objective, particles: int) -> tuple[Objective, int]:
    """The fewest particles that have all the f_i among them."""
    count = 1 if objective.shared else particles
    return objective.shard(np.arange(count)), count
