"""The weight rules that have a closed form."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import degrees, with_weights
from distlangevin.graphs.graph import Static
from distlangevin.graphs.spectrum import spectrum

WeightRule = Callable[[Static], Static]
WeightName = Literal[
    "unit",
    "given",
    "metropolis",
    "hastings",
    "max_degree",
    "in_degree",
    "best_constant",
    "fastest_mixing",
    "fastest_averaging",
]

DIRECTED_RULES = "in_degree", "max_degree", "unit", "given"  # The other rules need symmetric weights.
NO_GIVEN_WEIGHTS = 'graph.weights = "given", but this graph carries no weights. Use "unit" or "metropolis".'


def reweighted(graph: Static, data: Floats) -> Static:
    return replace(graph, adjacency=with_weights(graph.adjacency, data))


def constant(graph: Static, weight: float) -> Static:
    return reweighted(graph, np.full(graph.adjacency.nnz, weight))


def larger_degree(graph: Static) -> Integers:
    """max(d_i, d_j) for each stored edge, in the narrowest type that holds it."""
    counts = degrees(graph.adjacency)
    narrow = counts.astype(np.min_scalar_type(int(counts.max()) + 1))
    return np.maximum(np.repeat(narrow, counts), narrow[graph.adjacency.indices])


def unit(graph: Static) -> Static:
    return constant(graph, 1.0)


def given(graph: Static) -> Static:
    if not graph.weighted:
        raise InputError(NO_GIVEN_WEIGHTS)
    return graph


def metropolis(graph: Static) -> Static:
    return reweighted(graph, 1.0 / (1 + larger_degree(graph)))


def hastings(graph: Static) -> Static:
    return reweighted(graph, 1.0 / larger_degree(graph))


def max_degree(graph: Static) -> Static:
    return constant(graph, 1.0 / max(1, int(degrees(graph.adjacency).max())))


def in_degree(graph: Static) -> Static:
    """Each particle gives equal weight to itself and to each one that sends to it."""
    counts = degrees(graph.adjacency)
    weighted = reweighted(graph, np.repeat(1 / (1 + counts), counts))
    # On an undirected graph these weights are symmetric only if neighbours have equal degrees.
    if graph.directed or np.array_equal(counts.repeat(counts), counts[graph.adjacency.indices]):
        return weighted
    return replace(weighted, directed=True)


def best_constant(graph: Static) -> Static:
    if graph.adjacency.nnz == 0:
        return graph
    ends = spectrum(unit(graph), patient=True)
    if ends.lambda2 is None or ends.lambda_max is None:
        raise InputError(f'graph.weights = "best_constant" needs the spectrum: {ends.reason}. Use "metropolis".')
    if ends.components != 1:
        raise InputError(
            'graph.weights = "best_constant" would never converge on a disconnected graph. '
            'Set graph.component = "largest", or use "metropolis".'
        )
    return constant(graph, 2 / (ends.lambda2 + ends.lambda_max))


WEIGHT_RULES: dict[str, WeightRule] = {
    rule.__name__: rule for rule in (unit, given, metropolis, hastings, max_degree, in_degree, best_constant)
}


def default_rule(graph: Static) -> WeightName:
    if graph.weighted:
        return "given"
    return "in_degree" if graph.directed else "metropolis"


def complete_weight(name: WeightName, nodes: int) -> float:
    """What each rule gives on the complete graph."""
    match name:
        case "given":
            raise InputError(NO_GIVEN_WEIGHTS)
        case "unit":
            return 1.0
        case "hastings" | "max_degree":
            return 1 / max(1, nodes - 1)
        case _:
            return 1 / nodes
