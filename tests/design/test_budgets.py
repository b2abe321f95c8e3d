import json
from itertools import product

import networkx as nx
import numpy as np
import pytest
from design.reference import (
    EIGHT_NODES,
    designed,
    lambda2,
    laplacian,
    parsed,
    rounds_to_agree,
    sdp_lambda2,
    sent,
    slem,
    static,
)

from distlangevin.design.goals import write_design
from distlangevin.errors import InputError
from distlangevin.files.graphs import graph_from_object, read_graph
from distlangevin.graphs.graph import Static
from distlangevin.graphs.partition import metis
from distlangevin.graphs.weights import metropolis

GRID = static(nx.grid_2d_graph(6, 6))
QUARTERS = np.add.outer(np.arange(6) // 3 * 2, np.arange(6) // 3).ravel()


def test_matchings_get_the_best_probabilities_and_weight(tmp_path):
    found = designed(parsed(EIGHT_NODES), goal="matchings", budget=2)
    write_design(found, tmp_path / "design.json")
    saved = json.loads((tmp_path / "design.json").read_text())
    chances, weight, layers = np.array(saved["probabilities"]), saved["weight"], []
    for pairs in saved["matchings"]:
        assert len(np.unique(pairs)) == 2 * len(pairs)
        network = nx.empty_graph(saved["nodes"])
        network.add_edges_from(pairs)
        layers.append(nx.to_numpy_array(network))
    assert chances.sum() <= 2 + 1e-12
    assert found.value == pytest.approx(weight * lambda2(np.tensordot(chances, layers, 1)))
    best = sdp_lambda2(np.zeros((8, 8)), list(map(laplacian, layers)), np.ones(len(layers)), 2, 1)
    assert found.value / weight == pytest.approx(best, rel=2e-4)
    assert found.bound / weight >= best - 1e-7

    def contraction(weight):
        mean_square = 0
        for on in product([0, 1], repeat=len(layers)):
            mixing = np.eye(8) - weight * laplacian(np.tensordot(on, layers, 1))
            mean_square += np.where(on, chances, 1 - chances).prod() * mixing @ mixing
        return np.linalg.eigvalsh(mean_square - 1 / 8)[-1]

    assert contraction(weight) < min(1, contraction(0.99 * weight), contraction(1.01 * weight))


def test_a_written_design_reads_back(tmp_path):
    found = designed(graph_from_object(nx.path_graph("cab")), goal="fastest_averaging")
    write_design(found, tmp_path / "design.graphml")
    again = read_graph(tmp_path / "design.graphml")
    assert list(again.names) == list("cab")
    assert slem(again) == pytest.approx(found.value)


@pytest.mark.parametrize(("cost", "budget"), [("messages", 6), ("bytes", 24 * 6), ("bytes", 24 * 13)])
def test_traffic_stays_within_its_budget(cost, budget):
    found = designed(GRID, QUARTERS, dim=3, cost=cost, budget=budget)
    messages, states = sent(found.graph, QUARTERS)
    spent = messages if cost == "messages" else 24 * states
    assert 0.9 * budget <= spent <= budget
    assert f"sends {spent} {cost}" in found.notes[0]
    assert found.bound <= designed(GRID).value < found.value < 1
    assert found.value == pytest.approx(slem(found.graph))
    assert (found.owners == QUARTERS).all()


def test_one_rank_keeps_every_edge():
    found = designed(GRID, np.zeros(36, int), cost="messages", move_nodes=True)
    assert found.value == designed(GRID).value


def test_moving_nodes_saves_messages_and_keeps_the_loads():
    fixed, moved = (designed(GRID, QUARTERS, cost="messages", budget=6, move_nodes=move) for move in (False, True))
    assert sent(moved.graph, moved.owners)[0] <= 6
    assert moved.value < fixed.value
    assert np.bincount(moved.owners).tolist() == [9] * 4


@pytest.mark.thorough
@pytest.mark.parametrize(("goal", "move"), [("fastest_averaging", False), ("fastest_mixing", True)])
def test_a_design_for_cogentco_halves_the_messages(shared, goal, move):
    graph = read_graph(shared / "data/graphs/Cogentco.graphml")
    owners = metis(graph.adjacency, 4)
    found = designed(graph, owners, goal=goal, cost="messages", move_nodes=move, tolerance=0.05)
    standard = sent(graph, owners)[0] * rounds_to_agree(metropolis(graph))
    messages = sent(found.graph, found.owners)[0]
    assert messages * rounds_to_agree(found.graph) <= standard / 2
    assert messages * rounds_to_agree(found.graph, chebyshev=True) <= standard / 20


@pytest.mark.parametrize(
    ("graph", "keys", "fix"),
    [
        (GRID, {"goal": "add_edges"}, "Set design.budget"),
        (GRID, {"goal": "add_edges", "budget": 1.5}, "whole number"),
        (GRID, {"goal": "add_edges", "budget": 571}, "can take 570"),
        (GRID, {"goal": "sparsify", "budget": 34}, "from 35 to 60"),
        (GRID, {"budget": 3}, "nothing to count"),
        (GRID, {"ranks": 4}, "no effect"),
        (GRID, {"goal": "sparsify", "cost": "bytes"}, "fastest_mixing"),
        (GRID, {"goal": "connectivity", "cost": "given"}, "no weights"),
        (GRID, {"cost": "messages"}, "design.ranks"),
        (GRID, {"cost": "messages", "budget": 4, "owners": QUARTERS}, "sends 6 messages"),
        (
            Static(parsed("0-1 1-2").adjacency * 1e-20 + GRID.adjacency[[0, 1, 9]][:, [0, 1, 9]]),
            {"goal": "sparsify", "budget": 2},
            "rounding",
        ),
        (parsed("0-1 2-3"), {}, "largest"),
        (Static(GRID.adjacency, directed=True), {}, "undirected"),
        (Static(-GRID.adjacency, weighted=True), {"goal": "sparsify", "budget": 40}, "positive"),
        (Static(GRID.adjacency[:1, :1]), {}, "single node"),
    ],
)
def test_bad_input_names_the_fix(graph, keys, fix):
    with pytest.raises(InputError, match=fix):
        designed(graph, **keys)


@pytest.mark.parametrize(
    ("goal", "budget", "value"),
    [
        ("fastest_mixing", None, 0),
        ("fastest_averaging", None, 0),
        ("connectivity", 3, 6),
        ("sparsify", 1, 2),
        ("matchings", 5, 1),
    ],
)
def test_two_nodes(goal, budget, value):
    assert designed(parsed("0-1"), goal=goal, budget=budget).value == pytest.approx(value, abs=1e-4)
