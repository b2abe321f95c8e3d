"""What a job is to run, whatever it runs on."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from typing import Any

from distlangevin.files.opening import opened
from distlangevin.files.particle_files import is_pattern
from distlangevin.nested import leaves

SCRIPT = "job.sh"
SIGNATURE = "# Written by distlangevin launch, which replaces this file when it is run again."


@dataclass(frozen=True)
class Task:
    config: str  # an absolute path, or a shipped example's name
    settings: tuple[str, ...]  # as `--set` takes them
    folder: Path  # absolute
    kind: str = "run"  # the command: run, sweep or compare
    runs: int = 1  # how many an array can share out: a sweep's runs, or a comparison's methods

    @property
    def name(self) -> str:
        """A job name that every scheduler takes."""
        return re.sub(r"[^A-Za-z0-9_-]+", "_", Path(self.config).stem).lstrip("_-")[:60] or "distlangevin"

    def command(self, python: str, part: str | None = None) -> str:
        """Shell text for what each rank runs. `part`, which is shell text too, is a share of a study."""
        words = [python, "-m", "distlangevin", self.kind, self.config]
        words += [f"--set={_with_safe_ending(setting, ' ')}" for setting in self.settings]
        words += ["-o", _with_safe_ending(str(self.folder), "/")]
        ending = []
        if self.kind == "run":
            # The same script starts the run and continues it: with no checkpoint yet, --resume starts at step 0.
            ending = ["--resume"]
        elif part:
            ending = ["--part", part]
        return " ".join([*map(quote, words), *ending])


def _with_safe_ending(word: str, harmless: str) -> str:
    """Open MPI 5 drops a double quote that ends an argument, so a harmless character follows it."""
    return word + harmless if word.endswith('"') else word


def require_inputs(tables: Mapping[str, Any]) -> None:
    """Every file that a validated config names must open. Reading them is left to the job.

    The particles' own files are left to it too, as they may be on its hosts only.
    """
    for _, value in leaves(tables):
        if isinstance(value, Path) and not is_pattern(value):
            with opened(value):
                pass
