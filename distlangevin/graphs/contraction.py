"""The factor by which a round shrinks disagreement on a directed or scheduled graph."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from distlangevin.graphs.adjacency import component_labels, degrees, laplacian, weighted_sum
from distlangevin.graphs.closed_forms import circulant_eigenvalues
from distlangevin.graphs.eigensolver import (
    ROUNDING,
    Effort,
    block_laplacians,
    disagreement_operator,
    extreme_eigenvalues,
    laplacian_ends,
    product_work,
)
from distlangevin.graphs.graph import Graph, Scheduled


def contraction(graph: Graph, effort: Effort) -> float | None:
    """The factor for W = I - L: over a period or, if the rounds are random, in mean square."""
    if isinstance(graph, Scheduled) and graph.random:
        return random_contraction(graph, effort)
    return cycle_contraction(graph.adjacencies(), effort)


def push_contraction(graph: Graph, effort: Effort) -> float | None:
    """The factor for the column-stochastic C of a fixed or periodic graph."""
    # The transposed product has the same eigenvalues. Its factors are row stochastic, and come in reverse order.
    return cycle_contraction([off_diagonal(matrix.T.tocsr()) for matrix in reversed(graph.push_matrices())], effort)


def off_diagonal(matrix: csr_array) -> csr_array:
    return matrix - diags_array(matrix.diagonal(), format="csr")


def period_radius(adjacencies: Sequence[csr_array], effort: Effort) -> float | None:
    """The spectral radius, apart from the constant mode, of the product of I - L over the rounds."""
    work = sum(map(product_work, adjacencies))
    if 20 * work > effort.work:
        return None
    modes = [circulant_eigenvalues(adjacency) for adjacency in adjacencies]
    factors = [1 - values[1:] for values in modes if values is not None]
    if len(factors) == len(adjacencies):
        return float(abs(np.prod(factors, axis=0)).max(initial=0))

    period = disagreement_operator(*block_laplacians(adjacencies))
    values = extreme_eigenvalues(period, adjacencies[0].shape[0], "modulus", work, effort)
    return None if values is None else float(abs(values).max())


def cycle_contraction(adjacencies: Sequence[csr_array], effort: Effort) -> float | None:
    # Weights above 1 make the product grow, and a long period could overflow it.
    try:
        with np.errstate(over="raise", invalid="raise"):
            radius = period_radius(adjacencies, effort)
    except FloatingPointError, np.linalg.LinAlgError:
        return None
    if radius is None:
        return None
    if radius < ROUNDING:  # Taking the root would magnify the rounding error.
        return 0.0
    return radius ** (1 / len(adjacencies))


def random_contraction(graph: Scheduled, effort: Effort) -> float | None:
    """The square root of the second eigenvalue of E[W^2], for symmetric layers."""
    shares = graph.shares
    mean = laplacian(weighted_sum(graph.layers, shares))
    independent = graph.schedule == "each_at_random"
    work = (500_000 + 20 * graph.nodes) * len(graph.layers)
    if independent:
        work += 10 * np.square(degrees(mean), dtype=float).sum()
    if work > effort.work:
        return None
    factors = np.sqrt(shares * (1 - shares) if independent else shares)
    stacked = vstack([factor * laplacian(layer) for factor, layer in zip(factors, graph.layers, strict=True)])
    mean_square = stacked.T @ stacked
    if independent:
        mean_square = mean_square + mean @ mean
    # I - E[W^2] = 2 E[L] - E[L^2] is itself a Laplacian, of a graph with signed weights.
    adjacency = off_diagonal(csr_array(mean_square - 2 * mean))
    gap, _ = laplacian_ends(adjacency, effort, connected=component_labels(adjacency).max() == 0)
    if gap is None:
        return None
    return 0.0 if 1 - gap < ROUNDING else float(np.sqrt(1 - gap))
