"""Each particle's means and variances over the steps, by batches, in memory that does not grow.

The steps so far are cut into at most BATCHES batches of one length, a power of two. When all are full, pairs merge.
Nothing here depends on how long the run will be, so warm-up is chosen when it ends, and again if it is extended.
"""

from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers

BATCHES = 64


class BatchMoments(NamedTuple):
    """The arrays have the shape (batches, particles, coordinates). Only the last batch may be short."""

    counts: Integers
    means: Floats
    squares: Floats

    @classmethod
    def from_rows(cls, rows: Floats, steps: int) -> BatchMoments:
        length = 1 << (max(steps - 1, 0) // BATCHES).bit_length()
        counts = np.diff(np.append(np.arange(0, steps, length), steps))
        means, squares = rows.reshape(len(rows), BATCHES, 2, -1)[:, : len(counts)].transpose(2, 1, 0, 3)
        return cls(counts, means, squares)

    def after(self, batches: int) -> BatchMoments:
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
