"""The values of graph.weights that are solved for. The solver is loaded only when one is used."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from distlangevin.graphs.adjacency import component_labels, from_arcs
from distlangevin.graphs.graph import Static


def fastest_mixing(graph: Static) -> Static:
    return fastest_in_each_component(graph, signed=False)


def fastest_averaging(graph: Static) -> Static:
    return fastest_in_each_component(graph, signed=True)


def fastest_in_each_component(graph: Static, *, signed: bool) -> Static:
    from distlangevin.design.weights import check_designable, fastest

    if graph.adjacency.nnz == 0:
        return graph
    check_designable(graph)
    labels = component_labels(graph.adjacency)
    arcs = []
    for members in np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1]):
        if len(members) > 1:
            part = fastest(Static(graph.adjacency[members][:, members]), signed=signed).graph
            entries = part.arcs().tocoo()
            arcs.append((members[entries.row], members[entries.col], entries.data))
    rows, columns, weights = map(np.concatenate, zip(*arcs, strict=True))
    return replace(graph, adjacency=from_arcs(graph.nodes, rows, columns, weights))


DESIGNED_WEIGHT_RULES: dict[str, Callable[[Static], Static]] = {
    rule.__name__: rule for rule in (fastest_mixing, fastest_averaging)
}
