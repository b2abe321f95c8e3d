import re

import networkx as nx
import numpy as np
import pytest
from scipy.sparse import csr_array

from distlangevin.errors import InputError
from distlangevin.files.graphs import graph_from_object, read_graph, write_graph
from distlangevin.graphs.graph import Static

PATH = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], float)
WEIGHTED = np.array([[0, 0.5, 0], [0.5, 0, -1e-5], [0, -1e-5, 0]])
MTX = "%%MatrixMarket matrix coordinate real general\n"
GRAPHML = """<graphml><key id="w" for="edge" attr.name="weight" attr.type="double">{}</key>
<graph edgedefault="undirected"><node id="z"/><node id="a"/><node id="m"/>
<edge source="z" target="a"/><edge source="m" target="a"><data key="w">-1e-5</data></edge>
</graph></graphml>"""


@pytest.mark.parametrize(
    ("text", "keys", "names"),
    [
        ("10 9\n2 9\n", {}, [2, 9, 10]),
        ("\ufeff# a comment\r\n% another\r\n\r\n1\t2\r\n 2  3 # a remark\r\n", {}, [1, 2, 3]),
        ("1,2,\r2,3,\r,,\r", {}, [1, 2, 3]),
        ("My network\nleft;right\n1;2\n2;3", {}, [1, 2, 3]),
        ('FROM, To\n"A, B", NA\nNA, "c"\n', {}, ["A, B", "NA", "c"]),
        ("id,target,source\n7,a,b\n8,b,c\n", {}, ["a", "b", "c"]),
        (",x,y\n0,5,6\n1,6,7\n", {}, [5, 6, 7]),
        ("New York\tOslo\nOslo\tSan Jose\n", {}, ["New York", "Oslo", "San Jose"]),
        ('"a b" c \nc d \n', {}, ["a b", "c", "d"]),
        ("007 08\n08 10\n", {}, ["007", "08", "10"]),
        ("u v\nv w\n", {"header": False}, ["u", "v", "w"]),
        ("left right\na b\nb c\n", {"header": True}, ["a", "b", "c"]),
        ("1 2 1600000000\n2 3 1600000001\n", {"weight": False}, [1, 2, 3]),
        ("source,target,year\n1,2,1999\n2,3,2000\n", {}, [1, 2, 3]),
        ("1 2 {}\n2 3 {'colour': 'red'}\n", {}, [1, 2, 3]),
    ],
)
def test_edge_lists_of_a_path(saved, text, keys, names):
    graph = read_graph(saved("edges.txt", text), **keys)
    assert graph.names == names
    assert (graph.adjacency.toarray() == PATH).all()
    assert not graph.weighted


@pytest.mark.parametrize("compressed", ["", ".gz"])
@pytest.mark.parametrize(
    ("name", "text", "keys"),
    [
        ("g.txt", "a b 0.5\nb c -1e-5\nb a 0.5\n", {}),
        ("g.txt", "a b 0,5\nb c -0,00001\n", {}),
        ("g.txt", "1 2\t0.5\n2 3\t-1e-5\n", {}),
        ("g.txt", "1 2 0.5 1600000000\n2 3 -1e-5 1600000001\n", {"weight": True}),
        ("g.txt", "1 2 {'weight': np.float64(0.5), 'k': 1}\n2 3 {'weight': -1e-05}\n", {}),
        ("g.csv", "u;v;time;Weight\n1;2;9;0,5\n2;3;9;-1,0E-5\n", {}),
        ("g.csv", "x,y,cost\na,b,0.5\nb,c,-1e-5\n", {"weight": "cost"}),
        ("g.graphml", GRAPHML.format("<default>0.5</default>"), {}),
        (
            "g.gml",
            'graph [ node [ id 9 label "x" ] node [ id 1 label "x" ] node [ id 5 ] edge [ source 9 target 1 '
            "weight 0.5 ] edge [ source 1 target 9 weight 0.5 ] edge [ source 1 target 5 weight -1e-05 ] ]",
            {},
        ),
        ("g.txt", MTX + "% note\n3 3 3\n1 2 0.5\n2 1 0.5\n3 2 -1e-5", {}),
        ("g.graph", "% note\n3 2 011\n7 2 0.5\n7 1 0.5 3 -1e-5\n7 2 -1e-5\n\n", {}),
        ("g.dat", "3 2 1\n2 0.5\n1 0.5 3 -1e-5\n2 -1e-5", {"format": "metis"}),
    ],
)
def test_weights(saved, name, text, keys, compressed):
    path = saved(name + compressed, text)
    graph = read_graph(path, **keys)
    assert graph.weighted
    assert (graph.adjacency.toarray() == WEIGHTED).all()
    plain = read_graph(path, **keys | {"weight": False})
    assert not plain.weighted
    assert (plain.adjacency.toarray() == PATH).all()


def test_a_blank_metis_line_is_an_isolated_node(saved):
    assert read_graph(saved("g.graph", "4 1\n\n3\n2\n\n")).adjacency.sum(axis=0).tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (
            "1 2 1\n2 1 1\n1 2 1\n3 3 1\n2 3 0\n",
            "1 self-loop(s), 2 repeated or reversed edge(s), 1 edge(s) of",
        ),
        ("u,v,cost\n1,2,3\n", "ignored 'cost'"),
        ("left right\na b\nb c\n", "graph.header = true"),
        ("a b\n#tag b\n", "1 comment line(s), from line 2"),
        ("Oslo Bern\nBern OSLO\n", "'OSLO' and 'Oslo' are two nodes"),
    ],
)
def test_what_is_left_out_or_doubtful_is_noted(saved, text, note):
    assert note in " ".join(read_graph(saved("g.txt", text)).notes)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.txt", "# nothing\n", "no data"),
        ("g.txt", "1 2\n".encode("utf-16"), "UTF-8"),
        ("g.txt", "1\n2\n", "two node names"),
        ("g.txt", "1 2\n\n2 3\n3\n", "line 4"),
        ("g.csv", "1,2\n2,\n3,4\n", "line 2, column 1"),
        ("g.csv", "from,to\n1,2\nfrom,to\n2,3\n", "line 3: the header occurs again"),
        ("g.csv", "source,weight\n1,2\n", "not two columns of nodes"),
        ("g.txt", "1 2\n01 3\n", "one node or two"),
        ("g.txt", "1 2 1600000000\n", "timestamp. Set graph.weight"),
        ("g.txt", "1 2 1 5\n", "4 columns and no header. Set graph.weight"),
        ("g.txt", "1 2 1\n2 1 3\n", "two weights, 1.0 and 3.0"),
        ("g.txt", "1 2 1\n2 3 nan\n", "line 2, column 2"),
        ("g.csv", "1;2;1,250\n", "thousands separator"),
        ("g.graphml", GRAPHML.format(""), "from 'z' to 'a' has no finite weight"),
        ("g.graphml", GRAPHML[:150], "cannot be read as GraphML"),
        ("g.gml", "graph [ edge [ source 1 target 2 ] ]", "cannot be read as GML"),
        ("g.gml", "graph [ ]", "0 nodes"),
        ("g.mtx", MTX + "2 3 1\n1 2 1\n", "square"),
        ("g.mtx", MTX + "2 2 1\n1 2 2,5\n", "line 3"),
        ("g.mtx", MTX + "2 2 2\n1 2 1\n", "cannot be read as Matrix Market"),
        ("g.mtx", MTX + "2 2 1\n0 1 1\n", "cannot be read as Matrix Market"),
        ("g.mtx", MTX + "2 2 99999999999\n1 2 1\n", "too short"),
        ("g.mtx", MTX + "9999999999 9999999999 1\n1 2 1\n", "100,000,000"),
        ("g.graph", "a b\n", "METIS header"),
        ("g.graph", "5 1\n2\n1", "lines for 2"),
        ("g.graph", "2 1\n1\n0\n", "line 3: 0 is not a node"),
        ("g.graph", "2 1\n2\nx\n", "cannot be read as METIS"),
        ("g.graph", "2 2\n2\n1\n", "declares 2 edges"),
        ("g.graph", "2 1 1\n2 5\n1\n", "line 3"),
    ],
)
def test_bad_files(saved, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{re.escape(message)}"):
        read_graph(saved(name, text))


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"format": "graphlm"}, "graph.format.*'graphml'"), ({"weight": "cots"}, "graph.weight.*'cost'")],
)
def test_bad_keys(saved, keys, message):
    with pytest.raises(InputError, match=message):
        read_graph(saved("g.csv", "u,v,cost\n1,2,3\n"), **keys)


def test_unreadable_paths(tmp_path):
    (tmp_path / "plain.txt.gz").write_text("1 2\n")
    for name in "absent.txt", "plain.txt.gz", ".":
        with pytest.raises(InputError, match="Check the path"):
            read_graph(tmp_path / name)


@pytest.mark.parametrize("convert", [np.array, np.ndarray.tolist, csr_array, nx.from_numpy_array])
def test_objects(convert):
    graph = graph_from_object(convert(WEIGHTED + np.eye(3)))
    assert graph.weighted
    assert (graph.adjacency.toarray() == WEIGHTED).all()
    assert graph.notes == ("Dropped from the graph: 3 self-loop(s).",)


def test_objects_without_weights_keep_their_order():
    assert not graph_from_object(PATH).weighted
    graph = graph_from_object(nx.DiGraph([("z", "a"), ("a", (0, 1))]), directed=False)
    assert (graph.names, graph.weighted) == (["z", "a", (0, 1)], False)
    assert (graph.adjacency.toarray() == PATH).all()


@pytest.mark.parametrize("obj", [np.ones((2, 3)), [[0, 1], [2, 0]], [[0, 1], [1]], PATH * np.nan, PATH * 1j, 3])
def test_bad_objects(obj):
    with pytest.raises(InputError):
        graph_from_object(obj)


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".tsv.gz", ".graphml", ".mtx"])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize(
    "names",
    [
        None,
        range(-3, 9),
        sorted(["=1+1", "'=1", "#a", "%b", "<script>", 'q"', "a,b", "a;b", "a b", "u", "v", "é"]),
    ],
)
def test_round_trip(tmp_path, suffix, weighted, names):
    upper = np.triu(np.random.default_rng(0).normal(size=(12, 12)) if weighted else np.ones((12, 12)), 1)
    path = tmp_path / f"g{suffix}"
    write_graph(Static(csr_array(upper + upper.T), weighted, names=names), path)
    graph = read_graph(path)
    assert (graph.adjacency.toarray() == upper + upper.T).all()
    assert (graph.weighted, graph.notes) == (weighted, ())
    if suffix != ".mtx":
        assert list(map(str, graph.names)) == list(map(str, names or range(12)))


def test_a_spreadsheet_sees_no_formula(tmp_path):
    write_graph(graph_from_object(nx.Graph([("=1+1", "@a")])), tmp_path / "g.csv")
    assert (tmp_path / "g.csv").read_text().splitlines()[1] == '''"'=1+1","'@a"'''


@pytest.mark.parametrize("network", [nx.empty_graph(2), nx.Graph([("b", "a")]), nx.Graph([(" a", "b")])])
def test_what_an_edge_list_cannot_hold_goes_to_the_formats_that_it_suggests(tmp_path, network):
    graph = graph_from_object(network)
    with pytest.raises(InputError, match=r"Write \.graphml or \.mtx"):
        write_graph(graph, tmp_path / "g.csv")
    assert not list(tmp_path.iterdir())
    for name in "g.graphml", "g.mtx":
        write_graph(graph, tmp_path / name)
        assert (read_graph(tmp_path / name).adjacency.toarray() == graph.adjacency.toarray()).all()
