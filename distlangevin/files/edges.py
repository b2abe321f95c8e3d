"""Edges as a source records them, and the simple undirected graph that they make."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.graphs.graph import Static

MAX_NODES = 100_000_000
IGNORE_WEIGHTS = "set graph.weight = false to ignore the weights"

# A column or attribute; True insists on weights, False ignores them, and None takes them if they are there.
Weight = str | int | bool | None


@dataclass(frozen=True)
class Edges:
    names: Sequence[object]  # of the nodes, in particle order
    tails: Integers
    heads: Integers
    weights: Floats | None = None
    notes: tuple[str, ...] = ()


def simple_graph(source: object, edges: Edges) -> Static:
    """Drop self-loops, repeats, reversed copies and zero weights, and say how many there were."""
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
    pairs, first, pair_of = np.unique(
        np.minimum(tails, heads) * nodes + np.maximum(tails, heads), return_index=True, return_inverse=True
    )
    kept = weights[first]
    # The tolerance lets through a matrix that is symmetric up to rounding.
    if len(conflicts := np.flatnonzero(~np.isclose(weights, kept[pair_of], rtol=1e-12, atol=0))):
        record = conflicts[0]
        both = f"{kept[pair_of[record]]} and {weights[record]}"
        raise refuse(record, f"has two weights, {both}. Give each pair of nodes one")

    low, high = (ends.astype(np.int32) for ends in np.divmod(pairs[kept != 0], nodes))
    upper = csr_array((kept[kept != 0], (low, high)), shape=(nodes, nodes))
    counts = {
        "self-loop(s)": len(links) - len(tails),
        "repeated or reversed edge(s)": len(tails) - len(pairs),
        "edge(s) of weight 0": len(pairs) - len(low),
    }
    dropped = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    notes = (*edges.notes, f"Dropped from the graph: {dropped}.") if dropped else edges.notes
    return Static(csr_array(upper + upper.T), edges.weights is not None, names=edges.names, notes=notes)
