"""An edge u, v means that u sends to v, which is entry (v, u) of the adjacency."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.io import mmwrite
from scipy.sparse import csr_array

from distlangevin.errors import InputError
from distlangevin.files.graph_writers import matrix_market_text
from distlangevin.files.graphs import graph_from_object, read_graph
from distlangevin.graphs.supplied import GraphObject, ListedEdges

ARCS = [(0, 1, 0.5), (1, 0, 0.25), (1, 2, 2.0)]
LISTENS = np.array([[0, 0.25, 0], [0.5, 0, 0], [0, 2, 0]])
NETWORK = nx.DiGraph([(u, v, {"weight": w}) for u, v, w in ARCS])


def assert_has_the_arcs(graph):
    assert graph.directed and graph.weighted
    assert graph.adjacency.indices.dtype == np.int32
    np.testing.assert_array_equal(graph.adjacency.toarray(), LISTENS)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("g.txt", nx.write_edgelist),
        ("g.txt", nx.write_weighted_edgelist),
        ("g.graphml", nx.write_graphml),
        ("g.gml", nx.write_gml),
        ("g.mtx", lambda _, path: mmwrite(path, csr_array(LISTENS))),
        ("g.mtx", lambda g, path: path.write_text(matrix_market_text(graph_from_object(g, directed=True), path))),
    ],
)
def test_files_are_undirected_unless_the_key_says_otherwise(tmp_path, name, write):
    write(NETWORK, tmp_path / name)
    assert_has_the_arcs(read_graph(tmp_path / name, directed=True))
    with pytest.raises(InputError, match=r"two weights.*graph\.directed = true"):
        read_graph(tmp_path / name)
    plain = read_graph(tmp_path / name, weight=False)
    assert not plain.directed
    assert plain.adjacency.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize("obj", [NETWORK, LISTENS, csr_array(LISTENS), pd.DataFrame(LISTENS)])
def test_objects_with_directions_must_say_what_is_meant(obj):
    with pytest.raises(InputError, match=r"graph\.directed = true"):
        GraphObject(graph=obj).topology()
    assert_has_the_arcs(GraphObject(graph=obj, directed=True).topology())
    both_ways = GraphObject(graph=obj, directed=False, weight=False).topology()
    assert both_ways.adjacency.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


def test_rounding_gives_no_directions():
    assert not graph_from_object(np.array([[0, 0.1 + 0.2], [0.3, 0]])).directed


def test_edges_in_the_config():
    assert_has_the_arcs(ListedEdges(edges=[list(arc) for arc in ARCS], directed=True).resolve(0).topology())
    with pytest.raises(ValueError, match="listed twice"):
        ListedEdges(edges=[list(arc) for arc in ARCS])


def test_an_undirected_edge_goes_both_ways(saved):
    mixed = (
        '<graphml><graph edgedefault="directed"><node id="a"/><node id="b"/><node id="c"/>'
        '<edge source="a" target="b"/><edge source="b" target="c" directed="false"/></graph></graphml>'
    )
    graph = read_graph(saved("g.graphml", mixed), directed=True)
    assert graph.adjacency.toarray().tolist() == [[0, 0, 0], [1, 0, 1], [0, 1, 0]]
    for obj in nx.path_graph(2), np.array([[0, 1], [1, 0]]):
        assert graph_from_object(obj, directed=True).adjacency.toarray().tolist() == [[0, 1], [1, 0]]
