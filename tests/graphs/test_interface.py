import numpy as np
import pytest

from distlangevin.errors import InputError
from distlangevin.graphs.schedule import active_layers

RING, STAR = {"kind": "ring", "nodes": 6}, {"kind": "star", "nodes": 6}
# Each row holds a kind and its keys, then: directed, changing, random and the period.
KINDS = [
    ("ring", {"nodes": 6}, False, False, False, 1),
    ("complete", {"nodes": 6}, False, False, False, 1),
    ("exponential", {"nodes": 6}, True, False, False, 1),
    ("one_peer_exponential", {"nodes": 6}, True, True, False, 3),
    ("cycle", {"graphs": [RING, STAR]}, False, True, False, 2),
    ("matchings", {"nodes": 6}, False, True, True, None),
    ("matchings", {"nodes": 6, "probabilities": 0.4}, False, True, True, None),
]


@pytest.mark.parametrize(("kind", "keys", "directed", "changing", "random", "period"), KINDS)
def test_every_graph_describes_its_rounds(build, kind, keys, directed, changing, random, period):
    graph = build(kind, **keys, strength=0.9)
    assert (graph.directed, graph.changing, graph.random, graph.period) == (directed, changing, random, period)
    assert graph.balanced
    laplacians = [matrix.toarray() for matrix in graph.laplacians(seed=3, sample=20)]
    assert len(laplacians) == (period or 20)
    for matrix, push in zip(laplacians, graph.push_matrices(seed=3, sample=20), strict=True):
        np.testing.assert_allclose([matrix.sum(axis=0), matrix.sum(axis=1)], 0, atol=1e-15)
        assert abs(np.linalg.eigvals(matrix)).max() <= graph.lambda_max_bound() + 1e-12
        pattern = (matrix != 0) | np.eye(6, dtype=bool)
        np.testing.assert_allclose(push.toarray(), pattern / pattern.sum(axis=0))
    if period:
        assert graph.arc_counts() == [np.count_nonzero(matrix < 0) for matrix in laplacians]


@pytest.mark.parametrize("keys", [{}, {"probabilities": 0.4}])
def test_a_sample_of_rounds_is_what_a_run_with_that_seed_meets(build, keys):
    graph = build("matchings", nodes=6, **keys)
    layers = np.array([layer.toarray() for layer in graph.layers])
    expected = np.tensordot(active_layers(graph, 7, 0, 30), layers, 1)
    np.testing.assert_array_equal([matrix.toarray() for matrix in graph.adjacencies(7, 30)], expected)


def test_a_radius_graph_cannot_list_its_rounds(build):
    graph = build("radius", nodes=9, radii=[1], values=[2], normalize="row")
    assert (graph.follows_positions, graph.changing, graph.balanced, graph.period) == (True, True, False, None)
    with pytest.raises(InputError, match="positions"):
        graph.laplacians()
