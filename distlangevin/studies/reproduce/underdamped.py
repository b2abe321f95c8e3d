"""Underdamped against overdamped Langevin, sampling a Gaussian whose least curvature is beta."""

from typing import TYPE_CHECKING, Any

import numpy as np

from distlangevin.report.style import INK, colour, new_figure
from distlangevin.results.result import Result
from distlangevin.studies.reproduce.decay import SEEDS, TOLERANCE, largest_error
from distlangevin.studies.reproduce.drawing import draw_band, finish
from distlangevin.studies.reproduce.estimates import Estimate, band, decay_rate, mean
from distlangevin.studies.reproduce.losses import curvatures
from distlangevin.studies.reproduce.study import Case, Claim, Findings, PaperStudy, Sample, Samples
from distlangevin.theory.api import predict
from distlangevin.theory.linear.gaussians import distances_between

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONFIG = "underdamped-gaussian"
CURVATURES = curvatures(CONFIG)  # the config's Hessian is diagonal, and rises along it
BETA = float(CURVATURES[0])
UNDER, OVER = "underdamped", "overdamped"
EXACT_RATES = {UNDER: np.sqrt(BETA), OVER: BETA}
DISTANCES = {"w2": ("Wasserstein distance", "$W_2$"), "kl": ("Kullback-Leibler divergence", "KL")}
SMALLEST_FITTED_W2 = 10.0  # This is well above the sampling error of 1,000 particles, which is about 0.25.
FRAMES = {"record.every": 20, "record.states_every": 20}


def _measure(result: Result) -> dict[str, Any]:
    """Distances from the Gaussian with the particles' mean and covariance to the target."""
    assert result.trajectory is not None
    variances = result.config["dynamics"]["sigma"] ** 2 / 2 / CURVATURES
    w2, kl, _ = np.transpose(
        [
            distances_between(x.mean(axis=0)[None], np.cov(x.T)[None], variances[None], np.ones(1))
            for x in result.trajectory["x"].values
        ]
    )
    return {"step": result.columns["step"], "time": result.columns["time"], "w2": w2, "kl": kl}


CASES = {
    UNDER: Case(CONFIG, FRAMES, _measure),
    OVER: Case(CONFIG, FRAMES | {"dynamics.kind": OVER, "steps": 6400}, _measure),
}


def study() -> PaperStudy:
    return PaperStudy(SEEDS, CASES, conclude)


def conclude(samples: Samples) -> Findings:
    rates = {kind: _rate(run, critical=kind == UNDER) for kind, run in samples.items()}
    error = largest_error([*rates.values()], [EXACT_RATES[kind] for kind in rates])
    tables = [table for kind, run in samples.items() for table in _curves(kind, run)]
    clear = {kind: run["w2"].mean(axis=0) > SMALLEST_FITTED_W2 for kind, run in samples.items()}
    misfit = max(np.nanmax(np.abs(t["mean"] / t["exact"] - 1)[clear[t["dynamics"]]]) for t in tables)
    claim = Claim(
        "Underdamped Langevin nears a Gaussian at the rate sqrt(beta), and overdamped at beta",
        f"rates in W2 {rates[UNDER].value:.4f} and {rates[OVER].value:.4f}, for {EXACT_RATES[UNDER]:.4f} and "
        f"{BETA:.4f}; W2 and KL within {misfit:.1%} of exact",
        {
            f"both rates are within {TOLERANCE:.0%} of those": error < TOLERANCE,
            f"W2 and KL are within {TOLERANCE:.0%} of exact while W2 > {SMALLEST_FITTED_W2:g}": misfit < TOLERANCE,
        },
    )
    numbers = {kind: {"measured_rate": rates[kind], "exact_rate": EXACT_RATES[kind]} for kind in rates}
    return Findings([claim], numbers, tables, _draw(tables))


def _rate(run: Sample, critical: bool) -> Estimate:
    """At critical friction the decay is t exp(-r t), and noise hides it before the factor t stops mattering."""
    window = (run["w2"].mean(axis=0) > SMALLEST_FITTED_W2) & (run["time"][0] > 0)
    times = run["time"][0, window]
    return mean(np.array([decay_rate(times, w2 / times if critical else w2) for w2 in run["w2"][:, window]]))


def _curves(kind: str, run: Sample) -> list[dict[str, Any]]:
    """The exact distances of one particle's law are known at some of the steps, and are NaN at the others."""
    exact = predict(CONFIG, set={**CASES[kind].changes, "graph.nodes": 1}).summary["distances"]["curve"]
    known = {name: dict(zip(exact["step"], exact[name], strict=True)) for name in DISTANCES}
    return [
        {"dynamics": kind, "time": run["time"][0], "quantity": name, **band(run[name])}
        | {"exact": np.array([known[name].get(step, np.nan) for step in run["step"][0]])}
        for name in DISTANCES
    ]


def _draw(tables: list[dict[str, Any]]) -> Figure:
    figure, panels = new_figure(1, 2)
    for axes, (name, (title, symbol)) in zip(panels, DISTANCES.items(), strict=True):
        for index, table in enumerate(table for table in tables if table["quantity"] == name):
            measured = {column: values for column, values in table.items() if column != "exact"}
            draw_band(axes, table["time"], measured, colour(index), table["dynamics"])
            axes.plot(table["time"], table["exact"], ".", color=INK, markersize=4, label="exact")
        lowest = min(table["p10"].min() for table in tables if table["quantity"] == name)
        finish(axes, f"{title} to the target", xlabel="time", ylabel=symbol, yscale="log")
        axes.set_ylim(bottom=lowest / 10)  # the exact curve goes on falling below the sampling error
    return figure
