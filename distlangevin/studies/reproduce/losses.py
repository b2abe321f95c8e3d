"""Loss curves on a quadratic, measured and exact."""

from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.config.document import Document, read
from distlangevin.results.result import Result
from distlangevin.studies.reproduce.estimates import band
from distlangevin.studies.reproduce.study import Case, Sample
from distlangevin.theory.api import predict

SEEDS = 40
LAST_STEPS = 500  # the paper's histograms show these
THINNING = 10  # of the curves


def loss_case(config: str, changes: dict[str, Any]) -> Case:
    return Case(config, changes | {"record.every": 1}, measure_losses)


def measure_losses(result: Result) -> dict[str, Any]:
    columns = result.columns
    curves = {name: columns[name][::THINNING].copy() for name in ("step", "loss")}
    recorded = [name for name in ("loss", "energy") if name in columns]
    late = {f"last_{name}": columns[name][-LAST_STEPS:].copy() for name in recorded}
    return curves | late | {"lambda2": result.summary["graph"]["lambda2"]}


def curvatures(config: str | Document) -> Floats:
    """The eigenvalues of the Hessian, which no seed changes."""
    curvature = read(config).validated().objective.build(particles=1, seed=0).curvature()
    assert curvature is not None
    return np.real(curvature.eigenvalues).astype(float)


def exact_losses(case: Case) -> Floats:
    """The loss at every step, in expectation over the noise, the start and the seed's choice of x*.

    The loss is a sum over the Hessian's eigenvectors, in which only the square of each coordinate of x*
    enters. So x* = (1, ..., 1) in that basis stands for the average over a standard normal x*.
    """
    document = read(case.config).changed(case.changes)
    singular_values = np.sqrt(curvatures(document) / 2)
    typical = {"kind": "quadratic", "matrix": np.diag(singular_values), "vector": singular_values}
    return np.asarray(predict(document.tables, set={"objective": typical}).columns["loss"], float)


def loss_curve(run: Sample, exact: Floats) -> dict[str, Any]:
    return {"step": run["step"][0], "quantity": "loss", **band(run["loss"]), "exact": exact[::THINNING]}
