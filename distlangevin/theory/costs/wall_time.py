"""An estimate of wall time, from three figures of a machine."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat, ValidationError

from distlangevin.arrays import Integers
from distlangevin.engine.network.model import NetworkModel
from distlangevin.engine.network.recursion import Work
from distlangevin.errors import InputError
from distlangevin.files.opening import read_text
from distlangevin.graphs.graph import Complete
from distlangevin.graphs.trees import spanning_trees
from distlangevin.problem.problem import Problem
from distlangevin.theory.costs.timeline import Layer, Timeline
from distlangevin.theory.costs.traffic import Traffic
from distlangevin.tracing.trace import Branch

LABEL = (
    "an estimate: a cheap gradient, a core for each rank, no overlap of messages with work, and no set-up or statistics"
)


class Machine(BaseModel):
    """What `distlangevin doctor --json` prints. One rank can measure no link, and needs none."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    latency_seconds: NonNegativeFloat | None
    bandwidth_bytes_per_second: PositiveFloat | None
    seconds_per_coordinate_step: PositiveFloat

    def timeline(self, problem: Problem, owners: Integers, traffic: Traffic) -> Timeline:
        """The time model of [network], with ranks for its nodes. Each does a step's work before it sends."""
        ranks, layers = len(traffic.states), []
        costs = (
            np.bincount(owners, minlength=ranks).astype(float)
            * problem.objective.dim
            * self.seconds_per_coordinate_step
        )
        latency, per_byte = self.latency_seconds or 0.0, 1 / (self.bandwidth_bytes_per_second or np.inf)
        for states in (traffic.states_between_ranks(layer) for layer in range(len(traffic.arcs))):
            layers.append(Layer(states, NetworkModel(0.0, latency, per_byte * states)))
        if traffic.trees is not None:  # sums go from the ranks to the root's, and the mean comes back
            layers.pop()
            star = spanning_trees(Complete(ranks, 1.0))
            layers = [layer._replace(mean=NetworkModel(0.0, latency, per_byte, trees=star)) for layer in layers]
        return Timeline(problem.trace, layers, costs, traffic.number_bytes, work=_work_first)


def _work_first(branch: Branch) -> list[Work]:
    return [Work(0.0, 1.0), *(Work(0.0, 0.0) for _ in branch.rounds)]


def wall_time(timeline: Timeline, steps: int) -> dict[str, Any]:
    """`compute` is that of the rank with the most particles."""
    total, compute = float(timeline.seconds(steps)), steps * float(timeline.costs.max())
    return {"total": total, "compute": compute, "wait": max(0.0, total - compute), "label": LABEL}


def read_machine(source: str | Path | Mapping[str, Any], ranks: int) -> Machine:
    name, fix = "machine" if isinstance(source, Mapping) else source, "mpirun -n 2 distlangevin doctor --json"
    try:
        if isinstance(source, Mapping):
            machine = Machine.model_validate(source)
        else:
            machine = Machine.model_validate_json(read_text(Path(source)))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "contents"
        raise InputError(f"{name}: {where}: {first['msg']}. `{fix}` prints such a file.") from None
    if ranks > 1 and None in (machine.latency_seconds, machine.bandwidth_bytes_per_second):
        raise InputError(f"{name} has no latency or bandwidth. Measure them with `{fix}`.")
    return machine
