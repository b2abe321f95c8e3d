"""Graphs from users' files and objects, and back to files."""

from pathlib import Path
from typing import Any

from distlangevin.errors import InputError, nearest
from distlangevin.files.edge_lists import read_edge_list
from distlangevin.files.edges import Edges, Weight, simple_graph
from distlangevin.files.graph_formats import read_matrix_market, read_metis
from distlangevin.files.graph_markup import read_gml, read_graphml
from distlangevin.files.graph_objects import matrix_edges, networkx_edges
from distlangevin.files.graph_writers import edge_list_text, graphml_text, matrix_market_text
from distlangevin.files.opening import opened, suffix_of
from distlangevin.graphs.graph import Static

_READERS = {"graphml": read_graphml, "gml": read_gml, "mtx": read_matrix_market, "metis": read_metis}
_FORMAT_OF_SUFFIX = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".edges", ".edgelist", ".el"), "edgelist"),
    **dict.fromkeys((".graphml", ".xml"), "graphml"),
    ".gml": "gml",
    **dict.fromkeys((".mtx", ".mm"), "mtx"),
    **dict.fromkeys((".graph", ".mgraph", ".metis"), "metis"),
}
_FOREIGN_SUFFIXES = (".adjlist", ".dimacs", ".dot", ".g6", ".gexf", ".graphmlz", ".gv", ".json", ".lgl", ".npy", ".npz")
_FOREIGN_MARKS = (b"*vertices", b"\n# gmt ")  # of Pajek files and of networkx's adjacency lists
GRAPH_FORMATS = ("edgelist", *_READERS)
GRAPH_SUFFIXES = tuple(_FORMAT_OF_SUFFIX)  # each may be followed by .gz, .bz2 or .xz


def read_graph(
    path: Path,
    *,
    format: str | None = None,
    header: bool | None = None,
    weight: Weight = None,
    directed: bool | None = None,
) -> Static:
    """Read a file as a simple graph. The keywords are the config's `graph` keys of those names."""
    return simple_graph(path, read_edges(path, format, header, weight), directed)


def read_edges(path: Path, format: str | None, header: bool | None, weight: Weight) -> Edges:
    format = format or _find_format(path)
    if format not in GRAPH_FORMATS:
        raise InputError(f"graph.format: {format!r} is unknown. {nearest(format, GRAPH_FORMATS)}")
    if format == "edgelist":
        return read_edge_list(path, header, weight)
    if header is not None:
        raise InputError(f"graph.header is for edge lists, but {path} is read as {format}. Remove the key.")
    return _READERS[format](path, weight)


def is_networkx(obj: Any) -> bool:
    return hasattr(obj, "is_multigraph")  # known by its methods, to spare the import of networkx


def object_edges(source: str, obj: Any, weight: Weight) -> Edges:
    return networkx_edges(source, obj, weight) if is_networkx(obj) else matrix_edges(source, obj, weight)


def graph_from_object(obj: Any, *, weight: Weight = None, directed: bool | None = None) -> Static:
    """Take a networkx graph, or an adjacency matrix (sparse, dense or a DataFrame), as a simple graph."""
    source = f"The graph ({type(obj).__name__})"
    edges = object_edges(source, obj, weight)
    if edges.directed and directed is None:
        raise InputError(
            f"{source} is {'directed' if is_networkx(obj) else 'not symmetric'}. Set graph.directed = true to keep "
            "the directions, or false to make each edge go both ways."
        )
    return simple_graph(source, edges, directed)


def write_graph(graph: Static, path: Path) -> None:
    """Write the format that the suffix names, so that `read_graph` gives the same weights and node order."""
    if graph.directed:
        raise InputError(f"{path}: only undirected graphs can be saved, and this is a directed graph.")
    writers = {"edgelist": edge_list_text, "graphml": graphml_text, "mtx": matrix_market_text}
    format = _FORMAT_OF_SUFFIX.get(suffix_of(path))
    if format not in writers:
        raise InputError(f"{path}: end the name in .graphml, .mtx, .csv, .tsv or .txt, with or without .gz.")
    text = writers[format](graph, path)
    with opened(path, "wt", "utf-8") as stream:
        stream.write(text)


def _find_format(path: Path) -> str:
    """Under the wrong suffix, several formats would pass for edge lists with comments or a header on top."""
    with opened(path) as stream:
        start = stream.read(200).lower()
    if b"%matrixmarket" in start:
        return "mtx"
    if suffix_of(path) in _FOREIGN_SUFFIXES or any(mark in start for mark in _FOREIGN_MARKS):
        raise InputError(
            f"{path} is in none of the formats that are read: edge list, GraphML, GML, Matrix Market and METIS. "
            "Save it as one of them, pass the graph from Python, or set graph.format."
        )
    return _FORMAT_OF_SUFFIX.get(suffix_of(path), "edgelist")
