"""Settling a config's "auto" keys."""

import numpy as np

from distlangevin.config.schema import Config
from distlangevin.dynamics.rule import Rule
from distlangevin.errors import InputError
from distlangevin.problem.optimum import with_errors
from distlangevin.problem.problem import Problem, assemble
from distlangevin.theory.sampling.tuning import tuned_for_posterior
from distlangevin.theory.stability import step_check
from distlangevin.theory.stability.automatic_step import safe_step, steady_step
from distlangevin.theory.stability.delay import settled_delay
from distlangevin.theory.stability.savers import settled_savers
from distlangevin.theory.stability.stiffness import Stiffness
from distlangevin.theory.tuning.compatibility import bias_notes, refuse_bad_keys, refuse_bad_operations
from distlangevin.theory.tuning.gap import refuse_unmeasurable_gap
from distlangevin.theory.tuning.pair_forces import settled_for_force
from distlangevin.theory.tuning.setting import setting_of
from distlangevin.theory.tuning.timing import with_timing
from distlangevin.tracing.linearity import is_linear

CHECKED_STEPS = 8192  # each of these must take a branch of the rule that could be traced


def prepare(config: Config, *, patient: bool = False) -> Problem:
    """The problem of a config, ready to run."""
    problem = tuned_for_posterior(assemble(config, patient=patient), settle)
    problem = settle(problem) if problem.force is None else settled_for_force(problem, settle)
    refuse_unmeasurable_gap(problem)
    if problem.force is None:  # a pair force may be bounded, so no step is certain to diverge under one
        problem = problem.with_notes(*step_check.check_step(problem))
    return with_errors(problem)


def settle(problem: Problem) -> Problem:
    """Resolve the rule's and the savers' automatic keys."""
    refuse_bad_keys(problem)
    given, rule = problem.config, problem.config.dynamics
    if type(rule).settled is not Rule.settled:
        rule = rule.settled(setting_of(problem))
    trace = problem.steady_trace(rule)
    # These two calls refuse a rule that cannot take one of its steps, or cannot make its first state.
    trace.branch_numbers(np.arange(min(problem.config.steps, CHECKED_STEPS)))
    rule.first_state(np.zeros((1, trace.dim)), None)
    refuse_bad_operations(problem, trace)
    problem = with_timing(problem, trace)
    step_check.refuse_bad_weights(problem, trace)
    if rule.step == "auto" and problem.objective.needs_step:
        raise InputError(
            'The curvature of a model changes as it trains, so dynamics.step cannot be "auto". Give a number, such '
            "as 0.05, or let `distlangevin compare` tune it."
        )
    if rule.step == "auto" and not is_linear(trace):
        raise InputError(f'dynamics.step = "auto" needs a linear rule, which {rule.name} is not. Give a number.')

    # The gains depend on the size of the step, and the exact step on the gains.
    stiffness = Stiffness(problem, trace)
    step = steady_step(stiffness) if rule.step == "auto" else rule.step * rule.largest_step_factor
    saver = settled_savers(stiffness, step)
    problem = problem.with_tables(dynamics=rule, communication=saver).with_notes(*bias_notes(problem, trace))
    if saver.lossy:
        step_check.refuse_bad_weights(problem, problem.steady_trace())
    if rule.step == "auto":
        if saver.gain not in (None, 1) and stiffness.mixes:
            # A weaker coupling may allow a larger step. Whether it needs a smaller one is for `safe_step` to say.
            step = max(step, steady_step(stiffness, saver.gain))
        step = safe_step(stiffness, problem, step) / rule.largest_step_factor
        rule = rule.model_copy(update={"step": float(f"{step:.4g}")})
    return settled_delay(problem.with_tables(dynamics=rule), given)
