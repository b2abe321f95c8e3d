"""The losses of one row of a linear model, as functions of the row's margin a.x and its target."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.jit.elementary import exp, log
from distlangevin.jit.intrinsics import polynomial
from distlangevin.jit.kernel import kernel

RowLoss = Callable[[float, float], tuple[float, float]]  # a kernel that returns a value, and its slope in the margin
SERIES_REACH = 0.5
EXP_TAIL = tuple(1 / math.factorial(k + 2) for k in range(14))  # of (exp(t) - 1 - t) / t^2, within that reach


class Loss(NamedTuple):
    row: RowLoss
    divergence: RowLoss  # Bregman's, of a change in the margin and the margin before it; it has no slope
    curvature_bound: float
    derivatives: Callable[[Floats, Floats], tuple[Floats, Floats, Floats]]  # of orders 0 to 2, for many rows
    tests: dict[str, RowLoss]  # the columns whose values are means over held-out rows


@kernel
def _squared(margin: float, target: float) -> tuple[float, float]:
    return 0.5 * (margin - target) ** 2, margin - target


@kernel
def _squared_divergence(change: float, margin: float) -> tuple[float, float]:
    return 0.5 * change**2, 0.0


def _squared_derivatives(margins: Floats, targets: Floats) -> tuple[Floats, Floats, Floats]:
    return 0.5 * (margins - targets) ** 2, margins - targets, np.ones(len(margins))


@kernel
def _log1p(small: float) -> float:
    rounded = 1.0 + small
    return log(rounded) + (small - (rounded - 1.0)) / rounded  # the second term puts back what the sum rounded away


@kernel
def _logistic(margin: float, sign: float) -> tuple[float, float]:
    agreement = sign * margin
    small = exp(-abs(agreement))
    return _log1p(small) - min(agreement, 0.0), -sign * (small if agreement > 0 else 1.0) / (1.0 + small)


@kernel
def _exp_tail(t: float) -> float:
    return t * t * polynomial(t, EXP_TAIL)


@kernel
def _logistic_divergence(change: float, margin: float) -> tuple[float, float]:
    """It is the same for both labels, and for both signs of the pair, so the margin is made negative.

    With p the smaller probability and q = 1 - p, it equals log(q exp(-p change) + p exp(q change)). The first two
    terms of both exponentials' series sum to exactly 1, so for a small change only the others are added up.
    """
    change, margin = (-change if margin > 0 else change), -abs(margin)
    odds, moved = exp(margin), margin + change
    q = 1.0 / (1.0 + odds)
    p, near = odds * q, abs(change) < SERIES_REACH
    series = q * _exp_tail(-p * change) + p * _exp_tail(q * change)
    logarithm = _log1p(series if near else (exp(-abs(moved)) - odds) * q)
    return (logarithm if near else logarithm + max(moved, 0.0) - p * change), 0.0


@kernel
def _is_right(margin: float, sign: float) -> tuple[float, float]:
    return (1.0 if (margin > 0) == (sign > 0) else 0.0), 0.0


def _logistic_derivatives(margins: Floats, signs: Floats) -> tuple[Floats, Floats, Floats]:
    agreements = signs * margins
    small = np.exp(-np.abs(agreements))
    slopes = -signs * np.where(agreements > 0, small, 1.0) / (1 + small)
    return np.log1p(small) - np.minimum(agreements, 0), slopes, small / (1 + small) ** 2


SQUARED = Loss(_squared, _squared_divergence, 1.0, _squared_derivatives, {"test_loss": _squared})
LOGISTIC = Loss(
    _logistic, _logistic_divergence, 0.25, _logistic_derivatives, {"test_loss": _logistic, "test_accuracy": _is_right}
)
