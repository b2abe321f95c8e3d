"""What a pair force changes in a problem: what it combines with, and how stiff the coupling can be."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from distlangevin.errors import InputError
from distlangevin.graphs.spectrum import spectrum
from distlangevin.problem.problem import Problem
from distlangevin.tracing.nodes import Kind

SAMPLED_PARTICLES = 100


def settled_for_force(problem: Problem, settle: Callable[[Problem], Problem]) -> Problem:
    """Automatic keys are settled for springs that are as stiff as the force ever gets."""
    assert problem.force is not None
    extent = np.ptp(problem.positions(np.arange(min(problem.graph.nodes, SAMPLED_PARTICLES))), axis=0).max()
    slope = problem.force.steepest_slope(problem.objective.dim, float(extent) or 1.0)
    springs = problem
    if slope != 1:
        graph = problem.graph.scaled(slope)
        springs = replace(problem, graph=graph, spectrum=spectrum(graph))
    problem = replace(settle(springs), graph=problem.graph, spectrum=problem.spectrum)
    _refuse_mismatches(problem)
    return problem


def _refuse_mismatches(problem: Problem) -> None:
    saver, trace = problem.config.communication, problem.trace
    sent = trace.messages.values()
    if trace.weights - {"graph"} or any(node.kind is not Kind.FIELD or node.detail != "x" for node in sent):
        raise InputError(
            f"A pair force acts between positions, but {trace.rule.name} sends other values, or uses other weights. "
            "Use a rule that sends x alone, such as overdamped, underdamped or dgd, in one round."
        )
    if saver.lossy and (problem.graph.changing or saver.drop):
        raise InputError(
            "On links that come and go, compression gives the two ends of an edge different copies, so their pair "
            "forces would not be opposite. Remove communication.compression and communication.threshold."
        )
    if problem.config.posterior is not None:
        raise InputError("[posterior] needs linear springs to hold the particles together. Remove [interaction].")
    if saver.aggregate:
        raise InputError("communication.aggregate sends a sum of states, from which no pair force follows. Remove it.")
    if problem.config.record.energy:
        raise InputError("record.energy is that of linear springs. A pair force's potential is not known.")
