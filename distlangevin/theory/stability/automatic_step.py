"""The step that "auto" chooses: the best on a steady graph, made smaller where the real run needs that."""

import numpy as np

from distlangevin.errors import InputError
from distlangevin.graphs.graph import Scheduled
from distlangevin.problem.problem import Problem
from distlangevin.theory.figures import significant
from distlangevin.theory.stability.limits import MARGIN, SLACK, block_size, conserves_a_sum
from distlangevin.theory.stability.mean_square import RandomModes
from distlangevin.theory.stability.savers import SLIGHT_LAG, catch_up, fidelity
from distlangevin.theory.stability.step_check import remedy
from distlangevin.theory.stability.stiffness import Stiffness
from distlangevin.tracing.nodes import VECTOR
from distlangevin.tracing.trace import Trace

SAMPLING_SHARE = 0.25  # of the limit: there, Euler overstates the stiffest mode's variance by a third
CHANGING_SHARE = 0.5  # of the limit, where the graph or the curvature changes in ways that modes miss
UNLIMITED_STEP = 10.0  # over the largest curvature, for a rule that is stable at any step
CLEAR_OCTAVES = 3  # a limit counts only if the steps this far below it are stable too
MOST_OCTAVES = 18


class NoStableStep(InputError):
    def __init__(self, problem: Problem, trace: Trace) -> None:
        self.remedy = remedy(problem, trace)
        super().__init__(f'dynamics.step = "auto" finds no stable step. {self.remedy} To run as it is, give a number.')

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (str(self),)


def steady_step(stiffness: Stiffness, gain: float = 1.0) -> float:
    """The step for a fixed, undirected graph with the same extremes."""
    problem, trace, modes = stiffness.problem, stiffness.trace, stiffness.steady(gain)
    unforced = not modes.hessians.any() and (stiffness.mixes or not modes.mu.any())
    if unforced and modes.stable(trace, np.array([1 / SAMPLING_SHARE]))[0]:
        return 1.0  # the step size then changes nothing but the clock
    limit = modes.largest_stable_step(trace)
    if limit == 0:
        raise NoStableStep(problem, trace)
    if limit == np.inf:
        limit = UNLIMITED_STEP / (np.abs(modes.hessians).max() or np.abs(modes.mu).max())
    if trace.rule.sigma:
        return SAMPLING_SHARE * limit
    return modes.fastest_step(trace, limit if _is_predictable(problem, trace) else CHANGING_SHARE * limit)


def safe_step(stiffness: Stiffness, problem: Problem, step: float) -> float:
    """Return `step` if the run is stable some way past it, and otherwise a share of the run's limit.

    `problem` has its savers settled.
    """
    trace = problem.steady_trace()
    must_be_stable = step / (MARGIN * 1.001 if _is_predictable(problem, trace) else CHANGING_SHARE)
    limit = _stable_up_to(_unsteady_modes(stiffness, problem), trace, must_be_stable)
    if not limit:
        raise NoStableStep(problem, trace)
    if limit < must_be_stable:
        step = CHANGING_SHARE * limit
    return min(step, CHANGING_SHARE * _scattering_limit(stiffness, problem))


def safe_limit(problem: Problem) -> float:
    """The step below which all the modes that a settled problem may meet are stable."""
    trace = problem.steady_trace()
    stiffness = Stiffness(problem, trace)
    limit = stiffness.steady().largest_stable_step(trace)
    if not 0 < limit < np.inf:
        return limit
    limit = _stable_up_to(_unsteady_modes(stiffness, problem), trace, limit * (1 - 1e-5))
    return significant(min(limit, _scattering_limit(stiffness, problem)), 4)


def _scattering_limit(stiffness: Stiffness, problem: Problem) -> float:
    """A limit on rules that track the gradient, which no single mode shows.

    Their slowest mode decays at the rate lambda2^2 / (h eta). Layers with different eigenvectors scatter it into fast
    modes and back, which feeds it at a rate of order h eta lambda2. So h eta must be below about sqrt(lambda2).
    """
    trace, saver, graph = stiffness.trace, problem.config.communication, problem.graph
    sent = [node for node in trace.messages.values() if node.width == VECTOR]
    if not isinstance(graph, Scheduled) or len(sent) < 2 * saver.rounds or not problem.spectrum.lambda2:
        return np.inf
    if all(coupling.exact for coupling in stiffness.couplings) or not conserves_a_sum(trace):
        return np.inf
    curvature = saver.every * float(np.abs(stiffness.hessians).max())
    return float(np.sqrt((saver.gain or 1.0) * problem.spectrum.lambda2)) / curvature if curvature else np.inf


def _unsteady_modes(stiffness: Stiffness, problem: Problem) -> list[RandomModes]:
    """The modes of changing links, lagging copies and batches. A run that has none of those has no such modes."""
    saver = problem.config.communication
    plain_link = not saver.lossy and saver.every == saver.rounds == 1
    if problem.fixed and plain_link and not problem.objective.batch_smoothness():
        return []
    return stiffness.unsteady(saver.gain or 1.0, fidelity(saver, problem.objective.dim))


def _stable_up_to(families: list[RandomModes], trace: Trace, limit: float) -> float:
    """The largest step, up to `limit`, below which all modes are stable; 0 if there is none.

    Links that come and go make bands of steps unstable, so this scans and does not bisect.
    """
    for modes in families:
        per_octave = 2 if modes.random or block_size(trace) > 1 else 8
        steps, window = limit * 0.5 ** np.arange(0, MOST_OCTAVES, 1 / per_octave), CLEAR_OCTAVES * per_octave
        first_stable = tried = 0
        while tried < first_stable + window:
            if first_stable + window > len(steps):
                return 0.0
            places = np.arange(tried, first_stable + window)
            unstable = places[~modes.stable(trace, steps[places])]
            tried, first_stable = first_stable + window, int(unstable.max(initial=first_stable - 1)) + 1
        limit = float(steps[first_stable])
        # A mode that grows at every step size passes the test once the step hides its growth in the slack.
        if first_stable and not modes.stable(trace, np.array([limit / 2]), SLACK / 10)[0]:
            return 0.0
    return limit


def _is_predictable(problem: Problem, trace: Trace) -> bool:
    """Whether steady modes describe the run so well that the step can come close to their limit."""
    saver = problem.config.communication
    up_to_date = catch_up(saver, problem.objective.dim) > SLIGHT_LAG and saver.threshold is None
    known = problem.curvature is not None and not problem.objective.batch_smoothness()
    return problem.fixed and up_to_date and known and "push" not in trace.weights and not trace.rule.sigma
