"""What a job is to run, whatever it runs on."""

import re
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from distlangevin.files.opening import opened

SCRIPT = "job.sh"


@dataclass(frozen=True)
class Task:
    config: str  # an absolute path, or a shipped example's name
    settings: tuple[str, ...]  # as `--set` takes them
    folder: Path  # absolute
    runs: int | None = None  # of a sweep

    @property
    def name(self) -> str:
        """A job name that every scheduler takes."""
        return re.sub(r"[^A-Za-z0-9_-]+", "_", Path(self.config).stem).lstrip("_-")[:60] or "distlangevin"

    def command(self, python: str, part: str | None = None) -> str:
        """Shell text for what each rank runs. `part`, which is shell text too, is a share of a sweep."""
        words = [python, "-m", "distlangevin", "run" if self.runs is None else "sweep", self.config]
        # Open MPI 5 drops a double quote that ends an argument, so a harmless character follows it.
        for setting in self.settings:
            words.append("--set=" + setting + " " * setting.endswith('"'))
        words += ["-o", str(self.folder) + "/" * self.folder.name.endswith('"')]
        # The same script starts the run and continues it: with no checkpoint yet, --resume starts at step 0.
        ending = ["--resume"] if self.runs is None else ["--part", part] if part else []
        return " ".join([*map(quote, words), *ending])


def require_inputs(value: object) -> None:
    """Every file that a validated config names must open. Reading them is left to the job."""
    if isinstance(value, Path):
        with opened(value):
            pass
    elif isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            require_inputs(inner)
