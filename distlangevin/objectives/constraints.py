"""An l1 penalty within a box, a ball or the simplex. In all three, the joint proximal map is exact."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from distlangevin.arrays import Flags, Floats
from distlangevin.jit.bind import Call, bind
from distlangevin.jit.intrinsics import address_of
from distlangevin.jit.kernel import kernel
from distlangevin.jit.views import View, copy_rows
from distlangevin.objectives.regulariser import Regulariser

ROUNDING = 4e-15  # a point within this share of a sphere or of the simplex is taken to lie on it
TIE = 1e-9  # a multiplier below this share of the gradient may really be 0


class Face(NamedTuple):
    """The piece of the constraint around a point on which r is linear."""

    low: Floats
    high: Floats
    free: Flags  # the coordinates strictly between those bounds
    slope: Floats  # the gradient of r on the face
    normal: Floats | None = None  # of an equality that holds on it
    curvature: Floats | float = 0.0  # what a curved equality adds to the diagonal of the Lagrangian's Hessian


class Multipliers(NamedTuple):
    """At a point x, gradient + weights * signs = bounds - sphere * x, apart from a multiple of a flat normal."""

    signs: Floats  # a subgradient of |x|
    bounds: Floats
    sphere: float = 0.0
    radius: float = 0.0


@dataclass(frozen=True)
class Box(Regulariser):
    """sum_a weights[a] |x_a|, for x between `low` and `high`, which may be infinite."""

    weights: Floats
    low: Floats
    high: Floats
    width: int  # the coordinates from here on, such as an intercept, are left alone

    @classmethod
    def zero(cls, dim: int) -> Self:
        """r = 0: no penalty and no bounds."""
        return cls(np.zeros(dim), np.full(dim, -np.inf), np.full(dim, np.inf), dim)

    def prox(self, x: View, scale: View, out: View) -> Call:
        return bind(_box_prox, self.weights, self.low, self.high, x, scale, out)

    def add_value(self, x: View, out: View) -> Call:
        return bind(_add_l1, self.weights, x, out)

    def value_at(self, point: Floats) -> float:
        return float(self.weights @ np.abs(point))

    def add_gap(self, point: Floats, gradient: Floats, stationary: bool, x: View, out: View) -> list[Call]:
        if stationary:
            multipliers = self.multipliers(point, gradient)
        else:
            multipliers = Multipliers(np.sign(point), gradient + self.weights * np.sign(point))
        return [bind(_add_gap, self.weights, self.width, point, multipliers, x, out)]

    def face(self, x: Floats, gradient: Floats) -> Face:
        penalised = self.weights > 0
        low = np.where(penalised & (x >= 0), np.maximum(self.low, 0), self.low)
        high = np.where(penalised & (x <= 0), np.minimum(self.high, 0), self.high)
        return Face(low, high, (low < x) & (x < high), self.weights * np.sign(x))

    def retract(self, x: Floats, face: Face) -> Floats:
        """A point of the face, or of its boundary, near x."""
        return np.clip(x, face.low, face.high)

    def multipliers(self, x: Floats, gradient: Floats) -> Multipliers:
        """At a minimiser x of f + r, where f has this gradient. What only rounding keeps from 0 is made 0."""
        balancing = np.divide(-gradient, self.weights, out=np.zeros(len(x)), where=self.weights > 0)
        signs = np.where(x == 0, np.clip(balancing, -1, 1), np.sign(x))
        excess = gradient + self.weights * signs
        pressed = ((x == self.low) & (excess > 0)) | ((x == self.high) & (excess < 0))
        return Multipliers(signs, np.where(pressed, excess, 0.0))

    def pinned(self, x: Floats, gradient: Floats) -> Flags:
        """The coordinates in which every minimiser must agree with the minimiser x."""
        signs, bounds, _, _ = self.multipliers(x, gradient)
        at_kink = (self.weights > 0) & (np.abs(signs) < 1 - TIE)
        return at_kink | (np.abs(bounds) > TIE * np.abs(gradient).max()) | (self.low == self.high)


@dataclass(frozen=True)
class Ball(Box):
    radius: float

    def prox(self, x: View, scale: View, out: View) -> Call:
        return bind(_ball_prox, self.weights, self.low, self.high, self.width, self.radius, x, scale, out)

    def _sphere_multiplier(self, x: Floats, gradient: Floats) -> float:
        inside = x[: self.width]
        if inside @ inside < (1 - 1e3 * ROUNDING) * self.radius**2:
            return 0.0
        return max(0.0, -float((gradient[: self.width] @ inside + self.value_at(x)) / self.radius**2))

    def face(self, x: Floats, gradient: Floats) -> Face:
        face, multiplier = super().face(x, gradient), self._sphere_multiplier(x, gradient)
        if multiplier == 0:
            return face
        constrained = np.arange(len(x)) < self.width
        return face._replace(normal=np.where(constrained, x, 0.0), curvature=np.where(constrained, multiplier, 0.0))

    def retract(self, x: Floats, face: Face) -> Floats:
        x = super().retract(x, face)
        x[: self.width] /= max(1.0, float(np.linalg.norm(x[: self.width])) / self.radius)
        return x

    def multipliers(self, x: Floats, gradient: Floats) -> Multipliers:
        sphere = self._sphere_multiplier(x, gradient)
        return super().multipliers(x, gradient)._replace(sphere=sphere, radius=self.radius)


@dataclass(frozen=True)
class Simplex(Box):
    """`low` is 0. The l1 norm is 1 all over the simplex, so the penalty does not move the proximal map."""

    def prox(self, x: View, scale: View, out: View) -> Call:
        return bind(_simplex_prox, self.width, x, out)

    def face(self, x: Floats, gradient: Floats) -> Face:
        return super().face(x, gradient)._replace(normal=(np.arange(len(x)) < self.width).astype(float))

    def retract(self, x: Floats, face: Face) -> Floats:
        x = super().retract(x, face)
        x[: self.width] /= x[: self.width].sum()
        return x

    def multipliers(self, x: Floats, gradient: Floats) -> Multipliers:
        level = gradient[: self.width][x[: self.width] > 0].mean()
        return Multipliers(np.ones(len(x)), np.where(x == self.low, np.maximum(gradient - level, 0), 0.0))


@kernel
def _clip(number: float, low: float, high: float) -> float:
    """Unlike min and max, this passes NaN on, so that a run that has diverged is seen to."""
    number = low if number < low else number
    return high if number > high else number


@kernel
def copy_unless_same(x: Floats, out: Floats) -> None:
    """A proximal map often works in place, and a copy onto itself would not vectorise."""
    if address_of(x) != address_of(out):
        copy_rows(x, out)


@kernel
def _box_prox(weights: Floats, low: Floats, high: Floats, x: Floats, scale: Floats, out: Floats) -> None:
    # The loop vectorises only if it does not read an array that may be `out` under another name.
    copy_unless_same(x, out)
    for i in range(len(out)):
        step = scale[i, 0]
        for a in range(out.shape[1]):
            threshold = step * weights[a]
            out[i, a] = _clip(out[i, a] - _clip(out[i, a], -threshold, threshold), low[a], high[a])


@kernel
def _ball_prox(
    weights: Floats, low: Floats, high: Floats, width: int, radius: float, x: Floats, scale: Floats, out: Floats
) -> None:
    _box_prox(weights, low, high, x, scale, out)
    for i in range(len(out)):
        squares = 0.0
        for a in range(width):
            squares += out[i, a] ** 2
        if squares > radius**2:
            factor = radius / math.sqrt(squares)
            for a in range(width):
                out[i, a] *= factor


@kernel
def _simplex_prox(width: int, x: Floats, out: Floats) -> None:
    """Michelot's method, which needs no sort: raise a threshold until what lies above it sums to 1."""
    copy_unless_same(x, out)
    for i in range(len(out)):
        largest = out[i, 0]
        for a in range(1, width):
            largest = max(largest, out[i, a])
        # Measured from the largest coordinate, the threshold lies between -1 and 0, however far off x is.
        threshold, previous = -1.0, width + 1
        while True:
            total, count = 0.0, 0
            for a in range(width):
                above = out[i, a] - largest > threshold
                total += out[i, a] - largest if above else 0.0
                count += above
            if count >= previous or count == 0:
                break
            threshold, previous = (total - 1.0) / count, count
        for a in range(width):
            lifted = _clip(out[i, a] - largest - threshold, 0.0, np.inf)
            # Where only rounding keeps the sum from 1, a zero stays a zero, and so the point stays on its face.
            out[i, a] = 0.0 if out[i, a] == 0 and lifted < ROUNDING else lifted


@kernel
def _add_l1(weights: Floats, x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        norm = 0.0
        for a in range(x.shape[1]):
            norm += weights[a] * abs(x[i, a])
        out[i] += norm


@kernel
def _add_gap(weights: Floats, width: int, point: Floats, multipliers: Multipliers, x: Floats, out: Floats) -> None:
    """At a minimiser no term is negative, so nothing cancels."""
    signs, bounds, sphere, radius = multipliers
    for i in range(len(x)):
        gap = squared_distance = squared_norm = 0.0
        for a in range(x.shape[1]):
            gap += weights[a] * (abs(x[i, a]) - signs[a] * x[i, a]) + bounds[a] * (x[i, a] - point[a])
        for a in range(width):
            squared_distance += (x[i, a] - point[a]) ** 2
            squared_norm += x[i, a] ** 2
        slack = radius**2 - squared_norm
        out[i] += gap + sphere / 2 * (squared_distance + (slack if slack > ROUNDING * radius**2 else 0.0))
