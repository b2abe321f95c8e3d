"""What the engine and the theory ask of an objective."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.bind import FIRST, LAST, STEP, Call, bind
from distlangevin.jit.views import View, rows, scratch
from distlangevin.objectives.constraints import copy_unless_same
from distlangevin.objectives.divergence import Anchor, divergences
from distlangevin.objectives.pooled import MeanOfParticles, Pooled
from distlangevin.objectives.regulariser import Regulariser

POWER_ITERATIONS = 30
REACH = 1e-6


@dataclass(frozen=True)
class Curvature:
    """What is known of the Hessians without looking at where the particles are."""

    eigenvalues: NDArray[np.inexact]  # of F's Hessian, or its extreme ones; complex for min-max
    convexity: float | None  # no f_i curves less than this, anywhere; None if not convex
    constant: bool  # the eigenvalues hold everywhere: F is quadratic
    shared: bool  # and they are those of every f_i


class QuadraticForm(NamedTuple):
    """f_i(x) = x'H_i x / 2 - b_i'x + c_i. Each array has one entry per particle, or one for all."""

    hessians: Floats
    offsets: Floats
    constants: Floats
    signs: Floats  # of each coordinate of the gradient: -1 where particles ascend


class Minimiser(NamedTuple):
    point: Floats
    unique: bool


@dataclass(kw_only=True, eq=False)
class Regularised:
    """Objectives that are dataclasses inherit this as a field, so that `dataclasses.replace` keeps it."""

    regulariser: Regulariser | None = None  # r; None if it is 0


class Objective(Regularised, ABC):
    """The functions of some particles. A tile's rows are rows of those particles, in their order.

    They minimise F = mean_i f_i + r, where r is a penalty or constraint that all particles share.
    """

    dim: int
    intercepts = 0  # how many of the last coordinates the penalties and the constraint spare
    shared = True  # one f for all
    compiled = True  # False if its calls go through Python
    start: tuple[list[float], list[float]] | None = None  # corners of the box to start in by default
    start_kind = "normal"  # the default kind of [init], if there is no such box
    needs_step = False  # True if the curvature at the start says too little for an automatic step
    notes: tuple[str, ...] = ()
    minimiser: Minimiser | None = None  # of mean_i f_i, or its saddle point, where that is known without solving
    min_max = False  # True if some coordinates ascend
    test_columns: tuple[str, ...] = ()  # what `test_sum` can add up
    test_rows = 0  # of all particles together
    stochastic = False  # True if `estimate` is random
    # The full local gradients that `estimate` has cost each held particle. If None, each call costs one.
    evaluations: Floats | None = None

    @property
    def proximal(self) -> bool:
        """Whether r is not zero."""
        return self.regulariser is not None

    def shard(self, ids: Integers) -> Self:
        """The functions of the particles `ids`, holding only what they need."""
        return self

    def local(self) -> Self:
        """The same functions, with their data at hand. Only the owner of their particles may ask for that."""
        return self

    @abstractmethod
    def value(self, x: View, out: View) -> Call:
        """Fill out[i] with f_i(x[i])."""

    @abstractmethod
    def gradient(self, x: View, out: View) -> Call:
        """Fill out[i] with the gradient of f_i at x[i], negated in the coordinates that ascend."""

    def estimate(self, x: View, out: View, seed: int) -> Call:
        """The gradient that a step uses: exact, unless the objective samples mini-batches."""
        return self.gradient(x, out)

    def prox(self, x: View, scale: View, out: View) -> Call:
        """Fill out[i] with the proximal map of scale[i, 0] * r at x[i]. x and out may be the same array."""
        return bind(copy_unless_same, x, out) if self.regulariser is None else self.regulariser.prox(x, scale, out)

    def divergence(self, point: Floats, particles: int, offsets: View, out: View) -> Call:
        """Fill out[i] with f_i(point + e) - f_i(point) - gradient f_i(point) . e, for e = offsets[i].

        Only the first `particles` will be asked. The answer keeps its relative accuracy as e shrinks.
        """
        tile, points = len(out.even), np.tile(point, (particles, 1))
        anchor = Anchor(point, self.values(points), self.gradients(points))
        x, values, gradients = scratch(tile, self.dim), scratch(tile), scratch(tile, self.dim)
        value, gradient = self.value(x, values), self.gradient(x, gradients)
        buffers = x, values, gradients, scratch(tile)
        return bind(divergences, value, gradient, anchor, buffers, STEP, FIRST, LAST, offsets, out)

    def test_sum(self, column: str, x: View, out: View) -> Call:
        """Fill out[i] with the sum of a test column at x[i] over particle i's share of the held-out rows."""
        raise NotImplementedError

    def pooled(self, particles: int) -> Pooled:
        """mean_i f_i over all the particles, which this objective must hold."""
        count = 1 if self.shared else particles
        return MeanOfParticles(self.dim, count, self.values, self.gradients)

    def memory(self) -> dict[str, tuple[Floats, Integers | None]]:
        """The 2-D arrays that a checkpoint must keep, and restore in place.

        Each comes with the number of its rows that each held particle has, or with None if each has one.
        """
        return {}

    def memory_size(self) -> Integers | int:
        """How many numbers those arrays have for each held particle. This does not allocate them."""
        return 0

    def recording_interval(self) -> int:
        """The fewest steps between statistics, unless the user chooses."""
        return 1

    def batch_smoothness(self) -> float | None:
        """The curvature that a step must respect if `estimate` draws rows at random, or else None."""
        return None

    def curvature(self) -> Curvature | None:
        return None

    def quadratic_form(self) -> QuadraticForm | None:
        return None

    def smoothness(self, x: Floats) -> float:
        """The largest curvature of any f_i, as far as can be told from the positions x."""
        return secant_smoothness(self.gradients, x, REACH)

    def values(self, x: Floats) -> Floats:
        """f_i(x[i]) for every row of x."""
        out = np.empty(len(x))
        self.value(rows(np.ascontiguousarray(x, float)), rows(out))(0, 0, len(x))
        return out

    def gradients(self, x: Floats) -> Floats:
        out = np.empty(x.shape)
        self.gradient(rows(np.ascontiguousarray(x, float)), rows(out))(0, 0, len(x))
        return out

    def gradients_function(self, count: int) -> Callable[[Floats], Floats]:
        """Like `gradients`, for many calls with `count` rows each."""
        x, out = np.empty((count, self.dim)), np.empty((count, self.dim))
        evaluate = self.gradient(rows(x), rows(out))

        def gradients(points: Floats) -> Floats:
            x[:] = points
            evaluate(0, 0, count)
            return out.copy()

        return gradients

    def first_evaluations(self) -> Floats:
        """`evaluations` after a first `estimate`. This uses up a fresh shard, which must count its evaluations."""
        assert self.evaluations is not None
        x = np.zeros((len(self.evaluations), self.dim))
        self.estimate(rows(x), rows(x.copy()), 0)(0, 0, len(x))
        return self.evaluations

    def proxes(self, x: Floats, scale: Floats | float) -> Floats:
        """The proximal map at every row of x, with one scale for all rows or one for each."""
        out, scales = np.empty(x.shape), np.empty((len(x), 1))
        scales[:] = np.reshape(scale, (-1, 1))
        self.prox(rows(np.ascontiguousarray(x, float)), rows(scales), rows(out))(0, 0, len(x))
        return out


def secant_smoothness(gradients: Callable[[Floats], Floats], x: Floats, reach: float) -> float:
    """The largest curvature, from the change in the gradients over a distance of `reach` times 1 + |x|."""
    here, length = gradients(x), reach * (1 + np.linalg.norm(x, axis=1, keepdims=True))
    return stiffest(lambda direction: (gradients(x + length * direction) - here) / length, x.shape)


def stiffest(hessians_times: Callable[[Floats], Floats], shape: tuple[int, ...]) -> float:
    """The largest eigenvalue, in modulus, of any particle's Hessian: power iteration on all at once."""
    return float(power_iteration(hessians_times, first_directions(shape)).max())


def first_directions(shape: tuple[int, ...]) -> Floats:
    return np.random.default_rng(0).standard_normal(shape)


def power_iteration(hessians_times: Callable[[Floats], Floats], direction: Floats) -> Floats:
    """That eigenvalue for each particle, from a row of `direction` for each."""
    for _ in range(POWER_ITERATIONS):
        length = np.linalg.norm(direction, axis=1, keepdims=True)
        direction = hessians_times(direction / np.where(length > 0, length, 1))
    return np.asarray(np.linalg.norm(direction, axis=1))
