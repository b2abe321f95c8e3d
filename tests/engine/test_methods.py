"""The methods that papers compare against: their published costs, and the optimum that each must reach."""

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import lsq_linear
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso
from support import cases, combinations

import distlangevin
from distlangevin.noise import shared_uniforms

SMOOTHNESS = 1.63  # the largest of heart_scale's shards
DIRECTED = combinations.directed(40, 7).table
NEW_RULES = ["dsgd", "all_reduce", "proxskip", "opapc", "admm", "push_sum", "push_diging", "push_pull"]
BIASED = "dsgd", "push_sum"


def heart_scale(shared, dynamics, graph=None, l1=0.0):
    """The reference counts come from NumPy versions of the methods, on this problem."""
    table = {"kind": "logistic", "data": shared / "data/tables/heart_scale", "l2": 0.01, "split": "by_label", "l1": l1}
    config = {
        "steps": 8000,
        "graph": graph or {"kind": "file", "path": shared / "data/graphs/Geant2012.graphml"},
        "objective": table,
        "dynamics": dynamics,
        "init": {"kind": "zeros"},
        "record": {"every": 1, "probe": False},
        "stop": {"distance": 1e-16},
    }
    result = distlangevin.run(config)
    assert result.summary["status"] == "converged"
    return result


@pytest.mark.parametrize(
    ("dynamics", "tables", "rounds", "gradients"),
    [
        ({"kind": "nids", "step": 1.8 / SMOOTHNESS}, {}, 1035, 1035),
        ({"kind": "nids", "step": 1.5}, {}, 882, 882),
        ({"kind": "nids", "step": 1.8 / SMOOTHNESS}, {"l1": 0.02}, 771, 771),
        ({"kind": "gradient_tracking", "step": 0.2}, {}, 4963, 4963),
        ({"kind": "proxskip", "step": 1 / SMOOTHNESS}, {}, 960, 1650),
        ({"kind": "admm", "step": 1 / SMOOTHNESS, "penalty": 0.1}, {}, 2280, 2280),
        ({"kind": "opapc", "step": 1 / SMOOTHNESS}, {}, 3066, 438),
        ({"kind": "push_diging", "step": 0.2}, {"graph": DIRECTED}, 5076, 5076),
        ({"kind": "push_pull", "step": 0.2}, {"graph": DIRECTED}, 4485, 4485),
    ],
    ids=lambda value: value.get("kind", "") if isinstance(value, dict) else None,
)
def test_rounds_and_gradients_are_the_reference_counts(shared, dynamics, tables, rounds, gradients):
    final = heart_scale(shared, dynamics, **tables).summary["final"]
    margin = 0.25 if dynamics["kind"] == "proxskip" else 0.05
    assert (final["rounds"], final["gradients"]) == pytest.approx((rounds, gradients), rel=margin)


def ring_run(kind):
    result = distlangevin.run(
        cases.rule_case("dgd", dynamics={"kind": kind}, graph={"kind": "ring", "nodes": cases.NODES}, steps=200)
        | {"record": {"every": 1}}
    )
    assert np.array_equal(result.columns["gradients"], result.columns["step"])
    assert np.array_equal(result.columns["edge_bytes"], result.columns["rounds"] * 2 * cases.NODES * 8 * cases.DIM)
    return result


def test_proxskip_pays_only_when_its_coin_says_so():
    result = ring_run("proxskip")
    heads = shared_uniforms(7, np.arange(200), 0) < result.config["dynamics"]["probability"]
    assert 0 < heads.sum() < 200
    assert np.array_equal(np.diff(result.columns["rounds"]), heads)


def test_opapc_pays_for_the_root_of_the_condition_number_in_rounds():
    low, high = 1 - np.cos(2 * np.pi * np.array([1, cases.NODES // 2]) / cases.NODES)
    assert set(np.diff(ring_run("opapc").columns["rounds"])) == {int(np.sqrt(high / low))}


@pytest.mark.parametrize(("burst", "steps"), [(1, 1000), (10, 5000), (100, 20_000)])
def test_push_sum_finds_the_mean_when_links_lose_messages_one_way(burst, steps):
    start = np.random.default_rng(0).normal(size=(40, cases.DIM))
    tables = {"graph": DIRECTED, "objective": {"kind": "zero", "dim": cases.DIM}, "init": start, "steps": steps}
    result = distlangevin.run(
        tables | {"dynamics": {"kind": "push_sum"}, "communication": {"drop": 0.3, "burst": burst}}
    )
    assert np.abs(result.state - start.mean(axis=0)).max() < 1e-14
    assert result.columns["edge_messages"][-1] == pytest.approx(0.7 * steps * len(DIRECTED["edges"]), rel=0.03)


def least_squares_optimum():
    rows = len(cases.TARGETS)
    hessian = cases.FEATURES.T @ cases.FEATURES / rows + 0.1 * np.eye(cases.DIM)
    return np.linalg.solve(hessian, cases.TARGETS @ cases.FEATURES / rows)


@pytest.mark.parametrize("graph", ["directed", "directed_cycle"])
@pytest.mark.parametrize("kind", ["push_diging", "push_pull"])
def test_push_rules_stay_exact_when_links_lose_messages_one_way(kind, graph):
    tables = {"dynamics": {"kind": kind}, "graph": combinations.GRAPHS[graph].table, "communication": {"drop": 0.3}}
    result = distlangevin.run(cases.rule_case("dgd", steps=20_000, stop={"distance": 1e-22}, **tables))
    assert np.abs(result.state - least_squares_optimum()).max() < 1e-10


def test_push_diging_reaches_the_optimum_on_a_real_directed_network(shared):
    path = shared / "data/graphs/email-Eu-core.txt"
    random = np.random.default_rng(0)
    features, targets = random.normal(size=(803 * 5, cases.DIM)), random.normal(size=803 * 5)
    config = {
        "steps": 50_000,
        "graph": {"kind": "file", "path": path, "directed": True, "component": "largest"},
        "objective": {"kind": "least_squares", "data": (features, targets)},
        "dynamics": {"kind": "push_diging"},
        "stop": {"distance": 1e-20},
    }
    result = distlangevin.run(config)
    assert len(result.state) == 803
    assert np.abs(result.state - np.linalg.lstsq(features, targets)[0]).max() < 1e-8


@pytest.fixture(scope="module")
def diabetes():
    features, target = load_diabetes(return_X_y=True)
    return features / features.std(axis=0), (target - target.mean()) / target.std()


def regularised(name, features, target):
    """The keys of a penalty or a constraint, and the solution by another library."""
    if name == "lasso":
        return {"l1": 0.02}, Lasso(0.02, fit_intercept=False, tol=1e-15, max_iter=100_000).fit(features, target).coef_
    if name == "box":
        fit = lsq_linear(features, target, bounds=(-0.1, 0.2), method="bvls", tol=1e-15)
        return {"constraint": {"kind": "box", "low": -0.1, "high": 0.2}}, fit.x
    cvxpy = pytest.importorskip("cvxpy")
    x = cvxpy.Variable(features.shape[1], nonneg=True)
    problem = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(features @ x - target)), [cvxpy.sum(x) == 1])
    problem.solve(solver="OSQP", eps_abs=1e-12, eps_rel=1e-12)
    return {"constraint": "simplex"}, x.value


@pytest.mark.parametrize("kind", ["dgd", "overdamped", "extra", "nids", "proxskip", "admm"])
@pytest.mark.parametrize("name", ["lasso", "box", "simplex"])
def test_proximal_rules_match_other_solvers(diabetes, name, kind):
    """DGD and gradient flow are biased where shards differ, so their particles share all the rows."""
    keys, expected = regularised(name, *diabetes)
    split = "shared" if kind in ("dgd", "overdamped") else "contiguous"
    objective = {"kind": "least_squares", "data": diabetes, "split": split} | keys
    tables = {"graph": nx.cycle_graph(6), "objective": objective, "dynamics": {"kind": kind}}
    result = distlangevin.run(tables | {"steps": 50_000, "stop": {"distance": 1e-20}})
    assert np.abs(result.state - expected).max() < 1e-8


@pytest.mark.parametrize("kind", NEW_RULES)
def test_the_automatic_step_leads_to_the_optimum_or_near_it(kind):
    result = distlangevin.run(cases.rule_case("dgd", dynamics={"kind": kind}, steps=3000))
    error = np.abs(result.state.mean(axis=0) - least_squares_optimum()).max()
    assert error < (0.1 if kind in BIASED else 1e-10)
    assert np.ptp(result.columns["distance"][-5:]) < 1e-12


@pytest.mark.parametrize("kind", NEW_RULES)
def test_a_run_with_automatic_keys_resumes_and_is_predicted(kind, tmp_path):
    config = cases.rule_case("dgd", dynamics={"kind": kind}, record={"probe": False})
    distlangevin.run(config | {"steps": 12}, tmp_path)
    whole = distlangevin.run(config)
    assert np.array_equal(distlangevin.run(config, tmp_path, resume=True).state, whole.state)
    np.testing.assert_allclose(distlangevin.predict(config).columns["distance"], whole.columns["distance"], atol=1e-13)


@pytest.mark.thorough
def test_compare_tunes_every_method():
    """Particles that share all rows have no bias, so every method can reach the tolerance."""
    config = cases.rule_case("dgd", steps=300)
    del config["dynamics"]
    config["objective"]["split"] = "shared"
    config["compare"] = {"methods": NEW_RULES, "error": "distance", "tolerance": 1e-10, "cost": "rounds", "trials": 1}
    rows = distlangevin.compare(config).methods
    assert {row["method"]: row["reached"] for row in rows} == dict.fromkeys(NEW_RULES, 1.0)
