"""The runs on the Müller-Brown surface, where the weight is a up to distance 1/sqrt 2 and b from there to 1."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from distlangevin.results.result import Result
from distlangevin.studies.reproduce.study import Case

CONFIG = "paper-figure-3"
SEEDS = 100  # Runs end in either of two minima about equally often, so a few seeds say little.
CONSENSUS_DIAMETER = 0.1
PAPER_RATIOS = 0.1, 1.0, 10.0
# The positions of the minima, deepest first, and the unscaled potential there.
MINIMA = np.array([[-0.558224, 1.441726], [0.623499, 0.028038], [-0.050011, 0.466694]])
MINIMUM_VALUES = -146.7, -108.2, -80.8
SADDLES_X = -0.822002, 0.212487


def values(ratio: float) -> list[float]:
    """(a, b) with the smaller one 1. The rows are normalised, so that only b/a matters."""
    return [max(1.0, 1 / ratio), max(1.0, ratio)]


def label(ratio: float) -> str:
    return "(a, b) = ({:g}, {:g})".format(*values(ratio))


@cache
def outcome(ratio: float) -> Case:
    return Case(CONFIG, {"graph.values": values(ratio)}, measure_outcome)


def paths(ratio: float) -> Case:
    case = outcome(ratio)
    return replace(case, changes={**case.changes, "record.states_every": 10}, measure=_paths, once=True)


def measure_outcome(result: Result) -> dict[str, Any]:
    """If a run never agrees, all its steps and messages are counted, as lower limits of the cost of consensus."""
    assert result.state is not None
    columns, nodes = result.columns, len(result.state)
    agrees = columns["diameter"] < CONSENSUS_DIAMETER
    row = agrees.argmax() if agrees.any() else -1
    nearest = np.linalg.norm(result.state[:, None] - MINIMA, axis=2).argmin(axis=1)
    return {
        "step": columns["step"],
        "diameter": columns["diameter"],
        "messages": columns["edge_messages"],
        "agreed": agrees.any(),
        "steps_to_consensus": columns["step"][row],
        "messages_to_consensus": columns["edge_messages"][row],
        "linked": columns["edge_messages"][-1] / (columns["step"][-1] * nodes * (nodes - 1)),
        "final_loss": columns["loss"][-1] / result.config["objective"]["scale"],
        "by_minimum": np.bincount(nearest, minlength=len(MINIMA)) / nodes,
    }


def _paths(result: Result) -> dict[str, Any]:
    assert result.trajectory is not None
    return {"step": result.trajectory["step"].values, "x": result.trajectory["x"].values[:, :, 0]}
