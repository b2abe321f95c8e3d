"""Compressors. Each writes the change in a state as a string of bits, and adds such a string to a copy.

Values travel as float32: what rounding loses stays in the next change, and is sent later.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from distlangevin.arrays import Bytes, Floats, Integers, signed
from distlangevin.engine.settings import Communication
from distlangevin.jit.intrinsics import address_of, array_at
from distlangevin.jit.kernel import kernel
from distlangevin.noise import Stream, uniform_pair

COMPRESSION = int(Stream.COMPRESSION)
SAMPLE = 512  # of a long change's coordinates, from which top-k guesses how large the largest ones are
MOST_COMPARISONS = 256  # up to this many, a partial sort is faster than quickselect


class Terms(NamedTuple):
    """What sender and receiver both know."""

    seed: int
    kept: int  # coordinates
    bits: int  # of an index, or of a level
    order: Integers  # room for an integer for each coordinate, and one more
    sizes: Floats  # and for two lists of magnitudes


class Codec(NamedTuple):
    encode: Callable[..., None]  # (terms, step, particle, change, code)
    decode: Callable[..., None]  # (terms, step, particle, code, copy)
    terms: Terms
    size: int  # of a code, in bytes


def codec(saver: Communication, dim: int, seed: int) -> Codec:
    kept, bits = saver.k or dim, saver.bits or (dim - 1).bit_length()
    encode, decode, size = {
        None: (_encode_exactly, _decode_exactly, 8 * dim),
        "float32": (_encode_float32, _decode_float32, 4 * dim),
        "top_k": (_encode_top, _decode_top, 4 * kept + -(-kept * bits // 8)),
        "random_k": (_encode_random, _decode_random, 4 * kept),
        "quantize": (_encode_levels, _decode_levels, 4 + -(-dim * bits // 8)),
        "sign": (_encode_signs, _decode_signs, 4 + -(-dim // 8)),
    }[saver.compression]  # type: ignore[index]
    return Codec(encode, decode, Terms(seed, kept, bits, np.arange(dim + 1), np.zeros((2, dim + 1))), size)


@kernel
def _floats(code: Bytes) -> np.ndarray:
    return array_at(address_of(code), (len(code) // 4,), np.float32)


@kernel
def _words(code: Bytes) -> np.ndarray:
    return array_at(address_of(code), (len(code) // 4,), np.uint32)


@kernel
def _pack(values: Integers, bits: int, code: Bytes) -> None:
    """Write some integers of up to 32 bits each, lowest bits first, so that they fill `code`."""
    words, word, waiting, count = _words(code), 0, 0, 0
    for value in values:
        waiting, count = waiting | value << count, count + bits
        if count >= 32:
            words[word] = waiting
            word, waiting, count = word + 1, waiting >> 32 & 0xFFFFFFFF, count - 32
    for byte in range(4 * word, len(code)):
        code[byte], waiting = waiting & 255, waiting >> 8


@kernel
def _unpack(code: Bytes, bits: int, values: Integers) -> None:
    """The reverse of `_pack`."""
    words, word, waiting, count, last = _words(code), 0, 0, 0, 0
    for byte in range(len(code) - 1, 4 * len(words) - 1, -1):
        last = last << 8 | code[byte]
    for k in range(len(values)):
        if count < bits:
            waiting |= (signed(words[word]) if word < len(words) else last) << count
            word, count = word + 1, count + 32
        values[k], waiting, count = waiting & ((1 << bits) - 1), waiting >> bits, count - bits


@kernel
def _encode_exactly(terms: Terms, step: int, particle: int, change: Floats, code: Bytes) -> None:
    values = array_at(address_of(code), change.shape, np.float64)
    for a in range(len(change)):
        values[a] = change[a]


@kernel
def _decode_exactly(terms: Terms, step: int, particle: int, code: Bytes, copy: Floats) -> None:
    values = array_at(address_of(code), copy.shape, np.float64)
    for a in range(len(copy)):
        copy[a] += values[a]


@kernel
def _encode_float32(terms: Terms, step: int, particle: int, change: Floats, code: Bytes) -> None:
    for a in range(len(change)):
        _floats(code)[a] = change[a]


@kernel
def _decode_float32(terms: Terms, step: int, particle: int, code: Bytes, copy: Floats) -> None:
    for a in range(len(copy)):
        copy[a] += _floats(code)[a]


@kernel
def _kth_by_sorting(sizes: Floats, count: int, k: int) -> tuple[float, int]:
    """What `_kth_largest` returns, from the first k passes of a selection sort."""
    largest, ties = np.inf, 0
    for place in range(np.uint64(k)):
        previous, largest = largest, sizes[place]
        for other in range(place + np.uint64(1), np.uint64(count)):
            size = sizes[other]
            largest, sizes[other] = (size if size > largest else largest), (largest if largest < size else size)
        ties = 1 + (ties if largest == previous else 0)
    return largest, ties


@kernel
def _kth_largest(sizes: Floats, spare: Floats, count: int, k: int) -> tuple[float, int]:
    """The k-th largest of the first `count` sizes, and how many that equal it are among the k largest.

    This is quickselect, and it overwrites both arrays. It copies each side without branching, as a branch
    would be mispredicted half the time.
    """
    if k * count <= MOST_COMPARISONS:
        return _kth_by_sorting(sizes, count, k)
    while True:
        one, two, three = sizes[0], sizes[count // 2], sizes[count - 1]
        pivot, above, below = max(min(one, two), min(max(one, two), three)), np.uint64(0), np.uint64(0)
        for place in range(count):
            size = sizes[place]
            spare[above], sizes[below] = size, size
            above, below = above + np.uint64(size > pivot), below + np.uint64(size < pivot)
        larger, smaller = signed(above), signed(below)
        if k <= larger:
            sizes, spare, count = spare, sizes, larger
        elif k > count - smaller:
            k, count = k - (count - smaller), smaller
        else:
            return pivot, k - larger


@kernel
def _candidates(terms: Terms, change: Floats) -> int:
    """List in `terms.order` some places that include those of the largest changes, and return how many they are."""
    dim, sizes = len(change), terms.sizes[0]
    if dim < 4 * SAMPLE:
        for a in range(dim):
            terms.order[a] = a
        return dim
    for k in range(SAMPLE):
        sizes[k] = _magnitude(change[k * dim // SAMPLE])
    expected = terms.kept * SAMPLE / dim
    floor = _kth_largest(sizes, terms.sizes[1], SAMPLE, min(SAMPLE, int(expected + 3 * expected**0.5) + 2))[0]
    while True:
        count = 0
        for start in range(0, dim, 64):
            # The comparisons for 64 coordinates vectorise, and only the bits that they set are visited.
            part, flags = change[start : start + 64], 0
            for a in range(len(part)):
                flags |= (not abs(part[a]) < floor) << a
            while flags:
                terms.order[np.uint64(count)] = start + trailing_zeros(flags)
                count, flags = count + 1, flags & (flags - 1)
        if count >= terms.kept:
            return count
        floor = 0.0  # the guess was too high, which is rare


@kernel
def _encode_top(terms: Terms, step: int, particle: int, change: Floats, code: Bytes) -> None:
    """The values and places of the largest changes. Of equal ones, the first are taken."""
    candidates, sizes, best, count = _candidates(terms, change), terms.sizes[0], terms.order, 0
    for k in range(candidates):
        sizes[k] = _magnitude(change[np.uint64(best[k])])
    limit, ties = _kth_largest(sizes, terms.sizes[1], candidates, terms.kept)
    for k in range(candidates):
        size = _magnitude(change[np.uint64(best[k])])
        is_tie = (size == limit) & (ties > 0)
        best[np.uint64(count)] = best[k]
        count, ties = count + ((size > limit) | is_tie), ties - is_tie
    for k in range(terms.kept):
        _floats(code)[k] = change[np.uint64(best[k])]
    _pack(best[: terms.kept], terms.bits, code[4 * terms.kept :])


@kernel
def _magnitude(number: float) -> float:
    """NaN counts as infinite, so that a run that has diverged still has a largest change."""
    return abs(number) if number == number else np.inf


@kernel
def _decode_top(terms: Terms, step: int, particle: int, code: Bytes, copy: Floats) -> None:
    _unpack(code[4 * terms.kept :], terms.bits, terms.order[: terms.kept])
    for k in range(terms.kept):
        copy[np.uint64(terms.order[k])] += _floats(code)[k]


@kernel
def _shuffle(terms: Terms, step: int, particle: int) -> Integers:
    """The first coordinates of a permutation that both ends can draw, so that no index is sent."""
    order = terms.order[:-1]
    for a in range(len(order)):
        order[a] = a
    for k in range(terms.kept):
        other = k + int(uniform_pair(terms.seed, COMPRESSION, step, particle, k)[0] * (len(order) - k))
        order[k], order[other] = order[other], order[k]
    return order[: terms.kept]


@kernel
def _encode_random(terms: Terms, step: int, particle: int, change: Floats, code: Bytes) -> None:
    for k, a in enumerate(_shuffle(terms, step, particle)):
        _floats(code)[k] = change[a]


@kernel
def _decode_random(terms: Terms, step: int, particle: int, code: Bytes, copy: Floats) -> None:
    for k, a in enumerate(_shuffle(terms, step, particle)):
        copy[a] += _floats(code)[k]


@kernel
def _encode_levels(terms: Terms, step: int, particle: int, change: Floats, code: Bytes) -> None:
    """The nearest of 2^bits - 1 even levels, from minus to plus the largest change. 0 is one of them."""
    largest, top = 0.0, (1 << terms.bits - 1) - 1
    for a in range(len(change)):
        largest = max(largest, abs(change[a]))
    _floats(code)[0] = largest / top
    per_level = 1 / np.float64(_floats(code)[0]) if _floats(code)[0] > 0 else 0.0
    for a in range(len(change)):
        terms.order[a] = top + int(np.rint(min(max(change[a] * per_level, -top), top)))
    _pack(terms.order[:-1], terms.bits, code[4:])


@kernel
def _decode_levels(terms: Terms, step: int, particle: int, code: Bytes, copy: Floats) -> None:
    spacing, top = np.float64(_floats(code)[0]), (1 << terms.bits - 1) - 1
    _unpack(code[4:], terms.bits, terms.order[:-1])
    for a in range(len(copy)):
        copy[a] += spacing * (terms.order[a] - top)


@kernel
def _encode_signs(terms: Terms, step: int, particle: int, change: Floats, code: Bytes) -> None:
    """The mean magnitude, and one bit for the sign of each coordinate."""
    magnitudes = 0.0
    code[4:] = 0
    for a in range(len(change)):
        magnitudes += abs(change[a])
        code[4 + a // 8] |= (change[a] < 0) << a % 8
    _floats(code)[0] = magnitudes / len(change)


@kernel
def _decode_signs(terms: Terms, step: int, particle: int, code: Bytes, copy: Floats) -> None:
    magnitude = np.float64(_floats(code)[0])
    for a in range(len(copy)):
        copy[a] += -magnitude if code[4 + a // 8] >> a % 8 & 1 else magnitude
