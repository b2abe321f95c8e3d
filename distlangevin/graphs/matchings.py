"""Pairwise gossip over matchings: sets of edges in which no node appears twice."""

from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationError, model_validator
from scipy.sparse import csr_array, triu

from distlangevin.arrays import Integers
from distlangevin.errors import InputError
from distlangevin.files.opening import read_text
from distlangevin.graphs.adjacency import degrees, from_pairs
from distlangevin.graphs.graph import Complete, Graph, Scheduled
from distlangevin.graphs.sections import Count, GraphSection, Nested, Probability, Rules, Topology
from distlangevin.graphs.weights import unit
from distlangevin.section import InputFile, key

MAX_LAYER_ROWS = 200_000_000


def check_layer_count(layers: int, nodes: int) -> None:
    """Each layer stores a row for every node, so a hub, which forces many layers, is costly."""
    if layers * nodes > MAX_LAYER_ROWS:
        raise InputError(
            f"graph: {layers:,} matchings times {nodes:,} nodes is past the limit of {MAX_LAYER_ROWS:,}. "
            "Use a graph with fewer nodes or a lower largest degree."
        )


def round_robin(nodes: int, pairs: Integers) -> Integers:
    """The fewest colours for a complete graph, as the rounds of a tournament."""
    rounds = nodes - 1 + nodes % 2
    low, high = pairs.T
    return np.where(high == rounds, 2 * low, low + high) % rounds


def first_fit(nodes: int, pairs: Integers) -> Integers:
    """Give each edge in turn the lowest colour that is free at both its ends."""
    taken = [0] * nodes  # Bit c of an entry is set once the node has an edge of colour c.
    colours = []
    for i, j in zip(*pairs.T.tolist(), strict=True):
        busy = taken[i] | taken[j]
        lowest_free = ~busy & (busy + 1)
        taken[i] |= lowest_free
        taken[j] |= lowest_free
        colours.append(lowest_free.bit_length() - 1)
    return np.array(colours)


def split_into_matchings(adjacency: csr_array) -> list[csr_array]:
    """Symmetric matchings that sum to the adjacency. There are fewer than twice the largest degree."""
    nodes = adjacency.shape[0]
    if adjacency.nnz == 0:
        return []
    check_layer_count(int(degrees(adjacency).max()), nodes)
    upper = triu(adjacency, 1, format="coo")
    pairs = np.column_stack([upper.row, upper.col])
    colours = (round_robin if adjacency.nnz == nodes * (nodes - 1) else first_fit)(nodes, pairs)
    groups = np.split(np.argsort(colours, kind="stable"), np.cumsum(np.bincount(colours))[:-1])
    return [from_pairs(nodes, pairs[group], upper.data[group]) for group in groups]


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
            return cls.model_validate_json(read_text(path))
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

    def _unit_layers(self, seed: int) -> tuple[list[csr_array], Self]:
        if self.path is not None:
            file = MatchingsFile.read(self.path)
            return file.layers(), self.with_defaults(weight=file.weight, probabilities=file.probabilities)
        base = self.base.resolve(seed) if isinstance(self.base, Topology) else None
        graph = Complete(self.nodes or 1, 1.0) if base is None else base.kept_topology()
        if graph.directed:
            raise InputError("graph.base is directed, but the two ends of a matching's edge send to each other.")
        return split_into_matchings(unit(graph.as_static()).adjacency), self.model_copy(update={"base": base})

    def weighted(self, seed: int, rules: Rules) -> tuple[Graph, Self]:
        layers, table = self._unit_layers(seed)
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
