"""Claiming a result folder, and writing files in it so that none is ever seen half done."""

import errno
import fcntl
import itertools
import json
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

import distlangevin
from distlangevin.errors import InputError, explain
from distlangevin.nested import map_leaves

FORMAT_VERSION = 1
CONFIG, SERIES, STATE, SUMMARY = "config.toml", "series.csv", "state.npy", "summary.json"
TRAJECTORY, CHECKPOINT, REPORT = "trajectory.nc", "checkpoint.npz", "report.html"
RESULT_FILES = CONFIG, SERIES, STATE, TRAJECTORY, REPORT, CHECKPOINT, SUMMARY
POSTERIOR = "posterior.npz"  # only a run with [posterior] has it, so beside any other it is the user's
LOCK, UNFINISHED = ".lock", ".part"
RUNS = Path("runs")
LOCK_TIMEOUT = 2.0  # seconds: the ranks of a job that was just killed may linger


def new_folder(name: str) -> Path:
    """A folder under runs/ that no other job has."""
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    for attempt in itertools.count(1):
        path = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            if RUNS.is_dir():
                continue
            raise InputError(f"{RUNS} is not a folder. Choose another place with -o.") from None
        except OSError as error:
            raise InputError(f"Cannot write results: {explain(error)} Choose another place with -o.") from None
        break
    return path


@contextmanager
def naming(path: Path) -> Iterator[Path]:
    """Add the path to an OSError, as a failed write does not say which file it was."""
    try:
        yield path
    except OSError as error:
        error.filename = str(path)
        raise


class Folder:
    """A result folder that this process alone may write to, until it is closed."""

    def __init__(self, path: Path, timeout: float = LOCK_TIMEOUT) -> None:
        self.path = path.absolute()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = (self.path / LOCK).open("ab")
        except OSError as error:
            raise InputError(f"Cannot write results: {explain(error)} Choose another place with -o.") from None
        deadline = time.monotonic() + timeout
        while not self._try_lock():
            if time.monotonic() > deadline:
                self.close()
                raise InputError(f"Another job is writing to {path}. Wait for it, or choose another folder.")
            time.sleep(0.05)

    def _try_lock(self) -> bool:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # On a file system that is mounted without locks, go on without one.
            return error.errno not in (errno.EWOULDBLOCK, errno.EACCES)
        return True

    def close(self) -> None:
        self._lock.close()

    def holds_result(self) -> bool:
        return any((self.path / name).exists() for name in RESULT_FILES)

    def holds_posterior_run(self) -> bool:
        try:
            return "posterior.prior_scale" in json.loads((self.path / SUMMARY).read_bytes())["identity"]
        except OSError, ValueError, LookupError, TypeError:
            return False

    def require_empty(self, overwrite: bool, choices: str = "--overwrite") -> None:
        if self.holds_result() and not overwrite:
            raise InputError(f"{self.path} already holds a result. Add {choices}, or choose another folder.")

    def remove(self, *names: str) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    @contextmanager
    def replacing(self, name: str, durable: bool = False) -> Iterator[IO[bytes]]:
        """A file that takes the name only once it is whole. If `durable`, it then survives a power cut."""
        unfinished = self.path / f".{name}{UNFINISHED}"
        try:
            with naming(self.path / name), unfinished.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            unfinished.replace(self.path / name)
        except BaseException:
            with suppress(OSError):
                unfinished.unlink()
            raise
        if durable:
            self.sync(".")

    def write(self, name: str, content: bytes) -> None:
        with self.replacing(name) as file:
            file.write(content)

    def write_record(self, name: str, content: dict[str, Any]) -> None:
        """Write the JSON file that shows a command's files to be distlangevin's own. It goes before those files."""
        record = {"format_version": FORMAT_VERSION} | content
        record.setdefault("versions", {"distlangevin": distlangevin.__version__})
        self.write(name, json.dumps(strict(record), indent=1).encode() + b"\n")

    def replace_result(self, summary: dict[str, Any], files: dict[str, bytes]) -> None:
        """Put a new result in the place of any earlier one."""
        self.remove(CHECKPOINT)  # This goes first, so that a kill cannot leave it beside another run's files.
        self.continue_result(summary, files)
        self.remove(TRAJECTORY, REPORT)

    def continue_result(self, summary: dict[str, Any], files: dict[str, bytes]) -> None:
        if self.holds_posterior_run():
            self.remove(POSTERIOR)
        self.write_record(SUMMARY, summary)
        for name, content in files.items():
            self.write(name, content)
        self.remove(STATE)  # This goes last, because `files` may hold the only other copy of it.

    def sync(self, *names: str) -> None:
        for path in (self.path / name for name in names):
            if path.exists():
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)


def strict(value: Any) -> Any:
    """The value in JSON's own types, with null for what is not finite."""
    return map_leaves(_json_value, value)


def _json_value(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return strict(value.tolist())
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
