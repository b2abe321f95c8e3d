"""The link that a job needs."""

from distlangevin.comm.transfer import Transfer
from distlangevin.engine.block import Block
from distlangevin.engine.layout import Stored
from distlangevin.engine.link.broadcast import BroadcastLink
from distlangevin.engine.link.delay import DelayedLink
from distlangevin.engine.link.link import Link
from distlangevin.engine.link.per_arc import PerArcLink
from distlangevin.engine.link.radius import RadiusLink
from distlangevin.engine.link.tree import TreeLink
from distlangevin.engine.network.clock import TimedLink
from distlangevin.engine.network.mailboxes import Mailboxes
from distlangevin.graphs.graph import Radius


def link_for(block: Block, transfer: Transfer) -> Link:
    network = block.job.network
    if network is not None and network.asynchronous:
        return Mailboxes(block, network, transfer)
    link = _prompt_link(block)
    if network is not None:
        link = TimedLink(link, network, transfer)
    return DelayedLink(link) if block.job.communication.delay else link


def _prompt_link(block: Block) -> Link:
    """The gate and the codec."""
    graph, saver = block.layout.graph, block.job.communication
    if isinstance(graph, Radius):
        return RadiusLink(block, graph)
    if block.tree is not None:
        return TreeLink(block, graph, block.tree)
    if isinstance(graph, Stored):
        misses_codes = saver.lossy and (graph.schedule is not None or saver.drop)
        loses_mass = saver.drop and "push" in block.trace.weights
        if misses_codes or loses_mass:
            return PerArcLink(block, graph)
    return BroadcastLink(block, graph)
