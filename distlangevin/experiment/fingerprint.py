"""Identifying a user's objective or rule by what it returns.

A function's name or source does not identify it, as it may close over data, import a module or read a file.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.jit.kernel import is_ours
from distlangevin.objectives.generators import generators_kept
from distlangevin.objectives.model_objective import ModelObjective
from distlangevin.objectives.user import UserObjective
from distlangevin.problem.problem import Problem
from distlangevin.theory.linear.modes import Operators, apply_step
from distlangevin.tracing.nodes import SCALAR
from distlangevin.tracing.trace import Trace

Fingerprint = dict[str, list[float]]  # for each function, a few sums of what it returned

TESTED_NUMBERS = 1_000_000
DISTANCES = 0.0, 0.01, 1.0  # from the start. The short one serves functions with a narrow domain.
GROUPS = 32
TESTED_STEPS = np.array([*range(12), 100, 1000])
TOLERANCE = 1e-6  # single precision rounds differently on another processor


def fingerprint(problem: Problem) -> Fingerprint:
    """The sums of each of the user's functions. Built-in ones are left out, as their keys and files identify them."""
    found, first_start = _of_objective(problem), problem.positions(np.arange(1))
    if problem.force is not None and not problem.force.is_kuramoto:
        found["force"] = _checksums(problem.force.function, first_start)
    for observable in problem.observables.functions:
        with generators_kept(observable.as_written()):
            found[f"observable {observable.name}"] = _checksums(observable.of_rows(), first_start)
    if not is_ours(type(problem.config.dynamics)):
        start = np.cos(np.arange(1.0, problem.objective.dim + 1))[None]
        with generators_kept():
            found["rule"] = _checksums(lambda x: _next_states(problem.trace, x), start)
    return {name: sums for name, sums in found.items() if sums is not None}


def _next_states(trace: Trace, x: Floats) -> Floats:
    """What some steps make of one state, with simple functions in place of the gradient and the graph."""
    widths, one = trace.rule.widths, np.ones((1, 1))
    state = {name: 2 + (x[:, :1] if width == SCALAR else x) / n for n, (name, width) in enumerate(widths.items(), 2)}
    operators = Operators(np.sin, lambda value, *_: 0.3 * value, defaultdict(lambda: np.cos(x)), one, one)
    steps = zip(*trace.table(TESTED_STEPS), strict=True)
    states = [apply_step(trace, trace.branches[branch], row, state, operators, list(widths)) for branch, row in steps]
    return np.concatenate([np.ravel(field) for fields in states for field in fields])


def _of_objective(problem: Problem) -> dict[str, list[float] | None]:
    objective, nodes = problem.objective, problem.graph.nodes
    user_prox = problem.config.objective.prox is not None
    if not isinstance(objective, UserObjective | ModelObjective) and not user_prox:
        return {}
    ids = np.linspace(0, nodes - 1, min(nodes, 1 + TESTED_NUMBERS // objective.dim)).astype(int)
    start, found = problem.positions(ids), {}
    if isinstance(objective, UserObjective):
        value, gradient = objective.functions
        with generators_kept(value, gradient):  # These calls must not change the run's draws.
            found["value"] = _checksums(lambda x: value(x, ids), start)
            found["gradient"] = None if objective.stochastic else _checksums(lambda x: gradient(x, ids), start)
    if isinstance(objective, ModelObjective):
        found["value"] = _checksums(objective.sampled_values, start[:1])
    if user_prox:
        found["prox"] = _checksums(lambda x: objective.shard(ids).proxes(x, 1.0), start)
    return found


def _checksums(function: Callable[[Floats], Floats], start: Floats) -> list[float] | None:
    """Sums of what a function returns near `start`. None if it answers at random, as its sums then identify nothing."""
    # A formula, unlike a random generator, gives the same points with every version of NumPy.
    direction = np.sin(np.arange(1.0, start.size + 1)).reshape(start.shape)

    def sums_at(distance: float) -> Floats:
        try:
            with np.errstate(all="ignore"):
                return _group_sums(np.asarray(function(start + distance * direction), float))
        except Exception:  # the point may lie outside the function's domain
            return np.zeros(2 * GROUPS)

    sums = [sums_at(distance) for distance in DISTANCES]
    repeats = all(np.array_equal(sums_at(distance), first) for distance, first in zip(DISTANCES, sums, strict=True))
    return np.concatenate(sums).tolist() if repeats else None


def _group_sums(returned: Floats) -> Floats:
    """Positive and negative parts are summed apart, so that no cancellation magnifies rounding errors."""
    numbers = np.nan_to_num(returned.ravel(), nan=0.0, posinf=0.0, neginf=0.0)
    places = np.arange(len(numbers))
    weights = 2 + np.cos(places)
    return np.bincount(2 * (places % GROUPS) + (numbers < 0), weights * np.abs(numbers), 2 * GROUPS).astype(float)


def same_fingerprint(old: Fingerprint, new: Fingerprint) -> bool:
    for name in old.keys() & new.keys():
        before, now = (np.reshape(sums[name], (len(DISTANCES), -1)) for sums in (old, new))
        if not np.allclose(before, now, rtol=TOLERANCE, atol=1e-3 * TOLERANCE * before.max(axis=1, keepdims=True)):
            return False
    return True
