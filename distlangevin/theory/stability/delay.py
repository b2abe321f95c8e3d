"""The gains and the step at which a delayed coupling is stable."""

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.config.schema import Config
from distlangevin.errors import InputError
from distlangevin.graphs.adjacency import degrees
from distlangevin.problem.problem import Problem
from distlangevin.theory.figures import significant
from distlangevin.theory.linear.modes import mixes
from distlangevin.theory.stability.automatic_step import safe_step, steady_step
from distlangevin.theory.stability.coupling import FLAT_SHARE, largest_eigenvalue
from distlangevin.theory.stability.curvature import largest_curvature, least_curvature
from distlangevin.theory.stability.delayed_modes import DelayedModes, averaging_limit, monotone_limit
from distlangevin.theory.stability.savers import has_dual_update
from distlangevin.theory.stability.stiffness import Stiffness, as_hessians
from distlangevin.tracing.linearity import is_linear
from distlangevin.tracing.nodes import Weights

SHARE = 0.5  # of the limit, at which the stiffest mode's oscillation dies out quickly too
STEP_CUTS = 8


def settled_delay(problem: Problem, given: Config) -> Problem:
    """`problem` is settled as if it had no delay. `given` tells which of its keys the user left unset."""
    saver, trace = problem.config.communication, problem.steady_trace()
    if not saver.delay:
        return problem
    choose_step, choose_gain = given.dynamics.step == "auto", given.communication.gain is None
    choose_dual_gain = given.communication.dual_gain is None and (choose_step or choose_gain) and has_dual_update(trace)
    if choose_dual_gain:
        # A dual variable sums the coupling, and oscillates unless it changes little while a message is under way.
        problem = _with_key(problem, "communication.dual_gain", min(saver.dual_gain or 1.0, 0.25 / (saver.lag + 1)))
    if choose_step and not mixes(trace):
        problem = _with_step_for_force(problem)
    if choose_gain:
        problem = _with_gain(problem, saver.gain or 1.0)
    if choose_dual_gain and problem.graph.directed:  # with complex eigenvalues, it must also be as weak as the coupling
        settled = problem.config.communication
        problem = _with_key(problem, "communication.dual_gain", (settled.dual_gain or 1.0) * (settled.gain or 1.0))
    if choose_step and mixes(trace):
        problem = _with_step_for_gain(problem)
    gain = problem.config.communication.gain
    if choose_gain and trace.rule.sigma and gain != 1:
        return problem.with_notes(
            f"For stability under the delay, the coupling is scaled by {gain}, which changes the law that is sampled."
        )
    return problem


def _with_key(problem: Problem, dotted: str, value: float) -> Problem:
    table, name = dotted.split(".")
    section = getattr(problem.config, table).model_copy(update={name: significant(value, 3)})
    return problem.with_config(**{table: section})


def _with_gain(problem: Problem, codec_gain: float) -> Problem:
    if not (gain := _gain_for_delay(problem)):
        raise InputError(
            f"No gain makes {problem.config.dynamics.name} stable with this communication.delay and step size. "
            "Lower dynamics.step, or use gradient_tracking or dgd."
        )
    if codec_gain < 1:  # the codec's lag adds to the delay, and a stable gain is inverse to the lag
        gain = 1 / (1 / gain + 1 / codec_gain)
    return _with_key(problem, "communication.gain", gain)


def _with_step_for_force(problem: Problem) -> Problem:
    """Where the coupling is a force, a gain would change the model. So an automatic step is lowered instead."""
    for _ in range(STEP_CUTS):
        if (share := _gain_for_delay(problem) / (problem.config.communication.gain or 1.0)) >= 1:
            break
        problem = _with_key(problem, "dynamics.step", 0.95 * float(problem.config.dynamics.step) * max(share, 0.1))
    return problem


def _with_step_for_gain(problem: Problem) -> Problem:
    """A weaker coupling can need a smaller step, above all for tracking on a directed graph."""
    rule, stiffness = problem.config.dynamics, Stiffness(problem, problem.steady_trace())
    step = safe_step(stiffness, problem, steady_step(stiffness, problem.config.communication.gain or 1.0))
    return _with_key(problem, "dynamics.step", min(float(rule.step), step / rule.largest_step_factor))


def _gain_for_delay(problem: Problem) -> float:
    graph, rule, lag = problem.graph, problem.config.dynamics, problem.config.communication.lag
    trace, step = problem.steady_trace(), float(rule.step) * rule.largest_step_factor
    if not trace.weights or not graph.edge_count():
        return 1.0
    degree = graph.nodes - 1.0 if graph.all_pairs else float(degrees(graph.arcs()).max())
    tops: dict[Weights, float] = {"graph": largest_eigenvalue(problem), "unit": 2 * degree, "push": 2.0}
    top_rate = max(tops[weights] for weights in trace.weights) * (1.0 if mixes(trace) else step)
    if is_linear(trace):
        modes = DelayedModes(trace, step, as_hessians(problem, trace, _curvatures(problem)), tops, degree)
        gain = SHARE * modes.largest_stable_gain(lag, 1 / SHARE)
    else:
        gain = SHARE * averaging_limit(lag) / top_rate
    if graph.directed or "push" in trace.weights:  # the eigenvalues fill a disc of which `top_rate` is the diameter
        gain = min(gain, monotone_limit(lag) / (top_rate / 2))
    return min(1.0, gain)


def _curvatures(problem: Problem) -> Floats:
    """The least and the largest curvature. Only their own f_i damp neighbours that oscillate against each other."""
    least, largest = least_curvature(problem), largest_curvature(problem)
    if not problem.one_hessian:
        least = min(least, problem.convexity or FLAT_SHARE * largest)
    return np.array([least, largest])
