"""Defaults for the compressors, and the gain at which the coupling of lagging copies is stable."""

from distlangevin.dynamics.rule import Rule
from distlangevin.engine.settings import Communication
from distlangevin.errors import InputError
from distlangevin.problem.problem import Problem
from distlangevin.problem.stiffness import top_of_graph

SLIGHT_LAG = 0.9  # a copy that catches up by this share at each step is as good as exact


def _settled_compressor(saver: Communication, dim: int) -> Communication:
    kept = (saver.k or -(-dim // 10)) if saver.compression in ("top_k", "random_k") else None
    bits = (saver.bits or 4) if saver.compression == "quantize" else None
    return saver.model_copy(update={"k": kept, "bits": bits})


def catch_up(saver: Communication, dim: int) -> float:
    """About the share of its lag that a public copy makes up at each exchange."""
    saver = _settled_compressor(saver, dim)
    return saver.k / dim if saver.k else 1 - 1 / (2**saver.bits - 2) if saver.bits else 1.0


def settled_savers(problem: Problem, rule: Rule) -> Communication:
    saver, dim = problem.config.communication, problem.objective.dim
    if not saver.lossy:
        return saver
    gain = saver.gain or float(f"{_stable_gain(problem, rule, catch_up(saver, dim)):.3g}")
    return _settled_compressor(saver, dim).model_copy(update={"gain": gain})


def _stable_gain(problem: Problem, rule: Rule, pace: float) -> float:
    """The coupling must not pull faster than the copies catch up."""
    pull = top_of_graph(problem) * (1.0 if rule.mixes else float(rule.step))
    if pace == 1 or not pull:
        return 1.0
    if not rule.integrates or pace > SLIGHT_LAG:
        return min(1.0, pace / pull)
    # Summing a lagging coupling makes an oscillator, which only the objective's curvature damps.
    damping = float(rule.step) * ((problem.curvature and problem.curvature.convexity) or 0.0)
    if not damping:
        raise InputError(
            f"{rule.kind} is stable under compression this coarse only if every f_i is strongly convex. "
            'Set objective.l2, or use gradient_tracking or compression = "quantize" with 4 bits or more.'
        )
    return min(1.0, pace / pull * min(1.0, 2 * damping / (1 - pace)))
