"""Kernels for softmax regression, in the forms that the kernels of `shards` and `estimators` call.

The scores and slopes of a chunk are flat: each row's in turn, with one number for each class. Dense rows are read
where they lie, in blocks whose sums stay in registers.
"""

from typing import Any, NamedTuple

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.elementary import exp, log
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import fma, load, prefetch, store, total, width

BLOCK_ROWS, BLOCK_CLASSES = 4, 5  # the kernels below spell out this many sums


class Classes(NamedTuple):
    """A particle holds each class's weights in turn, and then the intercepts, if there are any."""

    number: int
    features: int
    intercepts: int
    centre: Floats  # subtracted from every row, which sparse rows could not store
    scores: Floats  # room for a chunk's, and for BLOCK_ROWS rows more
    slopes: Floats  # room for a chunk's, in the precision of the features


@kernel
def _weights(classes: Classes, x: Floats, i: int) -> Floats:
    return x[i, : classes.number * classes.features].reshape((classes.number, classes.features))


@kernel
def _block_classes(first: int, count: int) -> tuple[int, int, int, int, int]:
    """A block that overhangs repeats the last class."""
    last = count - 1
    return first, min(first + 1, last), min(first + 2, last), min(first + 3, last), min(first + 4, last)


@kernel
def _block_rows(rows: Integers, first: int) -> tuple[int, int, int, int]:
    last = len(rows) - 1
    return rows[min(first, last)], rows[min(first + 1, last)], rows[min(first + 2, last)], rows[min(first + 3, last)]


@kernel
def _add_products(weights: Any, rows: Any, sums: Any) -> Any:
    return (
        fma(weights, rows[0], sums[0]),
        fma(weights, rows[1], sums[1]),
        fma(weights, rows[2], sums[2]),
        fma(weights, rows[3], sums[3]),
    )


@kernel
def _put_scores(sums: Any, scores: Floats, place: int, count: int) -> None:
    scores[place], scores[place + count] = total(sums[0]), total(sums[1])
    scores[place + 2 * count], scores[place + 3 * count] = total(sums[2]), total(sums[3])


@kernel
def dense_scores(zero: Any, features: Floats, rows: Integers, weights: Floats, scores: Floats) -> None:
    count = len(weights)
    for first_row in range(0, len(rows), BLOCK_ROWS):
        r0, r1, r2, r3 = _block_rows(rows, first_row)
        following = _block_rows(rows, first_row + BLOCK_ROWS)
        for first_class in range(0, count, BLOCK_CLASSES):
            c0, c1, c2, c3, c4 = _block_classes(first_class, count)
            s0 = s1 = s2 = s3 = s4 = (zero, zero, zero, zero)
            for a in range(0, features.shape[1], width(zero)):
                for row in following:
                    prefetch(zero, features, row, a)
                block = (
                    load(zero, features, r0, a),
                    load(zero, features, r1, a),
                    load(zero, features, r2, a),
                    load(zero, features, r3, a),
                )
                s0 = _add_products(load(zero, weights, c0, a), block, s0)
                s1 = _add_products(load(zero, weights, c1, a), block, s1)
                s2 = _add_products(load(zero, weights, c2, a), block, s2)
                s3 = _add_products(load(zero, weights, c3, a), block, s3)
                s4 = _add_products(load(zero, weights, c4, a), block, s4)
            for sums, c in ((s0, c0), (s1, c1), (s2, c2), (s3, c3), (s4, c4)):
                _put_scores(sums, scores, first_row * count + c, count)


@kernel
def dense_scores_by_row(zero: Any, features: Floats, rows: Integers, weights: Floats, scores: Floats) -> None:
    """The bits of `dense_scores`, for processors whose registers hold only one row's sums."""
    count = len(weights)
    for first_class in range(0, count, BLOCK_CLASSES):
        c0, c1, c2, c3, c4 = _block_classes(first_class, count)
        for k in range(len(rows)):
            s0 = s1 = s2 = s3 = s4 = zero
            for a in range(0, features.shape[1], width(zero)):
                prefetch(zero, features, rows[min(k + 1, len(rows) - 1)], a)
                row = load(zero, features, rows[k], a)
                s0, s1 = fma(load(zero, weights, c0, a), row, s0), fma(load(zero, weights, c1, a), row, s1)
                s2, s3 = fma(load(zero, weights, c2, a), row, s2), fma(load(zero, weights, c3, a), row, s3)
                s4 = fma(load(zero, weights, c4, a), row, s4)
            for sums, c in ((s0, c0), (s1, c1), (s2, c2), (s3, c3), (s4, c4)):
                scores[k * count + c] = total(sums)


@kernel
def dense_add(zero: Any, features: Floats, rows: Integers, slopes: Floats, gradient: Floats) -> None:
    count = len(gradient)
    by_row = slopes[: len(rows) * count].reshape((len(rows), count))
    for a in range(0, features.shape[1], width(zero)):
        for first_class in range(0, count, BLOCK_CLASSES):
            c0, c1, c2, c3, c4 = _block_classes(first_class, count)
            s0, s1, s2 = load(zero, gradient, c0, a), load(zero, gradient, c1, a), load(zero, gradient, c2, a)
            s3, s4 = load(zero, gradient, c3, a), load(zero, gradient, c4, a)
            for k in range(len(rows)):
                row, slope = load(zero, features, rows[k], a), by_row[k]
                s0, s1, s2 = fma(slope[c0], row, s0), fma(slope[c1], row, s1), fma(slope[c2], row, s2)
                s3, s4 = fma(slope[c3], row, s3), fma(slope[c4], row, s4)
            store(s0, gradient, c0, a)
            store(s1, gradient, c1, a)
            store(s2, gradient, c2, a)
            store(s3, gradient, c3, a)
            store(s4, gradient, c4, a)


@kernel
def sparse_scores(dot: Any, arrays: Any, rows: Integers, weights: Floats, scores: Floats) -> None:
    for c in range(len(weights)):
        dot(*arrays, rows, weights, c, scores[c :: len(weights)])


@kernel
def sparse_add(add: Any, arrays: Any, rows: Integers, slopes: Floats, gradient: Floats) -> None:
    for c in range(len(gradient)):
        add(*arrays, rows, slopes[c :: len(gradient)], gradient, c)


@kernel
def shifted_scores(classes: Classes, product: Any, arrays: Any, rows: Integers, x: Floats, i: int) -> None:
    """Fill `classes.scores` with each row's scores at x[i], less the largest of them."""
    count, scores, weights = classes.number, classes.scores, _weights(classes, x, i)
    product(*arrays, rows, weights, scores)
    if classes.intercepts or len(classes.centre):
        for c in range(count):
            offset = x[i, weights.size + c] if classes.intercepts else 0.0
            for a in range(len(classes.centre)):
                offset -= classes.centre[a] * weights[c, a]
            for k in range(len(rows)):
                scores[k * count + c] += offset
    for k in range(len(rows)):
        row = scores[k * count : (k + 1) * count]
        largest = row[0]
        for c in range(count):
            largest = max(largest, row[c])
        for c in range(count):
            row[c] -= largest


@kernel
def _exponentiate(scores: Floats, size: int) -> None:
    for k in range(size):
        scores[k] = exp(scores[k])


@kernel
def _row_sum(scores: Floats, k: int, count: int) -> float:
    row, summed = scores[k * count : (k + 1) * count], 0.0
    for c in range(count):
        summed += row[c]
    return summed


@kernel
def softmax_slopes(
    model: Any, rows: Integers, targets: Floats, offset: float, weight: float, x: Floats, i: int, slopes: Floats
) -> None:
    """Like `shards.fill_slopes`: each class's probability, less 1 for the row's own class, times the weight."""
    classes = model.dot_arrays[0]
    count, scores = classes.number, classes.scores
    model.dot(*model.dot_arrays, rows, x, i)
    _exponentiate(scores, len(rows) * count)
    for k in range(len(rows)):
        factor = weight / _row_sum(scores, k, count)
        row, row_slopes = scores[k * count :], slopes[k * count :]
        for c in range(count):
            row_slopes[c] = factor * row[c]
        row_slopes[int(targets[k])] -= weight


@kernel
def add_slopes(
    classes: Classes, product: Any, arrays: Any, rows: Integers, slopes: Floats, out: Floats, i: int
) -> None:
    """Add the rows times their slopes to out[i]."""
    count, gradient = classes.number, _weights(classes, out, i)
    for k in range(len(rows) * count):
        classes.slopes[k] = slopes[k]
    product(*arrays, rows, classes.slopes, gradient)
    if classes.intercepts or len(classes.centre):
        for c in range(count):
            summed = 0.0
            for k in range(len(rows)):
                summed += slopes[k * count + c]
            for a in range(len(classes.centre)):
                gradient[c, a] -= summed * classes.centre[a]
            if classes.intercepts:
                out[i, gradient.size + c] += summed


@kernel
def row_measures(accuracy: int, targets: Floats, scoring: Any, rows: Integers, x: Floats, i: int, out: Floats) -> None:
    """Each row's loss or, for the accuracy, 1 if its class is the first with the largest score."""
    classes, product, arrays = scoring
    count, scores = classes.number, classes.scores
    shifted_scores(classes, product, arrays, rows, x, i)
    if accuracy:
        for k in range(len(rows)):
            chosen = 0
            while chosen < count and scores[k * count + chosen] != 0:
                chosen += 1
            out[k] = 1.0 if chosen == targets[rows[k]] else 0.0
        return
    for k in range(len(rows)):
        out[k] = -scores[k * count + int(targets[rows[k]])]
    _exponentiate(scores, len(rows) * count)
    for k in range(len(rows)):
        out[k] += log(_row_sum(scores, k, count))


@kernel
def as_measured(measure: float, target: float) -> tuple[float, float]:
    """The loss that `shards.shard_values` applies to what `row_measures` has already finished."""
    return measure, 0.0
