"""The verdict on a run: its rate of consensus against the predicted one, and what a decade of accuracy cost."""

from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.prediction.figures import Figure, entries
from distlangevin.prediction.rates import consensus_rate, hessian_entries, no_rate
from distlangevin.problem.problem import Problem
from distlangevin.results.series import Columns
from distlangevin.theory.expansion import exact_expansion, linearised
from distlangevin.theory.fitting import fit_decay

# What the end of a run can afford.
DENSE_LIMIT, LARGEST_DIM, HESSIAN_ENTRIES, LINEARISING_SECONDS = 300, 500, 4_000_000, 0.4
COSTS = {
    "messages_per_decade": "mpi_messages",
    "bytes_per_decade": "mpi_bytes",
    "edge_messages_per_decade": "edge_messages",
}


def accounting(problem: Problem, history: Columns, mean: Floats, diverged: bool) -> dict[str, Any]:
    """`mean` is the mean particle at the last step."""
    with np.errstate(all="ignore"):
        measured = _measured(problem, history, mean, diverged)
        return entries({"predicted_rate": _predicted(problem, mean, diverged)}) | measured


def _predicted(problem: Problem, mean: Floats, diverged: bool) -> Figure:
    if reason := no_rate(problem):
        return Figure(None, reason)
    objective, nodes = problem.objective, problem.graph.nodes
    quadratic = problem.curvature is not None and problem.curvature.constant
    if diverged and not quadratic:
        return Figure(None, "the run diverged, so there is no point to linearise at")
    if hessian_entries(problem) > (HESSIAN_ENTRIES if objective.dim <= LARGEST_DIM else 0):
        return Figure(None, "the Hessians are too large to analyse during a run; `distlangevin predict` waits")
    try:
        expansion = exact_expansion(objective) or linearised(objective, nodes, mean, LINEARISING_SECONDS)
        rate = consensus_rate(problem, expansion, DENSE_LIMIT)
    except InputError as error:
        return Figure(None, str(error).rstrip("."))
    except Exception as error:  # a user's gradient may raise anything, and the run's result must survive it
        return Figure(None, f"the objective could not be linearised: {error!r}")
    return rate._replace(remark=rate.remark and rate.remark.replace("the optimum", "the final mean"))


def _measured(problem: Problem, history: Columns, mean: Floats, diverged: bool) -> dict[str, Any]:
    config, steps = problem.config, history["step"]
    noisy = config.dynamics.sigma or getattr(config.objective, "batch", None) or config.communication.lossy
    # Only identical convex objectives are sure to leave no disagreement behind.
    convex = problem.curvature is not None and problem.curvature.convexity is not None
    settles = convex and problem.objective.shared and problem.spectrum.components == 1
    fit = fit_decay(steps, history["consensus_error"], float(mean @ mean), bool(noisy) or not settles)
    if diverged or isinstance(fit, str):
        reason = "the run diverged" if diverged else str(fit)
        return entries({"measured_rate": Figure(None, reason)}) | dict.fromkeys(COSTS)
    window = [fit.first, fit.last]
    decades = fit.rate * np.ptp(steps[window]) / np.log(10)
    costs = {name: float(np.ptp(history[column][window]) / decades) for name, column in COSTS.items()}
    return {"measured_rate": fit.rate, "fitted_steps": steps[window].tolist(), **costs}
