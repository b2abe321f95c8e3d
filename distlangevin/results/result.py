"""What a run returns, and what `load` reads."""

import json
import tomllib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.results.folder import CONFIG, FORMAT_VERSION, SERIES, STATE, SUMMARY, TRAJECTORY
from distlangevin.results.series import Columns, read_series

if TYPE_CHECKING:
    import pandas
    import xarray


@dataclass
class Result:
    summary: dict[str, Any] = field(repr=False)
    config: dict[str, Any] = field(repr=False)  # with every default and "auto" resolved
    folder: Path | None = None
    # What a run with no folder holds in memory; otherwise these are read from the folder when asked for.
    held: dict[str, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def columns(self) -> Columns:
        """The series, as a NumPy array for each column."""
        return self.held["columns"] if self.folder is None else read_series(self.folder / SERIES)

    @cached_property
    def series(self) -> "pandas.DataFrame":
        """A row for each recorded step."""
        import pandas

        return pandas.DataFrame(self.columns)

    @cached_property
    def state(self) -> Floats | None:
        """The final positions, (N, dim), in particle order. None while a run is in progress."""
        if self.folder is None:
            return self.held.get("state")
        return np.load(self.folder / STATE) if (self.folder / STATE).exists() else None

    @cached_property
    def trajectory(self) -> "xarray.Dataset | None":
        """The variable `x` over step, particle and dim, if `record.states_every` asked for it."""
        import xarray

        if self.folder is not None:
            path = self.folder / TRAJECTORY
            return xarray.open_dataset(path, engine="scipy") if path.exists() else None
        if not (frames := self.held.get("frames")):
            return None
        return xarray.Dataset(
            {"x": (("step", "particle", "dim"), np.stack([*frames.values()]))}, {"step": [*frames]}
        )


class Diverged(ArithmeticError):
    """The run blew up. `result` holds the series up to there."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.summary["message"])
        self.result = result


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run. If it had a folder, it can be resumed."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.summary["message"])
        self.result = result


def load(folder: str | Path) -> Result:
    """Open a result folder, also of a run that is still going or was killed."""
    folder = Path(folder).absolute()
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        config = tomllib.loads((folder / CONFIG).read_text("utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} is not a result folder: {SUMMARY} or {CONFIG} cannot be read.") from error
    if summary.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a later distlangevin. Upgrade to open it.")
    return Result(summary, config, folder)
