"""Mini-batches: which rows a particle draws at a step, and the curvature that the drawing adds."""

from typing import Literal, NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.bind import FIRST, LAST, STEP, bind
from distlangevin.jit.kernel import kernel
from distlangevin.noise import Stream, uniform_pair

Estimator = Literal["saga", "svrg"]
BATCH = int(Stream.BATCH)
KEY_DRAW = 2**32 - 1  # the last draw of a particle's step, which no batch reaches, gives its key
KEYS = 2.0**52
STALE_MEMORY = 3  # an estimator also errs by the age of its memory, and its analyses allow a third of the step


class Batches(NamedTuple):
    """A particle with more than `size` rows draws that many, with replacement. Any other uses all of its rows."""

    size: int
    seed: int
    evaluations: Floats  # for each particle, the full gradients that its batches add up to


@kernel
def draw_rows(seed: int, step: int, particle: int, begin: int, held: int, drawn: int, rows: Integers) -> None:
    """Fill `rows` with some of the `held` rows from `begin` on. `drawn` rows of this batch came before."""
    for k in range(len(rows)):
        rows[k] = begin + int(uniform_pair(seed, BATCH, step, particle, drawn + k)[0] * held)


@kernel
def _draw_tile(
    seed: int, step: int, first: int, last: int, ids: Integers, held: Integers, rows: Integers, keys: Integers
) -> None:
    for i in range(last - first):
        particle, count = ids[first + i], held[first + i]
        keys[i] = int(uniform_pair(seed, BATCH, step, particle, KEY_DRAW)[0] * KEYS)
        if count > rows.shape[1]:
            draw_rows(seed, step, particle, 0, count, 0, rows[i])
        else:
            for k in range(rows.shape[1]):
                rows[i, k] = k % count


class StepDraws:
    """For objectives in Python: the rows that compiled objectives would draw, and a seed for any other draws."""

    def __init__(self, seed: int, ids: Integers, held: Integers, size: int, tile: int) -> None:
        self.rows, self.keys = np.zeros((tile, size), np.int64), np.zeros(tile, np.int64)
        self._draw = bind(_draw_tile, seed, STEP, FIRST, LAST, ids, held, self.rows, self.keys)

    def at(self, step: int, first: int, count: int) -> tuple[Integers, Integers]:
        """The rows and the seed of each of `count` particles. Each particle numbers its own rows from 0.

        A particle with too few rows for a batch lists all of them, and repeats them to fill the shape.
        """
        self._draw(step, first, first + count)
        return self.rows[:count], self.keys[:count]


def expected_smoothness(
    smoothness: float, row_smoothness: Floats, held: Integers, size: int, estimator: Estimator | None
) -> float:
    """The largest expected smoothness of any particle (Gower and others, 2019), from that of its stiffest row."""
    sampled = row_smoothness[held > size]
    if not len(sampled):
        return smoothness
    factor = 1 if estimator is None else STALE_MEMORY
    return max(smoothness, (1 - 1 / size) * smoothness + factor * float(np.max(sampled)) / size)
