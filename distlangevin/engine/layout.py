"""Root cuts the graph into the pieces that ranks hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.halo import Halo, halo_of
from distlangevin.graphs.graph import Complete, Graph, Radius, Scheduled, Static

NONE = np.zeros(0, np.uint32)


class Rows(NamedTuple):
    """Row i listens to columns[starts[i] : starts[i + 1]], in order of particle number on every rank."""

    starts: Integers
    columns: Integers
    weights: Floats | None  # None if all are 1
    scale: float  # multiplies them


class Audience(NamedTuple):
    """The arcs along which other ranks' particles listen to ours."""

    slots: Integers
    listeners: Integers
    layers: Integers


@dataclass(frozen=True)
class Stored:
    """A rank's rows of a graph whose edges are stored."""

    rows: Rows
    layers: Integers | None  # of each arc
    schedule: Scheduled | None  # its layers are left empty
    audience: Audience


@dataclass(frozen=True)
class Layout:
    ids: Integers  # the particles owned. Those that listen to no ghost come first
    interior: int  # how many those are
    ghosts: Integers
    halo: Halo
    graph: Stored | Complete | Radius
    peers: list[int]  # on a complete or radius graph, the other ranks that own particles


def layouts(graph: Graph, owners: Integers, ranks: int, aggregate: bool = False) -> Iterator[Layout]:
    """Each rank's layout in turn, so that root need not hold them all."""
    by_rank = np.argsort(owners, kind="stable").astype(np.uint32)
    members = np.split(by_rank, np.bincount(owners, minlength=ranks).cumsum()[:-1])
    if isinstance(graph, Static | Scheduled):
        yield from _cut(graph, owners, members)
        return
    for rank, ids in enumerate(members):
        peers = [peer for peer in range(ranks) if peer != rank and len(members[peer]) and len(ids)]
        if isinstance(graph, Radius):
            yield Layout(ids, 0, NONE, halo_of(len(ids), NONE, NONE, NONE), graph, peers)
        elif aggregate:  # the rows that cross are sums, one for each rank
            others = np.array(peers, int)
            yield Layout(ids, 0, NONE, halo_of(1, 0 * others, others, others), graph, peers)
        else:
            ghosts = np.concatenate([NONE, *(members[peer] for peer in peers)])
            slots = np.tile(np.arange(len(ids)), len(peers))
            halo = halo_of(len(ids), slots, np.repeat(peers, len(ids)), owners[ghosts])
            yield Layout(ids, 0, ghosts, halo, graph, peers)


def _arcs(graph: Static | Scheduled) -> tuple[Rows, Integers | None]:
    """All arcs, and for a schedule the layer of each."""
    if isinstance(graph, Static):
        starts, columns, weights, layers = (graph.adjacency.indptr, graph.adjacency.indices, graph.adjacency.data, None)
    else:
        parts = [layer.tocoo() for layer in graph.layers]
        heads, columns, weights = (np.concatenate([getattr(p, name) for p in parts]) for name in ("row", "col", "data"))
        order = np.lexsort((columns, heads))
        layers = np.repeat(np.arange(len(parts), dtype=np.uint32), [part.nnz for part in parts])[order]
        starts, columns, weights = (
            np.searchsorted(heads[order], np.arange(graph.nodes + 1)),
            columns[order],
            weights[order],
        )
    starts, columns = starts.astype(np.uint32), columns.astype(np.int32, copy=False).view(np.uint32)
    if len(weights) and weights.min() == weights.max():
        return Rows(starts, columns, None, float(weights[0])), layers
    return Rows(starts, columns, weights, 1.0), layers


def _cut(graph: Static | Scheduled, owners: Integers, members: Sequence[Integers]) -> Iterator[Layout]:
    arcs, layers = _arcs(graph)
    schedule = None
    if isinstance(graph, Scheduled):
        schedule = replace(graph, layers=(csr_array((0, 0)),) * len(graph.layers))
    if len(members) == 1:
        stored = Stored(arcs, layers, schedule, Audience(NONE, NONE, NONE))
        yield Layout(members[0], graph.nodes, NONE, halo_of(graph.nodes, NONE, NONE, NONE), stored, [])
        return
    degrees, narrow = np.diff(arcs.starts), owners.astype(np.min_scalar_type(len(members)))
    cut = np.flatnonzero(narrow.repeat(degrees) != narrow[arcs.columns])
    listeners, speakers = np.searchsorted(arcs.starts, cut.astype(np.uint32), "right") - 1, arcs.columns[cut]
    hears_ghost = np.zeros(graph.nodes, bool)
    hears_ghost[listeners] = True
    listening, speaking = owners[listeners].astype(np.int64), owners[speakers].astype(np.int64)
    local = np.empty(graph.nodes, np.uint32)
    for rank, own in enumerate(members):
        ids = np.concatenate([own[~hears_ghost[own]], own[hears_ghost[own]]])
        heard, told = listening == rank, speaking == rank
        # A state crosses once to each rank that needs it. Both ends order them by (rank, particle).
        sources, ghosts = np.divmod(np.unique(speaking[heard] * graph.nodes + speakers[heard]), graph.nodes)
        crossings, slot_of = np.unique(listening[told] * graph.nodes + speakers[told], return_inverse=True)
        targets, leaving = np.divmod(crossings, graph.nodes)
        local[ids], local[ghosts] = np.arange(len(ids)), len(ids) + np.arange(len(ghosts))
        starts = np.cumulative_sum(degrees[ids], dtype=np.uint32, include_initial=True)
        taken = np.repeat(arcs.starts[ids] - starts[:-1], degrees[ids]) + np.arange(starts[-1], dtype=np.uint32)
        rows = Rows(
            starts, local[arcs.columns[taken]], None if arcs.weights is None else arcs.weights[taken], arcs.scale
        )
        audience = Audience(slot_of, listeners[told], NONE if layers is None else layers[cut[told]])
        stored = Stored(rows, None if layers is None else layers[taken], schedule, audience)
        halo = halo_of(len(ids), local[leaving], targets, sources)
        yield Layout(ids, int(np.sum(~hears_ghost[own])), ghosts.astype(np.uint32), halo, stored, [])
