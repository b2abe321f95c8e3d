"""How the mean and covariance of all particles move under a linear rule."""

from functools import cached_property, lru_cache
from math import lcm
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.dynamics.rule import Numbers, Rule
from distlangevin.theory.blocks import SMALL, Blocks, as_columns
from distlangevin.theory.modes import LATE

CACHE_NUMBERS = 40_000_000
CHUNK = 1 << 15  # steps whose coefficients are looked at together
CONSERVED = 1e-12  # an eigenvalue this near to 1 belongs to a sum that the rule keeps
DECAY_TIMES = 64
FADED = 1e-14  # of a root's widest deviation: what is narrower is close to its rounding


def times(a: Floats, b: Floats) -> Floats:
    """A matrix product for each block."""
    if a.shape[-1] > SMALL or len(a) < 100:
        return a @ b
    return np.einsum("bij,bjk->bik", a, b, order="F")


class Law(NamedTuple):
    """The mean of each field, and for each block how all fields scatter around it.

    If only the start is random, the covariance is held as root root'. That is cheaper to move, and keeps small
    deviations to 1e-16 of the largest, where a covariance would keep them to 1e-8.
    """

    mean: Numbers
    covariance: Floats | None = None
    root: Floats | None = None

    def trimmed(self) -> "Law":
        """Without the directions of one block's root that have faded."""
        if self.root is None or len(self.root) > 1:
            return self
        axes, deviations, _ = np.linalg.svd(self.root[0], full_matrices=False)
        return self._replace(root=(axes * deviations)[None, :, : 1 + np.sum(deviations[1:] > FADED * deviations[0])])


class Transition(NamedTuple):
    """state+ = matrix state + shift + noise of this covariance."""

    matrix: Floats
    shift: Floats
    noise: Floats

    def spread(self, covariance: Floats) -> Floats:
        return times(times(self.matrix, covariance), self.matrix.mT) + self.noise

    def then(self, later: "Transition") -> "Transition":
        shift = times(later.matrix, self.shift) + later.shift
        noise = later.spread(self.noise) if self.noise.any() else later.noise
        return Transition(times(later.matrix, self.matrix), shift, noise)

    def __call__(self, law: Law) -> Law:
        mean = times(self.matrix, as_columns([field[None] for field in law.mean])) + self.shift
        fields = mean.reshape(len(mean), len(law.mean), *law.mean[0].shape[1:]).swapaxes(0, 1)
        covariance = None if law.covariance is None else self.spread(law.covariance)
        return Law(tuple(fields), covariance, None if law.root is None else times(self.matrix, law.root))


class Evolution:
    """With `leaps`, steps are multiplied out as matrices. Without, only a mean can be moved, step by step."""

    def __init__(self, blocks: Blocks, rule: Rule, every: int, leaps: bool = True) -> None:
        self.blocks, self.rule, self.every, self.leaps = blocks, rule, every, leaps
        self.period, self.size = lcm(every, len(blocks.couplings)), len(rule.fields) * blocks.size
        self.random = bool(rule.sigma or blocks.scatter.any())
        self.work = 0.0  # so far, in units of roughly a tenth of a nanosecond
        numbers = len(blocks.counts) * self.size ** (1 + leaps)
        self.pass_work = 1e6 + numbers * (100 + self.size * leaps)
        self._span = lru_cache(int(np.clip(CACHE_NUMBERS // (2 * numbers), 6, 512)))(self._multiplied_out)

    def start(self) -> Law:
        blocks, remembers = self.blocks, bool(self.rule.sigma) and len(self.rule.fields) > 1

        def fields(x: Floats, z: Floats) -> Numbers:
            x, z, shape = x.reshape(-1, x.shape[-1]), z.reshape(-1, x.shape[-1]), x.shape
            given = self.rule.start(x, z if remembers else None)
            return tuple((given.get(name, 0.0) + np.zeros(x.shape)).reshape(shape) for name in self.rule.fields)

        mean = fields(blocks.start, np.zeros(blocks.start.shape))
        if not self.random:
            return Law(mean)
        x, z = blocks.units(2)
        root = as_columns(fields(x * blocks.scatter, z))
        return Law(mean, times(root, root.mT)) if self.rule.sigma else Law(mean, root=root[..., : blocks.size])

    def advance(self, law: Law, start: int, stop: int) -> Law:
        if stop == start:
            return law
        steps, table = self._coefficients(start, stop)
        if self.leaps and (table == table[0]).all():
            self.work += self.leap_work(law)
            return self._span(tuple(table[0]), start % self.period, stop - start)(law)
        if self.leaps:  # step by step only until the coefficients have settled
            steps = steps[: np.flatnonzero((table != table[-1]).any(axis=1))[-1] + 1]
        for step, c in zip(steps.tolist(), table, strict=False):
            self.work += self.pass_work
            if not self.random:
                law = Law(self.blocks.step(self.rule, law.mean, self._layer(step), self._quiet, c))
            else:
                law = self._single(tuple(c), step)(law)
        return self.advance(law, start + len(steps), stop)

    def steady_leap(self, length: int, stop: int) -> Transition | None:
        """The transition of `length` steps, if all such stretches from the second on to `stop` have the same."""
        table = self._coefficients(length, stop)[1]
        steady = length % self.period == 0 and (table == table[0]).all()
        return self._span(tuple(table[0]), 0, length) if steady else None

    def leap_work(self, law: Law) -> float:
        if law.covariance is not None:
            return self.pass_work
        columns = 1 if law.root is None else 1 + law.root.shape[-1]
        return 1e6 + len(self.blocks.counts) * self.size * (100 * columns + self.size * (5 + columns / 2) * self.leaps)

    def late_cycle(self) -> Transition:
        """One period of graphs and exchanges, once the rule's coefficients have settled."""
        return self._span(tuple(self.rule.coefficient_table(np.array([LATE]))[0]), 0, self.period)

    def limits(self, law: Law, step: int) -> tuple[Law, Law]:
        """The law after all that decays has decayed, and after as long again."""
        law, leap = self.advance(law, step, step + -step % self.period), self.late_cycle()
        gaps = np.abs(1 - np.abs(np.linalg.eigvals(leap.matrix)))
        slowest = gaps[gaps > CONSERVED].min(initial=1.0)
        for _ in range(int(np.ceil(np.log2(DECAY_TIMES / slowest)))):
            leap = leap.then(leap)
        return leap(law), leap(leap(law))

    @cached_property
    def _quiet(self) -> Floats:
        return np.zeros(self.blocks.start.shape[-1])

    @cached_property
    def _units(self) -> tuple[Numbers, Floats, Floats]:
        *state, z = self.blocks.units(len(self.rule.fields) + 1, spare=1)
        return tuple(state), z, (np.arange(len(z)) == len(z) - 1.0).reshape(-1, 1, 1, 1)

    def _coefficients(self, start: int, stop: int) -> tuple[Integers, Floats]:
        """Up to CHUNK steps, and a row for each. Rows for a sample of any later steps follow."""
        steps = np.arange(start, min(stop, start + CHUNK))
        sample = np.linspace(start, stop - 1, 999 * (stop - start > CHUNK), dtype=int)
        return steps, self.rule.coefficient_table(np.append(steps, sample))

    def _layer(self, step: int) -> int | None:
        return None if step % self.every else step % len(self.blocks.couplings)

    def _single(self, c: tuple[float, ...], step: int) -> Transition:
        state, z, one = self._units
        images = as_columns(self.blocks.step(self.rule, state, self._layer(step), z, np.array(c), one))
        matrix, kicks, shift = np.split(images, [self.size, -1], axis=2)
        return Transition(matrix, shift, times(kicks, kicks.mT) * bool(self.rule.sigma))

    def _multiplied_out(self, c: tuple[float, ...], phase: int, length: int) -> Transition:
        self.work += self.pass_work
        if length == 1:
            return self._single(c, phase)
        unit = self.period if length > self.period else 1
        first = unit << (((length - 1) // unit).bit_length() - 1)
        rest = (phase + first) % self.period
        if self.period == self.every and 0 < rest <= self.every - (length - first):  # silent steps are all alike
            rest = 1
        return self._span(c, phase, first).then(self._span(c, rest, length - first))
