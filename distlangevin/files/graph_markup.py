"""GraphML and GML. Attributes are kept as text, so that one which is not used cannot stop a file."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from distlangevin.errors import InputError
from distlangevin.files.edges import FIX_FORMAT, Edges, Weight, named_edges
from distlangevin.files.opening import opened, parsing, read_text

_GML_TOKEN = re.compile(r'"[^"]*"|#.*|[\[\]]|[^\s\[\]"]+')


def read_graphml(path: Path, weight: Weight) -> Edges:
    with opened(path) as stream, parsing(path, "GraphML", FIX_FORMAT):
        root = ElementTree.fromstring(stream.read().lstrip())
        graphs = root.findall("{*}graph")
        if len(graphs) != 1:
            raise InputError(f"{path} holds {len(graphs)} GraphML graphs. Save exactly one in it.")
        of_node, of_edge = _graphml_attributes(root, "node"), _graphml_attributes(root, "edge")
        nodes, records, both_ways = {}, [], []
        for tag, element, default in _graphml_members(graphs[0]):
            if tag == "node":
                nodes[element.attrib["id"]] = of_node(element)
            elif tag == "edge":
                records.append((element.attrib["source"], element.attrib["target"], of_edge(element)))
                if element.get("directed", default) not in ("true", "1", "directed"):
                    both_ways.append(records[-1])
            elif tag == "hyperedge":
                raise InputError(f"{path} has hyperedges. Replace each with edges between two nodes.")
    directed = len(both_ways) < len(records)
    if directed:
        records += [(head, tail, attributes) for tail, head, attributes in both_ways]
    # An edge may name a node that was not declared.
    nodes |= {end: {} for record in records for end in record[:2] if end not in nodes}
    return named_edges(path, nodes, records, weight, directed)


def _graphml_attributes(root: ElementTree.Element, tag: str) -> Callable[[ElementTree.Element], dict[Any, Any]]:
    """What finds the attributes of a node or of an edge, by their names."""
    keys = [key for key in root.findall("{*}key") if key.get("for", "all") in (tag, "all")]
    name_of = {key.get("id"): key.get("attr.name", key.get("id")) for key in keys}
    defaults = {name_of[key.get("id")]: text for key in keys if (text := key.findtext("{*}default"))}

    def attributes(element: ElementTree.Element) -> dict[Any, Any]:
        given = {name_of.get(child.get("key"), child.get("key")): child.text for child in element if child.text}
        return defaults | given

    return attributes


def _graphml_members(graph: ElementTree.Element) -> Iterator[tuple[str, ElementTree.Element, str | None]]:
    """The elements of a graph and of the graphs nested in it, each with its tag and its graph's edgedefault."""
    for element in graph:
        yield element.tag.rpartition("}")[2], element, graph.get("edgedefault")
        for child in element:
            if child.tag.rpartition("}")[2] == "graph":
                yield from _graphml_members(child)


def read_gml(path: Path, weight: Weight) -> Edges:
    text = re.sub(r"NP\.FLOAT\d+\(([^()]*)\)", r"\1", read_text(path))  # as networkx writes NumPy's numbers
    tokens = (token for token in _GML_TOKEN.findall(text) if not token.startswith("#"))
    with parsing(path, "GML", FIX_FORMAT):
        graphs = [value for key, value in _gml_list(tokens, nested=False) if key == "graph"]
        if len(graphs) != 1:
            raise InputError(f"{path} holds {len(graphs)} GML graphs. Save exactly one in it.")
        declared = [dict(value) for key, value in graphs[0] if key == "node"]
        nodes = {_gml_id(node, "id"): node for node in declared}
        edges = [dict(value) for key, value in graphs[0] if key == "edge"]
        records = [(_gml_id(edge, "source"), _gml_id(edge, "target"), edge) for edge in edges]
        if len(nodes) < len(declared):
            raise ValueError("two nodes have the same id")
        if unknown := {end for record in records for end in record[:2]}.difference(nodes):
            raise ValueError(f"an edge ends at {unknown.pop()!r}, which is no node's id")
    return named_edges(path, nodes, records, weight, ("directed", "1") in graphs[0])


def _gml_list(tokens: Iterator[str], nested: bool) -> list[tuple[str, Any]]:
    """Keys with their values, which are text or further lists, up to the closing bracket."""
    pairs: list[tuple[str, Any]] = []
    for key in tokens:
        if nested and key == "]":
            return pairs
        value = next(tokens, "]")
        if value == "]" or not (key[0].isalpha() or key[0] == "_"):
            raise ValueError(f"found {key[:40]} {value[:40]} in place of a key and its value")
        pairs.append((key, _gml_list(tokens, nested=True) if value == "[" else value.strip('"')))
    if nested:
        raise ValueError("a bracket is not closed")
    return pairs


def _gml_id(attributes: dict[str, Any], key: str) -> int | str:
    """Take a node's id out of the attributes."""
    if key not in attributes:
        raise ValueError(f"a node or edge has no {key}")
    text: str = attributes.pop(key)
    return int(text) if text.lstrip("+-").isdecimal() else text
