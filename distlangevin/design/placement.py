"""Design for a graph that is spread over ranks, where only the edges between ranks cost anything.

In a step a rank sends one message to each rank that it shares an edge with, holding each needed state once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from distlangevin.arrays import Flags, Floats, Integers
from distlangevin.design.edges import Edges
from distlangevin.design.modes import Modes
from distlangevin.design.result import Design, redrawn
from distlangevin.design.section import DesignSection
from distlangevin.design.weights import fastest
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import component_labels
from distlangevin.graphs.graph import Static

ROUGH = 0.05
SHRINK = 0.8  # the least share of the cost that is left when the weights are next solved for


class Tariff:
    """What a choice of edges costs per step. A cut edge needs two sends, which other edges may share."""

    def __init__(self, edges: Edges, owners: Integers, currency: str, dim: int) -> None:
        self.owners, owners = owners, owners.astype(np.int64)
        self.cut = np.flatnonzero(owners[edges.tails] != owners[edges.heads])
        ends = edges.pairs[self.cut]
        senders = owners[ends] if currency == "messages" else ends
        names = senders * (owners.max() + 1) + owners[ends[:, ::-1]]
        self.sends = np.unique(names, return_inverse=True)[1].reshape(ends.shape)
        self.price = 1 if currency == "messages" else 8 * dim

    def __call__(self, kept: Flags) -> int:
        return self.price * int(np.count_nonzero(np.bincount(self.sends[kept[self.cut]].ravel())))


@dataclass(frozen=True)
class Plan:
    """A placement and a connected choice of edges, with a rough figure for the mixing that they allow."""

    owners: Integers
    kept: Flags
    cost: int
    slem: float

    @property
    def cost_of_converging(self) -> float:
        return float(self.cost / -np.log(max(self.slem, 1e-16)))


def fastest_placed(graph: Static, section: DesignSection, owners: Integers, dim: int) -> Design:
    """The least SLEM found within the budget or, with none, the least total cost of converging."""
    edges, currency, budget = Edges.of(graph.adjacency), section.cost, section.budget
    rough = fastest(graph, signed=False, tolerance=ROUGH)
    placements = [owners, *(chains(graph, weights_of(rough, edges), owners) if section.move_nodes else ())]
    plans = [
        plan
        for placement in placements
        for plan in thinned(edges, Tariff(edges, placement, currency, dim), rough, budget or 0)
    ]
    if budget is None:
        plan = min(plans, key=lambda plan: plan.cost_of_converging)
    elif affordable := [plan for plan in plans if plan.cost <= budget]:
        plan = min(affordable, key=lambda plan: (plan.slem, plan.cost))
    else:
        least = min(plan.cost for plan in plans)
        raise InputError(
            f"design.budget: the cheapest connected design found sends {least:,} {currency} per step, not "
            f"{budget:g}. Raise the budget" + ("." if section.move_nodes else ", or set design.move_nodes = true.")
        )

    signed = section.goal == "fastest_averaging"
    chosen = fastest(redrawn(graph, edges, plan.kept.astype(float)), signed=signed, tolerance=section.tolerance)
    used, tariff = weights_of(chosen, edges) != 0, Tariff(edges, plan.owners, currency, dim)
    notes = [
        f"A step sends {tariff(used):,} {currency} over {used[tariff.cut].sum():,} edges between ranks, "
        f"against {plans[0].cost:,} for the graph and placement as given."
    ]
    bound = chosen.bound
    if not plan.kept.all():
        notes.append(f"The bound holds for any choice of edges. On the edges kept, it is {bound:.6g}.")
        bound = min(bound, (fastest(graph, signed=True, tolerance=ROUGH) if signed else rough).bound)
    return replace(chosen, bound=bound, notes=(*chosen.notes, *notes), owners=plan.owners)


def chains(graph: Static, weights: Floats, owners: Integers) -> Iterator[Integers]:
    """Placements with the same loads that slice the graph along its length, so that few ranks meet."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    slowest_mode = Modes(Edges.of(graph.adjacency))(weights)[1][:, 0]
    for order in np.argsort(slowest_mode, kind="stable"), reverse_cuthill_mckee(graph.adjacency, True):
        yield np.sort(owners)[np.argsort(order)]


def weights_of(design: Design, edges: Edges) -> Floats:
    assert isinstance(design.graph, Static)
    return edges.weights_in(design.graph.adjacency)


def thinned(edges: Edges, tariff: Tariff, design: Design, budget: float) -> Iterator[Plan]:
    """Ever cheaper plans, from the whole graph's `design`, until the budget is met or no edge can go."""
    kept = np.ones(len(edges), dtype=bool)
    inside = np.delete(np.arange(len(edges)), tariff.cut)
    islands = component_labels(edges[inside].adjacency(np.ones(len(inside))))
    crossings = Edges(int(islands.max()) + 1, *islands[edges.pairs[tariff.cut]].T)
    while True:
        cost = tariff(kept)
        yield Plan(tariff.owners, kept, cost, design.value)
        if cost <= budget:
            return
        kept = kept.copy()
        for send in least_missed(edges, tariff, weights_of(design, edges), kept):
            rest = kept[tariff.cut] & (tariff.sends != send).all(axis=1)
            if crossings[rest].is_connected():
                kept[tariff.cut] = rest
                if tariff(kept) <= max(budget, SHRINK * cost + tariff.price):
                    break
        if tariff(kept) == cost:
            return
        design = fastest(Static(edges.adjacency(kept.astype(float))), signed=False, tolerance=ROUGH)


def least_missed(edges: Edges, tariff: Tariff, weights: Floats, kept: Flags) -> Integers:
    """The sends in use, by how much of the slow modes' energy their edges carry."""
    values, vectors = Modes(edges)(weights)
    energy = weights * edges.stretch(vectors, (values[0] / values) ** 3)
    carried = np.bincount(tariff.sends.ravel(), energy[tariff.cut].repeat(2))
    used = np.unique(tariff.sends[kept[tariff.cut]])
    return used[np.argsort(carried[used], kind="stable")]
