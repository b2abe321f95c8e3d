"""Gradients of regressions whose rows are dense and fit one vector, where general loops are mostly overhead."""

from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.bind import FIRST, STEP, Call, bind
from distlangevin.jit.intrinsics import as_row
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, fma, load, prefetch, store, total
from distlangevin.jit.views import View
from distlangevin.noise import uniform_pair
from distlangevin.objectives.batches import BATCH, Batches
from distlangevin.objectives.estimators import Memory, is_renewed
from distlangevin.objectives.shards import Chunk, Model, Shards

LONGEST_ROW, LARGEST_BATCH = 32, 32
GROUP_ROWS = 256  # that are drawn together


class Draws(NamedTuple):
    """Room for the batches of a group of particles, end to end."""

    particles: Integers
    numbers: Integers  # of each draw within its batch
    rows: Integers
    targets: Floats
    slopes: Floats


def affine_gradients(hessians: Floats, offsets: Floats, x: View, out: View) -> Call:
    """out[i] = H_i x[i] + b_i. `hessians` has the rows of each particle's Hessian in turn."""
    return bind(_affine, covering(x.dim, LONGEST_ROW), hessians, offsets, FIRST, x, out)


def batch_gradients(
    saga: int, model: Model, shards: Shards, batches: Batches, memory: Memory | None, chunk: Chunk, x: View, out: View
) -> Call:
    """The bits of `shard_gradients`, or with a memory of `reduced_gradients`, if every shard is larger than a batch.

    It takes each stage for a group of particles at once, so that the draws and the losses vectorise.
    """
    size = GROUP_ROWS // batches.size * batches.size
    numbers = np.arange(size, dtype=np.uint32) % batches.size
    draws = Draws(np.zeros(size, np.uint32), numbers, np.zeros(size, np.uint32), np.zeros(size), np.zeros(size))
    return bind(_in_groups, saga, model, shards, batches, memory, chunk, draws, STEP, FIRST, x, out)


@kernel
def _affine(zero: Any, hessians: Floats, offsets: Floats, first: int, x: Floats, out: Floats) -> None:
    dim = x.shape[1]
    for i in range(len(x)):
        gradient = load(zero, offsets, first + i, 0)
        for a in range(dim):
            gradient = fma(x[i, a], load(zero, hessians, (first + i) * dim + a, 0), gradient)
        store(gradient, out, i, 0)


@kernel
def _fill_slopes(
    model: Model, shards: Shards, batches: Batches, draws: Draws, step: int, first: int, x: Floats
) -> None:
    """Draw the batches of the particles from `first` on, which are at x, and find the slope of each row's loss."""
    (zero, features), size = model.dot_arrays, batches.size
    for i in range(len(x)):
        for k in range(i * size, (i + 1) * size):
            draws.particles[np.uint64(k)] = shards.ids[np.uint64(first + i)]
    for k in range(len(x) * size):
        draws.slopes[k] = uniform_pair(batches.seed, BATCH, step, draws.particles[k], draws.numbers[k])[0]
    for i in range(len(x)):
        begin, end = shards.firsts[np.uint64(first + i)], shards.lasts[np.uint64(first + i)]
        for k in range(np.uint64(i * size), np.uint64((i + 1) * size)):
            draws.rows[k] = begin + int(draws.slopes[k] * (end - begin))
            draws.targets[k] = shards.targets[draws.rows[k]]
            prefetch(zero, features, draws.rows[k], 0)
    for i in range(len(x)):
        point = load(zero, x, i, 0)
        for k in range(np.uint64(i * size), np.uint64((i + 1) * size)):
            draws.slopes[k] = total(fma(load(zero, features, draws.rows[k], 0), point, zero))
    for k in range(len(x) * size):
        draws.slopes[k] = model.loss(draws.slopes[k], draws.targets[k])[1]


@kernel
def _in_groups(
    saga: int,
    model: Model,
    shards: Shards,
    batches: Batches,
    memory: Memory | None,
    chunk: Chunk,
    draws: Draws,
    step: int,
    first: int,
    x: Floats,
    out: Floats,
) -> None:
    (zero, features), size, group = model.dot_arrays, batches.size, len(draws.rows) // batches.size
    penalty = load(zero, as_row(shards.penalty), 0, 0)
    for low in range(0, len(x), group):
        _fill_slopes(model, shards, batches, draws, step, first + low, x[low : low + group])
        for i in range(low, min(low + group, len(x))):
            shard, drawn = np.uint64(first + i), range(np.uint64((i - low) * size), np.uint64((i - low + 1) * size))
            held, known, change = shards.lasts[shard] - shards.firsts[shard], penalty * load(zero, x, i, 0), zero
            if memory is None:
                for k in drawn:
                    slope = shards.weight * (held / size) * draws.slopes[k]
                    change = fma(slope, load(zero, features, draws.rows[k], 0), change)
                batches.evaluations[shard] += size / held
            else:
                renewed = is_renewed(saga, model, shards, batches, memory, chunk, first + i, x, i)
                sums, renewal = load(zero, memory.sums, first + i, 0), zero
                known, shift = known + sums, memory.starts[shard] - shards.firsts[shard]
                if not renewed:
                    for k in drawn:
                        slope = shards.weight * draws.slopes[k] - memory.slopes[np.uint64(shift + draws.rows[k]), 0]
                        change = fma((held / size) * slope, load(zero, features, draws.rows[k], 0), change)
                if saga:
                    for k in drawn:  # a row drawn twice changes only the first time
                        fresh, place = shards.weight * draws.slopes[k], np.uint64(shift + draws.rows[k])
                        renewal = fma(fresh - memory.slopes[place, 0], load(zero, features, draws.rows[k], 0), renewal)
                        memory.slopes[place, 0] = fresh
                    store(sums + renewal, memory.sums, first + i, 0)
            store(known + change, out, i, 0)
