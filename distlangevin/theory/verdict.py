"""In plain words: what accuracy cost, and whether the graph or the objective set the pace."""

from typing import Any

import numpy as np
from rich.filesize import decimal

from distlangevin.problem.problem import Problem
from distlangevin.results.series import Columns
from distlangevin.theory.costs.accuracy import leading_error, tenfold_costs
from distlangevin.theory.costs.pace import duration, network_sentence
from distlangevin.theory.figures import Figure, entries
from distlangevin.theory.rates.predicted import mean_separates

GRAPH_BOUND = 0.7  # From this gap exponent on, the graph limits the rate.
OBJECTIVE_BOUND = 0.3  # Up to this one, the objective does.
ROUNDING = 1e-24  # of an error's first value


def conclusions(problem: Problem, series: Columns, exponent: Figure, *, doubtful: bool = False) -> dict[str, Any]:
    """What a run's or a prediction's `accounting` leads with. `doubtful` says that the exponent may be far off."""
    error = leading_error(problem, series)
    costs = tenfold_costs(series, error)
    sentences = [_cost_sentence(problem, series, error, costs), _pace_sentence(problem, exponent, doubtful)]
    if error == "consensus_error" and problem.has_objective and len(series.get("loss_at_mean", ())) > 1:
        sentences.insert(0, _training_sentence(series))
    if on_the_network := network_sentence(problem, series):
        sentences.append(on_the_network)
    return {"verdict": " ".join(sentences), "costs_error": error, "costs": costs} | entries({"gap_exponent": exponent})


def _cost_sentence(problem: Problem, series: Columns, error: str, costs: list[dict[str, Any]]) -> str:
    name, errors = error.replace("_", " "), series[error]
    if len(errors) < 2:
        return "Too few steps were recorded to tell what accuracy costs."
    # A tolerance below the level was met by luck, and one near rounding tells nothing of the method.
    level = _error_floor(errors)
    costs = [row for row in costs if row["tolerance"] >= (level or ROUNDING * errors[0])]
    if len(costs) < 2:
        whole_run = _amounts({column: values[-1] for column, values in series.items()})
        ending = "." if level is None else f", and had levelled off{_floor_cause(problem)}."
        return f"The {name} went from {errors[0]:.3g} to {errors[-1]:.3g} in {whole_run}{ending}"
    # The first falls belong to the transient.
    first, last = costs[(len(costs) - 1) // 2], costs[-1]
    reached = f"The {name} reached {last['tolerance']:g} in {_amounts(last)}"
    if last["step"] > first["step"]:
        unit = "rounds" if last["rounds"] else "step"
        falls = np.log10(first["tolerance"] / last["tolerance"])
        each = _counted((last[unit] - first[unit]) / falls, unit.removesuffix("s"))
        reached += f", with about {each} for each tenfold fall at the end"
    if level is not None:
        reached += f", and then levelled off near {level:.2g}{_floor_cause(problem)}"
    return f"{reached}."


def _training_sentence(series: Columns) -> str:
    """With no known optimum, the loss and the held-out score are what tell how far the run has come."""
    loss = series["loss_at_mean"]
    accuracy = f", and the test accuracy is {series['test_accuracy'][-1]:.1%}" if "test_accuracy" in series else ""
    return f"The loss at the mean particle went from {loss[0]:.3g} to {loss[-1]:.3g}{accuracy}."


def _floor_cause(problem: Problem) -> str:
    return " because of the noise" if problem.noisy else ""


def _error_floor(errors: np.ndarray) -> float | None:
    """Where noise or bias holds the error, if the later half of the series has stopped falling."""
    if len(errors) < 8:
        return None
    *_, earlier, later = (float(np.median(quarter)) for quarter in np.array_split(errors, 4))
    return later if later > max(0.95 * earlier, ROUNDING * errors[0]) else None


def _amounts(row: dict[str, Any]) -> str:
    parts = [_counted(row["step"], "step")]
    if row["rounds"] > 0:
        parts = [f"{_counted(row['rounds'], 'round')} ({decimal(int(row['edge_bytes']))})"]
    if row["gradients"] > 0:
        parts.append(f"{_counted(row['gradients'], 'gradient')} a particle")
    text = " and ".join(parts)
    return f"{text}, or {duration(row['network_seconds'])}" if "network_seconds" in row else text


def _counted(count: float, noun: str) -> str:
    text = f"{count:,.0f}" if count >= 10 else f"{count:.2g}"
    return f"{text} {noun}" if text == "1" else f"{text} {noun}s"


def _pace_sentence(problem: Problem, exponent: Figure, doubtful: bool) -> str:
    if exponent.value is None:
        return f"There is no rate to set against the gap: {exponent.remark}."
    # With one Hessian the mean particle moves by itself, and the rate says nothing about it.
    agreement_only = problem.has_objective and mean_separates(problem)
    pace = "the pace of agreement" if agreement_only else "the pace"
    probably = "probably " if doubtful else ""
    effect = _effect(exponent)
    if exponent.value >= GRAPH_BOUND:
        text = f"The graph {probably}sets {pace}: {effect}, so {_graph_advice(problem)} would help"
    elif exponent.value > OBJECTIVE_BOUND:
        both = "The graph and the objective" if problem.has_objective else "The graph and the rule's damping"
        text = f"{both} {probably}share {pace}: {effect}, so {_graph_advice(problem)} would help only in part"
    elif exponent.value < -OBJECTIVE_BOUND:
        text = f"The coupling is {probably}too strong for this rule: {effect}, so a lower graph.strength would help"
    elif problem.has_objective:
        advice = "a larger step or momentum would help, and a better graph only if it allows a larger step"
        text = f"The objective {probably}sets {pace}: {effect}, so {advice}"
    else:
        text = f"The rule's own damping {probably}sets {pace}: {effect}, so a better graph alone would not help"
    if agreement_only and problem.quadratic and exponent.value > OBJECTIVE_BOUND:
        text += ", though the mean particle takes the same path on every graph"
    return f"{text}."


def _effect(exponent: Figure) -> str:
    if abs(exponent.value) < 0.1:
        return "halving the weights would hardly change the rate"
    verb = "divide" if exponent.value > 0 else "multiply"
    about = "an estimated " if exponent.remark else ""
    return f"halving the weights would {verb} the rate by {about}{2 ** abs(exponent.value):.1f}"


def _graph_advice(problem: Problem) -> str:
    if problem.graph.all_pairs or problem.graph.follows_positions:
        return "stronger coupling"
    return "more links or better weights"
