"""Exponentials, log, sin and cos without branches or library calls, so that loops over them vectorise.

Each reduces its argument and sums a Taylor series, and is good to a few units in the last place.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from distlangevin.jit.intrinsics import bits_of, float_from_bits, polynomial
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import fma

EXP = tuple(1 / math.factorial(k) for k in range(14))
ATANH = tuple(2 / (2 * k + 1) for k in range(10))
SIN = tuple((-1) ** k * math.tau ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(8))
COS = tuple((-1) ** k * math.tau ** (2 * k) / math.factorial(2 * k) for k in range(9))

LN2 = math.log(2)
LN2_HEAD = 0.6931471803691238  # ends in zeros, so that its product with an exponent is exact
LN2_TAIL = 1.9082149292705877e-10
ROUNDER = 1.5 * 2**52  # adding this rounds to an integer, and leaves it in the low bits
SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


def _economised(taylor: list[float], degree: int, reach: float) -> tuple[float, ...]:
    """A shorter series that is as good within `reach`. Its high powers give way to their nearest lower polynomial."""
    head, tail = Polynomial(taylor[: degree + 1]), Polynomial([0.0] * (degree + 1) + taylor[degree + 1 :])
    lowered = tail.convert([-reach, reach], Chebyshev).cutdeg(degree).convert(kind=Polynomial)
    return tuple(map(float, (head + lowered).coef))


EXP2 = _economised([LN2**k / math.factorial(k) for k in range(16)], 10, 0.5)


@kernel
def exp2(x: float) -> float:
    """2^x, held within 2^-1021 and 2^1023. It takes a third fewer products than `exp`."""
    x = -1021.0 if x < -1021.0 else x
    x = 1023.0 if x > 1023.0 else x
    shifted = x + ROUNDER
    mantissa = polynomial(x - (shifted - ROUNDER), EXP2)
    return float_from_bits(bits_of(mantissa) + (bits_of(shifted) << np.uint64(52)))


@kernel
def exp(x: float) -> float:
    """exp(x), held within exp(-708) and exp(709)."""
    x = -708.0 if x < -708.0 else x
    x = 709.0 if x > 709.0 else x
    shifted = fma(x, 1 / LN2, ROUNDER)
    k = shifted - ROUNDER
    remainder = fma(k, -LN2_TAIL, fma(k, -LN2_HEAD, x))
    power = float_from_bits((bits_of(shifted) + np.uint64(1023)) << np.uint64(52))
    return polynomial(remainder, EXP) * power


@kernel
def log(x: float) -> float:
    """log(x) for a positive, normal x."""
    bits = np.int64(bits_of(x))
    exponent = (bits - SQRT_HALF_BITS) >> 52
    mantissa = float_from_bits(bits - (exponent << 52))
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return fma(np.float64(np.int32(exponent)), LN2, s * polynomial(s * s, ATANH))


@kernel
def sin_cos(turns: float) -> tuple[float, float]:
    """The sine and cosine of 2 pi turns."""
    shifted = fma(turns, 4.0, ROUNDER)
    quarter = bits_of(shifted)
    t = fma(shifted - ROUNDER, -0.25, turns)
    sine, cosine = t * polynomial(t * t, SIN), polynomial(t * t, COS)
    odd = quarter & np.uint64(1) != 0
    sign = (quarter & np.uint64(2)) << np.uint64(62)
    sine, cosine = (cosine if odd else sine), (-sine if odd else cosine)
    return float_from_bits(bits_of(sine) ^ sign), float_from_bits(bits_of(cosine) ^ sign)
