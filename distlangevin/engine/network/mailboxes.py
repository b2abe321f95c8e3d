"""The link of an asynchronous run. A particle never waits: it uses the latest message that has arrived on each arc.

Every particle's recent messages are kept in a ring, with the times at which they left. A pushed value travels as the
running total of what has been pushed, and the listener adds the change since it last heard. So no mass is lost or
counted twice, however many messages it skips or reads again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.ledger import EDGE_BYTES, EDGE_MESSAGES, Purpose
from distlangevin.comm.single_rows import single_rows
from distlangevin.comm.transfer import Transfer
from distlangevin.engine.block import Block, Saved
from distlangevin.engine.layout import Stored
from distlangevin.engine.link.arcs import Arcs
from distlangevin.engine.link.link import Link, Message, Round
from distlangevin.engine.network.events import Events, begin_updates, message_columns
from distlangevin.engine.network.model import NetworkModel
from distlangevin.jit.bind import FIRST, STEP, Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.views import View, rows
from distlangevin.tracing.nodes import Exchange


class Mail(NamedTuple):
    starts: Integers  # own row i listens on the arcs from starts[i] to starts[i + 1]
    speakers: Integers  # the row, own or ghost, of each arc's speaker
    latest: Integers  # for each arc, the place in that row's ring of the latest message that has arrived, or -1
    rings: Floats  # (rows, depth, columns)


class Mailboxes(Link):
    """Its calls work on one own row, and take that particle's count of updates for the step."""

    def __init__(self, block: Block, model: NetworkModel, transfer: Transfer) -> None:
        layout, graph = block.layout, block.layout.graph
        assert isinstance(graph, Stored)
        super().__init__(block, layout.halo, None)
        self.transfer, self.arcs, self.columns = transfer, Arcs(layout, graph), message_columns(block.trace)
        self.events = Events.of(model, block.trace, block.job.nodes)
        bind(begin_updates, self.events, np.zeros(block.job.nodes))()
        pushed = [exchange for exchange in self.columns if exchange.weights == "push"]
        # Running totals lose too many digits in single precision.
        dtype, width = np.dtype(float) if pushed else block.dtype, sum(map(len, self.columns.values()))
        self.size = width * dtype.itemsize
        depth = int(self.events.most_in_flight(model.longest_travel(self.size))) + 2
        rings, self.departures = np.zeros((block.held, depth, width), dtype), np.zeros((block.held, depth))
        self.mail = Mail(graph.rows.starts, graph.rows.columns, np.zeros(self.arcs.incoming, np.int64), rings)
        incoming = slice(self.arcs.incoming)
        speakers = self.arcs.speakers[incoming]
        travel = model.arc_times(self.arcs.listeners[incoming], speakers, self.size).travel
        self.times: Floats = np.zeros(block.count)  # of each own particle's last update
        self.updates = np.zeros(block.count)
        search = speakers, np.resize(travel, len(speakers)), self.departures, self.events.updates, self.times
        self.look = bind(_find_latest, self.mail, *search, FIRST)
        self.send, self.receive = single_rows(block.channel, layout.halo, rings)
        self.totals = {each: np.zeros((block.count, len(self.columns[each]))) for each in pushed}
        self.heard = {each: np.zeros((self.arcs.incoming, len(self.columns[each]))) for each in pushed}
        self._keep_memory()

    def _keep_memory(self) -> None:
        block, (_, depth, width) = self.block, self.mail.rings.shape
        shared = {"messages": self.mail.rings.reshape(block.held, depth * width), "departures": self.departures}
        self.memory = {f"network_{name}": Saved(array, block.count) for name, array in shared.items() if width}
        own = {"network_times": self.times[:, None], "network_updates": self.updates[:, None]}
        own |= {f"total_{each.message}": total for each, total in self.totals.items()}
        self.local_memory = {name: Saved(array, block.count) for name, array in own.items()}
        degrees = np.diff(self.mail.starts).astype(np.int64)
        for exchange, heard in self.heard.items():
            self.local_memory[f"heard_{exchange.message}"] = Saved(heard, len(heard), degrees)

    def round(self, messages: Sequence[Message]) -> Round:
        raise AssertionError("asynchronous particles have no common rounds")

    def restored(self) -> None:
        gathered = self.transfer.gather(np.column_stack([self.times, self.updates]), Purpose.CHECKPOINT)
        times, self.events.updates[:] = self.block.channel.broadcast(gathered, Purpose.CHECKPOINT).T
        bind(begin_updates, self.events, times.copy())()

    def couple(self, exchange: Exchange, value: View, out: View) -> Call:
        """Fill `out` with the Laplacian of a value, as far as the particle knows its neighbours' values."""
        arcs, offset = self.arcs, self.columns[exchange].start
        weights = arcs.weights(exchange.weights)
        if exchange.weights != "push":
            return bind(_pull, self.mail, offset, weights, value, FIRST, out)
        shares = np.zeros(self.block.held)
        shares[arcs.speaker_rows] = weights
        memory = self.totals[exchange], self.heard[exchange]
        return bind(_push, self.mail, offset, shares, arcs.out_degrees(), *memory, value, FIRST, out)

    def publish(self, values: dict[Exchange, View]) -> list[Call]:
        """The calls that send a particle's message at the end of its update, and count it."""
        values = values | {exchange: rows(total) for exchange, total in self.totals.items()}
        calls = [
            bind(_write, values[exchange], columns.start, STEP, FIRST, self.mail.rings)
            for exchange, columns in self.columns.items()
        ]
        count = bind(_count, self.arcs.out_degrees(), self.size, FIRST, self.block.channel.ledger.work)
        return [*calls, self.send, count]


@kernel
def _find_latest(
    mail: Mail, ids: Integers, travel: Floats, departures: Floats, updates: Integers, times: Floats, row: int
) -> None:
    depth = departures.shape[1]
    for arc in range(mail.starts[row], mail.starts[row + 1]):
        # Bisect for the count of messages that have arrived. The ring is deep enough to hold the last of them.
        high = updates[ids[arc]]
        low = max(0, high - depth)
        while low < high:
            middle = (low + high) // 2
            if departures[mail.speakers[arc], middle % depth] + travel[arc] <= times[row]:
                low = middle + 1
            else:
                high = middle
        mail.latest[arc] = (low - 1) % depth if low else -1


@kernel
def _pull(mail: Mail, offset: int, weights: Floats, value: Floats, row: int, out: Floats) -> None:
    """Until something has arrived on an arc, its weight stays with the particle."""
    for a in range(out.shape[1]):
        out[0, a] = 0.0
    for arc in range(mail.starts[row], mail.starts[row + 1]):
        if mail.latest[arc] >= 0:
            message = mail.rings[mail.speakers[arc], mail.latest[arc], offset:]
            for a in range(out.shape[1]):
                out[0, a] += weights[arc] * (value[0, a] - message[a])


@kernel
def _push(
    mail: Mail,
    offset: int,
    shares: Floats,
    listeners: Integers,
    totals: Floats,
    heard: Floats,
    value: Floats,
    row: int,
    out: Floats,
) -> None:
    for a in range(out.shape[1]):
        before = totals[row, a]
        totals[row, a] = before + shares[row] * value[0, a]
        out[0, a] = listeners[row] * (totals[row, a] - before)  # as it was rounded, so that no mass is lost
    for arc in range(mail.starts[row], mail.starts[row + 1]):
        if mail.latest[arc] >= 0:
            message = mail.rings[mail.speakers[arc], mail.latest[arc], offset:]
            for a in range(out.shape[1]):
                out[0, a] -= message[a] - heard[arc, a]
                heard[arc, a] = message[a]


@kernel
def _write(value: Floats, offset: int, update: int, row: int, rings: Floats) -> None:
    message = rings[row, update % rings.shape[1], offset:]
    for a in range(value.shape[1]):
        message[a] = value[0, a]


@kernel
def _count(listeners: Integers, size: int, row: int, work: Integers) -> None:
    work[EDGE_MESSAGES] += listeners[row]
    work[EDGE_BYTES] += listeners[row] * size
