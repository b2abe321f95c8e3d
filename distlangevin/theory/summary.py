"""A forecast as a result: the series and the summary."""

import platform
from collections.abc import Callable
from typing import Any

import numpy as np

import distlangevin
from distlangevin.problem.problem import Problem
from distlangevin.results.folder import FORMAT_VERSION, strict
from distlangevin.results.series import COST_COLUMNS, Columns, column_names
from distlangevin.theory.costs.accuracy import costs_per_decade
from distlangevin.theory.costs.timeline import Timeline
from distlangevin.theory.costs.traffic import Traffic, graph_summary, placement
from distlangevin.theory.costs.wall_time import Machine, wall_time
from distlangevin.theory.figures import entries
from distlangevin.theory.forecast.laws import distances, risk_bound
from distlangevin.theory.forecast.series import Forecast, expand, refuse_unpredictable
from distlangevin.theory.rates.halving import gap_exponent
from distlangevin.theory.rates.predicted import ESTIMATE, consensus_rate
from distlangevin.theory.sampling.accuracy import add_posterior, predicted_posterior
from distlangevin.theory.verdict import conclusions

DENSE_RATE_LIMIT = 1_000


def series_only(problem: Problem, ranks: int) -> tuple[dict[str, Any], Columns]:
    """The series, with only as much of a summary as costs nothing more."""
    refuse_unpredictable(problem)
    expansion = expand(problem)
    forecast, traffic = Forecast(problem, expansion), Traffic(problem, placement(problem, ranks), ranks)
    columns = _columns(problem, forecast, traffic, _network_costs(problem))
    return {"status": "predicted", "exact": not _caveats(problem, expansion.exact)}, columns


def prediction(
    problem: Problem, ranks: int, tolerance: float, machine: Machine | None
) -> tuple[dict[str, Any], Columns]:
    refuse_unpredictable(problem)
    owners, expansion, dim = placement(problem, ranks), expand(problem), problem.objective.dim
    forecast, traffic = Forecast(problem, expansion), Traffic(problem, owners, ranks)
    on_network = _network_costs(problem)
    on_machine = None if machine is None else machine.timeline(problem, owners, traffic)
    columns, floor = _columns(problem, forecast, traffic, on_network), forecast.floor()
    final = {name: column[-1] for name, column in columns.items()}

    def cost(name: str, limit: float) -> dict[str, Any]:
        step = forecast.first_step(name, limit, floor[name])
        if isinstance(step, str):
            return dict.fromkeys(("steps", *COST_COLUMNS, *on_network(0))) | {"reason": step}
        seconds = {"seconds": wall_time(on_machine, step)["total"]} if on_machine else {}
        return {"steps": step, **traffic.counters(step), **on_network(step), **seconds}

    rate, per_step = consensus_rate(problem, expansion, DENSE_RATE_LIMIT), traffic.per_step()
    exponent = gap_exponent(problem, rate, lambda halved: consensus_rate(halved, expansion, DENSE_RATE_LIMIT))
    accounting = conclusions(problem, columns, exponent, doubtful=ESTIMATE in (rate.remark or ""))
    accounting |= entries({"predicted_rate": rate}) | costs_per_decade(rate.value, per_step)
    caveats = _caveats(problem, expansion.exact)
    quality = "Approximate" if caveats else "Exact"
    minimises = expansion.hessians.any() and expansion.signs.min() > 0
    summary = {
        "format_version": FORMAT_VERSION,
        "status": "predicted",
        "message": f"{quality} expectations for {forecast.step:,} steps. Nothing was run.",
        "exact": not caveats,
        "steps": forecast.step,
        "ranks": ranks,
        "dim": dim,
        "graph": graph_summary(problem, owners),
        "notes": [*problem.notes, *caveats, *_remarks(problem, forecast)],
        "final": final,
        "optimum": {"loss": forecast.least, "point": expansion.point},
        "floor": {name: value for name, value in floor.items() if name in columns or name == "reason"},
        "to_tolerance": {"tolerance": tolerance, **cost("consensus_error", tolerance)},
        **({"to_optimum": cost("loss_at_mean", forecast.least + tolerance)} if minimises else {}),
        "risk_bound": risk_bound(problem, forecast),
        "distances": distances(problem, forecast),
        "per_step": per_step,
        "ledger": {"halo": {"messages": final["mpi_messages"], "bytes": final["mpi_bytes"], "collectives": 0}},
        "traffic": traffic.pairs(forecast.step),
        "accounting": accounting,
        **({"estimated_seconds": wall_time(on_machine, forecast.step)} if on_machine else {}),
        "versions": {
            "distlangevin": distlangevin.__version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
        },
    }
    if problem.config.posterior is not None:
        add_posterior(summary, predicted_posterior(problem, forecast.step, final["edge_messages"]))
    return strict(summary), columns


def _network_costs(problem: Problem) -> Callable[[Any], Columns]:
    """A function from steps to the column `network_seconds`, or to no column if there is no [network]."""
    if problem.network is None:
        return lambda steps: {}
    timeline = Timeline.of(problem)
    # Indexing with () turns the array for a single step into a number, and leaves other arrays as they are.
    return lambda steps: {"network_seconds": timeline.seconds(steps)[()]}


def _columns(problem: Problem, forecast: Forecast, traffic: Traffic, on_network: Callable[[Any], Columns]) -> Columns:
    known = forecast.columns | traffic.counters(forecast.columns["step"]) | {"time": forecast.clock()}
    known |= on_network(forecast.columns["step"])
    return {name: known[name] for name in column_names(problem.job.extra_statistics) if name in known}


def _caveats(problem: Problem, quadratic: bool) -> list[str]:
    """The ways in which the prediction is not exact."""
    caveats = []
    if not quadratic:
        caveats.append(
            "The objective is not quadratic: this is its linearisation at the minimum that a descent from the "
            "mean start finds, and holds only near there."
        )
    if getattr(problem.config.objective, "batch", None):
        caveats.append("Mini-batch noise is left out: this is the run with full gradients, whose floor is lower.")
    return caveats


def _remarks(problem: Problem, forecast: Forecast) -> list[str]:
    extras, random = problem.job.extra_statistics, forecast.evolution.random
    unknown = [name for name in extras if name not in (*forecast.columns, "network_seconds")]
    remarks = [f"{name} is not predicted, and a limit on it never holds." for name in unknown]
    if random and "gradient_norm" in extras:
        remarks.append("gradient_norm is a root mean square over runs.")
    if random and forecast.step < problem.config.steps:
        remarks.append("The expectations meet [stop] here; a single run stops sooner or later.")
    return remarks
