"""States in float32, and states so long that they are cut along their coordinates."""

from unittest.mock import Mock

import numpy as np
import pytest
from support import cases, textbook
from support.jobs import run_on

import distlangevin
from distlangevin.engine.link import stored

LONG = 2500  # not a multiple of any vector's or segment's length
SINGLE = {
    name: config | {"dtype": "float32"}
    for name, config in {
        "euler": cases.rule_case("euler", record={"energy": True}),
        "tracking": cases.saver_case("quantize"),
        "push": cases.rule_case("dgd", dynamics={"kind": "push_diging", "step": 0.05}, communication={"drop": 0.3}),
        "radius": cases.graph_case("radius"),
    }.items()
}


def long_case(graph, **tables):
    objective = {
        "kind": "python",
        "dim": LONG,
        "value": lambda x, _: np.sum(x**2, axis=1) / 2,
        "gradient": lambda x, _: x,
    }
    start = np.random.default_rng(1).normal(size=(cases.NODES, LONG))
    keys = {"seed": 7, "steps": 6, "graph": graph, "objective": objective, "init": start}
    return keys | {"dynamics": {"kind": "dgd", "step": 0.05, "sigma": 0.3}} | tables


LONG_CASES = {
    "stored": long_case(cases.GRAPH),
    "complete": long_case({"kind": "mean_field", "nodes": cases.NODES, "strength": 0.5}),
    "top_k": long_case(cases.GRAPH, communication={"compression": "top_k", "k": 40, "gain": 0.5}),
}


@pytest.fixture(scope="module")
def alone():
    return {name: distlangevin.run(config) for name, config in (SINGLE | LONG_CASES).items()}


@pytest.mark.parametrize("name", SINGLE)
def test_float32_follows_float64_to_its_precision(name, alone):
    double = distlangevin.run(SINGLE[name] | {"dtype": "float64"})
    assert alone[name].state.dtype == np.float32
    np.testing.assert_allclose(alone[name].state, double.state, atol=2e-5)
    assert np.abs(alone[name].state - double.state).max() > 0
    if name in ("euler", "radius"):
        assert 2 * alone[name].summary["final"]["edge_bytes"] == double.summary["final"]["edge_bytes"]


def test_statistics_of_float32_states_are_summed_in_float64(alone):
    x = alone["euler"].state.astype(float)
    expected = np.mean(np.sum((x - x.mean(axis=0)) ** 2, axis=1))
    assert alone["euler"].summary["final"]["consensus_error"] == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("name", LONG_CASES)
def test_long_states_agree_with_the_dense_update(name, alone):
    x = LONG_CASES[name]["init"]
    adjacency = (
        textbook.metropolis(cases.GRAPH) if name != "complete" else np.full((len(x), len(x)), 0.5 / (len(x) - 1))
    )
    laplacian, z, public = textbook.laplacian(adjacency), textbook.kicks(7, x.shape), np.zeros_like(x)
    for k in range(6):
        pull = laplacian @ x
        if name == "top_k":
            change = x - public
            largest = np.abs(change) >= np.sort(np.abs(change), axis=1)[:, [-40]]
            public += np.where(largest, change, 0).astype(np.float32)
            pull = 0.5 * laplacian @ public
        x = x - pull - 0.05 * x + 0.3 * np.sqrt(0.05) * z(k)
    np.testing.assert_allclose(alone[name].state, x, atol=1e-12)


@pytest.mark.thorough
def test_ranks_and_a_resume_change_no_bit(alone, optional_shim, tmp_path):
    configs = SINGLE | LONG_CASES
    for name, result in zip(configs, run_on(3, configs.values(), tmp_path, optional_shim), strict=True):
        assert np.array_equal(result.state, alone[name].state), name
    for name in ("tracking", "push"):
        distlangevin.run(SINGLE[name] | {"steps": 11}, tmp_path / name)
        resumed = distlangevin.run(SINGLE[name], tmp_path / name, resume=True).state
        assert resumed.dtype == np.float32
        assert np.array_equal(resumed, alone[name].state)


def test_long_states_in_several_tiles_agree_with_the_dense_update():
    x = np.random.default_rng(2).normal(size=(70, LONG))
    state = distlangevin.run(long_case({"kind": "ring", "nodes": 70, "weights": "metropolis"}, init=x, steps=1)).state
    mixed = (x + np.roll(x, 1, axis=0) + np.roll(x, -1, axis=0)) / 3
    np.testing.assert_allclose(state, mixed - 0.05 * x + 0.3 * 0.05**0.5 * textbook.kicks(7, x.shape)(0), atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "shape", "interaction"),
    # A grid's weights and degrees differ along its sides. The torus has one degree, and runs shorter than a vector.
    [("grid", [23, 29], "linear"), ("grid", [23, 29], "kuramoto"), ("torus", [12, 7], "linear")],
)
def test_runs_of_lattice_rows_change_no_bit(kind, shape, interaction, monkeypatch):
    config = cases.graph_case("torus", graph={"kind": kind, "shape": shape}, interaction={"kind": interaction}, steps=3)
    monkeypatch.setattr(stored, "stencil_coupling", stencil := Mock(wraps=stored.stencil_coupling))
    state = distlangevin.run(config).state
    assert stencil.called
    monkeypatch.setattr(stored, "suits_stencil", lambda *_: False)
    assert np.array_equal(distlangevin.run(config).state, state)
