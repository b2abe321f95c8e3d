"""The particles' clocks in a synchronous run. Their times travel beside the method's messages."""

from collections.abc import Sequence

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.exchange import Exchange, exchange
from distlangevin.comm.halo import halo_of
from distlangevin.comm.ledger import Purpose
from distlangevin.comm.transfer import Transfer
from distlangevin.engine.block import Saved
from distlangevin.engine.layout import Rows, Stored
from distlangevin.engine.link.link import Carried, Link, Message, Round, WrappedLink, row_bytes
from distlangevin.engine.network import recursion
from distlangevin.engine.network.model import ArcTimes, NetworkModel
from distlangevin.engine.network.radius import radius_arrivals
from distlangevin.engine.network.recursion import Jitter, Queues, Work
from distlangevin.graphs.graph import Radius
from distlangevin.jit.bind import STEP, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import Stage
from distlangevin.jit.views import copy_rows, whole
from distlangevin.tracing.nodes import Kind, Node

Stages = tuple[list[Stage], list[Stage]]  # those of sending, and those of receiving
NO_PLACES = np.zeros(0, np.uint32)


class TimedLink(WrappedLink):
    """Another link, with a clock for each particle. It changes neither the states nor the method's ledger."""

    def __init__(self, inner: Link, model: NetworkModel, transfer: Transfer) -> None:
        super().__init__(inner)
        block, graph = self.block, self.block.layout.graph
        self.model, self.transfer, self.compute = model, transfer, model.compute_of(block.layout.ids)
        self.held_times = np.zeros((block.held, 1))  # the ghosts' rows have the times at which they last sent
        self.times: Floats = self.held_times[: block.count, 0]
        self.arrivals: Floats = np.zeros(block.count)
        self.local_memory["network_times"] = Saved(self.held_times, block.count)
        self._costs, self._evaluated = np.zeros(block.count), np.zeros(block.count)
        self._arc_times: dict[int, ArcTimes] = {}
        # Only under a delay can a particle send again before its last message has arrived.
        self.queues: Floats | None = None
        if block.job.communication.delay:
            counts = np.diff(graph.rows.starts).astype(np.int64) if isinstance(graph, Stored) else None
            queues = np.zeros((block.count if counts is None else counts.sum(), 1))
            self.queues, self.local_memory["network_queues"] = queues[:, 0], Saved(queues, len(queues), counts)

    def round(self, messages: Sequence[Message]) -> Round:
        trip = self.inner.round(messages)
        if not self.block.layout.linked:
            return trip
        parts = []
        if any(weights != "tree" for message in messages for weights in message.weights):
            parts.append(self._from_neighbours(trip.carried))
        else:
            parts.append(([], [bind(copy_rows, self.times, self.arrivals)]))
        if averaged := [message.values for message in messages if "tree" in message.weights]:
            parts.append(self._through_root(row_bytes(averaged)))
        for send, receive in parts:
            trip.send, trip.receive = [*trip.send, *send], [*trip.receive, *receive]
        trip.rewritten = [*trip.rewritten, self.times]
        return trip

    def around_phase(self, nodes: list[Node], stages: list[Stage]) -> list[Stage]:
        block, work = self.block, Work.of(nodes)
        waits = any(node.kind is Kind.EXCHANGE for node in nodes)
        if not (waits or any(work)):
            return stages
        costs, evaluations = self.compute, block.objective.evaluations
        if any(work) and self.model.jitter:
            jitter = Jitter.of(block.job.seed, self.model.jitter)
            stages = [*stages, bind(recursion.jittered, jitter, STEP, block.layout.ids, costs, self._costs)]
            costs = self._costs
        if any(work) and evaluations is not None:
            charge = bind(_share_of, evaluations, self._evaluated, work.early + work.late, costs, self._costs)
            stages, costs = [bind(copy_rows, evaluations, self._evaluated), *stages, charge], self._costs
        return [*stages, bind(recursion.proceed, work, costs, self.arrivals if waits else None, self.times)]

    def _from_neighbours(self, carried: Carried) -> Stages:
        graph = self.block.layout.graph
        if isinstance(graph, Stored):
            return self._over_arcs(graph, carried)
        if isinstance(graph, Radius):
            travel = self.model.longest_travel(carried.size)
            return [], [radius_arrivals(self.block, graph, self.transfer, travel, self.times, self.arrivals)]
        return self._between_all(carried)

    def _over_arcs(self, graph: Stored, carried: Carried) -> Stages:
        block, layout, rows = self.block, self.block.layout, graph.rows
        if carried.size not in self._arc_times:
            ends = layout.ids.repeat(np.diff(rows.starts)), np.append(layout.ids, layout.ghosts)[rows.columns]
            self._arc_times[carried.size] = self.model.arc_times(*ends, carried.size)
        places = rows.columns if carried.places is None else carried.places
        queues = None if self.queues is None else Queues(self.queues, _first_arcs_of_links(rows))
        arcs = rows.starts, rows.columns, self._arc_times[carried.size], carried.flags, places, queues
        start, finish = exchange(block.channel, layout.halo, (whole(self.held_times),), Purpose.CLOCK, block.cleanup)
        return [*start], [*finish, bind(recursion.last_arrivals, *arcs, self.held_times[:, 0], self.arrivals)]

    def _between_all(self, carried: Carried) -> Stages:
        """On a complete graph, each pair of ranks trades only the two latest times of their particles."""
        block, peers, speaks = self.block, self.block.layout.peers, carried.flags
        travel, transmission = (float(each[0]) for each in self.model.arc_times(NO_PLACES, NO_PLACES, carried.size))
        left, by_rank, latest = np.zeros(block.count), np.zeros((1 + len(peers), 2)), np.zeros(2)
        start, finish = self._trade_first_rows(by_rank, peers)
        send = [
            bind(recursion.departures, self.times, speaks, self.queues, transmission, left),
            bind(recursion.two_latest, left, by_rank[0]),
        ]
        receive = [
            bind(recursion.two_latest, by_rank.reshape(-1), latest),
            bind(recursion.last_arrivals_from_all, latest, travel, left, self.arrivals),
        ]
        return [*send, *start], [*finish, *receive]

    def _through_root(self, size: int) -> Stages:
        """For an exact mean. Only the time at which the root has the whole sum needs to be shared."""
        channel = self.block.channel
        up, down = (times[self.block.layout.ids] for times in self.model.tree_times(size))
        by_rank = np.zeros((channel.size, 1))
        start, finish = self._trade_first_rows(by_rank, [rank for rank in range(channel.size) if rank != channel.rank])
        send = bind(recursion.reaches_root, up, self.times, by_rank[0])
        return [send, *start], [*finish, bind(recursion.wait_for_mean, by_rank[:, 0], down, self.arrivals)]

    def _trade_first_rows(self, by_rank: Floats, peers: list[int]) -> Exchange:
        """Send the first row to some ranks, and fill the other rows with theirs."""
        ranks = np.array(peers, int)
        halo = halo_of(1, np.zeros_like(ranks), ranks, ranks)
        return exchange(self.block.channel, halo, (whole(by_rank),), Purpose.CLOCK, self.block.cleanup)


def _first_arcs_of_links(rows: Rows) -> Integers:
    """For each arc, the first one with the same two ends."""
    listeners = np.arange(len(rows.starts) - 1).repeat(np.diff(rows.starts))
    _, firsts, links = np.unique(listeners << 32 | rows.columns, return_index=True, return_inverse=True)
    return firsts[links]


@kernel
def _share_of(evaluations: Floats, before: Floats, gradients: float, compute: Floats, out: Floats) -> None:
    """The time of one of a phase's gradients, from the full gradients that its mini-batches added up to."""
    for i in range(len(out)):
        out[i] = compute[i] * (evaluations[i] - before[i]) / gradients
