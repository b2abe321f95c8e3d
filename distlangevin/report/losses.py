"""Where the losses ended."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.report.panel import HALF, LeftOut, Panel
from distlangevin.report.rebuilt import Rebuilt
from distlangevin.report.runs import Setting
from distlangevin.report.style import colour, legend_below, new_figure, short
from distlangevin.results.curves import drawable, evenly_spaced, wants_log

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PARTICLES = 20_000


def trial_losses(settings: Sequence[Setting]) -> Panel:
    losses = {
        setting.label: np.array([row.get("loss") for row in setting.rows if row["status"] != "diverged"], float)
        for setting in settings
    }
    diverged = sum(row["status"] == "diverged" for setting in settings for row in setting.rows)
    caption = "The last loss of each trial."
    if diverged:
        caption += f" Not shown: {diverged:,} that diverged."
    return Panel(_histogram(losses, "trials"), caption)


def particle_losses(run: Rebuilt) -> Panel:
    ids = evenly_spaced(run.nodes, MOST_PARTICLES)
    positions = run.final_positions(ids)
    losses = drawable(run.objective.shard(ids).values(positions))
    which = "each particle" if len(ids) == run.nodes else f"{len(ids):,} evenly spaced particles"
    lost = int(np.isnan(losses).sum())
    caption = f"The own loss of {which} at the last step."
    if lost:
        caption += f" Not shown: {lost:,} out of range."
    return Panel(_histogram({"": losses}, "particles"), caption)


def _histogram(groups: Mapping[str, Floats], unit: str) -> Figure:
    from matplotlib.ticker import MaxNLocator

    groups = {label: values[np.isfinite(drawable(values))] for label, values in groups.items()}
    everything = np.concatenate([*groups.values()])
    if not len(everything):
        raise LeftOut("no final loss is in range")
    log = wants_log(np.quantile(everything, [0.2, 1])) and everything.min() > 0
    count = int(np.clip(2 * len(everything) ** 0.5, 8, 60))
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
        legend_below(figure, ax)
    return figure
