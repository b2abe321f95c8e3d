"""Sending one row at a time, from compiled code.

Both calls wait until they are done. That cannot deadlock as long as all ranks go through the rows in one order.
"""

from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Bytes, Floats, Integers
from distlangevin.comm.channel import Channel
from distlangevin.comm.halo import Halo
from distlangevin.comm.ledger import HALO_STATES, Purpose, book
from distlangevin.comm.native import REQUEST_BYTES, STATUS_BYTES, Native, native, now
from distlangevin.jit.bind import FIRST, STEP, Call, bind
from distlangevin.jit.intrinsics import address_of, call_for_int
from distlangevin.jit.kernel import kernel

TAG = int(Purpose.HALO)


class Line(NamedTuple):
    mpi: Native
    rings: Bytes
    request: Bytes
    status: Bytes
    waited: Floats


def single_rows(channel: Channel, halo: Halo, rings: Floats) -> tuple[Call, Call]:
    """Calls that send rings[first, step % depth] to the ranks that need it, and that receive it from its owner."""
    ledger, request, status = channel.ledger, np.zeros(REQUEST_BYTES, np.uint8), np.zeros(STATUS_BYTES, np.uint8)
    line = Line(native(channel), rings.view(np.uint8), request, status, ledger.waited)
    by_row = np.argsort(halo.slots, kind="stable")
    targets = halo.targets.repeat(np.diff(halo.slot_starts))[by_row]
    starts = np.searchsorted(halo.slots[by_row], np.arange(halo.owned + 1))
    sources = halo.sources.repeat(np.diff(halo.ghost_starts))
    return (
        bind(_send, line, starts, targets, ledger.sent[Purpose.HALO], ledger.work, STEP, FIRST),
        bind(_receive, line, sources, halo.owned, STEP, FIRST),
    )


@kernel
def _move(function: int, line: Line, row: int, step: int, peer: int) -> None:
    mpi, data, began = line.mpi, line.rings[row, step % line.rings.shape[1]], now(line.mpi)
    request = address_of(line.request)
    call_for_int(function, (address_of(data), len(data), mpi.byte, peer, TAG, mpi.communicator, request))
    call_for_int(mpi.waitall, (1, request, address_of(line.status)))
    line.waited[0] += now(mpi) - began


@kernel
def _send(
    line: Line, starts: Integers, targets: Integers, account: Integers, work: Integers, step: int, row: int
) -> None:
    for target in targets[starts[row] : starts[row + 1]]:
        _move(line.mpi.isend, line, row, step, target)
        book(account, target, line.rings.shape[2])
        work[HALO_STATES] += 1


@kernel
def _receive(line: Line, sources: Integers, owned: int, step: int, row: int) -> None:
    _move(line.mpi.irecv, line, row, step, sources[row - owned])
