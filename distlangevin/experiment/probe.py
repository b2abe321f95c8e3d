"""Measuring a run's rate from the distance between two copies of it, which go on from its last state.

Noise and bias put a floor under a run's errors, but not under that distance. Root does this alone, so the figure does
not depend on the rank count. Only bringing the last state to root takes messages.
"""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.engine.settings import Job
from distlangevin.engine.simulation import RootData
from distlangevin.engine.twins import Twins
from distlangevin.experiment.probe_budget import MostSteps
from distlangevin.experiment.signals import Signals
from distlangevin.objectives.linear_model import ALL_ROWS
from distlangevin.objectives.objective import Objective
from distlangevin.objectives.sharded import Sharded
from distlangevin.problem.problem import Problem
from distlangevin.theory.rates.decay import Decay, slowest_decay
from distlangevin.theory.rates.halving import WEIGHTS_UNUSED, halved, ignores_weights
from distlangevin.theory.rates.predicted import always_agree, mean_separates
from distlangevin.tracing.linearity import is_linear
from distlangevin.tracing.timetable import Timetable

SNAPSHOTS = 48  # when there are more, every other one is dropped
KEPT_NUMBERS = 512  # of each snapshot
SETTLED = 0.06  # the relative width of an interval that is narrow enough to stop at
UNSETTLED = 0.25  # the relative width above which the rate is also measured without mini-batches
LEAST_FALL = 1e-4  # of the logarithm of the distance, across the whole probe
NEGLIGIBLE_SIGMA = 1e-30  # This has no effect, but unlike 0 it does not make the step compile again.


class Measurement(NamedTuple):
    decay: Decay
    steps: tuple[int, int]  # the first and the last that it was taken from
    label: str


@dataclass(frozen=True)
class Probe:
    problem: Problem
    step: int  # at which the run ended
    state: Mapping[str, Floats]
    most_steps: MostSteps
    signals: Signals

    def rate(self, *, halve_weights: bool = False) -> Measurement | str:
        """The rate, or why there is none."""
        if halve_weights and ignores_weights(self.problem):
            return WEIGHTS_UNUSED
        problem = halved(self.problem) if halve_weights else self.problem
        job, objective, conditions = _steady(problem, self.step)
        owners = np.zeros(job.nodes, int)
        root = RootData(problem.graph, objective, owners, share_scale=0.5 if halve_weights else 1.0)
        try:
            return self._measure(job, root, conditions, also_unbatched=not halve_weights)
        except Exception as error:  # a user's gradient or rule may raise anything, and the run must survive it
            return f"the probe failed with {error!r}"

    def _measure(self, job: Job, root: RootData, conditions: list[str], also_unbatched: bool) -> Measurement | str:
        problem = self.problem
        decay, steps = self._follow(job, root, self.most_steps.as_run)
        if self.signals.raised:
            return "the probe was interrupted"
        if decay is None:
            return "two copies of the run agree exactly within a few steps"
        if not decay.rate * steps > LEAST_FALL:
            return "two copies of the run that start close together do not draw closer"
        if also_unbatched and decay.relative_width > UNSETTLED and (exact := self._with_full_gradients(job, root)):
            decay = Decay(decay.rate, min(decay.low, exact.low), max(decay.high, exact.high))
            conditions.append("the interval also covers the rate with full gradients")
        if always_agree(problem):
            conditions.append("of the common error, as exact averaging leaves no disagreement")
        if problem.convexity is None:
            conditions.append("local, so it does not cover moves between wells")
        if decay.low == 0:
            conditions.append("a slower mode may be hidden, and a larger record.probe would look longer")
        label = "; ".join(["an estimate from two copies of the run", *conditions])
        return Measurement(decay, (self.step, self.step + steps), label)

    def _with_full_gradients(self, job: Job, root: RootData) -> Decay | None:
        """Noisy mini-batches make the rate wander, and can slow it severalfold. This is the rate without them."""
        objective = root.objective
        steps = self.most_steps.with_full_gradients
        if not (steps and isinstance(objective, Sharded) and (objective.used < objective.held).any()):
            return None
        decay, _ = self._follow(job, root._replace(objective=_unbatched(objective)), steps)
        return decay if decay is not None and decay.rate > 0 else None

    def _follow(self, job: Job, root: RootData, most_steps: int) -> tuple[Decay | None, int]:
        """Advance two copies until the rate of their difference has settled. Also returns the steps that it took.

        The difference is never rescaled: that would magnify the rounding errors in the sums that the rule conserves,
        which do not decay. It falls by eight decades or more before it meets rounding, and that is enough.
        """
        x, random = self.state["x"], np.random.default_rng(job.seed)
        size, precision = float(np.sqrt(np.mean(x**2))), float(np.finfo(x.dtype).eps)
        if size < precision**0.4:  # Particles at the origin say nothing of the problem's scale.
            size = 1.0
        offset = self._observed(size * self._relative_offset(precision) * random.standard_normal(x.shape))
        kept = random.choice(x.size, min(x.size, KEPT_NUMBERS), replace=False)
        floor = size * precision**0.7 * np.sqrt(len(kept))
        spacing, snapshots = self._period, [offset.flat[kept]]
        estimates: dict[int, Decay | None] = {0: None}  # by the steps taken
        with closing(Twins(job, root, self.step, self.state, offset)) as twins:
            while True:
                twins.advance(spacing)
                snapshots.append(self._observed(twins.difference()).flat[kept])
                taken, distance = twins.step - self.step, np.linalg.norm(snapshots[-1])
                if not distance < size / precision:
                    return Decay(-np.inf, 0.0, 0.0), taken
                ended = distance <= floor or taken + spacing > most_steps or self.signals.raised
                if ended or len(snapshots) > SNAPSHOTS:
                    earlier = estimates[max(steps for steps in estimates if 3 * steps <= 2 * taken)]
                    estimates[taken] = decay = slowest_decay(
                        np.array(snapshots), spacing, floor, earlier, random_steps=self._random_steps
                    )
                    if decay is not None:
                        decay = decay.widened(self._sampling_error(twins.rounds))
                    if ended or (decay is not None and decay.relative_width < SETTLED):
                        return decay, taken
                    snapshots, spacing = snapshots[::2], 2 * spacing

    def _relative_offset(self, precision: float) -> float:
        problem = self.problem
        quadratic = problem.quadratic and not problem.objective.proximal
        if quadratic and is_linear(problem.trace) and not problem.graph.follows_positions:
            return 1.0
        # Two copies choose and round their codes differently, which would hide a small offset.
        return 0.1 if problem.config.communication.lossy else precision**0.2

    def _sampling_error(self, rounds: int) -> float:
        """Where coins or links are drawn, the probe sees only a sample of them. This is about two relative errors."""
        return 2 / max(rounds, 1) ** 0.5 if self._random_steps else 0.0

    @cached_property
    def _random_steps(self) -> bool:
        return self.problem.random_links or self.problem.trace.tosses_coins

    def _observed(self, difference: Floats) -> Floats:
        return difference if self._follows_mean else difference - difference.mean(axis=0)

    @cached_property
    def _follows_mean(self) -> bool:
        """Where an error in the mean particle turns into disagreement, its decay counts, and shows sooner in itself.

        That needs a unique minimiser, or else part of the error stays for ever.
        """
        return not mean_separates(self.problem) and "distance" in self.problem.errors.optimum.errors

    @cached_property
    def _period(self) -> int:
        """Snapshots are a whole number of periods apart, so that one linear map takes each to the next."""
        problem = self.problem
        period = Timetable(problem.trace, problem.graph.period or 1, 0).period or problem.config.communication.every
        return period if 8 * period <= self.most_steps.as_run else 1


def _steady(problem: Problem, step: int) -> tuple[Job, Objective, list[str]]:
    """The run without what would keep its rate from settling, and the conditions under which that rate holds."""
    job, objective = problem.job, problem.objective
    rule, saver, conditions = job.rule, job.communication, []
    if rule.step_schedule:
        rule = rule.model_copy(update={"step": problem.last_step_size(step), "step_schedule": None})
        conditions.append("at the last step size")
    if saver.lossy and rule.sigma:  # the copies would compress the same noise differently
        rule = rule.model_copy(update={"sigma": NEGLIGIBLE_SIGMA})
        conditions.append("without the noise")
    if saver.lossy and isinstance(objective, Sharded) and objective.batch is not None:
        objective = _unbatched(objective)
        conditions.append("with full gradients")
    if saver.threshold and saver.threshold_decay == 1:
        saver = saver.model_copy(update={"threshold": 0.0})
        conditions.append("above the floor that the threshold sets")
    return replace(job, rule=rule, communication=saver), objective, conditions


def _unbatched(objective: Sharded) -> Sharded:
    """A batch that no shard can fill gives full gradients, and leaves the objective's saved state as it is."""
    return replace(objective, batch=ALL_ROWS.size)
