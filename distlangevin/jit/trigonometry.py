"""Sines and cosines of radians that vectorise. They are good to about 1e-16 times the larger of 1 and the angle."""

import math

import numpy as np

from distlangevin.jit.elementary import ROUNDER
from distlangevin.jit.intrinsics import bits_of, float_from_bits, polynomial
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import fma

SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(11))
PI_TAIL = 1.2246467991473532e-16  # what pi loses when it is rounded


@kernel
def _shifted_sine(angle: float, shift: float) -> float:
    """sin(angle + shift pi), by Taylor's series around the nearest multiple of pi."""
    rounded = fma(angle, 1 / math.pi, shift) + ROUNDER
    half_turns = rounded - ROUNDER - shift
    rest = fma(half_turns, -PI_TAIL, fma(half_turns, -math.pi, angle))
    sign = bits_of(rounded) << np.uint64(63)
    return float_from_bits(bits_of(rest * polynomial(rest * rest, SINE)) ^ sign)


@kernel
def sin(angle: float) -> float:
    return _shifted_sine(angle, 0.0)


@kernel
def cos(angle: float) -> float:
    return _shifted_sine(angle, 0.5)
