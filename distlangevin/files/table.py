"""Features and a target, and how arrays become them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.files.columns import choose_columns
from distlangevin.files.delimited import MISSING
from distlangevin.files.opening import refuse_masked

MAX_FEATURES = 10_000_000

Column = str | int  # a name, or an index from 0


@dataclass(frozen=True)
class Table:
    """Rows of finite float64 features, each with a target."""

    features: Floats | csr_array
    target: Floats
    feature_names: list[str]
    target_name: str
    labels: tuple[str, ...] | None = None  # a text target's sorted labels; `target` then holds their indices
    notes: tuple[str, ...] = ()
    indices: range | None = None  # of a LIBSVM file's features, as the file counts them
    image_shape: tuple[int, ...] | None = None  # of one row's features, if they came with more than one axis
    float_target: bool = False  # the target came as an array of its own, with a floating-point type

    @property
    def has_classes(self) -> bool:
        """Whether the target is text or integers. Where it has no type of its own, as in text, its values tell."""
        return not self.float_target and bool(np.all(self.target == np.round(self.target)))

    @property
    def has_names(self) -> bool:
        """Whether the source names the features. If it does not, they are named by their numbers."""
        return self.indices is None and not self.feature_names[0].startswith("column ")


def number_labels(cells: Sequence[str]) -> tuple[Floats, tuple[str, ...]]:
    """Each cell's place among the distinct labels, and those labels in sorted order."""
    labels = tuple(sorted(set(cells)))
    return places_among(labels, cells), labels


def places_among(labels: Sequence[str], cells: Sequence[str]) -> Floats:
    place_of = {label: place for place, label in enumerate(labels)}
    return np.array([place_of[cell] for cell in cells], np.float64)


def column_names(source: object, count: int, word: str = "column", first: int = 0) -> list[str]:
    if count > MAX_FEATURES:
        raise InputError(f"{source} has {count:,} columns, and the limit is {MAX_FEATURES:,}. Renumber them.")
    return [f"{word} {index}" for index in range(first, first + count)]


def table_from_matrix(source: object, matrix: Any, target: Column | None, features: Sequence[Column] | None) -> Table:
    """A table whose target is one of the matrix's columns."""
    matrix = _as_matrix(source, matrix)
    names = column_names(source, matrix.shape[1])
    chosen, columns = choose_columns(source, names, target, features)
    values = matrix[:, [chosen]].toarray() if issparse(matrix) else matrix[:, chosen]
    table = table_from_pair(source, matrix[:, columns], values, [names[i] for i in columns], names[chosen])
    return replace(table, float_target=False)


def table_from_pair(
    source: object,
    matrix: Any,
    values: Any,
    names: list[str] | None = None,
    target_name: str = "y",
    *,
    target: Column | None = None,
    features: Sequence[Column] | None = None,
) -> Table:
    """A table whose target, `values`, comes apart from its features. These may be images."""
    refuse_masked(f"{source}, {target_name!r}", values)
    refuse_masked(source, matrix)
    if not issparse(matrix):
        matrix = np.asarray(matrix)
    image_shape = None
    if matrix.ndim > 2 and matrix.size:
        matrix, image_shape = matrix.reshape(len(matrix), -1), matrix.shape[1:]
    matrix, values = _as_matrix(source, matrix), np.asarray(values)
    float_target = values.dtype.kind == "f"
    names = names or column_names(source, matrix.shape[1])
    rows = matrix.shape[0]
    if values.shape not in ((rows,), (rows, 1)):
        raise InputError(f"{source} has {rows} rows, but a target of shape {values.shape}. Give one for each row.")
    if target not in (None, target_name, -1):
        raise InputError(f"objective.target: {source} has its own target, {target_name!r}. Remove the key.")
    if features is not None:
        _, columns = choose_columns(source, [*names, target_name], None, features)
        matrix, names, image_shape = matrix[:, columns], [names[column] for column in columns], None

    labels = None
    if cells := _text_cells(source, values, target_name):
        values, labels = number_labels(cells)
    values = _finite(source, values.reshape(rows, 1), [target_name]).ravel()
    matrix = _finite(source, matrix, names)
    return Table(matrix, values, names, target_name, labels, image_shape=image_shape, float_target=float_target)


def _text_cells(source: object, target: np.ndarray, name: str) -> list[str]:
    """Each row's label if the target holds text, and an empty list if it does not."""
    if target.dtype.kind not in "OUS":
        return []
    cells = [c.decode(errors="backslashreplace") if isinstance(c, bytes) else c for c in target.ravel().tolist()]
    if not any(isinstance(cell, str) for cell in cells):
        return []
    for row, cell in enumerate(cells):
        if not isinstance(cell, str) or cell.strip().lower() in MISSING:
            raise _bad_cell(source, row, name, cell, "a label")
    return cells


def _as_matrix(source: object, matrix: Any) -> Any:
    refuse_masked(source, matrix)
    matrix = csr_array(matrix) if issparse(matrix) else np.asarray(matrix)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"{source} has shape {matrix.shape}. Give a matrix with a row for each sample.")
    return matrix


def _finite(source: object, matrix: Any, names: list[str]) -> Any:
    """The matrix as float64, in C order or canonical CSR form."""
    if matrix.dtype.kind == "O":
        for (row, column), cell in np.ndenumerate(matrix):
            if not isinstance(cell, int | float | np.integer | np.floating | np.bool_):
                raise _bad_cell(source, row, names[column], cell)
    elif matrix.dtype.kind not in "biuf":
        raise InputError(f"{source}: {names[0]!r} has type {matrix.dtype}. Convert it to real numbers.")
    if issparse(matrix):
        matrix = matrix.astype(np.float64)  # a copy, so that the user's matrix stays as it was
        matrix.sum_duplicates()
        if not (finite := np.isfinite(matrix.data)).all():
            entries, first = matrix.tocoo(), finite.argmin()
            raise _bad_cell(source, entries.row[first], names[entries.col[first]], float(entries.data[first]))
        return matrix
    matrix = np.ascontiguousarray(matrix, np.float64)
    if not (finite := np.isfinite(matrix)).all():
        row, column = divmod(int(finite.argmin()), matrix.shape[1])
        raise _bad_cell(source, row, names[column], float(matrix[row, column]))
    return matrix


def _bad_cell(source: object, row: int, column: str, cell: object, kind: str = "a finite number") -> InputError:
    return InputError(
        f"{source}, row {row} (from 0), {column!r}: {cell!r} is not {kind}. "
        "Correct it, remove the row, or choose other columns with objective.target and objective.features."
    )
