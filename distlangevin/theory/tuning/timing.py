"""How a rule fits a delay, a simulated network and asynchrony."""

from dataclasses import replace

from distlangevin.engine.network.events import Events, message_columns
from distlangevin.engine.settings import Communication
from distlangevin.errors import InputError
from distlangevin.graphs.trees import spanning_trees
from distlangevin.problem.problem import Problem
from distlangevin.theory.stability.limits import conserves_a_sum
from distlangevin.tracing.nodes import SCALAR, Kind
from distlangevin.tracing.trace import Trace

MOST_SLOTS = 20_000  # exchanges in flight, over all the rounds of a step
MOST_NUMBERS_IN_FLIGHT = 500_000_000
ASYNCHRONOUS_RULES = "Use push_pull for the exact optimum, or dsgd."


def with_timing(problem: Problem, trace: Trace) -> Problem:
    """Refuse what cannot work, and add what the clock and the user must know of the rule."""
    if "tree" in trace.weights and (problem.config.communication.delay or problem.asynchronous):
        raise InputError(
            f"{trace.rule.name} takes an exact mean, which must wait for every particle. "
            "With communication.delay or network.asynchronous, use dsgd."
        )
    if problem.config.communication.delay:
        _refuse_bad_delay(problem, trace)
    if problem.asynchronous:
        _refuse_bad_asynchrony(problem, trace)
        return problem.with_notes(*_asynchrony_notes(problem, trace))
    if problem.network is not None and "tree" in trace.weights:
        return replace(problem, network=replace(problem.network, trees=spanning_trees(problem.graph)))
    return problem


def _asynchrony_notes(problem: Problem, trace: Trace) -> tuple[str, ...]:
    if "push" in trace.weights and trace.context.has_objective:
        return ()
    if not trace.context.has_objective:
        return ("Under asynchrony the particles agree on a weighted mean of their starts, in which slow ones lead.",)
    if problem.objective.shared:
        return ()
    return (
        f"Under asynchrony, {trace.rule.name} gives the data of a particle that updates more often more weight. "
        "For the exact optimum, use push_pull.",
    )


def _refuse_bad_delay(problem: Problem, trace: Trace) -> None:
    saver = problem.config.communication
    if problem.graph.follows_positions:
        raise InputError(
            "A radius graph finds its edges by asking the other ranks, and must wait for their answer. "
            "Remove communication.delay."
        )
    if problem.config.dynamics.fixed_graph or saver.accelerate:
        tuned = "communication.accelerate" if saver.accelerate else trace.rule.name
        raise InputError(
            f"{tuned} applies a polynomial in L to the present states, which communication.delay would break. "
            "Use plain rounds of dgd, nids or gradient_tracking."
        )
    if (saver.lag + 1) * trace.rounds.max() > MOST_SLOTS:
        raise InputError(f"communication.delay times the rounds of a step may be at most {MOST_SLOTS:,}. Lower one.")


def _refuse_bad_asynchrony(problem: Problem, trace: Trace) -> None:
    config, name, model = problem.config, trace.rule.name, problem.network
    assert model is not None
    if savers := [key for key, value in config.communication if value != Communication.model_fields[key].default]:
        raise InputError(
            f"communication.{savers[0]} acts on rounds that all particles share, and under network.asynchronous "
            "there are none. Remove one of the two."
        )
    if problem.job.force is not None:
        raise InputError("network.asynchronous takes only the linear coupling. Remove it, or [interaction].")
    if problem.graph.changing:
        raise InputError(
            "This graph changes at every round, and under network.asynchronous there are no common rounds. "
            "Use a fixed graph."
        )
    if len(trace.branches) > 1 or trace.rounds[0] > 1 or config.dynamics.fixed_graph:
        raise InputError(
            f"network.asynchronous needs a rule whose steps are all alike and send once, which {name} is not. "
            + ASYNCHRONOUS_RULES
        )
    pushed = [node for node in trace.having(Kind.EXCHANGE) if node.detail.weights == "push"]
    if any(node.width == SCALAR for node in pushed):
        raise InputError(
            f"Under network.asynchronous, the weight that {name} divides by would all but vanish at a fast particle. "
            + ASYNCHRONOUS_RULES
        )
    if not pushed and conserves_a_sum(trace):
        raise InputError(
            f"{name} is exact only if both ends of an edge use the same pair of values, and under "
            f"network.asynchronous they do not, so it would settle at a wrong point. {ASYNCHRONOUS_RULES}"
        )
    if getattr(config.objective, "estimator", None) == "svrg":
        raise InputError(
            "network.asynchronous must know in advance how long each update takes, and those of SVRG vary. "
            'Use objective.estimator = "saga".'
        )
    columns = 1 + sum(map(len, message_columns(trace).values()))
    in_flight = Events.of(model, trace, problem.graph.nodes).most_in_flight(model.longest_travel(8 * columns))
    if in_flight > 4 and in_flight * columns * problem.graph.nodes > MOST_NUMBERS_IN_FLIGHT:
        raise InputError(
            f"Under network.asynchronous, a particle could have {in_flight:.3g} messages in flight, which is too many "
            "to hold. Raise network.compute, or lower the latency or the jitter."
        )
