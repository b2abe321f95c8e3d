"""The generator of a linear diffusion dx = -Bx dt + sigma dW, whose eigenvalues are sums of those of -B."""

import heapq

import numpy as np

from distlangevin.arrays import Floats


def generator_eigenvalues(rates: Floats, count: int) -> Floats:
    """The `count` nearest to 0, with their repeats: all -sum n_k rates_k. The rates are B's, and positive."""
    lowest = np.sort(rates)[:count]
    # A sum grows only by rates from its last one on, so each is made once.
    waiting, sums = [(0.0, 0)], []
    for _ in range(count):
        total, last = heapq.heappop(waiting)
        sums.append(0.0 - total)
        for k in range(last, len(lowest)):
            heapq.heappush(waiting, (total + lowest[k], k))
    return np.array(sums)


def proposition_2_rate(nodes: int, spread: float) -> float | None:
    """The rate that Borovykh et al. (2021) state, where it is defined. It can exceed the true gap."""
    return 1 / (1 + 2 * nodes * spread / (nodes - spread)) if spread < nodes * (1 - 1e-12) else None
