"""The eigenvalues of a graph's weighted Laplacian.

For a fixed directed graph, lambda2 and lambda_max are real parts of L's complex eigenvalues. For a graph that
changes, they belong to its mean graph. The SLEM always describes the graph itself.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import component_labels, weighted_degrees
from distlangevin.graphs.closed_forms import circulant_eigenvalues, exact_eigenvalues, exact_ends
from distlangevin.graphs.contraction import contraction, push_contraction
from distlangevin.graphs.eigensolver import (
    DENSE_NODES,
    PATIENT,
    QUICK,
    Effort,
    adjacency_ends,
    block_laplacians,
    dense_laplacian,
    directed_ends,
    laplacian_ends,
    lowest_nonzero,
)
from distlangevin.graphs.graph import NO_FIXED_EDGES, Complete, Graph, Static
from distlangevin.graphs.krylov import Complexes, Ends

MAX_DENSE_NODES = 6_000
MAX_DENSE_DIRECTED_NODES = 2_000
MAX_QUICK_ARCS = 6_000_000  # Past this, even counting the pairs of a directed or scheduled graph is slow.
SOLVER_ERROR = 1e-9
TOO_SLOW = "the eigenvalues of this graph take too long to find during a run; `distlangevin spectrum` waits"
NOT_CONVERGED = "the eigenvalues of this graph did not converge within the solver's limit"


@dataclass(frozen=True)
class Spectrum:
    """What is known of a graph. `reason` explains any figure that should be there and is None."""

    nodes: int
    edges: int | None = None  # The number of pairs that are ever linked, in either direction.
    components: int | None = None  # For a directed graph, these are the strongly connected ones.
    lambda2: float | None = None  # It is 0 if parts of the graph never agree, and below 0 if L is indefinite.
    lambda_max: float | None = None
    slem: float | None = None  # The factor by which a round of x -= L x shrinks disagreement.
    lambda_max_bound: float | None = None  # It holds in every round, not only on average.
    reason: str | None = None
    arcs: int | None = None  # Only a directed graph has this figure and the next.
    push_slem: float | None = None  # The SLEM of the column-stochastic C.

    def summary(self) -> dict[str, Any]:
        """The figures that results and commands show."""
        figures = asdict(self)
        del figures["lambda_max_bound"]
        if self.arcs is None:
            del figures["arcs"], figures["push_slem"]
        return figures

    def notes(self) -> tuple[str, ...]:
        """A warning if some particles can never hear from others."""
        if self.components in (None, 1) or not self.edges:
            return ()
        if self.arcs is None:
            fault = f"has {self.components} components, so consensus across them is impossible and lambda2 = 0"
        else:
            fault = (
                f"is not strongly connected: it has {self.components} strongly connected components, so some "
                "particles never hear from others, and cannot find the mean or the optimum of all"
            )
        return (f'The graph {fault}. graph.component = "largest" keeps just the largest.',)


def spectrum(graph: Graph, *, patient: bool = False) -> Spectrum:
    """The graph's size and the ends of its spectrum. Unless `patient`, give up after a second or two."""
    if graph.follows_positions:
        return Spectrum(graph.nodes, reason=NO_FIXED_EDGES)
    effort = PATIENT if patient else QUICK
    bound = graph.lambda_max_bound()
    slem_is_separate = graph.directed or graph.changing  # It does not follow from lambda2 and lambda_max.
    if slem_is_separate:
        if not patient and graph.stored_arcs > MAX_QUICK_ARCS:
            return Spectrum(graph.nodes, lambda_max_bound=bound, reason=TOO_SLOW)
        effort = effort.halved()

    fixed = representative(graph)
    components = count_components(fixed)
    lambda2, lambda_max = find_ends(fixed, effort, connected=components == 1)
    slem = contraction(graph, effort) if slem_is_separate else symmetric_slem(graph.nodes, lambda2, lambda_max)
    missing = None in (lambda2, lambda_max, slem)

    arcs = push_slem = None
    if graph.directed:
        arcs, push_slem = int(graph.arcs().nnz), push_contraction(graph, effort.halved())
        missing = missing or push_slem is None
        if graph.changing:
            components = count_components(Static(graph.arcs(), directed=True))
        if components > 1:  # The eigenvalue 1 may then be repeated, and rounding must not make it look like a gap.
            slem, push_slem = rounded_to(1.0, slem), rounded_to(1.0, push_slem)

    reason = None
    if missing:
        reason = NOT_CONVERGED if patient else TOO_SLOW
    edges = graph.edge_count()
    return Spectrum(graph.nodes, edges, components, lambda2, lambda_max, slem, bound, reason, arcs, push_slem)


def representative(graph: Graph) -> Static | Complete:
    """The fixed graph whose eigenvalues are reported: the graph itself or, if it changes, its mean graph."""
    if graph.directed and not graph.changing:
        return Static(graph.arcs(), directed=True)
    return graph.mean_graph()


def symmetric_slem(nodes: int, lambda2: float | None, lambda_max: float | None) -> float | None:
    if nodes == 1:
        return 0.0
    if lambda2 is None or lambda_max is None:
        return None
    return max(abs(1 - lambda2), abs(1 - lambda_max))


def rounded_to(exact: float, found: float | None, scale: float = 1.0) -> float | None:
    """`exact`, if only the solver's error separates `found` from it."""
    return exact if found is not None and abs(found - exact) < SOLVER_ERROR * scale else found


def count_components(graph: Static | Complete) -> int:
    if graph.all_pairs:
        return 1 if graph.edge_count() else graph.nodes
    return 1 if graph.known_lattice else int(component_labels(graph.arcs()).max()) + 1


def find_ends(graph: Static | Complete, effort: Effort, *, connected: bool) -> Ends:
    """lambda2 and lambda_max, by the cheapest method that applies."""
    if (ends := exact_ends(graph)) is not None:
        return ends
    adjacency = graph.arcs()
    if (graph.directed or graph.nodes > DENSE_NODES) and (modes := circulant_eigenvalues(adjacency)) is not None:
        low, high = float(modes.real[1:].min()), float(modes.real.max())
        if low > 1e-8 * high:  # Below this, the Fourier transform's rounding would show.
            return low, high
    if not graph.directed:
        return laplacian_ends(adjacency, effort, connected=connected)
    lambda2, lambda_max = directed_ends(adjacency, effort)
    if not connected:
        lambda2 = rounded_to(0.0, lambda2, graph.lambda_max_bound())
    return lambda2, lambda_max


def check_dense_size(nodes: int, limit: int) -> None:
    if nodes > limit:
        raise InputError(
            f"graph: this needs every eigenvalue, which is limited to {limit:,} nodes, not "
            f"{nodes:,}. Use a smaller graph, or a lattice, star or complete graph with equal weights."
        )


def complex_eigenvalues(graph: Static | Complete) -> Complexes:
    """All the eigenvalues of a fixed directed graph, by increasing real part."""
    adjacency = graph.arcs()
    values = circulant_eigenvalues(adjacency)
    if values is None:
        check_dense_size(graph.nodes, MAX_DENSE_DIRECTED_NODES)
        [matrix], _ = block_laplacians([adjacency])
        values = np.linalg.eigvals(matrix.toarray()).astype(np.complex128)
    values[abs(values) < 1e-13 * graph.lambda_max_bound()] = 0
    return np.sort(values)


def eigenvalues(graph: Graph) -> Floats:
    """All the eigenvalues or their real parts, increasing. Without a closed form, the graph's size is limited."""
    fixed = representative(graph)
    if fixed.directed:
        return complex_eigenvalues(fixed).real
    if (exact := exact_eigenvalues(fixed)) is not None:
        return exact
    check_dense_size(fixed.nodes, MAX_DENSE_NODES)
    values = np.linalg.eigvalsh(dense_laplacian(fixed.arcs()))
    values[np.argsort(abs(values))[: count_components(fixed)]] = 0
    return values.astype(np.float64)


def lowest_eigenvalues(graph: Graph, count: int) -> Floats:
    """The `count` lowest eigenvalues with their repeats, from 0 up. A graph with fewer nodes gives fewer."""
    fixed = representative(graph)
    if fixed.directed or fixed.nodes <= max(3 * DENSE_NODES, 5 * count) or exact_ends(fixed):
        return eigenvalues(fixed)[:count]
    adjacency = fixed.arcs()
    labels = component_labels(adjacency)
    components = int(labels.max()) + 1
    wanted = count - components
    if wanted <= 0:
        return np.zeros(count)
    if components == 1:
        return np.sort(np.append(0.0, lowest_nonzero(adjacency, wanted)))
    members = [np.flatnonzero(labels == label) for label in range(components)]
    parts = [lowest_eigenvalues(Static(adjacency[nodes][:, nodes]), wanted + 1) for nodes in members]
    return np.sort(np.concatenate(parts))[:count]


def adjacency_spread(graph: Graph) -> float | None:
    """lambda_max(A) - lambda_min(A) of the mean graph, by which the paper ranks graphs."""
    if graph.follows_positions:
        return None
    mean = graph.mean_graph()
    if mean.all_pairs or np.ptp(totals := weighted_degrees(mean.arcs())) <= 1e-14 * totals.max():
        _, lambda_max = find_ends(mean, PATIENT, connected=False)
        return lambda_max  # With equal degrees d, A = d I - L.
    low, high = adjacency_ends(mean.arcs(), PATIENT)
    return None if low is None or high is None else high - low
