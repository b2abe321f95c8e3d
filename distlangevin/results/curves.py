"""One column of a series against another, with a band over trials."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError, nearest
from distlangevin.results.palette import dress, literal
from distlangevin.results.series import Columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 1000
LARGEST_DRAWN = 1e100  # matplotlib's tick arithmetic overflows well before a float does
LOG_SPAN = 100
COSTS = "edge_messages", "halo_states", "mpi_messages", "mpi_bytes"
AXIS_NAMES = {
    "step": "steps",
    "time": "time (sum of step sizes)",
    "loss_at_mean": "loss at the mean particle",
    "mpi_messages": "MPI messages",
    "mpi_bytes": "MPI bytes",
}


def axis_name(column: str) -> str:
    return AXIS_NAMES.get(column, column.replace("_", " "))


def spread(count: int, most: int) -> Integers:
    """Up to `most` evenly spaced indices below `count`, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def thinned(count: int) -> Integers:
    """The rows to draw. They crowd at the start, where a series changes fastest."""
    if count <= MOST_POINTS:
        return np.arange(count)
    early = np.geomspace(1, count - 1, MOST_POINTS // 5).astype(int)
    return np.union1d(early, spread(count, MOST_POINTS - len(early)))


def drawable(values: Floats) -> Floats:
    return np.where(np.abs(values) <= LARGEST_DRAWN, values, np.nan)


def wants_log(values: Floats) -> bool:
    positive = values[values > 0]
    rounding = 1e-12 * positive.max(initial=0)  # a least loss of 0 may come out just below it
    return bool(len(positive) and np.nanmin(values) >= -rounding and positive.max() >= LOG_SPAN * positive.min())


def draw_curves(
    groups: Mapping[str, Sequence[Columns]],
    x: str | None,
    y: str,
    ax: "Axes | None",
    log: bool | None = None,
    **style: Any,
) -> "Axes":
    """A curve for each group of trials, with a legend of the labels that are not empty."""
    runs = [columns for trials in groups.values() for columns in trials]
    x = x or ("mpi_messages" if any(columns["mpi_messages"].any() for columns in runs) else "step")
    _check_columns(runs, x, y)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
        dress(ax)
    for label, trials in groups.items():
        draw_trials(ax, trials, x, y, label=literal(label), **style)
    finish_axes(ax, x, y, log)
    if any(groups):
        ax.legend(frameon=False)
    return ax


def draw_trials(ax: "Axes", trials: Sequence[Columns], x: str, y: str, **style: Any) -> None:
    """The mean of the trials, in a band from the lowest to the highest, over the steps that all recorded."""
    shared = reduce(np.intersect1d, (columns["step"] for columns in trials))
    steps = shared[thinned(len(shared))]
    across, up = (
        drawable(np.array([columns[name][np.searchsorted(columns["step"], steps)] for columns in trials]))
        for name in (x, y)
    )
    lone_point: dict[str, Any] = {"marker": "o"} if np.isfinite(up).all(axis=0).sum() == 1 else {}
    (line,) = ax.plot(across.mean(axis=0), up.mean(axis=0), **lone_point | style)
    if len(trials) == 1:
        return
    shade = line.get_color()
    ax.fill_between(across.mean(axis=0), up.min(axis=0), up.max(axis=0), linewidth=0, color=shade, alpha=0.2)
    # A mean over only the trials that ran longer would be biased, so these go on alone.
    for columns in trials:
        rest = np.flatnonzero(columns["step"] >= shared.max(initial=0))
        if len(rest) > 1:
            rows = rest[thinned(len(rest))]
            ax.plot(columns[x][rows], drawable(columns[y][rows]), linewidth=0.8, color=shade, alpha=0.5)


def finish_axes(ax: "Axes", x: str, y: str, log: bool | None = None) -> None:
    from matplotlib.ticker import EngFormatter, MaxNLocator

    if log is None:
        drawn = np.concatenate([np.asarray(line.get_ydata(), float) for line in ax.lines])
        log = wants_log(drawn) or None
    if log:
        ax.set_yscale("log", nonpositive="mask")
    elif log is not None:
        ax.set_yscale("linear")
    if (x == "step" or x in COSTS) and ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    elif x == "time" and ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.set(xlabel=axis_name(x), ylabel=axis_name(y))


def _check_columns(runs: Sequence[Columns], x: str, y: str) -> None:
    for columns in runs:
        for name in (x, y):
            if name not in columns:
                raise InputError(f"The series has no column {name!r}. {nearest(name, columns)}")
    if x in COSTS[1:] and not any(columns[x].any() for columns in runs):
        raise InputError(
            f"{x} is 0 throughout, as nothing crossed between ranks. "
            'Run on several, such as with ranks=4, or plot against x="edge_messages".'
        )
