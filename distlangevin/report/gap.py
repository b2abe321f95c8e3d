"""What agreement costs, against the spectral gap."""

from collections import defaultdict
from collections.abc import Iterator
from math import log
from typing import TYPE_CHECKING

import numpy as np

from distlangevin.report.panel import HALF, WIDE, LeftOut, Panel
from distlangevin.report.runs import REACHED, Row, Study, distinct_final_costs, label_of
from distlangevin.report.style import PALETTE, colour, legend_below, new_figure, short
from distlangevin.results.card import figure_text
from distlangevin.results.curves import axis_name, evenly_spaced

if TYPE_CHECKING:
    from matplotlib.axis import Axis

COSTS = "step", "edge_messages", "mpi_messages"
MOST_RUNS, MOST_OPENED = 5_000, 500


def cost_against_gap(study: Study) -> Panel:
    rows, unit = [row for row in study.rows if row["status"] in REACHED], "to meet [stop]"
    caption = "The cost of meeting the limits in [stop], with a point for each run that met them."
    if _gaps(rows) < 2:
        rows, unit = [*_per_decade(study)], "per decade"
        caption = "The measured cost of each tenfold fall in disagreement, with a point for each setting."
    if _gaps(rows) < 2:
        raise LeftOut("it needs runs with different gaps that met [stop], or whose disagreement fell steadily")
    rows = [row for row in rows if (row["lambda2"] or 0) > 0]
    methods = [name for name in study.keys if name == "graph.kind" or not name.startswith("graph.")]
    groups = defaultdict(list)
    for row in (rows[place] for place in evenly_spaced(len(rows), MOST_RUNS)):
        groups[label_of({name: row[name] for name in methods})].append(row)
    if len(groups) > len(PALETTE):
        groups = defaultdict(list, {"": [row for members in groups.values() for row in members]})
    costs = distinct_final_costs(rows, COSTS)
    figure, panels = new_figure(1, len(costs), WIDE if len(costs) > 1 else HALF, squeeze=False)
    for ax, cost in zip(panels[0], costs, strict=True):
        for number, (label, members) in enumerate(groups.items()):
            points = np.array([[row["lambda2"], row.get(cost) or np.nan] for row in members])
            ax.loglog(*points.T, "o", color=colour(number), markersize=5, alpha=0.8, label=short(label))
        for fit in study.fits if unit != "per decade" else ():
            label = label_of(fit["group"])
            if fit["cost"] == cost and "exponent" in fit:
                members = [row for row in rows if all(row[k] == v for k, v in fit["group"].items())]
                ends = np.quantile([row["lambda2"] for row in members], [0, 1])
                shade = colour([*groups].index(label)) if label in groups else "#999999"
                ax.plot(ends, np.exp(fit["intercept"]) * ends ** fit["exponent"], color=shade, linewidth=1)
        ax.set(xlabel=r"spectral gap $\lambda_2$", ylabel=f"{axis_name(cost)} {unit}")
        for axis in (ax.xaxis, ax.yaxis):
            _plain_ticks(axis)
    if len(groups) > 1:
        legend_below(figure, panels[0, 0])
    if unit != "per decade" and any("exponent" in fit for fit in study.fits):
        caption += " Lines are the fitted power laws."
    return Panel(figure, caption)


def _plain_ticks(axis: Axis) -> None:
    """A log axis that spans under two decades needs more labels than its powers of ten."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    if np.ptp(np.log10(axis.get_view_interval())) < 2:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: figure_text(float(value))))
        axis.set_minor_formatter(NullFormatter())


def _gaps(rows: list[Row]) -> int:
    return len({f"{row['lambda2']:.6g}" for row in rows if (row["lambda2"] or 0) > 0})


def _per_decade(study: Study) -> Iterator[Row]:
    for setting in (study.settings[place] for place in evenly_spaced(len(study.settings), MOST_OPENED)):
        accounting = setting.first.summary.get("accounting", {})
        if (rate := accounting.get("measured_rate") or 0) > 0:
            yield setting.rows[0] | {
                "step": log(10) / rate,
                "edge_messages": accounting.get("edge_messages_per_decade"),
                "mpi_messages": accounting.get("messages_per_decade"),
            }
