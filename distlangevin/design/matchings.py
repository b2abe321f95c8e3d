"""How often to switch on each matching of a graph, as in MATCHA (Wang, Sahu, Yang, Joshi and Kar, 2019)."""

import numpy as np
from scipy.sparse import csr_array

from distlangevin.design.edges import EdgeList
from distlangevin.design.program import GapProgram
from distlangevin.design.result import Design
from distlangevin.design.solver import solve
from distlangevin.graphs.graph import Scheduled, Static
from distlangevin.graphs.matchings import split_into_matchings
from distlangevin.graphs.spectrum import spectrum
from distlangevin.graphs.weights import unit


def best_matchings(graph: Static, budget: float, tolerance: float | None) -> Design:
    """The probabilities, summing to at most `budget`, that give the mean graph the largest lambda2."""
    layers = split_into_matchings(unit(graph).adjacency)
    parts = [EdgeList.of(layer) for layer in layers]
    edges = EdgeList(graph.nodes, *np.concatenate([part.pairs for part in parts]).T)
    layer_of = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    program = GapProgram(
        edges,
        constraints=csr_array(np.full((1, len(layers)), 1 / budget)),
        weight_map=csr_array((np.ones(len(edges)), (np.arange(len(edges)), layer_of))),
    )
    solution = solve(program, np.full(len(layers), min(1, budget / len(layers))), tolerance)
    used = np.flatnonzero(solution.x)
    unweighted = Scheduled(tuple(layers[index] for index in used), "each_at_random", solution.x[used])
    weight = best_weight(unweighted)
    notes = (
        f"{solution.x.sum():.4g} of {len(layers)} matchings are active in a mean round, which is "
        f"{program.weights(solution.x).sum():.4g} of {len(edges):,} edges, each of weight {weight:.4g}.",
        "lambda2 is the mean graph's. The bound holds for these matchings and this weight.",
    )
    return Design(unweighted.scaled(weight), weight * solution.gap, weight * solution.bound, "lambda2", notes)


def best_weight(unweighted: Scheduled) -> float:
    """The edge weight at which a round shrinks the mean squared disagreement most."""
    from scipy.optimize import minimize_scalar

    ends = spectrum(unweighted, patient=True)
    lambda_max = ends.lambda_max or ends.lambda_max_bound
    assert lambda_max is not None
    if ends.slem is None:
        return 1 / (lambda_max + 2)  # This always contracts, since E[L^2] <= (lambda_max + 2) E[L].

    def contraction(weight: float) -> float:
        slem = spectrum(unweighted.scaled(weight), patient=True).slem
        return 1.0 if slem is None else slem

    limit = min(1, 2 / lambda_max)
    return float(minimize_scalar(contraction, bounds=(0, limit), options={"xatol": 1e-5 * limit}).x)
