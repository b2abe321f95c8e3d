"""The force between two linked particles."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.objectives.source_file import SourceFile
from distlangevin.objectives.user_code import functions_in
from distlangevin.section import InputFile, Section, key

SIGNATURE = "force(difference)"
PROBED_NUMBERS = 20_000
PROBED_DISTANCES = 1e-2, 1e1  # the range, in units of the start's spread, over which a force's slope is measured
NUDGE = 1e-6


@dataclass(frozen=True)
class PairForce:
    """phi, in the pull -sum_j A_ij phi(x_i - x_j). It takes differences, a row for each arc."""

    given: Callable[[Any], Any] | None = None
    source: SourceFile | None = None

    @property
    def function(self) -> Callable[[Any], Any]:
        function: Any = self.given if self.source is None else functions_in(self.source, SIGNATURE)["force"]
        return function

    @property
    def is_kuramoto(self) -> bool:
        return self.given is np.sin

    def steepest_slope(self, dim: int, spread: float) -> float:
        """The largest derivative that is found at a sample of differences. It also checks the function."""
        if self.is_kuramoto:
            return 1.0
        random, count = np.random.default_rng(0), 8 + PROBED_NUMBERS // dim
        directions = random.normal(size=(2, count, dim))
        directions /= np.linalg.norm(directions, axis=2, keepdims=True)
        lengths = spread * np.geomspace(*PROBED_DISTANCES, count)[:, None]
        differences, nudges = lengths * directions[0], NUDGE * lengths * directions[1]
        forces = self._checked(differences)
        if not np.allclose(self._checked(-differences), -forces, rtol=1e-6, atol=1e-9 * np.abs(forces).max()):
            raise InputError(f"interaction: {SIGNATURE} must be odd, so that an edge pulls its two ends oppositely.")
        if not np.isfinite(self._checked(np.zeros((2, dim)), must_be_finite=False)).all():
            raise InputError(f"interaction: {SIGNATURE} is not finite at 0, where particles meet. Soften it there.")
        changes = np.linalg.norm(self._checked(differences + nudges) - forces, axis=1)
        return float(np.max(changes / np.linalg.norm(nudges, axis=1)))

    def _checked(self, differences: Floats, must_be_finite: bool = True) -> Floats:
        function = self.function
        try:
            with np.errstate(all="ignore"):
                forces = np.asarray(function(differences.copy()), float)
        except Exception as error:
            raise InputError(f"interaction: {SIGNATURE} raised {type(error).__name__}: {error}") from error
        if forces.shape != differences.shape:
            raise InputError(
                f"interaction: for differences of shape {differences.shape}, force must return that shape, not "
                f"{forces.shape}."
            )
        if must_be_finite and not np.isfinite(forces).all():
            raise InputError(f"interaction: {SIGNATURE} is not finite at some differences.")
        return forces


class Interaction(Section):
    def pair_force(self) -> PairForce | None:
        return None


class Linear(Interaction):
    """Springs: the pull on particle i is -sum_j A_ij (x_i - x_j), or -Lx."""

    kind: ClassVar = "linear"


class Kuramoto(Interaction):
    """Phase oscillators: the pull is -sum_j A_ij sin(x_i - x_j), in each coordinate. It adds `order_parameter`."""

    kind: ClassVar = "kuramoto"

    def pair_force(self) -> PairForce:
        return PairForce(np.sin)


class Python(Interaction):
    """Your own odd force: the pull is -sum_j A_ij force(x_i - x_j). It gets and returns a row for each of some arcs.

    It is compiled if it uses only the NumPy that a rule can compile.
    """

    kind: ClassVar = "python"
    source: InputFile | None = key("A file that defines `force(difference)`.", None)
    force: Callable[..., Any] | None = key("From Python, the function itself.", None)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.source is None) == (self.force is None):
            raise ValueError("give either source or force")
        return self

    def pair_force(self) -> PairForce:
        return PairForce(self.force, SourceFile(self.source, self.source.read_bytes()) if self.source else None)


INTERACTIONS: dict[str, type[Interaction]] = {section.kind: section for section in (Linear, Kuramoto, Python)}
