"""What a run returns, and what `load` reads."""

from __future__ import annotations  # or `inspect.signature` would look up names that load on first use

import hashlib
import json
import tomllib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.results.card import card_html, card_line
from distlangevin.results.chains import inference_data
from distlangevin.results.curves import draw_curves
from distlangevin.results.folder import CONFIG, FORMAT_VERSION, POSTERIOR, SERIES, STATE, SUMMARY, TRAJECTORY
from distlangevin.results.ownership import read_record
from distlangevin.results.series import Columns, read_series
from distlangevin.results.trained import trained_model

if TYPE_CHECKING:
    import pandas
    import xarray
    from matplotlib.axes import Axes

LARGEST_LOADED_TRAJECTORY = 1 << 28  # bytes. A larger one is read from the disk as it is used.


@dataclass(repr=False)
class Result:
    """A run or a prediction. `summary`, `series` and `state` hold what the result folder's files hold."""

    summary: dict[str, Any]
    config: dict[str, Any]  # with every default and "auto" resolved
    folder: Path | None = None
    # What a run with no folder holds in memory; otherwise these are read from the folder when asked for.
    held: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._version = None if self.folder is None else _version_of(self.summary)

    def require_current(self) -> None:
        """Refuse to use the folder's files once another run has replaced or continued them."""
        if self.folder is None:
            return
        now = read_record(self.folder / SUMMARY) or {}
        if self.summary["status"] == "running":  # its rows are still its own when it has ended
            current = now.get("identity") == self.summary.get("identity")
        else:
            current = _version_of(now) == self._version
        if not current:
            raise InputError(
                f"{self.folder} has been overwritten, resumed or removed since this result was made. "
                "Give each run its own folder, or call distlangevin.load for what this one holds now."
            )

    @cached_property
    def columns(self) -> Columns:
        """The series, as a NumPy array for each column."""
        if self.folder is None:
            return self.held["columns"]
        columns = read_series(self.folder / SERIES)
        self.require_current()
        last = self.summary.get("final", {}).get("step")
        if last is not None and columns["step"][-1:].tolist() != [last]:
            raise InputError(f"{self.folder / SERIES} is damaged: it does not end at step {last}. Restore it.")
        return columns

    @cached_property
    def series(self) -> pandas.DataFrame:
        """A row for each recorded step."""
        import pandas

        return pandas.DataFrame(self.columns)

    @cached_property
    def state(self) -> Floats | None:
        """The final positions, (N, dim), in particle order. None while a run is in progress."""
        if self.folder is None:
            return self.held.get("state")
        if self.summary["status"] == "running":
            return None
        state = np.load(self.folder / STATE) if (self.folder / STATE).exists() else None
        self.require_current()
        return state

    @cached_property
    def posterior(self) -> dict[str, Floats] | None:
        """With [posterior], each particle's `mean`, `sd` and `ess` over the steps after warm-up, each (N, dim)."""
        if self.folder is None:
            return self.held.get("posterior")
        if "measured" not in self.summary.get("posterior", {}):
            return None
        self.require_current()
        with np.load(self.folder / POSTERIOR) as arrays:
            return dict(arrays)

    @cached_property
    def trajectory(self) -> xarray.Dataset | None:
        """The variable `x` over step, particle and dim, if `record.states_every` asked for it."""
        import xarray

        if self.folder is not None:
            path = self.folder / TRAJECTORY
            trajectory = xarray.open_dataset(path, engine="scipy") if path.exists() else None
            if trajectory is not None and trajectory.nbytes <= LARGEST_LOADED_TRAJECTORY:
                with trajectory as on_disk:
                    trajectory = on_disk.load().copy(deep=True)
            self.require_current()
            return trajectory
        if not (frames := self.held.get("frames")):
            return None
        return xarray.Dataset({"x": (("step", "particle", "dim"), np.stack([*frames.values()]))}, {"step": [*frames]})

    def trained(self, code: Any = None, *, particle: int | None = None) -> Any:
        """The mean particle of a `torch` or `jax` run, as a module in evaluation mode or as a pytree.

        This runs the file in `objective.source`.
        code: PyTorch's `model` or JAX's `init`, if the run had it as a Python object.
        particle: the particle to take in place of the mean.
        """
        if self.state is None:
            raise InputError("There are no final positions, as a run writes them only when it ends.")
        point = self.state.mean(axis=0, dtype=float) if particle is None else self.state[particle]
        return trained_model(self.config, point, code)

    def __repr__(self) -> str:
        return card_line(self.summary, self.config, self.folder)

    def _repr_html_(self) -> str:
        return card_html(self.summary, self.config, self.folder)

    def plot(
        self,
        y: str | None = None,
        x: str | None = None,
        ax: Axes | None = None,
        *,
        label: str | None = None,
        log: bool | None = None,
        **style: Any,
    ) -> Axes:
        """Draw one column of the series against another, and return the axes.

        y: by default `suboptimality`, or `loss` if the optimum is unknown, or `consensus_error` with no objective.
        x: by default `mpi_messages`, or `rounds` if the run sent none.
        ax: the axes to draw on; by default, those of a new pyplot figure.
        log: whether the y axis is logarithmic; by default, if the values span a factor of 100.
        style: `log_x`, as for `distlangevin.plot`, and keywords of matplotlib's `plot`.
        """
        return draw_curves({label or "": [self.columns]}, x, y, ax, log, **style)

    def to_pandas(self) -> pandas.DataFrame:
        """A copy of the series, with a row for each recorded step."""
        return self.series.copy()

    def to_xarray(self) -> xarray.Dataset:
        """The series over `step`, the final `state`, and any trajectory as `x` over the steps in `frame`."""
        import xarray

        columns = {name: ("step", column.copy()) for name, column in self.columns.items()}
        dataset = xarray.Dataset(columns, attrs={name: self.summary[name] for name in ("status", "ranks")})
        if self.state is not None:
            dataset["state"] = ("particle", "dim"), self.state.copy()
        if self.trajectory is not None:
            dataset["x"] = self.trajectory["x"].rename(step="frame")
        return dataset

    def to_arviz(self, warmup: float = 0.5) -> Any:
        """The trajectory as one chain. R-hat needs several: pass trials to `distlangevin.to_arviz`."""
        return inference_data([self.trajectory], warmup)


def _version_of(summary: dict[str, Any]) -> str:
    """A digest that tells one state of a folder from another. No two runs take exactly the same time."""
    return hashlib.sha256(json.dumps(summary, sort_keys=True).encode()).hexdigest()


class Unfinished(BaseException):
    """A run ended early. `result` holds the series up to there."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.summary["message"])
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.result,)


class Diverged(Unfinished, ArithmeticError):
    """The run blew up."""


class Interrupted(Unfinished, KeyboardInterrupt):
    """A signal stopped the run. If it had a folder, it can be resumed."""


def load(folder: str | Path) -> Result:
    """Open a result folder, also of a run that is still going or was killed."""
    folder = Path(folder).absolute()
    summary = read_record(folder / SUMMARY)
    if summary is None:
        raise InputError(f"{folder} is not a result folder: it has no {SUMMARY} that distlangevin wrote.")
    if summary["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a later distlangevin. Upgrade to open it.")
    try:
        config = tomllib.loads((folder / CONFIG).read_text("utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} is not a whole result folder: {CONFIG} cannot be read.") from error
    return Result(summary, config, folder)
