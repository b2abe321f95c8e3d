"""The standard figure of a comparison, and its outcome in sentences."""

from collections.abc import Iterator, Mapping
from typing import Any

from distlangevin.report.convergence import error_against_cost
from distlangevin.report.panel import Panel
from distlangevin.report.runs import Study
from distlangevin.results.card import figure_text
from distlangevin.results.curves import METHOD_COSTS, axis_name


def comparison_figure(study: Study) -> Panel:
    record = study.comparison
    assert record is not None
    costs = [*METHOD_COSTS]
    if record["cost"] not in costs:
        costs.insert(0, record["cost"])
    return error_against_cost(study.settings, record["error"], costs, tolerance=record["tolerance"])


def ranking(record: Mapping[str, Any]) -> Iterator[str]:
    """From what compare.json holds."""
    methods, cost, error = record["methods"], record["cost"], axis_name(record["error"])
    goal = f"{error} {record['tolerance']:g}"
    # A median over only the trials that succeeded would flatter a method, so the ranking takes reliable ones.
    reliable = sorted((row for row in methods if row["reached"] == 1), key=lambda row: row[cost])
    if reliable:
        best, *others = reliable
        yield f"“{best['method']}” reaches {goal} for the fewest {axis_name(cost)}: {figure_text(best[cost])}."
        if others and best[cost]:
            ratios = ", ".join(f"“{row['method']}” {row[cost] / best[cost]:.3g}" for row in others)
            yield f"As multiples of that, the others need: {ratios}."
    else:
        yield f"No method reaches {goal} in every trial. Raise steps, or loosen compare.tolerance."
    for row in methods:
        name = f"“{row['method']}”"
        if 0 < row["reached"] < 1:
            yield f"{name} reaches it in only {row['reached']:.0%} of its trials, and its costs are those trials'."
        elif not row["reached"] and row["final_error"] is not None:
            yield f"{name} does not reach it, and ends at {figure_text(row['final_error'])}."
        if row["message"]:
            yield f"{name}: {row['message']}"
