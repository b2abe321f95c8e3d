"""The best edges to add or to keep. The bound is that of the relaxation, which may take parts of edges."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from distlangevin.arrays import Floats
from distlangevin.design.edges import Edges
from distlangevin.design.modes import Modes
from distlangevin.design.problem import Problem
from distlangevin.design.result import Design, redrawn
from distlangevin.design.solver import Solution, solve
from distlangevin.design.swaps import EdgeSearch
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import component_labels, degrees
from distlangevin.graphs.graph import Static

ALL_PAIRS = 2_000  # up to this many candidates are all tried from the start
OUTER_NODES = 2_500
MAX_ADDED = 10_000
PRICING_ROUNDS = 6
ROUGH = 0.02


def sparsify(graph: Static, count: int, tolerance: float | None) -> Design:
    edges = Edges.of(graph.adjacency)
    if not graph.nodes - 1 <= count <= len(edges):
        raise InputError(
            f"design.budget: a connected part of this graph has from {graph.nodes - 1:,} to {len(edges):,} "
            f"edges, not {count:,}. Choose a number in that range."
        )
    weights = edges.weights_in(graph.adjacency)
    relaxed = relax(edges, weights, 0, count, tolerance)
    return rounded(graph, edges, weights, relaxed.x, count, relaxed.bound)


def add_edges(graph: Static, count: int, tolerance: float | None) -> Design:
    """Candidates are too many to list, so the relaxation takes in those that its dual point asks for."""
    own = Edges.of(graph.adjacency)
    pool = bridges(graph)
    absent = graph.nodes * (graph.nodes - 1) // 2 - len(own)
    if not len(pool) <= count <= min(absent, MAX_ADDED):
        raise InputError(
            f"design.budget: this graph needs {len(pool):,} more edges to be connected, and can take "
            f"{min(absent, MAX_ADDED):,}, not {count:,}. Choose a number in that range."
        )
    given = own.weights_in(graph.adjacency)
    weight = float(given.mean()) if len(own) else 1.0

    def with_pool() -> tuple[Edges, Floats]:
        return own + pool, np.r_[given, np.full(len(pool), weight)]

    edges, weights = with_pool()
    values, vectors = Modes(edges)(weights)
    places, bound = vectors * (values[0] / values), np.inf
    wanted = farthest_pairs(graph, places, absent if absent <= ALL_PAIRS else 2 * count)[0]
    for rounds_left in reversed(range(1 if absent <= ALL_PAIRS else PRICING_ROUNDS)):
        pool = Edges.of((pool + wanted).adjacency(np.ones(len(pool) + len(wanted))))
        edges, weights = with_pool()
        relaxed = relax(edges, weights, len(own), count, ROUGH if rounds_left else tolerance)
        places = relaxed.proof.vectors * np.sqrt(relaxed.proof.shares)
        wanted, lengths = farthest_pairs(graph, places, 2 * count)
        bound = min(bound, given @ relaxed.proof.slopes[: len(own)] + weight * lengths[:count].sum())
    return rounded(graph, edges, weights, relaxed.x, count, bound)


def relax(edges: Edges, weights: Floats, fixed: int, count: int, tolerance: float | None) -> Solution:
    """The first `fixed` edges stay, and shares of the others sum to `count`."""
    free = len(edges) - fixed
    problem = Problem(
        edges,
        loads=csr_array(np.full((1, free), 1 / count)),
        spread=csr_array(diags_array(weights[fixed:], offsets=-fixed, shape=(len(edges), free))),
        fixed=weights * (np.arange(len(edges)) < fixed),
    )
    return solve(problem, np.full(free, min(1, count / free)), tolerance)


def rounded(graph: Static, edges: Edges, weights: Floats, shares: Floats, count: int, bound: float) -> Design:
    fixed = len(edges) - len(shares)
    search = EdgeSearch(edges, weights, np.arange(len(edges)) >= fixed, count)
    chosen = search.best(np.r_[np.ones(fixed), shares])
    value = search.modes.lambda2(weights * chosen)
    note = "The bound allows parts of edges, so no choice of whole edges need come near it."
    return Design(redrawn(graph, edges, weights * chosen), value, max(value, float(bound)), "lambda2", (note,))


def bridges(graph: Static) -> Edges:
    """The fewest new edges that connect the graph, between the best linked nodes of its components."""
    by_degree = np.argsort(-degrees(graph.adjacency), kind="stable")
    hubs = by_degree[np.sort(np.unique(component_labels(graph.adjacency)[by_degree], return_index=True)[1])]
    return Edges(graph.nodes, np.full(len(hubs) - 1, hubs[0]), hubs[1:])


def farthest_pairs(graph: Static, places: Floats, count: int) -> tuple[Edges, Floats]:
    """Unlinked pairs that lie far apart, and limits on the `count` largest squared distances of any such."""
    radii = np.linalg.norm(places, axis=1)
    outer, inner = np.split(np.argsort(-radii, kind="stable"), [OUTER_NODES])
    lengths = radii[outer, None] ** 2 + radii[outer] ** 2 - 2 * places[outer] @ places[outer].T
    lengths[graph.adjacency[outer][:, outer].nonzero()] = -np.inf
    np.fill_diagonal(lengths, -np.inf)

    # The farthest pairs share few ends, so a spread of nodes each bring their own farthest partner too.
    spread = np.unique(np.linspace(0, len(outer) - 1, 200).astype(np.int64))
    partners = lengths[spread].argmax(axis=1)
    unlinked = np.isfinite(lengths[spread, partners])
    lengths[np.tri(len(outer), dtype=bool)] = -np.inf
    top = np.argpartition(-lengths, min(count, lengths.size - 1), axis=None)[:count]
    top = top[np.isfinite(lengths.flat[top])]
    tails, heads = np.unravel_index(top, lengths.shape)
    pairs = Edges(graph.nodes, outer[np.r_[tails, spread[unlinked]]], outer[np.r_[heads, partners[unlinked]]])

    unseen = (radii.max() + radii[inner]) ** 2  # limits every pair that an inner node is in
    return pairs, np.maximum(np.sort(lengths.flat[top])[::-1], unseen.max(initial=0))
