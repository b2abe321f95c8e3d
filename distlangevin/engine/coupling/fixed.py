"""The network of a graph whose edges are known beforehand."""

import numpy as np

from distlangevin.comm.exchange import exchange
from distlangevin.comm.ledger import Purpose
from distlangevin.engine.block import Block
from distlangevin.engine.coupling.complete import complete_coupling, row_sum
from distlangevin.engine.coupling.copies import Copies
from distlangevin.engine.coupling.gate import Gate
from distlangevin.engine.coupling.network import Network, tally
from distlangevin.engine.coupling.stored import stored_coupling
from distlangevin.engine.layout import Stored
from distlangevin.graphs.graph import Complete
from distlangevin.jit.bind import bind
from distlangevin.jit.views import View, whole


def fixed_network(block: Block, graph: Stored | Complete) -> Network:
    """The algorithm's own network, with whatever savers the job asks for."""
    saver, layout = block.job.communication, block.layout
    if isinstance(graph, Stored) and (graph.schedule or saver.drop):
        gate = Gate(block, graph)
        start, finish = exchange(block.channel, layout.halo, block.sent, Purpose.HALO, block.cleanup, gate.choice)
        network = _couplings(block, Stored(gate.rows, None, None, graph.audience), block.sent)
        network.send, network.receive, network.refill = [*gate.calls, *start], [*finish], gate.refill
        return network
    if isinstance(graph, Stored):
        degrees = np.diff(graph.rows.starts).astype(np.int64)
    else:
        degrees = np.full(block.count, graph.nodes - 1)
    if saver.lossy:
        copies = Copies(block, degrees)
        start, finish = exchange(block.channel, layout.halo, copies.codes, Purpose.HALO, block.cleanup, copies.choice)
        network = _couplings(block, graph, copies.public, saver.gain or 1.0)
        network.send, network.receive = [*copies.before, *start], [*finish, *copies.after, *network.receive]
        network.memory = {f"public_{name}": copy for name, copy in zip(block.job.rule.sent, copies.public, strict=True)}
    else:
        network = plain_network(block, graph, block.sent, Purpose.HALO)
    if saver.threshold is None:
        network.send.append(bind(tally, block.channel.ledger.work, int(degrees.sum())))
    return network


def plain_network(block: Block, graph: Stored | Complete, fields: tuple[View, ...], purpose: Purpose) -> Network:
    """Every edge carries the fields themselves."""
    channel, layout = block.channel, block.layout
    if not block.job.communication.aggregate:
        network = _couplings(block, graph, fields)
        start, finish = exchange(channel, layout.halo, fields, purpose, block.cleanup)
        network.send, network.receive = [*start], [*finish, *network.receive]
        return network
    sums = tuple(whole(np.zeros((1 + len(layout.peers), block.job.dim))) for _ in fields)
    own = [row_sum(field, np.arange(block.count), out.even) for field, out in zip(fields, sums, strict=True)]
    start, finish = exchange(channel, layout.halo, sums, purpose, block.cleanup)
    network = _couplings(block, graph, fields, terms=(sums, np.argsort([channel.rank, *layout.peers])))
    network.send, network.receive = [*own, *start], [*finish, *network.receive]
    return network


def _couplings(
    block: Block,
    graph: Stored | Complete,
    fields: tuple[View, ...],
    gain: float = 1.0,
    terms: tuple[tuple[View, ...], np.ndarray] | None = None,
) -> Network:
    """The arithmetic alone. `terms` are the rows that add up to a complete graph's sum, and their order."""
    network = Network([], [], [], tuple(block.scratch() for _ in fields))
    if isinstance(graph, Stored):
        rows = graph.rows._replace(scale=graph.rows.scale * gain)
        network.couple = [stored_coupling(rows, *pair) for pair in zip(fields, network.coupling, strict=True)]
        return network
    addends, order = terms or (fields, np.argsort(np.append(block.layout.ids, block.layout.ghosts)))
    for field, addend, out in zip(fields, addends, network.coupling, strict=True):
        everyone = np.zeros((1, field.dim))
        network.receive.append(row_sum(addend, order, everyone))
        network.couple.append(complete_coupling(field, everyone, graph.nodes, graph.weight * gain, out))
    return network
