import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from scipy.sparse import block_diag, csr_array
from scipy.spatial import Delaunay

from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import from_pairs
from distlangevin.graphs.eigensolver import PATIENT, worth_factorising
from distlangevin.graphs.graph import Static
from distlangevin.graphs.spectrum import adjacency_spread, eigenvalues, lowest_eigenvalues, spectrum


def check_against_dense(graph):
    weights = graph.as_static().adjacency.toarray()
    values = np.linalg.eigvalsh(np.diag(weights.sum(axis=1)) - weights)
    others = np.delete(values, abs(values).argmin())
    found = spectrum(graph)
    assert (found.nodes, found.edges, found.reason) == (len(weights), np.count_nonzero(weights) // 2, None)
    assert found.components == nx.number_connected_components(nx.from_numpy_array(weights))
    assert found.lambda2 == pytest.approx(others[0], rel=1e-7, abs=1e-12)
    assert found.lambda_max == pytest.approx(others[-1], rel=1e-7)
    assert found.slem == pytest.approx(abs(1 - others).max(), rel=1e-7)
    assert found.lambda_max_bound >= values[-1] - 1e-9
    assert adjacency_spread(graph) == pytest.approx(np.ptp(np.linalg.eigvalsh(weights)), rel=1e-7)
    np.testing.assert_allclose(eigenvalues(graph), values, atol=1e-9)
    np.testing.assert_allclose(lowest_eigenvalues(graph, 7), values[:7], atol=1e-9)


@pytest.mark.parametrize("nodes", [2, 3, 4, 9])
@pytest.mark.parametrize("kind", ["empty", "ring", "path", "star", "complete", "mean_field"])
def test_closed_forms(build, kind, nodes):
    check_against_dense(build(kind, nodes=nodes, strength=0.7))


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("torus", {"shape": [5, 2, 4]}),
        ("grid", {"shape": [5, 1, 4], "weights": "unit"}),
        ("hypercube", {"dimension": 5}),
        ("grid", {"shape": [31, 31]}),
        ("barbell", {"clique": 150, "bridge": 40}),
        ("random_regular", {"nodes": 950}),
        ("scale_free", {"nodes": 950, "attach": 1}),
        ("scale_free", {"nodes": 400, "attach": 3, "weights": "unit"}),
        ("small_world", {"nodes": 500, "probability": 0.01}),
        ("erdos_renyi", {"nodes": 950, "probability": 0.006}),
    ],
)
def test_every_solver_agrees_with_dense_algebra(build, kind, keys):
    check_against_dense(build(kind, **keys))


@pytest.mark.parametrize("weight", [-0.01, -5.0])
@pytest.mark.parametrize("side", [5, 20])
def test_negative_weights(build, side, weight):
    mesh = build("grid", shape=[side, side], weights="unit")
    check_against_dense(replace(mesh, adjacency=mesh.adjacency + from_pairs(side**2, np.array([[0, 7]]), weight)))


@pytest.mark.parametrize(("kind", "keys"), [("torus", {"shape": [60, 60]}), ("hypercube", {"dimension": 11})])
def test_repeated_eigenvalues_are_all_found_without_a_closed_form(build, kind, keys):
    graph = build(kind, **keys)
    found = lowest_eigenvalues(Static(graph.adjacency), 14)
    np.testing.assert_allclose(found, eigenvalues(graph)[:14], rtol=1e-7)


def test_a_long_ring_keeps_its_tiny_gap_accurate(build):
    ring = build("ring", nodes=20_000, weights="unit")
    expected = 4 * np.sin(np.pi / 20_000) ** 2
    assert spectrum(Static(ring.adjacency)).lambda2 == pytest.approx(expected, rel=1e-7)


def test_disconnected_graphs_have_exactly_no_gap(build):
    mesh = build("grid", shape=[25, 25]).adjacency
    twins = Static(block_diag([mesh, mesh], format="csr"))
    assert (spectrum(twins).lambda2, spectrum(twins).slem) == (0, 1)
    np.testing.assert_allclose(lowest_eigenvalues(twins, 8), eigenvalues(Static(mesh))[:4].repeat(2))


def test_only_flat_meshes_are_factorised(build):
    assert worth_factorising(build("torus", shape=[200, 200]).adjacency, PATIENT)
    starts, neighbours = Delaunay(np.random.default_rng(0).random((20_000, 2))).vertex_neighbor_vertices
    assert worth_factorising(csr_array((np.ones(len(neighbours)), neighbours, starts)), PATIENT)
    assert not worth_factorising(build("grid", shape=[40, 40, 40]).adjacency, PATIENT)
    assert not worth_factorising(build("random_regular", nodes=3000, degree=3).adjacency, PATIENT)


@pytest.mark.thorough
def test_a_run_does_not_wait_for_a_huge_graph(build):
    mesh = build("grid", shape=[1000, 1000])
    found = spectrum(mesh)
    assert (found.lambda2, found.lambda_max, found.slem, found.components) == (None, None, None, 1)
    assert "too long" in found.reason
    assert found.lambda_max_bound == pytest.approx(1.6)
    with pytest.raises(InputError, match="limited to"):
        eigenvalues(mesh)


def test_a_radius_graph_has_no_spectrum(build):
    found = spectrum(build("radius", nodes=9, radii=[1], values=[1]))
    assert (found.nodes, found.lambda2, found.lambda_max_bound) == (9, None, None)
    assert "positions" in found.reason


def test_real_graphs_match_their_reference_values(build, shared):
    for name, truth in json.loads((shared / "data/truth.json").read_text())["graphs"].items():
        for component, expected in ("all", truth), ("largest", truth.get("largest_component")):
            if expected:
                graph = build("file", path=shared / "data/graphs" / name, weights="unit", component=component)
                found = spectrum(graph, patient=True)
                assert found.components == expected.get("components", 1), name
                for figure in "nodes", "edges", "lambda2", "lambda_max":
                    assert getattr(found, figure) == pytest.approx(expected[figure], rel=1e-8, abs=0), name
