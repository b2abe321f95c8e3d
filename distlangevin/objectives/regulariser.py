"""The part r of F = mean_i f_i + r that has no gradient: a penalty or a constraint that all particles share."""

from abc import ABC, abstractmethod

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.jit.bind import Call
from distlangevin.jit.views import View, rows

# At this scale a proximal map only projects onto the constraint. With 0, a user's formula might divide by zero.
PROJECTION_SCALE = 1e-100


class Regulariser(ABC):
    """A constraint counts as 0 in every value, so that a start outside it still has a finite loss."""

    @property
    def compiled(self) -> bool:
        """False if its proximal map goes through Python."""
        return True

    @abstractmethod
    def prox(self, x: View, scale: View, out: View) -> Call:
        """Fill out[i] with the proximal map of scale[i, 0] * r at x[i]. x and out may be the same array."""

    @abstractmethod
    def add_value(self, x: View, out: View) -> Call:
        """Add r(x[i]) to out[i]."""

    @abstractmethod
    def add_gap(self, point: Floats, gradient: Floats, stationary: bool, x: View, out: View) -> list[Call]:
        """Add r(x[i]) - r(point) + gradient . (x[i] - point) to out[i], for x[i] within the constraint.

        `stationary` promises that -gradient is a subgradient of r at the point, but for rounding.
        """

    @abstractmethod
    def value_at(self, point: Floats) -> float: ...

    def prox_at(self, point: Floats, scale: float) -> Floats:
        out = np.empty((1, len(point)))
        self.prox(rows(np.array([point], float)), rows(np.array([[scale]], float)), rows(out))(0, 0, 1)
        return np.asarray(out[0])
