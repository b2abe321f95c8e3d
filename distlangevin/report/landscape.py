"""Particles in the plane, over the objective's contours."""

import math
import time
from typing import TYPE_CHECKING

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.objectives.objective import Objective
from distlangevin.report.panel import HALF, LeftOut, Panel
from distlangevin.report.rebuilt import Rebuilt
from distlangevin.report.style import colour, new_figure
from distlangevin.results.curves import evenly_spaced

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PATHS, MOST_FRAMES, MOST_DOTS = 24, 400, 3_000
FINE_SIDE, COARSE_SIDE = 120, 12
PATIENCE = 1.5  # seconds for the contours of an objective that differs between particles
FARTHEST = 1e6  # Positions this many times farther out than the start are not drawn, as they would hide all else.


def landscape(run: Rebuilt) -> Panel:
    paths, remarks = _paths(run), []
    try:
        ends = run.final_positions(evenly_spaced(run.nodes, MOST_DOTS))
    except LeftOut:
        if not paths.size:
            raise
        ends = paths[-1]
    reach = FARTHEST * (1 + np.abs(paths[:1]).max(initial=0))
    paths, ends = (np.where(np.abs(points) <= reach, points, np.nan) for points in (paths, ends))
    seen = np.concatenate([paths.reshape(-1, 2), ends])
    if not len(seen := seen[np.isfinite(seen).all(axis=1)]):
        raise LeftOut("the particles have flown out of range")
    figure, ax = new_figure(size=HALF)
    objective = None
    try:
        objective = run.objective if run.config["objective"]["kind"] != "zero" else None
    except LeftOut as reason:
        remarks += [f"There are no contours: {reason}."]
    low, high = _frame(np.vstack([seen, objective.start]) if objective and objective.start else seen)
    if objective is not None:
        remarks += [_contours(ax, objective, run.nodes, low, high)]
    if paths.size:
        ax.plot(paths[..., 0], paths[..., 1], color=colour(0), linewidth=0.8, alpha=0.7)
        ax.scatter(*paths[0].T, s=16, color="white", edgecolors=colour(0), zorder=3, label="start")
    ax.scatter(*ends.T, s=np.clip(4000 / len(ends), 3, 20), color=colour(1), linewidths=0, zorder=4, label="last")
    ax.set(xlabel="$x_0$", ylabel="$x_1$", xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.grid(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False, fontsize=9)
    share = "all" if len(ends) == run.nodes else f"{len(ends):,} of"
    caption = f"The last positions of {share} {run.nodes:,} particles"
    caption += f", and the paths of {paths.shape[1]}." if paths.size else ". Setting record.states_every adds paths."
    if np.isnan(ends).any():
        remarks += ["Positions that flew out of range are not shown."]
    return Panel(figure, " ".join([caption, *remarks]))


def _paths(run: Rebuilt) -> Floats:
    """(frame, particle, 2), read a frame at a time, as the whole may not fit in memory."""
    trajectory = run.result.trajectory
    if trajectory is None or not trajectory.sizes["step"]:
        return np.zeros((0, 0, 2))
    every, x = math.ceil(run.nodes / MOST_PATHS), trajectory["x"].variable
    return np.array([x[frame, ::every].to_numpy() for frame in evenly_spaced(len(x), MOST_FRAMES)], float)


def _frame(points: Floats) -> tuple[Floats, Floats]:
    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.maximum(0.05 * (high - low), 0.5 - (high - low) / 2)
    return low - margin, high + margin


def _contours(ax: Axes, objective: Objective, nodes: int, low: Floats, high: Floats) -> str:
    def mean_value(point: Floats) -> float:
        return float(objective.values(np.tile(point, (nodes, 1))).mean())

    side = FINE_SIDE
    if not objective.shared:
        mean_value(low)  # compiles
        began = time.perf_counter()
        mean_value(low)
        side = min(FINE_SIDE // 2, int((PATIENCE / (time.perf_counter() - began)) ** 0.5))
        if side < COARSE_SIDE:
            return "There are no contours: the objective is too costly to evaluate over a grid."
    grid = np.stack(np.meshgrid(*np.linspace(low, high, side).T), axis=-1)
    points = grid.reshape(-1, 2)
    if objective.shared:
        heights = objective.shard(np.zeros(len(points), int)).values(points)
    else:
        heights = np.array([mean_value(point) for point in points])
    finite = heights[np.isfinite(heights)]
    # Levels that enclose set shares of the area show the wells, however steep the walls around them.
    levels = np.unique(np.quantile(finite, np.linspace(0, 1, 16) ** 2)) if len(finite) else finite
    if len(levels) < 3:
        return "The objective is flat here."
    shades = [str(shade) for shade in np.linspace(0.62, 1, len(levels) - 1)]
    surface = grid[..., 0], grid[..., 1], np.ma.masked_invalid(heights.reshape(side, side))
    ax.contourf(*surface, levels, colors=shades)
    ax.contour(*surface, levels, colors="white", linewidths=0.4, linestyles="solid")
    return "The darker the shade, the lower the objective."
