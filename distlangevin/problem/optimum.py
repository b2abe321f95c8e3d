"""Finding the optimum of a problem: as the user gave it, as it is known, or by solving for it where that is cheap."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.matrix_keys import as_vector
from distlangevin.objectives.errors import TESTS, ErrorPlan
from distlangevin.objectives.objective import Objective
from distlangevin.objectives.optimum import ERRORS, Optimum
from distlangevin.objectives.quadratic import Flat
from distlangevin.objectives.regulariser import PROJECTION_SCALE
from distlangevin.objectives.solver import Unsolved, expected_work, solve
from distlangevin.objectives.user_regulariser import UserRegulariser
from distlangevin.problem.problem import Problem
from distlangevin.problem.reuse import reused

# Work is in nominal nanoseconds, estimated from sizes and not from a clock, so every machine gives the same columns.
FREE_WORK, SHARE_OF_RUN = 1e9, 0.1
MOST_ALLOWANCES = 5  # a solve that nobody asked for is given up at this many times its allowance
TYPED_PRECISION = 1e-5  # an optimum that was typed in may be off by this share
NUMBERS_AT_ONCE, MOST_AVERAGED = 1 << 20, 500_000_000
FORCING = "Name it in [stop], or set record.{name} = true, to solve for it anyway; or give objective.optimum"


def with_errors(problem: Problem) -> Problem:
    """The problem, with its optimum and the errors that a run of it records."""
    objective, record, limits = problem.objective, problem.config.record, problem.config.stop.limits
    for name in TESTS:
        if name in limits and name not in objective.test_columns:
            need = "a classifier, such as logistic" if objective.test_columns else "objective.test_data"
            raise InputError(f"This run cannot measure {name}, which needs {need}.")
    required = [name for name in ERRORS if name in limits or getattr(record, name)]
    unwanted = {
        name: f"record.{name} is false" for name in ERRORS if name not in required and getattr(record, name) is False
    }
    optimum = Optimum(None) if len(unwanted) == len(ERRORS) else find_optimum(problem, required)
    optimum = replace(optimum, missing=optimum.missing | unwanted)
    step = 1 / problem.smoothness if objective.proximal and problem.smoothness else 1.0
    plan = ErrorPlan(optimum, (*optimum.errors, *objective.test_columns), step)
    return replace(problem, errors=plan).with_notes(*_caveats(problem, optimum))


def optimum_summary(optimum: Optimum) -> dict[str, Any]:
    reasons = {f"{name}_reason": reason for name, reason in optimum.missing.items()}
    return {"source": optimum.source, "loss": optimum.value, "point": optimum.point, **reasons}


def _caveats(problem: Problem, optimum: Optimum) -> list[str]:
    if optimum.source == "local":
        return ["Errors are measured from the minimum that a descent finds, which may be local unless F is convex."]
    if optimum.source != "given" or optimum.point is None or optimum.gradient is None or not problem.smoothness:
        return []
    following = optimum.point - optimum.gradient / problem.smoothness
    if problem.objective.regulariser is not None:
        following = problem.objective.regulariser.prox_at(following, 1 / problem.smoothness)
    move = np.linalg.norm(following - optimum.point)
    if move <= TYPED_PRECISION * (1 + np.linalg.norm(optimum.point)):
        return []
    return [
        f"objective.optimum is no minimiser, as a gradient step moves it by {move:.2g}. Errors are measured from it."
    ]


def find_optimum(problem: Problem, required: Collection[str] = ()) -> Optimum:
    """The errors in `required` are solved for at any cost, and refused if they cannot be had."""
    optimum = _optimum(problem, forced=bool(required))
    for name in required:
        if name in optimum.missing:
            raise InputError(f"This run cannot measure {name}: {optimum.missing[name]}.")
    return optimum


def _optimum(problem: Problem, forced: bool) -> Optimum:
    section, objective, particles = problem.config.objective, problem.objective, problem.graph.nodes
    if section.optimum is not None:
        return replace(_at(objective, particles, _given_point(problem), unique=True), source="given")
    if section.minimum is not None:
        return Optimum("given", section.minimum, missing={"distance": "only F* was given. Give objective.optimum"})
    if isinstance(objective, Flat):
        if objective.proximal or (problem.force and problem.force.is_kuramoto):
            return Optimum.unknown("with no objective, where the particles meet depends on the method")
        if particles * objective.dim > MOST_AVERAGED and not forced:
            return _declined("root would take too long to find the mean of so many starting positions")
        missing = {"suboptimality": "in pure averaging every point is a minimiser. Use distance"}
        return Optimum("known", point=_mean_start(problem), missing=missing)
    if objective.minimiser is not None and not objective.proximal:
        return _at(objective, particles, *objective.minimiser)
    if objective.min_max:
        return Optimum.unknown("the saddle point of this min-max problem is not known. Give it as objective.optimum")
    return _solved_if_worthwhile(problem, forced)


def _solved_if_worthwhile(problem: Problem, forced: bool) -> Optimum:
    objective, particles = problem.objective, problem.graph.nodes
    function = objective.pooled(particles)
    if not function.exact:
        return Optimum.unknown("a noisy gradient cannot locate the optimum. Give objective.optimum")
    run_work = problem.config.steps * (function.step_work + particles * objective.dim)
    allowance = max(FREE_WORK, SHARE_OF_RUN * run_work)
    if not forced and not function.convex:
        return _declined("the objective is not known to be convex, so a solver may find only a local minimum")
    if not forced and expected_work(function, objective.regulariser) > allowance:
        return _declined("solving for the optimum would take over a second, and over a tenth of the run")
    start = np.zeros(objective.dim) if function.convex else _mean_start(problem)
    if function.flat is not None:  # of a line of minimisers, the particles approach the one nearest to their start
        start = function.flat * (function.flat @ _mean_start(problem))
    return reused(
        "optimum", _solved, objective, particles, start.tolist(), np.inf if forced else MOST_ALLOWANCES * allowance
    )


def _declined(reason: str) -> Optimum:
    advice = {name: f"{reason}. {FORCING.format(name=name)}" for name in ERRORS}
    return Optimum(None, missing=advice)


def _solved(objective: Objective, particles: int, start: list[float], budget: float) -> Optimum:
    function = objective.pooled(particles)
    try:
        solution = solve(function, objective.regulariser, np.array(start), budget)
    except Unsolved as error:
        if budget < np.inf:
            return _declined(f"the optimum was not found, as {error}")
        return Optimum.unknown(f"the optimum was not found, as {error}. Give objective.optimum")
    optimum = _at(objective, particles, solution.point, solution.unique)
    convex = function.convex and not isinstance(objective.regulariser, UserRegulariser)
    return replace(optimum, source="solved" if convex else "local")


def _at(objective: Objective, particles: int, point: Floats, unique: bool) -> Optimum:
    missing = {}
    if not unique:
        missing["distance"] = "the optimum is not known to be unique. With data, objective.l2 makes it so"
    if objective.min_max:
        missing["suboptimality"] = "a min-max problem has no minimum. Use distance"
        return Optimum("known", point=point, missing=missing)
    function = objective.pooled(particles)
    penalty = 0.0 if objective.regulariser is None else objective.regulariser.value_at(point)
    gradient = function.gradient(point) if function.exact else None
    return Optimum("known", function.value(point) + penalty, point, gradient, missing)


def _given_point(problem: Problem) -> Floats:
    given, objective = problem.config.objective.optimum, problem.objective
    assert given is not None
    point = as_vector(given, "objective.optimum")
    if len(point) != objective.dim:
        raise InputError(f"objective.optimum has {len(point)} entries, but particles have {objective.dim} coordinates.")
    if objective.regulariser is not None:
        projected = objective.regulariser.prox_at(point, PROJECTION_SCALE)
        if np.abs(projected - point).max() > TYPED_PRECISION * (1 + np.abs(point).max()):
            raise InputError("objective.optimum lies outside the constraint.")
    return point


def _mean_start(problem: Problem) -> Floats:
    particles, dim = problem.graph.nodes, problem.objective.dim
    pieces = 1 if problem.start.on_root else 1 + particles * dim // NUMBERS_AT_ONCE
    # NumPy sums pairwise, which keeps the rounding small, only along contiguous rows.
    parts = np.array_split(np.arange(particles), min(pieces, particles))
    return np.asarray(sum(np.ascontiguousarray(problem.positions(ids).T).sum(axis=1) for ids in parts) / particles)
