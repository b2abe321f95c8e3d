"""Which branch each step takes, and which graph of a cycle each of its rounds meets."""

from collections.abc import Callable
from math import gcd

import numpy as np

from distlangevin.arrays import Integers
from distlangevin.errors import InputError
from distlangevin.tracing.trace import Trace

SHORTEST_WINDOW, LONGEST_WINDOW = 1 << 10, 1 << 22  # steps that are searched for a period
CHUNK = 1 << 20
MOST_LISTED_STEPS = 1 << 24


def period_of(labels: Integers) -> int | None:
    """The shortest period of a sequence, if it repeats at least twice."""
    distinct, codes = np.unique(labels, return_inverse=True)
    if len(distinct) > 256:
        return None
    # As bytes, one for each label, the sequence is searched for its own first half in linear time.
    text = codes.astype(np.uint8).tobytes()
    period = text.find(text[: len(text) // 2], 1)
    return period if period > 0 and text[period:] == text[:-period] else None


def rounds_before(trace: Trace, step: int) -> int:
    """How many rounds of messages all earlier steps have had."""
    if np.ptp(trace.rounds) == 0:
        return step * int(trace.rounds[0])
    chunks = (np.arange(first, min(first + CHUNK, step)) for first in range(0, step, CHUNK))
    return sum(int(trace.rounds[trace.branch_numbers(steps)].sum()) for steps in chunks)


class Timetable:
    """Steps are listed until they repeat with a `period`. That is None if they never do, as with a coin."""

    def __init__(self, trace: Trace, graphs: int, steps: int) -> None:
        """`graphs` is the length of the cycle, and `steps` that of the run."""
        self.trace, self.graphs = trace, graphs
        self.period: int | None = None
        self.transient = 0  # the steps before the first period
        if len(trace.branches) == 1:
            self.period = graphs // gcd(graphs, int(trace.rounds[0]))
        elif not trace.tosses_coins:
            window = int(np.clip(4 * max(trace.context.every, min(steps, CHUNK)), SHORTEST_WINDOW, LONGEST_WINDOW))
            self._find_period(trace.branch_numbers(np.arange(2 * window)), window)
        self._list(self.transient + (self.period or SHORTEST_WINDOW))

    def _find_period(self, branches: Integers, window: int) -> None:
        if period := period_of(branches[window:]):
            rounds = int(self.trace.rounds[branches[-period:]].sum())
            self.period = period * self.graphs // gcd(self.graphs, rounds)
            self.transient = 1 + int(np.flatnonzero(branches[period:] != branches[:-period]).max(initial=-1))

    def _list(self, steps: int) -> None:
        if steps > MOST_LISTED_STEPS:
            raise InputError(f"Steps that do not repeat are followed only as far as step {MOST_LISTED_STEPS:,}.")
        self.branches = self.trace.branch_numbers(np.arange(steps))
        rounds = np.cumulative_sum(self.trace.rounds[self.branches], include_initial=True)
        self.first_graphs = rounds[:-1] % self.graphs

    def _folded(self, steps: Integers) -> tuple[Integers, Integers]:
        """The listed step that is like each of these, and how many periods earlier it is."""
        if self.period is None:
            if (latest := int(steps.max(initial=0))) >= len(self.branches):
                self._list(max(latest + 1, min(2 * latest, MOST_LISTED_STEPS)))
            return steps, np.zeros_like(steps)
        periods = np.maximum(steps - self.transient, 0) // self.period
        return steps - periods * self.period, periods

    def first_graph(self, steps: Integers) -> Integers:
        """The graph that each step's first round meets."""
        listed = self._folded(steps)[0]
        return self.first_graphs[listed]

    def totals(self, amounts: Callable[[int, int], Integers], steps: Integers) -> Integers:
        """The sum of amounts(branch, first graph) over all steps before each of `steps`, along a new last axis."""
        listed, periods = self._folded(steps)
        labels = self.branches * self.graphs + self.first_graphs
        totals = np.zeros((*steps.shape, 1), np.int64)
        for label in np.unique(labels):
            counts = np.cumulative_sum(labels == label, include_initial=True)
            taken = counts[listed] + periods * (counts[-1] - counts[self.transient])
            totals = totals + taken[..., None] * amounts(*divmod(int(label), self.graphs))
        return totals
