"""Combinations that cannot work, each with its reason and its fix."""

from collections.abc import Iterator

from distlangevin.errors import InputError
from distlangevin.graphs.graph import Complete, Radius, Scheduled
from distlangevin.problem.problem import Problem


def refuse_mismatches(problem: Problem) -> None:
    for applies, message in _mismatches(problem):
        if applies:
            raise InputError(message)


def _mismatches(problem: Problem) -> Iterator[tuple[object, str]]:
    config, graph = problem.config, problem.graph
    rule, saver, extras = config.dynamics, config.communication, problem.job.extra_statistics
    name, moving = getattr(rule, "kind", type(rule).__name__), isinstance(graph, Radius)
    yield "x" not in rule.fields or not rule.sent, f"{name} must send a field, and have one named x."
    yield (
        rule.averaging_only and config.objective.kind != "zero",
        f'{name} only averages, and cannot follow a gradient. Set objective.kind = "zero", or use nids.',
    )
    yield (
        rule.fixed_graph and not (problem.fixed and saver.every == 1),
        f"{name} needs the same undirected graph at every step. With a changing or directed graph, "
        "communication.every or communication.drop, use gradient_tracking or dgd.",
    )
    yield (
        rule.tracks and isinstance(graph, Radius) and graph.normalize == "row",
        f'{name} needs symmetric weights, which normalize = "row" does not give. Use "nodes".',
    )
    yield moving and rule.sent[0] != "x", f"A radius graph links by position, so {name} must send x first."
    yield (
        rule.exact_states and saver.lossy,
        f"{name} has momentum, which amplifies the lag of compressed or withheld states. Remove "
        "communication.compression and communication.threshold, or use nids or overdamped.",
    )
    yield (
        saver.lossy and (moving or isinstance(graph, Scheduled) or saver.drop),
        "Compression and threshold send changes to a state, so every neighbour must hear every message. "
        "Use a graph that does not change, without communication.drop.",
    )
    yield (
        saver.drop and (moving or getattr(graph, "directed", False)),
        "communication.drop needs known, undirected links: a one-way link that fails would shift the mean, "
        "and a radius graph finds its links by talking. Use communication.every instead.",
    )
    yield (
        saver.aggregate and (not isinstance(graph, Complete) or saver.lossy),
        "communication.aggregate sends one sum for all of a rank's states, so it needs a complete or "
        "mean_field graph, with no drop, compression or threshold.",
    )
    yield (
        (saver.k or 0) > problem.objective.dim,
        f"communication.k is {saver.k}, but a state has only {problem.objective.dim} coordinates.",
    )
    yield (
        "energy" in extras and (isinstance(graph, Radius | Scheduled) or getattr(graph, "directed", False)),
        "record.energy needs a fixed undirected graph: only there is the drift the gradient of an energy.",
    )
    yield (
        "clusters" in extras and config.record.cluster_distance is None,
        "Counting clusters needs record.cluster_distance: how close two particles of one cluster are.",
    )
    yield (
        rule.step == "auto" and not rule.linear,
        f'dynamics.step = "auto" needs a linear rule, which {name} is not. Give a number.',
    )
