"""What theory says that each run of a sweep should have cost."""

from typing import Any, get_args

from distlangevin.config.document import Document
from distlangevin.errors import InputError
from distlangevin.report.runs import REACHED
from distlangevin.studies.grid import Grid
from distlangevin.studies.sweep_result import Sweep
from distlangevin.studies.sweep_section import Cost


def add_predictions(sweep: Sweep, grid: Grid) -> None:
    """Add a `predicted_` column for each cost. It is empty where nothing is predicted to meet [stop]."""
    known: dict[tuple[int, float | None], dict[str, Any]] = {}
    for run, row in zip(grid.runs, sweep.rows, strict=True):
        graph = run.point, row["lambda2"]  # the trials of a point differ in theory only if their graphs do
        if row["status"] in REACHED and graph not in known:
            known[graph] = _predicted_end(grid.document.changed(run.changes), row["ranks"])
        costs = [cost for cost in get_args(Cost) if cost in row]
        row |= {f"predicted_{cost}": known.get(graph, {}).get(cost) for cost in costs}


def _predicted_end(document: Document, ranks: int) -> dict[str, Any]:
    from distlangevin.theory.api import predict_series

    try:
        forecast = predict_series(document, ranks)
    except InputError:  # theory does not cover every run
        return {}
    final = {name: column[-1].item() for name, column in forecast.columns.items()}
    met = (final.get(name) is not None and final[name] <= limit for name, limit in forecast.config["stop"].items())
    return final if all(met) else {}
