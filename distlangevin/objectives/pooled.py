"""mean_i f_i as one function of one point, which is how the solver for the optimum sees an objective."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from distlangevin.arrays import Floats

Hessian = Floats | Callable[[Floats], Floats]  # a matrix or, where that would be too large, its product with a vector
CALL_WORK = 30_000.0  # Python's share of any evaluation
# The work for a row's loss, and for a multiplication in each kind of product with a table of features.
ROW_WORK, DENSE_ENTRY_WORK, SPARSE_ENTRY_WORK, DENSE_GRAM_WORK, SPARSE_GRAM_WORK = 25, 0.5, 1.0, 0.06, 5.0
LARGEST_EXACT_HESSIAN = 1_000  # the most coordinates for which a Hessian with a formula is formed as a matrix
LARGEST_DIFFERENCED_HESSIAN = 200  # the same for one that is found from differences of the gradient
NUDGE = 1e-6  # of a coordinate, for central differences


class Pooled(ABC):
    """Work is in nominal nanoseconds, reckoned from sizes alone, so that it is the same on every machine."""

    dim: int
    convex = False  # True only if that is known
    strictly_convex = False
    exact = True  # False if the gradient is noisy
    dense = True  # `hessian` returns a matrix
    flat: Floats | None = None  # a unit vector along which it is constant, and along which no gradient moves
    gradient_work: float
    hessian_work: float
    step_work: float  # of all the particles' gradients in one step of a run

    @abstractmethod
    def value(self, x: Floats) -> float: ...

    @abstractmethod
    def gradient(self, x: Floats) -> Floats: ...

    def hessian(self, x: Floats) -> Hessian:
        """From differences of the gradient, unless a subclass knows better."""

        def times(direction: Floats) -> Floats:
            if not direction.any():
                return direction
            reach = NUDGE / np.max(np.abs(direction) / (1 + np.abs(x)))
            return (self.gradient(x + reach * direction) - self.gradient(x - reach * direction)) / (2 * reach)

        if not self.dense:
            return times
        columns = np.array([times(unit) for unit in np.eye(self.dim)])
        return (columns + columns.T) / 2


class MeanOfParticles(Pooled):
    """Any objective, through the values and gradients of its `count` different functions."""

    def __init__(
        self, dim: int, count: int, values: Callable[[Floats], Floats], gradients: Callable[[Floats], Floats]
    ) -> None:
        self.dim, self.count, self.values, self.gradients = dim, count, values, gradients
        self.dense = dim <= LARGEST_DIFFERENCED_HESSIAN
        self.step_work = self.gradient_work = CALL_WORK + 10.0 * count * dim
        self.hessian_work = 2 * dim * self.gradient_work

    def value(self, x: Floats) -> float:
        return float(self.values(np.tile(x, (self.count, 1))).mean())

    def gradient(self, x: Floats) -> Floats:
        return np.asarray(self.gradients(np.tile(x, (self.count, 1))).mean(axis=0))
