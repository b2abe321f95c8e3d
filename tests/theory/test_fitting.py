import numpy as np
import pytest

from distlangevin.theory.rates.fitting import fit_decay

STEPS = np.arange(0, 3000, 3)
DECAY = np.exp(-0.02 * STEPS)  # a rate of 0.01
JITTER = np.random.default_rng(0).chisquare(20, len(STEPS)) / 20


@pytest.mark.parametrize(
    ("errors", "size", "levels_off"),
    [
        (DECAY + 1e6 * DECAY**5, 0, False),
        (DECAY * (np.cos(0.05 * STEPS) ** 2 + 1e-9), 0, False),
        (DECAY + 1e-8 * JITTER, 1, True),
        (DECAY + 1e-9, 1, True),
        (DECAY + 1e-14 * JITTER, 1e8, False),
        (np.where(STEPS < 2000, DECAY, 0), 0, False),
    ],
    ids=["transient", "oscillation", "noise", "bias", "rounding", "underflow"],
)
def test_the_rate_is_found_between_transient_and_floor(errors, size, levels_off):
    assert fit_decay(STEPS, errors, size, levels_off).rate == pytest.approx(0.01, rel=0.02)


@pytest.mark.parametrize("levels_off", [False, True])
@pytest.mark.parametrize(
    "errors",
    [JITTER, 0 * DECAY, 1 + 0 * DECAY, 1 / DECAY, 1 / (1 + STEPS) ** 2, 1.0 * (STEPS == 0), np.nan * DECAY],
    ids=["noise", "zero", "level", "growth", "power-law", "one-step", "nan"],
)
def test_no_number_is_given_without_exponential_decay(errors, levels_off):
    assert isinstance(fit_decay(STEPS, errors, 1.0, levels_off), str)


def test_short_noise_is_seldom_mistaken_for_decay():
    random = np.random.default_rng(1)
    series = [random.chisquare(freedom, rows) for freedom in (1, 3, 30) for rows in (11, 21, 101) for _ in range(300)]
    fits = [fit_decay(np.arange(len(errors)), errors, 1.0, True) for errors in series]
    assert sum(not isinstance(fit, str) for fit in fits) <= 2
