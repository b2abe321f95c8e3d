"""The standard figure: an error against what it cost, in a panel for each cost that tells something new."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.filesize import decimal

from distlangevin.report.forecasts import FEW_ROWS
from distlangevin.report.panel import HALF, WIDE, LeftOut, Panel
from distlangevin.report.runs import Setting
from distlangevin.report.style import INK, MUTED, colour, legend_below, literal, marker, new_figure
from distlangevin.results.card import counted
from distlangevin.results.curves import (
    METHOD_COSTS,
    draw_trials,
    drawable,
    drawn_values,
    finish_axes,
    is_plottable_cost,
    is_squeezed,
    settling_points,
    wants_log,
)
from distlangevin.results.result import Result
from distlangevin.results.series import Columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RUN_COSTS = *METHOD_COSTS, "step", "mpi_messages", "time"
MOST_PANELS = 4
SAME_SHARE = 0.03  # Two costs get one panel if, once rescaled, they agree to this share of each run's whole cost.
LABEL_WIDTH = 40
HEADROOM = 100  # the axis ends this far above the starting error, so that a diverging run does not flatten the rest
MEANINGS = {
    "suboptimality": "The objective at the mean particle, less its minimum",
    "distance": "The mean squared distance of the particles from the optimum",
    "loss": "The mean of each particle's own loss",
    "loss_at_mean": "The whole objective at the mean particle",
    "consensus_error": "The mean squared distance of the particles from their mean",
    "gradient_norm": "The norm of the objective's gradient at the mean particle",
    "test_loss": "The loss of the mean particle on the held-out data",
    "test_accuracy": "The share of the held-out data that the mean particle classifies correctly",
}
UNITS = {"step": "step", "rounds": "round", "gradients": "gradient", "mpi_messages": "MPI message"}
AXIS_UNITS = UNITS | {"network_seconds": "second", "edge_bytes": "MB"}


def error_against_cost(
    settings: Sequence[Setting],
    y: str,
    costs: Sequence[str] = RUN_COSTS,
    predictions: Mapping[str, Result] | None = None,
    tolerance: float | None = None,
) -> Panel:
    """With a `tolerance`, it is marked, and the axes are fitted to the curves that approach it."""
    runs = [result.columns for setting in settings for result in setting.trials]
    if not any(len(columns["step"]) for columns in runs):
        raise LeftOut("no step has been recorded yet")
    if not any(np.isfinite(drawable(columns[y])).any() for columns in runs):
        raise LeftOut("it has no value in range")
    predictions = {label: result for label, result in (predictions or {}).items() if y in result.columns}
    distinct = distinct_costs(runs, costs)
    size = HALF if len(distinct) == 1 else (min(WIDE[0], 0.6 + 4.0 * len(distinct)), 3.6)
    figure, panels = new_figure(1, len(distinct), size, sharey=True, squeeze=False)
    for ax, x in zip(panels[0], distinct, strict=True):
        _draw_settings(ax, settings, x, y)
        if tolerance is not None:
            _fit_to_tolerance(ax, y, tolerance)
    log_x = any(map(is_squeezed, panels[0]))  # for all panels or none, so that their shapes can be compared
    for ax, (x, repeats) in zip(panels[0], distinct.items(), strict=True):
        finish_axes(ax, x, y, ax.get_yscale() == "log", log_x)
        _unmark_invisible_curves(ax)
        ax.set_xlabel(ax.get_xlabel() + _exchange_rates(x, repeats))
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # a prediction may fall far below what rounding allows
        for number, setting in enumerate(settings):
            prediction = predictions.get(setting.label)
            if prediction is not None and x in prediction.columns:
                shade = colour(number) if len(settings) > 1 else INK
                draw_trials(ax, [prediction.columns], x, y, color=shade, **_predicted_look(prediction))
        if tolerance is not None:
            ax.axhline(tolerance, color=MUTED, linewidth=0.8, linestyle=":", label="tolerance")
        ax.label_outer()
    looks = {_predicted_label(prediction): _predicted_look(prediction) for prediction in predictions.values()}
    for label, look in looks.items():
        panels[0, 0].plot([], [], color=INK, label=label, **look)
    if len(settings) > 1 or predictions or tolerance is not None:
        legend_below(figure, panels[0, 0])
    return Panel(figure, _caption(settings, y, bool(predictions)))


def distinct_costs(runs: Sequence[Columns], costs: Sequence[str]) -> dict[str, dict[str, float]]:
    """The costs that deserve a panel. Each comes with the costs that are mere multiples of it, and their factors."""
    runs = [columns for columns in runs if len(columns["step"])]
    spent = [name for name in costs if is_plottable_cost(runs, name)]
    distinct: dict[str, dict[str, float]] = {}
    for name in spent or ["step"]:
        for shown, repeats in distinct.items():
            factor = sum(float(run[name][-1]) for run in runs) / sum(float(run[shown][-1]) for run in runs)
            if all(np.abs(run[name] - factor * run[shown]).max() <= SAME_SHARE * run[name][-1] for run in runs):
                repeats[name] = factor
                break
        else:
            distinct[name] = {}
    return dict(list(distinct.items())[:MOST_PANELS])


def _exchange_rates(x: str, repeats: Mapping[str, float]) -> str:
    """A second line for the axis label, which stands in for the panels that are not drawn."""
    amounts = []
    for name, ratio in repeats.items():
        factor = 1e6 * ratio if x == "edge_bytes" else ratio
        if name == "edge_bytes":
            amounts.append(decimal(round(factor)))
        elif name == "network_seconds":
            amounts.append(f"{factor:.3g} s")
        elif name in UNITS and name != "step":
            amounts.append(counted(float(f"{factor:.3g}"), UNITS[name]))
    return f"\n(per {AXIS_UNITS[x]}: {', '.join(amounts)})" if amounts and x in AXIS_UNITS else ""


def _draw_settings(ax: Axes, settings: Sequence[Setting], x: str, y: str) -> None:
    for number, setting in enumerate(settings):
        label = literal(textwrap.fill(setting.label, LABEL_WIDTH, max_lines=3, placeholder="…"))
        style: dict[str, Any] = {"color": colour(number), "linewidth": 1.6, "label": label}
        if len(settings) > 1:
            # Markers tell curves apart in grey print, and staggering them shows both of two curves that coincide.
            offset = 0.04 + 0.16 * number / len(settings)
            style |= {"marker": marker(number), "markersize": 5, "markevery": (offset, 0.16)}
        draw_trials(ax, [result.columns for result in setting.trials], x, y, **style)
    if wants_log(drawn_values(ax)) or (y in ("suboptimality", "distance") and (drawn_values(ax) > 0).any()):
        ax.set_yscale("log", nonpositive="mask")
    else:
        ax.ticklabel_format(axis="y", useOffset=False)


def _unmark_invisible_curves(ax: Axes) -> None:
    """matplotlib cannot space markers along a curve with no point on the scales, such as an error of 0 throughout."""
    for line in ax.lines:
        if not np.isfinite(ax.transScale.transform(line.get_xydata())).all(axis=1).any():
            line.set_markevery(None)


def _fit_to_tolerance(ax: Axes, y: str, tolerance: float) -> None:
    values = drawn_values(ax)
    if y != "test_accuracy" and tolerance > 0 and (values > 0).any():
        ax.set_yscale("log", nonpositive="mask")
        starts = [np.asarray(line.get_ydata())[:2] for line in ax.lines]
        top = min(np.nanmax(values), HEADROOM * np.nanmax(np.concatenate(starts)))
        bottom = max(values[values > 0].min(), tolerance / 10)
        ax.set_ylim(min(bottom, tolerance) / 2, 2 * max(top, tolerance))
    # A method that has stalled goes on to the last step, and would squeeze the others into a corner.
    needed = 1.4 * max(settling_points(ax), default=0)
    if 0 < needed < ax.get_xlim()[1] / 2:
        ax.set_xlim(-0.02 * needed, needed)


def _predicted_label(prediction: Result) -> str:
    return "prediction" if prediction.summary["exact"] else "approximate prediction"


def _predicted_look(prediction: Result) -> dict[str, Any]:
    """Straight lines between a few points would misstate the curve."""
    if len(prediction.columns["step"]) <= FEW_ROWS + 1:
        return {"linestyle": "", "marker": "o", "markersize": 3.5, "markerfacecolor": "none"}
    return {"linestyle": (0, (4, 3)), "linewidth": 1.0}


def _caption(settings: Sequence[Setting], y: str, predicted: bool) -> str:
    sentences = [f"{MEANINGS.get(y, f'The column {y}')}."]
    if any(len(setting.trials) > 1 for setting in settings):
        sentences.append("Lines are means over trials, and bands reach from the lowest trial to the highest.")
        if predicted:
            sentences.append("The prediction is for the first trial's problem.")
    return " ".join(sentences)
