import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from design.reference import (
    EIGHT_NODES,
    designed,
    edge_laplacians,
    lambda2,
    parsed,
    sdp_lambda2,
    sdp_slem,
    slem,
    static,
)

from distlangevin.design.edges import EdgeList
from distlangevin.design.modes import LaplacianModes
from distlangevin.design.rules import DESIGNED_WEIGHT_RULES
from distlangevin.files.graphs import read_graph
from distlangevin.graphs.graph import Static
from distlangevin.graphs.weights import WEIGHT_RULES

RULES = WEIGHT_RULES | DESIGNED_WEIGHT_RULES
NAMES = "max_degree", "hastings", "best_constant", "fastest_mixing", "fastest_averaging"
# Boyd, Diaconis and Xiao (2004), Table 1, and the 8-node example of CVX's graph Laplacian collection.
PUBLISHED = {
    "0-1 1-2 2-3": (0.70711, 0.70711, None, 0.70711, None),
    "0-1 1-2 1-3 2-3": (2 / 3, 2 / 3, None, 7 / 11, None),
    "0-1 0-3 0-4 1-2 2-3 2-4": (2 / 3, 2 / 3, None, 3 / 7, None),
    "0-1 0-2 1-3 2-3 0-4 1-4 2-4 3-4": (1 / 4, 7 / 12, None, 1 / 4, None),
    EIGHT_NODES: (0.7793, 0.7743, 0.7119, 0.6810, 0.6433),
}


@pytest.mark.parametrize("edges", PUBLISHED)
def test_published_values(edges):
    for name, expected in zip(NAMES, PUBLISHED[edges], strict=True):
        if expected is not None:
            assert slem(RULES[name](parsed(edges))) == pytest.approx(expected, abs=1e-4), name


@pytest.mark.parametrize("n", [4, 10, 30])
def test_closed_forms(n):
    c = np.cos(2 * np.pi / n)
    for network, expected in [
        (nx.path_graph(n), np.cos(np.pi / n)),
        (nx.star_graph(n - 1), (n - 2) / (n - 1)),
        (nx.cycle_graph(n), (1 + c) / (3 - c)),
        (nx.complete_graph(n), 0),
    ]:
        found = designed(static(network))
        assert found.bound - 1e-12 <= expected <= found.value + 1e-12
        assert found.value == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("goal", ["fastest_mixing", "fastest_averaging"])
@pytest.mark.parametrize("seed", range(3))
def test_the_sdp_optimum_lies_between_bound_and_value(goal, seed):
    graph = static(nx.connected_watts_strogatz_graph(14, 4, 0.5, seed=seed))
    best = sdp_slem(graph, signed=goal == "fastest_averaging")
    found, hasty = designed(graph, goal=goal), designed(graph, goal=goal, tolerance=0.9)
    assert found.value == pytest.approx(best, abs=1e-4)
    assert found.shortfall < 2e-3
    rivals = ["metropolis", "hastings", "max_degree"] + ["best_constant"] * (goal == "fastest_averaging")
    for answer in found, hasty:
        assert answer.bound <= best + 1e-7
        assert answer.value == pytest.approx(slem(answer.graph), abs=1e-12)
        assert answer.value <= min(slem(RULES[name](graph)) for name in rivals) + 1e-12
        if goal == "fastest_mixing":
            assert answer.graph.adjacency.data.min() > 0
            assert answer.graph.adjacency.sum(axis=1).max() <= 1 + 1e-12


def test_averaging_is_solved_where_the_gap_is_tiny():
    graph = static(nx.lollipop_graph(20, 40))
    found = designed(graph, goal="fastest_averaging")
    assert found.shortfall < 1e-3
    assert slem(found.graph) < designed(graph).bound


def test_connectivity_with_a_price_per_edge():
    links = parsed(EIGHT_NODES).adjacency
    prices = links * np.add.outer(np.arange(8.0), np.arange(8.0))
    found = designed(Static(prices.tocsr(), weighted=True), goal="connectivity", cost="given", budget=30)
    costs = prices.toarray()[np.nonzero(np.triu(links.toarray()))]
    best = sdp_lambda2(np.zeros((8, 8)), edge_laplacians(links.toarray()), costs, 30, 30)
    weights = found.graph.adjacency.toarray()
    assert (weights * prices.toarray()).sum() / 2 == pytest.approx(30)
    assert found.value == pytest.approx(lambda2(weights))
    assert found.value == pytest.approx(best, rel=2e-4)
    assert best <= found.bound + 1e-7


def test_connectivity_of_a_long_path():
    n = 500  # the best weights are a parabola, and give 12 / (n (n^2 - 1)) per unit of weight
    found = designed(static(nx.path_graph(n)), goal="connectivity", budget=1)
    assert found.value <= 12 / (n * (n**2 - 1)) * (1 + 1e-9) <= found.bound * (1 + 2e-9)
    assert found.shortfall <= 0.01


@pytest.mark.parametrize("network", [nx.grid_2d_graph(21, 23), nx.random_regular_graph(12, 800, seed=0)])
def test_sparse_modes_match_the_dense_ones(network):
    edges = EdgeList.of(static(network).adjacency)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(edges))
    values, vectors = LaplacianModes(edges)(weights)
    matrix = edges.dense_laplacian(weights)
    assert values == pytest.approx(np.linalg.eigvalsh(matrix)[1 : len(values) + 1])
    assert matrix @ vectors == pytest.approx(vectors * values, abs=1e-4)


@pytest.mark.thorough
def test_a_crowded_spectrum_does_not_stop_the_solver():
    found = designed(static(nx.star_graph(410)), goal="connectivity", tolerance=0.9)
    assert found.value == pytest.approx(1)
    assert found.bound >= 1


def test_averaging_past_the_dense_limit_keeps_a_true_bound():
    found = designed(static(nx.path_graph(1100)), goal="fastest_averaging")
    assert found.bound <= np.cos(np.pi / 1100)
    assert found.value == pytest.approx(np.cos(np.pi / 1100), abs=1e-7)
    assert "fastest mixing weights" in found.notes[0]


def test_the_power_grid_is_solved_with_proof(shared):
    found = designed(read_graph(shared / "data/graphs/bcspwr10.mtx"), tolerance=0.1)
    assert found.shortfall <= 0.1
    assert found.graph.adjacency.sum(axis=1).max() <= 1 + 1e-12


@pytest.mark.parametrize("name", DESIGNED_WEIGHT_RULES)
def test_rules_solve_each_component(name):
    network = nx.Graph([(0, 2), (1, 3), (3, 5), (5, 6)])
    network.add_node(4)
    weights = RULES[name](static(network)).adjacency
    assert weights[0, 2] == pytest.approx(0.5)
    assert slem(Static(weights[[1, 3, 5, 6]][:, [1, 3, 5, 6]])) == pytest.approx(0.5**0.5, abs=1e-4)
    assert RULES[name](Static(weights[[4]][:, [4]])).adjacency.nnz == 0


def test_the_rules_load_no_solver():
    code = "import sys, distlangevin.design.rules; print('distlangevin.design.solver' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60).strip() == "False"
