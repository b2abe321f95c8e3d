import json

import networkx as nx
import numpy as np
import pytest
from scipy.linalg import block_diag

import distlangevin
from distlangevin import cli
from distlangevin.design import generator
from distlangevin.errors import InputError

ROWS = 6  # of each shard


def unequal_shards(nodes, dim, seed):
    """Each shard sees some directions far better than others."""
    random = np.random.default_rng(seed)
    scales = np.exp(random.normal(size=(nodes, 1, dim)))
    shards = random.normal(size=(nodes, ROWS, dim)) * scales
    data = shards.reshape(-1, dim), random.normal(size=nodes * ROWS)
    return {"kind": "least_squares", "data": data}, shards.swapaxes(1, 2) @ shards / ROWS


def designed(graph, objective, path=None, **keys):
    config = {"graph": graph, "objective": objective, "design": {"goal": "generator_gap", **keys}}
    return distlangevin.design_graph(config, path)


def lowest(hessians, adjacency):
    laplacian = np.diag(adjacency.sum(axis=1)) - adjacency
    return np.linalg.eigvalsh(block_diag(*hessians) + np.kron(laplacian, np.eye(hessians.shape[1])))[0]


def semidefinite_optimum(graph, hessians, budget):
    cp = pytest.importorskip("cvxpy")
    ends = nx.incidence_matrix(graph, oriented=True).toarray().T
    prices = np.array([price for _, _, price in graph.edges(data="weight", default=1.0)])
    weights, gap = cp.Variable(len(ends), nonneg=True), cp.Variable()
    parts = [np.kron(np.outer(row, row), np.eye(hessians.shape[1])) for row in ends]
    drift = block_diag(*hessians) + sum(weights[k] * part for k, part in enumerate(parts))
    constraints = [drift >> gap * np.eye(drift.shape[0]), prices @ weights <= budget]
    return cp.Problem(cp.Maximize(gap), constraints).solve(solver="CLARABEL")


def priced_wheel():
    graph = nx.wheel_graph(6)
    nx.set_edge_attributes(graph, {edge: 1.0 + k % 4 for k, edge in enumerate(graph.edges)}, "weight")
    return graph


@pytest.mark.parametrize(
    ("graph", "dim", "keys"),
    [
        (nx.path_graph(5), 1, {"budget": 1.0}),
        (nx.cycle_graph(8), 3, {"budget": 2.0}),
        (nx.petersen_graph(), 2, {"budget": 0.1}),
        (nx.lollipop_graph(4, 3), 3, {"budget": 50.0}),
        (priced_wheel(), 3, {"budget": 4.0, "cost": "given"}),
    ],
)
def test_the_design_matches_a_semidefinite_program(graph, dim, keys):
    objective, hessians = unequal_shards(len(graph), dim, seed=len(graph))
    made, best = designed(graph, objective, **keys), semidefinite_optimum(graph, hessians, keys["budget"])
    adjacency, prices = made.design.graph.adjacency.toarray(), nx.to_numpy_array(graph)
    assert adjacency.min() >= 0 and not adjacency[prices == 0].any()
    assert (adjacency * prices).sum() / 2 == pytest.approx(keys["budget"])
    assert made.summary["value"] == pytest.approx(lowest(hessians, adjacency), rel=1e-9)
    assert made.summary["value"] == pytest.approx(best, rel=1e-4)
    assert best * (1 - 1e-6) <= made.summary["bound"] <= best * (1 + 1e-3)
    equal = (prices > 0) * keys["budget"] / (prices.sum() / 2)
    assert made.summary["equal_weights"] == pytest.approx(lowest(hessians, equal), rel=1e-9)


def test_the_lowest_modes_alone_give_the_same_design(monkeypatch):
    graph, (objective, _) = nx.cycle_graph(12), unequal_shards(12, 3, seed=1)
    best = designed(graph, objective, budget=3.0).summary
    monkeypatch.setattr(generator, "DENSE_SIZE", 0)
    found = designed(graph, objective, budget=3.0).summary
    assert 0.99 * best["bound"] <= found["value"] <= best["bound"]
    assert best["value"] <= found["bound"] <= 1.02 * best["value"]


def test_a_run_confirms_the_gain_over_equal_weights(tmp_path):
    graph, (objective, _) = nx.cycle_graph(8), unequal_shards(8, 3, seed=8)
    objective["data"] = objective["data"][0], np.zeros(8 * ROWS)  # so that the fixed point is 0 on every graph
    made, step = designed(graph, objective, tmp_path / "designed.graphml", budget=2.0), 0.002

    def rate(table):
        """The distance is a square, so it falls at twice the rate. The design's slowest modes tie."""
        config = {"steps": 60_000, "graph": table, "objective": objective, "dynamics": {"step": step}}
        series = distlangevin.run(config | {"record": {"every": 30_000, "distance": True, "probe": False}}).series
        _, middle, last = series["distance"]
        return np.log(middle / last) / (2 * 30_000 * step)

    equal = rate({"kind": "ring", "nodes": 8, "weights": "unit", "strength": 2.0 / 8})
    best = rate(made.tables["graph"])
    assert equal == pytest.approx(made.summary["equal_weights"], rel=0.01)
    assert best == pytest.approx(made.summary["value"], rel=0.01)
    assert best > 1.2 * equal


def test_equal_hessians_give_one_gap_and_the_best_connected_weights():
    graph, objective = nx.barbell_graph(4, 1), {"kind": "quadratic", "eigenvalues": [0.5, 3.0], "heterogeneity": 1.0}
    made = designed(graph, objective)
    connected = distlangevin.design_graph(graph, set={"design.goal": "connectivity"})
    assert [made.summary[name] for name in ("value", "bound", "equal_weights")] == pytest.approx([0.5] * 3)
    assert made.summary["lambda2"] == pytest.approx(connected.summary["value"])
    assert "every graph" in made.summary["notes"][0]


def test_local_curvature_is_not_called_the_gap(capsys, tmp_path):
    config = tmp_path / "wells.toml"
    config.write_text('graph = {kind = "ring", nodes = 4}\nobjective.kind = "double_well"\ninit.mean = 1.0')
    command = ["design", str(config), "--set", "design.goal=generator_gap", "-o", str(tmp_path / "a.csv")]
    assert cli.main([*command, "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["measure"] == "local_curvature" and summary["value"] == pytest.approx(8, rel=1e-5)
    assert cli.main([*command, "--overwrite"]) == 0
    assert "no design has its local_curvature above this" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("objective", "cause"),
    [
        ({"kind": "zero"}, r"needs a config with an \[objective\]"),
        ({"kind": "quadratic", "matrix": [[1.0, 1.0]]}, "flat in some direction"),
        ({"kind": "quadratic", "dim": 2, "l1": 0.1}, "no l1"),
    ],
)
def test_objectives_with_no_gap_to_design_are_refused(objective, cause):
    with pytest.raises(InputError, match=cause):
        designed(nx.path_graph(3), objective)
