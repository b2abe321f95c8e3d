"""Splitting edges into matchings: sets of edges in which no node appears twice."""

import numpy as np
from scipy.sparse import csr_array, triu

from distlangevin.arrays import Integers
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import degrees, from_pairs

MAX_LAYER_ROWS = 200_000_000


def check_layer_count(layers: int, nodes: int) -> None:
    """Each layer stores a row for every node, so a hub, which forces many layers, is costly."""
    if layers * nodes > MAX_LAYER_ROWS:
        raise InputError(
            f"graph: {layers:,} matchings times {nodes:,} nodes is past the limit of {MAX_LAYER_ROWS:,}. "
            "Use a graph with fewer nodes or a lower largest degree."
        )


def round_robin(nodes: int, pairs: Integers) -> Integers:
    """The fewest colours for a complete graph, as the rounds of a tournament."""
    rounds = nodes - 1 + nodes % 2
    low, high = pairs.T
    return np.where(high == rounds, 2 * low, low + high) % rounds


def first_fit(nodes: int, pairs: Integers) -> Integers:
    """Give each edge in turn the lowest colour that is free at both its ends."""
    taken = [0] * nodes  # Bit c of an entry is set once the node has an edge of colour c.
    colours = []
    for i, j in zip(*pairs.T.tolist(), strict=True):
        busy = taken[i] | taken[j]
        lowest_free = ~busy & (busy + 1)
        taken[i] |= lowest_free
        taken[j] |= lowest_free
        colours.append(lowest_free.bit_length() - 1)
    return np.array(colours)


def split_into_matchings(adjacency: csr_array) -> list[csr_array]:
    """Symmetric matchings that sum to the adjacency. There are fewer than twice the largest degree."""
    nodes = adjacency.shape[0]
    if adjacency.nnz == 0:
        return []
    check_layer_count(int(degrees(adjacency).max()), nodes)
    upper = triu(adjacency, 1, format="coo")
    pairs = np.column_stack([upper.row, upper.col])
    colours = (round_robin if adjacency.nnz == nodes * (nodes - 1) else first_fit)(nodes, pairs)
    groups = np.split(np.argsort(colours, kind="stable"), np.cumsum(np.bincount(colours))[:-1])
    return [from_pairs(nodes, pairs[group], upper.data[group]) for group in groups]
