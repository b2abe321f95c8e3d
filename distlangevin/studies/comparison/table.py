"""A row for each method of a comparison."""

import statistics
from collections.abc import Mapping

from distlangevin.report.runs import REACHED, Row
from distlangevin.results.curves import COSTS
from distlangevin.studies.comparison.methods import STEP, Lineup, Method
from distlangevin.studies.comparison.tuning import Tuning
from distlangevin.studies.sweep_table import ENDED


def method_rows(lineup: Lineup, tunings: Mapping[str, Tuning], runs: list[Row]) -> list[Row]:
    """A method has a row once its tuning has failed, or all its trials have ended. All rows have the same columns."""
    costs = ["step", *(name for name in COSTS if any(name in run for run in runs))]
    tuned = [*dict.fromkeys(key for tuning in tunings.values() for key in tuning.values if key != STEP)]
    rows = []
    for method in lineup.methods:
        trials = [run for run in runs if run["method"] == method.name and run["status"] in (*ENDED, "refused")]
        tuning = tunings.get(method.name)
        if tuning is not None and (tuning.failure or len(trials) == lineup.trials):
            rows.append(_row(lineup, method, tuning, trials, costs, tuned))
    return rows


def _row(lineup: Lineup, method: Method, tuning: Tuning, trials: list[Row], costs: list[str], tuned: list[str]) -> Row:
    reached = [trial for trial in trials if trial["status"] in REACHED]
    failed = [trial for trial in trials if trial["status"] in ("diverged", "refused")]
    sound = [trial for trial in trials if trial not in failed]
    values = {} if tuning.failure else tuning.values
    return {
        "method": method.name,
        "step_size": values.get(STEP, method.given_step),
        "reached": len(reached) / lineup.trials,
        **{name: _median(reached, name) for name in costs},
        "final_error": _median(sound, lineup.goal.error),
        **{key: values.get(key) for key in tuned},
        "message": tuning.failure or next((trial["message"] for trial in failed), None),
    }


def _median(trials: list[Row], column: str) -> float | None:
    values = [trial[column] for trial in trials if trial.get(column) is not None]
    return statistics.median(values) if values else None
