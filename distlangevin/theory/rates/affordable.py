"""The predicted rate and gap exponent for a finished run, within limits that keep them quick."""

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.problem.problem import Problem
from distlangevin.theory.figures import Figure
from distlangevin.theory.linear.expansion import exact_expansion, from_curvatures, linearised
from distlangevin.theory.rates.halving import gap_exponent
from distlangevin.theory.rates.predicted import LINEARISED, consensus_rate, hessian_entries, why_no_rate
from distlangevin.tracing.linearity import mixes_coordinates

DENSE_LIMIT, LARGEST_DIM, MOST_HESSIANS, HESSIAN_ENTRIES = 300, 300, 2_000, 4_000_000
LINEARISING_SECONDS = 0.5


def affordable_rate(problem: Problem, mean: Floats, diverged: bool = False) -> Figure:
    """The predicted rate, or why there is none. `mean` is the mean particle at the last step."""
    try:
        if reason := why_no_rate(problem):
            return Figure(None, reason)
        return _rate(problem, mean, diverged)
    except InputError as error:
        return Figure.failed(error)
    except Exception as error:  # a user's gradient or rule may raise anything, and the run must survive it
        return Figure(None, f"the analysis failed with {error!r}")


def affordable_exponent(problem: Problem, mean: Floats, rate: Figure) -> Figure:
    return gap_exponent(problem, rate, lambda halved: affordable_rate(halved, mean))


def _rate(problem: Problem, mean: Floats, diverged: bool) -> Figure:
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
    if remark:
        remark = remark.replace(LINEARISED, "linearised at the final mean")
    return Figure(value, remark)
