"""Exact states over the arcs that a gate lets through. A state is sent only where a live arc needs it."""

from collections.abc import Sequence

import numpy as np

from distlangevin.arrays import Flags, Floats, Integers
from distlangevin.comm.exchange import Choice, exchange
from distlangevin.comm.ledger import EDGE_BYTES, EDGE_MESSAGES, Purpose
from distlangevin.engine.block import Block
from distlangevin.engine.link.arcs import Arcs
from distlangevin.engine.link.gate import Gate
from distlangevin.engine.link.link import Carried, Message, Round, row_bytes
from distlangevin.engine.link.stored import rows_for, stored_coupling, surplus
from distlangevin.jit.bind import bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import Stage


class LiveArcs:
    def __init__(self, block: Block, arcs: Arcs, gate: Gate) -> None:
        self.block, self.arcs, self.gate = block, arcs, gate
        # At each round, the live arcs are copied to the front of these arrays, once for each kind of weights.
        self.all_rows = {kind: rows_for(arcs.graph, kind) for kind in block.trace.weights}
        self.live_rows = {kind: rows.copy() for kind, rows in self.all_rows.items()}
        leaving, arriving = np.zeros(len(block.layout.halo.slots), bool), np.zeros(len(block.layout.ghosts), bool)
        self.choice = Choice(leaving, leaving, arriving, arriving, announced=0)
        self.slots = arcs.graph.outgoing.slots.astype(np.uint32)
        self.places = np.arange(arcs.incoming, dtype=np.uint32)
        self.surplus = np.zeros(block.count if "push" in self.all_rows else 0)

    def round(self, messages: Sequence[Message]) -> Round:
        block, live, values = self.block, self.gate.live, tuple(message.values for message in messages)
        kinds = sorted({kind for message in messages for kind in message.weights})
        send: list[Stage] = [*self.gate.calls]
        for kind in kinds:
            every, kept = self.all_rows[kind], self.live_rows[kind]
            arrays = every.starts, every.columns, every.weights, live, kept.starts, kept.columns, kept.weights
            send.append(bind(_keep_live, *arrays))
        if "push" in kinds:
            send.append(surplus(self.arcs, live, self.surplus))
        kept, work = self.live_rows[kinds[0]], block.channel.ledger.work
        send.append(bind(_choose, kept.starts, kept.columns, live, self.slots, self.choice, row_bytes(values), work))
        start, finish = exchange(block.channel, block.layout.halo, values, Purpose.HALO, block.cleanup, self.choice)
        kept_arrays = [array for kind in kinds for array in self.live_rows[kind] if isinstance(array, np.ndarray)]
        return Round(
            [*send, *start],
            [*finish],
            lambda message, kind, out: stored_coupling(
                block, self.live_rows[kind], self.surplus if kind == "push" else None, message.values, out
            ),
            carried=Carried(row_bytes(values), live, self.places),
            rewritten=[live, self.choice.expected, self.surplus, *kept_arrays],
        )


@kernel
def _keep_live(
    starts: Integers,
    columns: Integers,
    weights: Floats | None,
    live: Flags,
    kept_starts: Integers,
    kept_columns: Integers,
    kept_weights: Floats,
) -> None:
    count = np.uint32(0)
    for i in range(len(starts) - 1):
        for arc in range(starts[i], starts[i + 1]):
            kept_columns[count] = columns[arc]
            if weights is not None:
                kept_weights[count] = weights[arc]
            count = np.uint32(count + live[arc])
        kept_starts[i + 1] = count


@kernel
def _choose(
    starts: Integers, columns: Integers, live: Flags, slots: Integers, choice: Choice, size: int, work: Integers
) -> None:
    """Flag the states that the live arcs need, and count those arcs."""
    owned, count = len(starts) - 1, np.int64(starts[-1])
    work[EDGE_MESSAGES] += count
    work[EDGE_BYTES] += count * size
    choice.expected[:], choice.leaving[:] = False, False
    if len(choice.expected):
        for column in columns[:count]:
            if column >= owned:
                choice.expected[column - owned] = True
    for arc in range(len(slots)):
        choice.leaving[slots[arc]] |= live[len(columns) + arc]
