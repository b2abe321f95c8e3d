"""Descent-ascent on f = x'Py - beta |y|^2 / 2: only y is damped, and yet x converges."""

from typing import TYPE_CHECKING, Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.config.document import read
from distlangevin.report.style import MUTED, colour, new_figure
from distlangevin.studies.reproduce.decay import SEEDS, TOLERANCE, decay_case, decay_curve, largest_error
from distlangevin.studies.reproduce.drawing import draw_band, draw_estimates, draw_exact, finish, mark_values
from distlangevin.studies.reproduce.estimates import Estimate, mean
from distlangevin.studies.reproduce.study import Claim, Findings, PaperStudy, Samples
from distlangevin.theory import hypocoercivity

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONFIG = "descent-ascent"
DAMPINGS = 0.25, 0.5, 1.0, 1.5, 2.0, 4.0, 8.0
SHOWN, SHOWN_TIME = (0.5, 1.5, 8.0), 30.0
P = np.array(read(CONFIG).tables["objective"]["P"])


def _blocks(beta: float) -> tuple[Floats, Floats, Floats]:
    """Q, P and R of the objective x'Qx/2 + x'Py - y'Ry/2."""
    return np.zeros_like(P), P, beta * np.eye(len(P))


def exact_rate(beta: float) -> float:
    return hypocoercivity.alpha(hypocoercivity.descent_ascent(*_blocks(beta)))


def bound(beta: float) -> float:
    return hypocoercivity.descent_ascent_bound(*_blocks(beta))


CASES = {beta: decay_case(CONFIG, {"objective.R": beta * np.eye(len(P))}, exact_rate(beta)) for beta in DAMPINGS}


def study() -> PaperStudy:
    return PaperStudy(SEEDS, CASES, conclude)


def conclude(samples: Samples) -> Findings:
    rates = [mean(samples[beta]["rate"]) for beta in DAMPINGS]
    error = largest_error(rates, [*map(exact_rate, DAMPINGS)])
    margin = min(rate.value / bound(beta) for rate, beta in zip(rates, DAMPINGS, strict=True))
    claim = Claim(
        "Descent-ascent converges with no curvature in x, no slower than its bound",
        f"{len(rates)} dampings: rates within {error:.1%} of exact, and at least {margin:.3f} of the bound",
        {
            f"every rate is within {TOLERANCE:.0%} of the drift's least real eigenvalue": error < TOLERANCE,
            f"none is more than {TOLERANCE:.0%} below the bound": margin > 1 - TOLERANCE,
        },
    )
    numbers = {
        f"beta = {beta:g}": {"measured_rate": rate, "exact_rate": exact_rate(beta), "bound": bound(beta)}
        for beta, rate in zip(DAMPINGS, rates, strict=True)
    }
    tables = [{"beta": beta} | decay_curve(CASES[beta], samples[beta], SHOWN_TIME) for beta in SHOWN]
    return Findings([claim], numbers, tables, _draw(tables, rates))


def _draw(tables: list[dict[str, Any]], rates: list[Estimate]) -> Figure:
    figure, (curves, by_damping) = new_figure(1, 2)
    for index, table in enumerate(tables):
        draw_band(curves, table["time"], table, colour(index), rf"$\beta$ = {table['beta']:g}")
    betas = np.geomspace(0.8 * DAMPINGS[0], 1.25 * DAMPINGS[-1], 400)
    by_damping.plot(betas, [*map(bound, betas)], color=MUTED, alpha=0.45, linewidth=2.2, label="lower bound")
    draw_exact(by_damping, betas, [*map(exact_rate, betas)])
    draw_estimates(by_damping, DAMPINGS, rates, color=colour(0), label="measured")
    finish(curves, r"Descent-ascent on $x'Py - \beta\,|y|^2/2$", "lower left", xlabel="time", yscale="log")
    curves.set(ylabel="variance across starts")
    finish(by_damping, "Rate against damping", xlabel=r"$\beta$", ylabel="rate", ylim=(0, None))
    mark_values(by_damping, DAMPINGS)
    return figure
