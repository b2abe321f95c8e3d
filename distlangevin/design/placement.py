"""Design for a graph that is spread over ranks, where only the edges between ranks cost anything.

In a step a rank sends one message to each rank that it shares an edge with, holding each needed state once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from distlangevin.arrays import Flags, Floats, Integers
from distlangevin.design.edges import EdgeList
from distlangevin.design.modes import LaplacianModes
from distlangevin.design.result import Design, with_edges
from distlangevin.design.section import DesignSection
from distlangevin.design.weights import fastest
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import component_labels
from distlangevin.graphs.graph import Static

ROUGH_TOLERANCE = 0.05
RESOLVE_SHARE = 0.8  # Once the cost has fallen to this share, the weights are solved for again.


class TrafficCost:
    """What a choice of edges costs per step. A cut edge needs two sends, which other edges may share."""

    def __init__(self, edges: EdgeList, owners: Integers, cost_unit: str, message_bytes: int) -> None:
        self.owners, owners = owners, owners.astype(np.int64)
        self.cut = np.flatnonzero(owners[edges.tails] != owners[edges.heads])
        ends = edges.pairs[self.cut]
        senders = owners[ends] if cost_unit == "messages" else ends
        send_ids = senders * (owners.max() + 1) + owners[ends[:, ::-1]]
        self.sends = np.unique(send_ids, return_inverse=True)[1].reshape(ends.shape)
        self.cost_per_send = 1 if cost_unit == "messages" else message_bytes

    def __call__(self, kept: Flags) -> int:
        return self.cost_per_send * int(np.count_nonzero(np.bincount(self.sends[kept[self.cut]].ravel())))


@dataclass(frozen=True)
class Candidate:
    """A placement and a connected choice of edges, with a rough figure for the mixing that they allow."""

    owners: Integers
    kept: Flags
    cost: int
    slem: float

    @property
    def cost_of_converging(self) -> float:
        return float(self.cost / -np.log(max(self.slem, 1e-16)))


def fastest_placed(graph: Static, section: DesignSection, owners: Integers, message_bytes: int) -> Design:
    """The least SLEM found within the budget or, with none, the least total cost of converging."""
    edges, cost_unit, budget = EdgeList.of(graph.adjacency), section.cost, section.budget
    rough = fastest(graph, signed=False, tolerance=ROUGH_TOLERANCE)
    placements = [owners]
    if section.move_nodes:
        placements += sliced_placements(graph, weights_of(rough, edges), owners)
    candidates = [
        candidate
        for placement in placements
        for candidate in cheaper_candidates(
            edges, TrafficCost(edges, placement, cost_unit, message_bytes), rough, budget or 0
        )
    ]
    if budget is None:
        candidate = min(candidates, key=lambda candidate: candidate.cost_of_converging)
    elif affordable := [candidate for candidate in candidates if candidate.cost <= budget]:
        candidate = min(affordable, key=lambda candidate: (candidate.slem, candidate.cost))
    else:
        least = min(candidate.cost for candidate in candidates)
        raise InputError(
            f"design.budget: the cheapest connected design found sends {least:,} {cost_unit} per step, not "
            f"{budget:g}. Raise the budget" + ("." if section.move_nodes else ", or set design.move_nodes = true.")
        )

    signed = section.goal == "fastest_averaging"
    chosen = fastest(with_edges(graph, edges, candidate.kept.astype(float)), signed=signed, tolerance=section.tolerance)
    used, traffic = weights_of(chosen, edges) != 0, TrafficCost(edges, candidate.owners, cost_unit, message_bytes)
    notes = [
        f"A step sends {traffic(used):,} {cost_unit} over {used[traffic.cut].sum():,} edges between ranks, "
        f"against {candidates[0].cost:,} for the graph and placement as given."
    ]
    bound = chosen.bound
    if not candidate.kept.all():
        notes.append(f"The bound holds for any choice of edges. On the edges kept, it is {bound:.6g}.")
        bound = min(bound, (fastest(graph, signed=True, tolerance=ROUGH_TOLERANCE) if signed else rough).bound)
    return replace(chosen, bound=bound, notes=(*chosen.notes, *notes), owners=candidate.owners)


def sliced_placements(graph: Static, weights: Floats, owners: Integers) -> Iterator[Integers]:
    """Placements with the same number of nodes on each rank that slice the graph lengthwise, so few ranks meet."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    _, vectors = LaplacianModes(EdgeList.of(graph.adjacency))(weights)
    fiedler_vector = vectors[:, 0]
    for order in np.argsort(fiedler_vector, kind="stable"), reverse_cuthill_mckee(graph.adjacency, True):
        yield np.sort(owners)[np.argsort(order)]


def weights_of(design: Design, edges: EdgeList) -> Floats:
    return edges.weights_in(design.graph.arcs())


def cheaper_candidates(edges: EdgeList, traffic: TrafficCost, design: Design, budget: float) -> Iterator[Candidate]:
    """Ever cheaper candidates, from the whole graph's `design`, until the budget is met or no edge can go."""
    kept = np.ones(len(edges), dtype=bool)
    inside = np.delete(np.arange(len(edges)), traffic.cut)
    parts = component_labels(edges[inside].adjacency(np.ones(len(inside))))
    crossings = EdgeList(int(parts.max()) + 1, *parts[edges.pairs[traffic.cut]].T)
    while True:
        cost = traffic(kept)
        yield Candidate(traffic.owners, kept, cost, design.value)
        if cost <= budget:
            return
        kept = kept.copy()
        for send in sends_by_importance(edges, traffic, weights_of(design, edges), kept):
            rest = kept[traffic.cut] & (traffic.sends != send).all(axis=1)
            if crossings[rest].is_connected():
                kept[traffic.cut] = rest
                if traffic(kept) <= max(budget, RESOLVE_SHARE * cost + traffic.cost_per_send):
                    break
        if traffic(kept) == cost:
            return
        design = fastest(Static(edges.adjacency(kept.astype(float))), signed=False, tolerance=ROUGH_TOLERANCE)


def sends_by_importance(edges: EdgeList, traffic: TrafficCost, weights: Floats, kept: Flags) -> Integers:
    """The sends in use, starting with the one whose edges carry least of the slow modes' energy."""
    values, vectors = LaplacianModes(edges)(weights)
    energy = weights * edges.squared_differences(vectors, (values[0] / values) ** 3)
    carried = np.bincount(traffic.sends.ravel(), energy[traffic.cut].repeat(2))
    used = np.unique(traffic.sends[kept[traffic.cut]])
    return used[np.argsort(carried[used], kind="stable")]
