"""Ways to send less: what they compute, and what they really save."""

import numpy as np
import pytest
from support import cases, textbook
from support.jobs import run_on

import distlangevin

COMPRESSORS = ["top_k", "random_k", "quantize", "float32"]
LAPLACIAN = textbook.laplacian(textbook.metropolis(cases.GRAPH))


def averaging(saver, dim, steps, graph=None):
    start = np.arange(1.0, 9.0)[:, None] + np.arange(dim)
    graph, objective = graph or {"kind": "ring", "nodes": 8}, {"kind": "zero", "dim": dim}
    return {
        "steps": steps,
        "graph": graph,
        "objective": objective,
        "dynamics": {"kind": "dgd"},
        "init": start,
        "communication": saver,
    }


@pytest.mark.parametrize("dim", [1, 50])
@pytest.mark.parametrize(
    "saver",
    [{"drop": 0.1}, {"drop": 0.1, "burst": 20}, {"every": 5}, {"threshold": 1.0, "threshold_decay": 0.98}]
    + [{"compression": name} for name in COMPRESSORS],
    ids=str,
)
def test_averaging_finds_the_mean(saver, dim):
    state = distlangevin.run(averaging(saver, dim, 5000)).state
    assert np.abs(state - (4.5 + np.arange(dim))).max() < 1e-9


def top_two(change):
    kept = np.zeros_like(change)
    largest = np.argsort(-np.abs(change), axis=1, kind="stable")[:, :2]
    np.put_along_axis(kept, largest, np.take_along_axis(change, largest, 1).astype(np.float32), 1)
    return kept


def three_bits(change):
    spacing = (np.abs(change).max(axis=1, keepdims=True) / 3).astype(np.float32).astype(float)
    return spacing * np.rint(change / spacing)


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("top_k", top_two),
        ("quantize", three_bits),
        ("float32", lambda change: change.astype(np.float32)),
        ("threshold", lambda change: change * (np.linalg.norm(change, axis=1, keepdims=True) > 0.05)),
    ],
)
def test_error_feedback_agrees_with_dense_choco(name, compress):
    result = distlangevin.run(cases.rule_case("euler", communication=cases.SAVERS[name] | {"gain": 0.7}))
    x, public, z, pairs = cases.START, 0 * cases.START, textbook.kicks(7, cases.START.shape), 0
    for k in range(25):
        sent = compress(x - public)
        public, pairs = (
            public + sent,
            pairs + sum(cases.GRAPH.degree[i] for i in np.flatnonzero(sent.any(axis=1))),
        )
        x = x - 0.05 * (cases.shard_gradients(x) + 0.7 * LAPLACIAN @ public) + 0.3 * np.sqrt(0.05) * z(k)
    np.testing.assert_allclose(result.state, x, atol=1e-12)
    assert result.summary["final"]["edge_messages"] == pairs


def test_particles_move_uncoupled_between_exchanges():
    x, z = cases.START, textbook.kicks(7, cases.START.shape)
    for k in range(25):
        x = x - (k % 3 == 0) * LAPLACIAN @ x - 0.05 * cases.shard_gradients(x) + 0.3 * np.sqrt(0.05) * z(k)
    np.testing.assert_allclose(
        distlangevin.run(cases.rule_case("dgd", communication={"every": 3})).state, x, atol=1e-12
    )


@pytest.mark.parametrize("burst", [1, 10])
def test_links_fail_as_often_and_as_long_as_asked(burst):
    config = {
        "steps": 40_000,
        "graph": cases.GRAPHS["pair"],
        "record": {"every": 1},
        "communication": {"drop": 0.3, "burst": burst},
    }
    pairs = np.diff(distlangevin.run(config).columns["edge_messages"])
    assert set(pairs) == {0, 2}
    assert np.mean(pairs == 0) == pytest.approx(0.3, abs=5 * np.sqrt(0.21 * burst / 40_000))
    assert np.mean(np.diff(pairs) != 0) == pytest.approx(2 * 0.21 / burst, rel=0.1)


@pytest.mark.parametrize("kind", ["gradient_tracking", "extra", "nids"])
@pytest.mark.parametrize("compression", COMPRESSORS)
def test_exact_methods_stay_exact_under_compression(kind, compression):
    tables = {"steps": 20_000, "dynamics": {"kind": kind}, "communication": {"compression": compression}}
    rows = len(cases.TARGETS)
    optimum = np.linalg.solve(
        cases.FEATURES.T @ cases.FEATURES / rows + 0.1 * np.eye(3), cases.TARGETS @ cases.FEATURES / rows
    )
    assert np.abs(distlangevin.run(cases.rule_case(kind) | tables).state - optimum).max() < 1e-9


@pytest.mark.thorough
def test_payloads_are_really_packed(optional_shim, tmp_path):
    bytes_per_state = [
        ({}, 400),
        ({"compression": "float32"}, 200),
        ({"compression": "top_k"}, 5 * 4 + 4),  # five values, and five indices of six bits
        ({"compression": "random_k"}, 5 * 4),
        ({"compression": "quantize"}, 4 + 25),
        ({"threshold": 0.5}, 4 + 400),
        ({"every": 4}, 400),
        ({"drop": 0.5}, 400),
    ]
    results = run_on(2, [averaging(saver, 50, 100) for saver, _ in bytes_per_state], tmp_path, optional_shim)
    states = [result.summary["final"]["halo_states"] for result in results]
    assert [r.summary["final"]["mpi_bytes"] for r in results] == [
        n * size for n, (_, size) in zip(states, bytes_per_state, strict=True)
    ]
    assert states[:5] == [400] * 5
    assert states[5] < 300
    assert states[6] == 100
    assert 140 < states[7] < 260


@pytest.mark.parametrize(("dim", "k"), [(12, 1), (12, 5), (12, 12), (90, 30)])
def test_top_k_takes_the_first_of_equal_changes(dim, k):
    x = np.random.default_rng(k).integers(-3, 4, (2, dim)).astype(float)
    graph, saver = {"kind": "path", "nodes": 2, "weights": "unit", "strength": 0.25}, {"compression": "top_k", "k": k}
    config = {"steps": 1, "graph": graph, "objective": {"kind": "zero", "dim": dim}}
    config |= {"dynamics": {"kind": "dgd", "step": 1.0}, "communication": saver | {"gain": 1.0}}
    state = distlangevin.run(config, init=x).state
    public = x * (np.argsort(np.argsort(-np.abs(x), axis=1, kind="stable"), axis=1) < k)
    assert np.array_equal(state, x - 0.25 * (public - public[::-1]))
