"""How much one step shrinks disagreement on a directed or scheduled graph.

Every layer has equal weight into and out of each node, so a step keeps the mean.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from distlangevin.arrays import Floats
from distlangevin.graphs.adjacency import component_labels, degrees, laplacian, weighted_sum
from distlangevin.graphs.eigensolver import DENSE_NODES, Effort, laplacian_ends, product_work, start_vector
from distlangevin.graphs.graph import Scheduled

ROUNDING = 1e-14
KRYLOV_VECTORS = 40


def circulant_eigenvalues(adjacency: csr_array) -> np.ndarray | None:
    """L's complex eigenvalues by Fourier mode, if each row is the one above it turned by one place."""
    nodes, counts = adjacency.shape[0], degrees(adjacency)
    if counts.min() != counts.max():
        return None
    first = adjacency[[0]].toarray().ravel()
    hops = (adjacency.indices - np.arange(nodes, dtype=np.int32).repeat(counts)) % nodes
    return first.sum() - np.fft.fft(first) if np.array_equal(first[hops], adjacency.data) else None


def period_radius(layers: Sequence[csr_array], effort: Effort) -> float | None:
    """The spectral radius, away from consensus, of the product of I - L over the layers."""
    nodes = layers[0].shape[0]
    work = sum(map(product_work, layers))
    if 20 * work > effort.work:
        return None
    modes = [circulant_eigenvalues(layer) for layer in layers]
    factors = [1 - values[1:] for values in modes if values is not None]
    if len(factors) == len(layers):
        return float(abs(np.prod(factors, axis=0)).max(initial=0))

    laplacians = [laplacian(layer) for layer in layers]

    def period(states: Floats) -> Floats:
        for matrix in laplacians:
            states = states - matrix @ states
        return states - states.mean(axis=0)

    if nodes <= DENSE_NODES:
        return float(abs(np.linalg.eigvals(period(np.eye(nodes)))).max())

    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    start = start_vector(nodes)
    if abs(period(start)).max() < ROUNDING:
        return 0.0
    restarts = int(effort.work / (KRYLOV_VECTORS * (work + 2 * KRYLOV_VECTORS * nodes + 50_000)))
    if restarts == 0:
        return None
    operator = LinearOperator((nodes, nodes), period, dtype=np.float64)
    try:
        values = eigs(operator, 4, v0=start, ncv=KRYLOV_VECTORS, maxiter=restarts, tol=1e-10, rng=0)[0]
    except ArpackError:
        return None
    return float(abs(values).max())


def cycle_contraction(layers: Sequence[csr_array], effort: Effort) -> float | None:
    radius = period_radius(layers, effort)
    if radius is None:
        return None
    return 0.0 if radius < ROUNDING else radius ** (1 / len(layers))  # a root would magnify rounding


def random_contraction(graph: Scheduled, effort: Effort) -> float | None:
    """The square root of the second eigenvalue of E[W^2], for W = I - L."""
    shares = graph.shares
    mean = laplacian(weighted_sum(graph.layers, shares))
    independent = graph.schedule == "each_at_random"
    work = 500_000 * len(graph.layers) + 20 * graph.nodes * len(graph.layers)
    if work + independent * 10 * np.square(degrees(mean), dtype=float).sum() > effort.work:
        return None
    factors = np.sqrt(shares * (1 - shares) if independent else shares)
    stacked = vstack([factor * laplacian(layer) for factor, layer in zip(factors, graph.layers, strict=True)])
    square = stacked.T @ stacked + (mean @ mean if independent else 0)
    # I - E[W^2] = 2 E[L] - E[L^2] is itself a Laplacian, of a graph with signed weights.
    negated = csr_array(square - 2 * mean)
    adjacency = negated - diags_array(negated.diagonal(), format="csr")
    gap, _ = laplacian_ends(adjacency, effort, connected=component_labels(adjacency).max() == 0)
    if gap is None:
        return None
    return 0.0 if 1 - gap < ROUNDING else float(np.sqrt(1 - gap))
