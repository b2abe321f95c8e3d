"""Storing the frames of a `FramePlan` inside the compiled loop."""

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.ledger import Purpose
from distlangevin.comm.native import summation
from distlangevin.engine.block import Block, Saved
from distlangevin.engine.frame_plan import THINNING, FramePlan
from distlangevin.jit.bind import STEP, Addresses, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import invoke, program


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
