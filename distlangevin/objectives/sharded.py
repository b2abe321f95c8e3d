"""What all objectives have in common that sum a loss over the rows of a table, which are dealt to the particles."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats, Integers
from distlangevin.objectives.distributed import at_owners, remote_features, with_own_rows
from distlangevin.objectives.objective import Objective
from distlangevin.objectives.shards import Shards
from distlangevin.objectives.splits import even_boundaries

PASSES_PER_RECORD = 4


@dataclass(kw_only=True, eq=False)
class Sharded(Objective):
    features: Floats | csr_array  # or an `AtOwners`, if the rows stay with the ranks that read them
    shards: Shards
    batch: int | None = None
    shared: bool = False
    notes: tuple[str, ...] = ()
    held_out: Self | None = None  # the test rows, dealt to the particles as well, each with a weight of 1
    test_rows: int = 0

    def __post_init__(self) -> None:
        self.stochastic = self.batch is not None
        self.evaluations = np.zeros(len(self.shards.ids)) if self.stochastic else None

    @property
    def held(self) -> Integers:
        """How many rows each particle has."""
        return self.shards.lasts - self.shards.firsts

    @property
    def used(self) -> Integers:
        """How many rows each particle uses in a step."""
        return self.held if self.batch is None else np.minimum(self.held, self.batch)

    def shard(self, ids: Integers) -> Self:
        firsts, lasts = self.shards.firsts[ids], self.shards.lasts[ids]
        shards = self.shards._replace(ids=self.shards.ids[ids], firsts=firsts, lasts=lasts)
        held_out = None if self.held_out is None else self.held_out.shard(ids)
        if self.shared or remote_features(self) is not None or len(ids) == len(self.shards.ids):
            return replace(self, shards=shards, held_out=held_out)
        sizes = lasts - firsts
        ends = np.cumsum(sizes)
        kept = np.repeat(lasts - ends, sizes) + np.arange(sizes.sum())  # each particle's range of rows in turn
        shards = shards._replace(firsts=ends - sizes, lasts=ends, targets=shards.targets[kept])
        return replace(self, features=self.features[kept], shards=shards, held_out=held_out)

    def local(self) -> Self:
        return self if remote_features(self) is None else with_own_rows(self, self.shards.ids)

    @at_owners
    def values(self, x: Floats) -> Floats:
        return super().values(x)

    @at_owners
    def gradients(self, x: Floats) -> Floats:
        return super().gradients(x)

    @at_owners
    def first_evaluations(self) -> Floats:
        return super().first_evaluations()

    def gradients_function(self, count: int) -> Callable[[Floats], Floats]:
        return super().gradients_function(count) if remote_features(self) is None else self.gradients

    def condensed(self, mean_rows: float) -> Self:
        """The same functions on fewer rows, where that is possible. `mean_rows` is over all particles."""
        return self

    def with_test_rows(self, features: Floats | csr_array, targets: Floats) -> Self:
        """The particles share the work of scoring. If they all have one f, the first does all of it."""
        count, particles = len(targets), len(self.shards.ids)
        if self.shared:
            firsts, lasts = np.zeros(particles, int), np.full(particles, count)
        else:
            ends = even_boundaries(count, particles)
            firsts, lasts = ends[:-1].copy(), ends[1:].copy()
        return self.with_dealt_test_rows(features, targets, firsts, lasts)

    def with_dealt_test_rows(self, features: Any, targets: Floats, firsts: Integers, lasts: Integers) -> Self:
        count = features.shape[0]
        shards = Shards(self.shards.ids, firsts, lasts, targets, self.shards.centre, np.zeros(self.dim), 1.0)
        return replace(self, held_out=replace(self, features=features, shards=shards, batch=None), test_rows=count)

    def _steps_for_passes(self) -> int:
        """The steps whose batches add up to a few passes over the rows, rounded up to 1, 2 or 5 times a power of ten.

        Statistics cost less than one such pass, so at this interval they take at most about a fifth of a run.
        """
        steps = PASSES_PER_RECORD * (self.held.sum() + self.test_rows) / self.used.sum()
        power = 10 ** math.floor(math.log10(steps))
        return int(next(digit * power for digit in (1, 2, 5, 10) if digit * power >= steps))

    def _distinct_shards(self) -> list[tuple[int, int]]:
        count = 1 if self.shared else len(self.shards.ids)
        return list(zip(self.shards.firsts[:count], self.shards.lasts[:count], strict=True))

    def _pooled_shards(self) -> Shards:
        """With the weight that a row has in mean_i f_i."""
        return self.shards._replace(weight=self.shards.weight / len(self._distinct_shards()))

    @at_owners
    def _longest_rows(self) -> Floats:
        """The largest squared norm of a row, less the centre, in each distinct shard."""
        features: Any = self.features
        centre = np.pad(self.shards.centre, (0, features.shape[1] - len(self.shards.centre)))
        squares = np.vecdot(features, features) if isinstance(features, np.ndarray) else (features**2).sum(axis=1)
        squared_norms = squares - 2 * (features @ centre) + centre @ centre
        return np.array([squared_norms[first:last].max() for first, last in self._distinct_shards()])
