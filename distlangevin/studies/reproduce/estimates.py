"""Figures with their uncertainty across seeds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers

RESAMPLES = 2000
INTERVAL = 0.025, 0.975


class Estimate(NamedTuple):
    """A value and its 95% bootstrap interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


def resamples(seeds: int) -> Integers:
    """Rows of seeds drawn with replacement. They are the same for every case, so that runs stay paired."""
    return np.random.default_rng(0).integers(seeds, size=(RESAMPLES, seeds))


def estimate(statistic: Callable[..., Any], *samples: Floats) -> Estimate:
    """Each sample has a number per seed, and the statistic reduces their last axis."""
    picks = resamples(len(samples[0]))
    low, high = np.quantile(statistic(*(sample[picks] for sample in samples)), INTERVAL)
    return Estimate(float(statistic(*samples)), float(low), float(high))


def mean(sample: Floats) -> Estimate:
    return estimate(lambda values: values.mean(-1), sample)


def median(sample: Floats) -> Estimate:
    return estimate(lambda values: np.median(values, -1), sample)


def ratio(above: Floats, below: Floats, average: Callable[..., Any] = np.mean) -> Estimate:
    return estimate(lambda top, bottom: average(top, -1) / average(bottom, -1), above, below)


def band(curves: Floats) -> dict[str, Floats]:
    """Of a curve per seed: the mean, the median, and the range that holds the middle 80% of seeds."""
    low, middle, high = np.quantile(curves, (0.1, 0.5, 0.9), axis=0)
    return {"mean": curves.mean(axis=0), "median": middle, "p10": low, "p90": high}


def decay_rate(times: Floats, distances: Floats) -> float:
    """r in exp(-r t), by least squares over the second half, when the faster modes have died out."""
    late = times >= times[-1] / 2
    return -float(np.polyfit(times[late], np.log(distances[late]), 1)[0])
