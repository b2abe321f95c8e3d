"""How fast independent particles with no noise fall together, measured and exact."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from distlangevin.config.document import read
from distlangevin.results.result import Result
from distlangevin.studies.reproduce.estimates import Estimate, band, decay_rate
from distlangevin.studies.reproduce.study import Case, Sample
from distlangevin.theory.api import predict

SEEDS = 10  # only the start is random
E_FOLDS = 40  # at critical damping the decay is t exp(-r t), and a shorter run would underestimate r
TOLERANCE = 0.05
QUANTITY = "consensus_error"


def decay_case(config: str, changes: dict[str, Any], expected_rate: float) -> Case:
    step = read(config).tables["dynamics"]["step"]
    return Case(config, changes | {"steps": math.ceil(E_FOLDS / expected_rate / step)}, _measure)


def _measure(result: Result) -> dict[str, Any]:
    curve = {name: result.columns[name] for name in ("step", "time", QUANTITY)}
    return curve | {"rate": decay_rate(curve["time"], np.sqrt(curve[QUANTITY]))}


def decay_curve(case: Case, run: Sample, until: float) -> dict[str, Any]:
    shown = run["time"][0] <= until
    expected = predict(case.config, set={**case.changes, "steps": run["step"][0, shown][-1]})
    curve = band(run[QUANTITY][:, shown]) | {"exact": expected.columns[QUANTITY]}
    return {"time": run["time"][0, shown], "quantity": QUANTITY} | curve


def largest_error(measured: Sequence[Estimate], exact: Sequence[float]) -> float:
    return max(abs(estimate.value / rate - 1) for estimate, rate in zip(measured, exact, strict=True))
