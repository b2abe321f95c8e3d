"""Where particles start."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.files.matrices import read_array
from distlangevin.files.opening import refuse_masked
from distlangevin.noise import Stream, draw
from distlangevin.section import InputFile, Section, key

PerCoordinate = float | list[float]


class Start(Section):
    on_root: ClassVar[bool] = False  # only root can tell the positions

    @abstractmethod
    def positions(self, seed: int, ids: Integers, dim: int) -> Floats: ...

    def check(self, nodes: int, dim: int) -> None:
        for name, value in self:
            if isinstance(value, list) and len(value) != dim:
                raise InputError(f"init.{name} has {len(value)} entries, but particles have {dim} coordinates.")


class Normal(Start):
    """Independent normal coordinates."""

    kind: ClassVar = "normal"
    mean: PerCoordinate = key("One number, or one per coordinate.", 0.0)
    scale: PerCoordinate = key("The standard deviation, likewise.", 1.0)

    def positions(self, seed: int, ids: Integers, dim: int) -> Floats:
        x = draw(seed, Stream.START, ids, dim)
        x *= self.scale
        x += self.mean
        return x


class Uniform(Start):
    """Uniform on a box."""

    kind: ClassVar = "uniform"
    low: PerCoordinate = key("One number, or one per coordinate.", 0.0)
    high: PerCoordinate = key("Likewise.", 1.0)

    def check(self, nodes: int, dim: int) -> None:
        super().check(nodes, dim)
        if np.any(np.greater(self.low, self.high)):
            raise InputError("init.low must not exceed init.high.")

    def positions(self, seed: int, ids: Integers, dim: int) -> Floats:
        x = draw(seed, Stream.START, ids, dim, normal=False)
        x *= np.subtract(self.high, self.low)
        x += self.low
        return x


class Zeros(Start):
    """Every particle at the origin."""

    kind: ClassVar = "zeros"

    def positions(self, seed: int, ids: Integers, dim: int) -> Floats:
        return np.zeros((len(ids), dim))


class Given(Start):
    on_root: ClassVar = True

    @abstractmethod
    def array(self) -> Floats: ...

    def check(self, nodes: int, dim: int) -> None:
        array = self.array()
        if array.shape != (nodes, dim) and not (array.shape == (nodes * dim,) and 1 in (nodes, dim)):
            raise InputError(f"init holds an array of shape {array.shape}, but the run needs {(nodes, dim)}.")

    def positions(self, seed: int, ids: Integers, dim: int) -> Floats:
        return self.array().reshape(-1, dim)[ids]


class FromFile(Given):
    """Positions from a file, such as an earlier run's state.npy."""

    kind: ClassVar = "file"
    path: InputFile = key("A .npy or text file with a row per particle.")

    def array(self) -> Floats:
        return read_array(self.path)


class FromValues(Given):
    """Positions written out, or from Python an array."""

    kind: ClassVar = "values"
    values: Any = key("A row per particle; in one dimension, a number per particle.")

    def array(self) -> Floats:
        refuse_masked("init.values", self.values)
        try:
            return np.asarray_chkfinite(self.values, float)
        except (TypeError, ValueError) as error:
            raise InputError("init.values must be finite numbers, in rows of one length.") from error


class FromModel(Start):
    """The model's own initialisation, drawn from the seed. This is the default for `torch` and `jax`."""

    kind: ClassVar = "model"
    on_root: ClassVar = True
    same: bool = key("All particles get one draw. Otherwise each gets its own.", True)

    def positions(self, seed: int, ids: Integers, dim: int) -> Floats:
        raise AssertionError("the objective gives these positions")


_STARTS = Normal, Uniform, Zeros, FromFile, FromValues, FromModel
STARTS: dict[str, type[Start]] = {start.kind: start for start in _STARTS}
