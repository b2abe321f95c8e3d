"""Which means over particles a run records."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.objectives.source_file import SourceFile
from distlangevin.objectives.user_code import functions_in


@dataclass(frozen=True)
class Observable:
    name: str
    code: Callable[[Floats], Any] | SourceFile  # the function, or a file that defines it under that name
    takes_rows: bool = True  # False if it takes one particle at a time

    def as_written(self) -> Callable[[Floats], Any]:
        if not isinstance(self.code, SourceFile):
            return self.code
        function: Callable[[Floats], Any] = functions_in(self.code, f"{self.name}(x)")[self.name]
        return function

    def of_rows(self) -> Callable[[Floats], Any]:
        """The function from a row for each particle to a number for each."""
        function = self.as_written()
        return function if self.takes_rows else lambda x: np.array([function(row) for row in x], float)


@dataclass(frozen=True)
class ObservablePlan:
    functions: tuple[Observable, ...] = ()
    coordinates: tuple[int, ...] = ()  # of the mean particle
    phases: int = 0  # how many coordinates are angles, whose order parameter is recorded

    @property
    def columns(self) -> list[str]:
        order = ["order_parameter"] if self.phases else []
        return [*order, *(each.name for each in self.functions), *(f"mean_{k}" for k in self.coordinates)]

    @property
    def sum_count(self) -> int:
        """How many numbers they add to a reduction: one for each function, and a cosine and a sine for each angle."""
        return len(self.functions) + 2 * self.phases
