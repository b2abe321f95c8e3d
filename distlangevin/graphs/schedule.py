"""Which layers of a scheduled graph are on at each step."""

import numpy as np

from distlangevin.arrays import Flags, Floats
from distlangevin.graphs.graph import Scheduled

SCHEDULE_STREAM = 0x7363  # keeps these draws apart from others made from the same seed
DRAWS_PER_COUNTER = 4


def layer_shares(graph: Scheduled) -> Floats:
    """The share of the steps in which each layer is on."""
    if graph.probabilities is None:
        return np.full(len(graph.layers), 1 / len(graph.layers))
    return graph.probabilities


def uniforms(seed: int, start: int, stop: int, width: int) -> Floats:
    """A row of draws per step. Each step owns its counters, so its row is the same from any start."""
    counters = -(-width // DRAWS_PER_COUNTER)
    bits = np.random.Philox([seed, SCHEDULE_STREAM], counter=int(start) * counters)
    return np.random.Generator(bits).random((stop - start, counters * DRAWS_PER_COUNTER))[:, :width]


def active_layers(graph: Scheduled, seed: int, start: int, stop: int) -> Flags:
    """Entry (s, k) says whether layer k is on in the update that leads from step start + s."""
    count = len(graph.layers)
    if graph.schedule == "each_at_random":
        return uniforms(seed, start, stop, count) < layer_shares(graph)
    if graph.schedule == "cycle":
        chosen = np.arange(start, stop)[:, None] % count
    else:
        boundaries = np.cumsum(layer_shares(graph))[:-1]
        chosen = np.searchsorted(boundaries, uniforms(seed, start, stop, 1), side="right")
    return chosen == np.arange(count)
