"""The rate per step at which sqrt(consensus_error) falls in the long run."""

import numpy as np

from distlangevin.graphs.graph import Radius
from distlangevin.problem.problem import Problem
from distlangevin.theory.figures import Figure
from distlangevin.theory.linear.blocks import by_coordinate, coordinates_separate, single_block
from distlangevin.theory.linear.evolution import CONSERVED, Evolution
from distlangevin.theory.linear.expansion import Expansion
from distlangevin.theory.linear.modes import mixes
from distlangevin.theory.stability.limits import Modes
from distlangevin.tracing.linearity import is_linear, mixes_coordinates, treats_particles_alike

LONGEST_PERIOD = 64
LINEARISED, ESTIMATE = "linearised at the optimum", "an estimate"


def why_not_linear(problem: Problem) -> str | None:
    """Why no linear theory describes this run, if none does."""
    if problem.graph.follows_positions:
        return "a radius graph changes with the particles' positions"
    if not is_linear(problem.trace):
        return "the rule is not linear"
    if problem.force is not None:
        return "a pair force is not linear"
    if problem.objective.proximal:
        return "the proximal map of a penalty or a constraint is not linear"
    if problem.config.communication.lossy:
        return "compression and thresholds are not linear"
    if problem.config.communication.delay:
        return "the theory does not follow messages that are in flight"
    if problem.asynchronous:
        return "asynchronous particles do not repeat one linear step"
    return None


def hessian_entries(problem: Problem) -> int:
    """The numbers that an expansion of the objective holds."""
    if not problem.has_objective:
        return 0
    return problem.objective.dim**2 * (1 if problem.one_hessian else problem.graph.nodes)


def why_no_rate(problem: Problem) -> str | None:
    """Why there is no rate, whatever the objective."""
    if problem.graph.nodes == 1:
        return "a single particle has no one to agree with"
    if problem.config.dynamics.step_schedule:
        return "the step follows a schedule, so there is no one rate"
    return why_not_linear(problem)


def always_agree(problem: Problem) -> bool:
    """Whether every step takes an exact mean, as all_reduce does."""
    return problem.trace.weights == {"tree"} and problem.config.communication.every == 1


def mean_separates(problem: Problem) -> bool:
    """Whether the mean particle moves by itself, so that its error is no part of the disagreement."""
    if not problem.has_objective:
        return True
    if always_agree(problem):  # the mean's error is then the only one
        return False
    return problem.one_hessian and treats_particles_alike(problem.trace)


def consensus_rate(problem: Problem, expansion: Expansion, dense_limit: int) -> Figure:
    """The rate. A problem whose modes do not separate is solved whole, up to `dense_limit` numbers of state."""
    if reason := why_no_rate(problem):
        return Figure(None, reason)
    labels = [] if expansion.exact else [LINEARISED]
    is_modal = treats_particles_alike(problem.trace)
    separates = is_modal and problem.fixed and len(expansion.hessians) == 1
    factor = None if separates or problem.random_links else _dense_factor(problem, expansion, dense_limit)
    if factor is None and not is_modal:
        return Figure(
            None, "the rule does not separate into the graph's modes, and the problem is too large to solve whole"
        )
    if factor is None:
        if problem.spectrum.lambda2 is None or problem.spectrum.lambda_max is None:
            return Figure(None, problem.spectrum.reason)
        factor = _mode_factor(problem, expansion)
        if len(expansion.hessians) > 1:
            labels.append(f"{ESTIMATE} from the mean Hessian")
        if not problem.fixed:
            labels.append(f"{ESTIMATE} from the graph's mean effect in one round")
    if factor < 1e-7:
        return Figure(None, "the particles agree exactly after finitely many steps")
    if factor > 1 - 1e-15:
        return Figure(None, "some disagreement never decays: the graph is disconnected, or the step is at its limit")
    return Figure(float(-np.log(factor)), "; ".join(labels) or None)


def _mode_factor(problem: Problem, expansion: Expansion) -> float:
    """The contraction per step, from the two ends of the Laplacian's spectrum, where the slowest modes lie."""
    rule, saver, spectrum = problem.config.dynamics, problem.config.communication, problem.spectrum
    trace = problem.steady_trace()
    mu = (1 - saver.drop) * np.array([spectrum.lambda2, spectrum.lambda_max])
    if mixes(trace) and spectrum.slem is not None and not problem.fixed and not saver.drop:
        mu = np.array([1 - spectrum.slem])
    if len(expansion.hessians) > 1:  # unequal Hessians turn the mean's error into disagreement
        mu = np.append(0.0, mu)
    if mixes_coordinates(trace):
        hessian = expansion.mean_hessian()
        hessians = (hessian if len(hessian) > 1 else hessian * np.eye(problem.objective.dim))[None]
    else:
        hessians = expansion.curvatures().reshape(-1, 1, 1)
    modes = Modes.product(mu, hessians)
    moduli = modes.moduli(trace, np.array([float(rule.step)]))[0]
    curved = modes.hessians.any(axis=(1, 2)) | (len(expansion.hessians) > 1 and bool(spectrum.lambda2))
    conserved = ((modes.mu == 0) & curved)[:, None] & (np.abs(moduli - 1) < CONSERVED)
    return float(moduli[~conserved].max(initial=0))


def _dense_factor(problem: Problem, expansion: Expansion, dense_limit: int) -> float | None:
    """The contraction per step, from the matrix of a period. None if that matrix is too large."""
    graph, trace = problem.graph, problem.steady_trace()
    assert not isinstance(graph, Radius)
    if graph.nodes > dense_limit:
        return None
    blocks = single_block(graph, expansion, expansion.point[None], np.zeros(1), trace.weights)
    if coordinates_separate(blocks, trace):
        blocks = by_coordinate(blocks)
    evolution = Evolution(blocks, trace, problem.config.steps)
    if evolution.period is None or evolution.period > LONGEST_PERIOD:
        return None
    if len(blocks.counts) * evolution.size**3 > dense_limit**3:
        return None
    matrix = evolution.late_cycle().matrix
    without_mean = len(expansion.hessians) == 1 and treats_particles_alike(trace)
    if without_mean:  # the mean moves by itself, and is no part of the disagreement
        deviation = blocks.matrix(lambda x: x - blocks.average(x))[0]
        matrix = matrix @ np.kron(np.eye(len(trace.vectors)), deviation)
    values = np.linalg.eigvals(matrix)
    if not without_mean:
        values = values[np.abs(values - 1) > CONSERVED]
    radius = float(np.abs(values).max(initial=0))
    if radius < 1e-7:
        return 0.0
    if abs(radius - 1) < 1e-13:
        return 1.0
    return float(radius ** (1 / evolution.period))
