"""Random numbers as a pure function of (seed, stream, step, particle), with no state to split or save.

The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). The seed is its key, and its counter
is (draw, particle, step, stream). One block gives two 52-bit uniforms, or by Box-Muller two normals.
"""

import math
from enum import IntEnum
from typing import Any

import numpy as np
from numpy import uint64

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.bind import FIRST, STEP, Call, bind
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
    UNIFORM = 7
    COINS = 8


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


def shared_uniforms(seed: int, steps: Integers, draw: int) -> Floats:
    """A number in [0, 1) for each of some steps, which is the same for all particles."""
    counter = uint64(draw), uint64(0), np.atleast_1d(steps).astype(uint64), uint64(Stream.COINS)
    words = philox(uint64(seed), *counter)[0]  # type: ignore[arg-type]
    return np.reshape((words >> uint64(11)) * 2.0**-53, np.shape(steps))


def subseed(seed: int, number: int) -> int:
    """The seed of a step's draw with some number. The first draw takes the run's own seed."""
    if number == 0:
        return seed
    return int(np.random.SeedSequence(seed, spawn_key=(number,)).generate_state(1, uint64)[0] >> uint64(1))


@kernel
def _fill(
    normal: int, key: Any, step: int, row: int, particles: Integers, draws: Integers, work: Any, out: Floats
) -> None:
    # Short flat loops, each of which vectorises and leaves the processor several blocks to overlap.
    (seed, stream), (first, second, spare), (count, dim) = key, work, out.shape
    pairs = (dim + 1) // 2
    blocks, owners = count * pairs, particles[row * pairs :]
    padded = (blocks + 7) // 8 * 8
    for k in range(padded):
        first[k], second[k] = uniform_pair(seed, stream, step, owners[k], draws[k])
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
    pairs = (out.dim + 1) // 2
    blocks = tile * pairs + 8
    # The counter's first two words, for every block: reading them is cheaper than working them out.
    particles = np.zeros(len(ids) * pairs + 8, np.uint32)
    particles[:-8].reshape(-1, pairs)[:] = ids[:, None]
    draws = np.arange(blocks, dtype=np.uint32) % pairs
    work = aligned(blocks), aligned(blocks), aligned(2 * blocks, dtype=out.even.dtype)
    return bind(_fill, int(normal), (seed, int(stream)), STEP, FIRST, particles, draws, work, out)


def draw(seed: int, stream: Stream, ids: Integers, dim: int, step: int = 0, normal: bool = True) -> Floats:
    """The numbers that the particles `ids` get at a step, a row each."""
    out, tile = np.empty((len(ids), dim)), min(tile_rows(dim), max(len(ids), 1))
    program([Tiles([noise(seed, stream, ids, tile, rows(out), normal)], 0, len(ids), tile)])(step)
    return out
