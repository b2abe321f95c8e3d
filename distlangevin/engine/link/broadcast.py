"""The link on which a particle tells all its live neighbours the same, so that a row crosses once to each rank."""

from collections.abc import Sequence

import numpy as np

from distlangevin.comm.exchange import exchange
from distlangevin.comm.ledger import Purpose
from distlangevin.engine.block import Block, Saved
from distlangevin.engine.layout import Stored
from distlangevin.engine.link.arcs import Arcs
from distlangevin.engine.link.complete import CompleteLaplacian, aggregated_round
from distlangevin.engine.link.copies import Copies
from distlangevin.engine.link.gate import Gate
from distlangevin.engine.link.kuramoto import MeanFieldPhases
from distlangevin.engine.link.link import Carried, Link, Message, Round, row_bytes
from distlangevin.engine.link.live import LiveArcs
from distlangevin.engine.link.senders import Senders
from distlangevin.engine.link.stored import StoredLaplacian
from distlangevin.graphs.graph import Complete
from distlangevin.jit.views import View, whole


class BroadcastLink(Link):
    """It may have a gate or public copies, but not both, because a listener that misses a code loses track."""

    def __init__(self, block: Block, graph: Stored | Complete) -> None:
        layout, saver = block.layout, block.job.communication
        super().__init__(block, layout.halo, None)
        self.graph, self.live, self.copies = graph, None, None
        if isinstance(graph, Stored) and (graph.schedule or saver.drop):
            arcs = Arcs(layout, graph)
            self.gate = Gate(block, arcs)
            self.live = LiveArcs(block, arcs, self.gate)
        elif saver.lossy:
            ids, rows = np.append(layout.ids, layout.ghosts), np.arange(block.count, dtype=np.uint32)
            listeners = Arcs(layout, graph).out_degrees() if isinstance(graph, Stored) else block.degrees()
            self.copies = Copies(block, Senders(layout.halo, rows, listeners, ids, np.ones(block.held, bool), False))
            self.memory = {f"public_{name}": Saved(copy, block.count) for name, copy in self.copies.public.items()}

    def round(self, messages: Sequence[Message]) -> Round:
        block, values = self.block, [message.values for message in messages]
        if self.live is not None:
            result = self.live.round(messages)
        elif self.copies is not None:
            public = {message.name: whole(self.copies.public[message.name]) for message in messages}
            laplacian = _laplacian(block, self.graph, list(public.values()), block.job.communication.gain or 1.0)
            send, receive, carried = self.copies.stages(messages)
            result = Round(
                send,
                receive + laplacian.prepare,
                lambda message, weights, out: laplacian.apply(public[message.name], weights, out),
                carried=carried,
                rewritten=self.copies.own_rows(messages),
            )
        else:
            result = plain_round(block, self.graph, values, Purpose.HALO)
            arcs = len(self.graph.rows.columns) if isinstance(self.graph, Stored) else int(block.degrees().sum())
            result.send += self.count_arcs(arcs, row_bytes(values))
            result.carried = Carried(row_bytes(values))
        result.send += self.count_round()
        result.takes_segments = block.job.force is None  # a pair force may need a whole row
        return result


def plain_round(block: Block, graph: Stored | Complete, values: Sequence[View], purpose: Purpose) -> Round:
    """Every arc carries the values themselves."""
    if isinstance(graph, Complete) and block.job.communication.aggregate:
        return aggregated_round(block, graph, values, purpose)
    laplacian = _laplacian(block, graph, values)
    start, finish = exchange(block.channel, block.layout.halo, tuple(values), purpose, block.cleanup)
    return Round(
        [*start],
        [*finish, *laplacian.prepare],
        lambda message, weights, out: laplacian.apply(message.values, weights, out),
    )


def _laplacian(
    block: Block, graph: Stored | Complete, values: Sequence[View], gain: float = 1.0
) -> StoredLaplacian | CompleteLaplacian | MeanFieldPhases:
    if isinstance(graph, Stored):
        return StoredLaplacian(block, Arcs(block.layout, graph), gain)
    order = np.argsort(np.append(block.layout.ids, block.layout.ghosts))
    if block.job.force is not None:  # any other force has its complete graph stored
        return MeanFieldPhases(block, gain * graph.weight, values, order)
    return CompleteLaplacian(graph, values, values, order, gain)
