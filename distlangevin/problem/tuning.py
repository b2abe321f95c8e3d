"""Settling "auto" keys, and refusing steps that are certain to diverge."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distlangevin.config.schema import Config
from distlangevin.dynamics.rule import Rule, Setting
from distlangevin.engine.settings import Communication
from distlangevin.errors import InputError
from distlangevin.graphs.graph import Radius
from distlangevin.graphs.spectrum import spectrum
from distlangevin.problem.compatibility import refuse_mismatches
from distlangevin.problem.problem import Problem, assemble
from distlangevin.theory.stability import Modes

SAMPLING_SHARE = 0.25  # of the limit: there, Euler overstates the stiffest mode's variance by a third
CHANGING_SHARE = 0.5  # of the limit, where the graph or the curvature changes in ways that modes miss
SLIGHT_LAG = 0.9  # a copy that catches up by this share at each step is as good as exact
FLAT_SHARE = 1e-3  # of the largest curvature: the least that we assume where it is unknown


def prepare(config: Config, *, patient: bool = False) -> Problem:
    """The problem of a config, ready to run."""
    problem = settle(assemble(config, patient=patient))
    return replace(problem, notes=problem.notes + _check_step(problem))


def settle(problem: Problem) -> Problem:
    """Resolve the rule's and the savers' automatic keys."""
    refuse_mismatches(problem)
    rule = problem.config.dynamics
    if type(rule).settled is not Rule.settled:
        rule = rule.settled(_setting(problem))
    _refuse_bad_weights(problem, rule)
    if rule.step == "auto":
        rule = rule.model_copy(update={"step": float(f"{_automatic_step(problem, rule):.4g}")})
    saver = _settled_savers(problem, rule)
    return replace(problem, config=replace(problem.config, dynamics=rule, communication=saver))


def _mean_hessian(problem: Problem) -> NDArray[Any] | None:
    form = problem.objective.quadratic_form()
    return None if form is None else form.signs[:, None] * form.hessians.mean(axis=0)


def _least_curvature(problem: Problem) -> float:
    """The least positive curvature of F, or 0 if there is no objective."""
    known = np.zeros(0) if problem.curvature is None else np.abs(problem.curvature.eigenvalues)
    if problem.curvature is not None and (problem.curvature.constant or known.min() > 0):
        return float(known[known > 0].min()) if known.any() else 0.0
    return FLAT_SHARE * problem.smoothness


def _setting(problem: Problem) -> Setting:
    figures, slowest = problem.spectrum, _least_curvature(problem)
    if figures.lambda2 is None and not slowest and not isinstance(problem.graph, Radius):
        figures = spectrum(problem.graph, patient=True)  # the graph alone sets the pace, so we must wait
    pace = slowest or figures.lambda2 or 0.0
    return Setting(problem.objective.dim, pace, lambda: _mean_hessian(problem), figures.lambda2, figures.lambda_max)


def _top_of_graph(problem: Problem) -> float:
    """lambda_max, or a bound on it that holds at every step."""
    graph, figures = problem.graph, problem.spectrum
    if isinstance(graph, Radius):
        largest = float(graph.values.max())
        return graph.strength * {"none": graph.nodes * largest, "nodes": largest, "row": 2.0}[graph.normalize]
    known = problem.fixed or problem.config.communication.drop  # links that fail only lower it
    top = figures.lambda_max if known and not hasattr(graph, "layers") else None
    return top or figures.lambda_max_bound or 0.0


def _hessians(problem: Problem, rule: Rule, eigenvalues: NDArray[Any]) -> NDArray[Any]:
    """Curvatures as the blocks that the rule's modes have."""
    if rule.matrices() is None:
        return eigenvalues.reshape(-1, 1, 1)
    scaled = eigenvalues.real[[eigenvalues.real.argmin(), eigenvalues.real.argmax()], None, None]
    hessian = _mean_hessian(problem)
    return scaled * np.eye(problem.objective.dim) if hessian is None else hessian[None]


def _extremes(eigenvalues: NDArray[Any]) -> NDArray[Any]:
    """The eigenvalues that can limit a step. Those that grow at any step size are the objective's own affair."""
    if np.iscomplexobj(eigenvalues) and eigenvalues.imag.any():
        return np.asarray(eigenvalues[eigenvalues.real > -1e-12 * np.abs(eigenvalues)])
    return np.array([eigenvalues.real.min(), eigenvalues.real.max()]).clip(0)


def certain_modes(problem: Problem, rule: Rule) -> Modes:
    """Modes that the run is sure to have, or to have stiffer ones than."""
    curvature, saver = problem.curvature, problem.config.communication
    top = (problem.spectrum.lambda_max or 0.0) if problem.fixed and not saver.lossy else 0.0
    if curvature is not None and curvature.constant and curvature.shared:
        return Modes.product([0.0, top], _hessians(problem, rule, _extremes(curvature.eigenvalues)), saver.every)
    convexity = (curvature.convexity or 0.0) if curvature else 0.0
    size = 1 if rule.matrices() is None else problem.objective.dim
    mu, hessians = [top], convexity * np.eye(size)[None]
    if curvature is not None and curvature.constant:
        of_mean = _hessians(problem, rule, curvature.eigenvalues[-1:])
        mu, hessians = mu + [0.0] * len(of_mean), np.concatenate([hessians, of_mean])
    return Modes(np.array(mu), hessians, saver.every)


def _cautious_modes(problem: Problem, rule: Rule) -> Modes:
    """Modes that span all that the run can meet."""
    curvature, top = problem.curvature, _top_of_graph(problem)
    if rule.mixes and not problem.fixed:
        top = min(top, 1.5)  # the bound is loose, and W's eigenvalues reach -1 only for periodic weights
    if curvature is not None and curvature.constant and curvature.shared:
        eigenvalues = _extremes(curvature.eigenvalues)
        if not np.iscomplexobj(eigenvalues):
            eigenvalues = np.array([_least_curvature(problem), eigenvalues[1]])
        hessians = _hessians(problem, rule, eigenvalues)
    else:
        hessians = _hessians(problem, rule, np.array([_least_curvature(problem), problem.smoothness]))
        if len(hessians) == 1 and curvature is not None:  # a shard may be stiffer than the mean
            hessians = np.concatenate([hessians, hessians * problem.smoothness / curvature.eigenvalues[-1]])
    low = problem.spectrum.lambda2 or FLAT_SHARE * top
    return Modes.product([0.0, low, top], hessians, problem.config.communication.every)


def _automatic_step(problem: Problem, rule: Rule) -> float:
    modes = _cautious_modes(problem, rule)
    if not modes.hessians.any() and (rule.mixes or not modes.mu.any()):
        return 1.0  # the step size then changes nothing but the clock
    limit = modes.largest_stable_step(rule)
    if not 0 < limit < np.inf:
        raise InputError('dynamics.step = "auto" finds no stable step for this rule and graph. Give a number.')
    if rule.sigma:
        return SAMPLING_SHARE * limit
    saver = problem.config.communication
    prompt = _catch_up(saver, problem.objective.dim) > SLIGHT_LAG and saver.threshold is None
    exact = problem.fixed and prompt and problem.curvature is not None
    return modes.fastest_step(rule, limit if exact else CHANGING_SHARE * limit)


def _refuse_bad_weights(problem: Problem, rule: Rule) -> None:
    figures = problem.spectrum
    if (figures.lambda2 or 0) < 0:
        raise InputError("The negative weights make L indefinite, so particles would fly apart. Check the weights.")
    if not (rule.mixes and rule.linear and problem.fixed and figures.lambda_max):
        return
    gain = problem.config.communication.gain or (0.0 if problem.config.communication.lossy else 1.0)
    size = 1 if rule.matrices() is None else problem.objective.dim
    # Slightly past lambda_max, so that an eigenvalue of exactly -1 shows as unstable.
    top = Modes(np.array([gain * figures.lambda_max * (1 + 1e-6)]), np.zeros((1, size, size)))
    if not top.stable(rule, np.ones(1))[0]:
        raise InputError(
            f"These weights give I - L a SLEM of {figures.slem or figures.lambda_max - 1:.6g}, so "
            f"{getattr(rule, 'kind', 'this rule')} would never converge. "
            f'Use graph.weights = "metropolis", or multiply graph.strength by {1.5 / figures.lambda_max:.3g}.'
        )


def _check_step(problem: Problem) -> tuple[str, ...]:
    """Refuse a step past a certain limit. Past one that only a bound suggests, return a warning."""
    rule = problem.config.dynamics
    if not rule.linear:
        return ()
    # A schedule may start high on purpose; what must be stable is where it ends.
    step = rule.step_sizes(np.array([max(problem.config.steps - 1, 0)]))
    modes = certain_modes(problem, rule)
    if not modes.stable(rule, step)[0]:
        limit = modes.largest_stable_step(rule)
        fix = f'Use a step below {limit:.6g}, or "auto".' if limit else "No step is stable with this rule."
        raise InputError(f"dynamics.step = {step[0]:g} is past the stability limit of this problem. {fix}")
    if problem.curvature is not None and not problem.curvature.constant:
        likely = Modes.product([0.0], _hessians(problem, rule, problem.curvature.eigenvalues[-1:]))
        if not likely.stable(rule, step)[0]:
            limit = likely.largest_stable_step(rule)
            return (f"The step is above {limit:.4g}, the limit at the loss's largest curvature: it may not converge.",)
    return ()


def _settled_compressor(saver: Communication, dim: int) -> Communication:
    kept = (saver.k or -(-dim // 10)) if saver.compression in ("top_k", "random_k") else None
    bits = (saver.bits or 4) if saver.compression == "quantize" else None
    return saver.model_copy(update={"k": kept, "bits": bits})


def _catch_up(saver: Communication, dim: int) -> float:
    """About the share of its lag that a public copy makes up at each exchange."""
    saver = _settled_compressor(saver, dim)
    return saver.k / dim if saver.k else 1 - 1 / (2**saver.bits - 2) if saver.bits else 1.0


def _settled_savers(problem: Problem, rule: Rule) -> Communication:
    saver, dim = problem.config.communication, problem.objective.dim
    if not saver.lossy:
        return saver
    gain = saver.gain or float(f"{_stable_gain(problem, rule, _catch_up(saver, dim)):.3g}")
    return _settled_compressor(saver, dim).model_copy(update={"gain": gain})


def _stable_gain(problem: Problem, rule: Rule, catch_up: float) -> float:
    """The coupling must not pull faster than the copies catch up."""
    pull = _top_of_graph(problem) * (1.0 if rule.mixes else float(rule.step))
    if catch_up == 1 or not pull:
        return 1.0
    if not rule.integrates or catch_up > SLIGHT_LAG:
        return min(1.0, catch_up / pull)
    # Summing a lagging coupling makes an oscillator, which only the objective's curvature damps.
    damping = float(rule.step) * ((problem.curvature and problem.curvature.convexity) or 0.0)
    if not damping:
        raise InputError(
            f"{rule.kind} is stable under compression this coarse only if every f_i is strongly convex. "
            'Set objective.l2, or use gradient_tracking or compression = "quantize" with 4 bits or more.'
        )
    return min(1.0, catch_up / pull * min(1.0, 2 * damping / (1 - catch_up)))
