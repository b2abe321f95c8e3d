"""The link of a graph that joins particles by distance. Its edges are found anew at every round."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.discovery import Discovery
from distlangevin.comm.ledger import EDGE_BYTES, EDGE_MESSAGES
from distlangevin.engine.block import Block
from distlangevin.engine.cells import Cells, empty_cells, nearby, sort_into_cells, squared_distance, squared_limits
from distlangevin.engine.link.gate import Failures, is_up
from distlangevin.engine.link.link import Carried, Link, Message, Round, row_bytes
from distlangevin.engine.link.pair import Pairs, compute_forces, gather_differences, pairs_for, sum_forces
from distlangevin.engine.link.stored import pull
from distlangevin.graphs.graph import Radius
from distlangevin.jit.bind import LAST, STEP, Call, Constant, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, load, store, width
from distlangevin.jit.program import Stage, Tiles
from distlangevin.jit.views import View, aligned, copy_rows, rows, whole

UNROLLED_DIMS = 4


class DistanceWeights(NamedTuple):
    """The weight of a pair as a function of its distance."""

    limits: Floats  # squared radii
    values: Floats
    scale: float
    by_row: int  # divide each row by values[0] plus its sum


class RadiusLink(Link):
    """The positions find the edges, so they travel in every round, whatever else does."""

    def __init__(self, block: Block, graph: Radius) -> None:
        super().__init__(block, block.layout.halo, None)
        self.graph = graph

    def round(self, messages: Sequence[Message]) -> Round:
        block = self.block
        fields = {"x": block.x} | {message.name: message.values for message in messages}
        outs = {name: aligned(block.count, field.dim) for name, field in fields.items()}
        arrays = tuple(fields.values()), tuple(outs.values())
        receive: list[Stage] = []
        if block.layout.peers:
            receive = [bind(_Pool(block, self.graph, *arrays), STEP)]
        elif block.count:
            search = _search(block, self.graph, *arrays, block.layout.ids, np.arange(block.count, dtype=np.uint32))
            receive = [Tiles([search], 0, block.count, block.count)]

        def couple(message: Message, _: object, out: View) -> Call:
            return bind(copy_rows, rows(outs[message.name]), out)

        return Round(self.count_round(), receive, couple, takes_segments=False, carried=Carried(row_bytes(arrays[0])))


def _search(
    block: Block, graph: Radius, fields: tuple[View, ...], outs: tuple[Floats, ...], ids: Integers, order: Integers
) -> Call:
    """Couples the first `last` rows of the fields. `ids` has their particles, and `order` lists them by particle."""
    job, dim, capacity = block.job, block.job.dim, len(order)
    scale = graph.strength / (graph.nodes if graph.normalize == "nodes" else 1)
    weights = DistanceWeights(squared_limits(graph.radii), graph.values, scale, int(graph.normalize == "row"))
    cells, placed = empty_cells(capacity, graph.radii[-1]), tuple(aligned(capacity, field.dim) for field in fields)
    found = np.zeros(capacity + 1, np.uint32), np.zeros(capacity + 1)
    zero = covering(dim)
    zero = zero._replace(ragged=any(field.dim % zero.width for field in fields))
    shape = zero, Constant(dim) if dim <= UNROLLED_DIMS else dim
    gate = Failures.of(job) if job.communication.drop else None, STEP, ids
    counting = row_bytes(fields), block.channel.ledger.work
    pairs = None if job.force is None else pairs_for(block, capacity)
    return bind(_couple, *shape, weights, pairs, *gate, cells, fields, order, LAST, placed, *found, outs, *counting)


class _Pool:
    """A rank's own states beside the ghosts of the moment, in buffers that grow when they must."""

    def __init__(self, block: Block, graph: Radius, own: tuple[View, ...], outs: tuple[Floats, ...]) -> None:
        self.block, self.graph, self.own, self.outs = block, graph, own, outs
        self.discover = Discovery(block.channel, block.layout.peers, block.layout.ids, own, graph.radii[-1])
        self._allocate(block.count)

    def _allocate(self, needed: int) -> None:
        capacity = min(needed + needed // 4, self.graph.nodes)
        self.fields = tuple(whole(self.block.array(capacity, field.dim)) for field in self.own)
        self.ids, self.order = np.zeros((2, capacity), np.uint32)
        self.ids[: self.block.count] = self.block.layout.ids
        self.search = _search(self.block, self.graph, self.fields, self.outs, self.ids, self.order)

    def __call__(self, step: int) -> None:
        ghosts, owned = self.discover(step), self.block.count
        held = owned + len(ghosts)
        if held > len(self.order):
            self._allocate(held)
        for number, (pool, own) in enumerate(zip(self.fields, self.own, strict=True)):
            pool.even[:owned], pool.even[owned:held] = own.at(step), ghosts[str(number)]
        self.ids[owned:held] = ghosts["id"]
        self.order[:held] = self.ids[:held].argsort(kind="stable")
        self.search(step, 0, held)


@kernel
def _neighbours(
    dim: int, weights: DistanceWeights, cells: Cells, runs: int, points: Floats, i: int, near: Integers, found: Floats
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
def _weigh(weights: DistanceWeights, count: int, found: Floats) -> tuple[int, float]:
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
def _pulls(
    zero: Any,
    pairs: Pairs | None,
    placed: Any,
    i: int,
    count: int,
    near: Integers,
    weights: Floats,
    scale: float,
    outs: Any,
    row: int,
) -> int:
    """Fill a row of each of `outs` with the pull on point i of its `count` neighbours."""
    status = 0
    if pairs is None:
        for number in range(len(placed)):
            for column in range(0, placed[number].shape[1], width(zero)):
                store(scale * pull(zero, placed[number], i, column, 0, count, near, weights), outs[number], row, column)
    else:
        gather_differences(zero, pairs, 0, placed[0], i, 0, count, near)
        status = compute_forces(pairs, count)
        for column in range(0, placed[0].shape[1], width(zero)):
            store(scale * sum_forces(zero, pairs, 0, column, 0, count, weights), outs[0], row, column)
    return status


@kernel
def _couple(
    zero: Any,
    dim: int,
    weights: DistanceWeights,
    pairs: Pairs | None,
    failures: Failures | None,
    step: int,
    ids: Integers,
    cells: Cells,
    fields: Any,
    order: Integers,
    held: int,
    placed: Any,
    near: Integers,
    found: Floats,
    outs: Any,
    size: int,
    work: Integers,
) -> int:
    cell_count, arcs = sort_into_cells(cells, fields[0], dim, order[:held]), 0
    for number in range(len(fields)):
        for column in range(0, placed[number].shape[1], width(zero)):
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
            if failures is not None:
                for k in range(count):
                    own, other = ids[row], ids[cells.members[near[k]]]
                    if other != own and found[k] != 0 and not is_up(failures, step, min(own, other), max(own, other)):
                        found[k], linked = 0.0, linked - 1
            arcs += max(linked - (weights.values[0] != 0), 0)
            scale = weights.scale / weight_sum if weights.by_row and weight_sum > 0 else weights.scale
            status = _pulls(zero, pairs, placed, i, count, near, found, scale, outs, row)
            if status != 0:
                return status
    work[EDGE_MESSAGES] += arcs
    work[EDGE_BYTES] += arcs * size
    return 0
