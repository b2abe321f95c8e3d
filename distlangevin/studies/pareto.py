"""Each point's error against its cost so far, and the Pareto front of those curves."""

from dataclasses import dataclass, replace

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.report.runs import Row
from distlangevin.studies.sweep_result import Sweep


@dataclass(frozen=True)
class Curve:
    name: str
    row: Row
    costs: Floats
    errors: Floats
    on_front: bool = False  # no other run reaches its least error for less


def error_name(sweep: Sweep) -> str:
    optimum = sweep.section.optimum
    return sweep.section.error + (f" {'+' if optimum < 0 else '-'} {abs(optimum):g}" if optimum else "")


def curves_of(sweep: Sweep) -> list[Curve]:
    """The first trial of each point that ran to its end."""
    curves = []
    for place, row in enumerate(sweep.rows):
        if row["trial"] == 0 and row["status"] not in ("refused", "diverged", "interrupted"):
            result, column = sweep.result_at(place), sweep.section.error
            for name in (column, sweep.cost):
                if name not in result.columns:
                    raise InputError(f"The pareto figure needs {name}, which {result.folder} does not record.")
            # How far a run overshoots its tolerance is luck, and must not put it on the front.
            errors = result.columns[column].clip(result.config.get("stop", {}).get(column, -np.inf))
            costs = result.columns[sweep.cost].astype(float)
            curves.append(Curve(sweep.name_of(row), row, costs, errors - sweep.section.optimum))
    best = set(zip(*front(curves), strict=True))
    return [replace(c, on_front=(c.costs[c.errors.argmin()], c.errors.min()) in best) for c in curves]


def front(curves: list[Curve]) -> tuple[Floats, Floats]:
    """The recorded steps that no other beats in both cost and error: their costs and errors."""
    costs = np.concatenate([np.zeros(0), *(curve.costs[1:] for curve in curves)])
    errors = np.concatenate([np.zeros(0), *(curve.errors[1:] for curve in curves)])
    order = np.lexsort((errors, costs))
    best_before = np.minimum.accumulate(np.append(np.inf, errors[order]))[:-1]
    kept = order[errors[order] < best_before]
    return costs[kept], errors[kept]
