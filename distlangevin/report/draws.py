"""What an independent draw from the posterior costs in each setting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from distlangevin.report.panel import WIDE, Panel
from distlangevin.report.runs import Row, Setting, distinct_final_costs
from distlangevin.report.style import INK, colour, legend_below, new_figure, short
from distlangevin.results.card import figure_text
from distlangevin.results.curves import METHOD_COSTS, axis_name, evenly_spaced

COSTS = *METHOD_COSTS, "edge_messages", "mpi_messages"
MOST_PANELS, MOST_BARS = 3, 24
UNCERTAINTY = 0.25  # of one run's effective sample size, which comes from a few dozen batch means


@dataclass(frozen=True)
class DrawCost:
    """A setting's costs, warm-up included, divided by its effective sample size. Trials are pooled."""

    label: str
    measured: Row
    predicted: Row  # empty if the theory gives no autocorrelation time
    bias: float | None
    mixed: bool


def draw_costs(settings: Sequence[Setting]) -> list[DrawCost]:
    """Settings that sampled no posterior are left out."""
    sampled = {setting.label: [row for row in setting.rows if row.get("ess")] for setting in settings}
    return [
        DrawCost(
            label,
            _per_draw(rows, "ess"),
            _per_draw(rows, "predicted_ess"),
            max((row["bias"] for row in rows if row["bias"] is not None), default=None),
            all(row["mixed"] for row in rows),
        )
        for label, rows in sampled.items()
        if rows
    ]


def _per_draw(rows: list[Row], size: str) -> Row:
    if not all(row[size] for row in rows):
        return {}
    draws = sum(row[size] for row in rows)
    return {cost: sum(row[cost] for row in rows) / draws for cost in COSTS if all(row.get(cost) for row in rows)}


def draw_table(costs: Sequence[DrawCost]) -> list[Row]:
    """All rows have the same columns."""
    names = [name for name in COSTS if any(name in cost.measured for cost in costs)]
    return [
        {"runs": cost.label} | {name: cost.measured.get(name) for name in names} | {"bias": cost.bias} for cost in costs
    ]


def _telling_costs(costs: Sequence[DrawCost]) -> list[str]:
    return distinct_final_costs([cost.measured for cost in costs], COSTS)[:MOST_PANELS]


def draw_ranking(costs: Sequence[DrawCost]) -> Iterator[str]:
    """For each kind of cost, the cheapest setting against the next."""
    for name in _telling_costs(costs):
        ranked = sorted((cost for cost in costs if name in cost.measured), key=lambda cost: cost.measured[name])
        if len(ranked) > 1:
            best, second, *_ = ranked
            theory = ""
            if best.predicted and second.predicted:
                theory = f", and in theory {second.predicted[name] / best.predicted[name]:.2f} times"
            yield (
                f"“{best.label}” needs the fewest {axis_name(name)} for a draw: {figure_text(best.measured[name])}. "
                f"“{second.label}” needs {second.measured[name] / best.measured[name]:.2f} times that{theory}."
            )
    yield f"One run measures the cost of a draw to about {UNCERTAINTY:.0%}."
    if unmixed := [f"“{cost.label}”" for cost in costs if not cost.mixed]:
        others = f" and {len(unmixed) - 1:,} more" if len(unmixed) > 1 else ""
        yield f"The runs of {unmixed[0]}{others} are too short to mix, so their costs are unreliable. Raise steps."


def draws_figure(costs: Sequence[DrawCost]) -> Panel:
    from matplotlib.ticker import EngFormatter, MaxNLocator

    shown = [costs[place] for place in evenly_spaced(len(costs), MOST_BARS)]
    names, places = _telling_costs(shown), np.arange(len(shown))
    size = min(WIDE[0], 2.0 + 3.4 * len(names)), 1.1 + 0.4 * len(shown)
    figure, panels = new_figure(1, len(names), size, sharey=True, squeeze=False)
    for ax, name in zip(panels[0], names, strict=True):
        measured = [cost.measured.get(name, np.nan) for cost in shown]
        bars = ax.barh(places, measured, 0.6, color=colour(0), label="measured")
        for bar, cost in zip(bars, shown, strict=True):
            if not cost.mixed:
                bar.set_alpha(0.35)
        if any(cost.predicted for cost in shown):
            predicted = [cost.predicted.get(name, np.nan) for cost in shown]
            ax.plot(predicted, places, "D", color=INK, markerfacecolor="white", markersize=6, label="predicted")
        ax.set(xlabel=f"{axis_name(name)}\nfor an independent draw")
        ax.xaxis.set_major_locator(MaxNLocator(5))
        if name != "network_seconds":
            ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        ax.grid(False, axis="y")
    panels[0, 0].set_yticks(places, [short(cost.label) for cost in shown])
    panels[0, 0].invert_yaxis()
    legend_below(figure, panels[0, 0])
    caption = "Each run's whole cost, divided by the effective sample size of its slowest coordinate."
    if not all(cost.mixed for cost in shown):
        caption += " Pale bars are of runs too short to mix."
    if len(shown) < len(costs):
        caption += f" Shown: {len(shown)} of {len(costs):,} settings."
    return Panel(figure, caption)
