"""One look for all figures. Nothing here touches pyplot or matplotlib's global settings."""

import math
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from distlangevin.results.palette import INK, MUTED, PALETTE, SEQUENTIAL, colour, literal, marker, style_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = [
    "INK",
    "MUTED",
    "PALETTE",
    "SEQUENTIAL",
    "colour",
    "legend_below",
    "literal",
    "marker",
    "new_figure",
    "save_figure",
    "short",
]

PANEL_INCHES = 4.4, 3.2
PRINT_DPI = 200
LONGEST_LABEL = 44


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, shaped as `pyplot.subplots` gives them. `size` is the whole, in inches."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure(size or (PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows), layout="constrained")
    FigureCanvasAgg(figure)
    axes = figure.subplots(rows, columns, **options)
    for panel in figure.axes:
        style_axes(panel)
    return figure, axes


def short(label: str) -> str:
    return literal(textwrap.wrap(label, LONGEST_LABEL)[0] + "…" if len(label) > LONGEST_LABEL else label)


def legend_below(figure: Figure, source: Axes) -> None:
    """In as many columns as fit. The figure grows, so that the panels keep their size."""
    handles, labels = source.get_legend_handles_labels()
    longest = max(len(line) for label in labels for line in label.split("\n"))
    column_inches = 0.7 + 0.072 * longest
    rows = math.ceil(len(labels) / max(1, figure.get_figwidth() // column_inches))
    tallest = max(label.count("\n") + 1 for label in labels)
    figure.set_figheight(figure.get_figheight() + 0.22 * rows * tallest)
    columns = math.ceil(len(labels) / rows)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)


def save_figure(figure: Figure, stem: str | Path) -> list[Path]:
    """Write STEM.png and STEM.pdf, and return their paths. The same figure gives the same bytes."""
    png, pdf = Path(f"{stem}.png"), Path(f"{stem}.pdf")
    png.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(png, dpi=PRINT_DPI)
    figure.savefig(pdf, dpi=PRINT_DPI, metadata={"CreationDate": None})
    return [png, pdf]
