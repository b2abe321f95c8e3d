"""Config keys that hold a matrix or a vector, written out or in a file."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.files.matrices import read_array
from distlangevin.files.opening import refuse_huge
from distlangevin.section import InputFile


def _listed(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


Matrix = Annotated[list[list[float]] | InputFile, BeforeValidator(_listed)]
Vector = Annotated[list[float] | InputFile, BeforeValidator(_listed)]


def as_vector(source: Vector, name: str) -> Floats:
    vector = np.array(read_array(source) if isinstance(source, Path) else source, float)
    if vector.size != max(vector.shape, default=0):
        raise InputError(f"{name} must be one row or column, but its shape is {vector.shape}.")
    refuse_huge(name, vector)
    return vector.ravel()


def as_matrix(source: Matrix, name: str, size: int | None = None, mirror: int = 0) -> Floats:
    """`size` asks for a square matrix; `mirror` for a symmetric (1) or antisymmetric (-1) one."""
    if not isinstance(source, Path) and (len({len(row) for row in source}) != 1 or not source[0]):
        raise InputError(f"{name} must have rows of one length, and at least one entry.")
    matrix = np.array(read_array(source) if isinstance(source, Path) else source, float)
    matrix = matrix.reshape(len(matrix), -1)
    refuse_huge(name, matrix)
    if size is not None and matrix.shape != (size, size):
        raise InputError(f"{name} must be {size} x {size}, but it is {len(matrix)} x {matrix.shape[1]}.")
    if mirror and np.abs(matrix - mirror * matrix.T).max() > 1e-10 * np.abs(matrix).max():
        raise InputError(f"{name} must be {'symmetric' if mirror > 0 else 'antisymmetric'}.")
    return matrix
