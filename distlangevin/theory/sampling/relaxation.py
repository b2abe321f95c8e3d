"""The slowest rate at which a stationary series decorrelates.

At each of a ladder of lags, the slowest eigenfunction of the transition is fitted as a combination of the series'
columns (extended dynamic mode decomposition). It is fitted on all but one part of the series, and its decay is
measured on that part. Otherwise, of many equally slow modes, the one that looked slowest by chance would be reported.
The rate comes from the ratio of the autocorrelations at two lags, which cancels what faster modes add at lag 0.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats

PARTS, QUANTILE = 12, 2.201  # Student's t for 95%, with PARTS - 1 degrees of freedom
LAG_RATIO = 3
LEAST_DECAY = 0.4  # rate times lag, from which faster modes have had time to fade. Longer lags only add noise.
SIGNIFICANCE, LEAST_CORRELATION = 4.0, 0.02
REDUNDANT = 1e-10  # a combination of columns with less variance than this is a sum that the rule conserves


class Relaxation(NamedTuple):
    """Rates are per step."""

    rate: float
    error: float  # the standard error
    fitted_rate: float  # on the data that the mode was fitted to, which errs on the slow side
    lag: int  # in steps
    span: int  # the steps that it was measured over

    @property
    def resolved(self) -> bool:
        return self.rate * self.lag >= LEAST_DECAY

    @property
    def interval(self) -> tuple[float, float]:
        return max(0.0, min(self.rate, self.fitted_rate) - QUANTILE * self.error), self.rate + QUANTILE * self.error


def slowest_relaxation(levels: Iterable[tuple[int, Floats]]) -> Relaxation | None:
    """Each level is a stride in steps and the rows that are that far apart, from the finest stride on.

    None if nothing stays correlated. The result is not `resolved` if the series is too short to see it decay.
    """
    chosen = None
    for found in _ladder(list(levels)):
        if chosen is None or not chosen.resolved or found.rate + 3 * found.error < 0.9 * chosen.rate:
            chosen = found
    return chosen


def _ladder(levels: list[tuple[int, Floats]]) -> Iterator[Relaxation]:
    """The estimates that stand out from the noise, by rising lag. Each uses the level that spans the most steps."""
    for number, (stride, rows) in enumerate(levels):
        series = _whitened(rows)
        end = levels[number + 1][0] // stride if number + 1 < len(levels) else len(rows)
        pairs = [(0, 1)] if stride == 1 else []
        pairs += [(1 << k, LAG_RATIO << k) for k in range((end - 1).bit_length())]
        for short, long in pairs:
            if series.size and long * PARTS < len(series) and (found := _estimate(series, stride, short, long)):
                yield found


def _whitened(rows: Floats) -> Floats:
    if len(rows) < 2:
        return rows[:0]
    centred = rows - rows.mean(axis=0)
    scales = centred.std(axis=0)
    varying = scales > 1e-13 * np.abs(rows).max()
    centred = centred[:, varying] / scales[varying]
    variances, axes = np.linalg.eigh(centred.T @ centred / len(rows))
    kept = variances > REDUNDANT
    return np.asarray(centred @ (axes[:, kept] / np.sqrt(variances[kept])))


def _estimate(series: Floats, stride: int, short: int, long: int) -> Relaxation | None:
    ends = np.linspace(0, len(series) - long, PARTS + 1).astype(int)
    # By part and lag: the mean products of the columns now with the columns later.
    products = np.array(
        [[series[a:b].T @ series[a + lag : b + lag] / (b - a) for lag in (0, short, long)] for a, b in pairwise(ends)]
    )
    held_out, fitted = np.empty((2, PARTS, 2))
    for part, own in enumerate(products):
        others = (products.sum(axis=0) - own) / (PARTS - 1)
        transition = np.linalg.solve(others[0] + REDUNDANT * np.eye(len(others[0])), others[2])
        eigenvalues, eigenvectors = np.linalg.eig(transition)
        mode = eigenvectors[:, np.abs(eigenvalues).argmax()]
        trained, tested = (mode.conj() @ each @ mode for each in (others, own))
        # A mode may oscillate. Turning its phase back leaves the decay alone.
        held_out[part] = (tested * np.exp(-1j * np.angle(trained))).real[1:] / trained[0].real
        fitted[part] = np.abs(trained[1:]) / trained[0].real
    means, errors = held_out.mean(axis=0), held_out.std(axis=0, ddof=1) / np.sqrt(PARTS)
    if means[0] <= 0 or means[1] < max(LEAST_CORRELATION, SIGNIFICANCE * errors[1]):
        return None
    between = (long - short) * stride
    error = np.diff(held_out / means).std(ddof=1) / np.sqrt(PARTS) / between
    rate, fitted_rate = (float(np.log(near / far) / between) for near, far in (means, fitted.mean(axis=0)))
    return Relaxation(rate, float(error), fitted_rate, long * stride, len(series) * stride)
