"""L x on a graph that links particles by distance, found anew at every step."""

from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.discovery import Discovery
from distlangevin.comm.ledger import EDGE_MESSAGES
from distlangevin.engine.block import Block
from distlangevin.engine.cells import Cells, empty_cells, nearby, sort_into_cells, squared_distance, squared_limits
from distlangevin.engine.coupling.network import Network
from distlangevin.engine.coupling.stored import pull
from distlangevin.graphs.graph import Radius
from distlangevin.jit.bind import LAST, STEP, Call, Constant, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, load, store, width
from distlangevin.jit.program import Tiles
from distlangevin.jit.views import View, aligned, rows, whole

UNROLLED_DIMS = 4


class Kernel(NamedTuple):
    limits: Floats  # squared radii
    values: Floats
    scale: float
    by_row: int  # divide each row by values[0] plus its sum


def radius_network(block: Block, graph: Radius) -> Network:
    outs = tuple(aligned(block.count, block.job.dim) for _ in block.sent)
    network = Network([], [], [], tuple(map(rows, outs)))
    if block.layout.peers:
        network.receive = [bind(_Pool(block, graph, outs), STEP)]
    elif block.count:
        search = _search(block, graph, block.sent, np.arange(block.count, dtype=np.uint32), outs)
        network.receive = [Tiles([search], 0, block.count, block.count)]
    return network


def _search(block: Block, graph: Radius, fields: tuple[View, ...], order: Integers, outs: tuple[Floats, ...]) -> Call:
    """Couples the first `last` rows of the fields. `order` lists those rows by particle number."""
    dim, capacity = block.job.dim, len(order)
    scale = graph.strength / (graph.nodes if graph.normalize == "nodes" else 1)
    weights = Kernel(squared_limits(graph.radii), graph.values, scale, int(graph.normalize == "row"))
    cells, placed = empty_cells(capacity, graph.radii[-1]), tuple(aligned(capacity, dim) for _ in fields)
    found = np.zeros(capacity + 1, np.uint32), np.zeros(capacity + 1)
    shape = covering(dim), Constant(dim) if dim <= UNROLLED_DIMS else dim
    return bind(_couple, *shape, weights, cells, fields, order, LAST, placed, *found, outs, block.channel.ledger.work)


class _Pool:
    """A rank's own states beside the ghosts of the moment, in buffers that grow when they must."""

    def __init__(self, block: Block, graph: Radius, outs: tuple[Floats, ...]) -> None:
        self.block, self.graph, self.outs = block, graph, outs
        layout = block.layout
        self.discover = Discovery(block.channel, layout.peers, layout.ids, block.sent, graph.radii[-1])
        self._allocate(block.count)

    def _allocate(self, needed: int) -> None:
        capacity = min(needed + needed // 4, self.graph.nodes)
        self.fields = tuple(whole(aligned(capacity, self.block.job.dim)) for _ in self.outs)
        self.order = np.zeros(capacity, np.uint32)
        self.search = _search(self.block, self.graph, self.fields, self.order, self.outs)

    def __call__(self, step: int) -> None:
        ghosts, owned = self.discover(step), self.block.count
        held = owned + len(ghosts)
        if held > len(self.order):
            self._allocate(held)
        for number, (pool, own) in enumerate(zip(self.fields, self.block.sent, strict=True)):
            pool.even[:owned], pool.even[owned:held] = own.at(step), ghosts["fields"][:, number]
        self.order[:held] = np.concatenate([self.block.layout.ids, ghosts["id"]]).argsort(kind="stable")
        self.search(step, 0, held)


@kernel
def _neighbours(
    dim: int, weights: Kernel, cells: Cells, runs: int, points: Floats, i: int, near: Integers, found: Floats
) -> Any:
    """List the points within reach of point i, itself among them, with their squared distances."""
    count, reach = np.uint64(0), weights.limits[-1]
    for run in range(runs):
        for j in range(cells.starts[cells.runs[run, 0]], cells.starts[cells.runs[run, 1]]):
            squared = squared_distance(points, i, j, dim)
            near[count], found[count] = j, squared
            count += np.uint64(squared <= reach)  # a branch here would be mispredicted half the time
    return np.int64(count)


@kernel
def _weigh(weights: Kernel, count: int, found: Floats) -> tuple[int, float]:
    """Turn squared distances into weights. Returns how many are not 0, and their sum."""
    linked, weight_sum = 0, 0.0
    for k in range(count):
        piece = np.uint64(0)
        for limit in weights.limits[:-1]:
            piece += np.uint64(found[k] > limit)
        found[k] = weights.values[piece]
        linked, weight_sum = linked + (found[k] != 0), weight_sum + found[k]
    return linked, weight_sum


@kernel
def _couple(
    zero: Any,
    dim: int,
    weights: Kernel,
    cells: Cells,
    fields: Any,
    order: Integers,
    held: int,
    placed: Any,
    near: Integers,
    found: Floats,
    outs: Any,
    work: Integers,
) -> None:
    cell_count = sort_into_cells(cells, fields[0], dim, order[:held])
    for number in range(len(fields)):
        for column in range(0, dim, width(zero)):
            for i in range(held):
                store(load(zero, fields[number], cells.members[i], column), placed[number], i, column)
    for cell in range(cell_count):
        runs = nearby(cells, cell) if cells.starts[cell] < cells.starts[cell + 1] else 0
        for i in range(cells.starts[cell], cells.starts[cell + 1]):
            row = cells.members[i]
            if row >= len(outs[0]):
                continue
            count = _neighbours(dim, weights, cells, runs, placed[0], i, near, found)
            # A particle finds itself: that is no message, but it is the values[0] that "row" divides by.
            linked, weight_sum = _weigh(weights, count, found)
            work[EDGE_MESSAGES] += max(linked - (weights.values[0] != 0), 0)
            scale = weights.scale / weight_sum if weights.by_row and weight_sum > 0 else weights.scale
            for number in range(len(fields)):
                for column in range(0, dim, width(zero)):
                    result = pull(zero, placed[number], i, column, 0, count, near, found)
                    store(scale * result, outs[number], row, column)
