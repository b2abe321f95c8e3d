"""The verdict on a run: its rate of consensus against the predicted one, and what a decade of accuracy cost."""

from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.prediction.figures import Figure, entries
from distlangevin.prediction.rates import LINEARISED, consensus_rate, hessian_entries, no_rate
from distlangevin.problem.problem import Problem
from distlangevin.results.series import Columns
from distlangevin.theory.expansion import exact_expansion, from_curvatures, linearised
from distlangevin.theory.fitting import fit_decay
from distlangevin.tracing.linearity import mixes_coordinates

# What the end of a run can afford.
DENSE_LIMIT, LARGEST_DIM, MOST_HESSIANS, HESSIAN_ENTRIES = 300, 300, 2_000, 4_000_000
LINEARISING_SECONDS = 0.5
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
    try:
        return Figure(None, reason) if (reason := no_rate(problem)) else _affordable_rate(problem, mean, diverged)
    except InputError as error:
        return Figure(None, str(error).rstrip("."))
    except Exception as error:  # a user's gradient or rule may raise anything, and the run must survive it
        return Figure(None, f"the analysis failed with {error!r}")


def _affordable_rate(problem: Problem, mean: Floats, diverged: bool) -> Figure:
    objective, nodes, curvature = problem.objective, problem.graph.nodes, problem.curvature
    if curvature is not None and curvature.constant:
        plain = np.isrealobj(curvature.eigenvalues) and not mixes_coordinates(problem.trace)
        if plain and (curvature.shared or nodes * objective.dim > DENSE_LIMIT):
            expansion = from_curvatures(np.sort(curvature.eigenvalues), curvature.shared)
            rate = consensus_rate(problem, expansion, DENSE_LIMIT if curvature.shared else 0)
            if rate.value and curvature.eigenvalues.any() and len(curvature.eigenvalues) < objective.dim:
                return Figure(rate.value, "an estimate from bounds on the curvature")
            return rate
    elif diverged:
        return Figure(None, "the run diverged, so there is no point to linearise at")
    held = hessian_entries(problem)
    if objective.dim > LARGEST_DIM or held > min(HESSIAN_ENTRIES, MOST_HESSIANS * objective.dim**2):
        return Figure(None, "the Hessians are too many or too large for a run; `distlangevin predict` waits")
    expansion = exact_expansion(objective) or linearised(objective, nodes, mean, LINEARISING_SECONDS)
    value, remark = consensus_rate(problem, expansion, DENSE_LIMIT)
    return Figure(value, remark and remark.replace(LINEARISED, "linearised at the final mean"))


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
