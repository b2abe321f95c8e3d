"""The generator's gap, from the frames of a stationary run."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.dynamics.underdamped import WithFriction
from distlangevin.engine.frame_plan import THINNING, USUAL_WIDTH, FramePlan
from distlangevin.problem.problem import Problem
from distlangevin.theory.figures import Figure, entries, significant
from distlangevin.theory.linear.expansion import nearest_minimum
from distlangevin.theory.sampling.relaxation import PARTS, Relaxation, slowest_relaxation

WARM_UP = 0.1  # the share of each level's frames that is left out
FEWEST_RELAXATIONS, AMPLE_RELAXATIONS = 50, 1_000  # for an estimate at all, and for one within about 15%
FEWEST_TRANSITIONS = 20
DESCENTS = 12  # from the run's own frames, and again from points around them
REACH = 3.0  # The points around the frames are also tried this many times as far from the origin.


def measured_gap(problem: Problem, frames: Floats, steps: int, diverged: bool) -> dict[str, Any]:
    """The entries of `accounting`."""
    if diverged:
        return _missing("the run diverged")
    plan, step_size = FramePlan.of(problem.job), float(problem.config.dynamics.step)
    convex = problem.convexity is not None
    labels = [] if plan.groups == problem.graph.nodes else [_on_groups(plan)]
    if convex and problem.quadratic and problem.one_hessian and problem.fixed:
        # With one Hessian the slowest mode is the mean particle's, and the groups' differences only add noise.
        frames, labels = _of_mean_particle(plan, frames, problem.graph.nodes), []
    levels = list(_levels(plan, frames, steps))
    found = slowest_relaxation(
        (stride, rows if convex else _with_step_functions(plan, rows)) for stride, rows in levels
    )
    stride, rows = levels[-1] if levels else (1, frames[:0])
    if not convex and len(rows) > PARTS:
        # Frames closer together than the relaxation would count one passage many times.
        spacing = 1 if found is None else max(1, found.lag // stride)
        wells = _Wells(problem, rows[::spacing, : plan.groups * plan.dim].reshape(-1, plan.groups, plan.dim))
        if wells.count > 1 and wells.transitions < FEWEST_TRANSITIONS:
            return _missing(
                f"too few transitions: F has at least {wells.count} minima, and the run was seen to pass between them "
                f"{wells.transitions} times, where {FEWEST_TRANSITIONS} are needed. Run longer, or raise dynamics.sigma"
            )
        if wells.unvisited:
            labels.append("the run never reached one of F's minima, from which the escape may be slower")
    if found is None:
        return _missing(f"too few transitions: no correlation stood out from the noise in {steps:,} steps")
    if not found.resolved or found.rate * found.span < FEWEST_RELAXATIONS:
        return _missing(_too_short(found, steps))

    def per_time(rate: float) -> float:
        # A first-order step multiplies a mode by 1 - h gap, where the equation multiplies it by exp(-h gap).
        return float(rate if isinstance(problem.config.dynamics, WithFriction) else -np.expm1(-rate)) / step_size

    gap = Figure(per_time(found.rate), "; ".join(labels))
    return entries({"measured_gap": gap}) | {"measured_gap_interval": [per_time(end) for end in found.interval]}


def _missing(reason: str) -> dict[str, Any]:
    return entries({"measured_gap": Figure(None, reason)}) | {"measured_gap_interval": None}


def _on_groups(plan: FramePlan) -> str:
    seen = "the mean particle" if plan.groups == 1 else f"the means of {plan.groups} groups of particles"
    return f"from {seen}, so a slower mode that leaves such means alone would be missed"


def _too_short(found: Relaxation, steps: int) -> str:
    if not found.resolved:
        return f"too few transitions: the slowest mode did not decay in {steps:,} steps. Run at least 20 times as long"
    needed = significant(AMPLE_RELAXATIONS / found.rate, 1)
    return (
        f"too few transitions: the run spans about {found.rate * found.span:.0f} relaxation times of its slowest mode, "
        f"and {FEWEST_RELAXATIONS} are needed. A good estimate takes {needed:,.0f} steps or more"
    )


def _of_mean_particle(plan: FramePlan, frames: Floats, nodes: int) -> Floats:
    by_group = frames.reshape(len(frames), len(plan.fields), plan.groups, plan.dim)
    means = np.average(by_group, axis=2, weights=plan.sizes(nodes))
    return np.asarray(means.reshape(len(frames), len(plan.fields) * plan.dim))


def _levels(plan: FramePlan, frames: Floats, last: int) -> Iterator[tuple[int, Floats]]:
    """Each stride, with the frames at its multiples. The last level spans the whole run."""
    steps, stride, covered = plan.steps(last), 1, 0
    while covered < last:
        covered = plan.capacity * stride
        rows = frames[(steps % stride == 0) & (steps <= covered)]
        yield stride, rows[int(WARM_UP * len(rows)) :]
        stride *= THINNING


def _with_step_functions(plan: FramePlan, rows: Floats) -> Floats:
    """Add smoothed step functions of the positions, as the slowest modes of a landscape are level within each well."""
    positions = rows[:, : plan.groups * plan.dim]
    if positions.shape[1] > USUAL_WIDTH // 2 or len(rows) < 2:
        return rows
    scores = (positions - positions.mean(axis=0)) / (positions.std(axis=0) + np.finfo(float).tiny)
    return np.hstack([rows, np.tanh(3 * scores - 1.5), np.tanh(3 * scores + 1.5)])


class _Wells:
    """The minima of F that some descents find, and how often the groups of particles pass between them.

    A run that never leaves one well decorrelates quickly, and its frames alone cannot show that it is trapped.
    """

    def __init__(self, problem: Problem, positions: Floats) -> None:
        points, random = positions.reshape(-1, positions.shape[-1]), np.random.default_rng(0)
        visited = points[random.integers(len(points), size=DESCENTS)]
        if problem.objective.start is not None:
            around = random.uniform(*problem.objective.start, visited.shape)
        else:
            around = random.normal(size=visited.shape) * max(1.0, np.sqrt(np.mean(points**2)))
        minima = _distinct_minima(
            problem, np.vstack([visited, -visited[:1], around, REACH * around]), points.std(axis=0)
        )
        self.count, self.transitions, self.unvisited = len(minima), 0, False
        if len(minima) > 1:
            nearest = (np.sum(minima**2, axis=1) - 2 * positions @ minima.T).argmin(axis=-1)
            self.transitions = int(np.count_nonzero(np.diff(nearest, axis=0)))
            self.unvisited = len(np.unique(nearest)) < len(minima)


def _distinct_minima(problem: Problem, starts: Floats, sd: Floats) -> Floats:
    """Minima that are far closer together than the run's standard deviation count as one."""
    objective, nodes = problem.objective, problem.graph.nodes
    function, minima = objective.pooled(nodes), starts[:0]
    for start in starts:
        try:
            point = nearest_minimum(objective, nodes, start)
            flat = np.linalg.norm(function.gradient(point)) <= 1e-5 * np.linalg.norm(function.gradient(start))
        except Exception:  # the start may lie outside the domain of a user's function
            continue
        if flat and (np.linalg.norm(minima - point, axis=1) > 0.1 * np.linalg.norm(sd)).all():
            minima = np.vstack([minima, point])
    return minima
