"""Figure 3: does a higher b/a bring the particles together sooner, and where?"""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.report.style import INK, MUTED, colour, new_figure
from distlangevin.studies.reproduce import kernels
from distlangevin.studies.reproduce.drawing import draw_band, finish
from distlangevin.studies.reproduce.estimates import band, mean, median, ratio
from distlangevin.studies.reproduce.kernels import CONSENSUS_DIAMETER, MINIMA, PAPER_RATIOS, label
from distlangevin.studies.reproduce.study import Claim, Findings, PaperStudy, Sample, Samples, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def study() -> PaperStudy:
    outcomes = {r: kernels.outcome(r) for r in PAPER_RATIOS}
    return PaperStudy(kernels.SEEDS, outcomes | {("paths", r): kernels.paths(r) for r in PAPER_RATIOS}, conclude)


def conclude(samples: Samples) -> Findings:
    runs = [samples[r] for r in PAPER_RATIOS]
    numbers = {
        label(r): {
            "share_reaching_consensus": run["agreed"].mean(),
            "median_steps": median(run["steps_to_consensus"]),
            "median_share_of_pairs_linked": median(run["linked"]),
            "median_final_loss": median(run["final_loss"]),
            "mean_final_loss": mean(run["final_loss"]),
            "share_at_each_minimum": run["by_minimum"].mean(axis=0),
        }
        for r, run in zip(PAPER_RATIOS, runs, strict=True)
    }
    tables = [
        {"b_over_a": r, "step": run["step"][0], "share_agreed": _share_agreed(run)}
        | {"quantity": "diameter", **band(run["diameter"])}
        for r, run in zip(PAPER_RATIOS, runs, strict=True)
    ]
    return Findings([judge(runs)], numbers, tables, _draw(samples, tables))


def judge(runs: list[Sample]) -> Claim:
    """The runs come in order of b/a."""
    steps, losses = ([run[name] for run in runs] for name in ("steps_to_consensus", "final_loss"))
    times = ", ".join(map(_median_steps_text, runs))
    return Claim(
        "A higher b/a reaches consensus sooner, and loses nothing by it",
        f"b/a = 0.1, 1, 10: median steps {times}; mean final f {', '.join(f'{f.mean():.0f}' for f in losses)}",
        {
            "the median steps to consensus fall with each rise of b/a": all(
                ratio(higher, lower, np.median).high < 1 for lower, higher in pairwise(steps)
            ),
            "the mean final loss grows with neither rise": all(
                mean(higher - lower).low <= 0 for lower, higher in pairwise(losses)
            ),
        },
    )


def _median_steps_text(run: Sample) -> str:
    """Unless most seeds reach consensus, the median is only a lower limit."""
    steps = f"{np.median(run['steps_to_consensus']):.0f}"
    return steps if run["agreed"].mean() > 0.5 else f">{steps}"


def _share_agreed(run: Sample) -> Floats:
    return (run["agreed"][:, None] & (run["steps_to_consensus"][:, None] <= run["step"])).mean(axis=0)


def _draw(samples: Samples, tables: Sequence[Table]) -> Figure:
    figure, (top, (diameters, shares, ends)) = new_figure(2, 3, size=(11, 6.2))
    for index, (r, table) in enumerate(zip(PAPER_RATIOS, tables, strict=True)):
        _draw_paths(top[index], samples["paths", r], colour(index))
        finish(top[index], f"{label(r)}, seed 0", "lower right" if index == 2 else None)
        draw_band(diameters, table["step"], table, colour(index), label(r), "median")
        shares.plot(table["step"], table["share_agreed"], color=colour(index), linewidth=2, label=label(r))
        share = samples[r]["by_minimum"].mean(axis=0)
        ends.bar(np.arange(len(MINIMA)) + 0.27 * (index - 1), share, 0.25, color=colour(index))
    diameters.axhline(CONSENSUS_DIAMETER, color=MUTED, linewidth=0.8)
    finish(diameters, "Diameter, and the limit for consensus", None, xlabel="step", ylabel="diameter", yscale="log")
    finish(shares, "Seeds at consensus", "center right", xlabel="step", ylabel="share of seeds")
    ends.set_xticks(range(len(MINIMA)), [f"$f = {height:.0f}$" for height in kernels.MINIMUM_VALUES])
    ends.grid(False, axis="x")
    finish(ends, "Where the particles end", xlabel="nearest minimum", ylabel="share of particles")
    return figure


def _draw_paths(axes: Axes, paths: Sample, shade: str) -> None:
    axes.plot(paths["step"][0], paths["x"][0], color=shade, linewidth=0.6, alpha=0.6)
    for x in MINIMA[:, 0]:
        axes.axhline(x, color=INK, linewidth=0.8, linestyle="--", label="minima")
    for x in kernels.SADDLES_X:
        axes.axhline(x, color=MUTED, linewidth=0.8, linestyle=":", label="saddles")
    axes.grid(False)
    axes.set(xlabel="step", ylabel="x of each particle", ylim=(-1.6, 1.1))
