"""Choosing the reader for a user's table: a file of some format, or a Python object."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import load_npz

from distlangevin.errors import InputError
from distlangevin.files.bundled import read_sklearn
from distlangevin.files.columns import choose_columns
from distlangevin.files.idx import is_idx, read_idx
from distlangevin.files.matrices import load_npy
from distlangevin.files.opening import opened, parsing, read_text, suffix_of
from distlangevin.files.table import Column, Table, table_from_matrix, table_from_pair
from distlangevin.files.text_tables import is_libsvm, read_delimited, read_libsvm

# The arrays in which scipy.sparse.save_npz stores a matrix.
_SPARSE_PARTS = {"format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets", "_is_array"}


def read_table(
    source: Path | str,
    *,
    target: Column | None = None,
    features: Sequence[Column] | None = None,
    skip_rows: int = 0,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    training: Table | None = None,
    all_indices: bool = False,
) -> Table:
    """Read a file or `sklearn:NAME`. The keywords are the config's `objective` keys of those names.

    A LIBSVM file does not say which columns it has, so held-out rows take those of `training`. With
    `all_indices`, it keeps every column, whatever `features` says.
    """

    def refuse_keys(**given: object) -> None:
        for key, value in given.items():
            if value is not None:
                raise InputError(f"objective.{key} is for delimited text, which {source} is not. Remove the key.")

    path = Path(source)
    bundled = str(source).startswith("sklearn:")
    if bundled or suffix_of(path) in (".npz", ".npy") or is_idx(path):
        refuse_keys(skip_rows=skip_rows or None, header=header, separator=separator, decimal=decimal)
        if bundled:
            return read_sklearn(str(source), target, features)
        if suffix_of(path) == ".npy":
            return table_from_matrix(path, load_npy(path), target, features)
        if suffix_of(path) == ".npz":
            return _read_npz(path, target, features)
        return read_idx(path, target=target, features=features)
    text = read_text(path)
    if separator is None and is_libsvm(text):
        refuse_keys(header=header, decimal=decimal)
        return read_libsvm(path, text, target, None if all_indices else features, skip_rows, training)
    return read_delimited(path, text, target, features, skip_rows, header, separator, decimal)


def table_from_object(
    obj: Any, source: str = "objective.data", *, target: Column | None = None, features: Sequence[Column] | None = None
) -> Table:
    """Take an `(X, y)` pair, or a matrix or pandas DataFrame that has the target among its columns."""
    with parsing(source, "a table", "Give an (X, y) pair, a 2-D array or a DataFrame."):
        if isinstance(obj, tuple | list) and len(obj) == 2 and (isinstance(obj, tuple) or np.ndim(obj[0]) >= 2):
            matrix, values = obj
            if hasattr(matrix, "iloc") and hasattr(values, "iloc") and not matrix.index.equals(values.index):
                raise InputError(f"{source}: X and y have different pandas indexes. Align their rows first.")
            names = [str(name) for name in getattr(matrix, "columns", ())]
            name = str(getattr(values, "name", None) or "y")
            return table_from_pair(source, matrix, values, names, name, target=target, features=features)
        if not hasattr(obj, "iloc"):  # known by its methods, to spare the import of pandas
            return table_from_matrix(source, obj, target, features)
        names = [str(name) for name in obj.columns]
        chosen, columns = choose_columns(source, names, target, features)
        taken = [names[column] for column in columns]
        return table_from_pair(source, obj.iloc[:, columns], obj.iloc[:, chosen], taken, names[chosen])


def _read_npz(path: Path, target: Column | None, features: Sequence[Column] | None) -> Table:
    """An archive holds a matrix, dense or as scipy.sparse.save_npz stores it, and perhaps a target."""
    with opened(path) as stream:
        content = stream.read()
    with parsing(path, "a NumPy archive", "Save arrays of numbers with numpy.savez(path, X=X, y=y)."):
        arrays = dict(np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False))
        if "format" in arrays and "shape" in arrays:
            sparse = load_npz(io.BytesIO(content))
            if hasattr(sparse, "check_format"):
                sparse.check_format()  # indices out of range would be followed by compiled code
            arrays = {"X": sparse} | {name: array for name, array in arrays.items() if name not in _SPARSE_PARTS}
    if len(arrays) == 1:
        return table_from_matrix(path, next(iter(arrays.values())), target, features)

    def only(names: list[str], usual: tuple[str, ...], fix: str) -> str:
        names = [name for name in names if name.lower() in usual] or names
        if len(names) != 1:
            found = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
            raise InputError(f"{path} holds the arrays [{found}]. {fix}")
        return names[0]

    vectors = [name for name, array in arrays.items() if array.ndim and array.shape[1:] in ((), (1,))]
    if target is not None:
        vectors = [name for name in vectors if name == target]
    y = only(vectors, ("y", "target", "labels"), "Name the target vector in objective.target.")
    matrices = [name for name, array in arrays.items() if array.ndim >= 2 and name != y]
    x = only(matrices, ("x", "features", "data"), "Save the matrix of features as X.")
    return table_from_pair(path, arrays[x], arrays[y], target_name=y, features=features)
