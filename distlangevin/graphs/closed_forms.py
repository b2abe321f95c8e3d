"""Laplacian spectra that are known exactly: circulant graphs, and lattices, stars and complete graphs."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from distlangevin.arrays import Floats
from distlangevin.graphs.adjacency import degrees
from distlangevin.graphs.graph import Complete, Graph, Lattice, Static


def circulant_eigenvalues(adjacency: csr_array) -> NDArray[np.complex128] | None:
    """L's eigenvalues by Fourier mode, if each row is the one above it shifted by one place."""
    nodes, counts = adjacency.shape[0], degrees(adjacency)
    if counts.min() != counts.max():
        return None
    first = adjacency[[0]].toarray().ravel()
    hops = (adjacency.indices - np.arange(nodes, dtype=np.int32).repeat(counts)) % nodes
    return first.sum() - np.fft.fft(first) if np.array_equal(first[hops], adjacency.data) else None


def is_star(graph: Graph) -> bool:
    leaves = graph.nodes - 1
    if graph.directed or graph.changing or graph.stored_arcs != 2 * leaves:
        return False
    return bool(degrees(graph.arcs()).max() == leaves)


def axis_eigenvalues(lattice: Lattice, side: int, modes: Floats) -> Floats:
    """The eigenvalues of a path or a ring. They are written with sines, which keep the small ones accurate."""
    return 4 * np.sin(np.pi * modes / (side if lattice.wraps(side) else 2 * side)) ** 2


def common_weight(graph: Static | Complete) -> float | None:
    """The positive weight that all the edges of an undirected graph share, if there is one."""
    if graph.directed or not graph.stored_arcs:
        return None
    weights = graph.arcs().data
    return float(weights[0]) if 0 < weights.min() == weights.max() else None


def exact_ends(graph: Static | Complete) -> tuple[float, float] | None:
    """lambda2 and lambda_max, without listing the eigenvalues between them."""
    nodes = graph.nodes
    if graph.all_pairs or not graph.stored_arcs:
        return graph.lambda_max_bound(), graph.lambda_max_bound()  # With all pairs or none, the bound is exact.
    if (weight := common_weight(graph)) is None:
        return None
    if graph.stored_arcs == nodes * (nodes - 1):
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
    if graph.nodes > 1 and (lattice := graph.known_lattice):
        axes = [axis_eigenvalues(lattice, side, np.arange(float(side))) for side in lattice.shape]
        return graph.arcs().data[0] * np.sort(reduce(np.add.outer, axes), axis=None)
    lambda2, lambda_max = ends
    values = np.full(graph.nodes, lambda2)  # Stars and complete graphs repeat lambda2.
    values[0], values[-1] = 0.0, lambda_max
    return values
