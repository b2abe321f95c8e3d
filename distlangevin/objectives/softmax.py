"""Multinomial logistic regression on a table whose rows are dealt to the particles."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.jit.bind import FIRST, Call, bind
from distlangevin.jit.lanes import HAS_AVX512, covering
from distlangevin.jit.views import CACHE_LINE, View, aligned
from distlangevin.objectives import softmax_kernels as kernels
from distlangevin.objectives.distributed import pooled_at_owners
from distlangevin.objectives.errors import TESTS
from distlangevin.objectives.linear_model import LinearModel
from distlangevin.objectives.objective import Curvature, stiffest
from distlangevin.objectives.pooled_softmax import PooledSoftmax
from distlangevin.objectives.products import by_rows
from distlangevin.objectives.shards import Chunk, Model, Shards, shard_values

CURVATURE_BOUND = 0.5  # of a row's loss in its scores (Böhning, 1992)
DENSE_CHUNK, SPARSE_CHUNK = 64, 256  # rows at a time, so that they are still in the cache for the second product
SCORE_NUDGE = 1e-6


@dataclass(kw_only=True, eq=False)
class SoftmaxRegression(LinearModel):
    classes: int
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

    @property
    def outputs(self) -> int:
        return self.classes

    def _parts(self, x: View, least_rows: int = 0) -> tuple[Model, Shards, Chunk]:
        """Dense products are in the precision of x."""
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
            scores = kernels.dense_scores if HAS_AVX512 else kernels.dense_scores_by_row
            adding_lanes = kernels.BLOCK_ROWS * lanes if HAS_AVX512 else lanes  # as many as the registers hold
            scoring: Any = classes, scores, (covering(columns, lanes, single), features)
            adding: Any = classes, kernels.dense_add, (covering(columns, adding_lanes, single), features)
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

    @pooled_at_owners
    def pooled(self, particles: int) -> PooledSoftmax:
        return PooledSoftmax(self.features, self._pooled_shards(), self.classes, self._passes_per_step)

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

    def _largest_curvature(self) -> float:
        return self._curvature_bound(pooled=False)

    def _row_curvatures(self) -> Floats:
        return CURVATURE_BOUND * self._squared_norms

    def curvature(self) -> Curvature:
        penalty = float(self.shards.penalty.min())
        return Curvature(np.array([penalty, self._curvature_bound(pooled=True)]), penalty, False, self.shared)

    def recording_interval(self) -> int:
        return self._steps_for_passes()
