import numpy as np
import pytest
from scipy.linalg import block_diag, expm
from scipy.stats import ortho_group

from distlangevin import InputError
from distlangevin.theory import hypocoercivity as hypo


def rotation(frequencies, still=0):
    return block_diag(*([[0, w], [-w, 0]] for w in frequencies), np.zeros((still, still)))


def semidefinite(random, size, rank, repeated=False):
    factor = random.normal(size=(size, rank))
    factor = np.linalg.qr(factor).Q if repeated else factor
    return factor @ factor.T


def test_kawashima_agrees_with_the_eigenvalues_also_when_frequencies_repeat():
    random, verdicts = np.random.default_rng(0), []
    for _ in range(400):
        antisymmetric = rotation(random.integers(0, 3, random.integers(1, 5)), random.integers(0, 2))
        size = len(antisymmetric)
        basis = ortho_group.rvs(size, random_state=random)
        antisymmetric = basis @ antisymmetric @ basis.T
        symmetric = semidefinite(random, size, random.integers(0, size))
        scale = 10.0 ** random.integers(-6, 7)
        verdict = hypo.kawashima(scale * (symmetric + antisymmetric))
        assert verdict.holds == (np.linalg.eigvals(symmetric + antisymmetric).real.min() > 1e-12)
        if not verdict:
            v = verdict.direction
            assert np.linalg.norm(v) == pytest.approx(1)
            np.testing.assert_allclose(symmetric @ v, 0, atol=1e-7)
            np.testing.assert_allclose(antisymmetric @ v, 1j * verdict.frequency / scale * v, atol=1e-7)
        verdicts.append(verdict.holds)
    assert 100 < sum(verdicts) < 300


def test_two_equal_oscillators_escape_one_damper_and_unequal_ones_do_not():
    damper = np.outer([0, 1, 0, 1], [0, 1, 0, 1])
    verdict = hypo.kawashima(rotation([1, 1]) + damper)
    np.testing.assert_allclose(verdict.direction[:2], -verdict.direction[2:], atol=1e-12)
    assert hypo.kawashima(rotation([1, 1.001]) + damper)


@pytest.mark.parametrize("repeated", [False, True])
def test_the_descent_ascent_bound_holds(repeated):
    random = np.random.default_rng(1)
    for _ in range(300):
        rows = random.integers(1, 5)
        columns = rows + random.integers(0, 3)
        q = semidefinite(random, rows, random.integers(0, rows + 1), repeated)
        r = semidefinite(random, columns, random.integers(0, columns + 1), repeated)
        r = r + 10 ** random.uniform(-2, 1) * np.eye(columns)
        p = random.normal(size=(rows, columns))
        p = 10 ** random.uniform(-1, 1) * (np.linalg.qr(p.T).Q.T if repeated else p)
        rate = np.linalg.eigvals(np.block([[q, p], [-p.T, r]])).real.min()
        assert 0 < hypo.descent_ascent_bound(q, p, r) <= rate + 1e-9
        assert hypo.alpha(hypo.descent_ascent(q, p, r)) == pytest.approx(rate)


@pytest.mark.parametrize("cross", [1e-3, 10])
def test_the_descent_ascent_bound_is_tight_at_both_ends(cross):
    assert hypo.descent_ascent_bound(0, cross, 2) == pytest.approx(hypo.alpha([[0, cross], [-cross, 2]]), rel=1e-5)


def test_without_full_rank_the_bound_says_nothing():
    assert hypo.descent_ascent_bound(np.zeros((2, 2)), [[1], [1]], 1) == 0


def test_no_friction_beats_the_best():
    hessian = semidefinite(np.random.default_rng(2), 4, 2) + 0.09 * np.eye(4)
    friction, rate = hypo.best_friction(hessian)
    assert (friction, rate) == pytest.approx((0.6, 0.3))
    for gamma in np.linspace(0.05, 3, 60):
        matrix = hypo.heavy_ball(hessian, gamma)
        assert hypo.kawashima(matrix)
        assert hypo.alpha(matrix) == pytest.approx((gamma - np.sqrt(max(gamma**2 - 0.36, 0))) / 2, abs=1e-6)


def test_overshoot_of_a_jordan_block_has_a_closed_form():
    # |exp(-Mt)| = exp(asinh(5t) - t)
    time = np.sqrt(24) / 5
    assert hypo.overshoot([[1, 10], [0, 1]]) == pytest.approx((np.exp(np.arcsinh(5 * time) - time), time), rel=1e-6)
    assert hypo.overshoot(rotation([3]) + np.diag([0, 1])) == (1, 0)


def test_overshoot_bounds_the_decay_and_is_met():
    random = np.random.default_rng(3)
    for _ in range(5):
        matrix = hypo.heavy_ball(semidefinite(random, 2, 2) + 0.2 * np.eye(2), random.uniform(0.3, 2))
        rate = 0.9 * hypo.alpha(matrix)
        times = np.linspace(0, 60, 1500)
        sizes = np.linalg.norm(expm(-times[:, None, None] * matrix), 2, axis=(1, 2)) * np.exp(rate * times)
        assert sizes.max() - 1e-9 <= hypo.overshoot(matrix, rate).factor <= 1.002 * sizes.max()


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        (hypo.alpha, [[[1, 2]]], "square"),
        (hypo.alpha, [[[np.nan]]], "finite"),
        (hypo.alpha, [[[1j]]], "real"),
        (hypo.kawashima, [[[0, -1], [4, 1]]], "semidefinite"),
        (hypo.descent_ascent_bound, [-1, 1, 1], "Q must be"),
        (hypo.descent_ascent_bound, [1, [[1, 1]], 1], "P must have"),
        (hypo.best_friction, [np.diag([0, 1])], "definite"),
        (hypo.overshoot, [[[1, 10], [0, 1]], 1.5], "below alpha"),
    ],
)
def test_bad_input_is_refused(function, arguments, words):
    with pytest.raises(InputError, match=words):
        function(*arguments)
