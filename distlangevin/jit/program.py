"""Lists of bound calls that run without returning to Python."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Integers
from distlangevin.jit.bind import STEP, Addresses, Call, bind
from distlangevin.jit.intrinsics import call_for_int
from distlangevin.jit.kernel import kernel

TILE_NUMBERS = 1024  # per array, so that a tile's arrays stay in the first-level cache together
PYTHON_TILE_NUMBERS = 32768  # Python's overhead per call outweighs the cache
FEWEST_TILE_ROWS = 32  # a matrix product needs rows to pay for reading its matrix


class Tiles(NamedTuple):
    """Calls that run in turn on each tile of the rows from `first` to `last`."""

    calls: Sequence[Call]
    first: int
    last: int
    size: int


Stage = Call | Tiles


def tile_rows(dim: int, compiled: bool = True) -> int:
    numbers = TILE_NUMBERS if compiled else PYTHON_TILE_NUMBERS
    return max(FEWEST_TILE_ROWS, numbers // dim // 8 * 8)


def program(stages: Iterable[Stage]) -> Call:
    """One call that runs stages in order. The first status other than 0 ends it, and is returned."""
    passes: list[Tiles] = []
    for is_call, group in groupby(stages, lambda stage: isinstance(stage, Call)):
        run: list[Any] = list(group)
        passes += [Tiles(run, 0, 1, 1)] if is_call else run
    table = [
        (*call.addresses, len(tiles.calls), tiles.first, tiles.last, tiles.size)
        for tiles in passes
        for call in tiles.calls
    ]
    bound = bind(execute, np.array(table, np.int64).reshape(-1, 6), STEP)
    return replace(bound, arguments=(*bound.arguments, passes))


@kernel
def invoke(addresses: Addresses, step: int, first: int, last: int) -> int:
    """Make a bound call from compiled code."""
    return call_for_int(addresses[0], (addresses[1], step, first, last))


def address_table(calls: Iterable[Call]) -> Integers:
    """What `invoke_each` takes. The caller must keep the calls alive for as long as it is used."""
    return np.array([call.addresses for call in calls], np.int64).reshape(-1, 2)


@kernel
def invoke_each(table: Integers, step: int, first: int, last: int) -> int:
    """Make some calls in turn. The first status other than 0 ends that, and is returned."""
    for call in range(len(table)):
        status = invoke((table[call, 0], table[call, 1]), step, first, last)
        if status != 0:
            return status
    return 0


@kernel
def execute(table: Integers, step: int) -> int:
    line = 0
    while line < len(table):
        calls, first, last, size = table[line, 2], table[line, 3], table[line, 4], table[line, 5]
        while first < last:  # A range with a stride would cost a division, which shows in a small step.
            status = invoke_each(table[line : line + calls], step, first, min(first + size, last))
            if status != 0:
                return status
            first += size
        line += calls
    return 0
