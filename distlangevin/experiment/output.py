"""Where root puts a run's rows, frames and states: in a folder, or in memory."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.config.portable import Portable
from distlangevin.engine.settings import Job
from distlangevin.errors import InputError
from distlangevin.results.checkpoint import Checkpoint, Stream, npy_writer, write_checkpoint
from distlangevin.results.folder import (
    CHECKPOINT,
    CONFIG,
    RESULT_FILES,
    SERIES,
    STATE,
    SUMMARY,
    TRAJECTORY,
    Folder,
    naming,
)
from distlangevin.results.series import Columns, column_names, read_series, series_text, truncate_series
from distlangevin.results.trajectory import TrajectoryFile

LONGEST_HISTORY = 100_000  # rows kept in memory beside a folder, for fitting the rate


class Output:
    """Holds everything in memory. On ranks other than root it is given nothing, and only drives the streams."""

    checkpoint: Checkpoint | None = None

    def __init__(self) -> None:
        self.stretches: list[Columns] = []
        self.held: dict[str, Any] = {"frames": {}}

    def add_rows(self, columns: Columns) -> None:
        self.stretches.append(columns)

    def history(self) -> Columns:
        return {name: np.concatenate([rows[name] for rows in self.stretches]) for name in self.stretches[0]}

    def add_frame(self, step: int, stream: Stream) -> None:
        self.held["frames"][step] = _joined(stream)

    def add_state(self, stream: Stream) -> None:
        self.held["state"] = _joined(stream)

    def add_checkpoint(
        self, meta: dict[str, Any], fields: dict[str, Stream], owners: Integers | None, durable: bool
    ) -> None:
        for stream in fields.values():
            _joined(stream)


def _joined(stream: Stream) -> Floats | None:
    chunks: list[Floats] = []
    stream(chunks.append)
    return np.concatenate(chunks) if chunks else None


class FolderOutput(Output):
    def __init__(self, path: Path, resume: bool, overwrite: bool, cleanup: ExitStack) -> None:
        """Claims the folder, but changes nothing in it until `begin`."""
        super().__init__()
        self.folder, self.resume, self.cleanup = Folder(path), resume, cleanup
        cleanup.callback(self.folder.close)
        self.folder.require_empty(resume or overwrite, "--resume to continue it or --overwrite to replace it")
        if resume and (self.folder.path / CHECKPOINT).exists():
            self.checkpoint = Checkpoint(self.folder.path / CHECKPOINT)
            cleanup.callback(self.checkpoint.archive.close)
        self.stride = 1

    def admit(self, config: Portable, job: Job) -> None:
        """Refuse to resume a different problem."""
        self.config, self.job, path = config, job, self.folder.path
        self.identity = config.identity() | {"columns": ", ".join(column_names(job.extra_statistics))}
        earlier = self.checkpoint.meta if self.checkpoint else {}
        if self.resume and not earlier and (path / SUMMARY).exists():
            earlier = json.loads((path / SUMMARY).read_bytes() or "{}")
        before, now = earlier.get("identity", self.identity), self.identity
        for name in before | now:
            old, new = before.get(name, "not set"), now.get(name, "not set")
            if old != new:
                change = (
                    f"the file in {name} has changed"
                    if "sha256:" in old + new
                    else f"{name} was {old}, and is now {new}"
                )
                raise InputError(f"Cannot resume {path}: {change}. Undo that, or start a new run.")
        if self.checkpoint is None:
            return
        if earlier["step"] > job.steps:
            raise InputError(f"Cannot resume {path}: it is at step {earlier['step']}, past steps = {job.steps}.")
        for name in [SERIES, TRAJECTORY][: 1 + bool(job.record.states_every)]:
            if not (path / name).exists():
                raise InputError(
                    f"Cannot resume {path}: {name} is missing. Restore it, or start again with --overwrite."
                )

    def begin(self, step: int, summary: dict[str, Any]) -> None:
        """Leave the folder as an uninterrupted run would have it just before recording `step`."""
        folder, job = self.folder, self.job
        folder.remove(*(RESULT_FILES[:-1] if self.checkpoint is None else [STATE]))
        for name, content in (self.config.attachments | {CONFIG: self.config.toml().encode()}).items():
            folder.write(name, content)
        if self.checkpoint is None:
            folder.write(SERIES, ",".join(column_names(job.extra_statistics)).encode() + b"\n")
        else:
            truncate_series(folder.path / SERIES, step)
            super().add_rows(read_series(folder.path / SERIES))
        folder.write_summary(summary)
        if every := job.record.states_every:
            self.trajectory = TrajectoryFile(folder.path / TRAJECTORY, job.nodes, job.dim, -(-step // every))
            self.cleanup.callback(self.trajectory.close)

    def add_rows(self, columns: Columns) -> None:
        with naming(self.folder.path / SERIES) as path, path.open("a") as file:
            file.write(series_text(columns, header=False))
        super().add_rows(columns)
        if sum(len(rows["step"]) for rows in self.stretches) > 2 * LONGEST_HISTORY or len(self.stretches) > 1000:
            history = self.history()
            self.stride *= 1 + (len(history["step"]) > LONGEST_HISTORY)
            kept = history["step"] // self.job.record.every % self.stride == 0
            kept[-1] = True
            self.stretches = [{name: column[kept] for name, column in history.items()}]

    def add_frame(self, step: int, stream: Stream) -> None:
        with naming(self.folder.path / TRAJECTORY):
            self.trajectory.append(step, stream)

    def add_state(self, stream: Stream) -> None:
        with self.folder.replacing(STATE) as file:
            stream(npy_writer(file, (self.job.nodes, self.job.dim)))

    def add_checkpoint(
        self, meta: dict[str, Any], fields: dict[str, Stream], owners: Integers | None, durable: bool
    ) -> None:
        # Never replace a checkpoint with one that a power cut could lose, or leave ahead of the series.
        durable = durable or (self.folder.path / CHECKPOINT).exists()
        self.folder.sync(*(SERIES, TRAJECTORY, CONFIG, SUMMARY) * durable)
        with self.folder.replacing(CHECKPOINT, durable) as file:
            write_checkpoint(file, meta | {"identity": self.identity}, (self.job.nodes, self.job.dim), fields, owners)
