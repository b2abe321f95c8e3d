"""Mini-batches: which rows a particle draws at a step, and the curvature that the drawing adds."""

from typing import Literal, NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.kernel import kernel
from distlangevin.noise import Stream, uniform_pair

Estimator = Literal["saga", "svrg"]
BATCH = int(Stream.BATCH)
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


def expected_smoothness(
    smoothness: float, row_smoothness: Floats, held: Integers, size: int, estimator: Estimator | None
) -> float:
    """The largest of any particle (Gower and others, 2019), from the curvature of each one's stiffest row."""
    sampled = row_smoothness[held > size]
    if not len(sampled):
        return smoothness
    factor = 1 if estimator is None else STALE_MEMORY
    return max(smoothness, (1 - 1 / size) * smoothness + factor * float(np.max(sampled)) / size)
