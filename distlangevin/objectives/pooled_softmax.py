"""Softmax regression on all of its rows at once, in NumPy, with its exact Hessian."""

from typing import Any

import numpy as np
import scipy  # `scipy.special` loads on first use, which spares other runs its start-up
from scipy.sparse import csr_array

from distlangevin.arrays import Floats
from distlangevin.objectives.pooled import (
    CALL_WORK,
    DENSE_GRAM_WORK,
    LARGEST_EXACT_HESSIAN,
    ROW_WORK,
    SPARSE_ENTRY_WORK,
    Hessian,
    Pooled,
)
from distlangevin.objectives.shards import Shards

MATRIX_ENTRY_WORK = 0.15  # nominal nanoseconds for a multiplication in a product of two dense matrices
HESSIAN_ROWS = 1024  # at a time


class PooledSoftmax(Pooled):
    """`shards` has every row once, and the weight that a row has in mean_i f_i.

    Adding one number to all intercepts changes no row's loss. The Hessian is given a curvature in that direction, so
    that Newton's method does not move along it.
    """

    convex = True

    def __init__(self, features: Floats | csr_array, shards: Shards, classes: int, passes_per_step: float) -> None:
        self.features, self.shards, self.classes = features, shards, classes
        count, self.columns = features.shape
        self.dim, self.size = len(shards.penalty), classes * self.columns
        self.own_classes = np.arange(count), shards.targets.astype(int)
        self.centre = np.pad(shards.centre, (0, self.columns - len(shards.centre)))
        self.dense, self.strictly_convex = self.dim <= LARGEST_EXACT_HESSIAN, bool(shards.penalty[0] > 0)
        if self.dim > self.size and not shards.penalty[-1]:
            self.flat = np.pad(np.full(classes, classes**-0.5), (self.size, 0))
        entry_work = MATRIX_ENTRY_WORK if isinstance(features, np.ndarray) else SPARSE_ENTRY_WORK
        product_work = entry_work * features.size * classes
        self.gradient_work = CALL_WORK + 2 * product_work + ROW_WORK * count * classes
        self.hessian_work = self.gradient_work + DENSE_GRAM_WORK * count * self.dim**2
        self.step_work = passes_per_step * product_work

    def _scores(self, x: Floats) -> Floats:
        weights, intercepts = x[: self.size].reshape(self.classes, -1), x[self.size :]
        scores = self.features @ weights.T - weights @ self.centre
        return np.asarray(scores + intercepts if len(intercepts) else scores)

    def _combine_rows(self, slopes: Floats) -> Floats:
        sums = slopes.sum(axis=0)
        weights = slopes.T @ self.features - np.outer(sums, self.centre)
        return self.shards.weight * np.append(weights, sums)[: self.dim]

    def value(self, x: Floats) -> float:
        losses = -scipy.special.log_softmax(self._scores(x), axis=1)[self.own_classes]
        return float(self.shards.weight * losses.sum() + self.shards.penalty @ x**2 / 2)

    def gradient(self, x: Floats) -> Floats:
        slopes = scipy.special.softmax(self._scores(x), axis=1)
        slopes[self.own_classes] -= 1
        return self._combine_rows(slopes) + self.shards.penalty * x

    def hessian(self, x: Floats) -> Hessian:
        probabilities = scipy.special.softmax(self._scores(x), axis=1)
        flat = np.zeros(self.dim) if self.flat is None else self.flat
        if self.dense:
            return self._gram(probabilities) + np.diag(self.shards.penalty) + np.outer(flat, flat)

        def times(direction: Floats) -> Floats:
            changes = probabilities * self._scores(direction)
            changes -= probabilities * changes.sum(axis=1, keepdims=True)
            return self._combine_rows(changes) + self.shards.penalty * direction + flat * (flat @ direction)

        return times

    def _gram(self, probabilities: Floats) -> Floats:
        """The sum over rows a of (diag(p) - pp') times aa', as a Kronecker product, with a 1 appended to each row."""
        length = self.columns + 1
        gram = np.zeros((self.classes * length, self.classes * length))
        places = np.arange(len(gram)).reshape(self.classes, length)
        for start in range(0, len(probabilities), HESSIAN_ROWS):
            part: Any = self.features[start : start + HESSIAN_ROWS]
            part = (part if isinstance(part, np.ndarray) else part.toarray()) - self.centre
            part = np.column_stack([part, np.ones(len(part))])
            weighted = (probabilities[start : start + HESSIAN_ROWS, :, None] * part[:, None]).reshape(len(part), -1)
            gram -= weighted.T @ weighted
            gram[places[:, :, None], places[:, None]] += (weighted.T @ part).reshape(self.classes, length, length)
        order = np.append(places[:, :-1], places[:, -1])[: self.dim]
        return self.shards.weight * gram[np.ix_(order, order)]
