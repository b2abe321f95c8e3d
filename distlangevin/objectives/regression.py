"""Least squares and logistic regression on a table whose rows are dealt to the particles."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.jit.bind import FIRST, STEP, Call, bind
from distlangevin.jit.views import View, aligned
from distlangevin.objectives.batches import Batches
from distlangevin.objectives.distributed import at_owners, pooled_at_owners
from distlangevin.objectives.linear_model import ALL_ROWS, LinearModel
from distlangevin.objectives.losses import SQUARED, Loss, RowLoss
from distlangevin.objectives.objective import Curvature, QuadraticForm, first_directions, power_iteration, stiffest
from distlangevin.objectives.pooled_regression import PooledRegression
from distlangevin.objectives.products import Product, by_columns, by_rows, chunk_rows
from distlangevin.objectives.shards import Chunk, Model, Shards, fill_slopes, shard_gradients, shard_values
from distlangevin.objectives.short_rows import LARGEST_BATCH, LONGEST_ROW, affine_gradients, batch_gradients

LARGEST_DENSE_HESSIAN = 500
TALL = 4  # rows per coordinate, from which a shard is worth factorising


@dataclass(kw_only=True, eq=False)
class Regression(LinearModel):
    """An intercept is a last column of ones among the features."""

    loss: Loss
    long_columns: bool = False  # settled for all shards at once, so that ranks sum in one order
    by_hessians: bool = False  # likewise: least squares keeps each shard's Hessian, which is then the less work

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

    def _chunk(self, least: int = 0) -> Chunk:
        size = max(least, chunk_rows(self.features))
        return Chunk(np.zeros(size, np.uint32), aligned(size), aligned(size))

    def _parts(self, x: View, least_rows: int = 0) -> tuple[Model, Shards, Chunk]:
        dot, add = self._by_rows
        return Model(fill_slopes, self.loss.row, *dot, *add), self.shards, self._chunk(least_rows)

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
        if not self.long_columns:
            return super().gradient(x, out)
        model = Model(fill_slopes, self.loss.row, *self._by_rows[0], *self._by_columns)
        return bind(shard_gradients, model, self.shards, ALL_ROWS, self._chunk(), STEP, FIRST, x, out)

    def estimate(self, x: View, out: View, seed: int) -> Call:
        return affine_gradients(*self._affine_gradient, x, out) if self.by_hessians else super().estimate(x, out, seed)

    def _batch_gradients(self, batches: Batches, x: View, out: View) -> Call:
        if not self._has_small_batches(x):
            return super()._batch_gradients(batches, x, out)
        (model, shards, chunk), memory = self._parts(x), None if self.estimator is None else self._memory
        return batch_gradients(int(self.estimator == "saga"), model, shards, batches, memory, chunk, x, out)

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

    def _bounding_quadratic(self) -> Self:
        """The least squares problem, with no targets, whose Hessians bound these."""
        weight = self.shards.weight * self.loss.curvature_bound
        shards = self.shards._replace(targets=np.zeros_like(self.shards.targets), weight=weight)
        return replace(self, loss=SQUARED, shards=shards)

    @at_owners
    def _largest_curvatures(self, directions: Floats) -> Floats:
        return power_iteration(self._bounding_quadratic().gradients, directions)

    def _largest_curvature(self) -> float:
        return float(self._largest_curvatures(first_directions((len(self._distinct_shards()), self.dim))).max())

    def _row_curvatures(self) -> Floats:
        return self.loss.curvature_bound * self._longest_rows()

    @pooled_at_owners
    def pooled(self, particles: int) -> PooledRegression:
        return PooledRegression(self.loss, self.features, self._pooled_shards(), self._passes_per_step)

    def curvature(self) -> Curvature:
        pooled, bound = self.pooled(len(self.shards.ids)), self.loss.curvature_bound
        penalty, constant = float(self.shards.penalty.min()), self.loss == SQUARED
        if constant and self.dim <= LARGEST_DENSE_HESSIAN:
            eigenvalues = np.maximum(np.linalg.eigvalsh(np.asarray(pooled.hessian(np.zeros(self.dim)))), penalty)
        elif self.dim <= LONGEST_ROW:  # Forming the Hessian at 0, where it is largest, beats power iteration.
            eigenvalues = np.array([penalty, np.linalg.eigvalsh(np.asarray(pooled.hessian(np.zeros(self.dim))))[-1]])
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
