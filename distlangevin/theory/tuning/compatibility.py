"""Combinations that cannot work, each with its reason and its fix."""

from distlangevin.engine.frame_plan import LARGEST_WIDTH
from distlangevin.errors import InputError
from distlangevin.problem.problem import Problem
from distlangevin.theory.linear.modes import mixes
from distlangevin.theory.stability.limits import conserves_a_sum
from distlangevin.tracing.nodes import Kind
from distlangevin.tracing.trace import Trace

PUSH_RULES = "push_sum, push_diging or push_pull"


def refuse_bad_keys(problem: Problem) -> None:
    """Refuse the mistakes that show before the rule's automatic keys are settled."""
    config, graph = problem.config, problem.graph
    rule, saver, extras = config.dynamics, config.communication, problem.job.extra_statistics
    if "x" not in rule.widths or "x" in rule.scalars:
        raise InputError(f"{rule.name} must have a vector field named x, the position.")
    if rule.fixed_graph and (graph.changing or graph.directed):
        raise InputError(
            f"{rule.name} applies a polynomial that is tuned to the eigenvalues of one symmetric L, so it needs the "
            "same undirected graph in every round. With a changing or directed graph, use nids, gradient_tracking "
            "or dgd."
        )
    if saver.accelerate and (graph.changing or graph.directed or problem.spectrum_ends[0] <= 0):
        raise InputError(
            "communication.accelerate tunes its weights to the eigenvalues of one symmetric L, so it needs the same "
            "connected, undirected graph in every round. Use plain rounds."
        )
    if saver.lossy and graph.follows_positions:
        raise InputError(
            "A radius graph finds its edges from the exact positions, which must therefore be sent whole at every "
            "round. Remove communication.compression and communication.threshold."
        )
    if saver.aggregate and (not graph.all_pairs or saver.lossy):
        raise InputError(
            "communication.aggregate sends one sum for all of a rank's states, so it needs a complete or "
            "mean_field graph, with no drop, compression or threshold."
        )
    if (saver.k or 0) > problem.objective.dim:
        raise InputError(f"communication.k is {saver.k}, but a state has only {problem.objective.dim} coordinates.")
    if "energy" in extras and (graph.changing or graph.directed):
        raise InputError(
            "record.energy needs a fixed undirected graph: only there is the drift the gradient of an energy."
        )
    if "clusters" in extras and config.record.cluster_distance is None:
        raise InputError("Counting clusters needs record.cluster_distance: how close two particles of one cluster are.")


def refuse_bad_operations(problem: Problem, trace: Trace) -> None:
    """Refuse a rule that asks for what the objective, the graph or the link cannot give."""
    graph, saver, name = problem.graph, problem.config.communication, trace.rule.name
    pushes = "push" in trace.weights
    if "tree" in trace.weights:
        _refuse_inexact_means(problem, trace)
    if problem.objective.proximal and not trace.having(Kind.PROX):
        raise InputError(
            f"{name} has no proximal step, so it would ignore the objective's penalty or constraint. "
            "Use nids, extra, proxskip, admm, dgd or overdamped."
        )
    if graph.follows_positions and (trace.weights - {"graph"} or trace.having(Kind.DEGREE)):
        raise InputError(
            f"{name} needs each particle's degree before it sends, but a radius graph finds its edges only by sending. "
            "Use another graph, or gradient_tracking."
        )
    if _loses_messages(problem, trace) and conserves_a_sum(trace):
        raise InputError(
            f"{name} is exact only if the coupling keeps sums, but a directed link that fails shifts them for good: "
            "its sender cannot take back what was lost. Use push_pull or push_diging."
        )
    if not _keeps_sums(problem, trace) and conserves_a_sum(trace):
        fix = 'Use graph.normalize = "nodes".' if graph.follows_positions else "Use push_pull or push_diging."
        raise InputError(
            f"{name} is exact only if the coupling keeps sums over the particles, which needs symmetric weights, or "
            f"equal weights into and out of each particle. This graph has neither. {fix}"
        )
    if saver.accelerate and pushes:
        raise InputError(
            f"communication.accelerate needs symmetric weights, and those that {name} pushes with are not."
        )
    if (saver.rounds > 1 or saver.accelerate) and ("unit" in trace.weights or not mixes(trace)):
        raise InputError(
            f"communication.rounds repeats a rule's mixing with W = I - L, but {name} does not mix: it uses L as a "
            "force. Use a mixing rule, such as dgd or nids, or raise graph.strength."
        )


def _refuse_inexact_means(problem: Problem, trace: Trace) -> None:
    saver, claim = problem.config.communication, f"{trace.rule.name} sums an exact mean along a spanning tree"
    if problem.graph.changing or saver.drop:
        raise InputError(
            f"{claim}, whose links must all be there at every step. "
            "With a changing graph or communication.drop, use dsgd."
        )
    if problem.spectrum.components not in (None, 1):
        raise InputError(f'{claim}, so every particle must reach every other. Set graph.component = "largest".')
    if saver.lossy or saver.aggregate:
        raise InputError(
            f"{claim}, whose partial sums must travel whole and one by one. "
            "With communication.compression, threshold or aggregate, use dsgd."
        )
    if (saver.rounds > 1 or saver.accelerate) and trace.weights == {"tree"}:
        raise InputError(f"{claim}, which leaves nothing for more rounds to mix. Remove communication.rounds.")


def _keeps_sums(problem: Problem, trace: Trace) -> bool:
    return problem.graph.balanced or "push" in trace.weights or trace.weights == {"tree"}


def _loses_messages(problem: Problem, trace: Trace) -> bool:
    """Whether a link can fail one way, with nothing that makes up for it later."""
    graph = problem.graph
    one_way = graph.directed and not graph.follows_positions
    return bool(problem.config.communication.drop) and one_way and "push" not in trace.weights


def bias_notes(problem: Problem, trace: Trace) -> tuple[str, ...]:
    """Warnings for a rule that is allowed on this graph, but does not keep the particles' mean."""
    if _loses_messages(problem, trace):
        return (
            f"A directed link that fails shifts the particles' mean under {trace.rule.name}, by a random amount. "
            f"To keep the mean, use {PUSH_RULES}.",
        )
    if _keeps_sums(problem, trace) or problem.graph.follows_positions:
        return ()
    return (
        f"The weights into and out of each particle differ, so {trace.rule.name} gives some particles' starts and "
        f"objectives more weight than others. For the plain mean, use {PUSH_RULES}.",
    )


def refuse_bad_pair_force(problem: Problem) -> None:
    saver, trace = problem.config.communication, problem.trace
    sent = trace.messages.values()
    if trace.weights - {"graph"} or any(node.kind is not Kind.FIELD or node.detail != "x" for node in sent):
        raise InputError(
            f"A pair force acts between positions, but {trace.rule.name} sends other values, or uses other weights. "
            "Use a rule that sends x alone, such as overdamped, underdamped or dgd, in one round."
        )
    if saver.lossy and (problem.graph.changing or saver.drop):
        raise InputError(
            "On links that come and go, compression gives the two ends of an edge different copies, so their pair "
            "forces would not be opposite. Remove communication.compression and communication.threshold."
        )
    if saver.aggregate:
        raise InputError("communication.aggregate sends a sum of states, from which no pair force follows. Remove it.")
    if problem.config.record.energy:
        raise InputError("record.energy is that of linear springs. A pair force's potential is not known.")


def refuse_unmeasurable_gap(problem: Problem) -> None:
    config, rule, dim = problem.config, problem.config.dynamics, problem.objective.dim
    if not config.record.gap:
        return
    if not problem.noisy:
        raise InputError("record.gap measures how fast noise is forgotten, so it needs dynamics.sigma above 0.")
    if rule.sigma_schedule or rule.step_schedule:
        raise InputError("record.gap needs a stationary run, but a schedule keeps changing the dynamics. Remove it.")
    if dim > LARGEST_WIDTH:
        raise InputError(f"record.gap works for up to {LARGEST_WIDTH} coordinates, but a particle has {dim:,}.")
