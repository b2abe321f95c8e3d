"""Values against their definitions in NumPy, and gradients against differences of those."""

import numba
import numpy as np
import pytest
from scipy import optimize, sparse

import distlangevin
from distlangevin.config.document import read
from distlangevin.objectives.splits import deal
from distlangevin.problem.problem import assemble

random = np.random.default_rng(0)
PARTICLES = 7
M, B = random.normal(size=(6, 3)), random.normal(size=6)
FEATURES = random.normal(size=(2600, 5)) * (random.random((2600, 5)) < 0.6) + [0, 0, 0, 0, 3]
TARGET = FEATURES @ random.normal(size=5) + random.normal(size=2600)


def build(objective, particles=PARTICLES):
    return assemble(read({"graph": {"kind": "ring", "nodes": particles}, "objective": objective}).validated()).objective


def ackley(x):
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - np.exp(np.mean(np.cos(2 * np.pi * x)))


def assert_matches(objective, function, x):
    np.testing.assert_allclose(objective.values(x), [function(row) for row in x], rtol=1e-12)
    steps = 1e-6 * np.eye(x.shape[1])
    slopes = [[(function(row + step) - function(row - step)) / 2e-6 for step in steps] for row in x]
    np.testing.assert_allclose(objective.gradients(x), slopes, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("table", "function"),
    [
        ({"kind": "quadratic", "matrix": M, "vector": B}, lambda x: np.sum((M @ x - B) ** 2)),
        ({"kind": "double_well", "dim": 3, "scale": 2}, lambda x: 2 * np.sum((x**2 - 1) ** 2)),
        ({"kind": "rosenbrock", "dim": 3}, optimize.rosen),
        ({"kind": "rastrigin", "dim": 3}, lambda x: 30 + np.sum(x**2 - 10 * np.cos(2 * np.pi * x))),
        ({"kind": "ackley", "dim": 3}, ackley),
    ],
)
def test_standard_functions(table, function):
    assert_matches(build(table), function, random.normal(size=(PARTICLES, 3)))


def test_muller_brown_has_its_published_minima_and_saddles():
    points = [
        (-0.558224, 1.441726),
        (0.623499, 0.028038),
        (-0.050011, 0.466694),
        (-0.822002, 0.624313),
        (0.212487, 0.292988),
    ]
    objective = build({"kind": "muller_brown"})
    heights = [-146.699517, -108.166724, -80.767818, -40.664844, -72.248940]
    np.testing.assert_allclose(objective.values(np.array(points)), heights, atol=1e-6)
    assert np.abs(objective.gradients(np.array(points))).max() < 4e-3  # curvature times the points' rounding
    assert_matches(objective, lambda x: objective.values(x[None])[0], random.uniform(-1, 1, (20, 2)))


@pytest.mark.parametrize("dim", [1, 10, 50])
def test_random_quadratics_have_the_spectrum_asked_for(dim):
    objective = build({"kind": "quadratic", "dim": dim, "condition": 20})
    at_zero = objective.gradients(np.zeros((1, dim)))
    hessian = objective.gradients(np.eye(dim)) - at_zero
    np.testing.assert_allclose(np.linalg.eigvalsh(hessian), 2 * np.linspace(0.25, 5, dim) ** 2)
    assert objective.values(np.linalg.solve(hessian, -at_zero[0])[None])[0] < 1e-20


@pytest.mark.parametrize("kind", ["least_squares", "logistic"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("split", ["contiguous", "random", "by_label", "dirichlet", "shared"])
def test_shards_average_to_the_loss_over_all_rows(kind, form, split):
    y = TARGET if kind == "least_squares" else np.where(np.median(TARGET) < TARGET, 7, 2)
    rows = np.column_stack([(FEATURES - FEATURES.mean(0)) / FEATURES.std(0), np.ones(len(y))])
    x = random.normal(size=6)
    if kind == "logistic":
        sign = np.where(y == 7, 1, -1)
        losses, slopes = np.logaddexp(0, -sign * (rows @ x)), -sign / (1 + np.exp(sign * (rows @ x)))
    else:
        losses, slopes = (rows @ x - y) ** 2 / 2, rows @ x - y
    penalised = np.append(x[:5], 0)
    table = {
        "kind": kind,
        "data": (form(FEATURES), y),
        "split": split,
        "l2": 0.3,
        "intercept": True,
        "standardize": True,
    }
    for reduction, combine, particles in (("mean", np.mean, PARTICLES), ("sum", np.sum, 2)):
        objective, everyone = build(table | {"reduction": reduction}, particles), np.tile(x, (particles, 1))
        assert sparse.issparse(objective.features) == (form is sparse.csr_array)
        assert combine(objective.values(everyone)) == pytest.approx(
            combine(losses) + 0.15 * penalised @ penalised, 1e-12
        )
        gradient = combine(slopes[:, None] * rows, axis=0) + 0.3 * penalised
        np.testing.assert_allclose(combine(objective.gradients(everyone), axis=0), gradient, rtol=1e-10)
        if expanded := objective.quadratic_form():
            np.testing.assert_allclose(
                np.broadcast_to(expanded.hessians @ x - expanded.offsets, everyone.shape),
                objective.gradients(everyone),
            )


def test_splits_deal_as_they_say():
    labels = np.arange(100) % 2.0
    assert np.bincount(deal("contiguous", labels, 7, 0.5, 0)).tolist() == [len(p) for p in np.array_split(labels, 7)]
    owners = deal("by_label", labels, 4, 0.5, 0)
    assert [set(labels[owners == i]) for i in range(4)] == [{0}, {0}, {1}, {1}]
    sizes = np.bincount(deal("dirichlet", labels, 40, 0.01, 0), minlength=40)
    assert sizes.min() == 1
    assert sizes.max() > 15


@pytest.mark.thorough
def test_mini_batches_are_unbiased_with_the_variance_of_sampling():
    particles, table = (
        4000,
        {"kind": "least_squares", "data": (FEATURES, TARGET), "split": "shared", "batch": 8},
    )
    config = {
        "steps": 1,
        "graph": {"kind": "empty", "nodes": particles},
        "objective": table,
        "init": {"kind": "zeros"},
    }
    estimates = -distlangevin.run(config | {"dynamics": {"step": 0.01}}).state / 0.01
    per_row = -TARGET[:, None] * FEATURES
    assert np.all(np.abs(estimates.mean(0) - per_row.mean(0)) < 5 * per_row.std(0) / np.sqrt(8 * particles))
    np.testing.assert_allclose(estimates.std(0), per_row.std(0) / np.sqrt(8), rtol=0.08)


def test_held_out_rows_are_scored_with_the_training_scale():
    labels = np.where(np.median(TARGET) < TARGET, "yes", "no")
    table = {"kind": "logistic", "standardize": True, "test_data": (FEATURES[2000:], labels[2000:])}
    config = {"steps": 50, "graph": {"kind": "ring", "nodes": 4}, "objective": table}
    final = distlangevin.run(config, data=(FEATURES[:2000], labels[:2000])).summary["final"]
    margins = (FEATURES[2000:] - FEATURES[:2000].mean(0)) / FEATURES[:2000].std(0) @ final["mean"]
    assert final["test_accuracy"] == np.mean((margins > 0) == (labels[2000:] == "yes")) > 0.7


def value(x, ids):
    return ((x - ids.reshape(-1, 1)) ** 2).sum(axis=1)


def gradient(x, ids):
    return 2 * (x - ids.reshape(-1, 1))


USER = {
    "steps": 300,
    "graph": {"kind": "ring", "nodes": 5},
    "objective": {"dim": 2},
    "dynamics": {"kind": "nids"},
}


@pytest.mark.thorough
@pytest.mark.parametrize("wrap", [lambda function: function, numba.njit])
def test_a_users_functions_reach_the_mean_of_their_targets(wrap):
    result = distlangevin.run(USER, value=wrap(value), gradient=wrap(gradient))
    np.testing.assert_allclose(result.state, 2.0, atol=1e-9)
    assert result.summary["final"]["loss_at_mean"] == pytest.approx(4.0)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda x, ids: gradient(x, ids) / 2, "not the derivative"),
        (lambda x, ids: gradient(x, ids).T, r"must return \(3, 2\)"),
        (lambda x, ids: np.multiply(x, 2, out=x), "in place"),
        (lambda x, ids: x[99], "raised IndexError"),
    ],
)
def test_a_wrong_gradient_is_refused_at_the_start(wrong, message):
    with pytest.raises(distlangevin.InputError, match=message):
        distlangevin.run(USER, value=value, gradient=wrong)


@pytest.mark.parametrize(("wrap", "raised"), [(lambda function: function, KeyError), (numba.njit, RuntimeError)])
def test_an_exception_in_a_later_step_reaches_the_caller(wrap, raised):
    def fragile(x, ids):
        if x.min() > 1.9:
            raise KeyError
        return 2 * (x - ids.reshape(-1, 1))

    with pytest.raises(raised):
        distlangevin.run(USER, value=value, gradient=wrap(fragile))
