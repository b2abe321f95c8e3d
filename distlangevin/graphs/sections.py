"""What the kinds of [graph] table have in common."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo, model_validator

from distlangevin.errors import InputError, nearest
from distlangevin.graphs.adjacency import MAX_NODES, check_weight
from distlangevin.graphs.graph import Complete, Graph, Static
from distlangevin.graphs.weights import (
    DIRECTED_RULES,
    WEIGHT_RULES,
    WeightName,
    WeightRule,
    complete_weight,
    default_rule,
)
from distlangevin.section import Section, key

Rules = Mapping[str, WeightRule]
Count = Annotated[int, Field(ge=1, le=MAX_NODES)]
Probability = Annotated[float, Field(ge=0, le=1)]


def nodes_key() -> Any:
    return key("The number of particles.", ge=1, le=MAX_NODES)


class GraphSection(Section):
    """Who interacts with whom, and how strongly."""

    strength: float = key("Multiplies every weight.", 1.0, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _refuse_weights(cls, table: Any) -> Any:
        if isinstance(table, Mapping) and "weights" in table and "weights" not in cls.model_fields:
            raise ValueError(f"the {cls.kind} graph defines its own weights. Remove `weights`; `strength` scales them.")
        return table

    def build(self, seed: int, rules: Rules = WEIGHT_RULES) -> tuple[Graph, Self]:
        """The weighted graph, and this table with its defaults filled in."""
        graph, resolved = self.resolve(seed).weighted(seed, rules)
        check_weight(self.strength * graph.lambda_max_bound())
        return (graph if self.strength == 1 else graph.scaled(self.strength)), resolved

    def resolve(self, seed: int) -> Self:
        """Fill in the defaults that are known before the graph is built."""
        return self

    def weighted(self, seed: int, rules: Rules) -> tuple[Graph, Self]:
        """What `build` returns, at strength 1."""
        raise NotImplementedError

    def with_defaults(self, **defaults: Any) -> Self:
        return self.model_copy(update={k: v for k, v in defaults.items() if getattr(self, k) is None})


class Topology(GraphSection):
    """Fixed edges, weighted by a rule."""

    weights: WeightName | None = key(
        "The rule that weights the edges. By default `given` if the graph has weights, else `metropolis`, "
        "or `in_degree` for a directed graph.",
        None,
    )
    component: Literal["all", "largest"] = key(
        "`largest` keeps only the largest connected component; of a directed graph, the strongly connected one.", "all"
    )

    def topology(self) -> Static | Complete:
        """The edges, before any rule weights them."""
        raise NotImplementedError

    def kept_topology(self) -> Static | Complete:
        graph = self.topology()
        return graph.largest_component() if self.component == "largest" else graph

    def weighted(self, seed: int, rules: Rules) -> tuple[Graph, Self]:
        graph = self.kept_topology()
        if isinstance(graph, Complete):
            name = self.weights or "metropolis"
            return Complete(graph.nodes, complete_weight(name, graph.nodes)), self.with_defaults(weights=name)
        name = self.weights or default_rule(graph)
        if graph.directed and name not in DIRECTED_RULES:
            raise InputError(
                f'graph.weights = "{name}" gives both directions of an edge one weight, so that the mean is kept, '
                'but in a directed graph an arc need not have a reverse. Use "in_degree", or make the graph undirected.'
            )
        if name not in rules:
            raise InputError(f"graph.weights: {name!r} is not available here. {nearest(name, rules)}")
        return rules[name](graph), self.with_defaults(weights=name)


def _parse_nested(table: Any, info: ValidationInfo) -> GraphSection:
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


def _dump_nested(section: GraphSection, info: SerializationInfo) -> dict[str, Any]:
    return {"kind": section.kind, **section.model_dump(mode=info.mode, exclude_none=info.exclude_none)}


# A key whose value is itself a graph table.
Nested = Annotated[GraphSection, PlainValidator(_parse_nested), PlainSerializer(_dump_nested)]
