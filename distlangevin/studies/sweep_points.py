"""A column's value at each point of a sweep, with a 95% interval."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.report.runs import REACHED, Row
from distlangevin.studies.fits import REPEATS, grouped
from distlangevin.studies.sweep_result import Sweep

BATCHES = 10
FINE_BATCHES = 40  # If means over so short a time are nearly independent, those of the batches surely are.
LARGEST_CORRELATION = 0.5  # between neighbouring fine batches

UNMET = "{count} of {runs} runs ended before meeting [stop], and count as they ended"
FAILED = "{count} of {runs} runs gave no value, and are left out"
TOO_SHORT = "the run is too short for its correlation time, so the interval is too narrow"


class Measured(NamedTuple):
    value: float
    batches: Sequence[float] = ()  # the means of consecutive parts of a time average
    correlated: bool = False


def points_of(sweep: Sweep, has_stop: bool) -> list[Row]:
    """For each point: its keys, `value`, `low` and `high`, the `runs` behind them, and a `caveat` or None."""
    rows = [row | {"measured": _measured(sweep, place)} for place, row in enumerate(sweep.rows)]
    keys = [name for name in sweep.keys if name not in REPEATS or name == sweep.section.x]
    return [labels | _estimate(trials, has_stop) for labels, trials in grouped(rows, keys)]


def _measured(sweep: Sweep, place: int) -> Measured | None:
    row, column, warmup = sweep.rows[place], sweep.section.y, sweep.section.warmup
    if column is None or row.get(column) is None or row["status"] not in (*REACHED, "finished"):
        return None
    if warmup is None:
        return Measured(float(row[column]))
    result = sweep.result_at(place)
    steps = result.columns["step"]
    values = result.columns[column][steps >= warmup * steps[-1]]
    if not np.isfinite(values).all():
        return None
    if len(values) < FINE_BATCHES:
        return Measured(float(values.mean()))
    fine = _batch_means(values, FINE_BATCHES) - values.mean()
    correlated = fine[1:] @ fine[:-1] > LARGEST_CORRELATION * (fine @ fine) and np.ptp(values) > 0
    return Measured(float(values.mean()), _batch_means(values, BATCHES).tolist(), bool(correlated))


def _batch_means(values: Floats, count: int) -> Floats:
    return np.array([batch.mean() for batch in np.array_split(values, count)])


def _estimate(trials: list[Row], has_stop: bool) -> Row:
    """Trials are independent, so their spread is the safest measure of the error. A lone run has only its batches."""
    from scipy.special import stdtrit

    usable = [row for row in trials if row["measured"] is not None]
    values, caveats = [row["measured"].value for row in usable], []
    if len(usable) < len(trials):
        caveats.append(FAILED.format(count=len(trials) - len(usable), runs=len(trials)))
    if has_stop and (unmet := sum(row["status"] == "finished" for row in usable)):
        caveats.append(UNMET.format(count=unmet, runs=len(trials)))
    samples = values
    if len(usable) == 1:
        samples = usable[0]["measured"].batches
        if usable[0]["measured"].correlated:
            caveats.append(TOO_SHORT)
    value = float(np.mean(values)) if values else None
    low = high = None
    if value is not None and len(samples) > 1:
        half_width = float(stdtrit(len(samples) - 1, 0.975) * np.std(samples, ddof=1) / np.sqrt(len(samples)))
        low, high = value - half_width, value + half_width
    return {"value": value, "low": low, "high": high, "runs": len(usable), "caveat": "; ".join(caveats) or None}
