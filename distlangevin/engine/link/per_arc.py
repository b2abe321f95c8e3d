"""The link on which every arc has a message and a memory of its own.

Arcs that come and go need this in two cases. Under compression, each must keep its own public copy. And where pushed
mass can be lost, it waits on its arc until that is next live. The listener gets just what running totals would give it
(Hadjicostis, Vaidya and Domínguez-García, 2016), but totals lose more digits the longer they run.

The coupling is what flows out of a particle less what flows in. Both ends of an arc use the same number for it, so
sums over the particles are kept.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Flags, Floats, Integers
from distlangevin.comm.halo import halo_of
from distlangevin.engine.block import Block, Saved
from distlangevin.engine.layout import Stored
from distlangevin.engine.link.arcs import Arcs
from distlangevin.engine.link.copies import Copies
from distlangevin.engine.link.gate import Gate
from distlangevin.engine.link.link import Link, Message, Round
from distlangevin.engine.link.senders import Senders, Transmission, take_flags, transmit
from distlangevin.jit.bind import FIRST, LAST, Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, fma, load, store, width
from distlangevin.jit.program import Tiles
from distlangevin.jit.views import View, aligned, whole
from distlangevin.tracing.nodes import Kind, Weights


class Flow(NamedTuple):
    """What passes one end of the arcs. Each array has an entry for every held arc."""

    starts: Integers  # particle i's arcs are arcs[starts[i] : starts[i + 1]]
    arcs: Integers
    flowing: Flags
    weights: Floats
    amounts: Floats


class PerArcLink(Link):
    """The held arcs are those out of own particles, then those from ghosts, each by speaker, listener and layer."""

    def __init__(self, block: Block, graph: Stored) -> None:
        arcs, halo = Arcs(block.layout, graph), block.layout.halo
        listeners, layers, self.out_degrees = arcs.listeners, arcs.layers, arcs.out_degrees()
        order, owned = np.lexsort((layers, listeners, arcs.speaker_rows)), int(self.out_degrees.sum())
        places = np.argsort(order)
        leaving = np.lexsort((layers[arcs.incoming :], listeners[arcs.incoming :], graph.outgoing.slots))
        targets = halo.targets.repeat(np.diff(halo.slot_starts))[graph.outgoing.slots[leaving]]
        sources = halo.sources.repeat(np.diff(halo.ghost_starts))[arcs.speaker_rows[order[owned:]] - block.count]
        gate = Gate(block, arcs)
        super().__init__(block, halo_of(owned, places[arcs.incoming + leaving], targets, sources), gate)
        self.scheduled, self.live = np.ones(arcs.count, bool), np.ones(arcs.count, bool)
        self.gating = [
            *gate.calls,
            bind(take_flags, gate.scheduled, order, self.scheduled),
            bind(take_flags, gate.live, order, self.live),
        ]
        rows, ids = arcs.speaker_rows[order[:owned]], arcs.speakers[order]
        self.senders = Senders(self.halo, rows, np.ones(owned, np.int64), ids, self.live, gated=True)
        self.outgoing: tuple[Integers, Integers] = (
            np.cumulative_sum(self.out_degrees, include_initial=True),
            np.arange(owned),
        )
        self.incoming: tuple[Integers, Integers] = graph.rows.starts.astype(np.int64), places[: arcs.incoming]
        self.weights = {kind: arcs.weights(kind)[order] for kind in block.trace.weights}
        self.copies = Copies(block, self.senders) if block.job.communication.lossy else None
        self._keep_memory()

    def _keep_memory(self) -> None:
        if self.copies is not None:
            arrays = {f"public_{name}": copy for name, copy in self.copies.public.items()}
        else:
            pushed = [node for node in self.block.trace.having(Kind.EXCHANGE) if node.detail.weights == "push"]
            arrays = {
                f"waiting_{node.detail.message}": aligned(self.senders.held, node.columns(self.block.job.dim))
                for node in pushed
            }
        self.memory = {name: Saved(array, self.senders.owned, self.out_degrees) for name, array in arrays.items()}

    def round(self, messages: Sequence[Message]) -> Round:
        flows: dict[tuple[str, Weights], tuple[Flow, Flow]] = {}
        if self.copies is None:
            send, receive, carried = self._exact(messages, flows)
            gain, public = 1.0, []
        else:
            send, receive, carried = self.copies.stages(messages)
            gain, public = self.block.job.communication.gain or 1.0, self.copies.own_rows(messages)
            for message in messages:
                flows |= {(message.name, k): self._flows(k, self.copies.public[message.name]) for k in message.weights}

        def couple(message: Message, kind: Weights, out: View) -> Call:
            # Measuring both flows from the particle's own value makes the coupling L v also where L is not symmetric.
            origin = None if kind == "push" else message.values
            return bind(_net_flow, covering(out.dim), *flows[message.name, kind], gain, origin, FIRST, out)

        return Round(
            [*self.gating, *send, *self.count_round()],
            receive,
            couple,
            takes_segments=False,
            carried=carried._replace(places=self.incoming[1].astype(np.uint32)),
            rewritten=[self.scheduled, self.live, *public],
        )

    def _flows(self, kind: Weights, amounts: Floats) -> tuple[Flow, Flow]:
        weights = self.weights[kind]
        return Flow(*self.outgoing, self.live, weights, amounts), Flow(*self.incoming, self.live, weights, amounts)

    def _exact(self, messages: Sequence[Message], flows: dict[tuple[str, Weights], tuple[Flow, Flow]]) -> Transmission:
        """The stages of a round without compression. It adds that round's flows to `flows`."""
        senders, ones = self.senders, np.ones(self.senders.held)
        own, carried = [], []
        for message in messages:
            shape = senders.held, message.values.dim
            if pulled := [kind for kind in message.weights if kind != "push"]:
                carried.append(values := self.block.array(*shape))
                own.append(bind(_take_rows, message.values, senders.rows, FIRST, LAST, values))
                flows |= {(message.name, kind): self._flows(kind, values) for kind in pulled}
            if "push" in message.weights:
                waiting = self.memory[f"waiting_{message.name}"].array
                pushed, delivered = self.block.array(*shape), self.block.array(*shape)
                sources = message.values, senders.rows, self.weights["push"], self.scheduled, self.live
                own.append(bind(_push, *sources, FIRST, LAST, waiting, pushed, delivered))
                carried.append(delivered)
                outflow = Flow(*self.outgoing, self.scheduled, ones, pushed)
                flows[message.name, "push"] = outflow, Flow(*self.incoming, self.live, ones, delivered)
        start, finish, sent = transmit(self.block, senders, [whole(array) for array in carried])
        return Transmission([Tiles(own, 0, senders.owned, self.block.tile), *start], [*finish], sent)


@kernel
def _take_rows(values: Floats, rows: Integers, first: int, last: int, out: Floats) -> None:
    for arc in range(first, last):
        for a in range(out.shape[1]):
            out[arc, a] = values[rows[arc], a]


@kernel
def _push(
    values: Floats,
    rows: Integers,
    shares: Floats,
    scheduled: Flags,
    live: Flags,
    first: int,
    last: int,
    waiting: Floats,
    pushed: Floats,
    delivered: Floats,
) -> None:
    for arc in range(first, last):
        if scheduled[arc]:
            for a in range(waiting.shape[1]):
                pushed[arc, a] = shares[arc] * values[rows[arc], a]
                waiting[arc, a] += pushed[arc, a]
                if live[arc]:
                    delivered[arc, a] = waiting[arc, a]
                    waiting[arc, a] -= delivered[arc, a]  # in single precision, what rounding leaves goes on waiting


@kernel
def _sum_flow(zero: Any, flow: Flow, row: int, column: int, origin: Any) -> Any:
    result = zero
    for entry in range(flow.starts[row], flow.starts[row + 1]):
        arc = flow.arcs[entry]
        if flow.flowing[arc]:
            result = fma(flow.weights[arc], load(zero, flow.amounts, arc, column) - origin, result)
    return result


@kernel
def _net_flow(
    zero: Any, outflow: Flow, inflow: Flow, gain: float, origins: Floats | None, first: int, out: Floats
) -> None:
    for column in range(0, out.shape[1], width(zero)):
        for i in range(len(out)):
            row = first + i
            origin = zero if origins is None else load(zero, origins, row, column)
            net = _sum_flow(zero, outflow, row, column, origin) - _sum_flow(zero, inflow, row, column, origin)
            store(gain * net, out, i, column)
