"""Passes that cut long states along their coordinates, because a tile of whole rows would not fit the cache.

A segment is a range of places in a block's rows, laid end to end. It never crosses from one row to the next.
"""

from collections.abc import Sequence
from dataclasses import replace

from distlangevin.arrays import Integers
from distlangevin.engine.phases import is_pointwise
from distlangevin.jit.bind import FIRST, LAST, STEP, Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import address_table, invoke_each
from distlangevin.jit.views import View
from distlangevin.tracing.nodes import SHARED, VECTOR, Kind, Node

LONG_DIM = 2048
SEGMENT_BYTES = 4096


def can_be_cut(nodes: Sequence[Node], outputs: Sequence[Node]) -> bool:
    """Whether some nodes, and the values that are stored at the end, treat each coordinate by itself."""
    if not all(node.kind is Kind.EXCHANGE or is_pointwise(node) for node in nodes):
        return False
    values = [*nodes, *outputs, *(each for node in nodes for each in node.inputs)]
    return all(value.width in (SHARED, VECTOR) and value.kind is not Kind.ROW for value in values)


def end_to_end(view: View) -> View:
    """A view of a tile's rows as one of a segment: a column with an entry for each of its places."""
    even = view.even.reshape(-1, 1)
    odd = even if view.odd is view.even else view.odd.reshape(-1, 1)
    return replace(view, even=even, odd=odd, origin=(view.origin or 0) * view.dim, wraps=view.origin is None)


def in_segments(calls: Sequence[Call], dim: int, length: int) -> Call:
    """Make some calls on each segment of a tile."""
    bound = bind(_sweep, address_table(calls), FIRST, LAST, dim, length, STEP)
    return replace(bound, arguments=(*bound.arguments, calls))


@kernel
def _sweep(table: Integers, first: int, last: int, dim: int, length: int, step: int) -> int:
    # The rows go through the coordinates together, so that neighbours find each other's segments in the cache.
    for column in range(0, dim, length):
        for row in range(first, last):
            status = invoke_each(table, step, row * dim + column, row * dim + min(column + length, dim))
            if status != 0:
                return status
    return 0
