"""Least squares and logistic regression on a table whose rows are dealt to the particles."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.bind import FIRST, STEP, Call, bind
from distlangevin.jit.views import View, aligned
from distlangevin.objectives.batches import Batches, Estimator, expected_smoothness
from distlangevin.objectives.distributed import at_owners, pooled_at_owners
from distlangevin.objectives.estimators import Memory, reduced_gradients
from distlangevin.objectives.losses import SQUARED, Loss, RowLoss
from distlangevin.objectives.objective import Curvature, QuadraticForm, first_directions, power_iteration, stiffest
from distlangevin.objectives.pooled_regression import PooledRegression
from distlangevin.objectives.products import Product, by_columns, by_rows, chunk_rows
from distlangevin.objectives.sharded import Sharded
from distlangevin.objectives.shards import Chunk, Model, Shards, fill_slopes, shard_gradients, shard_values
from distlangevin.objectives.short_rows import LARGEST_BATCH, LONGEST_ROW, affine_gradients, batch_gradients

LARGEST_DENSE_HESSIAN = 500
TALL = 4  # rows per coordinate, from which a shard is worth factorising
ALL_ROWS = Batches(size=1 << 62, seed=0, evaluations=np.zeros(0))


@dataclass(kw_only=True, eq=False)
class Regression(Sharded):
    """An intercept is a last column of ones among the features."""

    loss: Loss
    intercepts: int = 0
    long_columns: bool = False  # settled for all shards at once, so that ranks sum in one order
    by_hessians: bool = False  # likewise: least squares keeps each shard's Hessian, which is then the less work
    estimator: Estimator | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.dim = self.features.shape[1]
        self.test_columns = () if self.held_out is None else tuple(self.loss.tests)

    def condensed(self, mean_rows: float) -> Self:
        """Least squares on many dense rows is the same function as on the triangle of their QR factors."""
        if self.loss != SQUARED or not isinstance(self.features, np.ndarray) or self.batch:
            return self
        by_hessians = self.dim <= min(LONGEST_ROW, 2 * mean_rows) and not self.shared
        if mean_rows <= TALL * (self.dim + 1):
            return replace(self, by_hessians=by_hessians)
        features, targets = self.features, self.shards.targets
        triangles = [
            np.linalg.qr(np.column_stack([features[first:last], targets[first:last]]), "r")
            for first, last in self._distinct_shards()
        ]
        sizes, table = np.array([len(triangle) for triangle in triangles]), np.concatenate(triangles)
        firsts, lasts = (np.resize(ends, len(self.shards.ids)) for ends in (sizes.cumsum() - sizes, sizes.cumsum()))
        shards = self.shards._replace(firsts=firsts, lasts=lasts, targets=table[:, -1].copy())
        return replace(self, features=table[:, :-1].copy(), shards=shards, by_hessians=by_hessians)

    @cached_property
    def _by_rows(self) -> tuple[Product, Product]:
        return by_rows(self.features)

    @cached_property
    def _by_columns(self) -> Product:
        assert not isinstance(self.features, np.ndarray)
        return by_columns(self.features, self.shards.firsts)

    @cached_property
    def _memory(self) -> Memory:
        return Memory.empty(self.held, self.dim)

    def _chunk(self, least: int = 0) -> Chunk:
        size = max(least, chunk_rows(self.features))
        return Chunk(np.zeros(size, np.uint32), aligned(size), aligned(size))

    def _sum_over_rows(self, term: RowLoss, shards: Shards, x: View, out: View) -> Call:
        dot, _ = self._by_rows
        return bind(shard_values, term, *dot, shards, self._chunk(), FIRST, x, out)

    def value(self, x: View, out: View) -> Call:
        return self._sum_over_rows(self.loss.row, self.shards, x, out)

    def divergence(self, point: Floats, particles: int, offsets: View, out: View) -> Call:
        margins = PooledRegression(self.loss, self.features, self.shards).margins(point)
        return self._sum_over_rows(self.loss.divergence, self.shards._replace(targets=margins), offsets, out)

    def test_sum(self, column: str, x: View, out: View) -> Call:
        assert self.held_out is not None
        return self.held_out._sum_over_rows(self.loss.tests[column], self.held_out.shards, x, out)

    def gradient(self, x: View, out: View) -> Call:
        dot, add = self._by_rows
        model = Model(fill_slopes, self.loss.row, *dot, *(self._by_columns if self.long_columns else add))
        return bind(shard_gradients, model, self.shards, ALL_ROWS, self._chunk(), STEP, FIRST, x, out)

    def estimate(self, x: View, out: View, seed: int) -> Call:
        if self.by_hessians:
            return affine_gradients(*self._affine_gradient, x, out)
        if self.batch is None or self.batch == ALL_ROWS.size or self.evaluations is None:
            return self.gradient(x, out)
        dot, add = self._by_rows
        model, batches = Model(fill_slopes, self.loss.row, *dot, *add), Batches(self.batch, seed, self.evaluations)
        saga = int(self.estimator == "saga")
        if self._has_small_batches(x):
            memory = None if self.estimator is None else self._memory
            return batch_gradients(saga, model, self.shards, batches, memory, self._chunk(), x, out)
        if self.estimator is None:
            return bind(shard_gradients, model, self.shards, batches, self._chunk(), STEP, FIRST, x, out)
        chunk = self._chunk(min(self.batch, len(self.shards.targets)))
        return bind(reduced_gradients, saga, model, self.shards, batches, self._memory, chunk, STEP, FIRST, x, out)

    def _has_small_batches(self, x: View) -> bool:
        is_plain = isinstance(self.features, np.ndarray) and not len(self.shards.centre) and x.even.dtype == np.float64
        largest = min(LARGEST_BATCH, self.held.min(initial=LARGEST_BATCH + 1) - 1)
        return bool(is_plain and self.dim <= LONGEST_ROW and (self.batch or 0) <= largest)

    @cached_property
    def _affine_gradient(self) -> tuple[Floats, Floats]:
        """The rows of each shard's Hessian, and its gradient at 0. Kernels give the same bits on any rank."""
        shape, curved = (len(self.shards.ids), self.dim), self._bounding_quadratic()
        rows = [curved.gradients(np.broadcast_to(unit, shape)) for unit in np.eye(self.dim)]
        return np.stack(rows, axis=1).reshape(-1, self.dim), self.gradients(np.zeros(shape))

    def memory(self) -> dict[str, tuple[Floats, Integers | None]]:
        return {} if self.estimator is None else self._memory.saved(self.held)

    def memory_size(self) -> Integers | int:
        return 0 if self.estimator is None else self.held + self.dim + 1

    def _bounding_quadratic(self) -> Self:
        """The least squares problem, with no targets, whose Hessians bound these."""
        weight = self.shards.weight * self.loss.curvature_bound
        shards = self.shards._replace(targets=np.zeros_like(self.shards.targets), weight=weight)
        return replace(self, loss=SQUARED, shards=shards)

    @at_owners
    def _largest_curvatures(self, directions: Floats) -> Floats:
        return power_iteration(self._bounding_quadratic().gradients, directions)

    @cached_property
    def _smoothness(self) -> float:
        return float(self._largest_curvatures(first_directions((len(self._distinct_shards()), self.dim))).max())

    def smoothness(self, x: Floats) -> float:
        return self._smoothness

    def batch_smoothness(self) -> float | None:
        if self.batch is None:
            return None
        longest = self._longest_rows()
        held = self.held[: len(longest)]
        row_smoothness = self.loss.curvature_bound * self.shards.weight * held * longest + self.shards.penalty.max()
        return expected_smoothness(self._smoothness, row_smoothness, held, self.batch, self.estimator)

    @pooled_at_owners
    def pooled(self, particles: int) -> PooledRegression:
        passes_per_step = float(self.used.sum() / len(self.shards.targets))
        return PooledRegression(self.loss, self.features, self._pooled_shards(), passes_per_step)

    def curvature(self) -> Curvature:
        pooled, bound = self.pooled(len(self.shards.ids)), self.loss.curvature_bound
        penalty, constant = float(self.shards.penalty.min()), self.loss == SQUARED
        if constant and self.dim <= LARGEST_DENSE_HESSIAN:
            eigenvalues = np.maximum(np.linalg.eigvalsh(np.asarray(pooled.hessian(np.zeros(self.dim)))), penalty)
        else:
            largest = stiffest(lambda direction: pooled.gram_times(bound, direction[0])[None], (1, self.dim))
            eigenvalues = np.array([penalty, largest])
        return Curvature(eigenvalues, penalty, constant, shared=self.shared)

    def _expand(self, first: int, last: int) -> tuple[Floats, Floats, float]:
        """The Hessian, offset and constant of least squares on some rows."""
        shards = self.shards._replace(targets=self.shards.targets[first:last])
        part, origin = PooledRegression(SQUARED, self.features[first:last], shards), np.zeros(self.dim)
        return part.gram(np.ones(last - first)), -part.gradient(origin), part.value(origin)

    @at_owners
    def _expansions(self) -> list[tuple[Floats, Floats, float]]:
        return [self._expand(first, last) for first, last in self._distinct_shards()]

    def quadratic_form(self) -> QuadraticForm | None:
        if self.loss != SQUARED:
            return None
        hessians, offsets, constants = map(np.array, zip(*self._expansions(), strict=True))
        return QuadraticForm(hessians, offsets, constants, np.ones(self.dim))
