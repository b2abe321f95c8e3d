"""Settling "auto" keys, and refusing steps that are certain to diverge."""

from dataclasses import replace

import numpy as np

from distlangevin.config.schema import Config
from distlangevin.dynamics.rule import Rule, Setting
from distlangevin.errors import InputError
from distlangevin.graphs.graph import Radius
from distlangevin.graphs.spectrum import spectrum
from distlangevin.problem.compatibility import refuse_mismatches
from distlangevin.problem.problem import Problem, assemble
from distlangevin.problem.savers import SLIGHT_LAG, catch_up, settled_savers
from distlangevin.problem.stiffness import as_hessians, cautious_modes, certain_modes, least_curvature, mean_hessian
from distlangevin.theory.stability import Modes

SAMPLING_SHARE = 0.25  # of the limit: there, Euler overstates the stiffest mode's variance by a third
CHANGING_SHARE = 0.5  # of the limit, where the graph or the curvature changes in ways that modes miss


def prepare(config: Config, *, patient: bool = False) -> Problem:
    """The problem of a config, ready to run."""
    problem = settle(assemble(config, patient=patient))
    return replace(problem, notes=problem.notes + _check_step(problem))


def settle(problem: Problem) -> Problem:
    """Resolve the rule's and the savers' automatic keys."""
    refuse_mismatches(problem)
    rule = problem.config.dynamics
    if type(rule).settled is not Rule.settled:
        rule = rule.settled(_setting(problem))
    _refuse_bad_weights(problem, rule)
    if rule.step == "auto":
        rule = rule.model_copy(update={"step": float(f"{_automatic_step(problem, rule):.4g}")})
    saver = settled_savers(problem, rule)
    return replace(problem, config=replace(problem.config, dynamics=rule, communication=saver))


def _setting(problem: Problem) -> Setting:
    figures, slowest = problem.spectrum, least_curvature(problem)
    if figures.lambda2 is None and not slowest and not isinstance(problem.graph, Radius):
        figures = spectrum(problem.graph, patient=True)  # the graph alone sets the pace, so we must wait
    pace = slowest or figures.lambda2 or 0.0
    return Setting(problem.objective.dim, pace, lambda: mean_hessian(problem), figures.lambda2, figures.lambda_max)


def _automatic_step(problem: Problem, rule: Rule) -> float:
    modes = cautious_modes(problem, rule)
    if not modes.hessians.any() and (rule.mixes or not modes.mu.any()):
        return 1.0  # the step size then changes nothing but the clock
    limit = modes.largest_stable_step(rule)
    if not 0 < limit < np.inf:
        raise InputError('dynamics.step = "auto" finds no stable step for this rule and graph. Give a number.')
    if rule.sigma:
        return SAMPLING_SHARE * limit
    saver = problem.config.communication
    prompt = catch_up(saver, problem.objective.dim) > SLIGHT_LAG and saver.threshold is None
    exact = problem.fixed and prompt and problem.curvature is not None
    return modes.fastest_step(rule, limit if exact else CHANGING_SHARE * limit)


def _refuse_bad_weights(problem: Problem, rule: Rule) -> None:
    figures = problem.spectrum
    if (figures.lambda2 or 0) < 0:
        raise InputError("The negative weights make L indefinite, so particles would fly apart. Check the weights.")
    if not (rule.mixes and rule.linear and problem.fixed and figures.lambda_max):
        return
    gain = problem.config.communication.gain or (0.0 if problem.config.communication.lossy else 1.0)
    size = 1 if rule.matrices() is None else problem.objective.dim
    # Slightly past lambda_max, so that an eigenvalue of exactly -1 shows as unstable.
    top = Modes(np.array([gain * figures.lambda_max * (1 + 1e-6)]), np.zeros((1, size, size)))
    if not top.stable(rule, np.ones(1))[0]:
        raise InputError(
            f"These weights give I - L a SLEM of {figures.slem or figures.lambda_max - 1:.6g}, so "
            f"{getattr(rule, 'kind', 'this rule')} would never converge. "
            f'Use graph.weights = "metropolis", or multiply graph.strength by {1.5 / figures.lambda_max:.3g}.'
        )


def _check_step(problem: Problem) -> tuple[str, ...]:
    """Refuse a step past a certain limit. Past one that only a bound suggests, return a warning."""
    rule = problem.config.dynamics
    if not rule.linear:
        return ()
    # A schedule may start high on purpose; what must be stable is where it ends.
    step = rule.step_sizes(np.array([max(problem.config.steps - 1, 0)]))
    modes = certain_modes(problem, rule)
    if not modes.stable(rule, step)[0]:
        limit = modes.largest_stable_step(rule)
        fix = f'Use a step below {limit:.6g}, or "auto".' if limit else "No step is stable with this rule."
        raise InputError(f"dynamics.step = {step[0]:g} is past the stability limit of this problem. {fix}")
    if problem.curvature is not None and not problem.curvature.constant:
        likely = Modes.product([0.0], as_hessians(problem, rule, problem.curvature.eigenvalues[-1:]))
        if not likely.stable(rule, step)[0]:
            limit = likely.largest_stable_step(rule)
            return (f"The step is above {limit:.4g}, the limit at the loss's largest curvature: it may not converge.",)
    return ()
