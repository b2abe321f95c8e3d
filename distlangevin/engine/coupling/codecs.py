"""Compressors. Each writes the change in a state as a string of bits, and adds such a string to a copy.

Values travel as float32: what rounding loses stays in the next change, and is sent later.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Bytes, Floats, Integers
from distlangevin.engine.settings import Communication
from distlangevin.jit.intrinsics import address_of, array_at
from distlangevin.jit.kernel import kernel
from distlangevin.noise import Stream, uniform_pair

COMPRESSION = int(Stream.COMPRESSION)


class Terms(NamedTuple):
    """What sender and receiver both know."""

    seed: int
    kept: int  # coordinates
    bits: int  # of an index, or of a level
    order: Integers  # room for a permutation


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
    }[saver.compression]
    return Codec(encode, decode, Terms(seed, kept, bits, np.arange(dim)), size)


@kernel
def _floats(code: Bytes) -> np.ndarray:
    return array_at(address_of(code), (len(code) // 4,), np.float32)


@kernel
def _put(code: Bytes, position: int, bits: int, value: int) -> None:
    """Write `bits` bits at a position. Fields must be written in order: this clears what follows them."""
    value <<= position % 8
    for byte in range(position // 8, (position + bits + 7) // 8):
        below = code[byte] & ((1 << position % 8) - 1) if byte == position // 8 else 0
        code[byte] = below | value & 255
        value >>= 8


@kernel
def _get(code: Bytes, position: int, bits: int) -> int:
    value = 0
    for byte in range((position + bits + 7) // 8 - 1, position // 8 - 1, -1):
        value = value << 8 | code[byte]
    return value >> position % 8 & ((1 << bits) - 1)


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
def _encode_top(terms: Terms, step: int, particle: int, change: Floats, code: Bytes) -> None:
    # Insertion keeps the largest so far in falling order. Of equal ones, the first wins.
    best, held = terms.order, 0
    for a in range(len(change)):
        if held == terms.kept and abs(change[a]) <= abs(change[best[held - 1]]):
            continue
        place = held = min(held + 1, terms.kept)
        while place > 1 and abs(change[a]) > abs(change[best[place - 2]]):
            best[place - 1] = best[place - 2]
            place -= 1
        best[place - 1] = a
    for k in range(terms.kept):
        _floats(code)[k] = change[best[k]]
        _put(code, 32 * terms.kept + k * terms.bits, terms.bits, best[k])


@kernel
def _decode_top(terms: Terms, step: int, particle: int, code: Bytes, copy: Floats) -> None:
    for k in range(terms.kept):
        copy[_get(code, 32 * terms.kept + k * terms.bits, terms.bits)] += _floats(code)[k]


@kernel
def _shuffle(terms: Terms, step: int, particle: int) -> Integers:
    """The first coordinates of a permutation that both ends can draw, so that no index is sent."""
    order = terms.order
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
        level = int(np.rint(min(max(change[a] * per_level, -top), top)))
        _put(code, 32 + a * terms.bits, terms.bits, level + top)


@kernel
def _decode_levels(terms: Terms, step: int, particle: int, code: Bytes, copy: Floats) -> None:
    spacing, top = np.float64(_floats(code)[0]), (1 << terms.bits - 1) - 1
    for a in range(len(copy)):
        copy[a] += spacing * (_get(code, 32 + a * terms.bits, terms.bits) - top)
