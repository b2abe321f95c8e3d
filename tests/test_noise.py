"""The generator against Random123's known answers, and its functions against NumPy's."""

import numba
import numpy as np
import pytest
from scipy import stats

from distlangevin.jit.elementary import exp, exp2, log, sin_cos
from distlangevin.noise import Stream, draw, philox

KNOWN_ANSWERS = [  # counter, key and block of Philox4x32-10
    ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]


@numba.njit
def compiled_philox(key, a, b, c, d):
    return philox(key, a, b, c, d)


@numba.njit
def elementary(x, positive, turns):
    return exp(x), exp2(x), log(positive), *sin_cos(turns)


def block(seed, *counter):
    return compiled_philox(*map(np.uint64, (seed, *counter)))


@pytest.mark.parametrize(("counter", "key", "words"), KNOWN_ANSWERS)
def test_known_answers(counter, key, words):
    assert block(key[1] << 32 | key[0], *counter) == (words[0] << 32 | words[1], words[2] << 32 | words[3])


@pytest.mark.parametrize("dim", [1, 2, 5, 20])
def test_normals_are_box_muller_of_the_particles_own_blocks(dim):
    ids, seed, step = np.array([3, 0, 4_000_000_000, 17] * 5), 2**40 + 9, 123
    expected = []
    for particle in ids:
        u, v = (np.array([block(seed, pair, particle, step, 0) for pair in range(dim)], np.uint64).T >> 12) / 2**52
        normals = np.sqrt(-2 * np.log(1 - u)) * [np.cos(2 * np.pi * v), np.sin(2 * np.pi * v)]
        expected.append(normals.T.ravel()[:dim])
    np.testing.assert_allclose(draw(seed, Stream.DYNAMICS, ids, dim, step), expected, rtol=0, atol=1e-14)


def test_normals_are_normal_and_independent():
    ids = np.arange(250_000)
    z = draw(1, Stream.DYNAMICS, ids, 4)
    assert stats.kstest(z.ravel(), "norm").pvalue > 1e-3
    assert stats.binomtest(int(np.sum(np.abs(z) > 4)), z.size, 2 * stats.norm.sf(4)).pvalue > 1e-3
    others = [
        draw(2, Stream.DYNAMICS, ids, 1),
        draw(1, Stream.START, ids, 1),
        draw(1, Stream.DYNAMICS, ids, 1, 1),
    ]
    columns = np.hstack([z, np.roll(z[:, :1], 1), *others])
    for sample in (columns, columns**2):
        assert np.abs(np.corrcoef(sample.T) - np.eye(8)).max() < 5 / np.sqrt(len(ids))


def test_elementary_functions_are_good_to_a_few_ulps():
    random = np.random.default_rng(0)
    x = np.append(random.uniform(-700, 700, 20_000), random.normal(size=20_000))
    turns = random.uniform(-3, 3, len(x))
    exps, powers, logs, sines, cosines = np.array([*map(elementary, x, np.exp(x), turns, strict=True)]).T
    for ours, theirs in ((exps, np.exp(x)), (powers, np.exp2(x)), (logs, np.log(np.exp(x)))):
        assert np.max(np.abs(ours - theirs) / np.spacing(np.abs(theirs))) <= 3
    angles = 2 * np.pi * (turns - np.rint(turns))
    assert np.abs([sines - np.sin(angles), cosines - np.cos(angles)]).max() < 6e-16
    assert np.isnan(elementary(np.nan, 1.0, 0.0)[:2]).all()
    assert [elementary(x, 1.0, 0.0)[1] for x in (-np.inf, 0.0, np.inf)] == [2.0**-1021, 1.0, 2.0**1023]
