"""SAGA and SVRG for linear models: mini-batch gradients whose variance vanishes as the particles settle.

Both remember an old gradient of every row, which for a linear model is the slope of its loss in each output.
The estimate is the sum of the remembered gradients, plus the batch's estimate of how that sum has changed. SAGA
(Defazio, Bach and Lacoste-Julien, 2014) renews the rows that it draws. SVRG (Johnson and Zhang, 2013) renews
all of them at once, whenever its batches have added up to two full gradients.
"""

from typing import NamedTuple, Self

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.intrinsics import flat
from distlangevin.jit.kernel import kernel
from distlangevin.objectives.batches import Batches
from distlangevin.objectives.shards import (
    Chunk,
    Model,
    Shards,
    add_rows,
    centre_margin,
    rows_drawn,
    rows_in_order,
    subtract_centre,
)

SVRG_EPOCH = 2  # in passes over a particle's rows


class Memory(NamedTuple):
    slopes: Floats  # weighted, with every particle's rows in turn and a column for each output
    starts: Integers  # where each particle's rows begin among those
    sums: Floats  # each particle's rows times their remembered slopes
    due: Floats  # a column: the rows that each particle has yet to draw before SVRG renews its slopes

    @classmethod
    def empty(cls, held: Integers, dim: int, outputs: int = 1) -> Self:
        """Slopes of 0 give an unbiased estimate too, so SAGA starts without a pass over the data."""
        count, slopes = len(held), np.zeros((held.sum(), outputs))
        return cls(slopes, np.cumsum(held) - held, np.zeros((count, dim)), np.zeros((count, 1)))

    def saved(self, held: Integers) -> dict[str, tuple[Floats, Integers | None]]:
        """In the form of `Objective.memory`."""
        return {
            "estimator_slopes": (self.slopes, held),
            "estimator_sums": (self.sums, None),
            "estimator_due": (self.due, None),
        }


@kernel
def _renew_all(model: Model, shards: Shards, memory: Memory, chunk: Chunk, shard: int, x: Floats, i: int) -> None:
    begin, end = shards.firsts[shard], shards.lasts[shard]
    offset, total, outputs = centre_margin(shards, x, i), 0.0, memory.slopes.shape[1]
    for a in range(x.shape[1]):
        memory.sums[shard, a] = 0.0
    for start in range(begin, end, len(chunk.rows)):
        rows = chunk.rows[: min(len(chunk.rows), end - start)]
        model.fill_slopes(model, rows, rows_in_order(shards, start, rows), offset, shards.weight, x, i, chunk.slopes)
        total = add_rows(model, shards, rows, chunk.slopes, total, memory.sums, shard)
        remembered = flat(memory.slopes)[(memory.starts[shard] + start - begin) * outputs :]
        for k in range(len(rows) * outputs):
            remembered[k] = chunk.slopes[k]
    subtract_centre(shards, total, memory.sums, shard)


@kernel
def is_renewed(
    saga: int,
    model: Model,
    shards: Shards,
    batches: Batches,
    memory: Memory,
    chunk: Chunk,
    shard: int,
    x: Floats,
    i: int,
) -> bool:
    """Renew all of a shard's slopes at x[i] if that is due, in place of a batch. Either way, count the step's work."""
    held = shards.lasts[shard] - shards.firsts[shard]
    renew = held <= batches.size or (not saga and memory.due[shard, 0] <= 0)
    if renew:
        _renew_all(model, shards, memory, chunk, shard, x, i)
        memory.due[shard, 0] = SVRG_EPOCH * held
    elif not saga:
        memory.due[shard, 0] -= batches.size
    batches.evaluations[shard] += 1.0 if renew else batches.size / held
    return renew


@kernel
def reduced_gradients(
    saga: int,
    model: Model,
    shards: Shards,
    batches: Batches,
    memory: Memory,
    chunk: Chunk,
    step: int,
    first: int,
    x: Floats,
    out: Floats,
) -> None:
    """The chunk must have room for a whole batch, so that a row drawn twice meets the same old slope twice."""
    for i in range(len(x)):
        shard = first + i
        held = shards.lasts[shard] - shards.firsts[shard]
        renewed = is_renewed(saga, model, shards, batches, memory, chunk, shard, x, i)
        for a in range(x.shape[1]):
            out[i, a] = shards.penalty[a] * x[i, a] + memory.sums[shard, a]
        if renewed:
            continue
        rows, fresh = chunk.rows[: batches.size], chunk.slopes
        targets = rows_drawn(shards, batches.seed, step, shard, 0, rows, chunk.targets)
        model.fill_slopes(model, rows, targets, centre_margin(shards, x, i), shards.weight, x, i, fresh)
        changes = chunk.targets  # the targets are no longer needed
        shift, outputs = memory.starts[shard] - shards.firsts[shard], memory.slopes.shape[1]
        for k in range(len(rows)):
            for c in range(outputs):
                change = fresh[k * outputs + c] - memory.slopes[shift + rows[k], c]
                changes[k * outputs + c] = (held / batches.size) * change
        subtract_centre(shards, add_rows(model, shards, rows, changes, 0.0, out, i), out, i)
        if not saga:
            continue
        for k in range(len(rows)):  # a row drawn twice changes only the first time
            for c in range(outputs):
                changes[k * outputs + c] = fresh[k * outputs + c] - memory.slopes[shift + rows[k], c]
                memory.slopes[shift + rows[k], c] = fresh[k * outputs + c]
        subtract_centre(shards, add_rows(model, shards, rows, changes, 0.0, memory.sums, shard), memory.sums, shard)
