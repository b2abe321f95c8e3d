"""Multinomial logistic regression on a table whose rows are dealt to the particles."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.bind import FIRST, STEP, Call, bind
from distlangevin.jit.lanes import covering
from distlangevin.jit.views import CACHE_LINE, View, aligned
from distlangevin.objectives import softmax_kernels as kernels
from distlangevin.objectives.batches import Batches, Estimator, expected_smoothness
from distlangevin.objectives.distributed import pooled_at_owners
from distlangevin.objectives.errors import TESTS
from distlangevin.objectives.estimators import Memory, reduced_gradients
from distlangevin.objectives.objective import Curvature, stiffest
from distlangevin.objectives.pooled_softmax import PooledSoftmax
from distlangevin.objectives.products import by_rows
from distlangevin.objectives.regression import ALL_ROWS
from distlangevin.objectives.sharded import Sharded
from distlangevin.objectives.shards import Chunk, Model, Shards, shard_gradients, shard_values

CURVATURE_BOUND = 0.5  # of a row's loss in its scores (Böhning, 1992)
DENSE_CHUNK, SPARSE_CHUNK = 64, 256  # rows at a time, so that they are still in the cache for the second product
SCORE_NUDGE = 1e-6


@dataclass(kw_only=True, eq=False)
class SoftmaxRegression(Sharded):
    classes: int
    intercepts: int = 0
    estimator: Estimator | None = None
    start_kind = "zeros"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.dim = self.classes * self.features.shape[1] + self.intercepts
        self.test_columns = () if self.held_out is None else TESTS
        self.gradient_work = 2 * self.classes * self.features.size / len(self._distinct_shards())

    @cached_property
    def _single_features(self) -> Floats:
        copy = aligned(*self.features.shape, dtype=np.float32)
        copy[:] = self.features
        return copy

    @cached_property
    def _memory(self) -> Memory:
        return Memory.empty(self.held, self.dim, self.classes)

    def _parts(self, x: View, least_rows: int = 0) -> tuple[Model, Shards, Chunk]:
        """What the kernels of `shards` need. Dense products are in the precision of x."""
        dense, columns = isinstance(self.features, np.ndarray), self.features.shape[1]
        # An estimator's memory would drift away from the sum of its rows in single precision.
        single = dense and x.even.dtype == np.float32 and self.estimator is None
        dtype, size = np.dtype(np.float32 if single else float), max(least_rows, DENSE_CHUNK if dense else SPARSE_CHUNK)
        room = (size + kernels.BLOCK_ROWS) * self.classes
        classes = kernels.Classes(
            self.classes, columns, self.intercepts, self.shards.centre, aligned(room), aligned(room, dtype=dtype)
        )
        if dense:
            features, lanes = self._single_features if single else self.features, CACHE_LINE // dtype.itemsize
            scoring: Any = classes, kernels.dense_scores, (covering(columns, lanes, single), features)
            adding: Any = classes, kernels.dense_add, (covering(columns, kernels.BLOCK_ROWS * lanes, single), features)
        else:
            dot, add = by_rows(self.features)
            scoring, adding = (classes, kernels.sparse_scores, dot), (classes, kernels.sparse_add, add)
        model = Model(kernels.softmax_slopes, None, kernels.shifted_scores, scoring, kernels.add_slopes, adding)
        # The centre is subtracted class by class, and so not by the kernels of `shards`.
        shards = self.shards._replace(centre=np.zeros(0), penalty=self.shards.penalty.astype(dtype))
        return model, shards, Chunk(np.zeros(size, np.uint32), aligned(room), aligned(room))

    def _sum_over_rows(self, accuracy: bool, x: View, out: View) -> Call:
        model, shards, chunk = self._parts(x)
        measures = kernels.row_measures, (int(accuracy), shards.targets, model.dot_arrays)
        return bind(shard_values, kernels.as_measured, *measures, shards, chunk, FIRST, x, out)

    def value(self, x: View, out: View) -> Call:
        return self._sum_over_rows(False, x, out)

    def test_sum(self, column: str, x: View, out: View) -> Call:
        assert self.held_out is not None
        return self.held_out._sum_over_rows(column == "test_accuracy", x, out)

    def gradient(self, x: View, out: View) -> Call:
        model, shards, chunk = self._parts(x)
        return bind(shard_gradients, model, shards, ALL_ROWS, chunk, STEP, FIRST, x, out)

    def estimate(self, x: View, out: View, seed: int) -> Call:
        if self.batch is None or self.evaluations is None:
            return self.gradient(x, out)
        batches = Batches(self.batch, seed, self.evaluations)
        if self.estimator is None:
            model, shards, chunk = self._parts(x)
            return bind(shard_gradients, model, shards, batches, chunk, STEP, FIRST, x, out)
        model, shards, chunk = self._parts(x, min(self.batch, len(self.shards.targets)))
        saga = int(self.estimator == "saga")
        return bind(reduced_gradients, saga, model, shards, batches, self._memory, chunk, STEP, FIRST, x, out)

    def memory(self) -> dict[str, tuple[Floats, Integers | None]]:
        return {} if self.estimator is None else self._memory.saved(self.held)

    def memory_size(self) -> Integers | int:
        return 0 if self.estimator is None else self.held * self.classes + self.dim + 1

    @pooled_at_owners
    def pooled(self, particles: int) -> PooledSoftmax:
        passes_per_step = float(self.used.sum() / len(self.shards.targets))
        return PooledSoftmax(self.features, self._pooled_shards(), self.classes, passes_per_step)

    @cached_property
    def _squared_norms(self) -> Floats:
        """Of each distinct shard's longest row, with the 1 that an intercept multiplies."""
        return self._longest_rows() + bool(self.intercepts)

    def _curvature_bound(self, pooled: bool) -> float:
        """Of any f_i, or of their mean. At the origin, a row's loss has the curvature 1 / classes in its scores."""
        unpenalised = replace(self, shards=self.shards._replace(penalty=np.zeros(self.dim)))
        origin = np.zeros((len(self._distinct_shards()), self.dim))
        at_origin, reach = unpenalised.gradients(origin), SCORE_NUDGE / np.sqrt(self._squared_norms.max() or 1.0)

        def hessians_times(directions: Floats) -> Floats:
            changes = (unpenalised.gradients(origin + reach * directions) - at_origin) / reach
            return changes.mean(axis=0, keepdims=True) if pooled else changes

        largest = stiffest(hessians_times, (1, self.dim) if pooled else origin.shape)
        return CURVATURE_BOUND * self.classes * largest + float(self.shards.penalty.max())

    @cached_property
    def _smoothness(self) -> float:
        return self._curvature_bound(pooled=False)

    def smoothness(self, x: Floats) -> float:
        return self._smoothness

    def batch_smoothness(self) -> float | None:
        if self.batch is None:
            return None
        held = self.held[: len(self._squared_norms)]
        of_rows = CURVATURE_BOUND * self.shards.weight * held * self._squared_norms + self.shards.penalty.max()
        return expected_smoothness(self._smoothness, of_rows, held, self.batch, self.estimator)

    def curvature(self) -> Curvature:
        penalty = float(self.shards.penalty.min())
        return Curvature(np.array([penalty, self._curvature_bound(pooled=True)]), penalty, False, self.shared)

    def recording_interval(self) -> int:
        return self._steps_for_passes()
