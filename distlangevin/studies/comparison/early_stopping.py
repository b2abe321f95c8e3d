"""Abandoning a candidate that will not beat the best so far."""

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.results.series import Columns
from distlangevin.studies.comparison.goal import PROFILE, Ending, Goal, Score

DECISIONS = 16  # A candidate is judged this many times in a run as long as the best one.
FEWEST_POINTS = 8  # of the profile, before its slope is trusted
OPTIMISM = 2.0  # a candidate is assumed to speed up by this factor


class EarlyStopping:
    """The monitor of a tuning run. It decides from recorded rows alone, so tuning is repeatable."""

    def __init__(self, goal: Goal, best: Score, record_every: int) -> None:
        self.goal, self.best = goal, best
        self.every = record_every * max(1, round(best.steps / DECISIONS / record_every))

    def abandons(self, series: Columns) -> bool:
        """Whether the run has spent more than the best did, or trails it and is falling too slowly to catch up."""
        if self.goal.progress(series, self.best)[-1] > 1:
            return True
        errors = self.goal.profile(series, self.best)
        count = len(errors)
        best_errors = np.array(self.best.profile[:count])
        target = self.goal.target if self.best.ending == Ending.REACHED else self.best.value
        if count < FEWEST_POINTS or min(errors.min(), best_errors.min(), target) <= 0:
            return False
        # Means over windows keep an oscillation or noise from passing for a trend.
        recent, earlier = slice(count * 3 // 4, count), slice(count // 4, count // 2)
        level = _log_mean(errors[recent])
        if level <= _log_mean(best_errors[recent]):
            return False
        now, then = PROFILE[recent].mean(), PROFILE[earlier].mean()
        rate = max(0.0, _log_mean(errors[earlier]) - level) / (now - then)
        return bool(level - OPTIMISM * rate * (1 - now) > np.log(target))


def _log_mean(errors: Floats) -> float:
    return float(np.log(errors).mean())
