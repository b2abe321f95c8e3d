"""Least squares and logistic regression on a table whose rows are dealt to the particles."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.bind import FIRST, STEP, Call, bind
from distlangevin.jit.views import View, aligned
from distlangevin.objectives.objective import Curvature, Objective, QuadraticForm, stiffest
from distlangevin.objectives.products import Product, by_columns, by_rows, chunk_rows
from distlangevin.objectives.shards import Shards, shard_gradients, shard_values, squared_loss

LARGEST_DENSE_HESSIAN = 500
TALL = 4  # rows per coordinate, from which a shard is worth factorising
ALL_ROWS = 1 << 62


@dataclass
class Regression(Objective):
    loss: Callable[[float, float], tuple[float, float]]
    features: Floats | csr_array
    shards: Shards
    batch: int | None
    shared: bool = False
    notes: tuple[str, ...] = ()
    long_columns: bool = False  # settled for all shards at once, so that ranks sum in one order
    held_out: "Regression | None" = None  # the test rows, as one shard

    def __post_init__(self) -> None:
        self.dim = self.features.shape[1]

    def shard(self, ids: Integers) -> Self:
        firsts, lasts = self.shards.firsts[ids], self.shards.lasts[ids]
        shards = self.shards._replace(ids=self.shards.ids[ids], firsts=firsts, lasts=lasts)
        if self.shared or len(ids) == len(self.shards.ids):
            return replace(self, shards=shards, held_out=None)
        sizes = lasts - firsts
        ends = np.cumsum(sizes)
        kept = np.repeat(lasts - ends, sizes) + np.arange(sizes.sum())
        shards = shards._replace(firsts=ends - sizes, lasts=ends, targets=shards.targets[kept])
        return replace(self, features=self.features[kept], shards=shards, held_out=None)

    @cached_property
    def _by_rows(self) -> tuple[Product, Product]:
        return by_rows(self.features)

    @cached_property
    def _by_columns(self) -> Product:
        assert not isinstance(self.features, np.ndarray)
        return by_columns(self.features, self.shards.firsts)

    def _work(self) -> tuple[Integers, Floats, Floats]:
        """Room for a chunk's rows, margins and targets."""
        size = chunk_rows(self.features)
        return np.zeros(size, np.uint32), aligned(size), aligned(size)

    def condensed(self) -> Self:
        """Least squares on many dense rows is the same function as on the triangle of their QR factors."""
        firsts, lasts = (ends[: 1 if self.shared else None] for ends in (self.shards.firsts, self.shards.lasts))
        tall = np.mean(lasts - firsts) > TALL * (self.dim + 1)
        if not (tall and self.loss is squared_loss and isinstance(self.features, np.ndarray)) or self.batch:
            return self
        table = np.column_stack([self.features, self.shards.targets])
        triangles = [np.linalg.qr(table[first:last], "r") for first, last in zip(firsts, lasts, strict=True)]
        sizes, table = np.array([len(triangle) for triangle in triangles]), np.concatenate(triangles)
        firsts, lasts = (np.resize(ends, len(self.shards.ids)) for ends in (sizes.cumsum() - sizes, sizes.cumsum()))
        shards = self.shards._replace(firsts=firsts, lasts=lasts, targets=table[:, -1].copy())
        return replace(self, features=table[:, :-1].copy(), shards=shards)

    def value(self, x: View, out: View) -> Call:
        return bind(shard_values, self.loss, *self._by_rows[0], self.shards, *self._work()[:2], FIRST, x, out)

    def gradient(self, x: View, out: View) -> Call:
        return self._gradient(x, out, ALL_ROWS, seed=0)

    def estimate(self, x: View, out: View, seed: int) -> Call:
        return self._gradient(x, out, self.batch or ALL_ROWS, seed)

    def _gradient(self, x: View, out: View, batch: int, seed: int) -> Call:
        (dot, add), work = self._by_rows, self._work()
        add = self._by_columns if self.long_columns and batch == ALL_ROWS else add
        return bind(shard_gradients, self.loss, *dot, *add, self.shards, batch, seed, *work, STEP, FIRST, x, out)

    def margins(self, point: Floats) -> Floats:
        """a.x for every row."""
        centre = self.shards.centre
        return np.asarray(self.features @ point - centre @ point[: len(centre)])

    def _bounding_quadratic(self) -> Self:
        """The least squares problem, with no targets, whose Hessians bound these: the logistic's is 1/4."""
        weight = self.shards.weight * (1 if self.loss is squared_loss else 0.25)
        shards = self.shards._replace(targets=np.zeros_like(self.shards.targets), weight=weight)
        return replace(self, loss=squared_loss, shards=shards)

    def smoothness(self, x: Floats) -> float:
        particles = 1 if self.shared else len(self.shards.ids)
        return stiffest(self._bounding_quadratic().gradients, (particles, self.dim))

    def curvature(self) -> Curvature:
        bound, rows = self._bounding_quadratic(), len(self.shards.targets)
        pooled = bound.shards._replace(weight=bound.shards.weight / (1 if self.shared else len(self.shards.ids)))
        whole = replace(bound, shards=pooled._replace(firsts=np.array([0]), lasts=np.array([rows])))
        penalty, constant = float(self.shards.penalty.min()), self.loss is squared_loss
        if constant and self.dim <= LARGEST_DENSE_HESSIAN:
            eigenvalues = np.maximum(np.linalg.eigvalsh(whole._expand(0, rows)[0]), penalty)
        else:
            eigenvalues = np.array([penalty, stiffest(whole._hessian_times, (1, self.dim))])
        return Curvature(eigenvalues, penalty, constant, shared=self.shared)

    def _hessian_times(self, direction: Floats) -> Floats:
        slopes = self.shards.weight * self.margins(direction[0])
        product = slopes @ self.features + self.shards.penalty * direction
        product[0, : len(self.shards.centre)] -= slopes.sum() * self.shards.centre
        return np.asarray(product)

    def _expand(self, first: int, last: int) -> tuple[Floats, Floats, float]:
        """The Hessian, offset and constant of least squares on some rows."""
        rows, targets = self.features[first:last], self.shards.targets[first:last]
        centre = np.pad(self.shards.centre, (0, self.dim - len(self.shards.centre)))
        gram: Any = rows.T @ rows
        shift = np.outer(centre, rows.sum(axis=0) - len(targets) / 2 * centre)
        gram = (gram if isinstance(gram, np.ndarray) else gram.toarray()) - shift - shift.T
        weight, offset = self.shards.weight, targets @ rows - targets.sum() * centre
        return weight * gram + np.diag(self.shards.penalty), weight * offset, weight * float(targets @ targets) / 2

    def quadratic_form(self) -> QuadraticForm | None:
        if self.loss is not squared_loss:
            return None
        ranges = list(zip(self.shards.firsts, self.shards.lasts, strict=True))[: 1 if self.shared else None]
        hessians, offsets, constants = map(np.array, zip(*(self._expand(*rows) for rows in ranges), strict=True))
        return QuadraticForm(hessians, offsets, constants, np.ones(self.dim))

    def score(self, point: Floats) -> dict[str, float]:
        if self.held_out is None:
            return {}
        margins, targets = self.held_out.margins(point), self.held_out.shards.targets
        if self.loss is squared_loss:
            return {"test_loss": float(np.mean((margins - targets) ** 2) / 2)}
        loss, accuracy = np.logaddexp(0, -targets * margins).mean(), np.mean((margins > 0) == (targets > 0))
        return {"test_loss": float(loss), "test_accuracy": float(accuracy)}
