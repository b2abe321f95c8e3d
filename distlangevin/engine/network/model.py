"""A network's times, as numbers for each particle and arc."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats, Integers
from distlangevin.graphs.trees import Tree, Trees


class ArcTimes(NamedTuple):
    """The seconds that a message takes on some arcs. If all arcs are alike, the arrays have a single entry."""

    travel: Floats  # from leaving to having arrived whole
    transmission: Floats  # the part of that for which it occupies the link


class TreeTimes(NamedTuple):
    """For each particle, the seconds that the messages of an exact mean take to the root, and from the root."""

    up: Floats
    down: Floats


@dataclass(frozen=True)
class NetworkModel:
    """Entry (i, j) of a matrix describes the arc from j to i."""

    compute: float | Floats  # seconds for a full local gradient
    latency: float | csr_array
    seconds_per_byte: float | csr_array
    jitter: float = 0.0
    asynchronous: bool = False
    # Under asynchrony, every rank must know in advance what each particle's mini-batch costs, in full gradients.
    batch_shares: float | Floats = 1.0
    trees: Trees | None = None  # only if the rule takes exact means

    @property
    def uniform_links(self) -> bool:
        return isinstance(self.latency, float) and isinstance(self.seconds_per_byte, float)

    def compute_of(self, ids: Integers) -> Floats:
        return np.full(len(ids), self.compute) if isinstance(self.compute, float) else self.compute[ids]

    def arc_times(self, listeners: Integers, speakers: Integers, size: float) -> ArcTimes:
        """For messages of `size` bytes."""

        def entries(values: float | csr_array) -> Floats:
            if isinstance(values, float):
                return np.full(1 if self.uniform_links else len(listeners), values)
            return np.asarray(values[listeners, speakers]) if len(listeners) else np.zeros(0)

        transmission = size * entries(self.seconds_per_byte)
        return ArcTimes(entries(self.latency) + transmission, transmission)

    def tree_times(self, size: float) -> TreeTimes:
        assert self.trees is not None
        up, down = self.trees
        children = np.arange(1, len(up.parents))
        upward = self.arc_times(up.parents[children], children, size).travel
        downward = self.arc_times(children, down.parents[children], size).travel
        return TreeTimes(_sums_to_root(up, upward), _sums_to_root(down, downward))

    def longest_travel(self, size: float) -> float:
        """A bound on the time that any message of `size` bytes takes."""
        latency, per_byte = (
            values if isinstance(values, float) else values.data.max(initial=0.0)
            for values in (self.latency, self.seconds_per_byte)
        )
        return float(latency + size * per_byte)


def _sums_to_root(tree: Tree, to_parent: Floats) -> Floats:
    """By pointer jumping: at each turn, every sum reaches twice as far."""
    sums, ancestors = np.zeros(len(tree.parents)), tree.parents
    sums[1:] = to_parent
    while ancestors.any():
        sums, ancestors = sums + sums[ancestors], ancestors[ancestors]
    return sums
