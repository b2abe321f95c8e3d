"""The expected series of a run, its floor, and the step at which it meets a tolerance."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.engine.start import Normal, Uniform, Zeros
from distlangevin.errors import InputError
from distlangevin.graphs.graph import Complete, Radius, Static
from distlangevin.problem.problem import Problem
from distlangevin.results.series import Columns
from distlangevin.theory.linear.blocks import by_coordinate, by_mode, coordinates_separate, single_block
from distlangevin.theory.linear.covariance_sums import covariance_sums
from distlangevin.theory.linear.evolution import Evolution, Law
from distlangevin.theory.linear.expansion import (
    MAX_HESSIAN_ENTRIES,
    Expansion,
    exact_expansion,
    linearised,
    nearest_minimum,
    value_at,
)
from distlangevin.theory.linear.expectations import Expectations
from distlangevin.theory.rates.predicted import hessian_entries, why_not_linear
from distlangevin.tracing.linearity import treats_particles_alike
from distlangevin.tracing.nodes import Kind

DENSE_LIMIT = 2_000  # numbers of state that do not separate
MAX_COVARIANCE_ENTRIES = 30_000_000
MAX_WORK = 5e12  # as Evolution counts it: several minutes
SEARCH_WORK, SEARCH_PASSES = 1e10, 80  # beyond the config's steps, whichever is more
QUICK_NODES, QUICK_SIZE = 1_500, 1_200  # past these, a mean alone is cheaper to move step by step
WORTH_A_SHORTCUT = 100  # both the side of a covariance and the number of records
LAST_STEP = 2**40
TRIM_EVERY = 16  # records
MOST_KEPT = 16  # laws, at evenly spaced records
RUNAWAY, ROUNDING = 1e30, 1e-22

Row = dict[str, float]


def expand(problem: Problem) -> Expansion:
    """The objective around its optimum."""
    objective, nodes = problem.objective, problem.graph.nodes
    if hessian_entries(problem) > MAX_HESSIAN_ENTRIES:
        raise InputError(
            f"objective: the theory holds every Hessian, up to {MAX_HESSIAN_ENTRIES:,} numbers in all, and these "
            f"have {hessian_entries(problem):,}. Use fewer particles or features."
        )
    exact, optimum = exact_expansion(objective), problem.errors.optimum
    if exact is not None and _averages(problem):
        return replace(exact, point=start_moments(problem).mean.mean(axis=0))
    if exact is not None:
        return exact
    if optimum.source == "solved" and optimum.point is not None and "distance" in optimum.errors:
        return linearised(objective, nodes, optimum.point)
    return linearised(objective, nodes, nearest_minimum(objective, nodes, problem.positions().mean(axis=0)))


def _averages(problem: Problem) -> bool:
    """Whether x* is the mean of the start."""
    return not problem.has_objective and problem.errors.optimum.source != "given"


def refuse_unpredictable(problem: Problem) -> None:
    reason = why_not_linear(problem)
    if not reason and problem.random_links:
        reason = "its links come and go at random"
    if reason:
        raise InputError(f"This run has no exact prediction: {reason}. Measure it with `distlangevin run`.")


class StartMoments(NamedTuple):
    mean: Floats  # one row, or a row per particle
    sd: Floats  # of each coordinate


def start_moments(problem: Problem) -> StartMoments:
    start, zeros = problem.start, np.zeros((1, problem.objective.dim))
    if isinstance(start, Normal):
        return StartMoments(zeros + start.mean, zeros[0] + start.scale)
    if isinstance(start, Uniform):
        mean, sd = np.add(start.low, start.high) / 2, np.subtract(start.high, start.low) / 12**0.5
        return StartMoments(zeros + mean, zeros[0] + sd)
    return StartMoments(zeros if isinstance(start, Zeros) else problem.positions(), zeros[0])


def _evolution_of(problem: Problem, expansion: Expansion) -> Evolution:
    graph, trace, steps = problem.graph, problem.trace, problem.config.steps
    assert not isinstance(graph, Radius)
    blocks = undivided = single_block(graph, expansion, *start_moments(problem), trace.weights)
    deterministic = not (trace.having(Kind.NORMAL) or blocks.start_sd.any())
    if deterministic and graph.nodes > QUICK_NODES:
        return Evolution(undivided, trace, steps, leaps=False)
    if coordinates_separate(blocks, trace):
        blocks = by_coordinate(blocks)
    if problem.fixed and len(expansion.hessians) == 1 and treats_particles_alike(trace):
        assert isinstance(graph, Static | Complete)
        blocks = by_mode(blocks, graph)
    evolution = Evolution(blocks, trace, steps)
    entries = len(blocks.counts) * evolution.size**2
    if deterministic and (evolution.size > QUICK_SIZE or entries > MAX_COVARIANCE_ENTRIES):
        return Evolution(undivided, trace, steps, leaps=False)
    if evolution.size > DENSE_LIMIT or entries > MAX_COVARIANCE_ENTRIES:
        raise InputError(
            f"This prediction needs {len(blocks.counts):,} covariance matrices of side {evolution.size:,}; the limits "
            f"are a side of {DENSE_LIMIT:,} and {MAX_COVARIANCE_ENTRIES:,} entries in all. Use fewer particles or "
            "coordinates, one Hessian on a fixed undirected graph, or sigma = 0 with a given start."
        )
    return evolution


class Forecast:
    """Follows the law through the recorded steps, until the last one or until [stop] holds in expectation."""

    def __init__(self, problem: Problem, expansion: Expansion) -> None:
        self.config = config = problem.config
        self.scheduled = bool(config.dynamics.step_schedule or config.dynamics.sigma_schedule)
        self.evolution = evolution = _evolution_of(problem, expansion)
        self.least = value_at(problem.objective, problem.graph.nodes, expansion.point)
        self.expect = Expectations(evolution.blocks, problem.trace.vectors.index("x"), self.least)
        self._relate_to_optimum(problem, expansion)
        first, every = evolution.start(), config.record.every
        large = len(evolution.blocks.counts) == 1 and min(evolution.size, config.steps / every) >= WORTH_A_SHORTCUT
        noisy = first.covariance is not None
        shortcut = covariance_sums(evolution, self.expect, first, every, config.steps) if large and noisy else None
        self.step, self.law = 0, first if shortcut is None else Law(first.mean)
        self.kept: dict[int, Law] = {0: first}
        steps, rows = self._follow(self.expect(first), shortcut or repeat(0.0))
        if shortcut is not None:  # only means were moved
            for earlier, step in pairwise(self.kept):
                self.kept[step] = self.law = evolution.advance(self.kept[earlier], earlier, step)
            if self.step % every:  # the last step is not a whole record later
                rows[-1] = self.expect(self.law)
        self.columns: Columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        self.columns["step"] = np.array(steps)

    def _relate_to_optimum(self, problem: Problem, expansion: Expansion) -> None:
        """The expansion may be around another point than x*, such as a local minimum. `distance` is then unknown."""
        optimum = problem.errors.optimum
        if _averages(problem):
            # Averaging commutes with shifts, so measuring from the start's own mean takes away that mean's variance.
            self.expect.start_variance = float(np.sum(start_moments(problem).sd ** 2)) / problem.graph.nodes
            return
        at_optimum = optimum.point is not None and np.allclose(expansion.point, optimum.point, rtol=1e-5, atol=1e-7)
        self.expect.knows_distance = at_optimum
        if (
            optimum.value is not None
            and not at_optimum
            and not np.isclose(self.least, optimum.value, rtol=1e-12, atol=1e-20)
        ):
            self.expect.excess = self.least - optimum.value

    def _follow(self, row: Row, from_covariance: Iterator[Floats | float]) -> tuple[list[int], list[Row]]:
        config, evolution = self.config, self.evolution
        rows, steps, stride, every = [row], [0], 1, config.record.every
        limits = {} if config.stop.watched else config.stop.limits  # a level is not predicted, and so never holds
        if not limits:
            varying = self.scheduled or evolution.period is None or not evolution.leaps
            least = evolution.leap_work(self.law._replace(root=None))  # a root may soon be trimmed
            self._refuse_excessive_work(evolution.pass_work * config.steps if varying else least * config.steps / every)
        while self.step < config.steps:
            following = min(self.step + every, config.steps)
            self.step, self.law = following, evolution.advance(self.law, self.step, following)
            rows.append(row := self.expect(self.law, next(from_covariance)))
            steps.append(following)
            self._refuse_excessive_work(evolution.work)
            if not row["consensus_error"] < RUNAWAY or not abs(row["loss"]) < RUNAWAY**2:
                raise InputError(
                    f"The run would diverge by step {following:,}. Lower dynamics.step, or rescale the problem."
                )
            if len(rows) % TRIM_EVERY == 0:
                self.law = self.law.trimmed()
            if following % (stride * every) == 0 and config.dynamics.sigma:
                self.kept[following] = self.law
                if len(self.kept) > MOST_KEPT:
                    self.kept, stride = dict(list(self.kept.items())[::2]), 2 * stride
            if limits and all(row.get(name, np.inf) <= limit for name, limit in limits.items()):
                break
        self.kept[self.step] = self.law
        return steps, rows

    def _refuse_excessive_work(self, work: float) -> None:
        if work > MAX_WORK:
            raise InputError(
                "This prediction would take more than several minutes, which is the limit. Lower steps, "
                "raise record.every, or use fewer particles."
            )

    def clock(self) -> Floats:
        """The time at each recorded step."""
        rule, steps = self.config.dynamics, self.columns["step"]
        if not rule.step_schedule:
            return steps * float(rule.step)
        return np.cumulative_sum(rule.step_sizes(np.arange(self.step)), include_initial=True)[steps]

    def floor(self) -> dict[str, Any]:
        """Where each statistic ends up, just before an exchange."""
        names = [name for name in self.columns if name != "step"]
        if self.scheduled:
            return dict.fromkeys(names) | {"reason": "a schedule keeps changing the dynamics"}
        if self.evolution.period is None:
            return dict.fromkeys(names) | {"reason": "the rule's steps never repeat"}
        if not self.evolution.leaps:
            return dict.fromkeys(names) | {"reason": "at this size only the recorded steps are followed"}
        late, later = map(self.expect, self.evolution.limits(self.law, self.step))
        floor: dict[str, Any] = {}
        for name in names:
            value, scale = late[name], np.abs(self.columns[name]).max()
            settled = abs(later[name] - value) <= 1e-6 * abs(value) + 1e-9 * scale
            if settled:
                floor[name] = value if abs(value) > ROUNDING * scale else 0.0
            else:
                floor[name] = None
        if None in floor.values():
            floor["reason"] = "it grows without bound, or never settles"
        return floor

    def first_step(self, name: str, limit: float, floor: float | None) -> int | str:
        """The first recorded step at which a column is within a limit, or why there is none."""
        within = self.columns[name] <= limit
        if len(within) > 1 and not within[1]:  # Particles that start together have not agreed if they part at once.
            within[0] = False
        if len(met := np.flatnonzero(within)):
            return int(self.columns["step"][met[0]])
        if floor is not None and floor > limit:
            return f"the expected {name} levels off at {floor:.6g}"
        if self.scheduled:
            return "it is not reached within `steps`, and a schedule is not followed further"
        if self.evolution.period is None:
            return "it is not reached within `steps`, and steps that never repeat are not followed further"
        return self._search(lambda law: self.expect(law)[name] <= limit)

    def _search(self, holds: Callable[[Law], bool]) -> int | str:
        """Search past the last step with doubling strides, then bisect, on multiples of record.every."""
        evolution, every = self.evolution, self.config.record.every
        step, law, stride, found = self.step, self.law, every, None
        budget = evolution.work + max(SEARCH_WORK, SEARCH_PASSES * evolution.pass_work)
        while stride >= every:
            if found is None and (evolution.work > budget or step > LAST_STEP):
                return f"it is not reached by step {step:,}, as far as the search went"
            following = step - step % every + stride
            if holds(later := evolution.advance(law, step, following)):
                found = following
            else:
                step, law = following, later
            stride = stride * 2 if found is None else stride // 2
        assert found is not None
        return found
