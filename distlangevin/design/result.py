"""What a design returns, and how it is saved."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from distlangevin.arrays import Floats, Integers
from distlangevin.design.edges import EdgeList
from distlangevin.errors import InputError
from distlangevin.graphs.graph import Scheduled, Static


@dataclass(frozen=True)
class Design:
    """`bound` is proven: no design for the same goal has a smaller SLEM, or a larger value of another measure."""

    graph: Static | Scheduled
    value: float
    bound: float
    measure: Literal["slem", "lambda2", "generator_gap", "local_curvature"]
    notes: tuple[str, ...] = ()
    owners: Integers | None = None  # The rank of each node, if messages or bytes were counted.
    equal_weights: float | None = None  # For the generator gap, its value with equal weights of the same cost.

    @property
    def shortfall(self) -> float:
        """The most by which the gap (1 - SLEM, or the value itself) falls short of the best, as a share of it."""
        if self.measure == "slem":
            return 1 - (1 - self.value) / (1 - self.bound)
        return 1 - self.value / self.bound


def with_edges(graph: Static, edges: EdgeList, weights: Floats) -> Static:
    """The same nodes with other edges."""
    return replace(graph, adjacency=edges.adjacency(weights), weighted=True)


def write_design(design: Design, path: Path) -> None:
    """Write a weighted graph file or, for matchings, a JSON file."""
    graph = design.graph
    if isinstance(graph, Static):
        from distlangevin.files.graphs import write_graph

        write_graph(graph, path)
        return
    if path.suffix.lower() != ".json":
        raise InputError(f"{path}: matchings are saved as JSON. Give the file a name that ends in .json.")
    assert graph.probabilities is not None
    document = {
        "nodes": graph.nodes,
        "weight": float(graph.layers[0].data[0]),
        "matchings": [EdgeList.of(layer).pairs.tolist() for layer in graph.layers],
        "probabilities": graph.probabilities.tolist(),
    }
    try:
        path.write_text(json.dumps(document) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Choose a place that can be written to.") from None
