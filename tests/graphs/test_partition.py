import numpy as np
import pytest

from distlangevin.graphs.graph import Scheduled, Static
from distlangevin.graphs.partition import Block, Metis, cut_edges

TABLES = [
    ("empty", {"nodes": 9}),
    ("ring", {"nodes": 1}),
    ("ring", {"nodes": 8}),
    ("star", {"nodes": 30}),
    ("complete", {"nodes": 11}),
    ("barbell", {"clique": 10, "bridge": 3}),
    ("erdos_renyi", {"nodes": 70, "probability": 0.015}),
    ("scale_free", {"nodes": 200}),
    ("exponential", {"nodes": 20}),
    ("one_peer_exponential", {"nodes": 16}),
    ("matchings", {"base": {"kind": "grid", "shape": [6, 7]}}),
]


@pytest.mark.parametrize(("kind", "keys"), TABLES)
def test_parts_are_balanced_repeatable_and_found_silently(build, capfd, kind, keys):
    graph = build(kind, **keys)
    layers = graph.layers if isinstance(graph, Scheduled) else [graph.as_static().adjacency]
    weights = sum(layer.toarray() for layer in layers)
    for parts in 1, 2, 3, 7, 19, 64:
        owners = Metis().owners(graph, parts)
        sizes = np.bincount(owners, minlength=parts)
        assert owners.dtype == np.int32 and len(sizes) == parts and sizes.sum() == graph.nodes
        assert 0.9 * (graph.nodes // parts) <= sizes.min() and sizes.max() <= 1.05 * np.ceil(graph.nodes / parts)
        np.testing.assert_array_equal(Metis().owners(graph, parts), owners)
        assert cut_edges(graph, owners) == ((weights + weights.T > 0) & (owners[:, None] < owners)).sum()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("parts", [1, 4, 13])
def test_blocks_are_numpys(build, parts):
    owners = Block().owners(build("ring", nodes=10), parts)
    for part, members in enumerate(np.array_split(np.arange(10), parts)):
        np.testing.assert_array_equal(np.flatnonzero(owners == part), members)


def test_metis_finds_the_bridge_of_a_shuffled_barbell(build):
    order = np.random.default_rng(0).permutation(40)
    graph = Static(build("barbell", clique=20).adjacency[order][:, order].sorted_indices())
    assert cut_edges(graph, Metis().owners(graph, 2)) == 1


@pytest.mark.parametrize(("parts", "cut"), [(2, 200), (4, 600), (6, 800)])
def test_large_lattices_are_cut_into_boxes(build, parts, cut):
    graph = build("grid", shape=[200, 400])
    owners = Metis().owners(graph, parts)
    assert cut_edges(graph, owners) == cut
    assert np.bincount(owners).max() <= 1.01 * graph.nodes / parts


def test_a_radius_graph_is_cut_by_position(build):
    graph = build("radius", nodes=90, radii=[1], values=[1])
    rng = np.random.default_rng(0)
    clusters = rng.permutation(90) % 3
    positions = rng.random((90, 2)) + np.outer(clusters, [0, 10])
    np.testing.assert_array_equal(Metis().owners(graph, 3, positions), clusters)
    assert np.bincount(Metis().owners(graph, 100, np.zeros((90, 2)))).max() == 1
    assert cut_edges(graph, clusters) is None
