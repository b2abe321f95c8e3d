"""Filling ghost rows: one packed message to each rank that needs rows of ours, from compiled code."""

from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Bytes, Flags, Floats, Integers
from distlangevin.comm.channel import LARGEST_MESSAGE, Channel
from distlangevin.comm.halo import Halo
from distlangevin.comm.ledger import HALO_STATES, Purpose, book
from distlangevin.comm.native import REQUEST_BYTES, STATUS_BYTES, Native, native, now
from distlangevin.errors import InputError
from distlangevin.jit.bind import Call, bind
from distlangevin.jit.intrinsics import address_of, array_at, call_for_int, copy_bytes
from distlangevin.jit.kernel import kernel
from distlangevin.jit.views import View

INDEX_BYTES = 4


class Choice(NamedTuple):
    """Flags for the slots that leave in this round, and for the ghosts that arrive."""

    offered: Flags  # the slots that their receiver expects
    leaving: Flags
    expected: Flags  # the ghosts that may arrive
    arrived: Flags
    # If this is 0, all that is offered leaves. Otherwise the receiver cannot know what does, so each row carries its
    # index, and a message goes even when it is empty.
    announced: int


class Wire(NamedTuple):
    outbox: Bytes  # a row per slot: its index if announced, then its fields
    inbox: Bytes
    requests: Bytes
    statuses: Bytes
    posted: Integers  # how many requests are under way
    tag: int
    account: Integers
    work: Integers
    waited: Floats


class Exchange(NamedTuple):
    start: list[Call]
    finish: list[Call]


def exchange(
    channel: Channel,
    halo: Halo,
    fields: tuple[View, ...],
    purpose: Purpose,
    cleanup: ExitStack,
    choice: Choice | None = None,
) -> Exchange:
    """Without a choice, every slot leaves in every round, through persistent requests."""
    peers = len(halo.targets) + len(halo.sources)
    if not peers:
        return Exchange([], [])
    fields = tuple(View(field.even.view(np.uint8), field.odd.view(np.uint8)) for field in fields)
    row_bytes = sum(field.dim for field in fields) + (INDEX_BYTES if choice and choice.announced else 0)
    if np.diff(halo.slot_starts).max(initial=0) * row_bytes >= 2 * LARGEST_MESSAGE:
        raise InputError("One rank would send another over 2 GiB in a step, which is MPI's limit. Use more ranks.")
    ledger, mpi = channel.ledger, native(channel)
    if purpose is Purpose.HALO:
        work, waited = ledger.work, ledger.waited
    else:  # Other messages are no part of the method's cost, so their states and their wait are counted aside.
        work, waited = np.zeros_like(ledger.work), np.zeros(1)
    wire = Wire(
        outbox=np.zeros((len(halo.slots), row_bytes), np.uint8),
        inbox=np.zeros((halo.ghost_starts[-1], row_bytes), np.uint8),
        requests=np.zeros((peers, REQUEST_BYTES), np.uint8),
        statuses=np.zeros((peers, STATUS_BYTES), np.uint8),
        posted=np.array([peers]),
        tag=int(purpose),
        account=ledger.sent[purpose],
        work=work,
        waited=waited,
    )
    if choice is None:
        _persist(channel, halo, wire, cleanup)
        start = bind(_start_all, mpi, halo, wire, fields)
    else:
        start = bind(_start_chosen, mpi, halo, wire, fields, choice)
    return Exchange([start], [bind(_finish, mpi, halo, wire, fields, choice)])


def _persist(channel: Channel, halo: Halo, wire: Wire, cleanup: ExitStack) -> None:
    incoming = zip(np.split(wire.inbox, halo.ghost_starts[1:-1]), halo.sources, strict=False)
    outgoing = zip(np.split(wire.outbox, halo.slot_starts[1:-1]), halo.targets, strict=False)
    requests = [channel.communicator.Recv_init(rows, source, wire.tag) for rows, source in incoming]
    requests += [channel.communicator.Send_init(rows, target, wire.tag) for rows, target in outgoing]
    handles = wire.requests.view(f"u{REQUEST_BYTES}")[:, 0]
    handles[:] = [request.handle % (1 << 8 * REQUEST_BYTES) for request in requests]
    # Open MPI may swap a handle when it starts the request, so the ones to free are read afterwards.
    request_type = type(requests[0])
    cleanup.callback(lambda: [request_type.fromhandle(int(handle)).Free() for handle in handles])


@kernel
def _pack(fields: Any, row: int, outbox: Bytes, place: int) -> None:
    """The fields fill a row of the box from its end, which leaves room for an index at its start."""
    address = address_of(outbox) + (place + 1) * outbox.shape[1]
    for field in fields:
        address -= field.shape[1]
        copy_bytes(address, address_of(field) + row * field.shape[1], field.shape[1])


@kernel
def _unpack(fields: Any, row: int, inbox: Bytes, place: int) -> None:
    address = address_of(inbox) + (place + 1) * inbox.shape[1]
    for field in fields:
        address -= field.shape[1]
        copy_bytes(address_of(field) + row * field.shape[1], address, field.shape[1])


@kernel
def _index(box: Bytes, place: int) -> Integers:
    return array_at(address_of(box) + place * box.shape[1], (1,), np.int32)


@kernel
def _count(wire: Wire, target: int, states: int) -> None:
    book(wire.account, target, states * wire.outbox.shape[1])
    wire.work[HALO_STATES] += states


@kernel
def _start_all(mpi: Native, halo: Halo, wire: Wire, fields: Any) -> None:
    for slot in range(len(halo.slots)):
        _pack(fields, halo.slots[slot], wire.outbox, slot)
    call_for_int(mpi.startall, (len(wire.requests), address_of(wire.requests)))
    for t in range(len(halo.targets)):
        _count(wire, halo.targets[t], halo.slot_starts[t + 1] - halo.slot_starts[t])


@kernel
def _post(function: int, mpi: Native, wire: Wire, box: Bytes, first: int, states: int, peer: int) -> None:
    request = address_of(wire.requests) + wire.posted[0] * wire.requests.shape[1]
    data, size = address_of(box) + first * box.shape[1], states * box.shape[1]
    call_for_int(function, (data, size, mpi.byte, peer, wire.tag, mpi.communicator, request))
    wire.posted[0] += 1


@kernel
def _start_chosen(mpi: Native, halo: Halo, wire: Wire, fields: Any, choice: Choice) -> None:
    wire.posted[0] = 0
    for s in range(len(halo.sources)):
        first, states = halo.ghost_starts[s], 0
        for ghost in range(first, halo.ghost_starts[s + 1]):
            states += choice.expected[ghost]
            if choice.announced:
                _index(wire.inbox, ghost)[0] = -1
        if states:
            _post(mpi.irecv, mpi, wire, wire.inbox, first, states, halo.sources[s])
    for t in range(len(halo.targets)):
        first, states, is_expected = halo.slot_starts[t], 0, False
        for slot in range(first, halo.slot_starts[t + 1]):
            is_expected |= choice.offered[slot]
            if choice.leaving[slot]:
                _pack(fields, halo.slots[slot], wire.outbox, first + states)
                if choice.announced:
                    _index(wire.outbox, first + states)[0] = slot - first
                states += 1
        if is_expected:
            _post(mpi.isend, mpi, wire, wire.outbox, first, states, halo.targets[t])
            _count(wire, halo.targets[t], states)


@kernel
def _finish(mpi: Native, halo: Halo, wire: Wire, fields: Any, choice: Choice | None) -> None:
    began = now(mpi)
    call_for_int(mpi.waitall, (wire.posted[0], address_of(wire.requests), address_of(wire.statuses)))
    wire.waited[0] += now(mpi) - began
    for s in range(len(halo.sources)):
        first = place = halo.ghost_starts[s]
        for ghost in range(first, halo.ghost_starts[s + 1]):
            if choice is not None:
                if choice.announced:
                    choice.arrived[ghost] = _index(wire.inbox, place)[0] == ghost - first
                if not choice.arrived[ghost]:
                    continue
            _unpack(fields, halo.owned + ghost, wire.inbox, place)
            place += 1
