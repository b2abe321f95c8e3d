"""The eigenvalues of a graph's weighted Laplacian.

For a directed or scheduled graph, they are those of the symmetric part of the mean Laplacian.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import component_labels, laplacian, weighted_degrees
from distlangevin.graphs.closed_forms import exact_eigenvalues, exact_ends
from distlangevin.graphs.contraction import circulant_eigenvalues, cycle_contraction, random_contraction
from distlangevin.graphs.eigensolver import (
    DENSE_NODES,
    PATIENT,
    QUICK,
    Effort,
    Ends,
    alternating_start,
    dense_laplacian,
    laplacian_ends,
    matrix_ends,
)
from distlangevin.graphs.graph import NO_FIXED_EDGES, Complete, Graph, Radius, Scheduled, Static
from distlangevin.graphs.lowest import lowest_sparse

__all__ = ["Spectrum", "adjacency_spread", "eigenvalues", "laplacian", "lowest_eigenvalues", "spectrum"]

MAX_DENSE_NODES = 6_000
MAX_QUICK_ARCS = 6_000_000  # past this, even counting the pairs of a directed or scheduled graph is slow
TOO_SLOW = "the eigenvalues of this graph take too long to find during a run; `distlangevin spectrum` waits"
UNSETTLED = "the eigenvalues of this graph did not converge within the solver's limit"


@dataclass(frozen=True)
class Spectrum:
    """What is known of a graph. `reason` explains any figure that is None."""

    nodes: int
    edges: int | None  # the pairs that are ever linked, in either direction
    components: int | None
    lambda2: float | None  # 0 if disconnected; below 0 only if negative weights make L indefinite
    lambda_max: float | None
    slem: float | None  # the factor by which a step of x -= L x shrinks disagreement
    lambda_max_bound: float | None  # holds at every step of a schedule, not only on average
    reason: str | None = None


def changing_layers(graph: Graph) -> tuple[csr_array, ...]:
    """The layers of a graph whose contraction does not follow from lambda2 and lambda_max."""
    if isinstance(graph, Scheduled):
        return graph.layers
    return (graph.adjacency,) if isinstance(graph, Static) and graph.directed else ()


def count_components(graph: Static | Complete) -> int:
    if isinstance(graph, Complete):
        return 1 if graph.weight else graph.nodes
    return 1 if graph.known_lattice else int(component_labels(graph.adjacency).max()) + 1


def find_ends(graph: Static | Complete, effort: Effort, *, connected: bool) -> Ends:
    if (ends := exact_ends(graph)) is not None:
        return ends
    assert isinstance(graph, Static)
    if graph.nodes > DENSE_NODES and (modes := circulant_eigenvalues(graph.adjacency)) is not None:
        low, high = float(modes.real[1:].min()), float(modes.real.max())
        if low > 1e-8 * high:  # below that, the transform's rounding would show
            return low, high
    return laplacian_ends(graph.adjacency, effort, connected=connected)


def spectrum(graph: Graph, *, patient: bool = False) -> Spectrum:
    """The graph's size and the ends of its spectrum. Unless `patient`, give up after a second or two."""
    if isinstance(graph, Radius):
        return Spectrum(graph.nodes, None, None, None, None, None, None, NO_FIXED_EDGES)
    effort = PATIENT if patient else QUICK
    if layers := changing_layers(graph):
        if not patient and sum(layer.nnz for layer in layers) > MAX_QUICK_ARCS:
            return Spectrum(graph.nodes, None, None, None, None, None, graph.lambda_max_bound(), TOO_SLOW)
        effort = effort.halved()  # the contraction is a second eigenvalue problem

    mean = graph.mean_graph()
    components = count_components(mean)
    lambda2, lambda_max = find_ends(mean, effort, connected=components == 1)
    if isinstance(graph, Scheduled) and graph.schedule != "cycle":
        slem = random_contraction(graph, effort)
    elif layers:
        slem = cycle_contraction(layers, effort)
    elif graph.nodes == 1:
        slem = 0.0
    else:
        slem = None if lambda2 is None or lambda_max is None else max(abs(1 - lambda2), abs(1 - lambda_max))

    reason = (UNSETTLED if patient else TOO_SLOW) if None in (lambda2, lambda_max, slem) else None
    return Spectrum(
        graph.nodes, graph.edge_count(), components, lambda2, lambda_max, slem, graph.lambda_max_bound(), reason
    )


def eigenvalues(graph: Graph) -> Floats:
    """All the eigenvalues, increasing. Without a closed form, the limit is MAX_DENSE_NODES."""
    mean = graph.mean_graph()
    if (exact := exact_eigenvalues(mean)) is not None:
        return exact
    assert isinstance(mean, Static)
    if mean.nodes > MAX_DENSE_NODES:
        raise InputError(
            f"graph: this needs every eigenvalue, which is limited to {MAX_DENSE_NODES:,} nodes, not "
            f"{mean.nodes:,}. Use a smaller graph, or a lattice, star or complete graph with equal weights."
        )
    values = np.linalg.eigvalsh(dense_laplacian(mean.adjacency))
    values[np.argsort(abs(values))[: count_components(mean)]] = 0
    return values.astype(np.float64)


def lowest_eigenvalues(graph: Graph, count: int) -> Floats:
    """The `count` lowest eigenvalues with their repeats, from 0 up. Fewer, if the graph has fewer nodes."""
    mean = graph.mean_graph()
    if isinstance(mean, Complete) or mean.nodes <= max(3 * DENSE_NODES, 5 * count) or exact_ends(mean):
        return eigenvalues(mean)[:count]
    labels = component_labels(mean.adjacency)
    wanted = count - int(labels.max()) - 1
    if wanted <= 0:
        return np.zeros(count)
    if labels.max() == 0:
        return np.sort(np.append(0.0, lowest_sparse(mean.adjacency, wanted)))
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    parts = [lowest_eigenvalues(Static(mean.adjacency[nodes][:, nodes]), wanted + 1) for nodes in members]
    return np.sort(np.concatenate(parts))[:count]


def adjacency_spread(graph: Graph) -> float | None:
    """lambda_max(A) - lambda_min(A), by which the paper ranks graphs."""
    if isinstance(graph, Radius):
        return None
    mean = graph.mean_graph()
    if isinstance(mean, Complete) or np.ptp(totals := weighted_degrees(mean.adjacency)) <= 1e-14 * totals.max():
        return find_ends(mean, PATIENT, connected=False)[1]  # with equal degrees d, A = d I - L
    if mean.nodes <= DENSE_NODES:
        return float(np.ptp(np.linalg.eigvalsh(mean.adjacency.toarray())))
    start = alternating_start(mean.adjacency) + 1  # the top mode of A has one sign
    low, high = matrix_ends(mean.adjacency, start, PATIENT, centred=False, lowest=True)
    return None if low is None or high is None else high - low
