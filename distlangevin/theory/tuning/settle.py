"""Settling a config's "auto" keys."""

from dataclasses import replace

import numpy as np

from distlangevin.config.schema import Config
from distlangevin.dynamics.rule import Rule
from distlangevin.errors import InputError
from distlangevin.problem.optimum import with_errors
from distlangevin.problem.problem import Problem, assemble
from distlangevin.theory.figures import significant
from distlangevin.theory.sampling.accuracy import steps_to_mix
from distlangevin.theory.sampling.tuning import tuned_for_posterior
from distlangevin.theory.stability import step_check
from distlangevin.theory.stability.automatic_step import safe_step, steady_step
from distlangevin.theory.stability.delay import settled_delay
from distlangevin.theory.stability.savers import settled_savers
from distlangevin.theory.stability.stiffness import Stiffness
from distlangevin.theory.tuning.compatibility import (
    bias_notes,
    refuse_bad_keys,
    refuse_bad_operations,
    refuse_bad_pair_force,
    refuse_unmeasurable_gap,
)
from distlangevin.theory.tuning.setting import setting_of
from distlangevin.theory.tuning.timing import with_timing
from distlangevin.tracing.linearity import is_linear

CHECKED_STEPS = 8192  # each of these must take a branch of the rule that could be traced
SAMPLED_PARTICLES = 100  # their starts show the distances over which a pair force acts


def prepare(config: Config, *, patient: bool = False) -> Problem:
    """The problem of a config, ready to run."""
    problem = settle_all(assemble(config, patient=patient))
    refuse_unmeasurable_gap(problem)
    if config.chooses_steps:
        problem = problem.with_config(steps=steps_to_mix(problem), chooses_steps=False)
    if problem.force is None:  # a pair force may be bounded, so no step is certain to diverge under one
        problem = problem.with_notes(*step_check.check_step(problem))
    return with_errors(problem)


def settle_all(problem: Problem) -> Problem:
    """Resolve the keys that [posterior] chooses, and then the other automatic keys, allowing for a pair force."""
    problem = tuned_for_posterior(problem, settle)
    if problem.force is None:
        return settle(problem)
    settled = replace(settle(as_springs(problem)), graph=problem.graph, spectrum=problem.spectrum)
    refuse_bad_pair_force(settled)
    return settled


def as_springs(problem: Problem) -> Problem:
    """The problem with its weights scaled, so that linear springs are as stiff as its pair force ever gets."""
    if problem.force is None:
        return problem
    starts = problem.positions(np.arange(min(problem.graph.nodes, SAMPLED_PARTICLES)))
    extent = float(np.ptp(starts, axis=0).max()) or 1.0
    return problem.with_scaled_weights(problem.force.steepest_slope(problem.objective.dim, extent))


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
    problem = problem.with_config(dynamics=rule, communication=saver).with_notes(*bias_notes(problem, trace))
    if saver.lossy:
        step_check.refuse_bad_weights(problem, problem.steady_trace())
    if rule.step == "auto":
        if saver.gain not in (None, 1) and stiffness.mixes:
            # A weaker coupling may allow a larger step. Whether it needs a smaller one is for `safe_step` to say.
            step = max(step, steady_step(stiffness, saver.gain))
        step = safe_step(stiffness, problem, step) / rule.largest_step_factor
        rule = rule.model_copy(update={"step": significant(step, 4)})
    return settled_delay(problem.with_config(dynamics=rule), given)
