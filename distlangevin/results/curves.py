"""One column of a series against another, with a band over trials."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError, nearest
from distlangevin.results.palette import literal, style_axes
from distlangevin.results.series import Columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 1000
LARGEST_DRAWN = 1e100  # matplotlib's tick arithmetic overflows well before a float does
LOG_SPAN = 100
SETTLED_SHARE = 0.1  # of a curve's whole fall that is still to come once it has settled
SQUEEZED_SHARE = 0.05  # of an axis: what happens within it cannot be read
METHOD_COSTS = "rounds", "edge_bytes", "gradients", "network_seconds"  # the same on any number of ranks
TRAFFIC_COSTS = "halo_states", "mpi_messages", "mpi_bytes"  # 0 on one rank
COSTS = *METHOD_COSTS, "edge_messages", *TRAFFIC_COSTS
AXIS_NAMES = {
    "step": "steps",
    "time": "time (sum of step sizes)",
    "loss_at_mean": "loss at the mean particle",
    "distance": "squared distance to the optimum",
    "edge_bytes": "bytes sent",
    "gradients": "gradients per particle",
    "network_seconds": "seconds on the network",
    "mpi_messages": "MPI messages",
    "mpi_bytes": "MPI bytes",
}


def axis_name(column: str) -> str:
    return AXIS_NAMES.get(column, column.replace("_", " "))


def evenly_spaced(count: int, most: int) -> Integers:
    """Up to `most` evenly spaced indices below `count`, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def thinned(count: int) -> Integers:
    """The rows to draw. They crowd at the start, where a series changes fastest."""
    if count <= MOST_POINTS:
        return np.arange(count)
    early = np.geomspace(1, count - 1, MOST_POINTS // 5).astype(int)
    return np.union1d(early, evenly_spaced(count, MOST_POINTS - len(early)))


def drawable(values: Floats) -> Floats:
    return np.where(np.abs(values) <= LARGEST_DRAWN, values, np.nan)


def wants_log(values: Floats) -> bool:
    positive = values[values > 0]
    rounding = 1e-12 * positive.max(initial=0)  # A least loss of 0 may come out slightly negative.
    return bool(len(positive) and np.nanmin(values) >= -rounding and positive.max() >= LOG_SPAN * positive.min())


def draw_curves(
    groups: Mapping[str, Sequence[Columns]],
    x: str | None,
    y: str | None,
    ax: Axes | None,
    log: bool | None = None,
    log_x: bool | None = None,
    **style: Any,
) -> Axes:
    """A curve for each group of trials, with a legend of the labels that are not empty."""
    runs = [columns for trials in groups.values() for columns in trials]
    x, y = x or _leading_cost(runs), y or _leading_error(runs)
    _check_columns(runs, x, y)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
        style_axes(ax)
    for label, trials in groups.items():
        draw_trials(ax, trials, x, y, label=literal(label), **style)
    finish_axes(ax, x, y, log, log_x)
    if any(groups):
        ax.legend(frameon=False)
    return ax


def is_plottable_cost(runs: Sequence[Columns], cost: str) -> bool:
    """Whether a cost can be an axis. A result of an earlier version may lack it, in all its rows or the first."""
    recorded = all(cost in columns and np.isfinite(columns[cost]).all() for columns in runs)
    return recorded and any(columns[cost].any() for columns in runs)


def _leading_cost(runs: Sequence[Columns]) -> str:
    for name in ("mpi_messages", "rounds"):
        if is_plottable_cost(runs, name):
            return name
    return "step"


def _leading_error(runs: Sequence[Columns]) -> str:
    if not any(columns["loss"].any() for columns in runs):  # there is no objective
        return "consensus_error"
    return "suboptimality" if all("suboptimality" in columns for columns in runs) else "loss"


def draw_trials(ax: Axes, trials: Sequence[Columns], x: str, y: str, **style: Any) -> None:
    """The mean of the trials, in a band from the lowest to the highest, over the steps that all recorded."""
    shared = reduce(np.intersect1d, (columns["step"] for columns in trials))
    steps = shared[thinned(len(shared))]
    x_values, y_values = (
        drawable(np.array([columns[name][np.searchsorted(columns["step"], steps)] for columns in trials]))
        for name in (x, y)
    )
    lone_point: dict[str, Any] = {"marker": "o"} if np.isfinite(y_values).all(axis=0).sum() == 1 else {}
    (line,) = ax.plot(x_values.mean(axis=0), y_values.mean(axis=0), **lone_point | style)
    if len(trials) == 1:
        return
    shade = line.get_color()
    ax.fill_between(
        x_values.mean(axis=0), y_values.min(axis=0), y_values.max(axis=0), linewidth=0, color=shade, alpha=0.2
    )
    # A mean over only the trials that ran longer would be biased, so these go on alone.
    for columns in trials:
        rest = np.flatnonzero(columns["step"] >= shared.max(initial=0))
        if len(rest) > 1:
            rows = rest[thinned(len(rest))]
            ax.plot(columns[x][rows], drawable(columns[y][rows]), linewidth=0.8, color=shade, alpha=0.5)


def drawn_values(ax: Axes) -> Floats:
    return np.concatenate([np.asarray(line.get_ydata(), float) for line in ax.lines])


def settling_points(ax: Axes) -> list[float]:
    """For each curve, the x by which it has made nearly all of its change, as the y axis shows it."""
    points = []
    for line in ax.lines:
        x, y = (np.asarray(data, float) for data in line.get_data())
        if len(x) < 3 or x[0] != 0:  # Skip the tails of trials that ran longer than the others.
            continue
        if ax.get_yscale() == "log":
            y = np.log(np.where(y > 0, y, np.nan))
        x, y = x[np.isfinite(y)], y[np.isfinite(y)]
        if len(y) and np.ptp(y) > 0:
            final = np.median(y[x >= 0.9 * x[-1]])
            near = np.abs(y - final) <= max(SETTLED_SHARE * np.ptp(y), np.abs(y - final).min())
            points.append(float(x[near.argmax()]))
    return points


def is_squeezed(ax: Axes) -> bool:
    """Whether a linear x axis would press most curves, or the whole of one, against its left edge."""
    points, narrow = settling_points(ax), SQUEEZED_SHARE * ax.get_xlim()[1]
    ends = [x[-1] for line in ax.lines if len(x := np.asarray(line.get_xdata(), float))]
    return bool(points) and (0 < float(np.median(points)) < narrow or any(0 < end < narrow / 2 for end in ends))


def finish_axes(ax: Axes, x: str, y: str, log: bool | None = None, log_x: bool | None = None) -> None:
    """`log` and `log_x` choose the scales. None leaves a scale as it is, unless the curves call for a logarithm."""
    from matplotlib.ticker import EngFormatter, MaxNLocator

    if log or (log is None and wants_log(drawn_values(ax))):
        ax.set_yscale("log", nonpositive="mask")
    elif log is not None and ax.get_yscale() != "linear":
        ax.set_yscale("linear")
    grows = x in ("step", "time", *COSTS)
    if log_x or (log_x is None and grows and ax.get_xscale() == "linear" and is_squeezed(ax)):
        _use_log_x(ax)
    elif log_x is not None and ax.get_xscale() != "linear":
        ax.set_xscale("linear")
    if grows and ax.get_xscale() == "linear":
        is_count = x not in ("time", "gradients", "network_seconds")
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=is_count))
        if ax.get_xlim()[1] >= 1000:
            ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set(xlabel=axis_name(x), ylabel=axis_name(y))


def _use_log_x(ax: Axes) -> None:
    """The start, at a cost of 0, drops out of view, and so no longer stretches the y axis."""
    bands = [path.vertices for band in ax.collections for path in band.get_paths()]
    points = np.concatenate([*(np.asarray(line.get_xydata()) for line in ax.lines), *bands])
    ax.set_xscale("log", nonpositive="mask")
    ax.ignore_existing_data_limits = True
    ax.update_datalim(points[points[:, 0] > 0])
    ax.set_autoscalex_on(True)
    ax.autoscale_view()


def _check_columns(runs: Sequence[Columns], x: str, y: str) -> None:
    for columns in runs:
        for name in (x, y):
            if name not in columns:
                raise InputError(f"The series has no column {name!r}. {nearest(name, columns)}")
    if x in TRAFFIC_COSTS and not any(columns[x].any() for columns in runs):
        raise InputError(
            f"{x} is 0 throughout, as nothing crossed between ranks. "
            'Run on several, such as with ranks=4, or plot against x="edge_bytes".'
        )
