"""Graphs that the user supplies: a file, a Python object, a list of edges, or one that networkx ships."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from distlangevin.graphs.adjacency import MAX_NODES, from_arcs, from_pairs
from distlangevin.graphs.graph import Static
from distlangevin.graphs.sections import Count, Topology
from distlangevin.section import InputFile, key

if TYPE_CHECKING:
    from distlangevin.files.edges import Edges, Weight

DIRECTIONS = "An edge u, v means that u sends to v. Entry (i, j) of a matrix is the weight that i gives to j."


class GraphFile(Topology):
    """An edge list, GraphML, GML, Matrix Market or METIS file, read as a simple graph."""

    kind: ClassVar[str] = "file"
    path: InputFile = key("The graph file.")
    format: str | None = key("`edgelist`, `graphml`, `gml`, `mtx` or `metis`, if the file's name does not tell.", None)
    header: bool | None = key("Whether an edge list's first row names its columns.", None)
    weight: str | bool | int | None = key(
        "The column or edge attribute that holds the weights, or false to ignore them.", None
    )
    directed: bool | None = key(f"Keep the directions. {DIRECTIONS}", None)

    def topology(self) -> Static:
        from distlangevin.files.graphs import read_graph

        return read_graph(self.path, format=self.format, header=self.header, weight=self.weight, directed=self.directed)

    @property
    def label(self) -> str:
        return self.path.name

    def recorded_edges(self, weight: Weight) -> Edges:
        """The edges as the source lists them, with some attribute in place of their weights."""
        from distlangevin.files.graphs import read_edges

        return read_edges(self.path, self.format, self.header, weight)


class GraphObject(Topology):
    """A graph passed from Python."""

    kind: ClassVar[str] = "object"
    graph: Any = key("A networkx graph, or an adjacency matrix from SciPy, NumPy or pandas.")
    weight: str | bool | None = key("The edge attribute that holds the weights, or false to ignore them.", None)
    directed: bool | None = key(
        f"Keep the directions. Needed for a DiGraph or an asymmetric matrix. {DIRECTIONS}", None
    )

    def topology(self) -> Static:
        from distlangevin.files.graphs import graph_from_object

        return graph_from_object(self.graph, weight=self.weight, directed=self.directed)

    @property
    def label(self) -> str:
        return "the graph"

    def recorded_edges(self, weight: Weight) -> Edges:
        """The edges as the source lists them, with some attribute in place of their weights."""
        from distlangevin.files.graphs import object_edges

        return object_edges(self.label, self.graph, weight)


class Bundled(Topology):
    """A real social network that networkx ships. Only its edges are used, not their weights."""

    kind: ClassVar[str] = "networkx"
    name: Literal["karate_club", "les_miserables", "florentine_families", "davis_southern_women"] = key(
        "Which network."
    )

    def topology(self) -> Static:
        import networkx

        from distlangevin.files.graphs import graph_from_object

        return graph_from_object(getattr(networkx, f"{self.name}_graph")(), weight=False)


class ListedEdges(Topology):
    """Edges written in the config, between particles numbered from 0."""

    kind: ClassVar[str] = "edges"
    edges: list[Annotated[list[int | float], Field(min_length=2, max_length=3)]] = key(
        "Each edge once, as [i, j] or [i, j, weight]. Where only some have a weight, the others have 1."
    )
    nodes: Count | None = key("The number of particles. By default, one more than the highest listed.", None)
    directed: bool | None = key("An edge [i, j] means only that i sends to j.", None)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.edges and self.nodes is None:
            raise ValueError("`edges` is empty. List some edges, or give `nodes`.")
        limit = self.nodes or MAX_NODES
        seen: set[tuple[float, ...]] = set()
        for edge in self.edges:
            ends = tuple(edge[:2] if self.directed else sorted(edge[:2]))
            if ends[0] == ends[1] or not all(end == int(end) and 0 <= end < limit for end in ends):
                raise ValueError(f"the edge {edge} must join two different particles from 0 to {limit - 1}.")
            if ends in seen:
                fix = "List each once." if self.directed else "List each once, or set `directed = true`."
                raise ValueError(f"the edge {edge} is listed twice. {fix}")
            seen.add(ends)
        return self

    def resolve(self, seed: int) -> Self:
        return self.with_defaults(nodes=1 + int(max((max(edge[:2]) for edge in self.edges), default=0)))

    def topology(self) -> Static:
        assert self.nodes is not None
        pairs = np.array([edge[:2] for edge in self.edges], np.int32).reshape(-1, 2)
        weights = np.array([edge[2] if len(edge) == 3 else 1 for edge in self.edges], np.float64)
        weighted = any(len(edge) == 3 for edge in self.edges)
        if self.directed:
            senders, receivers = pairs.T
            return Static(from_arcs(self.nodes, receivers, senders, weights), weighted, directed=True)
        return Static(from_pairs(self.nodes, pairs, weights), weighted)
