"""Cycles of graphs, the two exponential graphs, and the graph that follows the particles' positions."""

from itertools import pairwise
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import (
    NonNegativeFloat,
    PositiveFloat,
    model_validator,
)
from scipy.sparse import csr_array

from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import check_size, check_weight, from_arcs
from distlangevin.graphs.graph import Graph, Radius, Scheduled, Static
from distlangevin.graphs.sections import GraphSection, Nested, Rules, nodes_key
from distlangevin.section import key


def doubling_hops(nodes: int) -> list[int]:
    hops = [2**k for k in range((nodes - 1).bit_length())]
    check_size(nodes, nodes * len(hops))
    return hops


def circulant(nodes: int, hops: list[int], weight: float) -> csr_array:
    """Particle i listens to i + hop, modulo the node count, for each hop."""
    rows = np.arange(nodes, dtype=np.int32)
    columns = (rows[:, None] + np.array(hops, np.int32)) % nodes
    return from_arcs(nodes, rows.repeat(len(hops)), columns.ravel(), weight)


class Exponential(GraphSection):
    """Directed: particle i listens to i + 2^k mod N for each k < t = ceil(log2 N), with weight 1/(t+1)."""

    kind: ClassVar[str] = "exponential"
    nodes: int = nodes_key()

    def weighted(self, seed: int, rules: Rules) -> tuple[Graph, Self]:
        hops = doubling_hops(self.nodes)
        return Static(circulant(self.nodes, hops, 1 / (len(hops) + 1)), weighted=True, directed=True), self


class OnePeerExponential(GraphSection):
    """Directed: particle i averages with i + 2^(r mod t) mod N in round r of messages, where t = ceil(log2 N).

    When N is a power of two, t rounds give every particle the exact mean.
    """

    kind: ClassVar[str] = "one_peer_exponential"
    nodes: int = nodes_key()

    def weighted(self, seed: int, rules: Rules) -> tuple[Graph, Self]:
        layers = tuple(circulant(self.nodes, [hop], 0.5) for hop in doubling_hops(self.nodes))
        return Scheduled(layers or (csr_array((1, 1)),), "cycle", directed=True), self


class Cycle(GraphSection):
    """Fixed graphs that take turns, one round of messages each."""

    kind: ClassVar[str] = "cycle"
    graphs: list[Nested] = key(
        "Graph tables with equal node counts. A random one's default seed is the run's plus its index.",
        min_length=1,
    )

    def weighted(self, seed: int, rules: Rules) -> tuple[Graph, Self]:
        members: list[Graph] = []
        resolved = []
        for k, section in enumerate(self.graphs):
            graph, table = section.build(seed + k, rules)
            if graph.changing:
                raise InputError(f"graph.graphs: a cycle takes fixed graphs, and {section.kind!r} changes.")
            if members and graph.nodes != members[0].nodes:
                raise InputError(
                    f"graph.graphs: graph {k + 1} has {graph.nodes} nodes and the first has "
                    f"{members[0].nodes}. Give them all the same number."
                )
            members.append(graph)
            resolved.append(table)
        layers = tuple(member.arcs() for member in members)
        notes = tuple(dict.fromkeys(note for member in members for note in member.notes))
        cycle = Scheduled(layers, "cycle", directed=any(member.directed for member in members), notes=notes)
        return cycle, self.model_copy(update={"graphs": resolved})


class RadiusGraph(GraphSection):
    """Particles are linked by their current distance, so the graph is new in every round of messages."""

    kind: ClassVar[str] = "radius"
    nodes: int = nodes_key()
    radii: list[PositiveFloat] = key("The increasing distances at which the weight changes.", min_length=1)
    values: list[NonNegativeFloat] = key("The weight up to and at each radius. Beyond the last it is 0.")
    normalize: Literal["none", "nodes", "row"] = key(
        "`nodes` divides the weights by N. `row` divides a particle's weights by their sum plus the first "
        "value, which is not symmetric.",
        "none",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.radii) != len(self.values):
            raise ValueError("`radii` and `values` must have the same length.")
        if any(inner >= outer for inner, outer in pairwise(self.radii)):
            raise ValueError("`radii` must increase.")
        return self

    def weighted(self, seed: int, rules: Rules) -> tuple[Graph, Self]:
        check_weight(max(self.values))
        return Radius(self.nodes, np.array(self.radii), np.array(self.values), self.normalize, 1.0), self
