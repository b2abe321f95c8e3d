"""Defaults for the compressors, and the gain at which the coupling of lagging copies is stable."""

from math import pi

from distlangevin.engine.compressor import Compressor
from distlangevin.engine.settings import Communication
from distlangevin.errors import InputError
from distlangevin.problem.problem import Problem
from distlangevin.problem.stiffness import top_of_graph
from distlangevin.theory.modes import mixes
from distlangevin.theory.stability import conserves_a_sum
from distlangevin.tracing.linearity import is_linear
from distlangevin.tracing.trace import Trace

SLIGHT_LAG = 0.9  # a copy that catches up by this share at each step is as good as exact


def _settled_compressor(saver: Communication, dim: int) -> Communication:
    kept = (saver.k or -(-dim // 10)) if saver.compression in ("top_k", "random_k") else None
    bits = (saver.bits or 4) if saver.compression == "quantize" else None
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


def settled_savers(problem: Problem, trace: Trace, step: float) -> Communication:
    saver, dim = problem.config.communication, problem.objective.dim
    if not saver.lossy:
        return saver
    pace = catch_up(saver, dim)
    gain = saver.gain or float(f"{_stable_gain(problem, trace, step, pace):.3g}")
    return _settled_compressor(saver, dim).model_copy(update={"gain": gain})


def _stable_gain(problem: Problem, trace: Trace, step: float, pace: float) -> float:
    """The coupling must not pull faster than the copies catch up."""
    pull = top_of_graph(problem) * (1.0 if mixes(trace) else step)
    if pace == 1 or not pull:
        return 1.0
    integrates = len(trace.messages) == 1 and is_linear(trace) and conserves_a_sum(trace)
    if not integrates or pace > SLIGHT_LAG:
        return min(1.0, pace / pull)
    # Summing a lagging coupling makes an oscillator, which only the objective's curvature damps.
    damping = step * ((problem.curvature and problem.curvature.convexity) or 0.0)
    if not damping:
        raise InputError(
            f"{trace.rule.name} is stable under compression this coarse only if every f_i is strongly convex. "
            'Set objective.l2, or use gradient_tracking or compression = "quantize" with 4 bits or more.'
        )
    return min(1.0, pace / pull * min(1.0, 2 * damping / (1 - pace)))
