"""Whether a run that stayed finite has still diverged, and what would help."""

import numpy as np

from distlangevin.errors import InputError
from distlangevin.problem.problem import Problem
from distlangevin.results.series import Columns
from distlangevin.theory.stability.automatic_step import NoStableStep
from distlangevin.theory.tuning.settle import settle
from distlangevin.tracing.nodes import Kind

EXCESS = 1_000


def has_blown_up(problem: Problem, history: Columns) -> bool:
    """Whether the last row is orders of magnitude above both the first and the level that noise explains.

    The measure is the loss, or with no objective the consensus error. No row in between counts, so a resumed run
    gets the same status, and one that has recovered from a large transient has not diverged.
    """
    rule, objective = problem.config.dynamics, problem.objective
    values = history["loss" if problem.has_objective else "consensus_error"]
    if objective.min_max or len(values) < 2 or not values[-1] > EXCESS * abs(values[0]):
        return False
    if not rule.sigma and problem.trace.having(Kind.NORMAL, Kind.UNIFORM):
        return False  # the rule makes noise of its own, whose level we cannot know
    # A start at a minimum has no loss to compare with, but coupling or compression may move it by its own size.
    sample, x = problem.sample()
    squared_size = np.mean(np.sum(x**2, axis=1)) + (problem.config.communication.threshold or 0.0) ** 2
    noise_variance = objective.dim * rule.largest_sigma**2
    if not problem.has_objective:
        explained = squared_size + noise_variance * history["time"][-1]
    else:
        explained = problem.smoothness * squared_size + noise_variance / 4
        # Mini-batches and unequal shards move particles as far as their own gradients reach.
        squared_gradient = np.mean(np.sum(sample.gradients(x) ** 2, axis=1))
        if squared_gradient:
            explained += squared_gradient / problem.smoothness if problem.smoothness else np.inf
    return bool(values[-1] > EXCESS * explained)


def advice(problem: Problem) -> str:
    """A sentence that names the keys that "auto" would set lower, or the cause that no step can mend."""
    config = problem.config
    if problem.force is not None:
        return "Lower dynamics.step, or weaken the pair force."
    rule = config.dynamics.model_copy(update={"step": "auto"})
    saver = config.communication.model_copy(update={"gain": None, "dual_gain": None})
    try:
        safe = settle(problem.with_config(dynamics=rule, communication=saver)).config
    except NoStableStep as error:
        return f"A smaller step would not help. {error.remedy}"
    except InputError:
        return "Lower dynamics.step, or rescale the problem."
    used_and_safe = {
        "dynamics.step": (float(config.dynamics.step), float(safe.dynamics.step)),
        "communication.gain": (config.communication.gain or 1.0, safe.communication.gain or 1.0),
        "communication.dual_gain": (config.communication.dual_gain or 1.0, safe.communication.dual_gain or 1.0),
    }
    if changes := [f"{key} to {value:g}" for key, (used, value) in used_and_safe.items() if value < used]:
        batches = ", or raise objective.batch" if problem.objective.batch_smoothness() else ""
        return f'Lower {" and ".join(changes)}, as "auto" would{batches}.'
    if problem.curvature is None:
        return (
            "The particles may have reached steeper ground than they started on. "
            "Lower dynamics.step, and check that the objective is bounded below."
        )
    if problem.objective.min_max:
        return (
            "Descent-ascent spirals out unless both players' objectives curve. Add curvature, or lower dynamics.step."
        )
    return "Lower dynamics.step, or rescale the problem."
