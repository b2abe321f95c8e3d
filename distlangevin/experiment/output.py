"""Where root puts a run's rows, frames and states: in a folder, or in memory."""

import os
from contextlib import ExitStack
from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.engine.settings import Job
from distlangevin.experiment.resume import EarlierRun
from distlangevin.results.checkpoint import Member, Stream, npy_writer, write_checkpoint
from distlangevin.results.folder import (
    CHECKPOINT,
    CONFIG,
    POSTERIOR,
    SERIES,
    STATE,
    SUMMARY,
    TRAJECTORY,
    Folder,
    naming,
)
from distlangevin.results.ownership import refuse_existing
from distlangevin.results.series import Columns, SeriesFile, column_names, header_text, joined, rows_text
from distlangevin.results.trajectory import TrajectoryFile

LONGEST_HISTORY = 100_000  # rows kept in memory beside a folder, for fitting the rate
MOST_CHUNKS = 1000


class Output:
    """Holds everything in memory. On ranks other than root it is given nothing, and only drives the streams."""

    def __init__(self) -> None:
        self.chunks: list[Columns] = []
        self.held: dict[str, Any] = {"frames": {}}

    def add_rows(self, columns: Columns) -> None:
        self.chunks.append(columns)

    def history(self) -> Columns:
        return joined(self.chunks)

    def add_frame(self, step: int, stream: Stream) -> None:
        self.held["frames"][step] = _collected(stream)

    def add_state(self, stream: Stream) -> None:
        self.held["state"] = _collected(stream)

    def add_posterior(self, arrays: dict[str, Floats]) -> None:
        self.held["posterior"] = arrays

    def add_checkpoint(
        self, meta: dict[str, Any], members: dict[str, Member], owners: Integers | None, durable: bool
    ) -> None:
        for member in members.values():
            _collected(member.stream)


def _collected(stream: Stream) -> Floats | None:
    chunks: list[Floats] = []
    stream(chunks.append)
    return np.concatenate(chunks) if chunks else None


class FolderOutput(Output):
    """Changes nothing in the folder until `begin`."""

    def __init__(
        self, folder: Folder, job: Job, files: dict[str, bytes], description: dict[str, Any], cleanup: ExitStack
    ) -> None:
        """`files` are the config and its inputs. `description` goes into every checkpoint, for a resume to check."""
        super().__init__()
        self.folder, self.job, self.files, self.description, self.cleanup = folder, job, files, description, cleanup
        self.names = column_names(job.extra_statistics)
        self.resumed = False
        self.stride = 1
        if job.moments and not folder.holds_posterior_run():
            refuse_existing([folder.path / POSTERIOR])

    def take_over(self, earlier: EarlierRun) -> None:
        """Read the rows before the checkpoint, and refuse if any row or frame is missing."""
        earlier.require_frames(self.job)
        for columns in earlier.rows(self.job.record.every):
            unrecorded = np.full(len(columns["step"]), np.nan)
            self._remember({name: columns.get(name, unrecorded) for name in self.names})
        self.resumed = True

    def begin(self, step: int, summary: dict[str, Any]) -> None:
        """Leave the folder as an uninterrupted run would have it just before recording `step`."""
        folder, job = self.folder, self.job
        if self.resumed:
            folder.continue_result(summary, self.files)
            self._keep_rows(len(range(0, step, job.record.every)))
        else:
            folder.replace_result(summary, self.files | {SERIES: header_text(self.names).encode()})
        if every := job.record.states_every:
            self.trajectory = TrajectoryFile(folder.path / TRAJECTORY, job.nodes, job.dim, len(range(0, step, every)))
            self.cleanup.callback(self.trajectory.close)

    def _keep_rows(self, count: int) -> None:
        """Cut the series after so many rows. It gains the columns that are new, and keeps all that it has."""
        series = SeriesFile(self.folder.path / SERIES)
        if set(self.names) <= set(series.names):
            self.names = series.names
            length = len(series.header) + sum(sum(map(len, lines)) for lines in series.lines(count))
            os.truncate(series.path, length)
            return
        self.names = [*dict.fromkeys(self.names + series.names)]
        with self.folder.replacing(SERIES, durable=True) as file:
            file.write(header_text(self.names).encode())
            for lines in series.lines(count):
                file.write(series.rearranged(lines, self.names))

    def add_rows(self, columns: Columns) -> None:
        with naming(self.folder.path / SERIES) as path, path.open("a") as file:
            file.write(rows_text(columns, self.names))
        self._remember(columns)

    def _remember(self, columns: Columns) -> None:
        """Keep an evenly thinned copy of the series, and always its last row."""
        self.chunks.append(columns)
        if sum(len(chunk["step"]) for chunk in self.chunks) > 2 * LONGEST_HISTORY or len(self.chunks) > MOST_CHUNKS:
            history = self.history()
            kept = self._on_stride(history["step"])
            if kept.sum() > LONGEST_HISTORY:
                self.stride *= 2
                kept = self._on_stride(history["step"])
            kept[-1] = True
            self.chunks = [{name: column[kept] for name, column in history.items()}]

    def _on_stride(self, steps: Integers) -> Any:
        return steps // self.job.record.every % self.stride == 0

    def add_frame(self, step: int, stream: Stream) -> None:
        with naming(self.folder.path / TRAJECTORY):
            self.trajectory.append(step, stream)

    def add_state(self, stream: Stream) -> None:
        with self.folder.replacing(STATE) as file:
            stream(npy_writer(file, (self.job.nodes, self.job.dim), self.job.dtype))

    def add_posterior(self, arrays: dict[str, Any]) -> None:
        with self.folder.replacing(POSTERIOR) as file:
            np.savez(file, **arrays)

    def add_checkpoint(
        self, meta: dict[str, Any], members: dict[str, Member], owners: Integers | None, durable: bool
    ) -> None:
        # Never replace a checkpoint with one that a power cut could lose, or leave ahead of the series.
        durable = durable or (self.folder.path / CHECKPOINT).exists()
        if durable:
            self.folder.sync(SERIES, TRAJECTORY, CONFIG, SUMMARY)
        with self.folder.replacing(CHECKPOINT, durable) as file:
            write_checkpoint(file, meta | self.description, members, owners)
