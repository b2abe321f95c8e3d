"""Kernels for a loss of a.x summed over each particle's rows of a dense or sparse table."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.elementary import exp, log
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, fma, load, store, total, width
from distlangevin.noise import Stream, uniform_pair

BATCH = int(Stream.BATCH)
CHUNK = 256  # rows at a time, so that they are still in the cache for the second pass


class Shards(NamedTuple):
    """Particle i has the rows from firsts[i] to lasts[i]."""

    ids: Integers
    firsts: Integers
    lasts: Integers
    targets: Floats
    centre: Floats  # subtracted from every row, which sparse rows could not store
    penalty: Floats  # l2 per coordinate
    weight: float  # of each row's loss


@kernel
def squared_loss(margin: float, target: float) -> tuple[float, float]:
    """The loss of one row, and its slope in the margin."""
    return 0.5 * (margin - target) ** 2, margin - target


@kernel
def logistic_loss(margin: float, sign: float) -> tuple[float, float]:
    agreement = sign * margin
    small = exp(-abs(agreement))
    whole = 1.0 + small
    softplus = log(whole) + (small - (whole - 1.0)) / whole  # puts back what the sum rounded away
    return softplus - min(agreement, 0.0), -sign * (small if agreement > 0 else 1.0) / whole


def layout(features: Floats | csr_array) -> tuple[Any, Any, tuple[Any, ...]]:
    """The two kernels that read these rows, and their arrays."""
    if isinstance(features, np.ndarray):
        return _dense_dot, _dense_add, (covering(features.shape[1]), features)
    columns = features.indices.astype(np.uint16 if features.shape[1] <= 1 << 16 else np.uint32)
    values = None if (features.data == 1).all() else features.data  # one-hot data needs no products
    return _sparse_dot, _sparse_add, (features.indptr.astype(np.uint64), columns, values)


@kernel
def _dense_dot(zero: Any, features: Floats, row: int, x: Floats, i: int) -> float:
    products = zero
    for a in range(0, features.shape[1], width(zero)):
        products = fma(load(zero, features, row, a), load(zero, x, i, a), products)
    return total(products)


@kernel
def _dense_add(zero: Any, features: Floats, row: int, slope: float, out: Floats, i: int) -> None:
    for a in range(0, features.shape[1], width(zero)):
        store(fma(slope, load(zero, features, row, a), load(zero, out, i, a)), out, i, a)


@kernel
def _sparse_dot(
    starts: Integers, columns: Integers, values: Floats | None, row: int, x: Floats, i: int
) -> float:
    point, margin = x[i], 0.0
    for entry in range(starts[row], starts[row + 1]):
        margin += point[columns[entry]] if values is None else values[entry] * point[columns[entry]]
    return margin


@kernel
def _sparse_add(
    starts: Integers, columns: Integers, values: Floats | None, row: int, slope: float, out: Floats, i: int
) -> None:
    gradient = out[i]
    for entry in range(starts[row], starts[row + 1]):
        gradient[columns[entry]] += slope if values is None else values[entry] * slope


@kernel
def _centre_margin(shards: Shards, x: Floats, i: int) -> float:
    margin = 0.0
    for a in range(len(shards.centre)):
        margin += shards.centre[a] * x[i, a]
    return margin


@kernel
def shard_values(
    loss: Any, dot: Any, table: Any, shards: Shards, work: Floats, first: int, x: Floats, out: Floats
) -> None:
    margins = work[0]
    for i in range(len(x)):
        offset, value = _centre_margin(shards, x, i), 0.0
        for start in range(shards.firsts[first + i], shards.lasts[first + i], CHUNK):
            targets = shards.targets[start : min(start + CHUNK, shards.lasts[first + i])]
            for k in range(len(targets)):
                margins[k] = dot(*table, start + k, x, i) - offset
            for k in range(len(targets)):
                margins[k] = loss(margins[k], targets[k])[0]
            for k in range(len(targets)):
                value += margins[k]
        out[i] = shards.weight * value
        for a in range(x.shape[1]):
            out[i] += 0.5 * shards.penalty[a] * x[i, a] ** 2


@kernel
def shard_gradients(
    loss: Any,
    dot: Any,
    add: Any,
    table: Any,
    shards: Shards,
    batch: int,
    seed: int,
    chosen: Integers,
    work: Floats,
    step: int,
    first: int,
    x: Floats,
    out: Floats,
) -> None:
    """A shard with more than `batch` rows uses that many, drawn with replacement."""
    slopes, targets = work[0], work[1]
    for i in range(len(x)):
        begin, held = shards.firsts[first + i], shards.lasts[first + i] - shards.firsts[first + i]
        used = min(held, batch)
        offset, weight, pull = _centre_margin(shards, x, i), shards.weight * (held / used), 0.0
        for a in range(x.shape[1]):
            out[i, a] = shards.penalty[a] * x[i, a]
        for start in range(0, used, CHUNK):
            count = min(CHUNK, used - start)
            if used < held:
                for k in range(count):
                    chance = uniform_pair(seed, BATCH, step, shards.ids[first + i], start + k)[0]
                    chosen[k] = begin + int(chance * held)
            else:
                for k in range(count):
                    chosen[k] = begin + start + k
            for k in range(count):
                slopes[k], targets[k] = dot(*table, chosen[k], x, i) - offset, shards.targets[chosen[k]]
            for k in range(count):
                slopes[k] = weight * loss(slopes[k], targets[k])[1]
            for k in range(count):
                add(*table, chosen[k], slopes[k], out, i)
                pull += slopes[k]
        for a in range(len(shards.centre)):
            out[i, a] -= pull * shards.centre[a]
