"""Sending the rows of those senders that speak in a round, and counting them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Flags, Integers
from distlangevin.comm.exchange import INDEX_BYTES, Choice, exchange
from distlangevin.comm.halo import Halo
from distlangevin.comm.ledger import EDGE_BYTES, EDGE_MESSAGES, Purpose
from distlangevin.engine.block import Block
from distlangevin.engine.link.link import Carried, row_bytes
from distlangevin.jit.bind import bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import Stage
from distlangevin.jit.views import View


class Senders(NamedTuple):
    """Either particles, which tell all their neighbours the same, or single arcs. Own ones precede the ghosts."""

    halo: Halo
    rows: Integers  # for each own sender, the row of the particle whose value it sends
    listeners: Integers  # and how many arcs its message crosses
    ids: Integers  # for each sender, own or ghost, that particle's number
    live: Flags  # whether the gate lets it send in this round
    gated: bool  # False if all are always live

    @property
    def owned(self) -> int:
        return len(self.rows)

    @property
    def held(self) -> int:
        return len(self.ids)


class Transmission(NamedTuple):
    send: list[Stage]
    receive: list[Stage]
    carried: Carried  # with a flag for each sender


def transmit(block: Block, senders: Senders, arrays: Sequence[View], speaks: Flags | None = None) -> Transmission:
    """Send the live senders' rows. With `speaks`, only those go, and the flags of the ghosts that arrive are set."""
    channel, halo, live = block.channel, senders.halo, senders.live
    announced, speaks = speaks is not None, live if speaks is None else speaks
    size = row_bytes(arrays) + (INDEX_BYTES if announced else 0)
    calls, choice = [bind(_count, speaks, senders.listeners, size, channel.ledger.work)], None
    if announced or senders.gated:
        offered, leaving = np.zeros((2, len(halo.slots)), bool)
        choice = Choice(offered, leaving, live[senders.owned :], speaks[senders.owned :], int(announced))
        calls += [bind(take_flags, live, halo.slots, offered), bind(take_flags, speaks, halo.slots, leaving)]
    start, finish = exchange(channel, halo, tuple(arrays), Purpose.HALO, block.cleanup, choice)
    return Transmission([*calls, *start], [*finish], Carried(size, speaks))


@kernel
def take_flags(flags: Flags, places: Integers, out: Flags) -> None:
    for k in range(len(places)):
        out[k] = flags[places[k]]


@kernel
def _count(speaks: Flags, listeners: Integers, size: int, work: Integers) -> None:
    arcs = 0
    for sender in range(len(listeners)):
        arcs += listeners[sender] * speaks[sender]
    work[EDGE_MESSAGES] += arcs
    work[EDGE_BYTES] += arcs * size
