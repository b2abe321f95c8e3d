"""What crosses between ranks, from the same layouts that a run uses."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, lil_array

from distlangevin.arrays import Integers
from distlangevin.engine.layout import Layout, Stored, layouts
from distlangevin.engine.tree_layout import tree_parts
from distlangevin.errors import InputError
from distlangevin.graphs.partition import cut_edges
from distlangevin.graphs.trees import spanning_trees
from distlangevin.problem.problem import Problem
from distlangevin.tracing.nodes import Kind, Node
from distlangevin.tracing.timetable import Timetable

MAX_RANKS = 4_096
SAMPLED_STEPS = 100_000


class Usage(NamedTuple):
    rounds: Integers  # on each layer of the graph, along the last axis
    state_bytes: Integers  # the sizes of those rounds' messages, added up
    gradients: Integers
    all_rounds: Integers  # with as many for an exact mean as its trees are deep


def graph_summary(problem: Problem, owners: Integers) -> dict[str, Any]:
    weights = getattr(problem.config.graph, "weights", None) or problem.config.graph.kind
    return problem.spectrum.summary() | {
        "cut_edges": cut_edges(problem.graph, owners) if owners.any() else 0,
        "weights": weights,
    }


def placement(problem: Problem, ranks: int) -> Integers:
    if not isinstance(ranks, int | np.integer) or not 1 <= ranks <= MAX_RANKS:
        raise InputError(f"ranks must be a whole number from 1 to {MAX_RANKS:,}, not {ranks!r}.")
    return problem.owners(ranks)


def numbers_sent(exchanges: Sequence[Node], dim: int) -> tuple[int, int]:
    """How many numbers a round's message to a neighbour holds, and how many go along the trees of an exact mean."""
    gossiped = {node.inputs[0] for node in exchanges if node.detail.weights != "tree"}
    averaged = {node.inputs[0] for node in exchanges if node.detail.weights == "tree"}
    return sum(value.columns(dim) for value in gossiped), sum(value.columns(dim) for value in averaged)


class Traffic:
    """The messages of a graph that is fixed or a cycle, with no link failures and no compression.

    If the rule takes exact means, their spanning trees are one more layer, the last, which each mean uses once.
    """

    def __init__(self, problem: Problem, owners: Integers, ranks: int) -> None:
        graph, self.trace = problem.graph, problem.trace
        self.number_bytes = np.dtype(problem.config.dtype).itemsize
        self.trees = spanning_trees(graph) if "tree" in self.trace.weights else None
        arcs = graph.arc_counts()
        self.arcs = np.array(arcs if self.trees is None else [*arcs, self.trees.arcs])
        self.timetable = Timetable(self.trace, len(arcs), problem.config.steps)
        # By sending rank and layer: the states that leave, and the messages that they leave in.
        self.states, self.messages = np.zeros((2, ranks, len(self.arcs)), np.int64)
        self.sends: list[tuple[int, Integers, Integers]] = []
        if ranks == 1:
            return
        for rank, layout in enumerate(layouts(graph, owners, ranks, problem.config.communication.aggregate)):
            self._add(rank, layout.halo.targets, _states_by_layer_and_target(layout, len(self.arcs)))
        for rank, part in enumerate([] if self.trees is None else tree_parts(self.trees, owners, ranks)):
            halos = [*(level.halo for level in part.levels), part.leaving]
            targets = np.concatenate([halo.targets for halo in halos])
            states = np.zeros((len(self.arcs), len(targets)), np.int64)
            states[-1] = np.concatenate([np.diff(halo.slot_starts) for halo in halos])
            self._add(rank, targets, states)

    def _add(self, rank: int, targets: Integers, states: Integers) -> None:
        """Count a message to each of `targets`, in each layer in which it has states."""
        self.states[rank] += states.sum(axis=1)
        self.messages[rank] += np.count_nonzero(states, axis=1)
        self.sends.append((rank, targets, states))

    def states_between_ranks(self, layer: int) -> csr_array:
        """Entry (i, j) counts the states that rank j sends to rank i in a round."""
        counts = lil_array((len(self.states),) * 2)
        for rank, targets, states in self.sends:
            if states[layer].any():
                counts[targets, [rank]] = states[layer]
        return counts.tocsr()

    def usage(self, steps: Any) -> Usage:
        """What a run has used by the time it reaches each of `steps`."""
        layers = len(self.arcs)
        totals = self.timetable.totals(self._usage_of_step, np.asarray(steps))
        return Usage(
            rounds=totals[..., :layers],
            state_bytes=totals[..., layers:-2],
            gradients=totals[..., -2],
            all_rounds=totals[..., -1],
        )

    def _usage_of_step(self, number: int, first_layer: int) -> Integers:
        """The fields of `Usage` for one step, end to end."""
        branch, (uses, sizes) = self.trace.branches[number], np.zeros((2, len(self.arcs)), np.int64)
        rounds = 0
        for place, exchanges in enumerate(branch.rounds):
            gossiped, averaged = numbers_sent(exchanges, self.trace.dim)
            graph_layer, tree_layer = (first_layer + place) % self.timetable.graphs, -1
            for layer, numbers in (graph_layer, gossiped), (tree_layer, averaged):
                uses[layer] += numbers > 0
                sizes[layer] += self.number_bytes * numbers
            rounds += self.trees.rounds if self.trees and averaged else 1
        return np.concatenate([uses, sizes, [len(branch.having(Kind.GRADIENT)), rounds]])

    def counters(self, steps: Any) -> dict[str, Any]:
        """The series' cumulative columns."""
        used, states = self.usage(steps), self.states.sum(axis=0)
        return {
            "rounds": used.all_rounds * int(self.arcs.any()),  # A graph with no edges has no rounds.
            "edge_messages": used.rounds @ self.arcs,
            "edge_bytes": used.state_bytes @ self.arcs,
            "gradients": used.gradients * 1.0,
            "halo_states": used.rounds @ states,
            "mpi_messages": used.rounds @ self.messages.sum(axis=0),
            "mpi_bytes": used.state_bytes @ states,
        }

    def per_step(self) -> dict[str, float]:
        """The counters of one step, averaged over a period, or over many steps if there is none."""
        first, period = self.timetable.transient, self.timetable.period or SAMPLED_STEPS
        totals = {name: int(np.ptp(ends)) for name, ends in self.counters([first, first + period]).items()}
        return {name: total / period if total % period else total // period for name, total in totals.items()}

    def pairs(self, steps: int) -> list[dict[str, int]]:
        """What each rank has sent to each other one."""
        used = self.usage(steps)
        totals: dict[tuple[int, int], Integers] = defaultdict(lambda: np.zeros(2, np.int64))
        for rank, targets, states in self.sends:
            amounts = np.column_stack([used.rounds @ (states > 0), used.state_bytes @ states])
            for target, amount in zip(targets.tolist(), amounts, strict=True):
                totals[rank, target] += amount
        return [
            {"source": source, "target": target, "messages": int(messages), "bytes": int(size)}
            for (source, target), (messages, size) in sorted(totals.items())
            if messages
        ]


def _states_by_layer_and_target(layout: Layout, layers: int) -> Integers:
    halo, graph = layout.halo, layout.graph
    states = np.zeros((layers, len(halo.targets)), np.int64)
    if not isinstance(graph, Stored) or graph.schedule is None:
        states[0] = np.diff(halo.slot_starts)
        return states
    slots, layer = np.unique([graph.outgoing.slots, graph.outgoing.layers], axis=1)
    np.add.at(states, (layer, np.searchsorted(halo.slot_starts, slots, "right") - 1), 1)
    return states
