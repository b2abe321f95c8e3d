"""How much stiffer pushing makes an objective. A particle that holds the weight w has its curvature divided by w."""

from collections import defaultdict
from math import ceil
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats
from distlangevin.graphs.adjacency import laplacian, weighted_sum, with_weights
from distlangevin.graphs.graph import Graph, Scheduled
from distlangevin.graphs.schedule import active_layers
from distlangevin.problem.problem import Problem
from distlangevin.theory.linear.modes import LATE, Operators, apply_step, starting_scalars
from distlangevin.tracing.nodes import Weights
from distlangevin.tracing.timetable import SHORTEST_WINDOW
from distlangevin.tracing.trace import Trace

FEWEST_ROUNDS, MOST_ROUNDS, ARC_VISITS = 16, 200, 10_000_000


def layers_of(graph: Graph) -> list[csr_array]:
    """The adjacency matrices from which each round's links are taken."""
    return list(graph.layers) if isinstance(graph, Scheduled) else graph.adjacencies()


def pushed_layers(graph: Graph) -> list[csr_array]:
    """For each layer, the share of its speaker's value that each arc takes, as the engine sets it."""
    layers = layers_of(graph)
    listeners = [np.bincount(layer.indices, minlength=graph.nodes) for layer in layers]
    if isinstance(graph, Scheduled) and graph.schedule == "each_at_random":
        listeners = [np.sum(listeners, axis=0)] * len(layers)
    return [with_weights(layer, 1 / (1 + count[layer.indices])) for layer, count in zip(layers, listeners, strict=True)]


def push_stiffening(problem: Problem, trace: Trace) -> float:
    """The factor on the curvature, from following the weights for some rounds on the graph itself."""
    if "push" not in trace.weights or problem.graph.all_pairs:
        return 1.0
    pushing = _Pushing(problem)
    return _fall_of_weights(pushing, trace) if trace.scalars else _weight_of_consensus(pushing, trace)


class _Pushing:
    """Rounds of pushing one number for each particle. What a failed arc holds arrives when it is next up."""

    def __init__(self, problem: Problem) -> None:
        graph, layers = problem.graph, [layer.tocoo() for layer in pushed_layers(problem.graph)]
        self.graph, self.saver = graph, problem.config.communication
        self.listeners, self.speakers, self.shares = (
            np.concatenate([getattr(layer, part) for layer in layers]) for part in ("row", "col", "data")
        )
        self.layers = np.repeat(np.arange(len(layers)), [layer.nnz for layer in layers])
        self.rounds = int(np.clip(ARC_VISITS // max(1, len(self.shares)), FEWEST_ROUNDS, MOST_ROUNDS))
        self.active = active_layers(graph, 0, 0, self.rounds) if isinstance(graph, Scheduled) else np.ones((1, 1), bool)
        self.random, self.up = np.random.default_rng(0), np.ones(len(self.shares), bool)
        self.waiting: dict[Any, Floats] = defaultdict(lambda: np.zeros(len(self.shares)))

    def begin_step(self, step: int) -> None:
        if self.saver.drop and step % self.saver.burst == 0:
            self.up = self.random.random(len(self.shares)) >= self.saver.drop

    def outflow(self, value: Floats, number: int, message: int) -> Floats:
        """(I - C) times a value, in the round with this number."""
        on, waiting = self.active[number % len(self.active)][self.layers], self.waiting[message]
        pushed = on * self.shares * value[self.speakers]
        waiting += pushed
        delivered = waiting * (on & self.up)
        waiting -= delivered
        nodes = self.graph.nodes
        leaving, arriving = np.bincount(self.speakers, pushed, nodes), np.bincount(self.listeners, delivered, nodes)
        return np.asarray(leaving - arriving, float)


def _fall_of_weights(pushing: _Pushing, trace: Trace) -> float:
    """The largest factor by which any positive scalar of the rule falls, in steps that exchange."""
    numbers, table = trace.table(LATE + np.arange(max(SHORTEST_WINDOW, trace.context.every)))
    place, nodes = trace.rounds[numbers].argmax(), pushing.graph.nodes
    branch, rounds = trace.branches[numbers[place]], max(1, int(trace.rounds[numbers[place]]))
    starts = starting_scalars(trace)
    state, fall = {name: np.full(nodes, start, float) for name, start in starts.items()}, 1.0
    for step in range(ceil(pushing.rounds / rounds)):
        pushing.begin_step(step)
        messages = iter(range(len(branch.nodes)))

        def exchange(value: Any, weights: Weights, number: int, step: int = step, messages: Any = messages) -> Any:
            if weights != "push":
                return np.zeros(nodes)
            return pushing.outflow(value + np.zeros(nodes), step * rounds + number, next(messages))

        operators = Operators(np.zeros_like, exchange)
        values = apply_step(trace, branch, table[place], state, operators, trace.scalars)
        state = dict(zip(trace.scalars, values, strict=True))
        for name, start in starts.items():
            if start > 0:
                fall = max(fall, start / max(float(np.min(state[name])), np.finfo(float).eps))
    return fall


def _weight_of_consensus(pushing: _Pushing, trace: Trace) -> float:
    """A rule that does not divide by the weights moves the consensus by their mean, as W weighs the particles."""
    graph, weights = pushing.graph, np.ones(pushing.graph.nodes)
    for number in range(pushing.rounds):
        pushing.begin_step(number)
        weights = weights - pushing.outflow(weights, number, 0)
    if "graph" in trace.weights:
        mean = weighted_sum(graph.layers, graph.shares) if isinstance(graph, Scheduled) else graph.arcs()
        matrix = laplacian(mean) / max(1.0, graph.lambda_max_bound())
        for _ in range(pushing.rounds):
            weights = weights - matrix @ weights
    return max(1.0, float(weights.max()))
