"""What a comparison asks of each method, and how well one tuning run did."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.report.runs import REACHED
from distlangevin.results.result import Result
from distlangevin.results.series import Columns

PROFILE = np.linspace(0, 1, 65)[1:]  # the shares of a run's cost at which a score keeps its error
SAFE_SHARE = 0.75  # A run that needs more than this share of the allowed steps has its cost marked up.
FINAL_SHARE = 0.1  # The final error is the mean over this share of the rows, so that noise picks no winner.


class Ending(IntEnum):
    """From best to worst."""

    REACHED = 0
    UNREACHED = 1  # it ran all its steps
    FAILED = 2  # it diverged, or was refused or abandoned


@dataclass(frozen=True, order=True)
class Score:
    """How well one tuning run did. Lower is better."""

    ending: int
    value: float = 0.0  # the cost of reaching the tolerance, or else the final error
    steps: float = 0.0
    profile: list[float] = field(default_factory=list, compare=False)  # see `Goal.profile`
    message: str = field(default="", compare=False)  # why it failed


@dataclass(frozen=True)
class Goal:
    error: str
    tolerance: float
    cost: str

    def errors(self, values: Floats) -> Floats:
        """Values of the error column, turned so that lower is better."""
        return 1 - values if self.error == "test_accuracy" else values

    @property
    def target(self) -> float:
        return float(self.errors(np.array(self.tolerance)))

    def score(self, result: Result, most_steps: int) -> Score:
        status, series = result.summary["status"], result.columns
        errors = self.errors(series[self.error])
        if status in REACHED:
            share = self._crossing(errors)
            cost, steps = (float(np.interp(share, [0, 1], series[name][-2:])) for name in (self.cost, "step"))
            # A rule can often trade steps for rounds. Near the cap on steps, the trials' other starts could run out.
            lateness = max(1.0, steps / (SAFE_SHARE * most_steps))
            score = Score(Ending.REACHED, cost * lateness**2, steps)
        elif status == "finished" and np.isfinite(errors[-1]):
            final = errors[-max(1, int(FINAL_SHARE * len(errors))) :].mean()
            score = Score(Ending.UNREACHED, float(final), float(series["step"][-1]))
        else:
            return Score(Ending.FAILED, message=result.summary["message"])
        return Score(score.ending, score.value, score.steps, self.profile(series, score, whole=True).tolist())

    def _crossing(self, errors: Floats) -> float:
        """How far between the last two rows the error met the tolerance, if it fell geometrically."""
        before, after = errors[-2:]
        if not before > self.target > after > 0:
            return 1.0
        return float(np.log(before / self.target) / np.log(before / after))

    def progress(self, series: Columns, best: Score) -> Floats:
        """At each row, the share that a run has used of what it may spend and still beat `best`."""
        if best.ending == Ending.REACHED and best.value > 0:
            return series[self.cost] / best.value
        return series["step"] / best.steps

    def profile(self, series: Columns, best: Score, whole: bool = False) -> Floats:
        """The error at each share in PROFILE that the run has passed, or with `whole` at all of them."""
        progress = self.progress(series, best)
        shares = PROFILE if whole else PROFILE[progress[-1] >= PROFILE]
        rows = np.searchsorted(progress, shares, "right") - 1
        return self.errors(series[self.error][rows])
