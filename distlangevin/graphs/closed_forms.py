"""Laplacian spectra that are known exactly: lattices, stars and complete graphs with equal weights."""

from functools import reduce

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.graphs.adjacency import degrees
from distlangevin.graphs.graph import Complete, Graph, Lattice, Static


def is_star(graph: Graph) -> bool:
    leaves = graph.nodes - 1
    if graph.directed or graph.changing or graph.stored_arcs != 2 * leaves:
        return False
    return bool(degrees(graph.arcs()).max() == leaves)


def axis_eigenvalues(lattice: Lattice, side: int, modes: Floats) -> Floats:
    """Those of a path or a ring, by sines, which keep the small ones accurate."""
    return 4 * np.sin(np.pi * modes / (side if lattice.wraps(side) else 2 * side)) ** 2


def common_weight(graph: Static) -> float | None:
    data = graph.adjacency.data
    return float(data[0]) if len(data) and not graph.directed and 0 < data.min() == data.max() else None


def exact_ends(graph: Static | Complete) -> tuple[float, float] | None:
    """lambda2 and lambda_max, without listing the eigenvalues between them."""
    nodes = graph.nodes
    if nodes == 1 or (isinstance(graph, Static) and graph.adjacency.nnz == 0):
        return 0.0, 0.0
    if isinstance(graph, Complete):
        return nodes * graph.weight, nodes * graph.weight
    if (weight := common_weight(graph)) is None:
        return None
    if graph.adjacency.nnz == nodes * (nodes - 1):
        return exact_ends(Complete(nodes, weight))
    if lattice := graph.known_lattice:
        ends = weight * np.array(
            [
                axis_eigenvalues(lattice, side, np.array([1, side // 2 if lattice.wraps(side) else side - 1]))
                for side in lattice.shape
            ]
        )
        return float(ends[:, 0].min()), float(ends[:, 1].sum())
    return (weight, nodes * weight) if is_star(graph) else None


def exact_eigenvalues(graph: Static | Complete) -> Floats | None:
    """All the eigenvalues, in increasing order."""
    if (ends := exact_ends(graph)) is None:
        return None
    if isinstance(graph, Static) and graph.nodes > 1 and (lattice := graph.known_lattice):
        axes = [axis_eigenvalues(lattice, side, np.arange(float(side))) for side in lattice.shape]
        return graph.adjacency.data[0] * np.sort(reduce(np.add.outer, axes), axis=None)
    values = np.full(graph.nodes, ends[0])  # stars and complete graphs repeat lambda2
    values[0], values[-1] = 0.0, ends[1]
    return values
