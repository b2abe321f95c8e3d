"""Whole runs: the error columns against NumPy, stopping on them, and exact methods on real problems."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, LogisticRegression
from support.jobs import run_on

import distlangevin

random = np.random.default_rng(0)
FEATURES = random.normal(size=(90, 4))
LABELS = FEATURES @ [1, -1, 0, 0.5] + random.normal(size=90) > 0
TRAINING, TEST = (FEATURES[:60], LABELS[:60]), (FEATURES[60:], LABELS[60:])
LOGISTIC = {"kind": "logistic", "data": TRAINING, "l2": 0.1}
RING = {"kind": "ring", "nodes": 5}


def config(objective, **tables):
    return {"steps": 40, "graph": RING, "objective": objective, "dynamics": {"kind": "nids"}} | tables


def mean_loss(x, features, labels):
    return np.logaddexp(0, -np.where(labels, 1, -1) * (features @ x)).mean()


def reference_optimum():
    fit = LogisticRegression(alpha=0.1 * 60, fit_intercept=False, solver="newton-cholesky", tol=1e-14)
    return fit.fit(*TRAINING).coef_[0]


@pytest.mark.parametrize("split", ["contiguous", "shared"])
def test_the_columns_are_what_they_say(split):
    result = distlangevin.run(config(LOGISTIC | {"test_data": TEST, "split": split}, steps=7))
    final, mean, optimum = result.summary["final"], result.state.mean(axis=0), reference_optimum()
    loss, least = (mean_loss(x, *TRAINING) + 0.05 * x @ x for x in (mean, optimum))
    assert final["loss_at_mean"] == pytest.approx(loss, 1e-13)
    assert final["suboptimality"] == pytest.approx(loss - least, 1e-10)
    assert final["distance"] == pytest.approx(np.sum((result.state - optimum) ** 2) / 5, 1e-10)
    assert final["test_loss"] == pytest.approx(mean_loss(mean, *TEST), 1e-13)
    assert final["test_accuracy"] == np.mean((TEST[0] @ mean > 0) == TEST[1])
    assert result.summary["optimum"]["source"] == "solved"
    assert result.summary["optimum"]["loss"] == pytest.approx(least, 1e-14)


@pytest.mark.parametrize(("name", "limit"), [("suboptimality", 1e-26), ("distance", 1e-24), ("test_loss", 0.55)])
def test_a_run_stops_at_the_first_row_within_an_upper_limit(name, limit):
    result = distlangevin.run(
        config(LOGISTIC | {"test_data": TEST}, steps=2000, stop={name: limit}, record={"every": 1})
    )
    assert result.summary["status"] == "converged"
    assert 0 < result.columns[name][-1] <= limit < result.columns[name][:-1].min()


def test_accuracy_is_a_lower_limit():
    start = {"kind": "normal", "mean": [-3, 3, 0, -1]}
    tables = {"stop": {"test_accuracy": 0.7}, "record": {"every": 1}, "init": start}
    accuracy = distlangevin.run(config(LOGISTIC | {"test_data": TEST}, **tables)).columns["test_accuracy"]
    assert accuracy[:-1].max() < 0.7 <= accuracy[-1]


def test_averaging_is_measured_from_the_mean_of_the_start():
    start = random.normal(size=(5, 3))
    result = distlangevin.run(
        {"steps": 9, "graph": RING, "objective": {"kind": "zero", "dim": 3}, "dynamics": {"sigma": 0.1}}, init=start
    )
    assert result.summary["final"]["distance"] == pytest.approx(np.sum((result.state - start.mean(axis=0)) ** 2) / 5)
    assert "suboptimality" not in result.columns


def value(x, ids):
    return np.sum((x - ids[:, None]) ** 2, axis=1)


def gradient(x, ids):
    return 2 * (x - ids[:, None])


USER = {"kind": "python", "dim": 2, "value": value, "gradient": gradient}


@pytest.mark.parametrize(
    ("objective", "record", "source"),
    [({"optimum": [2, 2]}, {}, "given"), ({}, {"distance": True}, "local")],
)
def test_a_users_function_is_measured_from_a_given_or_a_solved_optimum(objective, record, source):
    result = distlangevin.run(config(USER | objective, record=record, stop={"consensus_error": 1e-9}))
    final = result.summary["final"]
    assert result.summary["optimum"]["source"] == source
    assert final["suboptimality"] == pytest.approx(np.sum((np.array(final["mean"]) - 2) ** 2), rel=1e-3, abs=1e-29)
    assert final["distance"] == pytest.approx(np.sum((result.state - 2) ** 2) / 5, rel=1e-6)


def test_the_summary_says_why_an_error_is_absent():
    unknown, by_value = (distlangevin.run(config(USER | keys, steps=1)) for keys in ({}, {"minimum": 4.0}))
    assert "not known to be convex" in unknown.summary["optimum"]["suboptimality_reason"]
    assert "suboptimality" not in unknown.columns
    np.testing.assert_array_equal(by_value.columns["suboptimality"], unknown.columns["loss_at_mean"] - 4)
    assert "Give objective.optimum" in by_value.summary["optimum"]["distance_reason"]
    assert "no minimiser" in distlangevin.run(config(USER | {"optimum": [2, 3]}, steps=1)).summary["notes"][-1]


@pytest.mark.parametrize(
    ("objective", "name", "message"),
    [
        ({"kind": "double_well"}, "distance", "not known to be unique"),
        ({"kind": "zero"}, "suboptimality", "Use distance"),
        (LOGISTIC, "test_loss", "needs objective.test_data"),
    ],
)
def test_a_limit_that_cannot_be_measured_is_refused(objective, name, message):
    with pytest.raises(distlangevin.InputError, match=message):
        distlangevin.run(config(objective, stop={name: 0.1}, dynamics={}))


def test_the_lasso_matches_scikit_learn_and_its_loss_has_the_penalty():
    features, target = load_diabetes(return_X_y=True)
    features = features / features.std(axis=0)
    fit = Lasso(alpha=1.0, tol=1e-15, max_iter=100_000).fit(features, target)
    table = {"kind": "least_squares", "data": (features, target), "l1": 1.0, "intercept": True}
    result = distlangevin.run(config(table, steps=20_000, stop={"gradient_norm": 1e-11}))
    assert result.summary["status"] == "converged"
    np.testing.assert_allclose(result.state, np.tile([*fit.coef_, fit.intercept_], (5, 1)), atol=1e-8, rtol=0)
    least = np.mean((fit.predict(features) - target) ** 2) / 2 + np.abs(fit.coef_).sum()
    for name in ("loss", "loss_at_mean"):
        assert result.summary["final"][name] == pytest.approx(least, 1e-11)


@pytest.mark.parametrize(
    "constraint", [{"kind": "box", "low": -0.3, "high": 0.3}, {"kind": "ball", "radius": 0.5}, "simplex"]
)
def test_constrained_runs_converge_from_outside_the_constraint(constraint):
    tables = {"steps": 2000, "stop": {"distance": 1e-26}, "record": {"gradient_norm": True}}
    result = distlangevin.run(config(LOGISTIC | {"constraint": constraint, "l1": 0.01}, **tables))
    assert result.summary["status"] == "converged"
    assert result.columns["suboptimality"].min() >= 0
    assert result.summary["final"]["suboptimality"] < 1e-24
    assert result.summary["final"]["gradient_norm"] < 1e-12


def test_rounding_in_the_mean_of_many_particles_on_the_simplex_is_no_error():
    table = {"kind": "quadratic", "matrix": np.eye(4), "vector": [0.5, 0.3, 0.25, -1], "constraint": "simplex"}
    result = distlangevin.run(config(table | {"heterogeneity": 0.3}, steps=600, graph=RING | {"nodes": 7}))
    assert result.columns["suboptimality"][-20:].max() < 1e-26


def test_an_estimators_memory_counts_against_the_hosts():
    table = {"kind": "least_squares", "data": (np.ones((10**6, 1)), np.ones(10**6)), "split": "shared"}
    huge = config(
        table | {"batch": 1, "estimator": "saga"}, graph={"kind": "empty", "nodes": 10**6}, dynamics={"step": 0.1}
    )
    with pytest.raises(distlangevin.InputError, match="GB"):
        distlangevin.run(huge)


def test_a_proximal_map_in_a_file_matches_the_built_in_one(tmp_path):
    (tmp_path / "lasso.py").write_text(
        "import numpy as np\n"
        "def prox(x, scale): return x - np.clip(x, -0.05 * scale, 0.05 * scale)\n"
        "def penalty(x): return 0.05 * np.abs(x).sum(axis=1)\n"
    )
    ours, theirs = (
        distlangevin.run(config(LOGISTIC | keys)) for keys in ({"l1": 0.05}, {"prox": tmp_path / "lasso.py"})
    )
    np.testing.assert_array_equal(theirs.state, ours.state)
    for name in ("loss", "loss_at_mean", "suboptimality", "distance"):
        np.testing.assert_allclose(theirs.columns[name], ours.columns[name], atol=1e-13)


@pytest.mark.thorough
def test_estimators_reach_the_optimum_where_plain_batches_stall(tmp_path):
    data = {"data": (sparse.csr_array(TRAINING[0]), TRAINING[1]), "test_data": TEST, "batch": 2, "split": "dirichlet"}
    configs = [config(LOGISTIC | data | {"estimator": name}, steps=3000) for name in (None, "saga", "svrg")]
    plain, *reduced = alone = [distlangevin.run(each) for each in configs]
    assert plain.columns["distance"].min() > 1e-4
    for result in reduced:
        np.testing.assert_allclose(result.state, np.tile(reference_optimum(), (5, 1)), atol=1e-12, rtol=0)
        assert result.summary["final"]["distance"] < 1e-26
    folders = [tmp_path / str(number) for number in range(3)]
    for each, folder in zip(configs, folders, strict=True):
        distlangevin.run(each | {"steps": 37}, folder)
    resumed = [(each, {"output": folder, "resume": True}) for each, folder in zip(configs, folders, strict=True)]
    for one, three in zip(alone * 2, run_on(3, configs + resumed, tmp_path), strict=True):
        np.testing.assert_array_equal(three.state, one.state)
        for name in ("suboptimality", "distance", "test_loss", "test_accuracy", "gradients"):
            np.testing.assert_allclose(three.columns[name], one.columns[name], rtol=1e-6, atol=1e-22)


@pytest.mark.parametrize(
    "objective", [{"kind": "quadratic", "dim": 3, "heterogeneity": 1.0}, {"kind": "zero", "dim": 3}]
)
@pytest.mark.parametrize("graph", [RING, {"kind": "one_peer_exponential", "nodes": 5}])
def test_predicted_errors_are_those_of_a_run(objective, graph):
    fixed = config(
        objective, graph=graph, dynamics={"kind": "dgd", "step": 0.01}, init=random.normal(size=(5, 3)), steps=20
    )
    run, predicted = distlangevin.run(fixed), distlangevin.predict(fixed)
    errors = {"suboptimality", "distance"} & set(run.columns)
    assert "distance" in errors
    for name in errors:
        np.testing.assert_allclose(predicted.columns[name], run.columns[name], rtol=1e-8)


def test_noisy_averaging_is_predicted_to_wander_from_the_mean_of_a_random_start():
    noisy = {
        "steps": 50,
        "graph": RING,
        "objective": {"kind": "zero", "dim": 3},
        "dynamics": {"step": 0.1, "sigma": 0.5},
        "init": {"mean": 2.0},
    }
    columns = distlangevin.predict(noisy).columns
    wandered = 3 * 0.5**2 * columns["time"] / 5  # the mean of five particles is a Brownian motion
    np.testing.assert_allclose(columns["distance"], columns["consensus_error"] + wandered, rtol=1e-10)
