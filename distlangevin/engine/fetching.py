"""Fetching a tile's rows from memory while its noise is drawn, for lattices that outgrow the cache."""

from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.engine.block import Block
from distlangevin.engine.layout import Rows, Stored
from distlangevin.jit.bind import FIRST, STEP, Addresses, Call, bind
from distlangevin.jit.intrinsics import flat
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, prefetch, width
from distlangevin.jit.program import invoke
from distlangevin.jit.views import CACHE_LINE, View, scratch
from distlangevin.noise import Stream, noise

CACHED_NUMBERS = 500_000  # in a field; smaller ones stay in the last-level cache
BURST_NUMBERS = 128  # the processor stalls if asked for many more at once


def _streamed_rows(block: Block) -> Rows | None:
    """The block's arcs, if it is large and consecutive rows mostly listen to consecutive rows."""
    graph = block.layout.graph
    is_large = block.count * block.job.dim >= CACHED_NUMBERS
    return graph.rows if is_large and isinstance(graph, Stored) and graph.rows.has_runs() else None


def fetching_noise(block: Block, seed: int, z: View) -> Call | None:
    """Fill z in bursts. Before each, ask for the rows to be written, and for the farthest neighbours.

    None if that would not help.
    """
    vectors = {name: block.fields[name] for name in block.trace.vectors}
    read = tuple(field for name, field in vectors.items() if name in block.sent)
    if not read or z.dim != block.job.dim or (rows := _streamed_rows(block)) is None:
        return None
    written = tuple(field.following for field in vectors.values())
    burst = scratch(max(1, BURST_NUMBERS // z.dim), z.dim, dtype=block.dtype)
    draw = noise(seed, Stream.DYNAMICS, block.layout.ids, len(burst.even), burst)
    zero = covering(CACHE_LINE // block.dtype.itemsize)
    return bind(_in_bursts, zero, rows.starts, rows.columns, read, written, draw, burst.even, STEP, FIRST, z)


@kernel
def _in_bursts(
    zero: Any,
    starts: Integers,
    columns: Integers,
    read: Any,
    written: Any,
    draw: Addresses,
    burst: Floats,
    step: int,
    first: int,
    z: Floats,
) -> None:
    for start in range(0, len(z), len(burst)):
        row, target = first + start, flat(z[start : start + len(burst)])
        for field in written:
            _fetch(zero, field, row, len(target))
        for field in read:
            _fetch(zero, field, columns[np.int64(starts[row + 1]) - 1], len(target))
        invoke(draw, step, row, first + min(start + len(burst), len(z)))
        for k in range(len(target)):
            target[k] = flat(burst)[k]


@kernel
def _fetch(zero: Any, field: Floats, row: int, numbers: int) -> None:
    for offset in range(0, numbers, width(zero)):
        prefetch(zero, field, row, offset)
