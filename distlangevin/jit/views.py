"""Arguments that stand for different rows of an array as the step and the tile move on."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distlangevin.jit.intrinsics import flat
from distlangevin.jit.kernel import kernel

CACHE_LINE = 64


@dataclass(frozen=True)
class View:
    """An array as a kernel sees it. A field that is sent has two buffers, which swap at every step."""

    even: NDArray[Any]
    odd: NDArray[Any]
    tiled: bool = False  # just as many rows as the tile has
    origin: int | None = None  # the row that the array starts at; None if every tile reuses its start
    wraps: bool = False  # later rows go round the array again

    def at(self, step: int, first: int = 0, last: int = 0) -> NDArray[Any]:
        array = self.odd if step % 2 else self.even
        if not self.tiled:
            return array
        start = 0 if self.origin is None else first - self.origin
        start = start % len(array) if self.wraps else start
        return array[start : start + last - first]

    @property
    def following(self) -> View:
        """The buffer that is current at the next step."""
        return replace(self, even=self.odd, odd=self.even)

    @property
    def rows(self) -> View:
        return replace(self, tiled=True, origin=0)

    @property
    def column(self) -> View:
        """A view of one column as a one-dimensional array."""
        even = self.even[:, 0]
        return replace(self, even=even, odd=even if self.odd is self.even else self.odd[:, 0])

    def is_same(self, other: object) -> bool:
        if not isinstance(other, View):
            return False
        return self.slots() == other.slots()

    @property
    def dim(self) -> int:
        return int(self.even.shape[1])

    def slots(self) -> list[int]:
        """Integers from which compiled code finds `at(step, first, last)`; see `slots.view_in`."""
        if not self.even.flags.c_contiguous:
            raise ValueError("kernels take C-ordered arrays")
        address = self.even.ctypes.data
        swap = 0 if self.odd is self.even else self.odd.ctypes.data - address
        row = 0 if self.origin is None else self.even[:1].nbytes
        length = [0, 1] if self.tiled else [len(self.even), 0]
        return [address - (self.origin or 0) * row, swap, row, *length, *self.even.shape[1:]]


def whole(array: NDArray[Any]) -> View:
    return View(array, array)


def rows(array: NDArray[Any], origin: int = 0) -> View:
    """The tile's own rows of an array that starts at row `origin`."""
    return View(array, array, tiled=True, origin=origin)


def scratch(*shape: int, dtype: DTypeLike = float) -> View:
    """Room for one tile, which every tile reuses, so that it stays in the cache."""
    array = aligned(*shape, dtype=dtype)
    return View(array, array, tiled=True)


@kernel
def copy_rows(source: NDArray[Any], target: NDArray[Any]) -> None:
    for k in range(source.size):
        flat(target)[k] = flat(source)[k]


@kernel
def add_all(values: NDArray[Any], total: NDArray[Any]) -> None:
    """Add the sum of a tile's values to total[0]."""
    part = 0.0
    for value in flat(values):
        part += value
    total[0] += part


def aligned(*shape: int, dtype: DTypeLike = float) -> NDArray[Any]:
    """Zeros that start on a cache line, so that vector loads do not straddle two."""
    size = prod(shape)
    memory = np.zeros(size + CACHE_LINE // np.dtype(dtype).itemsize, dtype)
    start = -memory.ctypes.data % CACHE_LINE // memory.itemsize
    return memory[start : start + size].reshape(shape)
