"""How the loss and the disagreement fell, and where the losses ended."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.report.forecasts import FEW_ROWS
from distlangevin.report.panel import HALF, WIDE, LeftOut, Panel
from distlangevin.report.rebuilt import Rebuilt
from distlangevin.report.runs import Setting
from distlangevin.report.style import INK, colour, literal, new_figure
from distlangevin.results.curves import draw_trials, drawable, finish_axes, spread, wants_log
from distlangevin.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PARTICLES = 20_000
LONGEST_LABEL = 44
MEANINGS = {
    "loss": "The mean of each particle's own loss",
    "loss_at_mean": "The whole objective at the mean particle",
    "consensus_error": "The mean squared distance of the particles from their mean",
}


def legend_below(figure: "Figure", source: "Axes", columns: int) -> None:
    handles, labels = source.get_legend_handles_labels()
    rows = -(-len(labels) // columns)
    figure.set_figheight(figure.get_figheight() + 0.22 * rows)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)


def short(label: str) -> str:
    return literal(textwrap.wrap(label, LONGEST_LABEL)[0] + "…" if len(label) > LONGEST_LABEL else label)


def curves(settings: Sequence[Setting], predictions: Mapping[str, Result], y: str) -> Panel:
    runs = [result.columns for setting in settings for result in setting.trials]
    if not any(len(columns["step"]) for columns in runs):
        raise LeftOut("no step has been recorded yet")
    if not any(np.isfinite(drawable(columns[y])).any() for columns in runs):
        raise LeftOut("it has no value in range")
    sent = [name for name in ("mpi_messages", "mpi_bytes") if any(columns[name].any() for columns in runs)]
    edges = ["edge_messages"] * any(columns["edge_messages"].any() for columns in runs)
    costs = ["step", *(sent or edges), "time"]
    figure, panels = new_figure(1, len(costs), WIDE, sharey=True)
    for ax, x in zip(panels, costs, strict=True):
        for number, setting in enumerate(settings):
            style: dict[str, Any] = {"color": colour(number), "linewidth": 1.6, "label": short(setting.label)}
            draw_trials(ax, [result.columns for result in setting.trials], x, y, **style)
        drawn = np.concatenate([np.asarray(line.get_ydata(), float) for line in ax.lines])
        finish_axes(ax, x, y, wants_log(drawn))
        if ax.get_yscale() == "linear":
            ax.ticklabel_format(axis="y", useOffset=False)
        ax.set_ylim(ax.get_ylim())  # a prediction may fall far below what rounding lets a run reach
        for number, setting in enumerate(settings):
            if prediction := predictions.get(setting.label):
                shade = colour(number) if len(settings) > 1 else INK
                draw_trials(ax, [prediction.columns], x, y, color=shade, **_predicted_look(prediction))
        ax.label_outer()
    keys = {
        "prediction" if prediction.summary["exact"] else "approximate prediction": _predicted_look(prediction)
        for prediction in predictions.values()
    }
    for label, look in keys.items():
        panels[0].plot([], [], color=INK, label=label, **look)
    if len(settings) > 1 or predictions:
        legend_below(figure, panels[0], 3 if max(len(s.label) for s in settings) > 20 else 5)
    caption = f"{MEANINGS[y]}."
    if any(len(setting.trials) > 1 for setting in settings):
        caption += " Lines are means over trials, and bands reach from the lowest trial to the highest."
        caption += " The prediction is for the first trial's problem." * bool(predictions)
    if edges and not sent:
        caption += " Nothing crossed between ranks, so the cost is in edge messages."
    return Panel(figure, caption)


def _predicted_look(prediction: Result) -> dict[str, Any]:
    """Straight lines between a few points would misstate the curve."""
    if len(prediction.columns["step"]) <= FEW_ROWS + 1:
        return {"linestyle": "", "marker": "o", "markersize": 3.5, "markerfacecolor": "none"}
    return {"linestyle": (0, (4, 3)), "linewidth": 1.0}


def trial_losses(settings: Sequence[Setting]) -> Panel:
    losses = {
        setting.label: np.array([row.get("loss") for row in setting.rows if row["status"] != "diverged"], float)
        for setting in settings
    }
    diverged = sum(row["status"] == "diverged" for setting in settings for row in setting.rows)
    caption = "The last loss of each trial." + f" Not shown: {diverged:,} that diverged." * bool(diverged)
    return Panel(_histogram(losses, "trials"), caption)


def particle_losses(run: Rebuilt) -> Panel:
    ids = spread(run.nodes, MOST_PARTICLES)
    positions = run.final_positions(ids)
    losses = drawable(run.objective.shard(ids).values(positions))
    which = "each particle" if len(ids) == run.nodes else f"{len(ids):,} evenly spaced particles"
    lost = int(np.isnan(losses).sum())
    caption = f"The own loss of {which} at the last step." + f" Not shown: {lost:,} out of range." * bool(lost)
    return Panel(_histogram({"": losses}, "particles"), caption)


def _histogram(groups: Mapping[str, Floats], unit: str) -> "Figure":
    from matplotlib.ticker import MaxNLocator

    groups = {label: values[np.isfinite(drawable(values))] for label, values in groups.items()}
    everything = np.concatenate([*groups.values()])
    if not len(everything):
        raise LeftOut("no final loss is in range")
    log, count = (
        wants_log(np.quantile(everything, [0.2, 1])) and everything.min() > 0,
        int(np.clip(2 * len(everything) ** 0.5, 8, 60)),
    )
    low, high = everything.min(), everything.max()
    if high - low <= 1e-9 * abs(high):
        low, high = low - (0.05 * abs(low) or 0.5), high + (0.05 * abs(high) or 0.5)
    figure, ax = new_figure(size=HALF)
    bins = (np.geomspace if log else np.linspace)(low, high, count + 1)
    looks = {"color": [colour(n) for n in range(len(groups))], "label": [short(label) for label in groups]}
    ax.hist([*groups.values()], bins, stacked=True, edgecolor="white", linewidth=0.5, **looks)
    ax.set(xlabel="final loss", ylabel=unit, xscale="log" if log else "linear")
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    if not log:
        ax.xaxis.set_major_locator(MaxNLocator(5))
    if len(groups) > 1:
        legend_below(figure, ax, 2 if max(map(len, groups)) < 30 else 1)
    return figure
