"""The slowest rate in a decaying sequence of vectors, from the slope of their norms and from their modes.

The slope is robust, but too steep for as long as faster modes linger. A dynamic mode decomposition (Schmid, 2010) sees
through such a transient, but only where a few modes describe the sequence. Its residuals (Drmač, Mezić and Mohr, 2018)
tell when they do.
"""

from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.theory.rates.fitting import fall

FEWEST_VECTORS, FEWEST_FOR_MODES = 4, 12
DELAYS = 3  # successive vectors are stacked, which stands in for fields that are not seen, such as momenta
MOST_MODES = 20
MOST_RESIDUAL = 0.5
AGREEING_RANKS = 3
FAINTEST_MODE = 0.003  # the share of the norm that the slowest mode is taken to have had at least, at the start
MARGIN = 0.01  # the least relative uncertainty of a rate
SLOWER = 0.7  # A slope below this share of the modes' rate shows that a slower mode was missed.


class Decay(NamedTuple):
    """The norm falls like exp(-rate x time), with a rate between `low` and `high`."""

    rate: float
    low: float
    high: float

    @property
    def relative_width(self) -> float:
        return (self.high - self.low) / self.rate if self.rate > 0 else np.inf

    def widened(self, share: float) -> Decay:
        return Decay(self.rate, max(0.0, self.low - share * self.rate), self.high + share * self.rate)


class _Estimate(NamedTuple):
    rate: float
    residual: float  # how far the vectors are from decaying at that rate, relative to it


def slowest_decay(
    vectors: Floats, spacing: int, floor: float, earlier: Decay | None = None, *, random_steps: bool = False
) -> Decay | None:
    """The slowest decay of vectors that are `spacing` steps apart, or None if too few have a norm above `floor`.

    `earlier` is the answer for about the first half of the vectors.
    """
    above = np.linalg.norm(vectors, axis=1) > floor
    vectors = vectors if above.all() else vectors[: np.argmin(above)]
    if len(vectors) < FEWEST_VECTORS:
        return None
    slope = _slope(vectors)
    estimates = [slope]
    if len(vectors) >= FEWEST_FOR_MODES:
        estimates = _slowest_modes(vectors[len(vectors) // 4 :], floor)[-AGREEING_RANKS:] or estimates
    rates = [each.rate / spacing for each in estimates]
    rate, residual = float(np.median(rates)), float(np.median([each.residual for each in estimates]))
    duration = spacing * (len(vectors) - 1)
    # A slower mode may still hide in the residual, unless it would have outgrown that in the time that has passed.
    hidden = np.log(max(1.0, residual / FAINTEST_MODE)) / duration
    low, high = min(rates) - rate * (residual + MARGIN) - hidden, max(rates) + rate * (residual + MARGIN)
    if slope.rate / spacing < SLOWER * rate:  # what is left of the vectors outlasts every mode that was found
        low = 0.0
    if random_steps:  # no one linear map then takes each vector to the next, and a slow mode may be spurious
        high = max(high, slope.rate / spacing)
    change = rate if earlier is None else rate - earlier.rate
    if change > MARGIN * rate / 2:  # at critical damping the decay is t exp(-rate t), which looks too slow
        high += min(2 / duration, 2 * change)
    else:
        low = min(low, rate + change / 2)
    return Decay(rate, float(max(low, 0.0)), float(high))


def _slope(vectors: Floats) -> _Estimate:
    """The slope of the log norms in the later half.

    The residual is how much that slope changes. It is never small, because close modes can look like one.
    """
    logs = np.log(np.linalg.norm(_stacked(vectors), axis=1))
    logs = logs[min(len(logs) // 2, len(logs) - 3) :]
    middle = len(logs) // 2
    rate, first, second = (fall(np.arange(len(part)), part) for part in (logs, logs[: middle + 1], logs[middle:]))
    return _Estimate(rate, float(np.clip(2 * abs(first - second) / abs(rate), 0.1, 1.0)) if rate else 1.0)


def _slowest_modes(vectors: Floats, floor: float) -> list[_Estimate]:
    """For a rising number of modes, the slowest of those whose residual is small."""
    stacked = np.transpose(np.linalg.qr(_stacked(vectors).T, mode="r"))  # the same vectors, in a basis of their span
    norms = np.linalg.norm(stacked[:-1], axis=1, keepdims=True)
    left, singular, basis = np.linalg.svd(stacked[:-1] / norms, full_matrices=False)
    above_rounding = int(np.sum(singular > 0.01 * floor / norms.min()))
    most = min(MOST_MODES, above_rounding, len(norms) - 2)
    images = left[:, :most].T @ (stacked[1:] / norms) / singular[:most, None]  # of the basis, one spacing later
    found = []
    for rank in range(1, most + 1):
        factors, modes = np.linalg.eig(basis[:rank] @ images[:rank].T)
        errors = np.linalg.norm(images[:rank].T @ modes - basis[:rank].T @ modes * factors, axis=0)
        moduli = np.abs(factors)
        if (supported := errors < MOST_RESIDUAL * moduli * (1 - moduli)).any():
            slowest = np.argmax(moduli * supported)
            found.append(_Estimate(-np.log(moduli[slowest]), errors[slowest] / (1 - moduli[slowest])))
    return found


def _stacked(vectors: Floats) -> Floats:
    delays = DELAYS if len(vectors) >= FEWEST_FOR_MODES else 1
    return np.hstack([vectors[delay : len(vectors) - delays + 1 + delay] for delay in range(delays)])
