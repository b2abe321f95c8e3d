"""Numeric matrices and vectors, from .npy or delimited text."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.files.delimited import is_word, read_sheet
from distlangevin.files.opening import COMPRESSED, opened, parsing, read_text, suffix_of


def read_array(path: Path) -> Floats:
    """A matrix or vector of finite numbers. Text with one row or one column gives a vector."""
    if suffix_of(path) != ".npy":
        sheet = read_sheet(path, read_text(path))
        if all(map(is_word, sheet.row(0))):
            sheet = sheet.below_header()
        values = sheet.numbers(range(len(sheet.names)), "Give a number in every cell.")
        return values.ravel() if 1 in values.shape else values
    array = load_npy(path)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f"{path} has shape {array.shape} and type {array.dtype}. Save a matrix or vector of real numbers."
        )
    if not (finite := np.isfinite(array)).all():
        index = [int(axis) for axis in np.unravel_index(finite.argmin(), array.shape)]
        raise InputError(f"{path}: the entry at {index} is {array[tuple(index)]}. Give a finite number.")
    return np.asarray(array, np.float64)


def load_npy(path: Path) -> NDArray[Any]:
    """The array, mapped read-only unless it is compressed. Pickles are refused, as they can run code."""
    with opened(path) as stream, parsing(path, "a NumPy array", "Save an array of numbers with numpy.save."):
        if path.suffix.lower() in COMPRESSED:
            return np.lib.format.read_array(stream, allow_pickle=False)
        return np.lib.format.open_memmap(path, mode="r")
