"""Root cuts the graph into the pieces that ranks hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.halo import Halo, halo_of
from distlangevin.graphs.graph import Complete, Graph, Radius, Scheduled, Static

NONE = np.zeros(0, np.uint32)
FEWEST_ROWS, SAMPLE_ROWS = 64, 10_000  # to look for runs in


class Rows(NamedTuple):
    """Row i listens to columns[starts[i] : starts[i + 1]], in order of particle number on every rank."""

    starts: Integers
    columns: Integers
    weights: Floats | None  # None if all are 1
    scale: float  # multiplies them

    def has_runs(self) -> bool:
        """Whether there are many rows and, as on a lattice, consecutive ones mostly listen to consecutive rows."""
        if len(self.starts) <= FEWEST_ROWS or not len(self.columns):
            return False
        farthest = self.columns[self.starts[1:SAMPLE_ROWS].astype(np.int64) - 1]
        return bool(np.count_nonzero(np.diff(farthest) == 1) > 0.6 * len(farthest))

    def copy(self) -> Rows:
        weights = None if self.weights is None else self.weights.copy()
        return Rows(self.starts.copy(), self.columns.copy(), weights, self.scale)


class Outgoing(NamedTuple):
    """The arcs along which other ranks' particles listen to ours. The last three are as in `Stored`."""

    slots: Integers  # the place of each arc's speaker in the halo
    listeners: Integers
    weights: Any
    layers: Any
    shares: Any


@dataclass(frozen=True)
class Stored:
    """A rank's rows of a graph whose edges are stored."""

    rows: Rows
    layers: Integers | None  # of each arc, if there is a schedule
    shares: Floats | None  # the part of its speaker's value that each arc takes, if the rule pushes
    outgoing: Outgoing
    schedule: Scheduled | None  # its layers are left empty
    directed: bool


@dataclass(frozen=True)
class Layout:
    ids: Integers  # the particles owned. Those that listen to no ghost come first
    interior: int  # how many those are
    ghosts: Integers
    halo: Halo
    graph: Stored | Complete | Radius
    peers: list[int]  # on a complete or radius graph, the other ranks that own particles
    linked: bool = True  # False if the whole graph has no edges


def layouts(
    graph: Graph, owners: Integers, ranks: int, aggregate: bool = False, share_scale: float | None = None
) -> Iterator[Layout]:
    """Each rank's layout in turn, so that root need not hold them all. Only a rule that pushes has a `share_scale`."""
    by_rank = np.argsort(owners, kind="stable").astype(np.uint32)
    members = np.split(by_rank, np.bincount(owners, minlength=ranks).cumsum()[:-1])
    if isinstance(graph, Static | Scheduled):
        yield from _cut(graph, owners, members, share_scale)
        return
    linked = graph.nodes > 1
    for rank, ids in enumerate(members):
        peers = [peer for peer in range(ranks) if peer != rank and len(members[peer]) and len(ids)]
        if isinstance(graph, Radius):
            ghosts, halo = NONE, halo_of(len(ids), NONE, NONE, NONE)
        elif aggregate:  # the rows that cross are sums, one for each rank
            others = np.array(peers, int)
            ghosts, halo = NONE, halo_of(1, np.zeros_like(others), others, others)
        else:
            ghosts = np.concatenate([NONE, *(members[peer] for peer in peers)])
            slots = np.tile(np.arange(len(ids)), len(peers))
            halo = halo_of(len(ids), slots, np.repeat(peers, len(ids)), owners[ghosts])
        yield Layout(ids, interior=0, ghosts=ghosts, halo=halo, graph=graph, peers=peers, linked=linked)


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


def _push_shares(graph: Static | Scheduled, speakers: Integers, layers: Integers | None) -> Floats:
    """1 / (1 + the speaker's out-degree). Where layers can be on together, all of them count towards that degree."""
    groups = speakers.astype(np.int64)
    if layers is not None and isinstance(graph, Scheduled) and graph.schedule != "each_at_random":
        groups = groups * len(graph.layers) + layers
    return 1 / (1 + np.bincount(groups)[groups])


def _taken(array: Any, places: Any) -> Any:
    """Some entries of an array that may be None."""
    return None if array is None else array[places]


def _cut(
    graph: Static | Scheduled, owners: Integers, members: Sequence[Integers], share_scale: float | None
) -> Iterator[Layout]:
    arcs, layers = _arcs(graph)
    shares = None if share_scale is None else share_scale * _push_shares(graph, arcs.columns, layers)
    linked = len(arcs.columns) > 0

    def outgoing(slots: Integers, listeners: Integers, places: Integers) -> Outgoing:
        return Outgoing(
            slots,
            listeners,
            weights=_taken(arcs.weights, places),
            layers=_taken(layers, places),
            shares=_taken(shares, places),
        )

    schedule = None
    if isinstance(graph, Scheduled):
        schedule = replace(graph, layers=(csr_array((0, 0)),) * len(graph.layers))
    if len(members) == 1:
        stored = Stored(arcs, layers, shares, outgoing(NONE, NONE, NONE), schedule, graph.directed)
        halo = halo_of(graph.nodes, NONE, NONE, NONE)
        yield Layout(members[0], interior=graph.nodes, ghosts=NONE, halo=halo, graph=stored, peers=[], linked=linked)
        return
    degrees, compact_owners = np.diff(arcs.starts), owners.astype(np.min_scalar_type(len(members)))
    cut = np.flatnonzero(compact_owners.repeat(degrees) != compact_owners[arcs.columns])
    listeners, speakers = np.searchsorted(arcs.starts, cut.astype(np.uint32), "right") - 1, arcs.columns[cut]
    hears_ghost = np.zeros(graph.nodes, bool)
    hears_ghost[listeners] = True
    listener_ranks, speaker_ranks = owners[listeners].astype(np.int64), owners[speakers].astype(np.int64)
    local = np.empty(graph.nodes, np.uint32)
    for rank, own in enumerate(members):
        ids = np.concatenate([own[~hears_ghost[own]], own[hears_ghost[own]]])
        inbound, outbound = listener_ranks == rank, speaker_ranks == rank
        # A state crosses once to each rank that needs it. Both ends order them by (rank, particle).
        sources, ghosts = np.divmod(np.unique(speaker_ranks[inbound] * graph.nodes + speakers[inbound]), graph.nodes)
        crossings, slot_of = np.unique(listener_ranks[outbound] * graph.nodes + speakers[outbound], return_inverse=True)
        targets, leaving = np.divmod(crossings, graph.nodes)
        local[ids], local[ghosts] = np.arange(len(ids)), len(ids) + np.arange(len(ghosts))
        starts = np.cumulative_sum(degrees[ids], dtype=np.uint32, include_initial=True)
        taken = np.repeat(arcs.starts[ids] - starts[:-1], degrees[ids]) + np.arange(starts[-1], dtype=np.uint32)
        rows = Rows(starts, local[arcs.columns[taken]], _taken(arcs.weights, taken), arcs.scale)
        leaving_arcs = outgoing(slot_of, listeners[outbound], cut[outbound])
        stored = Stored(rows, _taken(layers, taken), _taken(shares, taken), leaving_arcs, schedule, graph.directed)
        halo = halo_of(len(ids), local[leaving], targets, sources)
        interior = int(np.sum(~hears_ghost[own]))
        yield Layout(ids, interior, ghosts.astype(np.uint32), halo, graph=stored, peers=[], linked=linked)
