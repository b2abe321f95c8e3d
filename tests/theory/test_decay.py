import numpy as np
import pytest

from distlangevin.theory.rates.decay import slowest_decay

TIMES = np.arange(49) * 10
SHAPES = np.random.default_rng(0).standard_normal((40, 100))


def sequence(rates, noise=0.0):
    modes = np.exp(-np.outer(TIMES, rates)).real @ SHAPES[: len(rates)]
    return modes + noise * np.random.default_rng(1).standard_normal(modes.shape)


def test_a_slow_mode_is_found_behind_a_transient():
    vectors = sequence([1e-4, 1e-3, 2e-3, 0.002 + 0.05j, 0.01])
    slope = np.log(np.linalg.norm(vectors[24]) / np.linalg.norm(vectors[48])) / 240
    assert slope > 3e-4
    assert slowest_decay(vectors, 10, 1e-12).rate == pytest.approx(1e-4, rel=1e-3)


def test_modes_that_cannot_be_told_apart_leave_the_interval_open():
    decay = slowest_decay(sequence(np.linspace(1e-4, 5e-3, 40), noise=1e-2), 10, 1e-12)
    assert decay.rate > 2e-4 and decay.low == 0


def test_the_interval_allows_for_critical_damping():
    vectors = (1 + TIMES[:, None]) * sequence(0.04 + 0.01j * np.arange(40)) + 1e-18
    decay = slowest_decay(vectors, 10, 1e-12, slowest_decay(vectors[:25], 10, 1e-12))
    assert decay.low < decay.rate < 0.04 < decay.high


def test_only_vectors_above_the_floor_count():
    assert slowest_decay(sequence([0.1], noise=1e-13), 10, 1e-10).rate == pytest.approx(0.1, rel=1e-3)
    assert slowest_decay(sequence([2.0]), 10, 1e-10) is None


def test_one_clear_mode_does_not_settle_the_rate_while_many_outlast_it():
    turning = np.exp(np.outer(TIMES, 1j * np.linspace(0.1, 0.3, 30) - 1e-5))
    vectors = np.hstack([turning.real, turning.imag, 1e4 * np.exp(-0.04 * TIMES[:, None])])
    decay = slowest_decay(vectors, 10, 1e-12, slowest_decay(vectors[:25], 10, 1e-12))
    assert decay.low <= 1e-5 <= decay.high
