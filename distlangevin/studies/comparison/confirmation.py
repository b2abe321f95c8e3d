"""Checking a search's winner on other starts.

The best step on one start often lies on the edge of stability, where other starts end in a cycle or diverge.
"""

from collections.abc import Callable

from distlangevin.studies.comparison.goal import Ending, Score
from distlangevin.studies.comparison.methods import GAIN, STEP
from distlangevin.studies.comparison.search import Values, scaled

# By how the winner ended: the further starts that it must pass, and how much worse it may do on them.
STARTS: dict[int, int] = {Ending.REACHED: 5, Ending.UNREACHED: 1, Ending.FAILED: 0}
SETBACK: dict[int, float] = {Ending.REACHED: 0.25, Ending.UNREACHED: 2.0}
BACK_OFF, MOST_BACK_OFFS = 2, 8  # Two points of the search's grid are 8%, and eight such moves halve a value.
LONGEST = 3  # A check may take this many times the winner's steps.

Check = Callable[[int, Values, int], Score]  # gets the start's number, the values, and the most steps to run


def confirmed(values: Values, score: Score, check: Check) -> tuple[Values, Score]:
    """The values, with the step and the gain lowered as far as other starts need."""
    for start in range(1, STARTS[score.ending] + 1):
        most_steps = LONGEST * int(score.steps + 1)
        again = check(start, values, most_steps)
        if again == score:  # nothing in these runs is random
            break
        if _holds(score, again):
            continue
        tried = [(values, again)]
        for back_off in range(1, MOST_BACK_OFFS + 1):
            lower = {key: scaled(v, -BACK_OFF * back_off) if key in (STEP, GAIN) else v for key, v in values.items()}
            tried.append((lower, check(start, lower, most_steps)))
            if _holds(score, tried[-1][1]):
                break
        best_values, best = min(tried, key=lambda pair: pair[1])
        if best.ending <= score.ending:
            values, score = best_values, best
    return values, score


def _holds(score: Score, again: Score) -> bool:
    allowed = score.value + SETBACK[score.ending] * abs(score.value)
    return (again.ending, again.value) <= (score.ending, allowed)
