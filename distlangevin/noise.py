"""Random numbers as a pure function of (seed, stream, step, particle), with no state to split or save.

The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). The seed is its key, and its counter
is (draw, particle, step, stream). One block gives two 52-bit uniforms, or by Box-Muller two normals.
"""

import math
from enum import IntEnum

import numpy as np
from numpy import uint64

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.bind import STEP, Call, bind
from distlangevin.jit.elementary import log, sin_cos
from distlangevin.jit.intrinsics import flat, float_from_bits
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import Tiles, program, tile_rows
from distlangevin.jit.views import View, aligned, rows

LOW, HALF = uint64(0xFFFFFFFF), uint64(32)
ONE_BITS = uint64(0x3FF << 52)


class Stream(IntEnum):
    """Independent uses of one seed."""

    DYNAMICS = 0
    START = 1
    MEMORY = 2  # what a rule remembers from before the first step
    BATCH = 3
    LINKS = 4
    LINK_PHASES = 5
    COMPRESSION = 6


@kernel
def philox(key: uint64, c0: uint64, c1: uint64, c2: uint64, c3: uint64) -> tuple[uint64, uint64]:
    """The block at a counter of four 32-bit words, as two 64-bit words: (r0, r1) and (r2, r3)."""
    k0, k1 = key & LOW, key >> HALF
    for _ in range(10):
        p0, p1 = (c0 & LOW) * uint64(0xD2511F53), (c2 & LOW) * uint64(0xCD9E8D57)
        c0, c1, c2, c3 = (p1 >> HALF) ^ c1 ^ k0, p1, (p0 >> HALF) ^ c3 ^ k1, p0
        k0, k1 = k0 + uint64(0x9E3779B9), k1 + uint64(0xBB67AE85)
    return (c0 << HALF) | (c1 & LOW), (c2 << HALF) | (c3 & LOW)


@kernel
def uniform_pair(seed: int, stream: int, step: int, particle: int, draw: int) -> tuple[float, float]:
    """Two independent numbers in [0, 1)."""
    a, b = philox(uint64(seed), uint64(draw), uint64(particle), uint64(step), uint64(stream))
    shift = uint64(12)
    return float_from_bits(a >> shift | ONE_BITS) - 1.0, float_from_bits(b >> shift | ONE_BITS) - 1.0


@kernel
def _fill(
    normal: int,
    seed: int,
    stream: int,
    step: int,
    ids: Integers,
    counters: Integers,
    first: Floats,
    second: Floats,
    spare: Floats,
    out: Floats,
) -> None:
    # Short flat loops, each of which vectorises and leaves the processor several blocks to overlap.
    count, dim = out.shape
    pairs = (dim + 1) // 2
    blocks = count * pairs
    padded = (blocks + 7) // 8 * 8
    if pairs == 1:
        for i in range(count):
            counters[i] = uint64(ids[i]) << HALF
    else:
        for i in range(count):
            for eight in range(0, pairs, 8):  # the next particle overwrites the excess
                for draw in range(8):
                    counters[uint64(i * pairs + eight + draw)] = uint64(ids[i]) << HALF | uint64(eight + draw)
    for k in range(padded):
        first[k], second[k] = uniform_pair(seed, stream, step, counters[k] >> HALF, counters[k])
    numbers = flat(out) if dim % 2 == 0 else spare
    if normal:
        for k in range(padded):
            first[k] = math.sqrt(-2.0 * log(1.0 - first[k]))
        for k in range(blocks):
            sine, cosine = sin_cos(second[k])
            numbers[2 * k], numbers[2 * k + 1] = first[k] * cosine, first[k] * sine
    else:
        for k in range(blocks):
            numbers[2 * k], numbers[2 * k + 1] = first[k], second[k]
    if dim == 1:
        for i in range(count):
            flat(out)[i] = numbers[2 * i]
    elif dim % 2:
        for i in range(count):
            for a in range(dim):
                out[i, a] = numbers[uint64(2 * i * pairs + a)]


def noise(seed: int, stream: Stream, ids: Integers, tile: int, out: View, normal: bool = True) -> Call:
    """Fill tiles of up to `tile` rows with standard normals, or uniforms, for the particles `ids`."""
    blocks = (tile * ((out.dim + 1) // 2) + 15) // 8 * 8
    counters = aligned(blocks).view(uint64)
    particles = rows(np.asarray(ids, np.uint32))
    work = aligned(blocks), aligned(blocks), aligned(2 * blocks)
    return bind(_fill, int(normal), seed, int(stream), STEP, particles, counters, *work, out)


def draw(seed: int, stream: Stream, ids: Integers, dim: int, step: int = 0, normal: bool = True) -> Floats:
    """The numbers that the particles `ids` get at a step, a row each."""
    out, tile = np.empty((len(ids), dim)), min(tile_rows(dim), max(len(ids), 1))
    program([Tiles([noise(seed, stream, ids, tile, rows(out), normal)], 0, len(ids), tile)])(step)
    return out
