"""How often to switch on each matching of a graph, as in MATCHA (Wang, Sahu, Yang, Joshi and Kar, 2019)."""

import numpy as np
from scipy.sparse import csr_array

from distlangevin.design.edges import Edges
from distlangevin.design.problem import Problem
from distlangevin.design.result import Design
from distlangevin.design.solver import solve
from distlangevin.graphs.graph import Scheduled, Static
from distlangevin.graphs.matchings import split_into_matchings
from distlangevin.graphs.spectrum import spectrum
from distlangevin.graphs.weights import unit


def best_matchings(graph: Static, budget: float, tolerance: float | None) -> Design:
    """The probabilities, summing to at most `budget`, that give the mean graph the largest lambda2."""
    layers = split_into_matchings(unit(graph).adjacency)
    parts = [Edges.of(layer) for layer in layers]
    edges = Edges(graph.nodes, *np.concatenate([part.pairs for part in parts]).T)
    layer_of = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    problem = Problem(
        edges,
        loads=csr_array(np.full((1, len(layers)), 1 / budget)),
        spread=csr_array((np.ones(len(edges)), (np.arange(len(edges)), layer_of))),
    )
    solution = solve(problem, np.full(len(layers), min(1, budget / len(layers))), tolerance)
    used = np.flatnonzero(solution.x)
    bare = Scheduled(tuple(layers[index] for index in used), "each_at_random", solution.x[used])
    weight = best_weight(bare)
    notes = (
        f"{solution.x.sum():.4g} of {len(layers)} matchings are active in a mean step, which is "
        f"{problem.weights(solution.x).sum():.4g} of {len(edges):,} edges, each of weight {weight:.4g}.",
        "lambda2 is the mean graph's. The bound holds for these matchings and this weight.",
    )
    return Design(weighted(bare, weight), weight * solution.gap, weight * solution.bound, "lambda2", notes)


def weighted(bare: Scheduled, weight: float) -> Scheduled:
    return Scheduled(tuple(weight * layer for layer in bare.layers), bare.schedule, bare.probabilities)


def best_weight(bare: Scheduled) -> float:
    """The edge weight at which a step shrinks the mean squared disagreement most."""
    from scipy.optimize import minimize_scalar

    ends = spectrum(bare, patient=True)
    lambda_max = ends.lambda_max or ends.lambda_max_bound
    assert lambda_max is not None
    if ends.slem is None:
        return 1 / (lambda_max + 2)  # always contracts, as E[L^2] <= (lambda_max + 2) E[L]

    def contraction(weight: float) -> float:
        slem = spectrum(weighted(bare, weight), patient=True).slem
        return 1.0 if slem is None else slem

    limit = min(1, 2 / lambda_max)
    return float(minimize_scalar(contraction, bounds=(0, limit), options={"xatol": 1e-5 * limit}).x)
