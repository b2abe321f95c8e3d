"""Kernels for a loss of a.x summed over each particle's rows of a table."""

from typing import Any, NamedTuple

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.elementary import exp, log
from distlangevin.jit.kernel import kernel
from distlangevin.noise import Stream, uniform_pair

BATCH = int(Stream.BATCH)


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


@kernel
def _centre_margin(shards: Shards, x: Floats, i: int) -> float:
    margin = 0.0
    for a in range(len(shards.centre)):
        margin += shards.centre[a] * x[i, a]
    return margin


@kernel
def _in_order(shards: Shards, start: int, rows: Integers) -> Floats:
    """Choose consecutive rows, and return their targets."""
    for k in range(len(rows)):
        rows[k] = start + k
    return shards.targets[start : start + len(rows)]


@kernel
def shard_values(
    loss: Any,
    dot: Any,
    table: Any,
    shards: Shards,
    chosen: Integers,
    margins: Floats,
    first: int,
    x: Floats,
    out: Floats,
) -> None:
    for i in range(len(x)):
        offset, value, end = _centre_margin(shards, x, i), 0.0, shards.lasts[first + i]
        for start in range(shards.firsts[first + i], end, len(chosen)):
            rows = chosen[: min(len(chosen), end - start)]
            targets = _in_order(shards, start, rows)
            dot(*table, rows, x, i, margins)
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
    loss: Any,
    dot: Any,
    table: Any,
    add: Any,
    transposed: Any,
    shards: Shards,
    batch: int,
    seed: int,
    chosen: Integers,
    slopes: Floats,
    drawn_targets: Floats,
    step: int,
    first: int,
    x: Floats,
    out: Floats,
) -> None:
    """A shard with more than `batch` rows uses that many, drawn with replacement."""
    for i in range(len(x)):
        begin, held = shards.firsts[first + i], shards.lasts[first + i] - shards.firsts[first + i]
        used, particle = min(held, batch), shards.ids[first + i]
        offset, weight, pull = _centre_margin(shards, x, i), shards.weight * (held / used), 0.0
        for a in range(x.shape[1]):
            out[i, a] = shards.penalty[a] * x[i, a]
        for start in range(0, used, len(chosen)):
            rows, targets = chosen[: min(len(chosen), used - start)], drawn_targets
            if used < held:
                for k in range(len(rows)):
                    rows[k] = begin + int(uniform_pair(seed, BATCH, step, particle, start + k)[0] * held)
                for k in range(len(rows)):
                    targets[k] = shards.targets[rows[k]]
            else:
                targets = _in_order(shards, begin + start, rows)
            dot(*table, rows, x, i, slopes)
            for k in range(len(rows)):
                slopes[k] = weight * loss(slopes[k] - offset, targets[k])[1]
            add(*transposed, rows, slopes, out, i)
            for k in range(len(rows) if len(shards.centre) else 0):
                pull += slopes[k]
        for a in range(len(shards.centre)):
            out[i, a] -= pull * shards.centre[a]
