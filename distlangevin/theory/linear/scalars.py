"""The one-number fields of a linear rule, such as push-sum's weight. They move by themselves, with no randomness."""

from collections.abc import Callable
from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError

SETTLED = 1e-14  # the relative change over a period below which they count as periodic
MOST_SETTLING_STEPS = 20_000
MOST_NUMBERS = 50_000_000

Fields = dict[str, Floats]


class Scalars:
    """Their values at every step, as columns. They are listed until they repeat."""

    def __init__(self, first: dict[str, Any], nodes: int, following: Callable[[int, Fields], list[Floats]]) -> None:
        self.nodes, self.following = nodes, following
        self.listed = [{name: self._column(value) for name, value in first.items()}]
        self.period: int | None = None
        self.settled_at = 0

    def _column(self, value: Any) -> Floats:
        return np.broadcast_to(np.reshape(value, (-1, 1)), (self.nodes, 1))

    def settle(self, period: int, transient: int) -> bool:
        """Look for the step from which they repeat with the rule's period, and say if there is one."""
        for step in range(transient, min(MOST_SETTLING_STEPS, MOST_NUMBERS // self.nodes - period), period):
            now, later = self.at(step), self.at(step + period)
            if all(np.allclose(now[name], later[name], rtol=SETTLED, atol=0) for name in now):
                self.period, self.settled_at = period, step
                return True
        return not self.listed[0]

    def at(self, step: int) -> Fields:
        if not self.listed[0]:
            return {}
        if self.period is not None and step > self.settled_at:
            step = self.settled_at + (step - self.settled_at) % self.period
        if step * self.nodes > MOST_NUMBERS:
            raise InputError("The rule's scalar fields do not settle, and this is too far to follow them. Lower steps.")
        while len(self.listed) <= step:
            values = self.following(len(self.listed) - 1, self.listed[-1])
            self.listed.append(dict(zip(self.listed[0], map(self._column, values), strict=True)))
        return self.listed[step]
