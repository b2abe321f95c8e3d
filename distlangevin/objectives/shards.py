"""Kernels for a loss of a.x summed over each particle's rows of a table, or over a mini-batch of them."""

from typing import Any, NamedTuple

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.kernel import kernel
from distlangevin.objectives.batches import Batches, draw_rows


class Shards(NamedTuple):
    """Particle i has the rows from firsts[i] to lasts[i]."""

    ids: Integers
    firsts: Integers
    lasts: Integers
    targets: Floats
    centre: Floats  # subtracted from every row, which sparse rows could not store
    penalty: Floats  # l2 per coordinate
    weight: float  # of each row's loss


class Model(NamedTuple):
    """A row's loss, and the two products of the table, each a kernel with its arrays."""

    fill_slopes: Any  # the kernel of that name below, or its like for a model with several outputs
    loss: Any
    dot: Any
    dot_arrays: Any
    add: Any
    add_arrays: Any


class Chunk(NamedTuple):
    """Room for the rows that are worked on at one time."""

    rows: Integers
    targets: Floats
    slopes: Floats  # each row's in turn, one for each output


@kernel
def centre_margin(shards: Shards, x: Floats, i: int) -> float:
    margin = 0.0
    for a in range(len(shards.centre)):
        margin += shards.centre[a] * x[i, a]
    return margin


@kernel
def rows_in_order(shards: Shards, start: int, rows: Integers) -> Floats:
    """Choose consecutive rows, and return their targets."""
    for k in range(len(rows)):
        rows[k] = start + k
    return shards.targets[start : start + len(rows)]


@kernel
def rows_drawn(shards: Shards, seed: int, step: int, shard: int, drawn: int, rows: Integers, targets: Floats) -> Floats:
    """Choose rows of a shard at random, and return their targets."""
    begin = shards.firsts[shard]
    draw_rows(seed, step, shards.ids[shard], begin, shards.lasts[shard] - begin, drawn, rows)
    for k in range(len(rows)):
        targets[k] = shards.targets[rows[k]]
    return targets


@kernel
def fill_slopes(
    model: Model, rows: Integers, targets: Floats, offset: float, weight: float, x: Floats, i: int, slopes: Floats
) -> None:
    """The weighted slope of each chosen row's loss at x[i], whose margin with the centre is `offset`."""
    model.dot(*model.dot_arrays, rows, x, i, slopes)
    for k in range(len(rows)):
        slopes[k] = weight * model.loss(slopes[k] - offset, targets[k])[1]


@kernel
def add_rows(model: Model, shards: Shards, rows: Integers, slopes: Floats, total: float, out: Floats, i: int) -> float:
    """Add the rows times their slopes to out[i]. Returns the running total of slopes for `subtract_centre`."""
    model.add(*model.add_arrays, rows, slopes, out, i)
    if len(shards.centre):
        for k in range(len(rows)):
            total += slopes[k]
    return total


@kernel
def subtract_centre(shards: Shards, total: float, out: Floats, i: int) -> None:
    for a in range(len(shards.centre)):
        out[i, a] -= total * shards.centre[a]


@kernel
def shard_values(
    loss: Any, dot: Any, dot_arrays: Any, shards: Shards, chunk: Chunk, first: int, x: Floats, out: Floats
) -> None:
    margins = chunk.slopes
    for i in range(len(x)):
        offset, value, end = centre_margin(shards, x, i), 0.0, shards.lasts[first + i]
        for start in range(shards.firsts[first + i], end, len(chunk.rows)):
            rows = chunk.rows[: min(len(chunk.rows), end - start)]
            targets = rows_in_order(shards, start, rows)
            dot(*dot_arrays, rows, x, i, margins)
            for k in range(len(rows)):
                margins[k] = loss(margins[k] - offset, targets[k])[0]
            for k in range(len(rows)):
                value += margins[k]
        penalty = 0.0
        for a in range(x.shape[1]):
            penalty += shards.penalty[a] * x[i, a] ** 2
        out[i] = shards.weight * value + penalty / 2


@kernel
def shard_gradients(
    model: Model, shards: Shards, batches: Batches, chunk: Chunk, step: int, first: int, x: Floats, out: Floats
) -> None:
    for i in range(len(x)):
        shard = first + i
        begin, held = shards.firsts[shard], shards.lasts[shard] - shards.firsts[shard]
        used = min(held, batches.size)
        offset, weight, total = centre_margin(shards, x, i), shards.weight * (held / used), 0.0
        for a in range(x.shape[1]):
            out[i, a] = shards.penalty[a] * x[i, a]
        for start in range(0, used, len(chunk.rows)):
            rows = chunk.rows[: min(len(chunk.rows), used - start)]
            if used < held:
                targets = rows_drawn(shards, batches.seed, step, shard, start, rows, chunk.targets)
            else:
                targets = rows_in_order(shards, begin + start, rows)
            model.fill_slopes(model, rows, targets, offset, weight, x, i, chunk.slopes)
            total = add_rows(model, shards, rows, chunk.slopes, total, out, i)
        subtract_centre(shards, total, out, i)
        if len(batches.evaluations):
            batches.evaluations[shard] += used / held
