"""The rate at which a recorded error decays, fitted between its transient and its floor."""

from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers

FEWEST_POINTS = 4
LEAST_FALL = 0.4  # of log sqrt(error), across the window
MOST_BEND = 0.15  # the most that slopes within a window may differ, relatively
ROUNDING, NEAR_ROUNDING = 1e-25, 1e-16  # of the squared size of a position
CLEARANCES = np.log([5.0, 30.0, 1000.0])  # of sqrt(error) above a floor; the straightest window is taken
MOST_POINTS = 4_000


class Fit(NamedTuple):
    rate: float  # sqrt(error) falls like exp(-rate x step)
    first: int  # the rows that it was fitted to
    last: int
    bend: float


def fit_decay(steps: Integers, errors: Floats, size: float, levels_off: bool) -> Fit | str:
    """The fit, or why there is none.

    `size` is the squared size of a position, which sets the rounding floor. `levels_off` says that noise or
    bias may set a higher floor. The window is the later half of the steps above the floor.
    """
    if not np.isfinite(errors).all():
        return "the run diverged"
    if not errors.any():
        return "the particles agree throughout"
    # The upper envelope follows the peaks of an oscillation, and leaves a steady decay as it is.
    envelope = np.maximum.accumulate(errors[::-1])[::-1]
    usable = int(np.count_nonzero(envelope > max(ROUNDING * size, 1e-290)))
    log_envelope, logs = (np.log(np.maximum(values, 1e-300)) / 2 for values in (envelope, errors))
    ends = [usable]
    if levels_off or envelope[-1] < NEAR_ROUNDING * size:
        floor = log_envelope[len(log_envelope) * 9 // 10]
        ends += [min(usable, int(np.count_nonzero(log_envelope > floor + clearance))) for clearance in CLEARANCES]
    if usable < 2 * FEWEST_POINTS - 1:
        return "too few steps are recorded above the rounding floor; lower record.every, or run longer"
    fits = [fit for end in set(ends) if (fit := _fit_window(steps, log_envelope, logs, end // 2, end - 1))]
    if levels_off:  # noise alone can seem to decay for a while, but not by a decade
        fits = [fit for fit in fits if log_envelope[0] - log_envelope[fit.last] > np.log(10)]
    if fits and (best := min(fits, key=lambda fit: fit.bend)).bend <= MOST_BEND:
        return best
    if fits:
        return "the decay is not a steady exponential in the steps recorded; a longer run may outlast the transient"
    if levels_off:
        return "too little decay is recorded above the floor that noise or bias sets"
    return "the consensus error hardly falls in the later half of the run"


def _fit_window(steps: Integers, log_envelope: Floats, logs: Floats, first: int, last: int) -> Fit | None:
    if last - first + 1 < FEWEST_POINTS:
        return None
    window = slice(first, last + 1, 1 + (last - first) // MOST_POINTS)
    x, y = steps[window].astype(float), log_envelope[window]
    rate, half = fall(x, y), len(x) // 2
    if rate * (x[-1] - x[0]) < LEAST_FALL:
        return None
    # The halves differ if the decay is still bending, and the raw values differ if the envelope is only noise.
    halves = abs(fall(x[: half + 1], y[: half + 1]) - fall(x[half:], y[half:]))
    return Fit(rate, first, last, max(halves, abs(fall(x, logs[window]) - rate)) / rate)


def fall(x: Floats | Integers, y: Floats) -> float:
    """Minus the slope of the least squares line."""
    centred = x - x.mean()
    return float(centred @ (y[0] - y) / (centred @ centred))
