import networkx as nx
import numpy as np
import pytest
from scipy.sparse import csr_array

import distlangevin
from distlangevin.errors import InputError
from distlangevin.graphs.graph import Static
from distlangevin.graphs.partition import Metis, cut_edges
from distlangevin.graphs.spectrum import eigenvalues, spectrum


def ring_with_chords(nodes):
    """Node i sends to i + 1, and every third one also to 7i + 5."""
    arcs = {(i, (i + 1) % nodes) for i in range(nodes)} | {(i, (7 * i + 5) % nodes) for i in range(0, nodes, 3)}
    return sorted([sender, receiver] for sender, receiver in arcs if sender != receiver)


def stochastic_matrices(arcs, nodes):
    """R and C as the textbooks define them."""
    pattern = np.eye(nodes)
    for sender, receiver in arcs:
        pattern[receiver, sender] = 1
    return pattern / pattern.sum(axis=1, keepdims=True), pattern / pattern.sum(axis=0)


def second_modulus(matrix):
    return np.sort(abs(np.linalg.eigvals(matrix)))[-2]


def check_against_dense(graph, arcs):
    by_row, by_column = stochastic_matrices(arcs, graph.nodes)
    np.testing.assert_allclose(np.eye(graph.nodes) - graph.laplacians()[0].toarray(), by_row, atol=1e-14)
    np.testing.assert_allclose(graph.push_matrices()[0].toarray(), by_column, atol=1e-14)
    found, values = spectrum(graph), np.linalg.eigvals(by_row)
    real_parts = np.sort(1 - values.real)
    assert (found.reason, found.arcs) == (None, len(arcs))
    assert found.components == nx.number_strongly_connected_components(nx.DiGraph(by_row))
    assert found.slem == pytest.approx(np.sort(abs(values))[-2], abs=1e-9)
    assert found.push_slem == pytest.approx(second_modulus(by_column), abs=1e-9)
    assert (found.lambda2, found.lambda_max) == pytest.approx((real_parts[1], real_parts[-1]), abs=1e-9)
    assert abs(1 - values).max() <= found.lambda_max_bound
    return real_parts


@pytest.mark.parametrize("nodes", [40, 401])
def test_default_weights_and_spectra_match_the_textbook_matrices(build, nodes):
    arcs = ring_with_chords(nodes)
    graph = build("edges", edges=arcs, directed=True)
    np.testing.assert_allclose(eigenvalues(graph), check_against_dense(graph, arcs), atol=1e-7)
    assert not graph.balanced
    assert spectrum(graph).notes() == ()


def test_the_strongly_connected_part_of_a_real_network(build, shared):
    path = shared / "data/graphs/email-Eu-core.txt"
    network = nx.DiGraph(np.loadtxt(path, int, delimiter=",", skiprows=1).tolist())
    network.remove_edges_from(list(nx.selfloop_edges(network)))
    core = network.subgraph(max(nx.strongly_connected_components(network), key=len))
    graph = build("file", path=path, directed=True, component="largest")
    assert graph.nodes == len(core) == 803
    particle = {int(name): place for place, name in enumerate(graph.names)}
    check_against_dense(graph, [(particle[u], particle[v]) for u, v in core.edges])

    whole = spectrum(build("file", path=path, directed=True))
    assert (whole.components, whole.lambda2, whole.slem, whole.push_slem) == (203, 0, 1, 1)


def test_a_graph_that_is_not_strongly_connected_says_so(build):
    arcs = [[0, 1], [0, 2], [2, 3], [3, 4], [4, 2]]
    table = {"kind": "edges", "edges": arcs, "directed": True}
    check_against_dense(build(**table), arcs)
    found = distlangevin.spectrum({"graph": table})
    assert (found["components"], found["push_slem"]) == (3, 1)  # Mass drains into two parts that never pass it on.
    assert any("not strongly connected" in note for note in found["notes"])
    assert build(**table, component="largest").names == [2, 3, 4]


@pytest.mark.parametrize("nodes", [60, 500])
def test_a_one_way_path_has_the_eigenvalues_on_its_diagonal(build, nodes):
    # R and C are triangular, with one 1 on the diagonal and otherwise 1/2, in a single Jordan block.
    found = spectrum(build("edges", edges=[[i, i + 1] for i in range(nodes - 1)], directed=True))
    assert [found.lambda2, found.lambda_max, found.slem, found.push_slem] == pytest.approx([0.5] * 4)


def test_the_rounds_of_a_directed_cycle_multiply_in_their_order(build):
    rounds = [[[0, 1], [0, 2], [3, 2]], [[2, 3], [1, 3], [1, 0], [2, 1]], [[3, 0], [2, 0], [3, 1]]]
    tables = [{"kind": "edges", "edges": arcs, "nodes": 4, "directed": True} for arcs in rounds]
    first, second, third = (np.array(stochastic_matrices(arcs, 4)) for arcs in rounds)
    expected = [second_modulus(product) ** (1 / 3) for product in third @ second @ first]
    found = spectrum(build("cycle", graphs=tables))
    assert [found.slem, found.push_slem] == pytest.approx(expected)
    assert found.components == 1


@pytest.mark.parametrize("rule", ["metropolis", "hastings", "best_constant", "fastest_mixing", "fastest_averaging"])
def test_rules_that_need_symmetry_are_refused(build, rule):
    with pytest.raises(InputError, match="need not have a reverse"):
        build("edges", edges=[[0, 1], [1, 2], [2, 0]], directed=True, weights=rule)


def test_matchings_need_undirected_edges(build):
    with pytest.raises(InputError, match="directed"):
        build("matchings", base={"kind": "edges", "edges": [[0, 1], [1, 2], [2, 0]], "directed": True})


def test_balance_depends_on_the_weights(build):
    assert build("edges", edges=[[0, 1], [1, 2], [2, 0]], directed=True).balanced
    assert not build("edges", edges=[[0, 1, 0.5], [1, 2, 0.5], [2, 0, 0.4]], directed=True).balanced


def test_in_degree_weights_make_an_irregular_graph_directed(build):
    assert not build("ring", nodes=5, weights="in_degree").directed
    path = build("path", nodes=4, weights="in_degree")
    assert path.directed
    check_against_dense(path, [(0, 1), (1, 0), (1, 2), (2, 1), (2, 3), (3, 2)])


def test_a_partition_cuts_arcs_of_either_direction():
    # Two tournaments, on the even and on the odd nodes, are joined by one arc.
    weights = np.kron(np.tri(10, k=-1), np.eye(2))
    weights[0, 1] = 1
    graph = Static(csr_array(weights), directed=True)
    assert cut_edges(graph, Metis().owners(graph, 2)) == 1
