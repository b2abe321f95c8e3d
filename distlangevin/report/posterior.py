"""What each particle sampled, and how its law approaches the posterior."""

from math import ceil

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.report.panel import WIDE, LeftOut, Panel
from distlangevin.report.style import INK, MUTED, colour, legend_below, new_figure
from distlangevin.results.curves import evenly_spaced
from distlangevin.results.result import Result

MOST_COORDINATES, MOST_PARTICLES, COLUMNS = 12, 30, 4
REACH = 3.5  # standard deviations
ROW_INCHES = 1.7
FLOOR = 1e-4  # errors below this are drawn at it
REFERENCES = {"exact": "exact posterior", "laplace": "Laplace approximation"}


def marginals(result: Result) -> Panel:
    from matplotlib.ticker import MaxNLocator

    summary = result.summary["posterior"]
    try:
        moments = result.posterior
    except OSError:
        raise LeftOut("posterior.npz is gone") from None
    assert moments is not None
    reference = summary["reference"]
    particles, dim = moments["mean"].shape
    shown, drawn = evenly_spaced(dim, MOST_COORDINATES), evenly_spaced(particles, MOST_PARTICLES)
    rows, columns = ceil(len(shown) / COLUMNS), min(len(shown), COLUMNS)
    figure, _ = new_figure(rows, columns, size=(WIDE[0], ROW_INCHES * max(rows, 1.5)))
    panels = figure.axes
    for ax, coordinate in zip(panels, shown, strict=False):
        mean, sd = reference["mean"][coordinate], reference["sd"][coordinate]
        means, sds = moments["mean"][drawn, coordinate], moments["sd"][drawn, coordinate]
        x = np.linspace(min(mean - REACH * sd, min(means - 2 * sds)), max(mean + REACH * sd, max(means + 2 * sds)), 400)
        ax.fill_between(x, _density(x, mean, sd), color=MUTED, alpha=0.3, lw=0, label=REFERENCES[reference["kind"]])
        lines = ax.plot(x, _density(x[:, None], means, np.maximum(sds, sd / 10)), color=colour(0), lw=0.8, alpha=0.7)
        lines[0].set_label("a particle")
        is_intercept = result.config["objective"]["kind"] != "softmax" and result.config["objective"]["intercept"]
        ax.set(xlabel="intercept" if is_intercept and coordinate == dim - 1 else f"x[{coordinate}]", yticks=[])
        ax.set_ylim(bottom=0)
        ax.xaxis.set_major_locator(MaxNLocator(4))
    for ax in panels[len(shown) :]:
        ax.remove()
    legend_below(figure, panels[0])
    caption = "Each line is the normal density with one particle's mean and standard deviation after warm-up."
    if len(shown) < dim or len(drawn) < particles:
        caption += f" Shown: {len(shown)} of {dim:,} coordinates, and {len(drawn)} of {particles:,} particles."
    return Panel(figure, caption)


def distance(result: Result) -> Panel:
    summary = result.summary["posterior"]
    if summary["distance"] is None:
        raise LeftOut(summary["bias_reason"])
    curve = {name: np.array(values, float) for name, values in summary["distance"].items()}
    cost, label = ("edge_messages", "edge messages") if curve["edge_messages"].any() else ("step", "steps")
    later = curve["step"] > 0
    if not later.any():
        raise LeftOut("no step was made")
    figure, (left, right) = new_figure(1, 2, size=WIDE)
    x = curve[cost][later]
    for number, (name, title) in enumerate({"mean_error": "mean", "sd_error": "standard deviation"}.items()):
        left.loglog(x, np.maximum(curve[name][later], FLOOR), "o-", markersize=3, color=colour(number), label=title)
    left.axhline(result.config["posterior"]["tolerance"], color=INK, lw=0.8, ls=":", label="tolerance")
    left.set(xlabel=label, ylabel="error / posterior sd")
    right.loglog(x, curve["w2"][later], "o-", markersize=3, color=INK)
    right.set(xlabel=label, ylabel="Wasserstein distance")
    legend_below(figure, left)
    quality = f"It is computed {summary['label']}." if "label" in summary else "It is exact."
    caption = (
        "From the law of the farthest particle to the posterior. Where a curve levels off is the bias that the "
        f"coupling and the step leave. Errors below {FLOOR:g} are drawn there. {quality}"
    )
    return Panel(figure, caption)


def _density(x: Floats, mean: Floats | float, sd: Floats | float) -> Floats:
    return np.asarray(np.exp(-(((x - mean) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi)))
