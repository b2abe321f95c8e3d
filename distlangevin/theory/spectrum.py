"""Everything that `distlangevin spectrum` reports."""

import heapq
from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.graphs.spectrum import adjacency_spread, lowest_eigenvalues
from distlangevin.problem.problem import Problem
from distlangevin.theory.costs.traffic import Traffic, graph_summary, placement
from distlangevin.theory.figures import Figure, entries
from distlangevin.theory.forecast.series import expand
from distlangevin.theory.linear.blocks import single_block
from distlangevin.theory.rates.predicted import LINEARISED, why_not_linear
from distlangevin.theory.stability.automatic_step import safe_limit
from distlangevin.theory.stability.stiffness import certain_modes
from distlangevin.theory.tuning.settle import as_springs, settle_all
from distlangevin.tracing.linearity import is_linear, treats_particles_alike

LISTED = 6  # eigenvalues
LISTED_NODES = 20_000  # past this, each further eigenvalue costs as much as lambda2 did
DENSE_LIMIT, LARGEST_LINEARISED = 2_500, 500
NO_MIXING = "rules that apply I - L whole, such as dgd, would not converge"
GENERATOR = "generator_gap", "disagreement_rate", "generator_eigenvalues"


def spectrum_summary(problem: Problem, ranks: int) -> dict[str, Any]:
    """All the figures. A config that a run would refuse still gets those of its graph and its objective."""
    try:
        problem = settle_all(problem)
        stable_step = _stable_step(as_springs(problem))
    except InputError as error:
        stable_step = Figure.failed(error)
    owners, spectrum = placement(problem, ranks), problem.spectrum
    lowest, spread = _lowest(problem), adjacency_spread(problem.graph)
    unknown = Figure(None, spectrum.reason or "it did not converge within the solver's limit")
    of_mean = None if problem.fixed else "of the mean graph's symmetric part, with no link down"
    of_spectrum = "real parts" if problem.graph.directed and not problem.graph.changing else of_mean
    figures = {
        "algebraic_connectivity": unknown if spectrum.lambda2 is None else Figure(spectrum.lambda2, of_spectrum),
        "mixing_gap": unknown if spectrum.slem is None else _mixing_gap(spectrum.slem),
        **(dict.fromkeys(GENERATOR, unknown) if lowest is None else _generator_or_curvature(problem, lowest)),
        "laplacian_eigenvalues": unknown if lowest is None else Figure(lowest, of_spectrum),
        "spread": unknown if spread is None else Figure(spread, of_mean),
        "proposition_2_rate": unknown if spread is None else _proposition_2(spectrum.nodes, spread),
        "strong_convexity_bound": _convexity(problem),
        "largest_stable_step": stable_step,
        "per_step": _per_step(problem, owners, ranks),
    }
    return graph_summary(problem, owners) | entries(figures) | {"ranks": ranks, "notes": list(problem.notes)}


def _mixing_gap(slem: float) -> Figure:
    return Figure(1 - slem, NO_MIXING if slem >= 1 else None)


def _per_step(problem: Problem, owners: Integers, ranks: int) -> Figure:
    if problem.graph.follows_positions or problem.random_links or problem.config.communication.lossy:
        return Figure(None, "what is sent depends on chance or on the states; a run counts it")
    try:
        return Figure(Traffic(problem, owners, ranks).per_step())
    except InputError:
        return Figure(None, "a run would refuse this rule; see largest_stable_step")


def _lowest(problem: Problem) -> Floats | None:
    """L's lowest eigenvalues: LISTED of them where that is quick, else two."""
    graph, lambda2 = problem.graph, problem.spectrum.lambda2
    if lambda2 is None:
        return None
    if lambda2 >= 0 and (graph.nodes <= LISTED_NODES or graph.all_pairs):
        try:
            return lowest_eigenvalues(graph, LISTED)
        except InputError:
            pass
    return np.sort([0.0, lambda2])


def _generator_or_curvature(problem: Problem, mu: Floats) -> dict[str, Figure]:
    """Only for a quadratic is the least curvature the gap. Between wells, the gap is smaller by orders of magnitude."""
    figures = _generator(problem, mu)
    if problem.quadratic:
        return figures
    unknown = Figure(None, "it has a formula only for a quadratic; a noisy run with record.gap = true measures it")
    curvature = figures["generator_gap"]
    return figures | {"generator_gap": unknown, "generator_eigenvalues": unknown, "local_curvature": curvature}


def _generator(problem: Problem, mu: Floats) -> dict[str, Figure]:
    """The generator's spectrum for the overdamped equation, whatever the rule.

    An objective that is not quadratic is linearised.
    """
    if problem.force is not None:
        return dict.fromkeys(GENERATOR, Figure(None, "the formula is for linear springs, and not for a pair force"))
    nodes, quadratic = problem.graph.nodes, problem.quadratic
    try:
        if not quadratic and problem.objective.dim > LARGEST_LINEARISED:
            raise InputError(f"Objectives are linearised up to dimension {LARGEST_LINEARISED}.")
        expansion = expand(problem)
    except InputError as error:
        return dict.fromkeys(GENERATOR, Figure.failed(error))
    convex = problem.convexity is not None
    labels = []
    if not quadratic:
        labels.append(LINEARISED if convex else "linearised at one minimum, so blind to barriers")
    if not problem.fixed:
        labels.append("on the mean graph")
    known_up_to = np.inf
    if len(expansion.hessians) == 1:
        eta = _sorted_real_parts(expansion.curvatures())
        rates = np.add.outer(mu, eta[:LISTED]).ravel()
        disagreement = Figure(eta[0] + (problem.spectrum.lambda2 or 0.0), "; ".join(labels))
        known_up_to = np.inf if len(mu) == min(LISTED, nodes) else eta[0] + mu[-1]
    elif nodes * problem.objective.dim <= DENSE_LIMIT:
        blocks = single_block(problem.graph.mean_graph(), expansion, expansion.point[None], np.zeros(1))
        rates = _sorted_real_parts(
            np.linalg.eigvalsh(blocks.matrix(lambda x: blocks.hessian_times(x) + blocks.couplings[0](x))[0])
        )
        disagreement = Figure(rates[0], "; ".join([*labels, "with unequal Hessians, the slowest mode's"]))
    else:
        low, high = (np.linalg.eigvalsh(h).min() for h in (expansion.hessians, expansion.hessians.mean(axis=0)))
        reason = f"unequal Hessians are solved up to N x dim = {DENSE_LIMIT:,}; the gap lies in [{low:.6g}, {high:.6g}]"
        return dict.fromkeys(GENERATOR, Figure(None, reason))
    if rates.min() <= 0:
        flat = "the objective does not confine the particles, so there is no invariant law"
        return dict(zip(GENERATOR, (Figure(rates.min(), flat), disagreement, Figure(None, flat)), strict=True))
    values, label = generator_eigenvalues(rates, LISTED), "; ".join(labels)
    if expansion.signs.min() < 0:
        labels.append("real parts")
    listed = Figure(values[-values <= known_up_to], "; ".join(labels))
    return dict(zip(GENERATOR, (Figure(rates.min(), label), disagreement, listed), strict=True))


def _sorted_real_parts(eigenvalues: Any) -> Floats:
    """Real parts in rising order, with 0 for what only rounding separates from it."""
    return np.sort(np.where(np.abs(eigenvalues.real) < 1e-13 * np.abs(eigenvalues).max(), 0.0, eigenvalues.real))


def _proposition_2(nodes: int, spread: float) -> Figure:
    if (rate := proposition_2_rate(nodes, spread)) is None:
        return Figure(None, "the paper's formula needs a spread below N")
    return Figure(rate, "the paper's figure, and not a bound: it ignores f, and can exceed the true gap")


def _convexity(problem: Problem) -> Figure:
    if problem.convexity is None:
        return Figure(None, "the objective is not known to be convex")
    if (problem.spectrum.lambda2 or 0) < 0:
        return Figure(None, "negative weights make L indefinite")
    return Figure(problem.convexity)


def _stable_step(problem: Problem) -> Figure:
    """The limit on the step of a problem whose automatic keys are settled."""
    rule, trace = problem.config.dynamics, problem.steady_trace()
    if not is_linear(trace):
        return Figure(None, why_not_linear(problem))
    known = problem.fixed and problem.spectrum.lambda_max is not None and not why_not_linear(problem)
    known = known and treats_particles_alike(trace) and not problem.objective.stochastic
    exact = known and problem.quadratic and problem.one_hessian
    limit = certain_modes(problem, trace).largest_stable_step(trace) if exact else safe_limit(problem)
    if limit == np.inf:
        return Figure(None, "every step is stable" if exact else "no limit is known before a run")
    if exact:
        return Figure(limit, f"exact for {rule.name}")
    measured = " at the measured curvature" if problem.curvature is None else ""
    return Figure(limit, f"a safe bound for {rule.name}{measured}; larger steps may work")


def generator_eigenvalues(rates: Floats, count: int) -> Floats:
    """The `count` nearest to 0, with repeats, for dx = -Bx dt + sigma dW: minus the sums of B's, the `rates`."""
    lowest = np.sort(rates)[:count]
    # A sum grows only by rates from its last one on, so each is made once.
    waiting, sums = [(0.0, 0)], []
    for _ in range(count):
        total, last = heapq.heappop(waiting)
        sums.append(0.0 - total)
        for k in range(last, len(lowest)):
            heapq.heappush(waiting, (total + lowest[k], k))
    return np.array(sums)


def proposition_2_rate(nodes: int, spread: float) -> float | None:
    """The rate that Borovykh et al. (2021) state, where it is defined. It can exceed the true gap."""
    return 1 / (1 + 2 * nodes * spread / (nodes - spread)) if spread < nodes * (1 - 1e-12) else None
