"""The bands, error bars, histograms and labels that the figures share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.report.style import INK
from distlangevin.studies.reproduce.estimates import Estimate
from distlangevin.studies.reproduce.losses import LAST_STEPS
from distlangevin.studies.reproduce.study import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BINS, MOST_TICKS = 50, 8


def draw_band(
    axes: Axes, x: Floats, curve: Table, colour: str, label: str, line: str = "mean", width: float = 2.2
) -> None:
    """A `band`, with the exact curve over it if the table has one."""
    axes.fill_between(x, curve["p10"], curve["p90"], color=colour, alpha=0.18, linewidth=0)
    axes.plot(x, curve[line], color=colour, linewidth=width, label=label)
    if "exact" in curve:
        draw_exact(axes, x, curve["exact"])


def draw_exact(axes: Axes, x: Any, y: Any) -> None:
    axes.plot(x, y, color=INK, linewidth=0.8, linestyle=(0, (4, 3)), label="exact")


def draw_estimates(axes: Axes, x: Any, estimates: Sequence[Estimate], **style: Any) -> None:
    value, low, high = np.transpose(estimates)
    errors = np.abs([value - low, high - value])
    axes.errorbar(x, value, errors, marker="o", markersize=5, linestyle="", capsize=2.5, **style)


def draw_histograms(axes: Axes, losses: Mapping[str, Floats], colours: Mapping[str, str]) -> None:
    """Only the first seed is drawn, because seeds differ in their minimiser, which would hide what the graph does."""
    edges = np.histogram_bin_edges([values[0] for values in losses.values()], BINS)
    for name, values in losses.items():
        counts, _ = np.histogram(values[0], edges)
        axes.stairs(counts, edges, color=colours[name], fill=True, alpha=0.25)
        axes.stairs(counts, edges, color=colours[name], linewidth=1.2)
    axes.ticklabel_format(axis="x", scilimits=(0, 0), useMathText=True)
    finish(axes, f"The last {LAST_STEPS} losses, seed 0", xlabel="loss", ylabel="steps")


def mark_values(axes: Axes, values: Sequence[float]) -> None:
    """A logarithmic x axis, with a tick at each value unless they are too many to read."""
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    if len(values) <= MOST_TICKS:
        axes.set_xticks(values)
        axes.set_xticks([], minor=True)


def finish(axes: Axes, title: str, legend: Any = "best", **settings: Any) -> None:
    """Title a panel, set its labels and scales, and list each label once, with the exact curves last."""
    axes.set(**settings)
    axes.set_title(title, loc="left", fontsize=10)
    handles, names = axes.get_legend_handles_labels()
    marks = dict(zip(names, handles, strict=True))
    if legend and marks:
        labels = sorted(marks, key=lambda label: label == "exact")
        axes.legend([marks[label] for label in labels], labels, loc=legend, fontsize=8, frameon=False)
