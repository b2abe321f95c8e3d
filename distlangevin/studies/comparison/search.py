"""A pattern search for the positive numbers that give the best score, on a logarithmic grid.

The cost of a method usually falls as its step grows, up to a cliff where it turns unstable. So the search
only compares scores, and fits no curve to them.
"""

import itertools
from collections.abc import Callable, Mapping

from distlangevin.studies.comparison.goal import Ending, Score

Values = dict[str, float]
Point = tuple[int, ...]
Attempt = Callable[[Values, Score | None], Score]  # also gets the score to beat, so that it can give up early

PER_DOUBLING = 16  # grid points, so neighbours differ by 4.4%
STRIDES = 16, 8, 4, 2, 1
FARTHEST = 40 * PER_DOUBLING  # This many points from the start, the search ends even if the score still improves.
MOST_RETREATS = 12
LEAST_GAIN = 0.01  # smaller gains are mostly luck, and would lead the search far along a plateau


def scaled(value: float, points: int) -> float:
    """The value so many grid points away. It has four digits, so that what is printed is what was run."""
    return float(f"{value * 2 ** (points / PER_DOUBLING):.4g}") if points else value


def _is_better(score: Score, best: Score) -> bool:
    if score.ending == best.ending == Ending.REACHED and best.value > 0:
        return score.value < (1 - LEAST_GAIN) * best.value
    return score < best


class Search:
    def __init__(self, start: Mapping[str, float], attempt: Attempt) -> None:
        self.start, self.attempt = start, attempt
        self.point: Point = (0,) * len(start)
        self.best = attempt(self.values(self.point), None)
        self.scores = {self.point: self.best}

    def values(self, point: Point) -> Values:
        return {name: scaled(value, n) for (name, value), n in zip(self.start.items(), point, strict=True)}

    def run(self) -> tuple[Values, Score]:
        self._retreat()
        if self.best.ending != Ending.FAILED:
            for stride in STRIDES:
                while self._improve(stride):
                    pass
        return self.values(self.point), self.best

    def _retreat(self) -> None:
        """If the start fails, quarter the first key, which is the step size, until a run works."""
        for retreat in range(1, MOST_RETREATS + 1):
            if self.best.ending != Ending.FAILED:
                return
            self._moves_to((-2 * PER_DOUBLING * retreat, *self.point[1:]))

    def _improve(self, stride: int) -> bool:
        """Follow each direction for as long as the score improves. Returns whether it did."""
        before, axes = self.point, range(len(self.point))
        for axis, sign in itertools.product(axes, (1, -1)):
            self._follow({axis: sign * stride})
        if self.point == before and stride == STRIDES[0]:
            # Looking twice as far gets across a plateau, or a bump that noise has made.
            for axis, sign in itertools.product(axes, (1, -1)):
                self._follow({axis: 2 * sign * stride})
        if self.point == before and stride > STRIDES[-1]:
            # Where two keys each limit the rate, neither helps alone.
            for pair, signs in itertools.product(itertools.combinations(axes, 2), itertools.product((1, -1), repeat=2)):
                self._follow({axis: sign * stride for axis, sign in zip(pair, signs, strict=True)})
        return self.point != before

    def _follow(self, move: Mapping[int, int]) -> None:
        while self._moves_to(tuple(n + move.get(axis, 0) for axis, n in enumerate(self.point))):
            pass

    def _moves_to(self, point: Point) -> bool:
        if point in self.scores or max(map(abs, point)) > FARTHEST:
            return False
        to_beat = None if self.best.ending == Ending.FAILED else self.best
        self.scores[point] = score = self.attempt(self.values(point), to_beat)
        if not _is_better(score, self.best):
            return False
        self.point, self.best = point, score
        return True
