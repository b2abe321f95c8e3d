"""The calls of one pass over a range of particles, and the buffers that hold its values."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from distlangevin.engine.block import Block
from distlangevin.engine.calls import call_for
from distlangevin.engine.fusion import fused_loop
from distlangevin.engine.phases import GIVEN, groups, is_pointwise
from distlangevin.jit.bind import Call
from distlangevin.jit.views import View, scratch
from distlangevin.tracing.nodes import SHARED, Kind, Node, ancestors


class Pool:
    """Buffers by their number of columns. Reusing them keeps a tile in the cache, and a long step's memory small."""

    def __init__(self, make: Callable[[int], View]) -> None:
        self.make = make
        self.made: dict[int, list[View]] = defaultdict(list)
        self.free: dict[int, list[View]] = defaultdict(list)

    def take(self, columns: int) -> View:
        if self.free[columns]:
            return self.free[columns].pop()
        self.made[columns].append(self.make(columns))
        return self.made[columns][-1]

    def give_back(self, view: View) -> None:
        columns = next(columns for columns, views in self.made.items() if any(each is view for each in views))
        self.free[columns].append(view)

    def reset(self) -> None:
        self.free = defaultdict(list, {columns: views[::-1] for columns, views in self.made.items()})


def function_calls(block: Block, argument: Node, result: Node, x: View, out: View) -> list[Call]:
    """The calls that apply a traced function of the user's to a tile of x. `out` has room for the longest tile."""
    nodes, pool = ancestors([result]), Pool(lambda columns: scratch(len(out.even), columns, dtype=block.dtype))
    sources = {node: node.detail for node in nodes if node.kind in (Kind.CONSTANT, Kind.ROW)}
    computed = [node for node in nodes if node.width != SHARED and node.kind not in GIVEN]
    return pass_calls(block, computed, sources | {argument: x}, [(result, out)], None, pool)


def pass_calls(
    block: Block,
    nodes: list[Node],
    sources: Mapping[Node, Any],
    stores: Sequence[tuple[Node, View]],
    couple: Callable[[Node, View], Call] | None,
    pool: Pool,
) -> list[Call]:
    """The calls that compute some nodes on a tile, and at the end write `stores`.

    `sources` has the values from before the pass, and a place for each of its nodes that must outlast it.
    """
    pool.reset()
    sequence, dim = list(groups(nodes)), block.job.dim
    last_use = {each: place for place, group in enumerate(sequence) for node in group for each in node.inputs}
    last_use |= {node: len(sequence) - 1 for node, _ in stores}
    temporary: dict[Node, View] = {}

    def source_of(node: Node) -> Any:
        return temporary[node] if node in temporary else sources[node]

    calls = []
    for place, group in enumerate(sequence):
        is_last = place == len(sequence) - 1
        is_loop = is_last or is_pointwise(group[0])
        results = [node for node in group if node in sources or last_use.get(node, place) > place]
        temporary |= {node: pool.take(node.columns(dim)) for node in results if node not in sources}
        if is_loop:
            if writes := [(node, source_of(node)) for node in results] + list(stores if is_last else []):
                calls.append(fused_loop(group, source_of, writes, dim, block.dtype.name))
        elif group[0].kind is Kind.EXCHANGE:
            assert couple is not None
            calls.append(couple(group[0], source_of(group[0])))
        else:
            calls.append(call_for(block, group, [*map(source_of, group[0].inputs)], [*map(source_of, group)]))
        for node in [node for node in temporary if last_use[node] == place]:
            pool.give_back(temporary.pop(node))
    return calls
