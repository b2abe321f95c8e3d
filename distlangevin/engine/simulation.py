"""A rank's block in motion."""

from collections.abc import Callable

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.channel import Channel
from distlangevin.comm.exchange import exchange
from distlangevin.comm.ledger import Purpose
from distlangevin.comm.transfer import Transfer
from distlangevin.engine.block import Block
from distlangevin.engine.coupling.fixed import fixed_network
from distlangevin.engine.coupling.radius import radius_network
from distlangevin.engine.layout import layouts
from distlangevin.engine.settings import Job
from distlangevin.engine.statistics import Statistics
from distlangevin.engine.step import Stepper
from distlangevin.graphs.graph import Graph, Radius
from distlangevin.jit.bind import FIRST, LAST, Addresses, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import invoke, program
from distlangevin.noise import Stream, draw
from distlangevin.objectives.objective import Objective

Whole = tuple[Graph, Objective, Integers]  # what only root has: the graph, the objective and the owners


class Simulation:
    """Collective, and so are all its methods."""

    def __init__(self, channel: Channel, job: Job, whole: Whole | None, purpose: Purpose = Purpose.SETUP) -> None:
        self.whole = whole
        self.block = block = _deal(channel, job, whole, purpose)
        self.transfer = Transfer(channel, block.layout.ids, job.nodes, whole[2] if whole else None)
        graph = block.layout.graph
        with channel.root_first():
            self.network = radius_network(block, graph) if isinstance(graph, Radius) else fixed_network(block, graph)
            self.stepper, self.statistics = Stepper(block, self.network), Statistics(block, self.transfer)
            calls = self.stepper.talking, self.stepper.silent, self.statistics.record
            self._reached = np.zeros(1, np.int64)
            rhythm = job.communication.every, job.record.every, job.steps
            self._advance = bind(_advance, *calls, *rhythm, FIRST, LAST, self._reached)

    def fields(self, step: int) -> dict[str, Floats]:
        """This rank's rows of all that a run must remember at a step. Not collective."""
        views = self.block.fields | self.network.memory
        return {name: view.at(step)[: self.block.count] for name, view in views.items()}

    def start(self, x: Floats) -> None:
        job, ids = self.block.job, self.block.layout.ids
        z = draw(job.seed, Stream.MEMORY, ids, job.dim) if job.rule.sigma and len(job.rule.fields) > 1 else None
        for name, values in job.rule.start(x, z).items():
            self.fields(0)[name][:] = values

    def restore(self, step: int, reader: Callable[[str], Callable[[int], Floats]]) -> None:
        """Root's `reader(name)` supplies a field's rows in particle order."""
        block = self.block
        for name, field in self.fields(step).items():
            self.transfer.distribute(reader(name), field, Purpose.CHECKPOINT)
        if copies := tuple(self.network.memory.values()):
            start, finish = exchange(block.channel, block.layout.halo, copies, Purpose.CHECKPOINT, block.cleanup)
            program([*start, *finish])(step)

    def advance(self, start: int, stop: int) -> tuple[int, int]:
        """Run up to STRETCH steps. Returns the step reached, and a status from the statistics or 0."""
        self.stepper.refill(start, stop)
        status = self._advance(0, start, stop)
        return int(self._reached[0]), status

    def close(self) -> None:
        self.block.cleanup.close()


def _deal(channel: Channel, job: Job, whole: Whole | None, purpose: Purpose) -> Block:
    if whole is None:
        return Block(channel, job, *channel.receive(0, purpose))
    graph, objective, owners = whole
    pieces = layouts(graph, owners, channel.size, job.communication.aggregate)
    own = next(pieces)
    for rank, layout in enumerate(pieces, start=1):
        channel.send((layout, objective.shard(layout.ids)), rank, purpose)
    return Block(channel, job, own, objective.shard(own.ids))


@kernel
def _advance(
    talking: Addresses,
    silent: Addresses,
    record: Addresses,
    exchange_every: int,
    record_every: int,
    final: int,
    start: int,
    stop: int,
    reached: Integers,
) -> int:
    for step in range(start, stop):
        status = invoke(talking if step % exchange_every == 0 else silent, step, 0, 0)
        reached[0] = step + 1
        if status == 0 and ((step + 1) % record_every == 0 or step + 1 == final):
            status = invoke(record, step + 1, 0, 0)
        if status != 0:
            return status
    return 0
