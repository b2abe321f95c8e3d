"""Defaults for the compressors, and the gains at which lagging and switching links are stable."""

from dataclasses import replace
from math import ceil, log, pi

import numpy as np

from distlangevin.engine.compressor import Compressor
from distlangevin.engine.settings import Communication
from distlangevin.theory.figures import significant
from distlangevin.theory.stability.coupling import largest_eigenvalue
from distlangevin.theory.stability.limits import Modes, block_size
from distlangevin.theory.stability.stiffness import Stiffness
from distlangevin.tracing.linearity import is_linear
from distlangevin.tracing.trace import Trace

SLIGHT_LAG = 0.9  # a copy that catches up by this share at each step is as good as exact
SAFETY_FACTOR = 1.5  # a dual gain must still be stable when it is multiplied by this
SMALLER_STEPS = np.array([1, 1 / 8, 1 / 64])  # a dual gain must suit these shares of the step too
HALVINGS = 0.5 ** np.arange(15)


def _settled_compressor(saver: Communication, dim: int) -> Communication:
    kept = bits = None
    if saver.compression in ("top_k", "random_k"):
        kept = saver.k or ceil(dim / 10)
    elif saver.compression == "quantize":
        bits = saver.bits or 4
    return saver.model_copy(update={"k": kept, "bits": bits})


def catch_up(saver: Communication, dim: int) -> float:
    """About the share of its lag that a public copy makes up at each exchange."""
    saver = _settled_compressor(saver, dim)
    if isinstance(saver.compression, Compressor):
        return 1 - saver.compression.relative_error(dim)
    if saver.compression == "sign":
        return 1 / pi
    if saver.k:
        return saver.k / dim
    return 1 - 1 / (2**saver.bits - 2) if saver.bits else 1.0


def fidelity(saver: Communication, dim: int) -> float:
    """The share of a change's squared length that a code carries, which is what counts in mean square."""
    catch_up_share = catch_up(saver, dim)
    if saver.compression != "quantize":
        return catch_up_share
    # Levels are spaced by the largest coordinate, whose square is about this many times the mean square.
    return max(catch_up_share, 1 - (1 - catch_up_share) ** 2 * (1 + 2 * log(dim)))


def settled_savers(stiffness: Stiffness, step: float) -> Communication:
    """The savers with the keys that the user left unset filled in, for steps of about this size.

    The gains are chosen without the objective, whose curvature may be too slight to damp anything. A run whose step
    and gain are both given keeps its rule as published, so its `dual_gain` is left alone.
    """
    problem, trace = stiffness.problem, stiffness.trace
    saver, dim = problem.config.communication, problem.objective.dim
    catch_up_share, choose_gain = catch_up(saver, dim), saver.lossy and saver.gain is None
    choose_dual_gain = saver.dual_gain is None and (choose_gain or problem.config.dynamics.step == "auto")
    # Coins leave a dual update so near its limit in mean square that the noise of batches can take it past.
    is_unsteady = (
        catch_up_share < 1
        or not problem.fixed
        or (trace.tosses_coins and problem.objective.batch_smoothness() is not None)
    )
    choose_dual_gain = choose_dual_gain and is_unsteady and has_dual_update(trace)
    saver = _settled_compressor(saver, dim)
    if choose_gain:
        # The dual gain is chosen afterwards, so here it must not be what limits the gain.
        trial = _with_dual_gain(trace, HALVINGS[-1]) if choose_dual_gain else trace
        gain = _gain_for_codec(stiffness, trial, step, catch_up_share)
        saver = saver.model_copy(update={"gain": significant(gain, 3)})
    if choose_dual_gain:
        modes = stiffness.unsteady(saver.gain or 1.0, fidelity(saver, dim), flat=True)
        for dual_gain in HALVINGS:
            trial = _with_dual_gain(trace, SAFETY_FACTOR * dual_gain)
            if all(each.stable(trial, step * SMALLER_STEPS).all() for each in modes):
                return saver.model_copy(update={"dual_gain": float(dual_gain) if dual_gain < 1 else None})
    return saver


def _with_dual_gain(trace: Trace, dual_gain: float) -> Trace:
    context = replace(trace.context, dual_gain=float(dual_gain))
    return trace if context == trace.context else Trace(trace.rule, context, trace.seed)


def has_dual_update(trace: Trace) -> bool:
    if not is_linear(trace):
        return False
    modes, step = Modes(np.array([0.5]), np.eye(block_size(trace))[None]), np.array([0.1])
    return not np.allclose(modes.moduli(trace, step), modes.moduli(_with_dual_gain(trace, HALVINGS[-1]), step))


def _gain_for_codec(stiffness: Stiffness, trace: Trace, step: float, catch_up_share: float) -> float:
    """The coupling must not act faster than the copies catch up. Rules with memory may need it weaker still."""
    problem = stiffness.problem
    top = largest_eigenvalue(problem) if "graph" in trace.weights else 1.0
    top_rate = top * (problem.config.communication.rounds if stiffness.mixes else step)
    if catch_up_share == 1 or not top_rate:
        return 1.0
    # Momentum is tuned to the unscaled coupling, so the gain stays 1 where the lag is slight.
    is_tuned = hasattr(trace.rule, "friction") or problem.config.dynamics.fixed_graph
    gain = 1.0 if is_tuned and catch_up_share > SLIGHT_LAG and top < 2 else min(1.0, catch_up_share / top_rate)
    # Where the coupling is a force, a smaller step does as well, and leaves the model as it is.
    if not is_linear(trace) or (not stiffness.mixes and problem.config.dynamics.step == "auto"):
        return gain
    chance = fidelity(problem.config.communication, problem.objective.dim)
    # The modes let all particles' copies go stale at once, which is worse than what happens, so no margin is added.
    for trial in gain * HALVINGS:
        if all(each.stable(trace, np.array([step]))[0] for each in stiffness.unsteady(trial, chance, flat=True)):
            return float(trial)
    return gain
