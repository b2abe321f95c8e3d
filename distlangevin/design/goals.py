"""From a [design] table and a graph to a design."""

from distlangevin.arrays import Integers
from distlangevin.design.generator import Hessians, largest_generator_gap
from distlangevin.design.matchings import best_matchings
from distlangevin.design.placement import fastest_placed
from distlangevin.design.result import Design, write_design
from distlangevin.design.section import DesignSection
from distlangevin.design.selection import add_edges, sparsify
from distlangevin.design.weights import best_connected, check_designable, fastest
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import check_weight, component_labels
from distlangevin.graphs.graph import Static
from distlangevin.threads import one_thread

__all__ = ["Design", "DesignSection", "design", "write_design"]

COSTS = {
    "fastest_mixing": ("unit", "messages", "bytes"),
    "fastest_averaging": ("unit", "messages", "bytes"),
    "connectivity": ("unit", "given"),
    "generator_gap": ("unit", "given"),
}
BUDGETS = {
    "add_edges": "the number of edges to add",
    "sparsify": "the number of edges to keep",
    "matchings": "the mean number of matchings that are active in a round",
}


@one_thread()
def design(
    graph: Static,
    section: DesignSection,
    owners: Integers | None = None,
    message_bytes: int = 8,
    hessians: Hessians | None = None,
) -> Design:
    """`owners` is the rank of each node, and `message_bytes` what a node sends. Both serve to count traffic."""
    check_keys(section)
    check_graph(graph, section)
    budget, tolerance = section.budget, section.tolerance
    if section.goal in ("connectivity", "generator_gap"):
        weights_are_costs = section.cost == "given"
        unit_weights = graph.adjacency.sum() / 2 if weights_are_costs else graph.adjacency.nnz / 2
        budget = budget or float(unit_weights)
        if section.goal == "connectivity":
            return best_connected(graph, budget, weights_are_costs=weights_are_costs, tolerance=tolerance)
        assert hessians is not None
        return largest_generator_gap(graph, hessians, budget, weights_are_costs=weights_are_costs, tolerance=tolerance)
    if section.goal in BUDGETS:
        assert budget is not None
        if section.goal == "matchings":
            return best_matchings(graph, budget, tolerance)
        if section.goal == "add_edges":
            return add_edges(graph, int(budget), tolerance)
        return sparsify(graph, int(budget), tolerance)

    if not section.placed:
        return fastest(graph, signed=section.goal == "fastest_averaging", tolerance=tolerance)
    if owners is None or owners.shape != (graph.nodes,):
        raise InputError(
            f'design.cost = "{section.cost}" needs the rank of each of the {graph.nodes:,} nodes. Set design.ranks.'
        )
    return fastest_placed(graph, section, owners, message_bytes)


def check_keys(section: DesignSection) -> None:
    goal, budget = section.goal, section.budget
    if section.cost not in COSTS.get(goal, ("unit",)):
        fitting = " or ".join(f'"{name}"' for name, costs in COSTS.items() if section.cost in costs)
        raise InputError(f'design.cost = "{section.cost}" does not apply to "{goal}". Use goal = {fitting}.')
    if (section.ranks or section.move_nodes) and not section.placed:
        unused = "ranks" if section.ranks else "move_nodes"
        raise InputError(f'design.{unused} has no effect here. Set design.cost to "messages" or "bytes".')
    if budget is None:
        if goal in BUDGETS:
            raise InputError(f'design.goal = "{goal}" needs a budget. Set design.budget to {BUDGETS[goal]}.')
    elif goal in ("add_edges", "sparsify") and not float(budget).is_integer():
        raise InputError(f"design.budget is {BUDGETS[goal]}. Give a whole number, not {budget:g}.")
    elif goal.startswith("fastest") and not section.placed:
        raise InputError(
            f'design.budget has nothing to count for "{goal}". Set design.cost to "messages" or "bytes", '
            'or use goal = "connectivity" to limit the total weight.'
        )


def check_graph(graph: Static, section: DesignSection) -> None:
    check_designable(graph)
    if graph.nodes < 2:
        raise InputError("graph: a single node leaves nothing to design. Use at least 2.")
    if section.goal != "add_edges" and (labels := component_labels(graph.adjacency)).any():
        raise InputError(
            f"graph: it has {labels.max() + 1:,} components, so no weights reach consensus. "
            'Set graph.component = "largest", or join them with design.goal = "add_edges".'
        )
    if section.cost == "given" and not graph.weighted:
        raise InputError('design.cost = "given", but this graph carries no weights. Use "unit".')
    reads_weights = section.cost == "given" or section.goal in ("add_edges", "sparsify")
    if reads_weights:
        check_weight(graph.lambda_max_bound())
    if reads_weights and graph.adjacency.data.min(initial=0) < 0:
        raise InputError(f'graph: "{section.goal}" needs positive weights. Set graph.weights = "unit".')
