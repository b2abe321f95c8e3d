"""What a rule may know of a problem when it settles its own automatic keys."""

from functools import partial

import numpy as np

from distlangevin.dynamics.rule import Setting
from distlangevin.graphs.graph import Static
from distlangevin.graphs.spectrum import spectrum
from distlangevin.problem.problem import Problem
from distlangevin.theory.stability.coupling import couplings, largest_eigenvalue, mean_eigenvalues
from distlangevin.theory.stability.curvature import least_curvature, mean_hessian


def setting_of(problem: Problem) -> Setting:
    least = least_curvature(problem)
    return Setting(
        dim=problem.objective.dim,
        has_objective=problem.has_objective,
        convexity=problem.convexity or least,
        smoothness=lambda: problem.smoothness,
        hessian=partial(mean_hessian, problem),
        slowest=partial(_slowest, problem, least),
        spectrum=partial(_gossip_spectrum, problem),
        unit_spectrum=partial(_unit_spectrum, problem),
    )


def _slowest(problem: Problem, least: float) -> float:
    """The objective's least curvature, or with none the graph's. A directed graph may need more friction than that.

    There x'' + gamma x' + lam x = 0 has a complex lam, and is stable only if gamma^2 Re(lam) > Im(lam)^2.
    """
    slowest = least or problem.spectrum_ends[0]
    if not problem.graph.directed:
        return slowest
    mu = mean_eigenvalues(couplings(problem, {"graph"}), "graph")
    mu = mu[mu.real > 0]
    return max(slowest, float(np.max(mu.imag**2 / (least + mu.real), initial=0)))


def _gossip_spectrum(problem: Problem) -> tuple[float, float]:
    """The ends of the spectrum of the Laplacian that `communication.rounds` makes of L."""
    (low, high), saver = problem.spectrum_ends, problem.config.communication
    if not problem.fixed:
        high = largest_eigenvalue(problem)
    if saver.accelerate:
        q = ((high**0.5 - low**0.5) / (high**0.5 + low**0.5)) ** saver.rounds
        return 1 - 2 * q / (1 + q**2), 1 + 2 * q / (1 + q**2)
    if saver.rounds == 1:
        return low, high
    ends = 1 - (1 - np.array([low, high, np.clip(1, low, high)])) ** saver.rounds
    return float(ends.min()), float(ends.max())


def _unit_spectrum(problem: Problem) -> tuple[float, float]:
    graph = problem.graph
    if graph.follows_positions:
        return 0.0, 0.0
    if graph.all_pairs:
        return float(graph.nodes), float(graph.nodes)
    figures = spectrum(Static(graph.links().astype(bool).astype(float).sorted_indices()), patient=True)
    return figures.lambda2 or 0.0, figures.lambda_max or 0.0
