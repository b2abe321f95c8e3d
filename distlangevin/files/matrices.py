"""Numeric matrices and vectors, from .npy or delimited text."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.files.delimited import Sheet, is_number, is_word, read_sheet
from distlangevin.files.opening import COMPRESSED, opened, parsing, read_text, suffix_of


def read_array(path: Path) -> Floats:
    """A matrix or vector of finite numbers. Text with one row or one column gives a vector."""
    if suffix_of(path) != ".npy":
        sheet = read_sheet(path, read_text(path))
        corner, *titles = sheet.row(0)
        if all(map(is_word, titles)) and (is_word(corner) or not corner):
            sheet = sheet.below_header()
        columns = range(int(sheet.has_row_labels), sheet.width)
        values = sheet.numbers(sheet.parse(), columns, "Give a number in every cell.")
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


def adjacency_matrix(sheet: Sheet, header: bool | None) -> Any:
    """The DataFrame or array that a graph's sheet holds, or None if its rows are edges."""
    import pandas as pd  # only here, as it takes longer to import than a small run takes

    if abs(len(sheet.lines) - sheet.width) > 1 or len(sheet.lines) < 2:
        return None
    fix, headed = "Give a number in every cell of an adjacency matrix.", sheet.below_header()
    corner, *titles = headed.header or [""]
    labels = [headed.row(row)[0] for row in range(len(headed.lines))]
    if sorted(titles) == sorted(labels) and (not corner or (not is_number(corner) and len(titles) > 2)):
        return pd.DataFrame(headed.numbers(headed.parse(), range(1, sheet.width), fix), labels, titles)

    # Without labels on both sides, only its entries tell a matrix from edges with further columns.
    sheet = headed if len(sheet.lines) > sheet.width else sheet
    columns = range(int(sheet.has_row_labels), sheet.width)
    if len(columns) != len(sheet.lines) or len(columns) < 3:
        return None
    try:
        matrix = sheet.numbers(sheet.parse(), columns, fix)
    except InputError:
        return None
    if not (np.allclose(matrix, matrix.T, atol=0) or not matrix.diagonal().any() or np.allclose(matrix.sum(axis=1), 1)):
        return None
    if len(columns) == 3 and header is None:
        raise InputError(
            f"{sheet.path} may be an adjacency matrix or three weighted edges. Give the matrix's rows and "
            "columns the same labels, or set graph.header for the edges."
        )
    return matrix if len(columns) > 3 else None


def load_npy(path: Path) -> NDArray[Any]:
    """The array, mapped read-only unless it is compressed. Pickles are refused, as they can run code."""
    with opened(path) as stream, parsing(path, "a NumPy array", "Save an array of numbers with numpy.save."):
        if path.suffix.lower() in COMPRESSED:
            return np.lib.format.read_array(stream, allow_pickle=False)
        return np.lib.format.open_memmap(path, mode="r")
