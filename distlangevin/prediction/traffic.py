"""What crosses between ranks, from the same layouts that a run uses."""

from math import gcd
from typing import Any

import numpy as np

from distlangevin.arrays import Integers
from distlangevin.engine.layout import Layout, Stored, layouts
from distlangevin.errors import InputError
from distlangevin.graphs.partition import cut_edges
from distlangevin.problem.problem import Problem

MAX_RANKS = 4_096
COUNTERS = "edge_messages", "halo_states", "mpi_messages", "mpi_bytes"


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
        graph, saver = problem.graph, problem.config.communication
        arcs = graph.arc_counts()
        self.every, self.arcs = saver.every, np.array(arcs)
        self.state_bytes = 8 * problem.objective.dim * len(problem.config.dynamics.sent)
        # By sending rank and layer: the states that leave, and the messages that they leave in.
        self.states, self.messages = np.zeros((2, ranks, len(arcs)), np.int64)
        self.sends: list[tuple[int, Integers, Integers]] = []
        for rank, layout in enumerate(layouts(graph, owners, ranks, saver.aggregate) if ranks > 1 else []):
            states = _states_by_layer_and_target(layout, len(arcs))
            self.states[rank], self.messages[rank] = states.sum(axis=1), np.count_nonzero(states, axis=1)
            self.sends.append((rank, layout.halo.targets, states))

    def exchanges(self, steps: Any) -> Integers:
        """How often each layer has been used by some steps, along a new last axis."""
        layers, rounds = len(self.arcs), -(-np.asarray(steps)[..., None] // self.every)
        turns = np.arange(layers // gcd(layers, self.every))  # after these, the layers that are met repeat
        used = np.zeros((*np.shape(steps), layers), np.int64)
        used[..., turns * self.every % layers] = (rounds - turns + len(turns) - 1) // len(turns)
        return used

    def counters(self, steps: Any) -> dict[str, Any]:
        """The series' four cumulative columns."""
        used = self.exchanges(steps)
        states = used @ self.states.sum(axis=0)
        columns = used @ self.arcs, states, used @ self.messages.sum(axis=0), states * self.state_bytes
        return dict(zip(COUNTERS, columns, strict=True))

    def per_step(self) -> dict[str, float]:
        """The same, averaged over a period."""
        period = self.every * len(self.arcs)
        totals = {name: int(total) for name, total in self.counters(period).items()}
        return {name: total / period if total % period else total // period for name, total in totals.items()}

    def pairs(self, steps: int) -> list[dict[str, int]]:
        """What each rank has sent to each other one."""
        used = self.exchanges(steps)
        return [
            {
                "source": rank,
                "target": int(target),
                "messages": int(messages),
                "bytes": int(count) * self.state_bytes,
            }
            for rank, targets, states in self.sends
            for target, messages, count in zip(targets, used @ (states > 0), used @ states, strict=True)
            if messages
        ]


def _states_by_layer_and_target(layout: Layout, layers: int) -> Integers:
    halo, graph = layout.halo, layout.graph
    if not isinstance(graph, Stored) or graph.schedule is None:
        return np.diff(halo.slot_starts)[None]
    slots, layer = np.unique([graph.audience.slots, graph.audience.layers], axis=1)
    states = np.zeros((layers, len(halo.targets)), np.int64)
    np.add.at(states, (layer, np.searchsorted(halo.slot_starts, slots, "right") - 1), 1)
    return states
