"""How the mean and covariance of all particles move under a linear rule."""

from functools import cached_property, lru_cache
from math import lcm
from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.dynamics.rule import Numbers
from distlangevin.theory.linear.blocks import SMALL, Blocks, as_columns
from distlangevin.theory.linear.modes import LATE, apply_step, late_steps
from distlangevin.theory.linear.scalars import Scalars
from distlangevin.tracing.nodes import Kind
from distlangevin.tracing.timetable import Timetable
from distlangevin.tracing.trace import Trace

CACHE_NUMBERS = 40_000_000
CHUNK = 1 << 15  # steps whose coefficients are looked at together
SAMPLE = 999  # later steps that are checked against the period
CONSERVED = 1e-12  # an eigenvalue this near to 1 belongs to a sum that the rule keeps
DECAY_TIMES = 64
NEGLIGIBLE = 1e-14  # A direction with less than this share of the largest deviation holds only rounding error.


def block_product(a: Floats, b: Floats) -> Floats:
    """A matrix product for each block."""
    if a.shape[-1] > SMALL or len(a) < 100:
        return a @ b
    return np.einsum("bij,bjk->bik", a, b, order="F")


class Law(NamedTuple):
    """The mean of each field, and for each block the covariance of all fields.

    If only the start is random, the covariance is held as root root'. That is cheaper to move, and keeps small
    deviations to 1e-16 of the largest, where a covariance would keep them to 1e-8.
    """

    mean: Numbers
    covariance: Floats | None = None
    root: Floats | None = None

    def trimmed(self) -> Law:
        """Without the directions of one block's root that have decayed to rounding error."""
        if self.root is None or len(self.root) > 1:
            return self
        axes, deviations, _ = np.linalg.svd(self.root[0], full_matrices=False)
        return self._replace(
            root=(axes * deviations)[None, :, : 1 + np.sum(deviations[1:] > NEGLIGIBLE * deviations[0])]
        )


class Transition(NamedTuple):
    """state+ = matrix state + shift + noise of this covariance."""

    matrix: Floats
    shift: Floats
    noise: Floats

    def propagate(self, covariance: Floats) -> Floats:
        return block_product(block_product(self.matrix, covariance), self.matrix.mT) + self.noise

    def then(self, later: Transition) -> Transition:
        shift = block_product(later.matrix, self.shift) + later.shift
        noise = later.propagate(self.noise) if self.noise.any() else later.noise
        return Transition(block_product(later.matrix, self.matrix), shift, noise)

    def __call__(self, law: Law) -> Law:
        mean = block_product(self.matrix, as_columns([field[None] for field in law.mean])) + self.shift
        fields = mean.reshape(len(mean), len(law.mean), *law.mean[0].shape[1:]).swapaxes(0, 1)
        covariance = None if law.covariance is None else self.propagate(law.covariance)
        return Law(tuple(fields), covariance, None if law.root is None else block_product(self.matrix, law.root))


class Evolution:
    """With `leaps`, steps are multiplied out as matrices. Without, only a mean can be moved, step by step.

    A step is described by a row: its branch, the graph of its first round, and its coefficients. Once the rows repeat
    with some `period`, whole stretches are multiplied out by repeated squaring.
    """

    def __init__(self, blocks: Blocks, trace: Trace, steps: int, leaps: bool = True) -> None:
        self.blocks, self.trace, self.leaps = blocks, trace, leaps
        self.size = len(trace.vectors) * blocks.size
        self.draws = sorted({node.detail for node in trace.having(Kind.NORMAL)})
        self.random = bool(self.draws or blocks.start_sd.any())
        self.work = 0.0  # so far, in units of roughly a tenth of a nanosecond
        numbers = len(blocks.counts) * self.size ** (2 if leaps else 1)
        self.pass_work = 1e6 + numbers * (100 + (self.size if leaps else 0))
        self._span = lru_cache(int(np.clip(CACHE_NUMBERS // (2 * numbers), 6, 512)))(self._multiplied_out)
        self.timetable = Timetable(trace, len(blocks.couplings), steps)
        first = trace.rule.first_state(blocks.start.reshape(-1, blocks.start.shape[-1]), None) if trace.scalars else {}
        self.scalars = Scalars({name: first[name] for name in trace.scalars}, blocks.nodes, self._next_scalars)
        own_period, cycle = late_steps(trace).period, self.timetable.period
        self.period = lcm(own_period, cycle) if own_period and cycle else None
        if self.period and not self.scalars.settle(self.period, self.timetable.transient):
            self.period = None
        if self.period:
            self._late = LATE - LATE % self.period
            self._pattern = self._rows(self._late + np.arange(self.period))
            labels = np.unique(self._pattern, axis=0, return_inverse=True)[1]
            # With one character for each step, `str.find` can look for equal stretches. The period is written
            # twice, because a stretch may wrap around its end.
            self._labels = 2 * "".join(map(chr, labels))

    def start(self) -> Law:
        blocks, rule, vectors = self.blocks, self.trace.rule, self.trace.vectors
        remembers_noise = bool(rule.sigma) and len(rule.widths) > 1

        def fields(x: Floats, z: Floats) -> Numbers:
            x, z, shape = x.reshape(-1, x.shape[-1]), z.reshape(-1, x.shape[-1]), x.shape
            first = rule.first_state(x, z if remembers_noise else None)
            return tuple((first[name] + np.zeros(x.shape)).reshape(shape) for name in vectors)

        mean = fields(blocks.start, np.zeros(blocks.start.shape))
        if not self.random:
            return Law(mean)
        x, z = blocks.units(2)
        root = as_columns(fields(x * blocks.start_sd, z))
        return Law(mean, block_product(root, root.mT)) if self.draws else Law(mean, root=root[..., : blocks.size])

    def advance(self, law: Law, start: int, stop: int) -> Law:
        while start < stop:
            steps, rows, unsettled = self._look_ahead(start, stop)
            if not unsettled:
                self.work += self.leap_work(law)
                return self._stretch(start, stop - start)(law)
            for step, row in zip(steps[:unsettled].tolist(), rows, strict=False):
                self.work += self.pass_work
                law = self._single(step, row)(law) if self.random else Law(self._apply(step, row, law.mean))
                start = step + 1
        return law

    def steady_leap(self, length: int, stop: int) -> Transition | None:
        """The transition of `length` steps, if all such stretches from the second on to `stop` have the same."""
        if self.period is None or length % self.period:
            return None
        _, _, unsettled = self._look_ahead(length, stop)
        return None if unsettled else self._stretch(0, length)

    def leap_work(self, law: Law) -> float:
        if law.covariance is not None:
            return self.pass_work
        columns = 1 if law.root is None else 1 + law.root.shape[-1]
        products = self.size * (5 + columns / 2) if self.leaps else 0
        return 1e6 + len(self.blocks.counts) * self.size * (100 * columns + products)

    def late_cycle(self) -> Transition:
        """One period of steps, once they repeat."""
        assert self.period is not None
        return self._stretch(0, self.period)

    def limits(self, law: Law, step: int) -> tuple[Law, Law]:
        """The law after all that decays has decayed, and after as long again."""
        assert self.period is not None
        settled = max(step, self.scalars.settled_at, self.timetable.transient)
        to_next_period = -settled % self.period
        law, leap = self.advance(law, step, settled + to_next_period), self.late_cycle()
        gaps = np.abs(1 - np.abs(np.linalg.eigvals(leap.matrix)))
        slowest = gaps[gaps > CONSERVED].min(initial=1.0)
        for _ in range(int(np.ceil(np.log2(DECAY_TIMES / slowest)))):
            leap = leap.then(leap)
        return leap(law), leap(leap(law))

    def _rows(self, steps: Integers) -> Floats:
        branches, coefficients = self.trace.table(steps)
        return np.column_stack([branches, self.timetable.first_graph(steps), coefficients])

    def _look_ahead(self, start: int, stop: int) -> tuple[Integers, Floats, int]:
        """Up to CHUNK steps, their rows, and how many of them must be taken singly before the pattern holds.

        A sample of any later steps stands for the rest.
        """
        steps = np.arange(start, min(stop, start + CHUNK))
        if self.period is None or not self.leaps:
            return steps, self._rows(steps), len(steps)
        checked = np.append(steps, np.linspace(start, stop - 1, SAMPLE, dtype=int)) if stop > start + CHUNK else steps
        rows = self._rows(checked)
        differs = (rows != self._pattern[checked % self.period]).any(axis=1) | (checked < self.scalars.settled_at)
        return steps, rows, 1 + int(np.flatnonzero(differs).max(initial=-1))

    def _apply(self, step: int, row: Floats, vectors: Numbers, noise: Numbers = (), one: Any = 1.0) -> Numbers:
        names, shape = self.trace.vectors, vectors[0].shape
        state = dict(zip(names, vectors, strict=True)) | self.scalars.at(step)
        operators = self.blocks.operators(int(row[1]), dict(zip(self.draws, noise, strict=False)) or None, one)
        fields = apply_step(self.trace, self.trace.branches[int(row[0])], row[2:], state, operators, names)
        return tuple(field if np.shape(field) == shape else np.broadcast_to(field, shape) for field in fields)

    def _next_scalars(self, step: int, scalars: dict[str, Floats]) -> list[Floats]:
        branch, graph, *coefficients = self._rows(np.array([step]))[0]
        operators = self.blocks.operators(int(graph))
        return apply_step(self.trace, self.trace.branches[int(branch)], coefficients, scalars, operators, list(scalars))

    @cached_property
    def _units(self) -> tuple[Numbers, Numbers, Floats]:
        """Unit vectors for the state and for the noise, and one last vector that picks out the constant."""
        fields = len(self.trace.vectors)
        units = self.blocks.units(fields + len(self.draws), spare=1)
        is_last = np.arange(len(units[0])) == len(units[0]) - 1
        return units[:fields], units[fields:], is_last.reshape(-1, 1, 1, 1)

    def _single(self, step: int, row: Floats) -> Transition:
        images = as_columns(self._apply(step, row, *self._units))
        matrix, noise_gains, shift = np.split(images, [self.size, -1], axis=2)
        return Transition(matrix, shift, block_product(noise_gains, noise_gains.mT))

    def _stretch(self, start: int, length: int) -> Transition:
        assert self.period is not None
        phase = start % self.period
        # Like stretches, such as those between two exchanges, share one product.
        if length <= self.period and not self.trace.scalars:
            phase = self._labels.find(self._labels[phase : phase + length])
        return self._span(phase, length)

    def _multiplied_out(self, phase: int, length: int) -> Transition:
        assert self.period is not None
        self.work += self.pass_work
        if length == 1:
            return self._single(self._late + phase, self._pattern[phase])
        unit = self.period if length > self.period else 1
        # The first part is the largest power of two units below the length, so that the cache can reuse it.
        first = unit << (((length - 1) // unit).bit_length() - 1)
        return self._stretch(phase, first).then(self._stretch(phase + first, length - first))
