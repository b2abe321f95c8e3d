"""What `model_objective` asks of a user's model, whichever framework it is written in."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.objectives.user_code import Unsent, UserCode

MOST_ROWS_PER_CALL = 1024  # of all particles together. It bounds the memory for activations
MOST_BYTES_PER_CALL = 1 << 20  # of parameters, so that they and their gradients are still in the cache when next used


class Batch(NamedTuple):
    """Rows for each of some particles. Only the first `counts`, which may be 0, are used. The others fill the shape."""

    features: Floats  # (particles, rows, ...)
    targets: np.ndarray  # (particles, rows)
    counts: Integers
    weights: Floats  # of each particle's mean loss
    keys: Integers  # for each particle, the seed of what the model draws
    training: bool


@dataclass(eq=False)
class FrameworkModel(Unsent, ABC):
    """A model whose trainable parameters, flattened one after another, are a particle."""

    code: UserCode
    seed: int  # fixes the parts of the model that are not trained
    dtype: str = "float64"

    @abstractmethod
    def initial(self, seed: int) -> Floats:
        """The particle that the model's own initialisation gives."""

    @abstractmethod
    def restored(self, point: Floats) -> Any:
        """A particle in the framework's own form."""

    @abstractmethod
    def computing(self) -> AbstractContextManager[Any]:
        """The framework's settings for the methods below. The user's own are back afterwards."""

    def particles_per_call(self, rows: int, dim: int) -> int:
        return max(1, min(MOST_ROWS_PER_CALL // rows, MOST_BYTES_PER_CALL // (dim * np.dtype(self.dtype).itemsize)))

    @abstractmethod
    def gradients(self, x: Floats, batch: Batch, out: Floats) -> None:
        """Fill out[i] with the gradient of particle i's weighted mean loss."""

    @abstractmethod
    def measure(self, x: Floats, batch: Batch, accuracy: bool) -> Floats:
        """Each particle's weighted mean loss, or mean accuracy."""

    @abstractmethod
    def output(self, point: Floats, features: Floats, key: int) -> np.ndarray:
        """What the model gives in training. Refuses a model that keeps a state of its own."""

    @abstractmethod
    def loss(self, output: np.ndarray, targets: np.ndarray) -> float:
        """The mean loss of some rows."""


def framework(name: str, module: str) -> ModuleType:
    """One of our modules that imports the optional framework of that name."""
    try:
        import_module(name)
    except ImportError as error:
        raise InputError(
            f"This objective needs {name}, which cannot be imported ({error}). Install it, or in a clone of "
            f'distlangevin run: pip install ".[{name}]"'
        ) from None
    return import_module(f"{__package__}.{module}")
