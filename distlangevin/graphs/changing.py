"""Graphs that change from round to round or with the particles' positions, and the exponential graph."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from scipy.sparse import csr_array

from distlangevin.errors import InputError, nearest
from distlangevin.graphs.adjacency import check_size, check_weight, degrees, from_arcs, from_pairs
from distlangevin.graphs.graph import Complete, Graph, Radius, Scheduled, Static
from distlangevin.graphs.matchings import check_layer_count, split_into_matchings
from distlangevin.graphs.sections import Count, GraphSection, Probability, Rules, Topology, nodes_key
from distlangevin.graphs.weights import unit
from distlangevin.section import InputFile, key


def parse_nested(table: Any, info: ValidationInfo) -> GraphSection:
    from distlangevin.graphs.kinds import GRAPHS  # That module imports this one, so the import must wait.

    if isinstance(table, GraphSection):
        return table
    if not isinstance(table, Mapping) or "kind" not in table:
        raise ValueError('expected a graph table with a kind, such as {kind = "ring", nodes = 8}.')
    keys = dict(table)
    kind = str(keys.pop("kind"))
    if kind not in GRAPHS:
        raise ValueError(f"unknown kind {kind!r}. {nearest(kind, GRAPHS)}")
    return GRAPHS[kind].model_validate(keys, context=info.context)


def dump_nested(section: GraphSection, info: SerializationInfo) -> dict[str, Any]:
    return {"kind": section.kind, **section.model_dump(mode=info.mode, exclude_none=info.exclude_none)}


Nested = Annotated[GraphSection, PlainValidator(parse_nested), PlainSerializer(dump_nested)]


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


class MatchingsFile(BaseModel):
    """The JSON file that `design` writes. Other keys in it are ignored."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    nodes: Count
    matchings: list[list[tuple[int, int]]]
    weight: PositiveFloat | None = None
    probabilities: list[Probability] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        for k, matching in enumerate(self.matchings):
            ends = [end for edge in matching for end in edge]
            if len(set(ends)) < len(ends) or not all(0 <= end < self.nodes for end in ends):
                raise ValueError(f"matching {k + 1} must use nodes from 0 to {self.nodes - 1}, none twice")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Check graph.path.") from None
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "contents"
            raise InputError(f"{path}: {where}: {first['msg']}. `design` writes such files.") from None

    def layers(self) -> list[csr_array]:
        check_layer_count(len(self.matchings), self.nodes)
        return [from_pairs(self.nodes, np.array(edges, np.int32).reshape(-1, 2)) for edges in self.matchings]


class Matchings(GraphSection):
    """Pairwise gossip. The edges are split into matchings, and one is drawn at random for each round of messages.

    With `probabilities`, each matching is instead switched on independently, as in MATCHA.
    Give one of `base`, `nodes` and `path`.
    """

    kind: ClassVar[str] = "matchings"
    base: Nested | None = key("The graph table whose edges are split. Its weights are not used.", None)
    nodes: Count | None = key("Split the complete graph on this many particles.", None)
    path: InputFile | None = key("A JSON file of matchings, as `design` writes it.", None)
    probabilities: Probability | list[Probability] | None = key(
        "The chance that a matching is on: one number for all, or one for each. By default, the file's.", None
    )
    weight: PositiveFloat | None = key(
        "The weight of an edge that is on. By default the file's, else 1/2, "
        "or 1/(1 + largest degree) with `probabilities`.",
        None,
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(source is not None for source in (self.base, self.nodes, self.path)) != 1:
            raise ValueError("give exactly one of `base`, `nodes` and `path`.")
        if self.base is not None and not isinstance(self.base, Topology):
            raise ValueError(f"`base` must be a fixed undirected graph, such as a ring, not {self.base.kind!r}.")
        if isinstance(self.base, Topology) and (self.base.weights is not None or self.base.strength != 1):
            raise ValueError("only the edges of `base` are used. Remove its weights and strength; set `weight`.")
        return self

    def unit_layers(self, seed: int) -> tuple[list[csr_array], Self]:
        if self.path is not None:
            file = MatchingsFile.read(self.path)
            return file.layers(), self.with_defaults(weight=file.weight, probabilities=file.probabilities)
        base = self.base.resolve(seed) if isinstance(self.base, Topology) else None
        graph = Complete(self.nodes or 1, 1.0) if base is None else base.kept_topology()
        if graph.directed:
            raise InputError("graph.base is directed, but the two ends of a matching's edge send to each other.")
        return split_into_matchings(unit(graph.as_static()).adjacency), self.model_copy(update={"base": base})

    def weighted(self, seed: int, rules: Rules) -> tuple[Graph, Self]:
        layers, table = self.unit_layers(seed)
        if not layers:
            raise InputError('graph: there are no edges to split into matchings. Use kind = "empty".')
        if table.probabilities is None:
            table = table.with_defaults(weight=0.5)
            chances = np.full(len(layers), 1 / len(layers))
            return Scheduled(tuple(table.weight * layer for layer in layers), "one_at_random", chances), table
        if isinstance(table.probabilities, list) and len(table.probabilities) != len(layers):
            raise InputError(
                f"graph.probabilities has {len(table.probabilities)} entries, but there are {len(layers)} "
                "matchings. Give one for each, or a single number."
            )
        table = table.with_defaults(weight=1 / (1 + int(np.max(sum(map(degrees, layers))))))
        chances = np.full(len(layers), table.probabilities, dtype=np.float64)
        return Scheduled(tuple(table.weight * layer for layer in layers), "each_at_random", chances), table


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
