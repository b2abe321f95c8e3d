"""Runs from which `record.gap` could never measure a gap."""

from distlangevin.engine.frame_plan import LARGEST_WIDTH
from distlangevin.errors import InputError
from distlangevin.problem.problem import Problem


def refuse_unmeasurable_gap(problem: Problem) -> None:
    config, rule, dim = problem.config, problem.config.dynamics, problem.objective.dim
    if not config.record.gap:
        return
    if not (rule.sigma or problem.objective.stochastic):
        raise InputError("record.gap measures how fast noise is forgotten, so it needs dynamics.sigma above 0.")
    if rule.sigma_schedule or rule.step_schedule:
        raise InputError("record.gap needs a stationary run, but a schedule keeps changing the dynamics. Remove it.")
    if dim > LARGEST_WIDTH:
        raise InputError(f"record.gap works for up to {LARGEST_WIDTH} coordinates, but a particle has {dim:,}.")
