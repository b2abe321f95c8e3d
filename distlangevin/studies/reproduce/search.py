"""The choice of b/a: the fewest messages to consensus, subject to a limit on the final loss."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from distlangevin.arrays import Integers
from distlangevin.errors import InputError
from distlangevin.report.style import INK, MUTED, colour, new_figure
from distlangevin.studies.reproduce import kernels
from distlangevin.studies.reproduce.drawing import draw_estimates, finish, mark_values
from distlangevin.studies.reproduce.estimates import Estimate, mean, median, resamples
from distlangevin.studies.reproduce.study import Claim, Findings, PaperStudy, Samples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RATIOS = 0.1, 0.3, 0.5, 1.0, 2.0, 3.0, 10.0, 30.0
LOSS_LIMIT = -110.0  # This is below the second minimum, so only runs that often find the deepest one meet it.
LEAST_SHARE_AGREED = 0.9
MOST_RATIOS, WIDEST_RATIO = 200, 1e6
NO_CHOICE = -1


def study(ratios: Sequence[float] = RATIOS, loss_limit: float = LOSS_LIMIT) -> PaperStudy:
    if not 0 < len(ratios) <= MOST_RATIOS or not all(1 / WIDEST_RATIO <= r <= WIDEST_RATIO for r in ratios):
        raise InputError(
            f"--ratios takes 1 to {MOST_RATIOS} values of b/a, each from {1 / WIDEST_RATIO:g} to {WIDEST_RATIO:g}."
        )
    if not math.isfinite(loss_limit):
        raise InputError("--loss-limit must be a finite number. The minima lie at -146.7, -108.2 and -80.8.")
    cases = {r: kernels.outcome(r) for r in sorted(ratios)}
    return PaperStudy(kernels.SEEDS, cases, partial(conclude, loss_limit=loss_limit))


def assess(samples: Samples, loss_limit: float, seeds: Integers) -> tuple[Any, Integers]:
    """Which cases are within the limits, and the cheapest of those or NO_CHOICE, for each row of seeds."""
    runs = samples.values()
    allowed = np.array(
        [
            (run["final_loss"][seeds].mean(-1) <= loss_limit) & (run["agreed"][seeds].mean(-1) >= LEAST_SHARE_AGREED)
            for run in runs
        ]
    )
    costs = np.array([np.median(run["messages_to_consensus"][seeds], -1) for run in runs])
    return allowed, np.where(allowed.any(axis=0), np.where(allowed, costs, np.inf).argmin(axis=0), NO_CHOICE)


def conclude(samples: Samples, loss_limit: float) -> Findings:
    ratios, runs = list(samples), list(samples.values())
    seeds = len(runs[0]["agreed"])
    allowed, best = assess(samples, loss_limit, np.arange(seeds))
    _, winners = assess(samples, loss_limit, resamples(seeds))
    costs = [median(run["messages_to_consensus"]) for run in runs]
    losses = [mean(run["final_loss"]) for run in runs]
    table: dict[str, Any] = {
        "b_over_a": ratios,
        "share_reaching_consensus": [run["agreed"].mean() for run in runs],
        **_columns("median_messages", costs),
        **_columns("mean_final_loss", losses),
        "within_limits": allowed,
        "share_of_resamples_best": [np.mean(winners == index) for index in range(len(ratios))],
    }
    share_same_choice, found = np.mean(winners == best), bool(best != NO_CHOICE)
    answer = "none of the values tried"
    if found:
        answer = f"b/a = {ratios[best]:g}: {costs[best].value / 1e6:.2f} million messages, f {losses[best]:.0f}"
    claim = Claim(
        f"Some b/a reaches consensus with a mean final f of at most {loss_limit:g}",
        f"cheapest is {answer}; the same choice in {share_same_choice:.0%} of resamples",
        {f"one meets that limit, and agrees in {LEAST_SHARE_AGREED:.0%} of seeds or more": found},
    )
    numbers = {
        "loss_limit": loss_limit,
        "best_ratio": ratios[best] if found else None,
        "median_messages": costs[best] if found else None,
        "mean_final_loss": losses[best] if found else None,
        "share_of_resamples_with_this_choice": share_same_choice,
        "share_of_resamples_with_no_choice": np.mean(winners == NO_CHOICE),
    }
    return Findings([claim], numbers, [table], _draw(table, costs, losses, loss_limit))


def _columns(name: str, estimates: list[Estimate]) -> dict[str, Any]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), np.transpose(estimates), strict=True))


def _draw(table: dict[str, Any], costs: list[Estimate], losses: list[Estimate], limit: float) -> Figure:
    figure, (cost, loss, choice) = new_figure(1, 3, size=(11, 3.2), sharex=True)
    for r, sent, final, allowed in zip(table["b_over_a"], costs, losses, table["within_limits"], strict=True):
        style = {"color": colour(0), "label": "within the limits"}
        if not allowed:
            style = {"color": MUTED, "mfc": "white", "label": "loss too high, or\nconsensus too rare"}
        draw_estimates(cost, [r], [Estimate(*np.divide(sent, 1e6))], **style)
        draw_estimates(loss, [r], [final], **style | {"label": ""})
    loss.axhline(limit, color=INK, linewidth=0.8, linestyle="--", label="limit")
    choice.vlines(table["b_over_a"], 0, table["share_of_resamples_best"], color=colour(0), linewidth=7)
    finish(cost, "Messages to consensus", ylabel="median (millions)", ylim=(0, None))
    finish(loss, "Final loss", ylabel="mean of the unscaled f")
    finish(choice, "How often each is the best choice", ylabel="share of resampled seeds", ylim=(0, 1))
    for axes in figure.axes:
        axes.set(xlabel="b/a")
        mark_values(axes, table["b_over_a"])
    return figure
