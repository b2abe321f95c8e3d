"""Figure 4: does a higher b/a cost fewer messages? That depends on when the counting stops."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.report.style import INK, MUTED, colour, new_figure
from distlangevin.studies.reproduce import kernels
from distlangevin.studies.reproduce.drawing import draw_band, draw_estimates, finish
from distlangevin.studies.reproduce.estimates import band, median, ratio
from distlangevin.studies.reproduce.kernels import PAPER_RATIOS, label
from distlangevin.studies.reproduce.study import Claim, Findings, PaperStudy, Samples, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MILLION = 1e6


def study() -> PaperStudy:
    return PaperStudy(kernels.SEEDS, {r: kernels.outcome(r) for r in PAPER_RATIOS}, conclude)


def conclude(samples: Samples) -> Findings:
    counts = {
        "over the whole run": [samples[r]["messages"][:, -1] for r in PAPER_RATIOS],
        "until consensus": [samples[r]["messages_to_consensus"] for r in PAPER_RATIOS],
    }
    numbers = {
        way: {
            "median_messages": dict(zip(map(label, PAPER_RATIOS), map(median, sent), strict=True)),
            "share_of_seeds_lower_at_each_rise": [np.mean(higher < lower) for lower, higher in pairwise(sent)],
        }
        for way, sent in counts.items()
    }
    tables = [
        {"b_over_a": r, "step": run["step"][0], "quantity": "edge_messages", **band(run["messages"])}
        for r, run in samples.items()
    ]
    claims = [judge(way, sent) for way, sent in counts.items()]
    return Findings(claims, numbers, tables, _draw(samples, tables))


def judge(way: str, sent: list[Floats]) -> Claim:
    """`sent` has the count of each seed, for each b/a in rising order."""
    medians = ", ".join(f"{np.median(counts) / MILLION:.2f}" for counts in sent)
    _, at_1, at_10 = sent
    return Claim(
        f"A higher b/a costs fewer messages {way}",
        f"b/a = 0.1, 1, 10: median {medians} million; "
        f"lower at 10 than at 1 in {np.sum(at_10 < at_1)} of {len(at_1)} seeds",
        {
            f"the median falls from b/a = {low:g} to {high:g}": ratio(higher, lower, np.median).high < 1
            for (low, high), (lower, higher) in zip(pairwise(PAPER_RATIOS), pairwise(sent), strict=True)
        },
    )


def _draw(samples: Samples, tables: Sequence[Table]) -> Figure:
    figure, (whole, until) = new_figure(1, 2, sharey=True)
    for index, ((r, run), table) in enumerate(zip(samples.items(), tables, strict=True)):
        draw_band(whole, table["step"], band(run["messages"] / MILLION), colour(index), label(r), "median")
        sent, agreed = run["messages_to_consensus"] / MILLION, run["agreed"]
        x = index + np.linspace(-0.25, 0.25, len(sent))
        until.scatter(x[agreed], sent[agreed], 10, colour(index), alpha=0.7, linewidths=0)
        until.scatter(x[~agreed], sent[~agreed], 12, "none", marker="^", edgecolors=colour(index), linewidths=0.6)
        draw_estimates(until, [index], [median(sent)], color=INK, label="median", zorder=3)
    until.scatter([], [], 12, "none", marker="^", edgecolors=MUTED, label="no consensus")
    until.set_xticks(range(len(samples)), [f"{r:g}" for r in samples])
    until.grid(False, axis="x")
    finish(whole, "Counted over the whole run", xlabel="step", ylabel="edge messages (millions)")
    finish(until, "Counted until consensus, seed by seed", "upper center", xlabel="b/a")
    return figure
