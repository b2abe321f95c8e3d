"""The edges of networkx graphs and of adjacency matrices."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from distlangevin.errors import InputError, nearest
from distlangevin.files.edges import IGNORE_WEIGHTS, Edges, Weight
from distlangevin.files.opening import parsing

_UNDIRECTED = "The graph's edges have directions, which were ignored."


def networkx_edges(source: object, graph: Any, weight: Weight) -> Edges:
    index = {name: position for position, name in enumerate(graph)}
    records = list(graph.edges(data=True))
    tails, heads = (np.array([index[record[end]] for record in records], np.int64) for end in (0, 1))
    edges = Edges(list(graph), tails, heads, notes=(_UNDIRECTED,) if graph.is_directed() else ())

    defaults = graph.graph.get("edge_default", {})  # GraphML's
    attributes = {str(name) for *_, values in records for name in values} | set(defaults)
    usual = min((name for name in attributes if name.lower() == "weight"), default="weight")
    attribute = usual if weight is None or weight is True else str(weight)
    if weight is False or (weight is None and attribute not in attributes):
        return edges
    if attribute not in attributes:
        hint = nearest(attribute, attributes) if attributes else "Remove the key."
        raise InputError(f"graph.weight: no edge of {source} has the attribute {attribute!r}. {hint}")
    with parsing(f"{source}: the attribute {attribute!r}", "numbers", f"Correct it, or {IGNORE_WEIGHTS}."):
        default = defaults.get(attribute, np.nan)
        return replace(edges, weights=np.array([float(values.get(attribute, default)) for *_, values in records]))


def matrix_entries(source: object, matrix: Any) -> coo_array:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{source} has shape {matrix.shape} and type {matrix.dtype}. "
            "Give a square adjacency matrix of real numbers."
        )
    return coo_array(matrix.astype(np.float64))


def matrix_edges(source: object, matrix: Any, weight: Weight) -> Edges:
    """A matrix of zeros and ones only says which edges there are, so it carries no weights."""
    entries = matrix_entries(source, matrix).tocsr()
    symmetric = (entries != entries.T).nnz == 0
    entries = entries.tocoo()
    keep = (entries.data != 0) & ((entries.row >= entries.col) | (not symmetric))
    values = entries.data[keep]
    weighted = bool((values != 1).any()) if weight is None else weight is not False
    notes = () if symmetric else (_UNDIRECTED,)
    return Edges(range(matrix.shape[0]), entries.row[keep], entries.col[keep], values if weighted else None, notes)
