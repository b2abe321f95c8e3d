"""The standard figure of a comparison, and its outcome in sentences."""

from collections.abc import Iterator, Mapping
from statistics import median
from typing import Any

from distlangevin.report.convergence import error_against_cost
from distlangevin.report.panel import Panel
from distlangevin.report.runs import Study
from distlangevin.results.card import figure_text
from distlangevin.results.curves import METHOD_COSTS, axis_name

DISAGREEMENT = 1000  # A consensus error of this many tolerances is worth a remark.


def comparison_figure(study: Study) -> Panel:
    record = study.comparison
    assert record is not None
    costs = [*dict.fromkeys([record["cost"], *METHOD_COSTS])]  # The cost that was tuned for leads.
    return error_against_cost(study.settings, record["error"], costs, tolerance=record["tolerance"])


def outcome_table(record: Mapping[str, Any]) -> tuple[list[list[Any]], list[str]]:
    """The rows and the header of the table that is printed."""
    methods = record["methods"]
    costs = [name for name in dict.fromkeys([*METHOD_COSTS, record["cost"]]) if any(row.get(name) for row in methods)]
    rows = [
        [row["method"], row["step_size"], f"{row['reached']:.0%}"]
        + [figure_text(row[name]) for name in (*costs, "final_error")]
        for row in methods
    ]
    return rows, ["method", "step_size", "reached", *costs, f"final {record['error']}"]


def ranking(record: Mapping[str, Any]) -> Iterator[str]:
    """The outcome in sentences. `record` is what compare.json holds."""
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
    if record["error"] == "suboptimality":
        yield from _on_disagreement(record, [row["method"] for row in reliable])


def _on_disagreement(record: Mapping[str, Any], methods: list[str]) -> Iterator[str]:
    """The suboptimality is that of the mean particle, which may be close to the optimum while no particle is."""
    errors = {
        method: median(run["consensus_error"] for run in record["runs"] if run["method"] == method)
        for method in methods
    }
    limit = DISAGREEMENT * record["tolerance"]
    if apart := [f"{figure_text(error)} for “{method}”" for method, error in errors.items() if error > limit]:
        yield (
            f"The particles still disagree there, with a consensus error of {', '.join(apart)}. "
            'Set compare.error = "distance" to count that.'
        )
