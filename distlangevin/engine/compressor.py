"""A user's own compressor."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.section import Section

SAMPLE_NUMBERS = 20_000


class Compressor(Section):
    """Subclass this, and give an instance as `communication.compression`.

    Both methods work on NumPy arrays with a row for each message. `uniforms` has the shape of `change`, holds random
    numbers in [0, 1), and is the same at both ends of a link.
    """

    @abstractmethod
    def encode(self, change: Floats, uniforms: Floats) -> Any:
        """The code: an array or a tuple of arrays, of any number types. Their bytes are what is sent and counted."""

    @abstractmethod
    def decode(self, code: Any, uniforms: Floats) -> Floats:
        """The approximation to `change` that a code stands for."""

    def __str__(self) -> str:
        return repr(self)

    def parts(self, change: Floats, uniforms: Floats) -> list[np.ndarray]:
        code = self.encode(change, uniforms)
        return [np.asarray(part) for part in (code if isinstance(code, tuple) else [code])]

    def restored(self, parts: Sequence[np.ndarray], uniforms: Floats) -> Floats:
        return self.decode(parts[0] if len(parts) == 1 else tuple(parts), uniforms)

    def record_type(self, dim: int) -> np.dtype:
        """The layout of one message."""
        parts = self.parts(*_sample(dim))
        return np.dtype([(f"part_{number}", part.dtype, part.shape[1:]) for number, part in enumerate(parts)])

    def relative_error(self, dim: int) -> float:
        """The share of a change's squared length that a code misses, on Gaussian changes. It also checks the shapes."""
        name, (change, uniforms) = type(self).__name__, _sample(dim)
        try:
            parts = self.parts(change.copy(), uniforms)
            restored = np.asarray(self.restored(parts, uniforms), float)
        except Exception as error:
            raise InputError(f"The compressor {name} raised {type(error).__name__}: {error}") from error
        if any(part.shape[:1] != change.shape[:1] or part.dtype.hasobject for part in parts):
            raise InputError(f"{name}.encode must return arrays of numbers, each with a row for each row of change.")
        if restored.shape != change.shape:
            raise InputError(f"{name}.decode must return the shape of change, {change.shape}, not {restored.shape}.")
        missed = float(np.sum((restored - change) ** 2) / np.sum(change**2))
        if not missed < 1:
            raise InputError(
                f"The error of the compressor {name} is {missed:.3g} times the change itself, in squared length, so "
                "the public copies would never catch up. Scale down what decode returns."
            )
        return missed


def _sample(dim: int) -> tuple[Floats, Floats]:
    random, shape = np.random.default_rng(0), (2 + SAMPLE_NUMBERS // dim, dim)
    return random.normal(size=shape), random.random(shape)
