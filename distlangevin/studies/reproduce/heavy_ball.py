"""The heavy ball against gradient flow on a quadratic whose least curvature is beta."""

from typing import TYPE_CHECKING, Any

import numpy as np

from distlangevin.report.style import colour, new_figure
from distlangevin.studies.reproduce.decay import SEEDS, TOLERANCE, decay_case, decay_curve, largest_error
from distlangevin.studies.reproduce.drawing import draw_band, draw_estimates, draw_exact, finish, mark_values
from distlangevin.studies.reproduce.estimates import Estimate, mean
from distlangevin.studies.reproduce.losses import curvatures
from distlangevin.studies.reproduce.study import Claim, Findings, PaperStudy, Samples
from distlangevin.theory import hypocoercivity

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONFIG = "heavy-ball"
BETA = float(curvatures(CONFIG).min())
CRITICAL = hypocoercivity.best_friction(BETA).friction
MULTIPLES = 0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0  # of the critical friction
FLOW = "gradient flow"
SHOWN: dict[str | float, str] = {1.0: "critical friction", FLOW: FLOW, 0.5: "half critical", 2.0: "twice critical"}
SHOWN_TIME = 120.0


def exact_rate(multiple: float) -> float:
    return hypocoercivity.alpha(hypocoercivity.heavy_ball(BETA, multiple * CRITICAL))


CASES = {FLOW: decay_case(CONFIG, {"dynamics.kind": "overdamped"}, BETA)} | {
    multiple: decay_case(CONFIG, {"dynamics.friction": multiple * CRITICAL}, exact_rate(multiple))
    for multiple in MULTIPLES
}


def study() -> PaperStudy:
    return PaperStudy(SEEDS, CASES, conclude)


def conclude(samples: Samples) -> Findings:
    flow, rates = mean(samples[FLOW]["rate"]), {m: mean(samples[m]["rate"]) for m in MULTIPLES}
    error = largest_error([flow, *rates.values()], [BETA, *map(exact_rate, MULTIPLES)])
    claim = Claim(
        "At critical friction the heavy ball has the rate sqrt(beta), and gradient flow beta",
        f"rates {rates[1.0].value:.4f} and {flow.value:.4f}, for {np.sqrt(BETA):.4f} and {BETA:.4f}; "
        f"{len(rates)} frictions within {error:.1%} of exact",
        {
            f"every rate is within {TOLERANCE:.0%} of its formula": error < TOLERANCE,
            "critical friction is the fastest, and beats gradient flow": max(flow, *rates.values()) is rates[1.0],
        },
    )
    numbers = {FLOW: {"measured_rate": flow, "exact_rate": BETA}} | {
        f"friction = {m:g} x critical": {"measured_rate": rate, "exact_rate": exact_rate(m)}
        for m, rate in rates.items()
    }
    tables = [{"run": name} | decay_curve(CASES[key], samples[key], SHOWN_TIME) for key, name in SHOWN.items()]
    return Findings([claim], numbers, tables, _draw(tables, flow, [*rates.values()]))


def _draw(tables: list[dict[str, Any]], flow: Estimate, rates: list[Estimate]) -> Figure:
    figure, (curves, by_friction) = new_figure(1, 2)
    for index, table in enumerate(tables):
        draw_band(curves, table["time"], table, colour(index), table["run"])
    multiples = np.geomspace(0.1, 10, 401)
    draw_exact(by_friction, multiples, [*map(exact_rate, multiples)])
    draw_estimates(by_friction, MULTIPLES, rates, color=colour(0), label="heavy ball")
    by_friction.axhline(flow.value, color=colour(1), label=FLOW, zorder=1)
    title = rf"Heavy ball and gradient flow, $\beta$ = {BETA:g}"
    finish(curves, title, "lower left", xlabel="time", ylabel="variance across starts", yscale="log")
    finish(by_friction, "Rate against friction", ylabel="rate", ylim=(0, None))
    by_friction.set(xlabel=r"friction / $2\sqrt{\beta}$")
    mark_values(by_friction, MULTIPLES)
    return figure
