"""A short description of the whole system at ever rarer steps, from which the generator's gap is measured.

A frame holds the mean fields of a few groups of particles. Every step has one until `capacity` are stored, then every
fourth step until four times as many have passed, and so on. Every time scale is thus seen in `capacity` evenly spaced
frames, memory grows with the logarithm of the run, and nothing depends on how long the run will be.
"""

from dataclasses import dataclass

import numpy as np

from distlangevin.arrays import Integers
from distlangevin.engine.settings import Job
from distlangevin.tracing.nodes import VECTOR

THINNING = 4
USUAL_WIDTH, LARGEST_WIDTH = 32, 128  # numbers in a frame
MOST_FRAMES, MOST_NUMBERS = 1 << 16, 1 << 20  # at one spacing


@dataclass(frozen=True)
class FramePlan:
    fields: tuple[str, ...]  # x comes first
    groups: int
    dim: int

    @classmethod
    def of(cls, job: Job) -> FramePlan:
        """A rule's other fields are kept if there is room, because with them the frames are Markov."""
        others = [name for name, width in job.rule.widths.items() if width == VECTOR and name != "x"]
        fields = ("x", *others) if (1 + len(others)) * job.dim <= LARGEST_WIDTH else ("x",)
        return cls(fields, int(np.clip(USUAL_WIDTH // (len(fields) * job.dim), 1, job.nodes)), job.dim)

    @property
    def width(self) -> int:
        return len(self.fields) * self.groups * self.dim

    @property
    def capacity(self) -> int:
        return min(MOST_FRAMES, MOST_NUMBERS >> (self.width - 1).bit_length())

    def sizes(self, nodes: int) -> Integers:
        """Of the groups, each of which has consecutive ids."""
        return np.bincount(np.arange(nodes) * self.groups // nodes)

    def steps(self, last: int) -> Integers:
        """The steps up to `last` that have a frame."""
        parts, stride, done = [np.zeros(0, np.int64)], 1, 0
        while done < last:
            parts.append(np.arange(done + stride, min(last, self.capacity * stride) + 1, stride))
            done, stride = self.capacity * stride, THINNING * stride
        return np.concatenate(parts)
