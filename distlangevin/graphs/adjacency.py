"""Making and combining the adjacency matrices that graph.py describes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, diags_array

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.graphs.graph import Complete, Scheduled, Static

MAX_NODES = 100_000_000
MAX_EDGES = 200_000_000
MAX_STORED_COMPLETE = 5_000


def check_size(nodes: float, edges: float) -> None:
    """Refuse a graph before any memory is spent on it."""
    for count, limit, what in (nodes, MAX_NODES, "nodes"), (edges, MAX_EDGES, "edges"):
        if count > limit:
            raise InputError(f"graph: this graph has more than the limit of {limit:,} {what}. Make it smaller.")


def from_arcs(nodes: int, rows: Integers, columns: Integers, weights: Floats | float = 1.0) -> csr_array:
    """The matrix with these entries. Repeats add up."""
    data = np.full(len(rows), weights, dtype=np.float64)
    matrix = csr_array((data, (rows.astype(np.int32), columns.astype(np.int32))), shape=(nodes, nodes))
    matrix.eliminate_zeros()
    return matrix


def from_pairs(nodes: int, pairs: Integers, weights: Floats | float = 1.0) -> csr_array:
    """The symmetric adjacency of an (edges, 2) array that lists each edge once."""
    one_way = from_arcs(nodes, pairs[:, 0], pairs[:, 1], weights)
    return one_way + one_way.T


def with_weights(adjacency: csr_array, data: Floats) -> csr_array:
    """The same edges with other weights. The index arrays are shared, to save memory."""
    return csr_array((data, adjacency.indices, adjacency.indptr), shape=adjacency.shape)


def weighted_sum(layers: Sequence[csr_array], factors: Floats) -> csr_array:
    """In one pass, since adding thousands of layers in turn would take quadratic time."""
    entries = [layer.tocoo() for layer in layers]
    return from_arcs(
        layers[0].shape[0],
        np.concatenate([entry.row for entry in entries]),
        np.concatenate([entry.col for entry in entries]),
        np.concatenate([factor * entry.data for factor, entry in zip(factors, entries, strict=True)]),
    )


def links(graph: Static | Scheduled) -> csr_array:
    """A symmetric matrix with an entry for each pair that is ever linked, in either direction."""
    if isinstance(graph, Static):
        union = graph.adjacency
    else:
        union = weighted_sum([abs(layer) for layer in graph.layers], np.ones(len(graph.layers)))
    return abs(union) + abs(union).T if graph.directed else union


def degrees(adjacency: csr_array) -> Integers:
    return np.diff(adjacency.indptr)


def weighted_degrees(adjacency: csr_array) -> Floats:
    return adjacency @ np.ones(adjacency.shape[0])


def laplacian(adjacency: csr_array) -> csr_array:
    """L = diag(A 1) - A."""
    return diags_array(weighted_degrees(adjacency), format="csr") - adjacency


def component_labels(adjacency: csr_array) -> Integers:
    """The connected component of each node of an undirected graph, numbered from 0."""
    from scipy.sparse.csgraph import connected_components

    # On a symmetric matrix the strong components are the same, and need no transposed copy.
    return connected_components(adjacency, connection="strong")[1]


def largest_component(graph: Static) -> Static:
    """Of components of equal size, the one that holds the lowest node."""
    labels = component_labels(graph.adjacency)
    kept = np.flatnonzero(labels == labels[np.bincount(labels)[labels].argmax()]).tolist()
    if len(kept) == graph.nodes:
        return graph
    return replace(
        graph,
        adjacency=graph.adjacency[kept][:, kept].sorted_indices(),
        names=kept if graph.names is None else [graph.names[node] for node in kept],
        notes=(*graph.notes, f"Kept the largest component: {len(kept):,} of {graph.nodes:,} nodes."),
    )


def as_static(graph: Complete | Static) -> Static:
    """The graph with its edges stored one by one."""
    if isinstance(graph, Static):
        return graph
    if graph.nodes > MAX_STORED_COMPLETE:
        raise InputError(
            f"graph.nodes: this needs every edge of the complete graph stored, which is limited to "
            f"{MAX_STORED_COMPLETE:,} nodes, not {graph.nodes:,}. Use fewer nodes or a sparse graph."
        )
    adjacency = graph.weight * csr_array(~np.eye(graph.nodes, dtype=bool)).astype(np.float64)
    adjacency.eliminate_zeros()
    return Static(adjacency, weighted=True)
