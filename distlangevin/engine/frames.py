"""A short description of the whole system at ever rarer steps, from which the generator's gap is measured.

A frame holds the mean fields of a few groups of particles. Every step has one until `capacity` are stored, then every
fourth step until four times as many have passed, and so on. Every time scale is thus seen in `capacity` evenly spaced
frames, memory grows with the logarithm of the run, and nothing depends on how long the run will be.
"""

from dataclasses import dataclass

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.ledger import Purpose
from distlangevin.comm.native import summation
from distlangevin.engine.block import Block, Saved
from distlangevin.engine.settings import Job
from distlangevin.jit.bind import STEP, Addresses, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import invoke, program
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
    def of(cls, job: Job) -> "FramePlan":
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


class Frames:
    """`call` stores a frame if the step has one. The owner of particle 0 keeps them, as that particle's rows."""

    name = "gap_frames"

    def __init__(self, block: Block) -> None:
        job, ids = block.job, block.layout.ids
        self.plan = plan = FramePlan.of(job)
        self.is_first = ids == 0
        self.rows = np.zeros((len(plan.steps(job.steps)) if self.is_first.any() else 0, plan.width))
        groups = ids.astype(np.int64) * plan.groups // job.nodes
        shares = 1 / plan.sizes(job.nodes)[groups]
        frame = np.zeros(plan.width)
        parts = frame.reshape(len(plan.fields), plan.groups, job.dim)
        adding = [
            bind(_group_means, block.fields[name], groups, shares, part)
            for name, part in zip(plan.fields, parts, strict=True)
        ]
        measure = program([*adding, *summation(block.channel, frame, Purpose.STATISTICS)])
        self.call = bind(_store_if_due, STEP, plan.capacity, measure, frame, self.rows)

    def saved(self, step: int) -> Saved:
        counts = self.is_first * len(self.plan.steps(step))
        return Saved(self.rows, int(counts.sum()), counts)


@kernel
def _group_means(field: Floats, groups: Integers, shares: Floats, means: Floats) -> None:
    """This rank's part of them."""
    means[:] = 0.0
    for i in range(len(groups)):
        for a in range(means.shape[1]):
            means[groups[i], a] += shares[i] * field[i, a]


@kernel
def _store_if_due(step: int, capacity: int, measure: Addresses, frame: Floats, rows: Floats) -> int:
    stride, earlier = 1, 0
    while step > capacity * stride:
        stride, earlier = THINNING * stride, earlier + capacity - capacity // THINNING
    if step & (stride - 1):
        return 0
    status = invoke(measure, step, 0, 0)
    if len(rows):
        for a in range(len(frame)):
            rows[earlier + step // stride - 1, a] = frame[a]
    return status
