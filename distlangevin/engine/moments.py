"""Each particle's means and variances over the steps, by batches, in memory that does not grow.

The steps so far are cut into at most BATCHES batches of one length, a power of two. When all are full, pairs merge.
Nothing here depends on how long the run will be, so warm-up is chosen when it ends, and again if it is extended.
"""

from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.engine.block import Block, Saved
from distlangevin.jit.bind import STEP, bind
from distlangevin.jit.kernel import kernel

BATCHES = 64


class Moments:
    """`call` adds the positions at a step. A particle's arithmetic is its own, so ranks change no bit."""

    name = "posterior_moments"

    def __init__(self, block: Block) -> None:
        # By particle and batch: the means, and then the sums of squared deviations from them.
        self.rows = np.zeros((block.count, BATCHES * 2 * block.job.dim))
        self.call = bind(_add_step, STEP, block.x, self.rows)

    def saved(self, step: int) -> Saved:
        return Saved(self.rows, len(self.rows))


class BatchMoments(NamedTuple):
    """The arrays have the shape (batches, particles, coordinates). Only the last batch may be short."""

    counts: Integers
    means: Floats
    squares: Floats

    @classmethod
    def from_rows(cls, rows: Floats, steps: int) -> "BatchMoments":
        length = 1 << (max(steps - 1, 0) // BATCHES).bit_length()
        counts = np.diff(np.append(np.arange(0, steps, length), steps))
        means, squares = rows.reshape(len(rows), BATCHES, 2, -1)[:, : len(counts)].transpose(2, 1, 0, 3)
        return cls(counts, means, squares)

    def after(self, batches: int) -> "BatchMoments":
        return BatchMoments(self.counts[batches:], self.means[batches:], self.squares[batches:])

    def pooled(self) -> tuple[Floats, Floats]:
        """The means and standard deviations over all the batches' steps."""
        weights = self.counts[:, None, None]
        mean = (weights * self.means).sum(axis=0) / weights.sum()
        return mean, np.sqrt((self.squares + weights * (self.means - mean) ** 2).sum(axis=0) / weights.sum())

    def effective_sample_sizes(self) -> Floats:
        """By the method of batch means. It is too high if a batch is not much longer than the autocorrelation time."""
        mean, sd = self.pooled()
        scatter = (self.counts[:, None, None] * (self.means - mean) ** 2).sum(axis=0) / max(len(self.counts) - 1, 1)
        with np.errstate(all="ignore"):
            return np.asarray(self.counts.sum() * np.fmin(sd**2 / scatter, 1.0))


@kernel
def _merge_batches(rows: Floats, dim: int, length: int) -> None:
    """Join batches of this length in pairs, by the formula of Chan, Golub and LeVeque."""
    for i in range(len(rows)):
        for batch in range(BATCHES // 2):
            joined, left, right = 2 * dim * batch, 4 * dim * batch, 4 * dim * batch + 2 * dim
            for a in range(dim):
                change = rows[i, right + a] - rows[i, left + a]
                squares = rows[i, left + dim + a] + rows[i, right + dim + a] + change * change * (length / 2)
                rows[i, joined + a], rows[i, joined + dim + a] = rows[i, left + a] + change / 2, squares
        for column in range(BATCHES * dim, rows.shape[1]):
            rows[i, column] = 0.0


@kernel
def _add_step(step: int, x: Floats, rows: Floats) -> None:
    """Welford's update, which loses nothing when a mean is far larger than its standard deviation."""
    dim, doublings = x.shape[1], 0
    while step > BATCHES << doublings:
        doublings += 1
    length = 1 << doublings
    if doublings > 0 and step - 1 == BATCHES // 2 * length:
        _merge_batches(rows, dim, length // 2)
    first, share = 2 * dim * ((step - 1) >> doublings), 1.0 / (((step - 1) & (length - 1)) + 1)
    for i in range(len(rows)):
        for a in range(dim):
            change = x[i, a] - rows[i, first + a]
            rows[i, first + a] += share * change
            rows[i, first + dim + a] += change * (x[i, a] - rows[i, first + a])
