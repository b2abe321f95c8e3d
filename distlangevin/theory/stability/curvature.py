"""The least and the largest curvature that a run can meet."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Floats
from distlangevin.objectives.objective import Objective
from distlangevin.problem.problem import Problem
from distlangevin.theory.stability.coupling import FLAT_SHARE

RARE_ENERGY = 12  # in units of the temperature: a few states in a million have this much more than the typical energy
NEAREST, FARTHEST, BISECTIONS = -20.0, 10.0, 14  # the powers of 2 between which a ray is searched


def mean_hessian(problem: Problem) -> NDArray[Any] | None:
    form = problem.objective.quadratic_form()
    return None if form is None else form.signs[:, None] * form.hessians.mean(axis=0)


def least_curvature(problem: Problem) -> float:
    """The least positive curvature of F, or 0 if there is no objective."""
    known = np.zeros(0) if problem.curvature is None else np.abs(problem.curvature.eigenvalues)
    if problem.curvature is not None and (problem.curvature.constant or known.min() > 0):
        return float(known[known > 0].min()) if known.any() else 0.0
    return FLAT_SHARE * problem.smoothness


def largest_curvature(problem: Problem) -> float:
    """A bound for all f_i if one is known, or else the largest at the start and where noise can carry particles."""
    temperature = problem.config.dynamics.largest_sigma**2 / 2
    if problem.curvature is not None or not temperature or problem.objective.min_max:
        return problem.smoothness
    objective, x = problem.sample()
    direction = np.random.default_rng(0).standard_normal(x.shape)
    direction *= (1 + np.linalg.norm(x, axis=1, keepdims=True)) / np.linalg.norm(direction, axis=1, keepdims=True)
    rise = temperature * (objective.dim / 2 + RARE_ENERGY)
    with np.errstate(all="ignore"):
        measured = [objective.smoothness(_points_at_rise(objective, x, sign * direction, rise)) for sign in (1, -1)]
    return float(np.nanmax([problem.smoothness, *measured]))


def batch_variance(problem: Problem) -> float:
    """The factor v for which a mini-batch's curvature has a variance of at most v times its shard's curvature."""
    expected = problem.objective.batch_smoothness()
    if expected is None:
        return 0.0
    size = getattr(problem.config.objective, "batch", None) or 1
    return max(0.0, expected - (1 - 1 / size) * problem.smoothness)


def _points_at_rise(objective: Objective, x: Floats, direction: Floats, rise: float) -> Floats:
    """The point on each ray at which f has risen so far, or the ray's start if f does not rise or is not defined."""
    level = objective.values(x) + rise
    near, far = np.full((len(x), 1), NEAREST), np.full((len(x), 1), FARTHEST)
    found = np.zeros((len(x), 1), bool)
    for _ in range(BISECTIONS):
        middle = (near + far) / 2
        values = objective.values(x + 2**middle * direction)[:, None]
        below = values < level[:, None]
        near, far = np.where(below, middle, near), np.where(below, far, middle)
        found = np.where(below, found, np.isfinite(values))
    return np.where(found, x + 2**near * direction, x)
