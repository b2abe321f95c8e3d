"""Radius graphs against the all-pairs definition, and schedules against products of matrices."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform
from support import cases, textbook
from support.jobs import run_on

import distlangevin
from distlangevin.config.document import read
from distlangevin.graphs.schedule import active_layers

random = np.random.default_rng(2)
LATTICE = np.indices((7, 7)).reshape(2, -1).T * 1.0  # distances of exactly 1, 2 and, as 3-4-5, 5
CLOUDS = {
    "on-the-radii": (LATTICE, [1.0, 2.0, 5.0], [0.5, 0.0, 0.25], "none", 0.0),
    "coincident": (random.normal(size=(6, 2)).repeat(7, axis=0), [0.5, 1.0], [1.0, 10.0], "row", 0.0),
    "collapsed": (np.full((30, 2), 0.3), [0.7, 1.0], [1.0, 10.0], "nodes", 0.0),
    "collapsing": (random.random((30, 2)), [0.7, 1.0], [20.0, 30.0], "nodes", 0.01),
    "scattered": (
        random.normal(size=(12, 1, 2)).repeat(5, 1).reshape(-1, 2).round(1) * 1e4 + random.normal(size=(60, 2)),
        [1.5],
        [1.0],
        "none",
        0.3,
    ),
    "line": (random.normal(size=(50, 1)) * 5, [0.3, 1.0], [2.0, 1.0], "row", 0.3),
    "space": (random.normal(size=(80, 3)) * 2, [1.0], [1.0], "none", 0.3),
    "seven-dimensions": (random.normal(size=(40, 7)), [2.0, 3.0], [1.0, 0.2], "none", 0.3),
}


def radius_config(x, radii, values, normalize, sigma, steps=12):
    graph = {"kind": "radius", "nodes": len(x), "radii": radii, "values": values, "normalize": normalize}
    record = {"every": 1, "diameter": True, "clusters": True}
    objective, dynamics = {"kind": "zero", "dim": x.shape[1]}, {"step": 0.03, "sigma": sigma}
    return {
        "steps": steps,
        "graph": graph,
        "objective": objective,
        "dynamics": dynamics,
        "init": x,
        "record": record,
    }


@pytest.mark.parametrize("ranks", [3, *(pytest.param(ranks, marks=pytest.mark.thorough) for ranks in (1, 2, 5))])
def test_radius_graphs_match_all_pairs(ranks, optional_shim, tmp_path):
    results = run_on(
        ranks,
        [radius_config(*cloud) for cloud in CLOUDS.values()],
        tmp_path,
        optional_shim if ranks > 1 else None,
    )
    for (name, (x, radii, values, normalize, sigma)), result in zip(CLOUDS.items(), results, strict=True):
        pairs, z = [0], textbook.kicks(0, x.shape)
        for k in range(12):
            adjacency = textbook.all_pairs(x, radii, values, normalize)
            x = x - 0.03 * np.einsum("ij,ijd->id", adjacency, x[:, None] - x) + sigma * np.sqrt(0.03) * z(k)
            pairs.append(pairs[-1] + np.count_nonzero(adjacency))
        np.testing.assert_allclose(result.state, x, rtol=1e-12, atol=1e-12, err_msg=name)
        assert result.columns["edge_messages"].tolist() == pairs, name
        assert result.summary["final"]["diameter"] == pytest.approx(pdist(result.state).max(), rel=1e-14), name
        assert result.summary["final"]["clusters"] == connected_components(squareform(pdist(x)) <= radii[-1])[0], name


def test_clusters_that_are_apart_trade_boxes_but_no_states(tmp_path):
    x = random.normal(size=(40, 2)) + np.tile([[0, 0], [50, 0]], (20, 1))
    ledger = run_on(2, [radius_config(x, [1.0], [1.0], "none", 0.1)], tmp_path)[0].summary["ledger"]
    assert (ledger["halo"]["messages"], ledger["discovery"]["messages"], ledger["discovery"]["bytes"]) == (
        0,
        24,
        24 * 32,
    )


@pytest.mark.thorough
def test_regions_are_redrawn_as_particles_mix(optional_shim, tmp_path):
    config = radius_config(random.random((3000, 2)), [0.02], [1.0], "none", 0.3, steps=260) | {"record": {"every": 10}}
    folder = {"output": tmp_path / "halves"}
    whole, _, resumed = run_on(
        2, [config, (config | {"steps": 230}, folder), (config, folder | {"resume": True})], tmp_path
    )
    states = np.diff(whole.columns["halo_states"])
    assert states[21] < 0.7 * states[19]
    assert np.array_equal(whole.state, distlangevin.run(config).state)
    assert resumed.series.equals(whole.series)
    run_on(2, [config], tmp_path, optional_shim)


def test_the_diameter_can_stop_a_run():
    config = radius_config(*CLOUDS["collapsing"][:4], 0.0, steps=500) | {"stop": {"diameter": 1e-3, "clusters": 1}}
    result = distlangevin.run(config)
    assert result.summary["status"] == "consensus"
    assert result.columns["diameter"][-1] <= 1e-3 < result.columns["diameter"][-2]


@pytest.mark.thorough
def test_one_peer_averaging_is_exact_after_four_steps(tmp_path):
    config = {"steps": 4, "graph": {"kind": "one_peer_exponential", "nodes": 16}, "dynamics": {"kind": "dgd"}}
    result = run_on(4, [config | {"init": np.arange(16.0) ** 2, "record": {"every": 1}}], tmp_path)[0]
    assert np.all(result.state == 77.5)
    assert result.columns["consensus_error"][3] > 1
    assert result.columns["edge_messages"].tolist() == [0, 16, 32, 48, 64]


@pytest.mark.parametrize("name", ["cycle", "matchings", "one_peer"])
def test_schedules_apply_each_steps_own_graph(name):
    config = {"seed": 4, "steps": 30, "graph": cases.GRAPHS[name], "dynamics": {"kind": "dgd"}}
    graph = read(config).validated().graph.build(4)[0]
    start = x = random.normal(size=(graph.nodes, 1))
    pairs = 0
    for active in active_layers(graph, 4, 0, 30):
        adjacency = sum(layer.toarray() * on for layer, on in zip(graph.layers, active, strict=True))
        x, pairs = x - textbook.laplacian(adjacency) @ x, pairs + np.count_nonzero(adjacency)
    result = distlangevin.run(config, init=start)
    np.testing.assert_allclose(result.state, x, atol=1e-13)
    assert result.summary["final"]["edge_messages"] == pairs
