"""The figure that `sweep.figure` or `sweep.y` asks for. With neither, a sweep of posteriors shows a draw's cost."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from distlangevin.report.draws import draws_figure
from distlangevin.report.runs import Row
from distlangevin.report.style import INK, MUTED, PALETTE, colour, literal, marker, new_figure, save_figure
from distlangevin.results.curves import axis_name
from distlangevin.studies.fits import FAMILY, REPEATS, geometric_means, grouped, method_keys, usable
from distlangevin.studies.grid import describe
from distlangevin.studies.pareto import curves_of, error_name, front
from distlangevin.studies.sweep_result import Sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DASHES = "-", "--", ":"
COLUMNS, MOST_PANELS, MOST_CURVES = 3, 12, 12


def draw(sweep: Sweep, stem: Path) -> list[Path]:
    """Only a complete sweep has a figure."""
    if sweep.interrupted or not sweep.complete:
        return []
    if sweep.section.y is not None:
        figure = points_figure(sweep)
    elif sweep.section.figure is not None:
        figure = {"gap": gap_figure, "pareto": pareto_figure}[sweep.section.figure](sweep)
    else:
        figure = draws_figure(draws).figure if (draws := sweep.draws) else None
    return [] if figure is None else save_figure(figure, stem)


def gap_figure(sweep: Sweep) -> Figure | None:
    """A panel for each method, and a colour for each family of graphs."""
    from matplotlib.lines import Line2D

    rows = usable(sweep.rows, sweep.cost)
    if not (methods := grouped(rows, method_keys(sweep.keys))):
        return None
    shown, families = methods[:MOST_PANELS], [*dict.fromkeys(row.get(FAMILY) for row in rows)]
    down, across = math.ceil(len(shown) / COLUMNS), min(len(shown), COLUMNS)
    figure, _ = new_figure(down, across, (2 + 3.3 * across, 0.3 + 3.4 * down), sharex=True, sharey=True)
    for panel, (method, members) in zip(figure.axes, shown, strict=False):
        for number, family in enumerate(families):
            _draw_family(panel, sweep, [row for row in members if row.get(FAMILY) == family], number)
        panel.set(xscale="log", yscale="log", xlabel=r"spectral gap $\lambda_2$")
        panel.set_title(literal(describe(method)), fontsize=10, wrap=True)
    for panel in figure.axes[::across]:
        panel.set_ylabel(f"{axis_name(sweep.cost)} to the tolerance")
    for panel in figure.axes[len(shown) :]:
        panel.set_visible(False)
    if len(methods) > len(shown):
        figure.suptitle(f"The first {len(shown)} of {len(methods):,} settings")
    keys = [
        Line2D([], [], ls="", color=colour(n), marker=marker(n), label=literal(family or "measured"))
        for n, family in enumerate(families)
    ]
    if any(row.get(f"predicted_{sweep.cost}") for row in rows):
        keys.append(Line2D([], [], color=MUTED, marker="+", markersize=10, lw=1, label="predicted"))
    figure.legend(handles=keys, loc="outside right center", frameon=False, fontsize=9)
    return figure


def _draw_family(panel: Axes, sweep: Sweep, rows: list[Row], number: int) -> None:
    gaps, costs = ([row[name] for row in rows] for name in ("lambda2", sweep.cost))
    panel.plot(gaps, costs, ls="", marker=marker(number), markersize=5, color=colour(number), alpha=0.8)
    column = f"predicted_{sweep.cost}"
    predicted = geometric_means([row for row in rows if row.get(column)], sweep.keys, "lambda2", column)
    line = predicted[predicted[:, 0].argsort()].T
    panel.plot(*line, color=colour(number), lw=1, marker="+", markersize=10, markeredgewidth=0.7)


def points_figure(sweep: Sweep) -> Figure | None:
    """`sweep.y` against `sweep.x`, with a curve for each setting of the other keys. Points with a caveat are hollow."""
    x, y, warmup, log = sweep.section.x, sweep.section.y, sweep.section.warmup, sweep.section.log or ""
    points = [point for point in sweep.points if point["value"] is not None]
    if x is None or y is None or not points:
        return None
    curves = grouped(points, [name for name in sweep.keys if name not in (x, *REPEATS)])
    is_numeric = all(type(point[x]) in (int, float) for point in points)
    figure, panel = new_figure(size=(8.5 if len(curves) > 1 else 6.4, 4.4))
    for number, (labels, members) in enumerate(curves[:MOST_CURVES]):
        if is_numeric:
            members = sorted(members, key=lambda point: point[x])
        places: list[Any] = [point[x] if is_numeric else literal(str(point[x])) for point in members]
        values = [point["value"] for point in members]
        half_width = [math.nan if point["high"] is None else point["high"] - point["value"] for point in members]
        style: dict[str, Any] = {"color": colour(number), "marker": marker(number), "markersize": 4}
        line = "-" if is_numeric else ""
        label = literal(describe(labels))
        panel.errorbar(places, values, half_width, ls=line, lw=1, capsize=3, label=label, **style)
        for place, point in zip(places, members, strict=True):
            if point["caveat"]:
                panel.plot([place], [point["value"]], markerfacecolor="white", zorder=3, **style)
    panel.set(xlabel=literal(x), ylabel=literal(y if warmup is None else f"time average of {y}"))
    panel.set_yscale("log" if "y" in log else "linear")
    if "x" in log and is_numeric:
        panel.set_xscale("log")
    captions = ["Bars are 95% intervals."] if any(point["high"] is not None for point in points) else []
    if any(point["caveat"] for point in points):
        captions.append("Hollow points have a caveat in sweep.json.")
    if len(curves) > MOST_CURVES:
        captions.append(f"The first {MOST_CURVES} of {len(curves):,} settings.")
    panel.set_title(" ".join(captions), fontsize=9, color=MUTED)
    if len(curves) > 1:
        figure.legend(loc="outside right center", frameon=False, fontsize=9)
    return figure


def pareto_figure(sweep: Sweep) -> Figure | None:
    curves = curves_of(sweep)
    if not any(((curve.costs > 0) & (curve.errors > 0)).any() for curve in curves):
        return None
    figure, panel = new_figure(size=(9.5, 4.8))
    styles = len(PALETTE) * len(DASHES)
    # Past the number of styles that can be told apart, only the curves on the front are named.
    named = [curve for curve in curves if curve.on_front or len(curves) <= styles][:styles]
    numbers = {id(curve): number for number, curve in enumerate(named)}
    for curve in curves:
        if (n := numbers.get(id(curve))) is None:
            panel.plot(curve.costs, curve.errors, color=MUTED, lw=0.4, alpha=0.5, zorder=1)
        else:
            dashes, label = DASHES[n // len(PALETTE)], literal(curve.name or "run")
            panel.plot(curve.costs, curve.errors, color=colour(n), ls=dashes, lw=1.3, label=label)
    panel.plot(*front(curves), color=INK, lw=6, alpha=0.18, zorder=1, label="Pareto front")
    panel.set_xscale("log", nonpositive="mask")
    panel.set_yscale("log", nonpositive="mask")
    panel.set(xlabel=axis_name(sweep.cost), ylabel=error_name(sweep))
    figure.legend(loc="outside right center", frameon=False, fontsize=9)
    return figure
