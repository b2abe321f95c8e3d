"""What is measured at the mean particle: the loss, its gradient, the errors from the optimum, and the test scores.

Each needs at most a sum over the particles, which travels in a reduction that is made anyway. Where the optimum is
known, the sum of the values gives way to the sum of the Bregman divergences from it. That takes one pass over the
data too, and stays accurate however small it gets. The loss at the mean then follows from it.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.jit.bind import Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, load, store, width
from distlangevin.jit.views import View, add_all, scratch, whole
from distlangevin.objectives.constraints import Box
from distlangevin.objectives.objective import Objective
from distlangevin.objectives.optimum import Optimum
from distlangevin.objectives.regulariser import PROJECTION_SCALE

TESTS = "test_loss", "test_accuracy"
RESULTS = "loss_at_mean", "gradient_norm", "suboptimality", "distance", *TESTS
LOSS_AT_MEAN, GRADIENT_NORM, SUBOPTIMALITY, DISTANCE, FIRST_TEST = range(5)


@dataclass(frozen=True)
class ErrorPlan:
    """What every rank must know to measure a run's errors."""

    optimum: Optimum = Optimum.unknown("it was not looked for")  # noqa: RUF009  # it is never changed
    columns: tuple[str, ...] = ()  # the errors and test scores that are recorded
    mapping_step: float = 1.0  # the t of the gradient mapping (x - prox_t(x - t gradient)) / t


class MeanSums(NamedTuple):
    """Sums over all particles, once they are reduced."""

    deviations: Floats  # of the particles from the rounded mean, which they correct
    value: Floats  # of the values at the mean, or of the divergences
    tests: Floats
    gradient: Floats

    @staticmethod
    def size(dim: int) -> int:
        return 2 * dim + 1 + len(TESTS)

    @classmethod
    def within(cls, buffer: Floats, dim: int) -> MeanSums:
        deviations, gradient, value, tests = np.split(buffer, [dim, 2 * dim, 2 * dim + 1])
        return cls(deviations[None], value, tests, gradient[None])


class Reference(NamedTuple):
    point: Floats  # x* as a row, or NaN
    value: float  # F*, or NaN
    by_divergence: int


class MeanErrors:
    """The calls that fill `results`. `before` runs once, `per_tile` on the particles asked, and `after` once the sums
    are reduced. `distance` is the mean particle's, to which the consensus error is still to be added.
    """

    def __init__(
        self, objective: Objective, plan: ErrorPlan, particles: int, tile: int, mean: Floats, sums: MeanSums
    ) -> None:
        self.objective, self.plan, self.particles, self.mean, self.sums = objective, plan, particles, mean, sums
        self.tile = 1 if objective.shared else tile  # if all have one f, a single particle is asked
        self.results = np.full(len(RESULTS), np.nan)
        self.before: list[Call] = []
        self.per_tile: list[Call] = []
        self.after: list[Call] = []
        self.point = mean
        if objective.proximal:  # the particles may start outside a constraint, where F is infinite
            self.point = np.zeros_like(mean)
            self.before.append(self._prox(mean, PROJECTION_SCALE, self.point))

    def build(self, asked: int, with_gradient: bool) -> None:
        """`asked` is the number of particles that `per_tile` will run on."""
        objective, optimum, sums = self.objective, self.plan.optimum, self.sums
        tests = [name for name in TESTS if name in self.plan.columns]
        by_divergence, values = optimum.gradient is not None, scratch(self.tile)
        if with_gradient or tests or not by_divergence:
            points = self._repeated(np.zeros(objective.dim))
        if optimum.point is not None and by_divergence:
            self.per_tile.append(objective.divergence(optimum.point, asked, self._repeated(optimum.point), values))
        else:
            self.per_tile.append(objective.value(points, values))
        self.per_tile.append(bind(add_all, values, sums.value))
        for name in tests:
            self.per_tile.append(objective.test_sum(name, points, values))
            self.per_tile.append(bind(add_all, values, sums.tests[TESTS.index(name) :]))
        terms = 1 if objective.shared else self.particles  # in each sum of values or gradients
        if with_gradient:
            gradients = scratch(self.tile, objective.dim)
            add = bind(_add_rows, covering(objective.dim), gradients, sums.gradient)
            self.per_tile += [objective.gradient(points, gradients), add]
        if with_gradient and objective.proximal:
            self._map_gradient(terms)
        rest = self._rest_of_loss()
        point = np.full(objective.dim, np.nan) if optimum.point is None else optimum.point
        reference = Reference(point[None], np.nan if optimum.value is None else optimum.value, int(by_divergence))
        counts = self.particles, terms, objective.test_rows
        self.after.append(bind(_finish, self.mean, sums, rest, reference, *counts, self.results))

    def _prox(self, x: Floats, scale: float, out: Floats) -> Call:
        """The calls on one row are not part of a loop over tiles, so their arrays are whole."""
        return self.objective.prox(whole(x), whole(np.array([[scale]])), whole(out))

    def _repeated(self, origin: Floats) -> View:
        """The mean particle less an origin, in every row of a tile."""
        out = scratch(self.tile, self.objective.dim)
        self.before.append(bind(_repeat, covering(out.dim), self.point, origin[None], out.even))
        return out

    def _map_gradient(self, terms: int) -> None:
        """Replace the summed gradient by the gradient mapping, which is 0 at the optimum of f + r."""
        step, following = self.plan.mapping_step, np.zeros_like(self.mean)
        self.after += [
            bind(_combine, 1.0, self.point, -step / terms, self.sums.gradient, following),
            self._prox(following, step, following),
            bind(_combine, terms / step, self.point, -terms / step, following, self.sums.gradient),
        ]

    def _rest_of_loss(self) -> Floats:
        """The array that will hold what the summed values or divergences leave out: r, or the terms of first order."""
        objective, optimum, rest = self.objective, self.plan.optimum, np.zeros(1)
        stationary = optimum.source != "given"
        if not objective.proximal and (stationary or optimum.gradient is None):
            return rest
        regulariser, point = objective.regulariser or Box.zero(objective.dim), np.zeros_like(self.mean)
        # Only the corrected mean lies exactly on a bound that every particle is on.
        self.after.append(bind(_combine, 1.0, self.mean, 1 / self.particles, self.sums.deviations, point))
        self.after.append(self._prox(point, PROJECTION_SCALE, point))
        if optimum.point is None or optimum.gradient is None:
            self.after.append(regulariser.add_value(whole(point), whole(rest)))
        else:
            self.after += regulariser.add_gap(optimum.point, optimum.gradient, stationary, whole(point), whole(rest))
        return rest


@kernel
def _repeat(zero: Any, row: Floats, origin: Floats, out: Floats) -> None:
    for column in range(0, out.shape[1], width(zero)):
        offset = load(zero, row, 0, column) - load(zero, origin, 0, column)
        for i in range(len(out)):
            store(offset, out, i, column)


@kernel
def _add_rows(zero: Any, x: Floats, row_sum: Floats) -> None:
    for column in range(0, x.shape[1], width(zero)):
        row = zero
        for i in range(len(x)):
            row = row + load(zero, x, i, column)
        store(load(zero, row_sum, 0, column) + row, row_sum, 0, column)


@kernel
def _combine(weight: float, row: Floats, other_weight: float, other: Floats, out: Floats) -> None:
    for a in range(out.shape[1]):
        out[0, a] = weight * row[0, a] + other_weight * other[0, a]


@kernel
def _finish(
    mean: Floats,
    sums: MeanSums,
    rest: Floats,
    reference: Reference,
    particles: int,
    terms: int,
    test_rows: int,
    results: Floats,
) -> None:
    measured = sums.value[0] / terms + rest[0]
    rest[0] = 0.0
    if reference.by_divergence:
        results[LOSS_AT_MEAN], results[SUBOPTIMALITY] = reference.value + measured, measured
    else:
        results[LOSS_AT_MEAN], results[SUBOPTIMALITY] = measured, measured - reference.value
    squared_gradient = squared_distance = 0.0
    share = 1 / particles
    for a in range(mean.shape[1]):
        squared_gradient += sums.gradient[0, a] ** 2
        squared_distance += (mean[0, a] - reference.point[0, a] + share * sums.deviations[0, a]) ** 2
    results[GRADIENT_NORM], results[DISTANCE] = np.sqrt(squared_gradient) / terms, squared_distance
    for k in range(len(sums.tests)):
        results[FIRST_TEST + k] = sums.tests[k] / test_rows
