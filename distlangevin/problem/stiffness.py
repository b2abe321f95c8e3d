"""The extreme modes of a problem: those that it is sure to have, and those that it may."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distlangevin.problem.problem import Problem
from distlangevin.theory.modes import mixes
from distlangevin.theory.stability import Modes, block_size
from distlangevin.tracing.linearity import mixes_coordinates, treats_particles_alike
from distlangevin.tracing.trace import Trace

FLAT_SHARE = 1e-3  # of the largest curvature: the least that we assume where it is unknown


def mean_hessian(problem: Problem) -> NDArray[Any] | None:
    form = problem.objective.quadratic_form()
    return None if form is None else form.signs[:, None] * form.hessians.mean(axis=0)


def least_curvature(problem: Problem) -> float:
    """The least positive curvature of F, or 0 if there is no objective."""
    known = np.zeros(0) if problem.curvature is None else np.abs(problem.curvature.eigenvalues)
    if problem.curvature is not None and (problem.curvature.constant or known.min() > 0):
        return float(known[known > 0].min()) if known.any() else 0.0
    return FLAT_SHARE * problem.smoothness


def top_of_graph(problem: Problem) -> float:
    """lambda_max, or a bound on it that holds at every step."""
    graph, figures = problem.graph, problem.spectrum
    if graph.changing or graph.directed or not figures.lambda_max:
        return graph.lambda_max_bound()
    return figures.lambda_max  # links that fail only lower it


def as_hessians(problem: Problem, trace: Trace, eigenvalues: NDArray[Any]) -> NDArray[Any]:
    """Curvatures as the blocks that the rule's modes have."""
    if not mixes_coordinates(trace):
        return eigenvalues.reshape(-1, 1, 1)
    scaled = eigenvalues.real[[eigenvalues.real.argmin(), eigenvalues.real.argmax()], None, None]
    hessian = mean_hessian(problem)
    return scaled * np.eye(problem.objective.dim) if hessian is None else hessian[None]


def _extremes(eigenvalues: NDArray[Any]) -> NDArray[Any]:
    """The eigenvalues that can limit a step. Those that grow at any step size are the objective's own affair."""
    if np.iscomplexobj(eigenvalues) and eigenvalues.imag.any():
        return np.asarray(eigenvalues[eigenvalues.real > -1e-12 * np.abs(eigenvalues)])
    return np.array([eigenvalues.real.min(), eigenvalues.real.max()]).clip(0)


def certain_modes(problem: Problem, trace: Trace) -> Modes:
    """Modes that the run is sure to have, or to have stiffer ones than."""
    curvature, saver = problem.curvature, problem.config.communication
    is_exact = problem.fixed and not saver.lossy and treats_particles_alike(trace)
    top = (problem.spectrum.lambda_max or 0.0) if is_exact else 0.0
    if curvature is not None and curvature.constant and curvature.shared:
        return Modes.product([0.0, top], as_hessians(problem, trace, _extremes(curvature.eigenvalues)))
    convexity = (curvature.convexity or 0.0) if curvature else 0.0
    size = block_size(trace)
    mu, hessians = [top], convexity * np.eye(size)[None]
    if curvature is not None and curvature.constant:
        of_mean = as_hessians(problem, trace, curvature.eigenvalues[-1:])
        mu, hessians = mu + [0.0] * len(of_mean), np.concatenate([hessians, of_mean])
    return Modes(np.array(mu), hessians)


def cautious_modes(problem: Problem, trace: Trace) -> Modes:
    """Modes that span all that the run can meet."""
    curvature, top = problem.curvature, top_of_graph(problem)
    smoothness = max(problem.smoothness, problem.objective.batch_smoothness() or 0.0)
    if "graph" not in trace.weights:
        top = 1.0
    elif mixes(trace) and not problem.fixed:
        top = min(top, 1.5)  # the bound is loose, and W's eigenvalues reach -1 only for periodic weights
    if curvature is not None and curvature.constant and curvature.shared:
        eigenvalues = _extremes(curvature.eigenvalues)
        if not np.iscomplexobj(eigenvalues):
            eigenvalues = np.array([least_curvature(problem), eigenvalues[1]])
        hessians = as_hessians(problem, trace, eigenvalues)
    else:
        hessians = as_hessians(problem, trace, np.array([least_curvature(problem), smoothness]))
        if len(hessians) == 1 and curvature is not None:  # a shard may be stiffer than the mean
            hessians = np.concatenate([hessians, hessians * smoothness / curvature.eigenvalues[-1]])
    low = problem.spectrum.lambda2 or FLAT_SHARE * top
    return Modes.product([0.0, low, top], hessians)
