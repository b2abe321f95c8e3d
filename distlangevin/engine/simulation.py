"""A rank's block in motion."""

from collections.abc import Callable, Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.channel import Channel
from distlangevin.comm.exchange import exchange
from distlangevin.comm.ledger import Purpose
from distlangevin.comm.transfer import Transfer
from distlangevin.engine.block import Block, Saved
from distlangevin.engine.frames import Frames
from distlangevin.engine.layout import layouts
from distlangevin.engine.link.choose import link_for
from distlangevin.engine.moments import Moments
from distlangevin.engine.network.asynchronous import AsynchronousStepper
from distlangevin.engine.network.mailboxes import Mailboxes
from distlangevin.engine.settings import STRETCH, Job
from distlangevin.engine.statistics import DIVERGED, Statistics
from distlangevin.engine.step import Stepper
from distlangevin.engine.tree_layout import TreePart, tree_parts
from distlangevin.graphs.graph import Graph
from distlangevin.graphs.trees import spanning_trees
from distlangevin.jit.bind import FIRST, LAST, Addresses, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import address_table, invoke, invoke_each, program
from distlangevin.jit.views import whole
from distlangevin.noise import Stream, draw
from distlangevin.objectives.objective import Objective
from distlangevin.tracing.timetable import rounds_before

EVALUATIONS = "objective_evaluations"


class RootData(NamedTuple):
    """What only root has: the graph and the objective of all particles, and the rank that owns each."""

    graph: Graph
    objective: Objective
    owners: Integers
    share_scale: float = 1.0  # multiplies the shares that particles push, which do not depend on the weights


class Simulation:
    """Collective, and so are its methods, unless they say otherwise."""

    def __init__(self, channel: Channel, job: Job, root: RootData | None, purpose: Purpose = Purpose.SETUP) -> None:
        self.root = root
        self.block = block = _deal(channel, job, root, purpose)
        self.transfer = Transfer(channel, block.layout.ids, job.nodes, root.owners if root else None)
        self._reached = np.zeros(1, np.int64)
        with channel.root_first():
            self.link = link = link_for(block, self.transfer)
            self.stepper = AsynchronousStepper(block, link) if isinstance(link, Mailboxes) else Stepper(block, link)
            self.statistics = Statistics(block, self.transfer, link.times)
            self.accumulators = _accumulators(block)
            accumulating = address_table(each.call for each in self.accumulators)
            recording = accumulating, self.statistics.record_later, job.record.every, job.steps
            self._advance = bind(_advance, self.stepper.programs, *recording, FIRST, LAST, self._reached)

    def positions(self, step: int) -> Floats:
        """This rank's rows of x. Not collective."""
        return self.block.x.at(step)[: self.block.count]

    def state(self, step: int) -> dict[str, Saved]:
        """This rank's part of all that a run must remember at a step. Not collective."""
        block, objective = self.block, self.block.objective
        state = {name: Saved(view.at(step), block.count) for name, view in block.fields.items()}
        state |= self.link.memory | self.link.local_memory
        for name, (array, counts) in objective.memory().items():
            state[f"objective_{name}"] = Saved(array, len(array), counts)
        if objective.evaluations is not None:
            state[EVALUATIONS] = Saved(objective.evaluations[:, None], block.count)
        return state | {each.name: each.saved(step) for each in self.accumulators}

    def transfer_of(self, saved: Saved, purpose: Purpose) -> Transfer:
        """What moves the rows of a part of the state to root and back."""
        return self.transfer if saved.counts is None else self.transfer.for_rows(saved.counts, purpose)

    def start(self, x: Floats) -> None:
        block, job = self.block, self.block.job
        remembers_noise = job.rule.sigma and len(block.fields) > 1
        z = draw(job.seed, Stream.MEMORY, block.layout.ids, job.dim) if remembers_noise else None
        for name, values in job.rule.first_state(x, z).items():
            if np.ndim(values) or values:  # fields that start at 0 are left untouched, and cost no memory yet
                field = block.fields[name].at(0)[: block.count]
                field[:] = np.reshape(values, (-1, 1)) if name in job.rule.scalars else values

    def restore(self, step: int, reader: Callable[[str], Callable[[int], Floats]]) -> None:
        """Root's `reader(name)` supplies the rows of a part of the state, in particle order."""
        block, link = self.block, self.link
        for name, saved in self.state(step).items():
            self.transfer_of(saved, Purpose.CHECKPOINT).distribute(reader(name), saved.rows, Purpose.CHECKPOINT)
        if memory := tuple(whole(saved.array) for saved in link.memory.values()):
            start, finish = exchange(block.channel, link.halo, memory, Purpose.CHECKPOINT, block.cleanup)
            program([*start, *finish])(step)
        if link.gate is not None and link.gate.schedule is not None:
            link.gate.round[0] = rounds_before(block.trace, step)
        link.restored()

    def advance(self, start: int, stop: int) -> tuple[int, int]:
        """Run up to STRETCH steps. Returns the step reached, and a status from the statistics or 0."""
        gate = self.link.gate if self.link.gate and self.link.gate.schedule else None
        # The gate looks up its schedule for a limited number of rounds at a time.
        stride = STRETCH if gate is None else len(gate.active) // max(1, int(self.block.trace.rounds.max()))
        step, status = start, 0
        while step < stop and not status:
            end = min(step + stride, stop)
            rounds = self.stepper.refill(step, end)
            if gate is not None:
                gate.refill(rounds)
            status, step = self._advance(0, step, end), int(self._reached[0])
        self.link.finish_stretch()
        status = status or self.statistics.finish()
        return (self.statistics.diverged_at() if status == DIVERGED else step), status

    def close(self) -> None:
        self.block.cleanup.close()


def _accumulators(block: Block) -> list[Moments | Frames]:
    """What looks at the particles after every step, and keeps something of them."""
    accumulators: list[Moments | Frames] = []
    if block.job.moments:
        accumulators.append(Moments(block))
    if block.job.record.gap:
        accumulators.append(Frames(block))
    return accumulators


def _deal(channel: Channel, job: Job, root: RootData | None, purpose: Purpose) -> Block:
    if root is None:
        layout, objective, tree = channel.receive(0, purpose)
        return Block(channel, job, layout, objective.local(), tree)
    share_scale = root.share_scale if "push" in job.trace().weights else None
    pieces = layouts(root.graph, root.owners, channel.size, job.communication.aggregate, share_scale)
    trees: Iterator[TreePart | None] = repeat(None)
    if "tree" in job.trace().weights:
        trees = tree_parts(spanning_trees(root.graph), root.owners, channel.size)
    own, own_tree = next(pieces), next(trees)
    for rank, layout in enumerate(pieces, start=1):
        channel.send((layout, root.objective.shard(layout.ids), next(trees)), rank, purpose)
    return Block(channel, job, own, root.objective.shard(own.ids).local(), own_tree)


@kernel
def _advance(
    programs: Integers,
    accumulating: Integers,
    record: Addresses,
    record_every: int,
    final: int,
    start: int,
    stop: int,
    reached: Integers,
) -> int:
    due = start - start % record_every + record_every
    for step in range(start, stop):
        status = invoke((programs[step % STRETCH, 0], programs[step % STRETCH, 1]), step, 0, 0)
        reached[0] = step + 1
        status = status or invoke_each(accumulating, step + 1, 0, 0)
        if status == 0 and (step + 1 == due or step + 1 == final):
            status, due = invoke(record, step + 1, 0, 0), due + record_every
        if status != 0:
            return status
    return 0
