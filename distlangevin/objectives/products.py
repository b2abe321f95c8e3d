"""The two products of a regression, A x and A' s, for a chunk of rows of a dense or sparse table.

Each comes as a kernel and its arrays: `dot(*arrays, rows, x, i, out)`, `add(*arrays, rows, slopes, out, i)`.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, fma, load, prefetch, store, total, width

CHUNK = 1024  # rows at a time, so that they are still in the cache for the second product
DENSE_CHUNK_NUMBERS = 2048
LONG_COLUMN = 16  # entries in a chunk, on average, from which reading by column is faster
ONE, TWO, THREE, FOUR = map(np.uint64, (1, 2, 3, 4))  # unsigned indices spare the check for negative ones

Product = tuple[Any, tuple[Any, ...]]


def chunk_rows(features: Floats | csr_array) -> int:
    return max(8, DENSE_CHUNK_NUMBERS // features.shape[1] // 8 * 8) if isinstance(features, np.ndarray) else CHUNK


def by_rows(features: Floats | csr_array) -> tuple[Product, Product]:
    """Both products, for any choice of rows."""
    if isinstance(features, np.ndarray):
        dense = covering(features.shape[1], 32), features
        return (_dense_dot, dense), (_dense_add, dense)
    columns = features.indices.astype(np.uint16 if features.shape[1] <= 1 << 16 else np.uint32)
    sparse = features.indptr.astype(np.uint64), columns, _unless_ones(features.data)
    return (_sparse_dot, sparse), (_sparse_add, sparse)


def has_long_columns(features: Floats | csr_array, shard_rows: float) -> bool:
    if isinstance(features, np.ndarray):
        return False
    density = features.nnz / features.shape[0] / features.shape[1]
    return bool(density * min(shard_rows, CHUNK) >= LONG_COLUMN)


def by_columns(features: csr_array, firsts: Integers) -> Product:
    """A' s for whole chunks of the shards that start at the rows `firsts`. It sums where by rows it would store."""
    rows, starts = np.arange(features.shape[0]), np.union1d(firsts, [0])
    offsets = (rows - starts[np.searchsorted(starts, rows, "right") - 1]) % CHUNK
    lengths, dim = np.diff(features.indptr), features.shape[1]
    keys = (rows - offsets).repeat(lengths) * dim + features.indices  # the chunk's first row, and the column
    order = np.argsort(keys, kind="stable")
    lines, line_starts = np.unique(keys[order], return_index=True)
    chunk_lines = np.searchsorted(lines, np.arange(len(rows) + 1) * dim).astype(np.uint64)
    entries = offsets.astype(np.uint16).repeat(lengths)[order], _unless_ones(features.data[order])
    line_starts = np.append(line_starts, len(keys)).astype(np.uint64)
    return _column_add, (chunk_lines, (lines % dim).astype(np.uint32), line_starts, *entries)


def _unless_ones(values: Floats) -> Floats | None:
    return None if (values == 1).all() else values  # one-hot data needs no multiplications


@kernel
def _term(indices: Integers, values: Floats | None, entry: Any, vector: Floats) -> float:
    return vector[indices[entry]] if values is None else values[entry] * vector[indices[entry]]


@kernel
def _sparse_line(indices: Integers, values: Floats | None, entry: Any, end: Any, vector: Floats) -> float:
    """A sparse row or column times a vector, in four sums that need not wait for each other."""
    a = b = c = d = 0.0
    while entry + THREE < end:
        a, b = a + _term(indices, values, entry, vector), b + _term(indices, values, entry + ONE, vector)
        c, d = (c + _term(indices, values, entry + TWO, vector), d + _term(indices, values, entry + THREE, vector))
        entry += FOUR
    if entry + ONE < end:
        a, b = a + _term(indices, values, entry, vector), b + _term(indices, values, entry + ONE, vector)
        entry += TWO
    if entry < end:
        c += _term(indices, values, entry, vector)
    return (a + b) + (c + d)


@kernel
def _dense_dot(zero: Any, features: Floats, rows: Integers, x: Floats, i: int, out: Floats) -> None:
    for k in range(len(rows)):
        products = zero
        for a in range(0, features.shape[1], width(zero)):
            prefetch(zero, features, rows[k] + len(rows), a)  # for the next chunk
            products = fma(load(zero, features, rows[k], a), load(zero, x, i, a), products)
        out[k] = total(products)


@kernel
def _dense_add(zero: Any, features: Floats, rows: Integers, slopes: Floats, out: Floats, i: int) -> None:
    for a in range(0, features.shape[1], width(zero)):
        gradient = zero
        for k in range(len(rows)):
            gradient = fma(slopes[k], load(zero, features, rows[k], a), gradient)
        store(load(zero, out, i, a) + gradient, out, i, a)


@kernel
def _sparse_dot(
    starts: Integers, columns: Integers, values: Floats | None, rows: Integers, x: Floats, i: int, out: Floats
) -> None:
    point = x[i]
    for k in range(len(rows)):
        out[k] = _sparse_line(columns, values, starts[rows[k]], starts[rows[k] + ONE], point)


@kernel
def _sparse_add(
    starts: Integers, columns: Integers, values: Floats | None, rows: Integers, slopes: Floats, out: Floats, i: int
) -> None:
    gradient = out[i]
    for k in range(len(rows)):
        slope = slopes[k]
        for entry in range(starts[rows[k]], starts[rows[k] + ONE]):
            gradient[columns[entry]] += slope if values is None else values[entry] * slope


@kernel
def _column_add(
    chunk_lines: Integers,
    columns: Integers,
    starts: Integers,
    offsets: Integers,
    values: Floats | None,
    rows: Integers,
    slopes: Floats,
    out: Floats,
    i: int,
) -> None:
    for line in range(chunk_lines[rows[0]], chunk_lines[rows[0] + ONE]):
        out[i, columns[line]] += _sparse_line(offsets, values, starts[line], starts[line + ONE], slopes)
