"""`op.average`, beyond what the conformance test asks of all_reduce."""

import networkx as nx
import numpy as np
import pytest
from support import cases, combinations, textbook
from support.combinations import Case
from support.jobs import run_on

import distlangevin
from distlangevin.graphs.graph import Static
from distlangevin.graphs.trees import spanning_trees

COSTS = "rounds", "edge_messages", "edge_bytes", "halo_states", "mpi_messages", "mpi_bytes"


def test_the_trees_are_breadth_first_in_order_of_the_particles_numbers():
    adjacency = combinations.directed(40, 7).adjacencies[0]
    hears = nx.DiGraph(adjacency)
    trees = spanning_trees(Static(nx.to_scipy_sparse_array(hears).astype(float), directed=True))
    for tree, graph in zip(trees, (hears, hears.reverse()), strict=True):
        edges = [(tree.parents[child], child) for child in tree.order[1:]]
        assert edges == list(nx.bfs_edges(graph, 0, sort_neighbors=sorted))
        assert dict(enumerate(tree.depths)) == nx.shortest_path_length(graph, 0)


def gossip_beside_a_mean():
    class GossipBesideAMean(distlangevin.Rule):
        vectors = ("x",)

        def advance(self, state, op):
            if op.step % 3 == 0:
                return state.replace(x=op.mix(state.x) - op.step_size * op.average(op.gradient(state.x)))
            return state.replace(x=op.mix(state.x) - op.step_size * op.gradient(state.x))

    return cases.rule_case("dgd", dynamics=GossipBesideAMean(step=0.05))


def test_a_rule_may_gossip_and_average_in_one_round():
    result, x = distlangevin.run(gossip_beside_a_mean()), cases.START
    for k in range(25):
        gradients = cases.shard_gradients(x)
        step = gradients.mean(axis=0) if k % 3 == 0 else gradients
        x = x - textbook.laplacian(textbook.metropolis(cases.GRAPH)) @ x - 0.05 * step
    np.testing.assert_allclose(result.state, x, rtol=0, atol=1e-13)
    assert result.columns["rounds"][-1] == 16 + 9 * 2 * nx.eccentricity(cases.GRAPH, 0)
    assert result.columns["edge_messages"][-1] == 25 * 2 * len(cases.GRAPH.edges) + 9 * 2 * (cases.NODES - 1)


@pytest.mark.thorough
def test_ranks_change_no_bit_and_predict_knows_their_messages(optional_shim, tmp_path):
    """Dealt at random, a path crosses between ranks at most depths. A pair leaves one rank empty."""
    np.save(tmp_path / "owners.npy", np.random.default_rng(0).integers(3, size=60))
    scattered = {"graph": {"kind": "path", "nodes": 60}, "partition": {"kind": "file", "path": tmp_path / "owners.npy"}}
    dynamics = {"kind": "all_reduce", "step": 0.01}
    configs = [
        gossip_beside_a_mean(),
        *(Case("all_reduce", "every", graph).config() for graph in ("complete", "directed")),
        *(cases.graph_case(graph, dynamics=dynamics) for graph in ("pair", "star", "torus")),
        cases.graph_case("pair", dynamics=dynamics, **scattered),
    ]
    for config, result in zip(configs, run_on(3, configs, tmp_path, optional_shim), strict=True):
        assert np.array_equal(result.state, distlangevin.run(config | {"partition": {"kind": "block"}}).state)
        predicted = distlangevin.predict(config, ranks=3)
        for name in COSTS:
            assert np.array_equal(predicted.columns[name], result.columns[name]), name
        assert sum(pair["bytes"] for pair in predicted.summary["traffic"]) == result.columns["mpi_bytes"][-1]


def test_a_deep_tree_gives_the_mean_to_every_particle():
    start = np.random.default_rng(0).normal(size=(50_000, cases.DIM))
    tables = {"graph": {"kind": "path", "nodes": len(start)}, "objective": {"kind": "zero", "dim": cases.DIM}}
    result = distlangevin.run({"steps": 1, "dynamics": {"kind": "all_reduce"}, "init": start} | tables)
    assert not np.ptp(result.state, axis=0).any()
    np.testing.assert_allclose(result.state[0], start.mean(axis=0), rtol=0, atol=1e-15)
    assert result.columns["rounds"][-1] == result.columns["edge_messages"][-1] == 2 * (len(start) - 1)


@pytest.mark.parametrize("graph", ["isolated", "empty"])
def test_a_graph_in_pieces_has_no_spanning_tree(graph):
    with pytest.raises(distlangevin.InputError, match="every particle must reach every other"):
        distlangevin.run(cases.graph_case(graph, dynamics={"kind": "all_reduce"}))
