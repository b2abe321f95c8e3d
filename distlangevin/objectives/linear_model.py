"""What regressions and softmax classifiers share: gradients from all rows or from batches, and their estimators."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.bind import FIRST, STEP, Call, bind
from distlangevin.jit.views import View
from distlangevin.objectives.batches import Batches, Estimator, expected_smoothness
from distlangevin.objectives.estimators import Memory, reduced_gradients
from distlangevin.objectives.sharded import Sharded
from distlangevin.objectives.shards import Chunk, Model, Shards, shard_gradients

ALL_ROWS = Batches(size=1 << 62, seed=0, evaluations=np.zeros(0))


@dataclass(kw_only=True, eq=False)
class LinearModel(Sharded):
    """A row's loss depends on x only through some linear outputs: a margin, or a score for each class."""

    intercepts: int = 0
    estimator: Estimator | None = None

    @property
    def outputs(self) -> int:
        return 1

    @abstractmethod
    def _parts(self, x: View, least_rows: int = 0) -> tuple[Model, Shards, Chunk]:
        """What the kernels of `shards` need for any choice of rows, with a chunk of at least so many."""

    @abstractmethod
    def _largest_curvature(self) -> float:
        """Of any f_i."""

    @abstractmethod
    def _row_curvatures(self) -> Floats:
        """The largest curvature of a single row's loss, in each distinct shard."""

    @cached_property
    def _memory(self) -> Memory:
        return Memory.empty(self.held, self.dim, self.outputs)

    @cached_property
    def _smoothness(self) -> float:
        return self._largest_curvature()

    @property
    def _passes_per_step(self) -> float:
        return float(self.used.sum() / len(self.shards.targets))

    def gradient(self, x: View, out: View) -> Call:
        model, shards, chunk = self._parts(x)
        return bind(shard_gradients, model, shards, ALL_ROWS, chunk, STEP, FIRST, x, out)

    def estimate(self, x: View, out: View, seed: int) -> Call:
        if self.batch is None or self.batch == ALL_ROWS.size or self.evaluations is None:
            return self.gradient(x, out)
        return self._batch_gradients(Batches(self.batch, seed, self.evaluations), x, out)

    def _batch_gradients(self, batches: Batches, x: View, out: View) -> Call:
        if self.estimator is None:
            model, shards, chunk = self._parts(x)
            return bind(shard_gradients, model, shards, batches, chunk, STEP, FIRST, x, out)
        model, shards, chunk = self._parts(x, min(batches.size, len(self.shards.targets)))
        saga = int(self.estimator == "saga")
        return bind(reduced_gradients, saga, model, shards, batches, self._memory, chunk, STEP, FIRST, x, out)

    def memory(self) -> dict[str, tuple[Floats, Integers | None]]:
        return {} if self.estimator is None else self._memory.saved(self.held)

    def memory_size(self) -> Integers | int:
        return 0 if self.estimator is None else self.held * self.outputs + self.dim + 1

    def smoothness(self, x: Floats) -> float:
        return self._smoothness

    def batch_smoothness(self) -> float | None:
        if self.batch is None:
            return None
        curvatures = self._row_curvatures()
        held = self.held[: len(curvatures)]
        row_smoothness = self.shards.weight * held * curvatures + self.shards.penalty.max()
        return expected_smoothness(self._smoothness, row_smoothness, held, self.batch, self.estimator)
