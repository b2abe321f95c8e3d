"""Optima, rates and rounds, against reference values and closed forms."""

import json

import numpy as np
import pytest
from support.jobs import bare_run

import distlangevin

ONE = {"kind": "empty", "nodes": 1}


def logistic(shared, table, split="contiguous", **tables):
    graph = {"kind": "file", "path": shared / "data/graphs/Geant2012.graphml"}
    objective = {"kind": "logistic", "data": shared / "data/tables" / table, "l2": 0.01, "split": split}
    optimum = json.loads((shared / "data/truth.json").read_text())["tables"][table]["logistic"]
    return bare_run({"graph": graph, "objective": objective, "record": {"every": 100}} | tables), optimum


@pytest.mark.thorough
@pytest.mark.parametrize("kind", ["gradient_tracking", "extra", "nids"])
@pytest.mark.parametrize("split", ["contiguous", "by_label"])
@pytest.mark.parametrize("table", ["heart_scale", "agaricus.txt.train", "a9a"])
def test_exact_methods_reach_the_optimum_with_the_automatic_step(shared, table, split, kind):
    stop = {"gradient_norm": 1e-7, "consensus_error": 1e-14}
    result, optimum = logistic(shared, table, split, steps=40_000, dynamics={"kind": kind}, stop=stop)
    assert result.summary["status"] == "converged"
    assert abs(result.summary["final"]["loss_at_mean"] - optimum["objective"]) < 1e-9
    assert np.abs(result.state - optimum["x"]).max() < 2e-5  # the gradient's limit over l2


def test_dgd_stalls_at_a_bias_that_shrinks_with_the_step(shared):
    biases = []
    for step in (0.2, 0.05, 0.0125):
        result, optimum = logistic(
            shared, "heart_scale", "by_label", steps=int(1000 / step), dynamics={"kind": "dgd", "step": step}
        )
        assert result.columns["loss_at_mean"][-1] == pytest.approx(result.columns["loss_at_mean"][-5], abs=1e-9)
        biases.append(np.linalg.norm(result.state - optimum["x"]) / np.sqrt(40))
    assert biases[0] > 2 * biases[1] > 4 * biases[2] > 1e-3


def rate(objective, dynamics, duration, graph=ONE, **keywords):
    """Of the gradient's norm, per unit of time, over the second half of a run."""
    steps = round(duration / dynamics["step"])
    config = {"steps": steps, "graph": graph, "objective": objective, "dynamics": dynamics}
    result = distlangevin.run(config | {"record": {"every": steps // 400, "gradient_norm": True}}, **keywords)
    return -np.polyfit(result.columns["time"][200:], np.log(result.columns["gradient_norm"][200:]), 1)[0]


def bowl(*curvatures):
    return {"kind": "quadratic", "matrix": np.diag(np.sqrt(np.array(curvatures) / 2))}


def test_heavy_ball_has_the_root_of_gradient_flows_rate():
    assert rate(bowl(0.01, 1.0), {"step": 0.01}, 2000) == pytest.approx(0.01, rel=0.01)
    assert rate(bowl(0.01, 1.0), {"kind": "heavy_ball", "step": 0.01}, 2000) == pytest.approx(0.1, rel=0.02)


def test_descent_ascent_converges_without_curvature_in_x():
    P, R = np.array([[1.0, 0.5], [0.0, 0.8]]), np.diag([1.0, 0.3])
    alpha = np.linalg.eigvals(np.block([[0 * R, P], [-P.T, R]])).real.min()
    assert rate({"kind": "saddle", "P": P, "R": R}, {"step": 0.001}, 400) == pytest.approx(alpha, rel=0.01)

    def value(z, ids):
        return np.sum(z[:, :2] @ P * z[:, 2:] - z[:, 2:] @ R * z[:, 2:] / 2, axis=1)

    def gradient(z, ids):
        return np.hstack([z[:, 2:] @ P.T, z[:, :2] @ P - z[:, 2:] @ R])

    config = {"steps": 200, "graph": {"kind": "ring", "nodes": 3}, "dynamics": {"step": 0.05}}
    ours = distlangevin.run(config | {"objective": {"kind": "saddle", "P": P, "R": R}})
    theirs = distlangevin.run(config | {"objective": {"dim": 4, "maximize": 2}}, value=value, gradient=gradient)
    np.testing.assert_allclose(ours.state, theirs.state, atol=1e-12)
    np.testing.assert_allclose(ours.columns["loss"], theirs.columns["loss"], atol=1e-12)


def test_the_optimal_rotation_gives_the_mean_curvature():
    dynamics = {"kind": "nonreversible", "J": "optimal", "step": 0.0005}
    assert rate(bowl(1.0, 0.1, 0.01), dynamics, 400) == pytest.approx(0.37, rel=0.01)


ROUNDS = {
    "metropolis": (243, 3762, 57026),
    "best_constant": (170, 2546, 39164),
    "critical": (39, 168, 647),
    "overdamped_ball": (70, 1296, 19792),
    "chebyshev": (36, 145, 579),
}
WEIGHTS = {"best_constant": "best_constant", "critical": "unit", "overdamped_ball": "unit"}
METHODS = {
    "critical": {"kind": "heavy_ball", "step": 0.9},
    "overdamped_ball": {"kind": "heavy_ball", "step": 0.9, "friction": 1.0},
    "chebyshev": {"kind": "chebyshev"},
}


@pytest.mark.thorough
@pytest.mark.parametrize("method", ROUNDS)
def test_rounds_on_rings(method):
    for nodes, published in zip((16, 64, 256), ROUNDS[method], strict=True):
        graph = {
            "kind": "ring",
            "nodes": nodes,
            "weights": WEIGHTS.get(method, "metropolis"),
        }
        config = {"steps": 10**6, "graph": graph, "dynamics": METHODS.get(method, {"kind": "dgd"})}
        rounds = []
        for start in np.random.default_rng(nodes).normal(size=(20, nodes)):
            limits = {
                "stop": {"consensus_error": 1e-12 * start.var()},
                "record": {"every": 1 + published // 200},
            }
            rounds.append(bare_run(config | limits | {"init": start}).summary["steps"])
        assert np.median(rounds) == pytest.approx(published, rel=0.15)


@pytest.mark.parametrize(
    "kind", ["overdamped", "heavy_ball", "dgd", "gradient_tracking", "extra", "nids", "nonreversible"]
)
def test_the_automatic_step_is_near_the_best_and_is_written_down(kind):
    config = {
        "steps": 100_000,
        "graph": {"kind": "ring", "nodes": 8},
        "objective": {"kind": "quadratic", "dim": 3, "condition": 4},
    }
    config |= {"stop": {"loss_at_mean": 1e-16, "consensus_error": 1e-16}, "record": {"every": 1}}
    automatic, best = distlangevin.run(config | {"dynamics": {"kind": kind}}), np.inf
    assert automatic.summary["status"] == "converged"
    for factor in np.geomspace(0.2, 3, 16):
        try:
            dynamics = {"kind": kind, "step": factor * automatic.config["dynamics"]["step"]}
            best = min(best, bare_run(config | {"dynamics": dynamics}).summary["steps"])
        except distlangevin.InputError:
            break
    assert automatic.summary["steps"] <= 1.3 * best < np.inf


def test_schedules_scale_the_step_the_noise_and_the_clock():
    k = np.arange(50)
    steps, sigmas = 0.1 * (1 + k / 10) ** -0.7, np.interp(k, [10, 30], [1.0, 0.0])
    dynamics = {"step": 0.1, "sigma": 1.0, "step_schedule": {"scale": 10, "exponent": 0.7}}
    dynamics["sigma_schedule"] = {"decay": "linear", "at": [10, 30], "factors": [1, 0]}
    config = {
        "steps": 50,
        "graph": {"kind": "empty", "nodes": 40_000},
        "objective": bowl(1.0),
        "dynamics": dynamics,
    }
    result, variance = distlangevin.run(config, init=np.ones(40_000)), 0.0
    for h, sigma in zip(steps, sigmas, strict=True):
        variance = (1 - h) ** 2 * variance + sigma**2 * h
    np.testing.assert_allclose(result.columns["time"][1:], steps.cumsum()[9::10])
    assert abs(result.state.mean() - np.prod(1 - steps)) < 5 * np.sqrt(variance / 40_000)
    assert result.state.var() == pytest.approx(variance, rel=5 * np.sqrt(2 / 40_000))
