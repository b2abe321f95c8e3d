"""The best weights for the edges of a connected graph."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from distlangevin.arrays import Floats
from distlangevin.design.edges import EdgeList
from distlangevin.design.modes import DENSE_NODES, LaplacianModes
from distlangevin.design.program import GapProgram
from distlangevin.design.result import Design, with_edges
from distlangevin.design.solver import solve
from distlangevin.errors import InputError
from distlangevin.graphs.graph import Static
from distlangevin.graphs.spectrum import spectrum
from distlangevin.graphs.weights import WEIGHT_RULES

SIGNED_NODES = 1_000  # Negative weights need the whole spectrum, which limits the size.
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
    edges = EdgeList.of(graph.adjacency)
    mixing = GapProgram(edges, edges.incidence, two_sided=True)
    averaging = GapProgram(edges, csr_array((0, len(edges))), two_sided=True, signed=True)
    closed_forms = [
        edges.weights_in(WEIGHT_RULES[name](graph).adjacency) for name in ("metropolis", "hastings", "max_degree")
    ]
    metropolis = closed_forms[0]
    notes: tuple[str, ...] = ()
    modes = LaplacianModes(edges, SIGNED_NODES if signed else DENSE_NODES)
    if signed and not modes.complete:
        solution = solve(mixing, metropolis, tolerance, modes)
        bound = averaging.bound(solution.dual.slopes)
        notes = (f"Above {SIGNED_NODES:,} nodes these are the fastest mixing weights, at their best scale.",)
    else:
        solution = solve(averaging if signed else mixing, metropolis, tolerance, modes)
        bound = solution.bound

    # At its best scale max_degree is best_constant, so no closed-form rule can beat the winner.
    scaled = [best_scaled(edges, weights, signed=signed) for weights in (solution.x, *closed_forms)]
    gap, weights = max(scaled, key=lambda entry: entry[0])
    return Design(with_edges(graph, edges, weights), 1 - gap, 1 - max(bound, gap), "slem", notes)


def best_scaled(edges: EdgeList, weights: Floats, *, signed: bool) -> tuple[float, Floats]:
    """The multiple of these weights that has the largest mixing gap, and that gap."""
    ends = spectrum(Static(edges.adjacency(weights)), patient=True)
    lambda2 = ends.lambda2 if ends.lambda2 is not None else LaplacianModes(edges).lambda2(weights)
    lambda_max = ends.lambda_max or ends.lambda_max_bound
    assert lambda_max is not None
    scale = 2 / (lambda2 + lambda_max)
    if not signed:
        scale = min(scale, 1 / (edges.incidence @ weights).max())
    return min(float(scale * lambda2), 1.0), scale * weights


def edge_costs(graph: Static, edges: EdgeList, weights_are_costs: bool) -> Floats:
    return edges.weights_in(graph.adjacency) if weights_are_costs else np.ones(len(edges))


def budget_program(edges: EdgeList, costs: Floats) -> GapProgram:
    """The program for a budget of 1, in which x is each edge's share of the budget."""
    return GapProgram(edges, csr_array(np.ones((1, len(edges)))), weight_map=csr_array(diags_array(1 / costs)))


def best_connected(graph: Static, budget: float, *, weights_are_costs: bool, tolerance: float | None) -> Design:
    """The largest lambda2 with sum(cost x weight) = budget. Each edge costs 1, or else its weight in the graph."""
    edges = EdgeList.of(graph.adjacency)
    costs = edge_costs(graph, edges, weights_are_costs)
    program, modes = budget_program(edges, costs), LaplacianModes(edges)
    closed_forms = [
        costs * edges.weights_in(WEIGHT_RULES[name](graph).adjacency) for name in ("unit", "metropolis", "hastings")
    ]

    def best_of(choices: list[Floats]) -> tuple[float, Floats]:
        shares = [x / x.sum() for x in choices]
        return max(((modes.lambda2(program.weights(x)), x) for x in shares), key=lambda entry: entry[0])

    _, start = best_of(closed_forms)
    solution = solve(program, start, tolerance, modes)
    gap, x = best_of([solution.x, start])
    designed = with_edges(graph, edges, budget * program.weights(x))
    return Design(designed, budget * gap, budget * max(gap, solution.bound), "lambda2")
