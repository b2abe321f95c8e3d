"""What crosses between ranks, from the same layouts that a run uses."""

from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Integers
from distlangevin.engine.layout import Layout, Stored, layouts
from distlangevin.errors import InputError
from distlangevin.graphs.partition import cut_edges
from distlangevin.problem.problem import Problem
from distlangevin.tracing.nodes import Kind
from distlangevin.tracing.timetable import Timetable

MAX_RANKS = 4_096
SAMPLED_STEPS = 100_000


class Usage(NamedTuple):
    rounds: Integers  # on each layer of the graph, along the last axis
    state_bytes: Integers  # the sizes of those rounds' messages, added up
    gradients: Integers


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


class Traffic:
    """For a graph that is fixed or a cycle, with no link failures and no compression."""

    def __init__(self, problem: Problem, owners: Integers, ranks: int) -> None:
        graph, self.trace = problem.graph, problem.trace
        self.number_bytes = np.dtype(problem.config.dtype).itemsize
        self.arcs = np.array(graph.arc_counts())
        self.timetable = Timetable(self.trace, len(self.arcs), problem.config.steps)
        # By sending rank and layer: the states that leave, and the messages that they leave in.
        self.states, self.messages = np.zeros((2, ranks, len(self.arcs)), np.int64)
        self.sends: list[tuple[int, Integers, Integers]] = []
        for rank, layout in enumerate(
            layouts(graph, owners, ranks, problem.config.communication.aggregate) if ranks > 1 else []
        ):
            states = _states_by_layer_and_target(layout, len(self.arcs))
            self.states[rank], self.messages[rank] = states.sum(axis=1), np.count_nonzero(states, axis=1)
            self.sends.append((rank, layout.halo.targets, states))

    def usage(self, steps: Any) -> Usage:
        """What the steps before some steps have used."""
        layers = len(self.arcs)
        totals = self.timetable.totals(self._usage_of_step, np.asarray(steps))
        return Usage(totals[..., :layers], totals[..., layers:-1], totals[..., -1])

    def _usage_of_step(self, number: int, first_layer: int) -> Integers:
        branch, (rounds, sizes) = self.trace.branches[number], np.zeros((2, len(self.arcs)), np.int64)
        for place, exchanges in enumerate(branch.rounds):
            layer = (first_layer + place) % len(self.arcs)
            rounds[layer] += 1
            sizes[layer] += self.number_bytes * sum(
                sent.columns(self.trace.dim) for sent in {node.inputs[0] for node in exchanges}
            )
        return np.concatenate([rounds, sizes, [len(branch.having(Kind.GRADIENT))]])

    def counters(self, steps: Any) -> dict[str, Any]:
        """The series' cumulative columns."""
        used, states = self.usage(steps), self.states.sum(axis=0)
        return {
            "rounds": used.rounds.sum(axis=-1) * int(self.arcs.any()),
            "edge_messages": used.rounds @ self.arcs,
            "edge_bytes": used.state_bytes @ self.arcs,
            "gradients": used.gradients * 1.0,
            "halo_states": used.rounds @ states,
            "mpi_messages": used.rounds @ self.messages.sum(axis=0),
            "mpi_bytes": used.state_bytes @ states,
        }

    def per_step(self) -> dict[str, float]:
        """The same, averaged over a period, or over many steps if there is none."""
        first, period = self.timetable.transient, self.timetable.period or SAMPLED_STEPS
        totals = {name: int(np.ptp(ends)) for name, ends in self.counters([first, first + period]).items()}
        return {name: total / period if total % period else total // period for name, total in totals.items()}

    def pairs(self, steps: int) -> list[dict[str, int]]:
        """What each rank has sent to each other one."""
        used = self.usage(steps)
        return [
            {"source": rank, "target": int(target), "messages": int(messages), "bytes": int(size)}
            for rank, targets, states in self.sends
            for target, messages, size in zip(
                targets, used.rounds @ (states > 0), used.state_bytes @ states, strict=True
            )
            if messages
        ]


def _states_by_layer_and_target(layout: Layout, layers: int) -> Integers:
    halo, graph = layout.halo, layout.graph
    if not isinstance(graph, Stored) or graph.schedule is None:
        return np.diff(halo.slot_starts)[None]
    slots, layer = np.unique([graph.outgoing.slots, graph.outgoing.layers], axis=1)
    states = np.zeros((layers, len(halo.targets)), np.int64)
    np.add.at(states, (layer, np.searchsorted(halo.slot_starts, slots, "right") - 1), 1)
    return states
