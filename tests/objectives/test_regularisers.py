"""Proximal maps against their defining minimisation, and the optimum against other solvers."""

import cvxpy
import numba
import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import Lasso, LogisticRegression

import distlangevin
from distlangevin.config.document import read
from distlangevin.jit.views import rows
from distlangevin.problem.optimum import find_optimum
from distlangevin.problem.problem import assemble

random = np.random.default_rng(0)
BOX = {"kind": "box", "low": [-1, 0.2, -np.inf, -3, 0], "high": 0.5}
BALL = {"kind": "ball", "radius": 1.5}
TIGHT = {"solver": "CLARABEL", "tol_gap_abs": 1e-13, "tol_gap_rel": 1e-13, "tol_feas": 1e-13}


def problem_of(objective, **tables):
    return assemble(read({"graph": {"kind": "ring", "nodes": 4}, "objective": objective, **tables}).validated())


def solved(objective):
    return find_optimum(problem_of(objective))


def within(constraint, y):
    if constraint is None:
        return []
    if constraint == "simplex":
        return [y >= 0, cvxpy.sum(y) == 1]
    if constraint["kind"] == "ball":
        return [cvxpy.norm(y) <= constraint["radius"]]
    return [y >= np.maximum(constraint["low"], -1e3), y <= constraint["high"]]


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("constraint", [None, BOX, BALL, "simplex"])
def test_the_proximal_map_minimises_the_penalty_plus_the_distance(constraint):
    objective = problem_of({"kind": "quadratic", "dim": 5, "l1": 0.4, "constraint": constraint}).objective
    x, scales = random.normal(size=(4, 5)) * [[0.3], [1], [2], [5]], np.array([0.1, 1, 0.5, 3])
    mapped = objective.proxes(x, scales)
    for row, scale, ours in zip(x, scales, mapped, strict=True):
        y = cvxpy.Variable(5)
        cost = 0.4 * scale * cvxpy.norm1(y) + cvxpy.sum_squares(y - row) / 2
        cvxpy.Problem(cvxpy.Minimize(cost), within(constraint, y)).solve(**TIGHT)
        np.testing.assert_allclose(ours, y.value, atol=1e-6)
    objective.prox(rows(x), rows(scales[:, None].copy()), rows(x))(0, 0, len(x))
    np.testing.assert_array_equal(x, mapped)
    assert np.isnan(objective.proxes(np.full((1, 5), np.nan), 1.0)).all()


def test_a_distant_point_lands_on_the_simplex():
    objective = problem_of({"kind": "quadratic", "dim": 3, "constraint": "simplex"}).objective
    assert objective.proxes(np.array([[1e20, 0, -1e20], [7.0, 7, 7]]), 1).tolist() == [
        [1, 0, 0],
        [pytest.approx(1 / 3)] * 3,
    ]


@pytest.fixture(scope="module")
def wine(shared):
    table = np.loadtxt(shared / "data/tables/winequality-red.csv", delimiter=";", skiprows=1)
    return table[:, :-1], table[:, -1]


def test_the_optimum_of_heart_scale_is_the_reference_value(shared):
    optimum = solved({"kind": "logistic", "data": shared / "data/tables/heart_scale", "l2": 0.01, "l1": 0.02})
    assert optimum.value == pytest.approx(0.47410532121, abs=1e-11)
    assert np.count_nonzero(optimum.point) == 9


def test_the_lasso_matches_scikit_learn(wine):
    fit = Lasso(alpha=0.01, tol=1e-15, max_iter=100_000).fit(*wine)
    optimum = solved({"kind": "least_squares", "data": wine, "l1": 0.01, "intercept": True})
    np.testing.assert_allclose(optimum.point, [*fit.coef_, fit.intercept_], atol=1e-8, rtol=0)
    assert optimum.errors == ["suboptimality", "distance"]


def test_a_box_matches_scipy(wine):
    fit = optimize.lsq_linear(*wine, bounds=(-0.2, 0.4), method="bvls", tol=1e-15)
    box = {"kind": "box", "low": -0.2, "high": 0.4}
    np.testing.assert_allclose(
        solved({"kind": "least_squares", "data": wine, "constraint": box}).point, fit.x, atol=1e-8, rtol=0
    )


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize(("constraint", "tolerance"), [("simplex", 1e-8), ({"kind": "ball", "radius": 0.5}, 1e-6)])
def test_the_simplex_and_the_ball_match_cvxpy(wine, constraint, tolerance):
    """CVXPY's cone solver finds a point on a sphere to fewer digits than it finds the value."""
    features, target = wine
    y = cvxpy.Variable(features.shape[1])
    cost = cvxpy.sum_squares(features @ y - target) / (2 * len(target)) + 0.002 * cvxpy.norm1(y)
    value = cvxpy.Problem(cvxpy.Minimize(cost), within(constraint, y)).solve(**TIGHT)
    optimum = solved({"kind": "least_squares", "data": wine, "l1": 0.002, "constraint": constraint})
    assert optimum.value == pytest.approx(value, abs=1e-10)
    np.testing.assert_allclose(optimum.point, y.value, atol=tolerance, rtol=0)


def test_sparse_logistic_regression_matches_scikit_learn(shared):
    features, labels = load_svmlight_file(shared / "data/tables/agaricus.txt.train")
    fit = LogisticRegression(alpha=0.001 * len(labels), solver="newton-cholesky", tol=1e-14).fit(features, labels)
    optimum = solved({"kind": "logistic", "data": (features, labels), "l2": 0.001, "intercept": True})
    np.testing.assert_allclose(optimum.point, [*fit.coef_[0], *fit.intercept_], atol=1e-8, rtol=0)


def test_a_wide_table_is_solved_without_its_hessian():
    features = sparse.random_array((300, 3000), density=0.01, rng=1, format="csr")
    target = np.random.default_rng(1).normal(size=300)
    dual = np.linalg.solve((features @ features.T).toarray() + 300 * 0.01 * np.eye(300), target)
    optimum = solved({"kind": "least_squares", "data": (features, target), "l2": 0.01})
    np.testing.assert_allclose(optimum.point, features.T @ dual, atol=1e-13)


@pytest.mark.parametrize("l1", [None, 0.1])
def test_a_repeated_column_leaves_a_least_value_but_no_distance(l1):
    features, target = random.normal(size=(40, 3)), random.normal(size=40)
    table = {"kind": "least_squares", "l1": l1}
    repeated = solved(table | {"data": (features[:, [0, 1, 2, 2]], target + 2 * features[:, 2])})
    assert repeated.value == pytest.approx(
        solved(table | {"data": (features, target + 2 * features[:, 2])}).value, 1e-13
    )
    assert repeated.errors == ["suboptimality"]


def test_separable_classes_have_no_minimiser():
    features = random.normal(size=(40, 3))
    optimum = solved({"kind": "logistic", "data": (features, features[:, 0] > 0)})
    assert optimum.errors == ["suboptimality"]
    assert optimum.value < 1e-16


def test_a_costly_solve_waits_to_be_asked_for():
    data = np.random.default_rng(2).normal(size=(2500, 900)), np.arange(2500) % 2
    problem = problem_of({"kind": "logistic", "data": data, "l2": 0.1})
    assert "over a second" in find_optimum(problem).missing["distance"]
    assert np.abs(find_optimum(problem, ["distance"]).gradient).max() < 1e-15


def shrink(x, scale):
    return np.sign(x) * np.maximum(np.abs(x) - 0.4 * scale, 0)


def l1_norm(x):
    return 0.4 * np.abs(x).sum(axis=1)


@pytest.mark.thorough
@pytest.mark.parametrize("wrap", [lambda function: function, numba.njit])
def test_a_users_map_gives_the_same_optimum_as_the_built_in_one(wrap):
    table = {"kind": "quadratic", "dim": 6}
    ours, theirs = problem_of(table | {"l1": 0.4}), problem_of(table | {"prox": wrap(shrink), "penalty": wrap(l1_norm)})
    x = random.normal(size=(3, 6))
    np.testing.assert_array_equal(theirs.objective.proxes(x, [0.1, 1, 2]), ours.objective.proxes(x, [0.1, 1, 2]))
    np.testing.assert_allclose(find_optimum(theirs).point, find_optimum(ours).point, atol=1e-12)
    assert find_optimum(theirs).value == pytest.approx(find_optimum(ours).value, 1e-14)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"constraint": {"kind": "bx"}}, "Did you mean 'box'"),
        ({"constraint": {"kind": "box", "lower": 0}}, "no key 'lower'"),
        ({"constraint": {"kind": "ball"}}, "needs radius"),
        ({"constraint": {"kind": "ball", "radius": -1}}, "positive"),
        ({"constraint": {"kind": "box", "low": 1, "high": 0}}, "empty box"),
        ({"constraint": {"kind": "box", "low": [1, 2]}}, "2 entries"),
        ({"prox": shrink}, "Define penalty"),
        ({"prox": shrink, "penalty": lambda x: 3 * l1_norm(x)}, "not the proximal map"),
        ({"prox": lambda x, scale: x[0]}, "must return"),
        ({"prox": shrink, "l1": 1}, "remove l1"),
        ({"optimum": [1, 2]}, "2 entries"),
        ({"optimum": [1, 2, 3], "constraint": "simplex"}, "outside the constraint"),
    ],
)
def test_bad_keys_are_refused_with_their_cause(keys, message):
    with pytest.raises(distlangevin.InputError, match=message):
        solved({"kind": "quadratic", "dim": 3, **keys})
