"""A graph as the text of a file, or a refusal where the format cannot hold it."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import tril, triu

from distlangevin.errors import InputError
from distlangevin.files.coordinates import LATITUDES, LONGITUDES
from distlangevin.files.edge_lists import FORMULA, order_nodes
from distlangevin.files.opening import suffix_of
from distlangevin.graphs.graph import Static

_NEEDS_NO_QUOTES = re.compile(r"[\w.-]+")


def edge_list_text(graph: Static, path: Path) -> str:
    names = _names(graph, path)
    fix = "Write .graphml or .mtx instead."
    if len(isolated := np.flatnonzero(np.diff(graph.adjacency.indptr) == 0)):
        raise InputError(f"{path}: an edge list cannot hold node {names[isolated[0]]!r}, which has no edge. {fix}")
    if any(not name or name != name.strip() for name in names):
        raise InputError(f"{path}: an edge list cannot hold names that are empty or end in blanks. {fix}")
    if order_nodes(path, names)[0] != names:
        raise InputError(f"{path}: an edge list is read in order of name, which would renumber the nodes. {fix}")
    separator = {".csv": ",", ".tsv": "\t"}.get(suffix_of(path), " ")
    cells = [_cell(name) for name in names]
    width = 3 if _has_weights(graph) else 2
    rows = [("source", "target", "weight"), *((cells[i], cells[j], repr(w)) for i, j, w in _edges(graph))]
    return "".join(separator.join(row[:width]) + "\n" for row in rows)


def graphml_text(graph: Static, path: Path) -> str:
    import networkx

    names, weighted = _names(graph, path), _has_weights(graph)
    network = networkx.Graph()
    network.add_nodes_from(names)
    network.add_edges_from((names[i], names[j], {"weight": w} if weighted else {}) for i, j, w in _edges(graph))
    stream = io.BytesIO()
    networkx.write_graphml_xml(network, stream)
    return stream.getvalue().decode()


def annotated_graphml(source: Any, graph: Static, attributes: Sequence[str]) -> str:
    """The simple graph of a networkx graph, numbered from 0, with its coordinates and some of its edge attributes."""
    import networkx

    network = networkx.MultiDiGraph() if graph.directed else networkx.MultiGraph()
    numbers = {name: number for number, name in enumerate(graph.names or ())}
    for name, number in numbers.items():
        given = source.graph.get("node_default", {}) | source.nodes[name]
        network.add_node(number, **_texts(given, lambda key: key.lower() in (*LATITUDES, *LONGITUDES)))
    edges = source.to_directed(as_view=True) if graph.directed else source
    for tail, head, given in edges.edges(data=True):
        if weight := graph.adjacency[numbers[head], numbers[tail]]:
            kept = _texts(source.graph.get("edge_default", {}) | given, attributes.__contains__)
            if _has_weights(graph):
                kept["weight"] = repr(float(weight))
            network.add_edges_from([(numbers[tail], numbers[head], kept)])
    return "\n".join(networkx.generate_graphml(network))


def _texts(attributes: Mapping[Any, Any], wanted: Callable[[str], bool]) -> dict[str, str]:
    return {str(key): str(value) for key, value in attributes.items() if wanted(str(key)) and value is not None}


def matrix_market_text(graph: Static, path: Path) -> str:
    from scipy.io import mmwrite

    stream = io.BytesIO()
    mmwrite(
        stream,
        graph.adjacency if graph.directed else tril(graph.adjacency),
        field="real" if _has_weights(graph) else "pattern",
        symmetry="general" if graph.directed else "symmetric",
    )
    return stream.getvalue().decode()


def _names(graph: Static, path: Path) -> list[str]:
    names = [str(name) for name in (range(graph.nodes) if graph.names is None else graph.names)]
    if len(set(names)) < len(names) or re.search(r"[\x00-\x1f]", "".join(names)):
        raise InputError(f"{path}: the node names repeat or hold control characters. Write .mtx instead.")
    return names


def _has_weights(graph: Static) -> bool:
    return graph.weighted or bool((graph.adjacency.data != 1).any())


def _edges(graph: Static) -> list[tuple[int, int, float]]:
    upper = triu(graph.adjacency, format="coo")
    return list(zip(upper.row.tolist(), upper.col.tolist(), upper.data.tolist(), strict=True))


def _cell(name: str) -> str:
    text = f"'{name}" if FORMULA.match(name) else name
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else '"' + text.replace('"', '""') + '"'
