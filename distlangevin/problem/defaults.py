"""The defaults that depend on the objective: where particles start, and how often statistics are recorded."""

from distlangevin.engine.settings import Record, Stop
from distlangevin.engine.start import STARTS, FromModel, Start, Uniform
from distlangevin.errors import InputError
from distlangevin.objectives.objective import Objective


def start_for(given: Start | None, objective: Objective) -> Start:
    if isinstance(given, FromModel) and objective.start_kind != given.kind:
        raise InputError('init.kind = "model" needs an objective of the kind torch or jax.')
    if given is not None:
        return given
    if objective.start is not None:
        return Uniform(low=objective.start[0], high=objective.start[1])
    return STARTS[objective.start_kind]()


def record_for(given: Record, stop: Stop, objective: Objective) -> tuple[Record, list[str]]:
    """Also a note, if statistics are recorded less often than usual."""
    if stop.watched and "every" not in given.model_fields_set:  # A crossing between recorded steps would be missed.
        return given.model_copy(update={"every": 1}), []
    every = objective.recording_interval()
    if "every" in given.model_fields_set or every <= given.every:
        return given, []
    note = f"Statistics read all rows, so they are recorded every {every:,} steps. record.every changes that."
    return given.model_copy(update={"every": every}), [note]
