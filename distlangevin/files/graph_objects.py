"""The edges of networkx graphs, and of adjacency matrices in Python or in delimited text."""

from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import coo_array, issparse

from distlangevin.errors import InputError
from distlangevin.files.delimited import Sheet, is_number
from distlangevin.files.edges import Edges, Weight, named_edges
from distlangevin.files.opening import parsing, refuse_masked


def networkx_edges(source: object, graph: Any, weight: Weight) -> Edges:
    """Nodes that are all integers go in numerical order, as in an edge list. Others go as they were added."""
    names = list(graph)
    if all(isinstance(name, Real) and name % 1 == 0 for name in names):
        names.sort()
    # networkx keeps GraphML's defaults among the graph's own attributes.
    nodes = {name: graph.graph.get("node_default", {}) | graph.nodes[name] for name in names}
    defaults = graph.graph.get("edge_default", {})
    records = [(tail, head, defaults | attributes) for tail, head, attributes in graph.edges(data=True)]
    return named_edges(source, nodes, records, weight, graph.is_directed())


def matrix_entries(source: object, matrix: Any) -> coo_array:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{source} has shape {matrix.shape} and type {matrix.dtype}. "
            "Give a square adjacency matrix of real numbers."
        )
    return coo_array(matrix.astype(np.float64))


def matrix_edges(source: object, matrix: Any, weight: Weight) -> Edges:
    """Entry (i, j) is the weight that i gives to j. A matrix of zeros and ones carries no weights."""
    if isinstance(weight, str) and weight != "weight":
        raise InputError(f"graph.weight: {source} is a matrix, which has no attribute {weight!r}. Remove the key.")
    refuse_masked(source, matrix)
    names = None
    if hasattr(matrix, "iloc"):
        names, matrix = list(matrix.index), _columns_in_row_order(source, matrix)
    with parsing(source, "a matrix", "Give a networkx graph or a square adjacency matrix."):
        matrix = matrix if issparse(matrix) else np.asarray(matrix)
    rows = matrix_entries(source, matrix).tocsr()
    directed = bool((abs(rows - rows.T) > 1e-12 * abs(rows)).nnz)  # rounding alone gives no directions
    entries = rows.tocoo()
    keep = (entries.data != 0) & ((entries.row >= entries.col) | directed | np.isnan(entries.data))
    values = entries.data[keep]
    weighted = bool((values != 1).any()) if weight is None else weight is not False
    weights = values if weighted else None
    return Edges(names or range(matrix.shape[0]), entries.col[keep], entries.row[keep], weights, directed=directed)


def _columns_in_row_order(source: object, frame: Any) -> Any:
    """Labels are compared as text, since pandas reads those of columns as text and those of rows as numbers."""
    rows, columns = [str(label) for label in frame.index], [str(label) for label in frame.columns]
    position = {label: column for column, label in enumerate(columns)}
    if len(position) == len(columns) and sorted(rows) == sorted(columns):
        return frame.iloc[:, [position[label] for label in rows]]
    counted = [str(number) for number in range(len(rows))]
    if counted in (rows, columns):  # one side has no labels of its own
        return frame
    raise InputError(f"{source} has other labels on its rows than on its columns. Name each node once on each side.")


def adjacency_matrix(sheet: Sheet, header: bool | None) -> Any:
    """The DataFrame or array that a graph's sheet holds, or None if its rows are edges."""
    import pandas as pd  # only here, as it takes longer to import than a small run takes

    if abs(len(sheet.lines) - sheet.width) > 1 or len(sheet.lines) < 2:
        return None
    fix, headed = "Give a number in every cell of an adjacency matrix.", sheet.below_header()
    corner, *titles = headed.header or [""]
    labels = [headed.row(row)[0] for row in range(len(headed.lines))]
    if sorted(titles) == sorted(labels) and (not corner or (not is_number(corner) and len(titles) > 2)):
        return pd.DataFrame(headed.numbers(headed.parse(), range(1, sheet.width), fix), labels, titles)

    # Without labels on both sides, only its entries tell a matrix from edges with further columns.
    sheet = headed if len(sheet.lines) > sheet.width else sheet
    columns = range(int(sheet.has_row_labels), sheet.width)
    if len(columns) != len(sheet.lines) or len(columns) < 3:
        return None
    try:
        matrix = sheet.numbers(sheet.parse(), columns, fix)
    except InputError:
        return None
    is_symmetric, is_stochastic = np.allclose(matrix, matrix.T, atol=0), np.allclose(matrix.sum(axis=1), 1)
    if matrix.diagonal().any() and not is_symmetric and not is_stochastic:
        return None
    if len(columns) == 3 and header is None:
        raise InputError(
            f"{sheet.path} may be an adjacency matrix or three weighted edges. Give the matrix's rows and "
            "columns the same labels, or set graph.header for the edges."
        )
    return matrix if len(columns) > 3 else None
