"""The best weights for the edges of a connected graph."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from distlangevin.arrays import Floats
from distlangevin.design.edges import Edges
from distlangevin.design.modes import DENSE_NODES, Modes
from distlangevin.design.problem import Problem
from distlangevin.design.result import Design, redrawn
from distlangevin.design.solver import solve
from distlangevin.errors import InputError
from distlangevin.graphs.graph import Static
from distlangevin.graphs.spectrum import spectrum
from distlangevin.graphs.weights import WEIGHT_RULES

SIGNED_NODES = 1_000  # negative weights need the whole spectrum
MAX_NODES = 200_000
MAX_EDGES = 1_000_000


def check_designable(graph: Static) -> None:
    if graph.directed:
        raise InputError("graph: weights and edges are designed for undirected graphs only. Use one of those.")
    if graph.nodes > MAX_NODES or graph.adjacency.nnz > 2 * MAX_EDGES:
        raise InputError(
            f"graph: design is limited to {MAX_NODES:,} nodes and {MAX_EDGES:,} edges. "
            'Use a smaller graph, or graph.weights = "metropolis".'
        )


def fastest(graph: Static, *, signed: bool, tolerance: float | None = None) -> Design:
    """The least SLEM of I - L. Unless `signed`, that matrix has no negative entry."""
    edges = Edges.of(graph.adjacency)
    mixing = Problem(edges, edges.ends, two_sided=True)
    averaging = Problem(edges, csr_array((0, len(edges))), two_sided=True, signed=True)
    rivals = [
        edges.weights_in(WEIGHT_RULES[name](graph).adjacency) for name in ("metropolis", "hastings", "max_degree")
    ]
    notes: tuple[str, ...] = ()
    modes = Modes(edges, SIGNED_NODES if signed else DENSE_NODES)
    if signed and not modes.complete:
        solution = solve(mixing, rivals[0], tolerance, modes)
        bound = averaging.bound(solution.proof.slopes)
        notes = (f"Above {SIGNED_NODES:,} nodes these are the fastest mixing weights, at their best scale.",)
    else:
        solution = solve(averaging if signed else mixing, rivals[0], tolerance, modes)
        bound = solution.bound

    # At its best scale max_degree is best_constant, so no closed-form rule can beat the winner.
    scaled = [best_scaled(edges, weights, signed=signed) for weights in (solution.x, *rivals)]
    gap, weights = max(scaled, key=lambda entry: entry[0])
    return Design(redrawn(graph, edges, weights), 1 - gap, 1 - max(bound, gap), "slem", notes)


def best_scaled(edges: Edges, weights: Floats, *, signed: bool) -> tuple[float, Floats]:
    """The multiple of these weights that has the largest mixing gap, and that gap."""
    ends = spectrum(Static(edges.adjacency(weights)), patient=True)
    lambda2 = ends.lambda2 if ends.lambda2 is not None else Modes(edges).lambda2(weights)
    lambda_max = ends.lambda_max or ends.lambda_max_bound
    assert lambda_max is not None
    scale = 2 / (lambda2 + lambda_max)
    if not signed:
        scale = min(scale, 1 / (edges.ends @ weights).max())
    return min(float(scale * lambda2), 1.0), scale * weights


def best_connected(graph: Static, budget: float, *, priced: bool, tolerance: float | None) -> Design:
    """The largest lambda2 with sum(cost x weight) = budget. If `priced`, the graph's weights are costs."""
    edges = Edges.of(graph.adjacency)
    costs = edges.weights_in(graph.adjacency) if priced else np.ones(len(edges))
    # x is each edge's share of the budget.
    problem = Problem(edges, csr_array(np.ones((1, len(edges)))), spread=csr_array(diags_array(1 / costs)))
    modes = Modes(edges)
    rivals = [
        costs * edges.weights_in(WEIGHT_RULES[name](graph).adjacency) for name in ("unit", "metropolis", "hastings")
    ]

    def best_of(choices: list[Floats]) -> tuple[float, Floats]:
        shares = [x / x.sum() for x in choices]
        return max(((modes.lambda2(problem.weights(x)), x) for x in shares), key=lambda entry: entry[0])

    start = best_of(rivals)[1]
    solution = solve(problem, start, tolerance, modes)
    gap, x = best_of([solution.x, start])
    designed = redrawn(graph, edges, budget * problem.weights(x))
    return Design(designed, budget * gap, budget * max(gap, solution.bound), "lambda2")
