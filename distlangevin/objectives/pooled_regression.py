"""A regression on all of its rows at once, in NumPy, with its exact Hessian."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats
from distlangevin.objectives.losses import Loss
from distlangevin.objectives.pooled import (
    CALL_WORK,
    DENSE_ENTRY_WORK,
    DENSE_GRAM_WORK,
    LARGEST_EXACT_HESSIAN,
    ROW_WORK,
    SPARSE_ENTRY_WORK,
    SPARSE_GRAM_WORK,
    Hessian,
    Pooled,
)
from distlangevin.objectives.shards import Shards


class PooledRegression(Pooled):
    """`shards` has every row once, and the weight that a row has in mean_i f_i."""

    convex = True

    def __init__(self, loss: Loss, features: Floats | csr_array, shards: Shards, passes_per_step: float = 1) -> None:
        self.loss, self.features, self.shards = loss, features, shards
        count, self.dim = features.shape
        self.centre = np.pad(shards.centre, (0, self.dim - len(shards.centre)))
        self.dense = self.dim <= LARGEST_EXACT_HESSIAN
        self.strictly_convex = bool(shards.penalty[0] > 0)  # only an intercept is spared, and every row curves it
        if isinstance(features, np.ndarray):
            product_work, gram_work = DENSE_ENTRY_WORK * features.size, DENSE_GRAM_WORK * count * self.dim**2
        else:
            lengths = np.diff(features.indptr).astype(float)
            product_work, gram_work = SPARSE_ENTRY_WORK * features.nnz, SPARSE_GRAM_WORK * float(lengths @ lengths)
        self.gradient_work = CALL_WORK + 2 * product_work + ROW_WORK * count
        self.hessian_work = self.gradient_work + 10 * product_work + gram_work
        self.step_work = passes_per_step * product_work

    def margins(self, x: Floats) -> Floats:
        """a.x for every row."""
        return np.asarray(self.features @ x - self.centre @ x)

    def _combine_rows(self, slopes: Floats) -> Floats:
        return np.asarray(slopes @ self.features - slopes.sum() * self.centre)

    def value(self, x: Floats) -> float:
        losses, _, _ = self.loss.derivatives(self.margins(x), self.shards.targets)
        return float(self.shards.weight * losses.sum() + self.shards.penalty @ x**2 / 2)

    def gradient(self, x: Floats) -> Floats:
        _, slopes, _ = self.loss.derivatives(self.margins(x), self.shards.targets)
        return self._combine_rows(self.shards.weight * slopes) + self.shards.penalty * x

    def hessian(self, x: Floats) -> Hessian:
        _, _, curvatures = self.loss.derivatives(self.margins(x), self.shards.targets)
        if self.dense:
            return self.gram(curvatures)
        return lambda direction: self.gram_times(curvatures, direction)

    def gram(self, curvatures: Floats) -> Floats:
        """The Hessian, if the rows' losses have these second derivatives."""
        gram: Any = self.features.T @ (self.features * curvatures[:, None])
        shift = np.outer(self.centre, curvatures @ self.features - curvatures.sum() / 2 * self.centre)
        gram = (gram if isinstance(gram, np.ndarray) else gram.toarray()) - shift - shift.T
        return np.asarray(self.shards.weight * gram + np.diag(self.shards.penalty))

    def gram_times(self, curvatures: Floats | float, direction: Floats) -> Floats:
        slopes = self.shards.weight * curvatures * self.margins(direction)
        return self._combine_rows(slopes) + self.shards.penalty * direction
