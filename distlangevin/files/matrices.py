"""Numeric matrices and vectors, from .npy or delimited text."""

import re
import warnings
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
        return _read_text_array(path)
    array = load_npy(path)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f"{path} has shape {array.shape} and type {array.dtype}. Save a matrix or vector of real numbers."
        )
    if not (finite := np.isfinite(array)).all():
        index = [int(axis) for axis in np.unravel_index(finite.argmin(), array.shape)]
        raise InputError(f"{path}: the entry at {index} is {array[tuple(index)]}. Give a finite number.")
    return np.asarray(array, np.float64)


def _read_text_array(path: Path) -> Floats:
    text = read_text(path)
    sheet = read_sheet(path, text)
    corner, *titles = sheet.row(0)
    if all(map(is_word, titles)) and (is_word(corner) or not corner):
        sheet = sheet.below_header()
    fix = "Give a number in every cell."
    # This is how pandas writes a missing number in a single column. Skipping it would move the later entries up.
    if sheet.width == 1 and (gap := re.search(r'^""$', text, re.MULTILINE)):
        line = text.count("\n", 0, gap.start()) + 1
        raise InputError(f"{path}, line {line}: the cell is empty. {fix}")
    first_column = 1 if sheet.has_row_labels else 0
    values = sheet.numbers(sheet.parse(), range(first_column, sheet.width), fix)
    if note := sheet.empty_column_note():
        warnings.warn(note, stacklevel=2)
    return values.ravel() if 1 in values.shape else values


def load_npy(path: Path) -> NDArray[Any]:
    """The array, mapped read-only unless it is compressed. Pickles are refused, as they can run code."""
    with opened(path) as stream, parsing(path, "a NumPy array", "Save an array of numbers with numpy.save."):
        if path.suffix.lower() in COMPRESSED:
            return np.lib.format.read_array(stream, allow_pickle=False)
        return np.lib.format.open_memmap(path, mode="r")
