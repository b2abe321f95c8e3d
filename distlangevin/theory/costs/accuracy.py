"""What accuracy costs: as a series shows it, and as a rate implies it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distlangevin.problem.problem import Problem
from distlangevin.results.series import COST_COLUMNS, Columns

PER_DECADE = {
    "messages_per_decade": "mpi_messages",
    "bytes_per_decade": "mpi_bytes",
    "edge_messages_per_decade": "edge_messages",
}
MOST_TENFOLD_FALLS = 30  # the errors are squares, so below this there is only rounding


def costs_per_decade(rate: float | None, per_step: Mapping[str, float]) -> dict[str, float | None]:
    """The cost of a tenfold fall in sqrt(consensus_error), from that of a step."""
    if not rate:
        return dict.fromkeys(PER_DECADE)
    return {name: float(per_step[column] * np.log(10) / rate) for name, column in PER_DECADE.items()}


def leading_error(problem: Problem, series: Columns) -> str:
    """The column that best tells how far the run is from its goal."""
    if problem.has_objective:
        for name in ("suboptimality", "distance"):
            # A run may start at the optimum, or have been resumed from a version that did not record this column.
            if name in series and len(series[name]) and series[name][0] > 0:
                return name
    return "consensus_error"


def tenfold_costs(series: Columns, error: str) -> list[dict[str, Any]]:
    """For each power of ten below the error's first value, the first recorded step that is within it."""
    errors = series[error]
    if not (len(errors) and 0 < errors[0] < np.inf):
        return []
    least_so_far = np.fmin.accumulate(errors)
    names = ["step", *(name for name in dict.fromkeys([*COST_COLUMNS, "network_seconds"]) if name in series)]
    highest, rows = int(np.ceil(np.log10(errors[0]))) - 1, []
    for power in range(highest, highest - MOST_TENFOLD_FALLS, -1):
        tolerance = float(f"1e{power}")
        if not least_so_far[-1] <= tolerance:
            break
        row = int(np.argmax(least_so_far <= tolerance))
        rows.append({"tolerance": tolerance} | {name: series[name][row].item() for name in names})
    return rows
