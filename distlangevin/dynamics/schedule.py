"""Factors that change the step size or the noise as a run goes on."""

from typing import Literal, Self

import numpy as np
from pydantic import NonNegativeFloat, model_validator

from distlangevin.arrays import Floats, Integers
from distlangevin.section import Section, key


class Schedule(Section):
    """A factor at step k. None depends on `steps`, so a run can be extended.

    `power`: (1 + k/scale)^-exponent. `exponential`: 2^(-k/scale). `logarithmic`: log(e + k/scale)^-exponent.
    `linear`: straight lines through (`at`, `factors`), level beyond them.
    """

    decay: Literal["power", "exponential", "logarithmic", "linear"] = key("The form.", "power")
    scale: float = key("In steps.", 1.0, gt=0)
    exponent: float = key("Of `power` and `logarithmic`.", 0.5, gt=0)
    at: list[int] | None = key("Steps, in rising order, for `linear`.", None, min_length=1)
    factors: list[NonNegativeFloat] | None = key("The factor at each of them.", None)

    @model_validator(mode="after")
    def _points_fit(self) -> Self:
        if (self.decay == "linear") != (self.at is not None) or len(self.at or []) != len(self.factors or []):
            raise ValueError('at and factors go with decay = "linear", and must be equally long')
        if (np.diff(self.at or []) <= 0).any():
            raise ValueError("at must rise")
        return self

    @property
    def peak(self) -> float:
        """The largest factor at any step, or 1 if that is larger."""
        return max([1.0, *(self.factors or [])])

    def __call__(self, k: Integers) -> Floats:
        match self.decay:
            case "power":
                return (1 + k / self.scale) ** -self.exponent
            case "exponential":
                return 2.0 ** (-k / self.scale)
            case "logarithmic":
                return np.log(np.e + k / self.scale) ** -self.exponent
        return np.asarray(np.interp(k, self.at or [], self.factors or []))
