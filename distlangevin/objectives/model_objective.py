"""A user's PyTorch or JAX model on a table whose rows are dealt to the particles.

Training mode, and so dropout, is on only in `estimate`. Values, test scores and exact gradients are those of the
model in evaluation mode.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.jit.bind import FIRST, STEP, Call, bind
from distlangevin.jit.views import View, aligned
from distlangevin.noise import subseed
from distlangevin.objectives.batches import StepDraws
from distlangevin.objectives.distributed import at_owners
from distlangevin.objectives.errors import TESTS
from distlangevin.objectives.framework_model import Batch, FrameworkModel
from distlangevin.objectives.objective import secant_smoothness
from distlangevin.objectives.pooled import Pooled
from distlangevin.objectives.sharded import Sharded

CHUNK_ROWS = 512  # of one particle, in a pass over all of its rows
SECANT_REACH = 1e-3  # far enough for single precision, and to cross some of a ReLU network's kinks


class Selection(NamedTuple):
    """A `Batch` whose rows are still only named."""

    rows: Integers
    counts: Integers
    weights: np.ndarray
    keys: Integers
    training: bool = False


@dataclass(kw_only=True, eq=False)
class ModelObjective(Sharded):
    model: FrameworkModel
    dim: int
    feature_shape: tuple[int, ...]
    classes: int  # 0 if the targets are measurements
    chunk_rows: int  # settled for all particles at once, so that every rank cuts the rows alike
    batch_rows: int  # likewise: the batch, or the longest shard if that is shorter
    random: bool = False  # the model draws numbers in training
    has_scores: bool = False  # its output has a column for each class
    compiled = False
    needs_step = True
    start_kind = "model"
    gradient_work = math.inf  # it cannot be told from the model's size

    def __post_init__(self) -> None:
        super().__post_init__()
        self.stochastic |= self.random
        if self.held_out is not None:
            self.test_columns = TESTS if self.has_scores else ("test_loss",)

    def with_model(self, model: FrameworkModel) -> Self:
        """Also converts the features to the model's precision."""
        held_out = None if self.held_out is None else self.held_out.with_model(model)
        return replace(self, model=model, features=self.features.astype(model.dtype, copy=False), held_out=held_out)

    def initial(self, seed: int, ids: Integers, same: bool) -> Floats:
        if same:
            return np.tile(self.model.initial(seed), (len(ids), 1))
        x = np.array([self.model.initial(subseed(seed, particle)) for particle in ids.tolist()])
        if len(x) > 1 and np.array_equal(x[0], x[1]):
            raise InputError(
                "init.same is false, but the model always starts at one point. Give a function that builds it "
                "anew, and sets no seed of its own."
            )
        return x

    def value(self, x: View, out: View) -> Call:
        return bind(self._all_rows_measured, False, FIRST, x, out)

    def test_sum(self, column: str, x: View, out: View) -> Call:
        assert self.held_out is not None
        return bind(self.held_out._all_rows_measured, column == "test_accuracy", FIRST, x, out)

    def gradient(self, x: View, out: View) -> Call:
        return bind(self._all_rows_differentiated, FIRST, x, out)

    def estimate(self, x: View, out: View, seed: int) -> Call:
        draws = StepDraws(seed, self.shards.ids, self.held, self.batch_rows if self.batch else 0, len(out.even))
        return bind(self._estimate, draws, STEP, FIRST, x, out)

    def _all_rows_measured(self, accuracy: bool, first: int, x: Floats, out: Floats) -> None:
        out[:] = self._measure(self._chunks(first, len(x)), x, accuracy)

    def _all_rows_differentiated(self, first: int, x: Floats, out: Floats) -> None:
        self._differentiate(self._chunks(first, len(x)), x, out)

    def _estimate(self, draws: StepDraws, step: int, first: int, x: Floats, out: Floats) -> None:
        rows, keys = draws.at(step, first, len(x))
        selections: Iterable[Selection]
        if self.evaluations is None:
            chunks = enumerate(self._chunks(first, len(x)))
            selections = (chunk._replace(keys=keys + number, training=True) for number, chunk in chunks)
        else:
            own = slice(first, first + len(x))
            held, rows = self._held[own], rows + self.shards.firsts[own, None]
            counts = np.minimum(held, self.batch_rows)
            selections = [Selection(rows, counts, self.shards.weight * held, keys, training=True)]
            self.evaluations[own] += counts / held
        self._differentiate(selections, x, out)

    @cached_property
    def _held(self) -> Integers:
        return self.held

    @cached_property
    def _l2(self) -> float:
        return float(self.shards.penalty[0])

    def _chunks(self, first: int, count: int) -> Iterator[Selection]:
        """All rows of some particles. Each one's chunks are of nearly equal sizes, so that none is tiny."""
        firsts, held = self.shards.firsts[first : first + count], self._held[first : first + count]
        chunks = np.maximum(1, -(-held // self.chunk_rows))
        for number in range(chunks.max()):
            begin, end = (np.minimum(held * each // chunks, held) for each in (number, number + 1))
            counts = end - begin
            rows = (firsts + begin)[:, None] + np.arange(self.chunk_rows) % np.maximum(counts, 1)[:, None]
            rows[counts == 0] = 0
            yield Selection(rows, counts, self.shards.weight * counts, np.zeros(count, np.int64))

    def _sample(self, count: int) -> list[Selection]:
        """As many rows as a batch or a chunk has, spread evenly over those of each of the first particles."""
        size, held = min(self.batch_rows, self.chunk_rows), self._held[:count]
        rows = self.shards.firsts[:count, None] + np.arange(size) * held[:, None] // size
        return [Selection(rows, np.full(count, size), self.shards.weight * held, np.zeros(count, np.int64))]

    def rows_at(self, rows: Integers, room: Floats | None = None) -> tuple[Floats, np.ndarray]:
        """The features and targets of some rows, as the model receives them."""
        features: Any = self.features
        if isinstance(features, np.ndarray):
            features = features.take(rows.ravel(), axis=0, out=room, mode="clip")  # "raise" would copy them twice
        else:
            features = features[rows.ravel()].toarray()
        if len(self.shards.centre):
            features -= self.shards.centre
        targets = self.shards.targets[rows].astype(np.int64 if self.classes else self.model.dtype)
        return features.reshape(*rows.shape, *self.feature_shape), targets

    def _batches(self, selection: Selection) -> Iterator[tuple[slice, Batch]]:
        """The groups of particles that the model takes in one call, each with its rows."""
        count, size = selection.rows.shape
        group = min(count, self.model.particles_per_call(size, self.dim))
        room = aligned(group * size, self.features.shape[1], dtype=self.model.dtype)
        for start in range(0, count, group):
            part = slice(start, start + group)
            rows, counts = selection.rows[part], selection.counts[part]
            if counts.any():
                weights, keys = selection.weights[part], selection.keys[part]
                yield part, Batch(*self.rows_at(rows, room[: rows.size]), counts, weights, keys, selection.training)

    def _measure(self, selections: Iterable[Selection], x: Floats, accuracy: bool = False) -> Floats:
        sums = self._l2 / 2 * np.einsum("ia,ia->i", x, x, dtype=float) if self._l2 else np.zeros(len(x))
        x = x.astype(self.model.dtype, copy=False)
        with self.model.computing():
            for selection in selections:
                for part, batch in self._batches(selection):
                    sums[part] += self.model.measure(x[part], batch, accuracy)
        return sums

    def _differentiate(self, selections: Iterable[Selection], x: Floats, out: Floats) -> None:
        """Every particle must have rows in the first selection."""
        x = x.astype(self.model.dtype, copy=False)
        with self.model.computing():
            for number, selection in enumerate(selections):
                for part, batch in self._batches(selection):
                    in_place = number == 0 and out.dtype == x.dtype
                    gradients = out[part] if in_place else np.empty_like(x[part])
                    self.model.gradients(x[part], batch, gradients)
                    if number == 0 and self._l2:
                        gradients += self._l2 * x[part]
                    if not in_place:
                        out[part] = gradients if number == 0 else out[part] + gradients

    @at_owners
    def sampled_values(self, x: Floats) -> Floats:
        """Estimates of the first particles' values, from a fixed sample of their rows."""
        return self._measure(self._sample(len(x)), x)

    @at_owners
    def sampled_gradients(self, x: Floats) -> Floats:
        out = np.empty(x.shape)
        self._differentiate(self._sample(len(x)), x, out)
        return out

    def smoothness(self, x: Floats) -> float:
        return secant_smoothness(self.sampled_gradients, x, SECANT_REACH)

    def pooled(self, particles: int) -> Pooled:
        function = super().pooled(particles)
        function.exact = self.model.dtype == "float64"
        return function

    def recording_interval(self) -> int:
        return self._steps_for_passes()
