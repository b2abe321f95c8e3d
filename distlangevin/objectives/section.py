"""The keys that every kind of objective takes: a penalty, a constraint, and the optimum if the user knows it."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from distlangevin.arrays import Floats, Integers
from distlangevin.matrix_keys import Vector
from distlangevin.objectives.constraint_keys import Constraint
from distlangevin.objectives.constraints import Box
from distlangevin.objectives.objective import Objective
from distlangevin.objectives.owners import Owners
from distlangevin.objectives.regulariser import Regulariser
from distlangevin.objectives.source_file import SourceFile
from distlangevin.objectives.user_regulariser import UserRegulariser
from distlangevin.section import InputFile, Section, key

PROBED_PARTICLES = 3


class ObjectiveSection(Section):
    l1: float | None = key("Adds l1 |x|_1 to F, sparing an intercept.", None, ge=0)
    constraint: Constraint | None = key(
        'Keeps x, but for an intercept, in `{kind = "box", low, high}`, `{kind = "ball", radius}` or '
        '`{kind = "simplex"}`. A bound is one number or a list, and may be left out.',
        None,
    )
    prox: InputFile | Callable[..., Any] | None = key(
        "A file that defines your own `prox(x, scale)` and, unless that is a projection, `penalty(x)`. "
        "From Python, also the function itself.",
        None,
    )
    penalty: Callable[..., Any] | None = key("From Python, the function whose proximal map `prox` is.", None)
    optimum: Vector | None = key("The minimiser x* that errors are measured from, as a list or a file.", None)
    minimum: float | None = key("F*, where you know only that. `suboptimality` is then a plain difference.", None)

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if self.prox is not None and (self.l1 or self.constraint):
            raise ValueError("prox must stand for the whole penalty and constraint, so remove l1 and constraint")
        if self.penalty is not None and not callable(self.prox):
            raise ValueError("penalty needs its proximal map as the function prox")
        if self.optimum is not None and self.minimum is not None:
            raise ValueError("give optimum or minimum, not both: the minimum follows from the optimum")
        return self

    @abstractmethod
    def smooth_part(self, particles: int, seed: int) -> Objective:
        """The functions f_i."""

    def build(self, particles: int, seed: int, dtype: str = "float64") -> Objective:
        objective = self.in_precision(self.smooth_part(particles, seed), dtype)
        objective.regulariser = self._regulariser(objective, particles)
        return objective

    @property
    def has_particle_files(self) -> bool:
        """Whether each particle has a data file, which only its owner reads."""
        return False

    def read_by(self, owners: Owners | None) -> Self:
        """The section, with the ranks that will read those files. With None, this process reads them all."""
        return self

    def in_precision(self, objective: Objective, dtype: str) -> Objective:
        """For an objective that must know the type of the run's states in advance."""
        return objective

    def verify(self, objective: Objective, start: Callable[[Integers], Floats], particles: int) -> None:
        """Refuse an objective that misbehaves at the starting positions."""
        if isinstance(objective.regulariser, UserRegulariser):
            x = start(probed_ids(particles, objective.dim))
            # Many maps leave the origin, a usual start, where it is, so the points are spread out.
            objective.regulariser.verify(x + np.random.default_rng(0).standard_normal(x.shape))

    def penalty_share(self, particles: int) -> float:
        """The factor by which `l1` enters F."""
        return 1.0

    def source_file(self, path: Path, objective: Objective) -> SourceFile:
        return SourceFile(path, path.read_bytes())

    def _regulariser(self, objective: Objective, particles: int) -> Regulariser | None:
        if isinstance(self.prox, Path):
            return UserRegulariser(self.source_file(self.prox, objective))
        if self.prox is not None:
            return UserRegulariser((self.prox, self.penalty))
        weights, width = np.zeros(objective.dim), objective.dim - objective.intercepts
        weights[:width] = (self.l1 or 0.0) * self.penalty_share(particles)
        if self.constraint is not None:
            return self.constraint.build(weights, width)
        return replace(Box.zero(objective.dim), weights=weights, width=width) if self.l1 else None


def probed_ids(particles: int, dim: int) -> Integers:
    """The particles on which a user's function is tried. Their count is not dim, so that a transposed answer shows."""
    count = PROBED_PARTICLES + 1 if dim == PROBED_PARTICLES else PROBED_PARTICLES
    return np.arange(min(count, particles))
