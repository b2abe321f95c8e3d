"""The standard non-convex test functions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.jit.bind import Call, bind
from distlangevin.jit.elementary import LN2, exp, exp2, sin_cos
from distlangevin.jit.intrinsics import flat
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import fma
from distlangevin.jit.views import View
from distlangevin.objectives.objective import Minimiser, Objective
from distlangevin.objectives.section import ObjectiveSection
from distlangevin.section import key

VECTOR_ROWS = 8
Sums = tuple[float, float, float]  # a function of two coordinates, and its derivatives


@dataclass
class Landscape(Objective):
    dim: int
    scale: float
    value_kernel: Callable[..., None]
    gradient_kernel: Callable[..., None]
    stiffness: float  # the largest curvature at a minimum, unscaled
    minimiser: Minimiser | None = None
    start: tuple[list[float], list[float]] | None = None

    def value(self, x: View, out: View) -> Call:
        return bind(self.value_kernel, x, self.scale, out)

    def gradient(self, x: View, out: View) -> Call:
        return bind(self.gradient_kernel, x, self.scale, out)

    def smoothness(self, x: Floats) -> float:
        return max(self.scale * self.stiffness, super().smoothness(x))


class Scaled(ObjectiveSection):
    scale: float = key("Multiplies f.", 1.0, gt=0)


@kernel
def _add_bump(sums: Sums, x: float, y: float, height: float, a: float, b: float, c: float) -> Sums:
    """Add height exp(a x^2 + b x y + c y^2), and its two derivatives in units of 2 ln 2."""
    along_x, along_y = (a / LN2) * x, (c / LN2) * y
    if b != 0:
        along_x, along_y = fma(b / 2 / LN2, y, along_x), fma(b / 2 / LN2, x, along_y)
    value = height * exp2(fma(x, along_x, y * along_y))
    return sums[0] + value, fma(value, along_x, sums[1]), fma(value, along_y, sums[2])


@kernel
def _muller_brown(x: float, y: float, scale: float) -> Sums:
    sums = _add_bump((0.0, 0.0, 0.0), x - 1.0, y, -200.0, -1.0, 0.0, -10.0)
    sums = _add_bump(sums, x, y - 0.5, -100.0, -1.0, 0.0, -10.0)
    sums = _add_bump(sums, x + 0.5, y - 1.5, -170.0, -6.5, 11.0, -6.5)
    sums = _add_bump(sums, x + 1.0, y - 1.0, 15.0, 0.7, 0.6, 0.7)
    return scale * sums[0], (2 * LN2 * scale) * sums[1], (2 * LN2 * scale) * sums[2]


@kernel
def _muller_brown_value(x: Floats, scale: float, out: Floats) -> None:
    points = flat(x)
    for i in range(len(x)):
        out[i] = _muller_brown(points[2 * i], points[2 * i + 1], scale)[0]


@kernel
def _muller_brown_gradient(x: Floats, scale: float, out: Floats) -> None:
    # One more vector, which overlaps, is faster than taking the leftover rows one at a time.
    leftover = len(x) % VECTOR_ROWS
    for first, last in (0, len(x) - leftover), (max(0, len(x) - VECTOR_ROWS), len(x) if leftover else 0):
        points, slopes = flat(x[first:last]), flat(out[first:last])
        for i in range(last - first):
            _, slopes[2 * i], slopes[2 * i + 1] = _muller_brown(points[2 * i], points[2 * i + 1], scale)


class MullerBrown(Scaled):
    """The Müller-Brown potential: three minima in the plane. Particles start on [-1.5, 1] x [-0.5, 2]."""

    kind: ClassVar = "muller_brown"

    def smooth_part(self, particles: int, seed: int) -> Objective:
        box = [-1.5, -0.5], [1.0, 2.0]
        deepest = Minimiser(np.array([-0.5582236346330243, 1.4417258418046686]), unique=True)
        return Landscape(2, self.scale, _muller_brown_value, _muller_brown_gradient, 4069.0, deepest, box)


@kernel
def _sum_terms(term: Any, x: Floats, scale: float, out: Floats) -> None:
    for i in range(len(x)):
        value = 0.0
        for a in range(x.shape[1]):
            value += term(x[i, a])[0]
        out[i] = scale * value


@kernel
def _slope_terms(term: Any, x: Floats, scale: float, out: Floats) -> None:
    coordinates, slopes = flat(x), flat(out)
    for k in range(len(coordinates)):
        slopes[k] = scale * term(coordinates[k])[1]


class Separable(Landscape):
    """A sum over coordinates of one term, which returns its value and its slope."""

    def __init__(
        self, dim: int, scale: float, term: Callable[..., Any], stiffness: float, minimiser: Minimiser
    ) -> None:
        super().__init__(dim, scale, _sum_terms, _slope_terms, stiffness, minimiser)
        self.term = term

    def value(self, x: View, out: View) -> Call:
        return bind(self.value_kernel, self.term, x, self.scale, out)

    def gradient(self, x: View, out: View) -> Call:
        return bind(self.gradient_kernel, self.term, x, self.scale, out)


@kernel
def _well(x: float) -> tuple[float, float]:
    excess = x * x - 1.0
    return excess * excess, 4.0 * x * excess


class DoubleWell(Scaled):
    """f = sum_a (x_a^2 - 1)^2."""

    kind: ClassVar = "double_well"
    dim: int = key("Coordinates per particle.", 1, ge=1)

    def smooth_part(self, particles: int, seed: int) -> Objective:
        return Separable(self.dim, self.scale, _well, 8.0, Minimiser(np.ones(self.dim), unique=False))


@kernel
def _ripple(x: float) -> tuple[float, float]:
    sine, _ = sin_cos(x)
    half_sine, _ = sin_cos(x / 2)  # 1 - cos would lose its digits near the minimum
    return x * x + 20.0 * half_sine**2, 2.0 * x + 10.0 * math.tau * sine


class Rastrigin(Scaled):
    """f = sum_a x_a^2 + 10 (1 - cos 2 pi x_a)."""

    kind: ClassVar = "rastrigin"
    dim: int = key("Coordinates per particle.", 2, ge=1)

    def smooth_part(self, particles: int, seed: int) -> Objective:
        return Separable(
            self.dim, self.scale, _ripple, 2 + 10 * math.tau**2, Minimiser(np.zeros(self.dim), unique=True)
        )


@kernel
def _rosenbrock_value(x: Floats, scale: float, out: Floats) -> None:
    for i in range(len(x)):
        value = 0.0
        for a in range(x.shape[1] - 1):
            value += 100.0 * (x[i, a + 1] - x[i, a] ** 2) ** 2 + (1.0 - x[i, a]) ** 2
        out[i] = scale * value


@kernel
def _rosenbrock_gradient(x: Floats, scale: float, out: Floats) -> None:
    for i in range(len(x)):
        from_previous = 0.0
        for a in range(x.shape[1] - 1):
            valley = 200.0 * (x[i, a + 1] - x[i, a] ** 2)
            out[i, a] = scale * (from_previous - 2.0 * (x[i, a] * valley + 1.0 - x[i, a]))
            from_previous = valley
        out[i, x.shape[1] - 1] = scale * from_previous


class Rosenbrock(Scaled):
    """f = sum_a 100 (x_{a+1} - x_a^2)^2 + (1 - x_a)^2."""

    kind: ClassVar = "rosenbrock"
    dim: int = key("Coordinates per particle.", 2, ge=2)

    def smooth_part(self, particles: int, seed: int) -> Objective:
        ones = Minimiser(np.ones(self.dim), unique=True)
        return Landscape(self.dim, self.scale, _rosenbrock_value, _rosenbrock_gradient, 1802.0, ones)


@kernel
def _ackley_parts(x: Floats, i: int, cosines: Floats) -> tuple[float, float, float]:
    """The root mean square of row i, the funnel's depth there, and the ripples' height."""
    squares = waves = 0.0
    for a in range(x.shape[1]):
        squares += x[i, a] ** 2
        waves += cosines[i, a]
    radius = math.sqrt(squares / x.shape[1])
    return radius, 20.0 * exp(-0.2 * radius), exp(waves / x.shape[1])


@kernel
def _waves(x: Floats) -> tuple[Floats, Floats]:
    sines, cosines = np.empty(x.shape), np.empty(x.shape)
    for k in range(x.size):
        flat(sines)[k], flat(cosines)[k] = sin_cos(flat(x)[k])
    return sines, cosines


@kernel
def _ackley_value(x: Floats, scale: float, out: Floats) -> None:
    cosines = _waves(x)[1]
    for i in range(len(x)):
        _, funnel, ripples = _ackley_parts(x, i, cosines)
        out[i] = scale * (20.0 - funnel + (math.e - ripples))


@kernel
def _ackley_gradient(x: Floats, scale: float, out: Floats) -> None:
    sines, cosines = _waves(x)
    for i in range(len(x)):
        radius, funnel, ripples = _ackley_parts(x, i, cosines)
        pull = 0.2 * funnel / radius if radius > 0 else 0.0
        for a in range(x.shape[1]):
            out[i, a] = scale / x.shape[1] * (pull * x[i, a] + math.tau * ripples * sines[i, a])


class Ackley(Scaled):
    """f = 20 + e - 20 exp(-0.2 sqrt(mean x_a^2)) - exp(mean cos 2 pi x_a). Its gradient at 0 is taken as 0."""

    kind: ClassVar = "ackley"
    dim: int = key("Coordinates per particle.", 2, ge=1)

    def smooth_part(self, particles: int, seed: int) -> Objective:
        stiffness, origin = math.tau**2 * math.e / self.dim, Minimiser(np.zeros(self.dim), unique=True)
        return Landscape(self.dim, self.scale, _ackley_value, _ackley_gradient, stiffness, origin)
