"""Using each exchange some steps after it was sent.

The coupling is the one that the inner link would have given then: the gate, the public copies and the particle's own
value are all equally old. So it still sums to zero over the particles, and the mean is kept.

Each round of a step has a ring of slots, one for each exchange in flight, with buffers and MPI requests of its own.
A slot is received only when its coupling is needed. Between two stretches of steps all slots are received, so a
checkpoint holds what is in flight as the couplings that are still to be applied.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Bytes, Floats, Integers
from distlangevin.engine.block import Saved
from distlangevin.engine.link.link import Link, Message, Round, WrappedLink
from distlangevin.jit.bind import FIRST, STEP, Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import Stage, invoke, program
from distlangevin.jit.views import View, copy_rows, rows, scratch, whole
from distlangevin.tracing.nodes import Exchange, Weights


class Pending(NamedTuple):
    """The slots of all rounds that are still to be received. They must be in the order of sending, to be decoded."""

    entries: Integers  # a ring, with the two addresses of each slot's receiving call, and the step that sent it
    sent: Integers  # how many entries have been added
    received: Integers  # and how many have been taken


class Slots(NamedTuple):
    addresses: Integers  # of each slot's sending call, and of its receiving call
    places: Integers  # how many pending entries must have been received for each slot to be
    oldest: Integers  # the slot whose coupling is applied in this step, and which sends in the next


class Ring:
    """The exchanges in flight for one round of a step. Its arrays have the shape (particles, slots, columns)."""

    def __init__(self, slots: int, couplings: dict[Exchange, Floats], arrivals: Floats | None) -> None:
        self.couplings, self.arrivals = couplings, arrivals
        self.slots = Slots(np.zeros((slots, 4), np.int64), np.zeros(slots, np.int64), np.zeros(1, np.int64))
        self.values: dict[str, Floats] = {}  # what the inner link sends
        self.calls: list[Call] = []

    @property
    def arrays(self) -> dict[str, Floats]:
        arrays = {f"{name}_{weights}": array for (weights, name), array in self.couplings.items()}
        return arrays if self.arrivals is None else arrays | {"arrivals": self.arrivals}


class DelayedLink(WrappedLink):
    def __init__(self, inner: Link) -> None:
        super().__init__(inner)
        block, saver = self.block, self.block.job.communication
        self.gain = 1.0 if saver.lossy else saver.gain or 1.0  # public copies apply the gain themselves
        self.rings: dict[frozenset[Exchange], Ring] = {}
        slots = saver.lag + 1
        for nodes in (nodes for branch in block.trace.branches for nodes in branch.rounds):
            if (exchanges := frozenset(node.detail for node in nodes)) not in self.rings:
                shapes = {node.detail: (block.count, slots, node.columns(block.job.dim)) for node in nodes}
                couplings = {exchange: np.zeros(shape, block.dtype) for exchange, shape in shapes.items()}
                arrivals = None if self.arrivals is None else np.zeros((block.count, slots, 1))
                self.rings[exchanges] = Ring(slots, couplings, arrivals)
        for number, ring in enumerate(self.rings.values()):
            for name, array in ring.arrays.items():
                flat_rows = array.reshape(block.count, slots * array.shape[2])
                self.local_memory[f"in_flight_{number}_{name}"] = Saved(flat_rows, block.count)
        entries = np.zeros((1 + slots * len(self.rings), 3), np.int64)
        self.pending = Pending(entries, np.zeros(1, np.int64), np.zeros(1, np.int64))
        self._receive_all = bind(_receive, self.pending, self.pending.sent, np.zeros(1, np.int64))

    def round(self, messages: Sequence[Message]) -> Round:
        ring, count = self.rings[frozenset(_exchanges(messages))], self.block.count
        if not ring.calls:
            self._build(ring, messages)
        send: list[Stage] = [
            self.block.tiles([bind(copy_rows, message.values.rows, rows(ring.values[message.name]))])
            for message in messages
        ]
        receive: list[Stage] = [bind(_receive, self.pending, ring.slots.places, ring.slots.oldest)]
        if self.arrivals is not None:
            arrivals = self.arrivals.reshape(count, 1)
            receive.append(bind(_take, ring.arrivals, ring.slots.oldest, 1.0, 0, arrivals))

        def couple(message: Message, weights: Weights, out: View) -> Call:
            return bind(
                _take, ring.couplings[Exchange(weights, message.name)], ring.slots.oldest, self.gain, FIRST, out
            )

        return Round([*send, bind(_send, self.pending, ring.slots, STEP)], receive, couple, takes_segments=False)

    def finish_stretch(self) -> None:
        """Receive all that is in flight, and turn the rings so that they do not depend on the steps before."""
        self._receive_all()
        for ring in self.rings.values():
            for array in ring.arrays.values():
                array[:] = np.roll(array, -ring.slots.oldest[0], axis=1)
            ring.slots.oldest[0] = 0

    def _build(self, ring: Ring, messages: Sequence[Message]) -> None:
        block, interior = self.block, self.block.layout.interior
        ring.values = {message.name: block.array(block.held, message.values.dim) for message in messages}
        staged = {message.name: message._replace(values=whole(ring.values[message.name])) for message in messages}
        tiles = {key: scratch(block.tile, array.shape[2], dtype=block.dtype) for key, array in ring.couplings.items()}
        for slot, addresses in enumerate(ring.slots.addresses):
            trip, couple = self.inner.round(list(staged.values())), []
            for exchange, tile in tiles.items():
                couple.append(trip.couple(staged[exchange.message], exchange.weights, tile))
                couple.append(bind(_put, tile, slot, FIRST, ring.couplings[exchange]))
            # Later rounds overwrite these arrays, so the slot keeps copies, and puts them back while it receives.
            overwritten = [*trip.rewritten, *(values[: block.count] for values in ring.values.values())]
            kept = [(_bytes(array), _bytes(array).copy()) for array in overwritten]
            keep, swap = ([bind(action, *pair) for pair in kept] for action in (copy_rows, _swap))
            receive = [*trip.receive, block.tiles(couple, interior)]
            if self.arrivals is not None:
                receive.append(bind(_put, self.arrivals.reshape(block.count, 1), slot, 0, ring.arrivals))
            calls = program([*trip.send, block.tiles(couple, 0, interior), *keep]), program([*swap, *receive, *swap])
            addresses[:] = [address for call in calls for address in call.addresses]
            ring.calls += calls


def _exchanges(messages: Sequence[Message]) -> Iterable[Exchange]:
    return (Exchange(weights, message.name) for message in messages for weights in message.weights)


def _bytes(array: NDArray[Any]) -> Bytes:
    return array.reshape(-1).view(np.uint8)


@kernel
def _send(pending: Pending, slots: Slots, step: int) -> int:
    slot, entry = slots.oldest[0], pending.sent[0] % len(pending.entries)
    pending.entries[entry, 0], pending.entries[entry, 1] = slots.addresses[slot, 2], slots.addresses[slot, 3]
    pending.entries[entry, 2] = step
    pending.sent[0] += 1
    slots.places[slot], slots.oldest[0] = pending.sent[0], (slot + 1) % len(slots.places)
    return invoke((slots.addresses[slot, 0], slots.addresses[slot, 1]), step, 0, 0)


@kernel
def _receive(pending: Pending, places: Integers, slot: Integers) -> int:
    """Receive pending entries until their count is places[slot[0]]."""
    while pending.received[0] < places[slot[0]]:
        entry = pending.entries[pending.received[0] % len(pending.entries)]
        pending.received[0] += 1
        status = invoke((entry[0], entry[1]), entry[2], 0, 0)
        if status != 0:
            return status
    return 0


@kernel
def _swap(one: Bytes, other: Bytes) -> None:
    for k in range(len(one)):
        one[k], other[k] = other[k], one[k]


@kernel
def _put(tile: Floats, slot: int, first: int, ring: Floats) -> None:
    for i in range(len(tile)):
        for a in range(tile.shape[1]):
            ring[first + i, slot, a] = tile[i, a]


@kernel
def _take(ring: Floats, slot: Integers, gain: float, first: int, out: Floats) -> None:
    for i in range(len(out)):
        for a in range(out.shape[1]):
            out[i, a] = gain * ring[first + i, slot[0], a]
