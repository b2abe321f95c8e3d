import random
from itertools import product

import networkx as nx
import numpy as np
import pytest
from pydantic import ValidationError

from distlangevin.errors import InputError
from distlangevin.graphs.graph import Complete
from distlangevin.graphs.kinds import GRAPHS

SHAPES = [[1], [2], [3], [1, 1], [2, 2], [1, 5], [2, 5], [5, 2], [4, 3], [3, 1, 4], [3, 2, 4]]
RANDOM = {
    "erdos_renyi": {"nodes": 60},
    "random_regular": {"nodes": 60},
    "small_world": {"nodes": 60},
    "geometric": {"nodes": 60},
    "scale_free": {"nodes": 60},
    "stochastic_block": {"sizes": [20, 40], "probabilities": [[0.5, 0.1], [0.1, 0.3]]},
}


def check_canonical(adjacency):
    assert adjacency.dtype == np.float64
    assert adjacency.indices.dtype == adjacency.indptr.dtype == np.int32
    for row, columns in enumerate(np.split(adjacency.indices, adjacency.indptr[1:-1])):
        assert (np.diff(columns) > 0).all() and row not in columns
    assert adjacency.data.all()
    assert (adjacency != adjacency.T).nnz == 0


def check_same(graph, reference):
    adjacency = graph.as_static().adjacency
    check_canonical(adjacency)
    expected = nx.to_numpy_array(reference, nodelist=sorted(reference))
    np.fill_diagonal(expected, 0)
    np.testing.assert_array_equal(adjacency.toarray(), expected)


@pytest.mark.parametrize("nodes", [1, 2, 3, 8])
@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        ("empty", nx.empty_graph),
        ("ring", nx.cycle_graph),
        ("path", nx.path_graph),
        ("star", lambda nodes: nx.star_graph(nodes - 1)),
        ("complete", nx.complete_graph),
    ],
)
def test_families_match_networkx(build, kind, reference, nodes):
    check_same(build(kind, nodes=nodes, weights="unit"), reference(nodes))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["grid", "torus"])
def test_lattices_match_networkx(build, kind, shape):
    check_same(build(kind, shape=shape, weights="unit"), nx.grid_graph(shape[::-1], periodic=kind == "torus"))


def test_hypercube_and_barbell_match_networkx(build):
    check_same(build("hypercube", dimension=4, weights="unit"), nx.hypercube_graph(4))
    for clique, bridge in (2, 0), (5, 1), (48, 2):
        graph = build("barbell", clique=clique, bridge=bridge, weights="unit")
        check_same(graph, nx.barbell_graph(clique, bridge))


def test_complete_graphs_store_no_edges(build):
    assert build("mean_field", nodes=10**7 + 1, strength=2) == Complete(10**7 + 1, 2e-7)
    assert build("complete", nodes=10, weights="fastest_mixing") == Complete(10, 0.1)
    with pytest.raises(InputError, match="limited to"):
        Complete(10**7, 1.0).as_static()


@pytest.mark.parametrize("kind", RANDOM)
def test_random_families_depend_on_their_seed_alone(kind):
    global_state = random.getstate()
    section = GRAPHS[kind].model_validate(RANDOM[kind])
    graph, resolved = section.build(seed=3)
    check_canonical(graph.adjacency)
    assert (resolved.seed, resolved.weights) == (3, "metropolis")
    again = GRAPHS[kind].model_validate(resolved.model_dump()).build(seed=4)[0]
    assert (graph.adjacency != again.adjacency).nnz == 0
    assert (graph.adjacency != section.build(seed=4)[0].adjacency).nnz > 0
    assert random.getstate() == global_state


@pytest.mark.parametrize(("nodes", "degree"), [(1, 0), (2, 1), (6, 5), (10, 3), (21, 10), (40, 37), (2000, 6)])
def test_random_regular_is_regular_and_simple(build, nodes, degree):
    adjacency = build("random_regular", nodes=nodes, degree=degree, weights="unit").adjacency
    check_canonical(adjacency)
    assert (np.diff(adjacency.indptr) == degree).all()


def test_every_small_random_graph_is_simple_and_has_its_edges(build):
    for nodes, size, seed in product(range(2, 10), range(1, 9), range(20)):
        families = {
            "random_regular": ({"degree": size}, None if nodes * size % 2 else nodes * size // 2),
            "small_world": ({"degree": size, "probability": 0.7}, None if size % 2 else nodes * size // 2),
            "scale_free": ({"attach": size}, (nodes - size) * size),
        }
        for kind, (keys, edges) in families.items():
            if size < nodes and edges is not None:
                adjacency = build(kind, nodes=nodes, seed=seed, weights="unit", **keys).adjacency
                assert adjacency.nnz == 2 * edges and (adjacency.data == 1).all() and not adjacency.diagonal().any()


def test_random_regular_graphs_have_the_gap_of_an_expander(build):
    adjacency = build("random_regular", nodes=1000, degree=6, weights="unit").adjacency
    assert np.linalg.eigvalsh(adjacency.toarray())[-2] == pytest.approx(2 * np.sqrt(5), rel=0.02)  # Friedman (2008)


def test_small_worlds_cluster_as_networkx_has_them(build):
    adjacency = build("small_world", nodes=5000, degree=6, probability=0.2, weights="unit").adjacency
    ours, theirs = nx.from_scipy_sparse_array(adjacency), nx.watts_strogatz_graph(5000, 6, 0.2, seed=0)
    assert nx.transitivity(ours) == pytest.approx(nx.transitivity(theirs), abs=0.02)
    assert np.var(np.diff(adjacency.indptr)) == pytest.approx(np.var([d for _, d in theirs.degree]), rel=0.1)


def test_scale_free_degrees_follow_their_power_law(build):
    shares = np.bincount(np.diff(build("scale_free", nodes=100_000, attach=3).adjacency.indptr)) / 100_000
    k = np.arange(3, 12)
    np.testing.assert_allclose(shares[k], 2 * 3 * 4 / (k * (k + 1) * (k + 2)), rtol=0.1)  # Bollobás et al. (2001)


def test_blocks_are_linked_with_their_probabilities(build):
    chances = [[0.3, 0.02], [0.02, 1.0]]
    linked = build("stochastic_block", sizes=[300, 100], probabilities=chances).adjacency.toarray() > 0
    assert linked[:300, :300].sum() / (300 * 299) == pytest.approx(0.3, abs=5 * np.sqrt(0.21 / 44850))
    assert linked[:300, 300:].mean() == pytest.approx(0.02, abs=5 * np.sqrt(0.02 / 30000))
    assert linked[300:, 300:].sum() == 100 * 99


def test_geometric_density_is_the_chance_that_two_points_are_close(build):
    r = 0.1
    density = build("geometric", nodes=2000, radius=r).adjacency.nnz / (2000 * 1999)
    assert density == pytest.approx(np.pi * r**2 - 8 * r**3 / 3 + r**4 / 2, rel=0.03)


def test_listed_edges_keep_their_weights_and_the_largest_component():
    table = {"edges": [[0, 1], [2, 4, 0.5], [5, 4]], "component": "largest", "strength": 2}
    graph, resolved = GRAPHS["edges"].model_validate(table).build(0)
    assert (resolved.weights, resolved.nodes, graph.names) == ("given", 6, [2, 4, 5])
    np.testing.assert_array_equal(graph.adjacency.toarray(), [[0, 1, 0], [1, 0, 2], [0, 2, 0]])


def test_bundled_networks_drop_their_weights_and_objects_keep_them(build):
    karate = nx.karate_club_graph()
    graph, resolved = GRAPHS["networkx"](name="karate_club").build(0)
    assert (graph.nodes, graph.adjacency.nnz, resolved.weights) == (34, 2 * 78, "metropolis")
    check_same(build("object", graph=karate), karate)


def test_zero_strength_leaves_no_edges(build):
    assert build("ring", nodes=5, strength=0).adjacency.nnz == 0


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        ("mean_field", {"nodes": 4, "weights": "unit"}, "its own weights"),
        ("exponential", {"nodes": 4, "weights": "unit"}, "its own weights"),
        ("ring", {"nodes": 4, "weights": "given"}, "carries no weights"),
        ("ring", {"nodes": 4, "weights": "fastest_mixing"}, "not available"),
        ("torus", {"shape": [10**6, 10**6]}, "limit"),
        ("erdos_renyi", {"nodes": 10**6, "probability": 0.5}, "limit"),
        ("geometric", {"nodes": 10**6, "radius": 0.5}, "limit"),
        ("random_regular", {"nodes": 5, "degree": 3}, "even"),
        ("stochastic_block", {"sizes": [2, 2], "probabilities": [[1, 0], [1, 1]]}, "symmetric"),
        ("edges", {"edges": [[0, 1], [1, 0]]}, "twice"),
        ("edges", {"edges": [[0, 3]], "nodes": 3}, "from 0 to 2"),
        ("edges", {"edges": [[0, 1], [2, 3]], "weights": "best_constant"}, "disconnected"),
        ("radius", {"nodes": 3, "radii": [1, 0.5], "values": [1, 1]}, "increase"),
        ("radius", {"nodes": 3, "radii": [1], "values": [1, 1]}, "same length"),
    ],
)
def test_bad_tables_are_refused(build, kind, keys, message):
    with pytest.raises((InputError, ValidationError), match=message):
        build(kind, **keys)
