"""Refusing weights and steps that are certain to diverge."""

import numpy as np

from distlangevin.errors import InputError
from distlangevin.problem.problem import Problem
from distlangevin.theory.linear.modes import mixes
from distlangevin.theory.stability.coupling import largest_eigenvalue
from distlangevin.theory.stability.limits import Modes, block_size
from distlangevin.theory.stability.stiffness import as_hessians, certain_modes
from distlangevin.tracing.linearity import is_linear, treats_particles_alike
from distlangevin.tracing.nodes import Kind
from distlangevin.tracing.trace import Trace

USELESS_SHARE = 1e-4  # a limit this far below the step is one that only the tolerance for rounding allows


def refuse_bad_weights(problem: Problem, trace: Trace) -> None:
    spectrum, saver = problem.spectrum, problem.config.communication
    if (spectrum.lambda2 or 0) < 0:
        raise InputError("The negative weights make L indefinite, so particles would fly apart. Check the weights.")
    if problem.graph.directed or problem.graph.changing or not spectrum.lambda_max:
        return
    if not (is_linear(trace) and treats_particles_alike(trace) and mixes(trace)):
        return
    gain = saver.gain or (0.0 if saver.lossy else 1.0)  # An automatic gain is checked once it has been chosen.
    # Failing links scale the mean of L. An eigenvalue of exactly -1 shows as unstable slightly past it.
    if not _mixes_stably(trace, gain * (1 - saver.drop) * spectrum.lambda_max * (1 + 1e-6)):
        if problem.config.dynamics.fixed_graph and saver.every > 1:
            raise InputError(
                f"{trace.rule.name} keeps its momentum through the steps without an exchange, and on this graph that "
                "would never converge. Remove communication.every, or use dgd."
            )
        raise InputError(_heavy_weights(problem, trace))


def check_step(problem: Problem) -> tuple[str, ...]:
    """Refuse a step past a certain limit. Past one that only a bound suggests, return a warning."""
    rule, trace = problem.config.dynamics, problem.steady_trace()
    if not is_linear(trace):
        return ()
    # A schedule may start high on purpose; what must be stable is where it ends.
    step = np.array([problem.last_step_size(problem.config.steps)])
    modes = certain_modes(problem, trace)
    if not modes.stable(trace, step)[0]:
        limit = modes.largest_stable_step(trace)
        useful = limit > 0 and (problem.fixed or limit > USELESS_SHARE * min(step[0], 1 / (problem.smoothness or 1)))
        fix = f'Use a step below {limit:.6g}, or "auto".' if useful else remedy(problem, trace)
        raise InputError(f"dynamics.step = {step[0]:g} is past the stability limit of this problem. {fix}")
    if problem.config.posterior is not None and getattr(rule, "preconditioner", None) is not None:
        return ()  # the bound below ignores that the preconditioner is smallest where the curvature is largest
    if problem.curvature is not None and not problem.curvature.constant and not trace.having(Kind.ID, Kind.DEGREE):
        likely = Modes.product([0.0], as_hessians(problem, trace, problem.curvature.eigenvalues[-1:]))
        if not likely.stable(trace, step)[0]:
            limit = likely.largest_stable_step(trace)
            return (f"The step is above {limit:.4g}, the limit at the loss's largest curvature: it may not converge.",)
    return ()


def remedy(problem: Problem, trace: Trace) -> str:
    """What to change where a smaller step would not help."""
    rule, saver = problem.config.dynamics, problem.config.communication
    top = (saver.gain or 1.0) * largest_eigenvalue(problem)
    if "graph" in trace.weights and top >= 2 and mixes(trace) and not _mixes_stably(trace, top * (1 + 1e-6)):
        return _heavy_weights(problem, trace)
    if problem.objective.min_max:
        return f"{rule.name} spirals out from this saddle point. Use overdamped, with curvature in both players."
    if hasattr(rule, "friction"):
        return 'These links feed the momentum faster than friction drains it. Raise dynamics.friction, or use "auto".'
    if saver.compression is not None and problem.fixed and not rule.fixed_graph:
        return "The public copies lag too far. Compress less, or lower communication.gain."
    if saver.dual_gain is not None and not problem.fixed:
        return "On these links the dual update overshoots. Lower communication.dual_gain."
    return f"These links lag, fail or change too much for {rule.name}. Use steadier links, or dgd."


def _mixes_stably(trace: Trace, mu: float) -> bool:
    # With no curvature the step size matters only through a friction, which must not be blamed on the weights.
    size, step = block_size(trace), 1 / max(1.0, getattr(trace.rule, "friction", 1.0))
    return bool(Modes(np.array([mu]), np.zeros((1, size, size))).stable(trace, np.array([step]))[0])


def _heavy_weights(problem: Problem, trace: Trace) -> str:
    graph, top, name = problem.graph, largest_eigenvalue(problem), trace.rule.name
    if graph.changing or problem.config.communication.drop:
        cause = f"These weights can give I - L an eigenvalue as low as {1 - top:.6g}, so {name} need not converge."
    else:
        slem = problem.spectrum.slem or top - 1
        cause = f"These weights give I - L a SLEM of {slem:.6g}, so {name} would never converge."
    scaling = f"graph.strength by {1.5 / top:.3g}."
    if graph.follows_positions:
        return f'{cause} Use graph.normalize = "nodes", or multiply {scaling}'
    if getattr(problem.config.graph, "weights", None) in (None, "metropolis", "in_degree"):
        return f"{cause} Multiply {scaling}"
    weights = "in_degree" if graph.directed else "metropolis"
    return f'{cause} Use graph.weights = "{weights}", or multiply {scaling}'
