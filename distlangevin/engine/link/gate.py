"""Arcs that come and go: by a schedule, which advances once per round, or because links fail for whole steps.

Whether an arc is live is a function of the seed, the time and its two ends, so both ends know without talking.
"""

from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Flags, Integers
from distlangevin.engine.block import Block
from distlangevin.engine.link.arcs import Arcs
from distlangevin.engine.settings import STRETCH, Job
from distlangevin.graphs.schedule import active_layers
from distlangevin.jit.bind import STEP, Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.noise import Stream, uniform_pair

LINKS, LINK_PHASES = int(Stream.LINKS), int(Stream.LINK_PHASES)


class Failures(NamedTuple):
    seed: int
    chance: float
    burst: int

    @classmethod
    def of(cls, job: Job) -> Failures:
        return cls(job.seed, job.communication.drop, job.communication.burst)


class Gate:
    """At each round, `calls` flag the arcs that are `scheduled`, and those of them that are `live`."""

    def __init__(self, block: Block, arcs: Arcs) -> None:
        self.schedule, self.seed = arcs.graph.schedule, block.job.seed
        self.scheduled = self.live = np.ones(arcs.count, bool)
        self.round = np.zeros(1, np.int64)  # the number of the next round
        self.calls: list[Call] = []
        if self.schedule is not None:
            capacity = max(STRETCH, int(block.trace.rounds.max()))
            self.active = np.ones((capacity, len(self.schedule.layers)), bool)
            self.calls.append(bind(_follow_schedule, self.active, arcs.layers, self.round, self.scheduled))
        if block.job.communication.drop:
            ends = speakers, listeners = arcs.speakers, arcs.listeners
            if not arcs.graph.directed:  # both directions of an edge fail together
                ends = np.minimum(speakers, listeners), np.maximum(speakers, listeners)
            self.live = np.ones(arcs.count, bool)
            self.calls.append(bind(_fail, Failures.of(block.job), *ends, STEP, self.scheduled, self.live))

    def refill(self, rounds: int) -> None:
        """Look up the schedule for the coming rounds, of which there may be no more than `active` has rows."""
        assert self.schedule is not None
        first, stop = int(self.round[0]), int(self.round[0]) + rounds
        self.active[np.arange(first, stop) % len(self.active)] = active_layers(self.schedule, self.seed, first, stop)


@kernel
def is_up(failures: Failures, step: int, one_end: int, other_end: int) -> bool:
    seed, chance, burst = failures
    period = step
    if burst > 1:  # each link's periods start at a phase of its own
        period = int(step / burst + uniform_pair(seed, LINK_PHASES, 0, one_end, other_end)[0])
    return uniform_pair(seed, LINKS, period, one_end, other_end)[0] >= chance


@kernel
def _follow_schedule(active: Flags, layers: Integers, number: Integers, scheduled: Flags) -> None:
    now = active[number[0] % len(active)]
    for arc in range(len(scheduled)):
        scheduled[arc] = now[layers[arc]]
    number[0] += 1


@kernel
def _fail(failures: Failures, ends: Integers, other_ends: Integers, step: int, scheduled: Flags, live: Flags) -> None:
    for arc in range(len(live)):
        live[arc] = scheduled[arc] & is_up(failures, step, ends[arc], other_ends[arc])
