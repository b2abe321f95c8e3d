"""Every rule, saver, kind of graph and kind of objective; which of them combine; and a set that has every pair."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from types import SimpleNamespace
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.sparse import csr_array

from distlangevin.graphs.matchings import split_into_matchings
from distlangevin.graphs.schedule import active_layers
from support import cases, textbook

SEED, STEPS = 7, 14
SPECTRUM = {"lambda2": 0.2, "lambda_max": 1.5}
HEATED = {"sigma": 0.3, "friction": 1.5}
RULES = cases.RULES | {
    "chebyshev": {"kind": "chebyshev", **SPECTRUM, "lambda2": 0.7},  # little momentum, for `every`
    **{kind: {"kind": kind, "momentum": 0.5} for kind in ("dsgd", "all_reduce")},
    **{kind: {"kind": kind, "sigma": 0.3} for kind in ("extra", "gradient_tracking")},
    "sghmc": {"kind": "sghmc", **HEATED},
    "primal_dual": {"kind": "primal_dual_langevin", "preconditioner": cases.RULES["nonreversible"]["P"], **HEATED},
    "proxskip": {"kind": "proxskip", "probability": 0.6, "lambda_max": 1.5},
    "opapc": {"kind": "opapc", "convexity": 0.1, **SPECTRUM},
    "admm": {"kind": "admm", "penalty": 0.3},
    **{kind: {"kind": kind} for kind in ("push_sum", "push_diging", "push_pull")},
}
GAIN = {"gain": 0.3}
SAVERS = {
    "plain": {},
    "every": {"every": 3},
    "rounds": {"rounds": 2},
    "accelerate": {"rounds": 3, "accelerate": True},
    "drop": {"drop": 0.3},
    "threshold": {"threshold": 0.2, "threshold_decay": 0.95, **GAIN},
    "top_k": {"compression": "top_k", "k": 2, **GAIN},
    "random_k": {"compression": "random_k", "k": 2, "rounds": 2, **GAIN},
    "sign": {"compression": "sign", "every": 2, **GAIN},
    "quantize": {"compression": "quantize", "bits": 3, "drop": 0.3, "burst": 3, **GAIN},
    "float32": {"compression": "float32", "threshold": 0.1, **GAIN},
}
OBJECTIVES = {
    "smooth": {},
    "batch": {"batch": 2},
    "saga": {"batch": 2, "estimator": "saga"},
    "svrg": {"batch": 2, "estimator": "svrg"},
    "l1": {"l1": 0.3},
    "box": {"constraint": {"kind": "box", "low": -0.2, "high": 0.5}},
    "ball": {"constraint": {"kind": "ball", "radius": 0.7}, "batch": 2, "estimator": "saga"},
    "simplex": {"constraint": {"kind": "simplex"}},
}


@dataclass
class DenseGraph:
    """A table [graph], and the adjacency of each of its layers by the definition."""

    table: dict
    adjacencies: list | None  # None if they follow the positions
    schedule: str = "cycle"
    chance: float | None = None  # that a layer is on, if layers are drawn independently

    def __post_init__(self):
        self.follows_positions, self.overlapping = self.adjacencies is None, self.chance is not None
        stored = self.adjacencies or []
        self.one_way = any(not np.array_equal(A, A.T) for A in stored)
        self.balanced = all(np.allclose(A.sum(0), A.sum(1)) for A in stored) and self.table.get("normalize") != "row"
        self.fixed = len(stored) == 1 and not self.one_way

    def layers(self, x):
        if self.follows_positions:
            return textbook.all_pairs(x, *(self.table[key] for key in ("radii", "values", "normalize")))[None]
        return np.array(self.adjacencies)

    def on(self, seed, number):
        """The layers of the round with some number."""
        count = len(self.adjacencies or [None])
        if self.schedule == "cycle":
            return np.arange(count) == number % count
        shares = np.full(count, self.chance or 1 / count)
        draws = SimpleNamespace(layers=self.adjacencies, schedule=self.schedule, shares=shares)
        return active_layers(draws, seed, number, number + 1)[0]

    def degrees(self):
        return np.count_nonzero(sum(self.adjacencies), axis=1)[:, None]

    def rounded_ends(self):
        low, high = np.linalg.eigvalsh(textbook.laplacian(self.adjacencies[0]))[[1, -1]]
        return float(f"{low * (1 - 1e-6):.7g}"), float(f"{high * (1 + 1e-6):.7g}")


def undirected(graph):
    return DenseGraph({"kind": "edges", "edges": sorted(map(list, graph.edges))}, [textbook.metropolis(graph)])


def directed(nodes, factor):
    """Particle i sends to i + 1, and every third one also to factor i + 5."""
    arcs = {(i, (i + 1) % nodes) for i in range(nodes)} | {(i, (factor * i + 5) % nodes) for i in range(0, nodes, 3)}
    arcs = sorted([speaker, listener] for speaker, listener in arcs if speaker != listener)
    hears = nx.to_numpy_array(nx.DiGraph(arcs), range(nodes)).T
    return DenseGraph({"kind": "edges", "edges": arcs, "directed": True}, [hears / (1 + hears.sum(1, keepdims=True))])


def cycle(*graphs):
    return DenseGraph({"kind": "cycle", "graphs": [g.table for g in graphs]}, [g.adjacencies[0] for g in graphs])


def graphs_on(base):
    """Every kind of graph, with as many nodes as `base`."""
    nodes, fixed = len(base), undirected(base)
    hops = [np.roll(np.eye(nodes), 2**k, axis=1) for k in range((nodes - 1).bit_length())]
    matchings = [0.2 * each.toarray() for each in split_into_matchings(csr_array(1.0 * (fixed.adjacencies[0] > 0)))]
    pairwise = {"kind": "matchings", "base": fixed.table, "weight": 0.2}
    radius = {"kind": "radius", "nodes": nodes, "radii": [1.5, 2.5], "values": [1.0, 0.5]}
    return {
        "fixed": fixed,
        "complete": DenseGraph({"kind": "complete", "nodes": nodes}, [(1 - np.eye(nodes)) / nodes]),
        "directed": directed(nodes, 7),
        "exponential": DenseGraph({"kind": "exponential", "nodes": nodes}, [sum(hops) / (len(hops) + 1)]),
        "one_peer": DenseGraph({"kind": "one_peer_exponential", "nodes": nodes}, [hop / 2 for hop in hops]),
        "cycle": cycle(undirected(nx.cycle_graph(nodes)), fixed, undirected(nx.star_graph(nodes - 1))),
        "directed_cycle": cycle(directed(nodes, 7), directed(nodes, 2)),
        "matchings": DenseGraph(pairwise, matchings, "one_at_random"),
        "matcha": DenseGraph(pairwise | {"probabilities": 0.6}, matchings, "each_at_random", 0.6),
        "radius": DenseGraph(radius | {"normalize": "nodes"}, None),
        "radius_by_row": DenseGraph(radius | {"normalize": "row"}, None),
    }


GRAPHS = graphs_on(cases.GRAPH)


class Case(NamedTuple):
    rule: str
    saver: str
    graph: str
    objective: str = "smooth"

    def __str__(self):
        return "-".join(self)

    def config(self, **tables):
        objective = {"kind": "least_squares", "data": (cases.FEATURES, cases.TARGETS), "l2": 0.1}
        if self.rule == "chebyshev" and self.objective == "smooth":
            objective = {"kind": "zero", "dim": cases.DIM}
        return {
            "seed": SEED,
            "steps": STEPS,
            "graph": GRAPHS[self.graph].table,
            "objective": objective | OBJECTIVES[self.objective],
            "dynamics": {"step": 0.05, **RULES[self.rule]},
            "communication": SAVERS[self.saver],
            "init": cases.START,
            "record": {"probe": False},
        } | tables


PUSHING = {"push_sum", "push_diging", "push_pull"}
PROXIMAL = {"euler", "leimkuhler_matthews", "dgd", "extra", "nids", "proxskip", "admm"}
FORCES = {"euler", "leimkuhler_matthews", "underdamped", "heavy_ball", "nonreversible", "primal_dual", "admm"}
KEEP_A_SUM = {"gradient_tracking", "extra", "nids", "proxskip", "admm", "primal_dual"}

# What the mathematics forbids: some words of the message that says why, and when it applies.
REFUSALS: dict[str, Callable] = {
    "applies a polynomial": lambda rule, saver, graph, objective: rule in ("chebyshev", "opapc") and not graph.fixed,
    "accelerate tunes its weights": lambda rule, saver, graph, objective: "accelerate" in saver and not graph.fixed,
    "finds its edges from the exact positions": lambda rule, saver, graph, objective: (
        graph.follows_positions and "gain" in saver
    ),
    "only averages": lambda rule, saver, graph, objective: rule == "chebyshev" and bool(objective),
    "has no proximal step": lambda rule, saver, graph, objective: (
        rule not in PROXIMAL and ("l1" in objective or "constraint" in objective)
    ),
    "needs each particle's degree": lambda rule, saver, graph, objective: (
        graph.follows_positions and rule in PUSHING | {"admm"}
    ),
    "cannot take back what was lost": lambda rule, saver, graph, objective: (
        graph.one_way and "drop" in saver and rule in KEEP_A_SUM
    ),
    "keeps sums over the particles": lambda rule, saver, graph, objective: rule in KEEP_A_SUM and not graph.balanced,
    "needs symmetric weights, and those": lambda rule, saver, graph, objective: (
        "accelerate" in saver and rule in PUSHING
    ),
    "links must all be there": lambda rule, saver, graph, objective: (
        rule == "all_reduce" and (len(graph.adjacencies or []) != 1 or "drop" in saver)
    ),
    "partial sums must travel whole": lambda rule, saver, graph, objective: rule == "all_reduce" and "gain" in saver,
    "nothing for more rounds to mix": lambda rule, saver, graph, objective: rule == "all_reduce" and "rounds" in saver,
    "uses L as a force": lambda rule, saver, graph, objective: "rounds" in saver and rule in FORCES,
}


def reasons_against(case):
    parts = case.rule, SAVERS[case.saver], GRAPHS[case.graph], OBJECTIVES[case.objective]
    return [words for words, applies in REFUSALS.items() if applies(*parts)]


def all_cases():
    return [Case(*names) for names in product(RULES, SAVERS, GRAPHS, OBJECTIVES)]


def pairs_in(case):
    return set(combinations(enumerate(case), 2))


def covering(candidates, features):
    """A few of the candidates that between them have every feature that any has. The choice is greedy and seeded."""
    left = [(case, features(case)) for case in random.Random(0).sample(candidates, len(candidates))]
    chosen, covered = [], set()
    for wanted in range(max(len(own) for _, own in left), 0, -1):
        for case, own in left:
            if len(own - covered) >= wanted:
                chosen.append(case)
                covered |= own
    return sorted(chosen)


@cache
def accepted_pairs():
    """Cases that have every pair of a rule, a saver, a graph and an objective that any accepted case has."""
    return covering([case for case in all_cases() if not reasons_against(case)], pairs_in)


def each_part_once():
    """Some of those cases, which between them have every rule, saver, graph and objective."""
    return covering(accepted_pairs(), lambda case: set(enumerate(case)))


def refused_for_one_reason():
    """For each reason, cases with every rule, saver and graph that it alone refuses."""
    reasons = {case: reasons_against(case) for case in all_cases()}
    alone = [case for case, found in reasons.items() if len(found) == 1]
    return covering(alone, lambda case: {(reasons[case][0], *named) for named in enumerate(case[:3])})


def every_saver_on_every_graph():
    """The rules take turns."""
    smooth = [case for case in all_cases() if case.objective == "smooth" and not reasons_against(case)]
    return covering(smooth, lambda case: {(case.saver, case.graph), case.rule})
