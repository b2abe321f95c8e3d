"""Which layers of a scheduled graph are on in each round of messages."""

from typing import TYPE_CHECKING

import numpy as np

from distlangevin.arrays import Flags, Floats

if TYPE_CHECKING:
    from distlangevin.graphs.graph import Scheduled

SCHEDULE_STREAM = 0x7363  # This keeps these draws apart from others made from the same seed.
DRAWS_PER_COUNTER = 4


def uniforms(seed: int, start: int, stop: int, width: int) -> Floats:
    """A row of draws for each round. Each round owns its counters, so its row is the same from any start."""
    counters = -(-width // DRAWS_PER_COUNTER)
    bits = np.random.Philox([seed, SCHEDULE_STREAM], counter=int(start) * counters)
    return np.random.Generator(bits).random((stop - start, counters * DRAWS_PER_COUNTER))[:, :width]


def active_layers(graph: Scheduled, seed: int, start: int, stop: int) -> Flags:
    """Entry (r, k) says whether layer k is on in round start + r. Rounds are numbered from 0."""
    count = len(graph.layers)
    if graph.schedule == "each_at_random":
        return uniforms(seed, start, stop, count) < graph.shares
    if graph.schedule == "cycle":
        chosen = np.arange(start, stop)[:, None] % count
    else:
        boundaries = np.cumsum(graph.shares)[:-1]
        chosen = np.searchsorted(boundaries, uniforms(seed, start, stop, 1), side="right")
    return chosen == np.arange(count)
