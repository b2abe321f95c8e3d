"""Fetching a tile's rows from memory while its noise is drawn, for lattices that outgrow the cache."""

from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.engine.layout import Layout, Rows, Stored
from distlangevin.jit.bind import FIRST, LAST, Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, prefetch, width
from distlangevin.jit.views import CACHE_LINE, View

CACHED_NUMBERS = 500_000  # in a field; smaller ones stay in the last-level cache
BURST_NUMBERS = 256  # in a tile; the processor stalls if asked for many more at once
WIDEST_ROW = 128  # past this, a matrix product loses more by short tiles than is gained
SAMPLE_ROWS = 10_000


def streamed_rows(layout: Layout, dim: int) -> Rows | None:
    """The block's arcs, if it is large and consecutive rows mostly listen to consecutive rows."""
    graph = layout.graph
    if not isinstance(graph, Stored) or not len(graph.rows.columns):
        return None
    if len(layout.ids) * dim < CACHED_NUMBERS or dim > WIDEST_ROW:
        return None
    farthest = graph.rows.columns[graph.rows.starts[1:SAMPLE_ROWS].astype(np.int64) - 1]
    return graph.rows if np.count_nonzero(np.diff(farthest) == 1) > 0.75 * len(farthest) else None


def burst_rows(dim: int) -> int:
    return max(1, BURST_NUMBERS // dim // 4) * 4  # products take four rows at a time


def fetch(rows: Rows, sent: tuple[View, ...], kept: tuple[View, ...]) -> Call:
    """Ask for what no earlier tile has touched: the rows to write, and the farthest neighbours."""
    written = (*(field.following for field in sent), *kept)
    return bind(_fetch, covering(CACHE_LINE // 8), rows.starts, rows.columns, sent, written, FIRST, LAST)


@kernel
def _fetch(zero: Any, starts: Integers, columns: Integers, read: Any, written: Any, first: int, last: int) -> None:
    for field in written:
        _fetch_rows(zero, field, first, last - first)
    for field in read:
        _fetch_rows(zero, field, columns[np.int64(starts[first + 1]) - 1], last - first)


@kernel
def _fetch_rows(zero: Any, field: Floats, first: int, count: int) -> None:
    for offset in range(0, count * field.shape[1], width(zero)):
        prefetch(zero, field, first, offset)
