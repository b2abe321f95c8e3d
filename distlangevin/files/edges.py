"""Edges as a source records them, and the simple graph that they make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError, nearest
from distlangevin.files.delimited import is_number
from distlangevin.files.opening import parsing, refuse_huge
from distlangevin.graphs.adjacency import MAX_NODES
from distlangevin.graphs.graph import Static

FIX_FORMAT = "Correct the file, or set graph.format."
IGNORE_WEIGHTS = "set graph.weight = false to ignore the weights"

# A column or attribute; True insists on weights, False ignores them, and None takes them if they are there.
Weight = str | int | bool | None
Record = tuple[object, object, Mapping[Any, Any]]  # an edge's tail, head and attributes


@dataclass(frozen=True)
class Edges:
    """Where directions count, an edge's tail sends to its head."""

    names: Sequence[object]  # of the nodes, in particle order
    tails: Integers
    heads: Integers
    weights: Floats | None = None
    notes: tuple[str, ...] = ()
    directed: bool | None = None  # what the source itself declares, if it does
    node_attributes: Mapping[Any, Mapping[Any, Any]] = field(default_factory=dict)  # by the node's name


def simple_graph(source: object, edges: Edges, directed: bool | None = None) -> Static:
    """Drop self-loops, repeats and zero weights, and say how many there were. `directed` is the config's key."""
    one_way = bool(directed) and edges.directed is not False
    nodes = len(edges.names)
    if not 0 < nodes <= MAX_NODES:
        raise InputError(f"{source} has {nodes:,} nodes. A graph needs from 1 to {MAX_NODES:,}.")
    links = edges.tails != edges.heads
    tails, heads = edges.tails[links].astype(np.int64), edges.heads[links].astype(np.int64)
    weights = np.ones(len(tails)) if edges.weights is None else edges.weights[links]

    def refuse(record: int, problem: str) -> InputError:
        tail, head = edges.names[tails[record]], edges.names[heads[record]]
        return InputError(f"{source}: the edge from {tail!r} to {head!r} {problem}, or {IGNORE_WEIGHTS}.")

    if not np.isfinite(weights).all():
        raise refuse(int(np.isfinite(weights).argmin()), "has no finite weight. Give it one")
    refuse_huge(source, weights)
    rows, columns = (heads, tails) if one_way else (np.minimum(tails, heads), np.maximum(tails, heads))
    pairs, first, pair_of = np.unique(rows * nodes + columns, return_index=True, return_inverse=True)
    kept = weights[first]
    # The tolerance lets through a matrix that is symmetric up to rounding.
    if len(conflicts := np.flatnonzero(~np.isclose(weights, kept[pair_of], rtol=1e-12, atol=0))):
        record = conflicts[0]
        both = f"{kept[pair_of[record]]} and {weights[record]}"
        fix = "Give each pair of nodes one"
        if tails[record] != tails[first[pair_of[record]]] and edges.directed is not False:
            fix += ", set graph.directed = true"
        raise refuse(record, f"has two weights, {both}. {fix}")

    rows, columns = (ends.astype(np.int32) for ends in np.divmod(pairs[kept != 0], nodes))
    adjacency = csr_array((kept[kept != 0], (rows, columns)), shape=(nodes, nodes))
    counts = {
        "self-loop(s)": len(links) - len(tails),
        "repeated edge(s)" if one_way else "repeated or reversed edge(s)": len(tails) - len(pairs),
        "edge(s) of weight 0": len(pairs) - len(rows),
    }
    notes = list(edges.notes)
    if edges.directed and directed is None:
        notes.append("The graph's edges have directions, which were ignored. To keep them, set graph.directed = true.")
    if directed and not one_way:
        notes.append("The graph declares no directions, so each edge goes both ways.")
    if dropped := ", ".join(f"{count} {what}" for what, count in counts.items() if count):
        notes.append(f"Dropped from the graph: {dropped}.")
    if not one_way:
        adjacency = csr_array(adjacency + adjacency.T)
    return Static(adjacency, edges.weights is not None, bool(directed), edges.names, tuple(notes))


def named_edges(
    source: object, nodes: Mapping[Any, Mapping[Any, Any]], records: Sequence[Record], weight: Weight, directed: bool
) -> Edges:
    """`nodes` has each node's attributes, in particle order."""
    names = list(nodes)
    index = {name: position for position, name in enumerate(names)}
    tails = np.array([index[tail] for tail, _, _ in records], np.int64)
    heads = np.array([index[head] for _, head, _ in records], np.int64)
    weights, notes = attribute_weights(source, [attributes for _, _, attributes in records], weight)
    return Edges(names, tails, heads, weights, notes, directed, nodes)


def attribute_weights(
    source: object, records: Sequence[Mapping[Any, Any]], weight: Weight
) -> tuple[Floats | None, tuple[str, ...]]:
    """The weights among the attributes of each edge, and what the user should know of that choice."""
    if weight is False:
        return None, ()
    attributes = {str(name): value for record in records for name, value in record.items()}
    usual = min((name for name in attributes if name.lower() == "weight"), default="weight")
    chosen = usual if weight is None or weight is True else str(weight)
    if chosen in attributes:
        with parsing(f"{source}: the attribute {chosen!r}", "numbers", f"Correct it, or {IGNORE_WEIGHTS}."):
            return np.array([float(record.get(chosen, np.nan)) for record in records]), ()
    if weight is not None:
        hint = nearest(chosen, attributes) if attributes else "Remove the key."
        raise InputError(f"graph.weight: no edge of {source} has the attribute {chosen!r}. {hint}")
    numeric = [name for name, value in attributes.items() if is_number(str(value).strip())]
    return None, ignored_note(source, [name for name in numeric if name not in ("id", "key")])


def ignored_note(source: object, names: Sequence[str]) -> tuple[str, ...]:
    if not names:
        return ()
    listed = ", ".join(map(repr, names))
    name = getattr(source, "name", source)
    return (f"{name}: ignored {listed}. To take the edges' weights from one, name it in graph.weight.",)
