"""The optimum that a run's errors are measured from."""

from dataclasses import dataclass, field
from typing import Literal, Self

from distlangevin.arrays import Floats

ERRORS = "suboptimality", "distance"


@dataclass(frozen=True)
class Optimum:
    source: Literal["known", "given", "solved", "local"] | None  # "local" is solved for, but F may not be convex
    value: float | None = None  # F*
    point: Floats | None = None  # a minimiser
    gradient: Floats | None = None  # of mean_i f_i at the point, if there is a value and the gradient is exact
    missing: dict[str, str] = field(default_factory=dict)  # the errors that cannot be measured, each with its reason

    @classmethod
    def unknown(cls, reason: str) -> Self:
        return cls(None, missing=dict.fromkeys(ERRORS, reason))

    @property
    def errors(self) -> list[str]:
        """The columns that can be measured from it."""
        return [name for name in ERRORS if name not in self.missing]
