"""Edges that come and go: by a schedule, or because links fail.

Whether an arc is live is a function of the seed, the step and its two ends, so both ends know without
talking. A state is sent only where a live arc needs it.
"""

from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Flags, Floats, Integers
from distlangevin.comm.exchange import Choice
from distlangevin.comm.ledger import EDGE_MESSAGES
from distlangevin.engine.block import Block
from distlangevin.engine.layout import Rows, Stored
from distlangevin.engine.settings import STRETCH
from distlangevin.graphs.schedule import active_layers
from distlangevin.jit.bind import STEP, bind
from distlangevin.jit.kernel import kernel
from distlangevin.noise import Stream, uniform_pair

LINKS, LINK_PHASES = int(Stream.LINKS), int(Stream.LINK_PHASES)


class Failures(NamedTuple):
    seed: int
    chance: float
    burst: int
    lows: Integers  # each arc's two ends, in order
    highs: Integers


class Gate:
    """`calls` leave this step's live arcs in `rows`, and the states that they need in `choice`."""

    def __init__(self, block: Block, stored: Stored) -> None:
        layout, self.job, self.schedule = block.layout, block.job, stored.schedule
        every, audience, saver = stored.rows, stored.audience, block.job.communication
        weights = None if every.weights is None else every.weights.copy()
        self.rows = Rows(every.starts.copy(), every.columns.copy(), weights, every.scale)
        self.choice = Choice(np.zeros(len(layout.halo.slots), bool), np.zeros(len(layout.ghosts), bool), 0)
        live = np.ones(len(every.columns) + len(audience.slots), bool)  # our arcs, then the audience's
        self.active = np.ones((STRETCH, len(self.schedule.layers) if self.schedule else 1), bool)
        layers = np.zeros(len(live), np.uint32) if stored.layers is None else np.append(stored.layers, audience.layers)
        self.calls = [bind(_follow_schedule, self.active, layers, STEP, live)]
        if saver.drop:
            held = np.append(layout.ids, layout.ghosts)
            listeners = np.append(layout.ids.repeat(np.diff(every.starts)), audience.listeners)
            speakers = held[np.append(every.columns, layout.halo.slots[audience.slots])]
            ends = (pick(listeners, speakers).astype(np.uint32) for pick in (np.minimum, np.maximum))
            self.calls.append(bind(_fail, Failures(self.job.seed, saver.drop, saver.burst, *ends), STEP, live))
        kept = self.rows.starts, self.rows.columns, weights
        slots = audience.slots.astype(np.uint32)
        self.calls.append(bind(_keep_live, *every[:3], live, slots, *kept, self.choice, block.channel.ledger.work))

    def refill(self, start: int, stop: int) -> None:
        if self.schedule:
            self.active[np.arange(start, stop) % STRETCH] = active_layers(self.schedule, self.job.seed, start, stop)


@kernel
def _follow_schedule(active: Flags, layers: Integers, step: int, live: Flags) -> None:
    today = active[step % STRETCH]
    for arc in range(len(live)):
        live[arc] = today[layers[arc]]


@kernel
def _fail(failures: Failures, step: int, live: Flags) -> None:
    seed, chance, burst, lows, highs = failures
    for arc in range(len(live)):
        period = step
        if burst > 1:  # each link's periods start at a phase of its own
            period = int(step / burst + uniform_pair(seed, LINK_PHASES, 0, lows[arc], highs[arc])[0])
        live[arc] &= uniform_pair(seed, LINKS, period, lows[arc], highs[arc])[0] >= chance


@kernel
def _keep_live(
    starts: Integers,
    columns: Integers,
    weights: Floats | None,
    live: Flags,
    audience: Integers,
    kept_starts: Integers,
    kept_columns: Integers,
    kept_weights: Floats,
    choice: Choice,
    work: Integers,
) -> None:
    owned, count = len(starts) - 1, np.uint32(0)
    for i in range(owned):
        for arc in range(starts[i], starts[i + 1]):
            kept_columns[count] = columns[arc]
            if weights is not None:
                kept_weights[count] = weights[arc]
            count = np.uint32(count + live[arc])
        kept_starts[i + 1] = count
    work[EDGE_MESSAGES] += count
    choice.arriving[:], choice.leaving[:] = False, False
    if len(choice.arriving):
        for column in kept_columns[:count]:
            if column >= owned:
                choice.arriving[column - owned] = True
    for arc in range(len(audience)):
        choice.leaving[audience[arc]] |= live[len(columns) + arc]
