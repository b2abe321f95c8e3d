"""Settling "auto" keys, and refusing steps that are certain to diverge."""

from dataclasses import replace

import numpy as np

from distlangevin.config.schema import Config
from distlangevin.dynamics.rule import Rule
from distlangevin.errors import InputError
from distlangevin.problem.compatibility import bias_notes, refuse_bad_keys, refuse_bad_operations
from distlangevin.problem.gap import refuse_unmeasurable_gap
from distlangevin.problem.optimum import with_errors
from distlangevin.problem.pair_forces import settled_for_force
from distlangevin.problem.posterior import tuned_for_posterior
from distlangevin.problem.problem import Problem, assemble
from distlangevin.problem.savers import SLIGHT_LAG, catch_up, settled_savers
from distlangevin.problem.setting import setting_of
from distlangevin.problem.stiffness import as_hessians, cautious_modes, certain_modes
from distlangevin.theory.modes import mixes
from distlangevin.theory.stability import Modes, block_size
from distlangevin.tracing.linearity import is_linear, treats_particles_alike
from distlangevin.tracing.trace import Trace

CHECKED_STEPS = 8192  # each of these must take a branch of the rule that could be traced
SAMPLING_SHARE = 0.25  # of the limit: there, Euler overstates the stiffest mode's variance by a third
CHANGING_SHARE = 0.5  # of the limit, where the graph or the curvature changes in ways that modes miss


def prepare(config: Config, *, patient: bool = False) -> Problem:
    """The problem of a config, ready to run."""
    problem = tuned_for_posterior(assemble(config, patient=patient), settle)
    problem = settle(problem) if problem.force is None else settled_for_force(problem, settle)
    refuse_unmeasurable_gap(problem)
    # A pair force may be bounded, so no step is certain to diverge under one.
    notes = _check_step(problem) if problem.force is None else ()
    return with_errors(replace(problem, notes=problem.notes + notes))


def settle(problem: Problem) -> Problem:
    """Resolve the rule's and the savers' automatic keys."""
    refuse_bad_keys(problem)
    rule = problem.config.dynamics
    if type(rule).settled is not Rule.settled:
        rule = rule.settled(setting_of(problem))
    trace = problem.steady_trace(rule)
    trace.branch_numbers(np.arange(min(problem.config.steps, CHECKED_STEPS)))
    rule.first_state(np.zeros((1, trace.dim)), None)
    refuse_bad_operations(problem, trace)
    _refuse_bad_weights(problem, trace)
    if rule.step == "auto" and problem.objective.needs_step:
        raise InputError(
            'The curvature of a model changes as it trains, so dynamics.step cannot be "auto". Give a number, such '
            "as 0.05, or let `distlangevin compare` tune it."
        )
    if rule.step == "auto":
        rule = rule.model_copy(update={"step": float(f"{_automatic_step(problem, trace):.4g}")})
    saver = settled_savers(problem, trace, float(rule.step))
    config = replace(problem.config, dynamics=rule, communication=saver)
    return replace(problem, config=config, notes=problem.notes + bias_notes(problem, trace))


def _automatic_step(problem: Problem, trace: Trace) -> float:
    if not is_linear(trace):
        raise InputError(f'dynamics.step = "auto" needs a linear rule, which {trace.rule.name} is not. Give a number.')
    modes = cautious_modes(problem, trace)
    if not modes.hessians.any() and (mixes(trace) or not modes.mu.any()):
        return 1.0  # the step size then changes nothing but the clock
    limit = modes.largest_stable_step(trace)
    if not 0 < limit < np.inf:
        raise InputError('dynamics.step = "auto" finds no stable step for this rule and graph. Give a number.')
    if trace.rule.sigma:
        return SAMPLING_SHARE * limit
    saver = problem.config.communication
    prompt = catch_up(saver, problem.objective.dim) > SLIGHT_LAG and saver.threshold is None
    exact = problem.fixed and prompt and problem.curvature is not None
    return modes.fastest_step(trace, limit if exact else CHANGING_SHARE * limit)


def _refuse_bad_weights(problem: Problem, trace: Trace) -> None:
    figures = problem.spectrum
    if (figures.lambda2 or 0) < 0:
        raise InputError("The negative weights make L indefinite, so particles would fly apart. Check the weights.")
    if not (
        is_linear(trace) and treats_particles_alike(trace) and mixes(trace) and problem.fixed and figures.lambda_max
    ):
        return
    gain = problem.config.communication.gain or (0.0 if problem.config.communication.lossy else 1.0)
    size = block_size(trace)
    # Slightly past lambda_max, so that an eigenvalue of exactly -1 shows as unstable.
    top = Modes(np.array([gain * figures.lambda_max * (1 + 1e-6)]), np.zeros((1, size, size)))
    # With no curvature the step size matters only through a friction, which must not be blamed on the weights.
    step = 1 / max(1.0, getattr(trace.rule, "friction", 1.0))
    if not top.stable(trace, np.array([step]))[0]:
        raise InputError(
            f"These weights give I - L a SLEM of {figures.slem or figures.lambda_max - 1:.6g}, so "
            f"{trace.rule.name} would never converge. "
            f'Use graph.weights = "metropolis", or multiply graph.strength by {1.5 / figures.lambda_max:.3g}.'
        )


def _check_step(problem: Problem) -> tuple[str, ...]:
    """Refuse a step past a certain limit. Past one that only a bound suggests, return a warning."""
    rule = problem.config.dynamics
    if not is_linear(trace := problem.steady_trace(rule)):
        return ()
    # A schedule may start high on purpose; what must be stable is where it ends.
    step = rule.step_sizes(np.array([max(problem.config.steps - 1, 0)]))
    modes = certain_modes(problem, trace)
    if not modes.stable(trace, step)[0]:
        limit = modes.largest_stable_step(trace)
        fix = f'Use a step below {limit:.6g}, or "auto".' if limit else "No step is stable with this rule."
        raise InputError(f"dynamics.step = {step[0]:g} is past the stability limit of this problem. {fix}")
    if problem.curvature is not None and not problem.curvature.constant:
        likely = Modes.product([0.0], as_hessians(problem, trace, problem.curvature.eigenvalues[-1:]))
        if not likely.stable(trace, step)[0]:
            limit = likely.largest_stable_step(trace)
            return (f"The step is above {limit:.4g}, the limit at the loss's largest curvature: it may not converge.",)
    return ()
