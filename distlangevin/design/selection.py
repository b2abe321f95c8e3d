"""The best edges to add or to keep. The bound is that of the relaxation, which may take parts of edges."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from distlangevin.arrays import Floats
from distlangevin.design.edges import EdgeList
from distlangevin.design.modes import LaplacianModes
from distlangevin.design.program import GapProgram
from distlangevin.design.result import Design, with_edges
from distlangevin.design.solver import Solution, solve
from distlangevin.design.swaps import EdgeSearch
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import component_labels, degrees
from distlangevin.graphs.graph import Static

ALL_PAIRS = 2_000  # Up to this many absent edges are all candidates from the start.
OUTER_NODES = 2_500
MAX_ADDED = 10_000
PRICING_ROUNDS = 6
ROUGH_TOLERANCE = 0.02


def sparsify(graph: Static, count: int, tolerance: float | None) -> Design:
    edges = EdgeList.of(graph.adjacency)
    if not graph.nodes - 1 <= count <= len(edges):
        raise InputError(
            f"design.budget: a connected part of this graph has from {graph.nodes - 1:,} to {len(edges):,} "
            f"edges, not {count:,}. Choose a number in that range."
        )
    weights = edges.weights_in(graph.adjacency)
    relaxed = relax(edges, weights, 0, count, tolerance)
    return with_whole_edges(graph, edges, weights, relaxed.x, count, relaxed.bound)


def add_edges(graph: Static, count: int, tolerance: float | None) -> Design:
    """Column generation: absent edges are too many to list, so the dual point picks those that become candidates."""
    own = EdgeList.of(graph.adjacency)
    candidates = bridges(graph)
    absent = graph.nodes * (graph.nodes - 1) // 2 - len(own)
    if not len(candidates) <= count <= min(absent, MAX_ADDED):
        raise InputError(
            f"design.budget: this graph needs {len(candidates):,} more edges to be connected, and can take "
            f"{min(absent, MAX_ADDED):,}, not {count:,}. Choose a number in that range."
        )
    given = own.weights_in(graph.adjacency)
    weight = float(given.mean()) if len(own) else 1.0

    def with_candidates() -> tuple[EdgeList, Floats]:
        return own + candidates, np.r_[given, np.full(len(candidates), weight)]

    edges, weights = with_candidates()
    values, vectors = LaplacianModes(edges)(weights)
    embedding, bound = vectors * (values[0] / values), np.inf
    wanted, _ = farthest_pairs(graph, embedding, absent if absent <= ALL_PAIRS else 2 * count)
    for rounds_left in reversed(range(1 if absent <= ALL_PAIRS else PRICING_ROUNDS)):
        candidates = EdgeList.of((candidates + wanted).adjacency(np.ones(len(candidates) + len(wanted))))
        edges, weights = with_candidates()
        relaxed = relax(edges, weights, len(own), count, ROUGH_TOLERANCE if rounds_left else tolerance)
        embedding = relaxed.dual.vectors * np.sqrt(relaxed.dual.shares)
        wanted, lengths = farthest_pairs(graph, embedding, 2 * count)
        bound = min(bound, float(given @ relaxed.dual.slopes[: len(own)] + weight * lengths[:count].sum()))
    return with_whole_edges(graph, edges, weights, relaxed.x, count, bound)


def relax(edges: EdgeList, weights: Floats, fixed: int, count: int, tolerance: float | None) -> Solution:
    """The first `fixed` edges stay, and shares of the others sum to `count`."""
    free = len(edges) - fixed
    program = GapProgram(
        edges,
        constraints=csr_array(np.full((1, free), 1 / count)),
        weight_map=csr_array(diags_array(weights[fixed:], offsets=-fixed, shape=(len(edges), free))),
        fixed=np.r_[weights[:fixed], np.zeros(free)],
    )
    return solve(program, np.full(free, min(1, count / free)), tolerance)


def with_whole_edges(
    graph: Static, edges: EdgeList, weights: Floats, shares: Floats, count: int, bound: float
) -> Design:
    fixed = len(edges) - len(shares)
    search = EdgeSearch(edges, weights, np.arange(len(edges)) >= fixed, count)
    chosen = search.best(np.r_[np.ones(fixed), shares])
    value = search.modes.lambda2(weights * chosen)
    note = "The bound allows parts of edges, so no choice of whole edges need come near it."
    return Design(with_edges(graph, edges, weights * chosen), value, max(value, float(bound)), "lambda2", (note,))


def bridges(graph: Static) -> EdgeList:
    """The fewest new edges that connect the graph, between the best linked nodes of its components."""
    by_degree = np.argsort(-degrees(graph.adjacency), kind="stable")
    hubs = by_degree[np.sort(np.unique(component_labels(graph.adjacency)[by_degree], return_index=True)[1])]
    return EdgeList(graph.nodes, np.full(len(hubs) - 1, hubs[0]), hubs[1:])


def farthest_pairs(graph: Static, embedding: Floats, count: int) -> tuple[EdgeList, Floats]:
    """Unlinked pairs that lie far apart, and upper bounds on the `count` largest squared distances of such pairs."""
    radii = np.linalg.norm(embedding, axis=1)
    outer, inner = np.split(np.argsort(-radii, kind="stable"), [OUTER_NODES])
    lengths = radii[outer, None] ** 2 + radii[outer] ** 2 - 2 * embedding[outer] @ embedding[outer].T
    lengths[graph.adjacency[outer][:, outer].nonzero()] = -np.inf
    np.fill_diagonal(lengths, -np.inf)

    # The farthest pairs share few ends, so a sample of the nodes each add their own farthest partner.
    sample = np.unique(np.linspace(0, len(outer) - 1, 200).astype(np.int64))
    partners = lengths[sample].argmax(axis=1)
    unlinked = np.isfinite(lengths[sample, partners])
    lengths[np.tri(len(outer), dtype=bool)] = -np.inf
    top = np.argpartition(-lengths, min(count, lengths.size - 1), axis=None)[:count]
    top = top[np.isfinite(lengths.flat[top])]
    tails, heads = np.unravel_index(top, lengths.shape)
    pairs = EdgeList(graph.nodes, outer[np.r_[tails, sample[unlinked]]], outer[np.r_[heads, partners[unlinked]]])

    unseen = (radii.max() + radii[inner]) ** 2  # This bounds every pair that has an inner node.
    return pairs, np.maximum(np.sort(lengths.flat[top])[::-1], unseen.max(initial=0))
