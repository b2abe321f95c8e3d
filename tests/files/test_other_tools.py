"""What pandas, NumPy, R, networkx and igraph write. R's and igraph's output is spelled out, as they may be absent."""

import bz2
import lzma
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from distlangevin.errors import InputError
from distlangevin.files.graphs import graph_from_object, read_graph
from distlangevin.files.matrices import read_array
from distlangevin.files.tables import read_table, table_from_object

FRAME = pd.DataFrame({"a": [1.5, -3, 0], "b": [True, False, True], "y": [2.0, -1, 7]})
NUMBERS = FRAME.to_numpy(float)


def assert_is_the_frame(table):
    np.testing.assert_array_equal(np.column_stack([table.features, table.target]), NUMBERS)


@pytest.mark.parametrize(
    "write",
    [
        FRAME.to_csv,
        FRAME.set_axis(list("pqr")).to_csv,
        pd.DataFrame(NUMBERS).to_csv,
        pd.DataFrame(NUMBERS, index=[7, 2, 4]).to_csv,
        lambda path: FRAME.to_csv(path, index=False, header=False),
        lambda path: FRAME.to_csv(path, sep="\t"),
        lambda path: FRAME.to_csv(path, sep=" "),
        lambda path: FRAME.to_csv(path, sep=";", decimal=","),
        lambda path: FRAME.to_csv(path, quoting=1),
        FRAME.to_string,
        lambda path: np.savetxt(path, NUMBERS, header="made by hand"),
        lambda path: path.write_text('"a" "b" "y"\n"1" 1.5 TRUE 2\n"2" -3 FALSE -1\n"3" 0 TRUE 7\n'),
        lambda path: path.write_text('"a" "b" "y"\n"Mazda RX4" 1.5 1 2\n"5" -3 0 -1\n"c" 0 1 7\n'),
        lambda path: path.write_text("a b y\n1 1.5 1 2\n2 -3 0 -1\n3 0 1 7\n"),
        lambda path: path.write_text("a\tb\ty\nMazda RX4\t1.5\t1\t2\nb\t-3\t0\t-1\nc\t0\t1\t7\n"),
        lambda path: path.write_text('"";"a";"b";"y"\n"1";1,5;TRUE;2\n"2";-3;FALSE;-1\n"3";0;TRUE;7\n'),
    ],
)
def test_tables_and_matrices(tmp_path, write):
    write(path := tmp_path / "t.txt")
    assert_is_the_frame(read_table(path))
    if not path.read_text().startswith(",0,1,2\n7"):
        np.testing.assert_array_equal(read_array(path), NUMBERS)


@pytest.mark.parametrize("separator", [",", " ", "\t"])
@pytest.mark.parametrize("keys", [{"target": "y"}, {"target": 0, "header": True}])
def test_a_commented_header_names_the_columns(tmp_path, separator, keys):
    np.savetxt(tmp_path / "t.csv", NUMBERS[:, [2, 0, 1]], delimiter=separator, header=separator.join("yab"))
    table = read_table(tmp_path / "t.csv", **keys)
    assert_is_the_frame(table)
    assert table.feature_names == ["a", "b"]


@pytest.mark.parametrize(("suffix", "module"), [(".bz2", bz2), (".xz", lzma)])
def test_compressed_libsvm(saved, suffix, module):
    table = read_table(saved(f"a9a{suffix}", module.compress(b"2 1:1.5 2:1\n-1 1:-3\n7 2:1\n")))
    np.testing.assert_array_equal(table.features.toarray(), NUMBERS[:, :2])
    with pytest.raises(InputError, match="Check the path and the file"):
        read_table(saved(f"plain{suffix}", "2 1:1.5\n"))


def weighted(network):
    for number, (*_, attributes) in enumerate(network.edges(data=True), 1):
        attributes.update(colour="red, {or} blue", weight=np.float64(number / 8))
    return network


@pytest.mark.parametrize("network", [nx.petersen_graph(), nx.grid_2d_graph(2, 3), nx.florentine_families_graph()])
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("g.txt", nx.write_edgelist),
        ("g.csv", lambda g, path: nx.write_edgelist(g, path, delimiter=",")),
        ("g.txt", nx.write_weighted_edgelist),
        ("g.graphml", nx.write_graphml),
        ("g.gml", nx.write_gml),
        ("g.csv", lambda g, path: nx.to_pandas_edgelist(g).to_csv(path)),
        ("g.csv", lambda g, path: nx.to_pandas_adjacency(g).iloc[:, ::-1].to_csv(path)),
        ("g.csv", lambda g, path: nx.to_pandas_adjacency(g).to_csv(path, index=False)),
        ("g.txt", lambda g, path: np.savetxt(path, nx.to_numpy_array(g))),
    ],
)
def test_graphs_from_networkx(tmp_path, network, name, write):
    write(network := weighted(network.copy()), tmp_path / name)
    found = nx.from_scipy_sparse_array(read_graph(tmp_path / name).adjacency)
    assert nx.is_isomorphic(found, network, edge_match=lambda one, other: one["weight"] == other["weight"])


NESTED = (
    '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><graph edgedefault="undirected"><node id="g" {}><graph>'
    '<node id="a"/><node id="b"/><edge source="a" target="b"/></graph></node><edge source="g" target="a"/>'
    "</graph></graphml>"
)
PATH_GML = "graph [ node [ id 0 {} ] node [ id 1 ] node [ id 2 ] edge [ source 0 target 1 ] edge [ source 1 target 2 ]]"


@pytest.mark.parametrize(
    ("name", "text", "names"),
    [
        ("g.csv", '"from","to"\n99999,1e+05\n100000,100001\n', [99999, 100000, 100001]),
        ("g.txt", '"x" "z"\n"1" "a b" "c"\n"2" "c" "d"\n', ["a b", "c", "d"]),
        ("g.csv", ",1,2\n,2,3\n", [1, 2, 3]),
        ("g.csv", ",left,right\n,1,2\n,2,3\n", [1, 2, 3]),
        ("g.csv", ",x,z\n7,a,b\n3,b,c\n", ["a", "b", "c"]),
        ("g.csv", "#,source,target\n0,4,5\n1,5,6\n", [4, 5, 6]),
        ("g.txt", "from to\n1 a b\n2 b c\n", ["a", "b", "c"]),
        ("g.txt", "5.000000000000000000e+00 6.000000000000000000e+00\n6.0e+00 7.0e+00\n", [5, 6, 7]),
        ("g.txt", "(0, 0) (0, 1)\n(0, 1) (1, 1)\n", ["(0, 0)", "(0, 1)", "(1, 1)"]),
        ("g.txt", "1 2 {'at': datetime.date(2020, 1, 1), 'more': {'weight': 3}}\n2 3 {'o': <object>}\n", [1, 2, 3]),
        ("g.txt", "# weight source target\n1 4 5\n1 5 6\n", [4, 5, 6]),
        ("g.csv", ";A;B;C\nA;0;1;0\nB;1;0;1\nC;0;1;0\n", ["A", "B", "C"]),
        ("g.graphml", NESTED.format(""), ["g", "a", "b"]),
        ("g.graphml", NESTED.format('yfiles.foldertype="folder"'), ["g", "a", "b"]),
        (
            "g.graphml",
            '<graphml><key id="k" for="all" attr.name="flag" attr.type="boolean"/><graph><node id="a">'
            '<data key="k">  true </data></node><node id="b"/><node id="c"/><edge source="a" target="b">'
            '<data key="k">perhaps</data><data key="unknown"/></edge><edge source="b" target="c"/></graph></graphml>',
            ["a", "b", "c"],
        ),
        ("g.gml", 'Creator "igraph"\nVersion 1\n' + PATH_GML.format("size NaN top -Inf"), [0, 1, 2]),
        ("g.gml", PATH_GML.format('label "one\n\n two ] # ü" graphics [ x 1 ]'), [0, 1, 2]),
        ("g.mtx", "%%MatrixMarket matrix coordinate pattern symmetric\n% 3 3 2\n2 1\n3 2\n", [1, 2, 3]),
        ("g.mtx", "%%MatrixMarket matrix coordinate pattern symmetric\n% 9 9 9\n3 3 2\n2 1\n3 2\n", [1, 2, 3]),
        ("g.txt", "%%matrixmarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 2\n", [1, 2, 3]),
        ("g.mtx", "%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 2\n", [1, 2, 3]),
    ],
)
def test_files_of_a_path(saved, name, text, names):
    graph = read_graph(saved(name, text))
    assert list(graph.names) == names
    assert graph.adjacency.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


def test_konect_numbers_the_sides_of_a_bipartite_graph_apart(saved):
    graph = read_graph(saved("out.bip", "% bip unweighted\n% 5 3 3\n1 1\n1 2\n2 2\n2 3\n3 3\n"))
    assert nx.is_isomorphic(nx.from_scipy_sparse_array(graph.adjacency), nx.path_graph(6))


def test_numbers_on_edges_are_not_ignored_in_silence(saved):
    path = saved("g.gml", "graph [ node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 value 0.2 ] ]")
    assert "ignored 'value'" in read_graph(path).notes[0]
    assert read_graph(path, weight="value").adjacency[0, 1] == 0.2


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.txt", "Evelyn Jefferson E1\nLaura Mandeville E1\n", "node name with blanks"),
        ("g.txt", "Evelyn Jefferson E1 {}\n", "two node names"),
        ("g.txt", "0 1 1\n1 0 1\n1 1 0\n", "adjacency matrix or three weighted edges"),
        ("g.txt", "My network\n1 2 5\n2 3 7\n", "start the title with #"),
        ("g.txt", "#-c\n# GMT Mon Jan  4\n# \n0 1 2\n1 2 3\n", "none of the formats"),
        ("g.net", "*Vertices 2\n*Edges\n1 2\n", "none of the formats"),
        ("g.lgl", "# a\nb 0.5\n# b\nc 0.5\n", "none of the formats"),
        ("g.graphml", "<graphml><graph><node id='a'/><hyperedge/></graph></graphml>", "hyperedges"),
        ("g.gml", "graph [ node [ id 1 ] node [ id 1 ] ]", "the same id"),
        ("g.gml", "graph [ node [ id 1 ] ", "not closed"),
        ("g.txt", "1 2 1e200\n2 3 1\n", "limit is 1e+70"),
    ],
)
def test_what_would_become_another_graph_is_refused(saved, name, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_graph(saved(name, text))


def test_a_data_frame_is_aligned_by_its_labels():
    frame = nx.to_pandas_adjacency(nx.path_graph("ABCD"))
    graph = graph_from_object(frame[list("DCBA")])
    assert graph.names == list("ABCD")
    np.testing.assert_array_equal(graph.adjacency.toarray(), frame)
    with pytest.raises(InputError, match="other labels"):
        graph_from_object(frame.rename(columns={"A": "Z"}))


@pytest.mark.parametrize("number", [int, np.int32, float])
def test_integer_nodes_are_numbered_as_in_a_file(saved, number):
    from_file = read_graph(saved("e.txt", "0 10\n10 2\n"))
    graph = graph_from_object(nx.Graph([(number(0), number(10)), (number(10), number(2))]))
    assert graph.names == from_file.names == [0, 2, 10]
    np.testing.assert_array_equal(graph.adjacency.toarray(), from_file.adjacency.toarray())


def test_masked_entries_are_refused():
    hidden = np.ma.masked_equal(NUMBERS, 7)
    for obj in hidden, (NUMBERS, hidden[:, 2]), (hidden, NUMBERS[:, 0]):
        with pytest.raises(InputError, match="is masked"):
            table_from_object(obj)
    with pytest.raises(InputError, match="is masked"):
        graph_from_object(np.ma.masked_equal([[0, 9], [9, 0]], 9))
    assert_is_the_frame(table_from_object(np.ma.masked_equal(NUMBERS, 99)))
