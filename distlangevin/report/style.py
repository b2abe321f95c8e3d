"""One look for all figures. Nothing here touches pyplot or matplotlib's global settings."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from distlangevin.results.palette import INK, MUTED, PALETTE, SEQUENTIAL, colour, dress, literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["INK", "MUTED", "PALETTE", "SEQUENTIAL", "colour", "literal", "new_figure", "save_figure"]

PANEL_INCHES = 4.4, 3.2
PRINT_DPI = 200


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] | None = None, **options: Any
) -> tuple["Figure", Any]:
    """A figure and its axes, shaped as `pyplot.subplots` gives them. `size` is the whole, in inches."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure(size or (PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows), layout="constrained")
    FigureCanvasAgg(figure)
    axes = figure.subplots(rows, columns, **options)
    for panel in figure.axes:
        dress(panel)
    return figure, axes


def save_figure(figure: "Figure", stem: str | Path) -> list[Path]:
    """Write STEM.png and STEM.pdf, and return their paths. The same figure gives the same bytes."""
    png, pdf = Path(f"{stem}.png"), Path(f"{stem}.pdf")
    png.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(png, dpi=PRINT_DPI)
    figure.savefig(pdf, dpi=PRINT_DPI, metadata={"CreationDate": None})
    return [png, pdf]
