from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from design.reference import (
    EIGHT_NODES,
    designed,
    edge_laplacians,
    lambda2,
    laplacian,
    parsed,
    sdp_lambda2,
    static,
)

from distlangevin.design import selection
from distlangevin.graphs.graph import Static


@pytest.mark.parametrize(("count", "best"), [(1, 1.606502), (2, 2.028781), (3, 2.438447)])
def test_the_best_added_edges_are_found(count, best):
    graph = parsed(EIGHT_NODES)
    found = designed(graph, goal="add_edges", budget=count)
    before, after = graph.adjacency.toarray(), found.graph.adjacency.toarray()
    assert sorted((after - before)[after != before]) == [1] * 2 * count
    assert (found.value, lambda2(after)) == pytest.approx((best, best), abs=1e-6)
    absent = edge_laplacians(1 - before)
    relaxed = sdp_lambda2(laplacian(before), absent, np.ones(len(absent)), count, 1)
    assert relaxed - 1e-7 <= found.bound <= relaxed * (1 + 2e-4)


@pytest.mark.parametrize("outer_nodes", [8, 5])
def test_the_bound_covers_candidates_that_were_never_listed(monkeypatch, outer_nodes):
    monkeypatch.setattr(selection, "ALL_PAIRS", 0)
    monkeypatch.setattr(selection, "OUTER_NODES", outer_nodes)
    assert designed(parsed(EIGHT_NODES), goal="add_edges", budget=1).bound >= 1.795115 - 1e-6


def test_added_edges_join_components():
    graph = static(nx.disjoint_union(nx.path_graph(3), nx.path_graph(3)))
    joined = designed(graph, goal="add_edges", budget=1).graph.adjacency
    assert joined[1, 4] == 1
    star = designed(Static(graph.adjacency[[0, 2, 3, 5]][:, [0, 2, 3, 5]]), goal="add_edges", budget=3)
    assert star.value == pytest.approx(1)


@pytest.mark.parametrize("count", [7, 9, 11, 13])
def test_sparsify_matches_exhaustive_search(count):
    weights = parsed(EIGHT_NODES).adjacency * np.add.outer(np.arange(8.0), np.arange(8.0))
    dense = weights.toarray()
    parts = [w * part for w, part in zip(dense[np.triu(dense) > 0], edge_laplacians(dense), strict=True)]
    best = max(np.linalg.eigvalsh(sum(kept))[1] for kept in combinations(parts, count))
    found = designed(Static(weights.tocsr(), weighted=True), goal="sparsify", budget=count)
    kept = found.graph.adjacency.toarray()
    assert np.count_nonzero(kept) == 2 * count
    assert (kept[kept != 0] == dense[kept != 0]).all()
    assert (found.value, lambda2(kept)) == pytest.approx((best, best))
    assert found.bound >= best - 1e-9


@pytest.mark.thorough
def test_a_long_path_is_closed_into_a_ring_or_better():
    found = designed(static(nx.path_graph(420)), goal="add_edges", budget=1, tolerance=0.3)
    assert found.value == pytest.approx(lambda2(found.graph.adjacency.toarray()))
    assert found.bound >= found.value >= 0.99 * (2 - 2 * np.cos(2 * np.pi / 420))
