"""What a resumed run takes from its folder, and the checks that it continues the same, whole run."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from distlangevin.config.schema import Config
from distlangevin.engine.settings import Job
from distlangevin.errors import InputError
from distlangevin.experiment.fingerprint import Fingerprint, same_fingerprint
from distlangevin.results.checkpoint import Checkpoint
from distlangevin.results.folder import CHECKPOINT, CONFIG, SERIES, SUMMARY, TRAJECTORY
from distlangevin.results.ownership import read_record
from distlangevin.results.series import Columns, SeriesFile
from distlangevin.results.trajectory import holds_frames

SOLVED_TABLES = "dynamics", "communication", "posterior"
LEFT_OPEN = None, "auto", "optimal"  # the values that leave a key to be solved
# The first release did not record which keys it had solved. These are all that it could.
FIRST_RELEASE_SOLVED = [
    "dynamics.step",
    "dynamics.friction",
    "dynamics.J",
    "dynamics.lambda2",
    "dynamics.lambda_max",
    "communication.gain",
]
RESTORE = "Restore it, or start again with --overwrite."


def open_keys(config: Config) -> list[str]:
    """The dotted keys of the rule, the savers and the posterior that have no definite value."""
    sections = {table: getattr(config, table) or () for table in SOLVED_TABLES}
    return [f"{table}.{name}" for table, section in sections.items() for name, value in section if _is_open(value)]


def _is_open(value: Any) -> bool:
    return isinstance(value, str | None) and value in LEFT_OPEN


@dataclass(frozen=True)
class EarlierRun:
    folder: Path
    checkpoint: Checkpoint | None  # without one, the run starts again from step 0
    step: int  # how far it is known to have come
    identity: dict[str, str]
    solved: list[str]  # the keys whose values it worked out for itself

    def with_solved_values(self, config: Config) -> Config:
        """The config with the values that the earlier run solved for.

        Solving a key again could give another value on another processor, or in another version.
        """
        try:
            stored = tomllib.loads((self.folder / CONFIG).read_text("utf-8"))
        except OSError, ValueError:
            return config  # if the keys then come out differently, the comparison of identities says so
        for dotted in set(self.solved) & set(open_keys(config)):
            table, _, name = dotted.partition(".")
            if dotted in self.identity and name in stored.get(table, {}):
                section = getattr(config, table).model_copy(update={name: stored[table][name]})
                config = replace(config, **{table: section})
        return config

    def refuse(self, reason: str) -> NoReturn:
        raise InputError(f"Cannot resume {self.folder}: {reason}")

    def require_same_problem(self, identity: dict[str, str], unset: set[str], fingerprint: Fingerprint) -> None:
        """`unset` holds the keys that the config leaves out. The version that began the run may not have had them."""
        for name in self.identity | identity:
            old, new = self.identity.get(name, "not set"), identity.get(name, "not set")
            if old == new or (name not in self.identity and name in unset):
                continue
            if "sha256:" in old + new:
                self.refuse(f"the file in {name} has changed. Undo that, or start a new run.")
            self.refuse(f"{name} was {old}, and is now {new}. Undo that, or start a new run.")
        if self.checkpoint and not same_fingerprint(self.checkpoint.meta.get("fingerprint", {}), fingerprint):
            self.refuse(
                "the objective's or the rule's functions now return other numbers. Undo that, or start a new run."
            )

    def require_same_files(self, digests: Mapping[str, tuple[Path, str]]) -> None:
        """Refuse if a particle's own file has changed. `digests` has each under its name in the identity."""
        for name, (path, digest) in digests.items():
            if self.identity.get(name, digest) != digest:
                self.refuse(f"{path} has changed. Undo that, or start a new run.")

    def require_steps(self, steps: int) -> None:
        if self.step > steps:
            self.refuse(f"it is at step {self.step}, past steps = {steps}.")

    def require_frames(self, job: Job) -> None:
        every = job.record.states_every
        if every and not holds_frames(self.folder / TRAJECTORY, job.nodes, job.dim, range(0, self.step, every)):
            self.refuse(f"{TRAJECTORY} lacks frames from before step {self.step}. {RESTORE}")

    def rows(self, every: int) -> Iterator[Columns]:
        """The series before the checkpoint, in chunks. Refuses one that lacks any of those rows."""
        if not (self.folder / SERIES).exists():
            self.refuse(f"{SERIES} is missing. {RESTORE}")
        series, expected, count = SeriesFile(self.folder / SERIES), len(range(0, self.step, every)), 0
        for lines in series.lines(expected):
            columns = series.parse(lines)
            if not np.array_equal(columns["step"], every * np.arange(count, count + len(lines))):
                break
            count += len(lines)
            yield columns
        if count < expected:
            self.refuse(f"{SERIES} lacks rows from before step {self.step}. {RESTORE}")


def earlier_run(folder: Path, cleanup: ExitStack) -> EarlierRun | None:
    """The run that the folder holds, or None if it holds none yet."""
    checkpoint = None
    if (folder / CHECKPOINT).exists():
        checkpoint = Checkpoint(folder / CHECKPOINT)
        cleanup.callback(checkpoint.archive.close)
        record, step = checkpoint.meta, checkpoint.meta["step"]
    elif summary := read_record(folder / SUMMARY):
        if "identity" not in summary:
            raise InputError(f"Cannot resume {folder}: it holds a prediction. Add --overwrite, or choose another.")
        record, step = summary, summary["steps"]
    else:
        return None
    # The first release listed the series' columns here. They may change, as the series is migrated.
    identity = {name: value for name, value in record["identity"].items() if name != "columns"}
    return EarlierRun(folder, checkpoint, step, identity, record.get("solved", FIRST_RELEASE_SOLVED))
