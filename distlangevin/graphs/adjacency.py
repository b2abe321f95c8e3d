"""Making and combining the adjacency matrices that graph.py describes."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, diags_array

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError

MAX_NODES = 100_000_000
MAX_EDGES = 200_000_000
MIN_WEIGHT, MAX_WEIGHT = 1e-100, 1e50  # The solvers take powers and inverses of the weights, which must not overflow.


def check_size(nodes: float, edges: float) -> None:
    """Refuse a graph before any memory is spent on it."""
    for count, limit, what in (nodes, MAX_NODES, "nodes"), (edges, MAX_EDGES, "edges"):
        if count > limit:
            raise InputError(f"graph: this graph has more than the limit of {limit:,} {what}. Make it smaller.")


def check_weight(total: float) -> None:
    """Refuse a graph whose largest sum of weights around an edge is so extreme that arithmetic on it would overflow."""
    if total != 0 and not MIN_WEIGHT <= total <= MAX_WEIGHT:
        raise InputError(
            f"graph: the weights are out of range. Around the heaviest edge they must add up to between {MIN_WEIGHT:g} "
            f"and {MAX_WEIGHT:g}. Change graph.strength, or the weights themselves."
        )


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


def scaled_weights(adjacency: csr_array, factor: float) -> csr_array:
    """The adjacency times a factor. A factor of 0 leaves no edges."""
    return with_weights(adjacency, factor * adjacency.data) if factor else csr_array(adjacency.shape)


def weighted_sum(layers: Sequence[csr_array], factors: Floats) -> csr_array:
    """The sum of each layer times its factor, in one pass, since adding them in turn takes quadratic time."""
    entries = [layer.tocoo() for layer in layers]
    return from_arcs(
        layers[0].shape[0],
        np.concatenate([entry.row for entry in entries]),
        np.concatenate([entry.col for entry in entries]),
        np.concatenate([factor * entry.data for factor, entry in zip(factors, entries, strict=True)]),
    )


def union(layers: Sequence[csr_array]) -> csr_array:
    """A matrix with an entry wherever some layer has one. Weights of opposite signs do not cancel."""
    return weighted_sum([abs(layer) for layer in layers], np.ones(len(layers)))


def degrees(adjacency: csr_array) -> Integers:
    """The number of neighbours that send to each node."""
    return np.diff(adjacency.indptr)


def weighted_degrees(adjacency: csr_array) -> Floats:
    return adjacency @ np.ones(adjacency.shape[0])


def laplacian(adjacency: csr_array) -> csr_array:
    """L = diag(A 1) - A."""
    return diags_array(weighted_degrees(adjacency), format="csr") - adjacency


def push_matrix(adjacency: csr_array) -> csr_array:
    """The column-stochastic C: a node splits what it holds equally among itself and those that it sends to."""
    shares = 1 / (1 + np.bincount(adjacency.indices, minlength=adjacency.shape[0]))
    return with_weights(adjacency, shares[adjacency.indices]) + diags_array(shares, format="csr")


def is_balanced(adjacency: csr_array) -> bool:
    """Whether the weights into each node sum to those out of it, up to rounding."""
    excess = adjacency.sum(axis=1) - adjacency.sum(axis=0)
    return bool((abs(excess) <= 1e-12 * weighted_degrees(abs(adjacency))).all())


def degree_bound(adjacency: csr_array) -> float:
    """The sum of the two largest weighted degrees, which no eigenvalue of L exceeds in modulus.

    The bound is Anderson and Morley's. Brauer's ovals show that it also holds for a directed graph.
    """
    totals = weighted_degrees(abs(adjacency) if adjacency.data.min(initial=0) < 0 else adjacency)
    largest = float(totals.max())
    totals[totals.argmax()] = 0
    return largest + float(totals.max())


def component_labels(adjacency: csr_array) -> Integers:
    """The strongly connected component of each node, numbered from 0."""
    from scipy.sparse.csgraph import connected_components

    # For an undirected graph these are the ordinary components, and SciPy finds them without a transposed copy.
    return connected_components(adjacency, connection="strong")[1]
