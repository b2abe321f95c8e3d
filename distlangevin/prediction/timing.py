"""An estimate of wall time, from three figures of a machine."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat, ValidationError

from distlangevin.arrays import Integers
from distlangevin.errors import InputError
from distlangevin.files.opening import read_text
from distlangevin.prediction.traffic import Traffic

LABEL = (
    "an estimate: a cheap gradient, a core for each rank, no overlap of messages with work, and no set-up or statistics"
)


class Machine(BaseModel):
    """What `distlangevin doctor --json` prints. One rank can measure no link, and needs none."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    latency_seconds: NonNegativeFloat | None
    bandwidth_bytes_per_second: PositiveFloat | None
    seconds_per_coordinate_step: PositiveFloat

    def seconds(self, traffic: Traffic, owners: Integers, dim: int, steps: int) -> dict[str, Any]:
        """Every step waits for the rank with the most particles, and every exchange for the busiest sender."""
        compute = steps * dim * np.bincount(owners).max() * self.seconds_per_coordinate_step
        used = traffic.usage(steps)
        sending = traffic.messages * used.rounds * (self.latency_seconds or 0.0)
        sending = sending + traffic.states * used.state_bytes / (self.bandwidth_bytes_per_second or np.inf)
        wait = sending.max(axis=0).sum()
        return {"total": compute + wait, "compute": compute, "wait": wait, "label": LABEL}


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
