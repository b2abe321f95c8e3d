"""Sorting results, studies or their folders into settings and their trials."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from distlangevin.errors import InputError
from distlangevin.nested import leaves
from distlangevin.results.card import figure_text
from distlangevin.results.folder import FORMAT_VERSION, SUMMARY
from distlangevin.results.result import Result, load

SWEEP_RECORD, COMPARISON_RECORD, STUDY_RUNS = "sweep.json", "compare.json", "runs"
REACHED = "converged", "consensus", "crossed"  # the statuses of a run that met [stop]
Row = dict[str, Any]
Member = Result | Path


@runtime_checkable
class Swept(Protocol):
    """What `distlangevin.sweep` returns."""

    keys: list[str]
    rows: list[Row]
    fits: list[Row]
    folder: Path | None
    held: list[Result | None]


@runtime_checkable
class Compared(Protocol):
    """What `distlangevin.compare` returns."""

    folder: Path | None
    held: list[Result | None]

    @property
    def record(self) -> dict[str, Any]: ...


Single = Result | Swept | Compared | str | Path
Runs = Single | Iterable[Any] | Mapping[Any, Any]


def opened(member: Member) -> Result:
    return member if isinstance(member, Result) else load(member)


@dataclass
class Setting:
    """Runs that differ only in `seed` and `trial`. A sweep may have thousands, so they are opened on demand."""

    label: str
    members: list[Member]
    rows: list[Row]

    @cached_property
    def trials(self) -> list[Result]:
        return [opened(member) for member in self.members]

    @cached_property
    def first(self) -> Result:
        return opened(self.members[0])


@dataclass
class Study:
    title: str
    settings: list[Setting]
    keys: list[str]  # what tells the settings apart
    rows: list[Row]  # one for each run, also for those that were refused
    folder: Path | None  # where its report goes by default
    fits: list[Row] = field(default_factory=list)
    comparison: dict[str, Any] | None = None  # what compare.json holds


def gather(runs: Runs) -> Study:
    if isinstance(runs, Mapping):
        return _compared([(str(label), _results(trials)) for label, trials in runs.items()])
    items = _items(runs)
    if len(items) == 1 and (whole := _as_study(items[0])):
        return whole
    if any(not isinstance(item, Single) for item in items):
        return _compared([(None, _results(item)) for item in items])
    study = _compared([(None, trials) for trials in _by_setting(_results(items))])
    if isinstance(items[0], str | Path):
        study.folder = Path(items[0]).absolute()
        study.title = study.folder.resolve().name if len(items) == 1 else study.title
    return study


def _items(runs: Any) -> list[Any]:
    if isinstance(runs, Single):
        return [runs]
    if not isinstance(runs, Iterable) or isinstance(runs, Mapping):
        raise InputError(f"Expected results or their folders, but got a {type(runs).__name__}.")
    if not (items := list(runs)):
        raise InputError("There are no results to show: the list is empty.")
    return items


def _results(runs: Any) -> list[Result]:
    found = []
    for item in _items(runs):
        if isinstance(item, Result):
            found += [item]
        elif study := _as_study(item):
            found += [result for setting in study.settings for result in setting.trials]
        elif isinstance(item, str | Path):
            found += map(load, _folders_in(Path(item)))
        else:
            found += _results(item)
    return found


def _folders_in(folder: Path) -> list[Path]:
    """The folder, or else the results inside it, as in a sweep that has not yet written its table."""
    if (folder / SUMMARY).exists():
        return [folder]
    inner = sorted([*folder.glob(f"*/{SUMMARY}"), *folder.glob(f"{STUDY_RUNS}/*/{SUMMARY}")])
    return [path.parent for path in inner] or [folder]


def _as_study(item: Any) -> Study | None:
    """A sweep or a comparison, or the folder of either."""
    if isinstance(item, Swept):
        return _sweep(item.keys, item.rows, item.fits, item.folder, item.held)
    if isinstance(item, Compared):
        return _comparison(item.record, item.folder, item.held)
    if not isinstance(item, str | Path):
        return None
    folder = Path(item).absolute()
    if (folder / COMPARISON_RECORD).exists():
        record = _read_record(folder / COMPARISON_RECORD, "error", "tolerance", "cost", "trials", "methods", "runs")
        return _comparison(record, folder, [])
    if (folder / SWEEP_RECORD).exists():
        record = _read_record(folder / SWEEP_RECORD, "keys", "runs", "fits")
        return _sweep(record["keys"], record["runs"], record["fits"], folder, [])
    return None


def _read_record(path: Path, *keys: str) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        parts = {name: record[name] for name in keys}
    except ValueError, KeyError, TypeError:
        raise InputError(
            f"{path} is damaged. Delete it and the other {path.stem} files beside it, and run the command again: "
            "finished runs are kept."
        ) from None
    if record.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a later distlangevin. Upgrade to open it.")
    return parts


def _comparison(record: dict[str, Any], folder: Path | None, held: Sequence[Result | None]) -> Study:
    study = _sweep(["method"], record["runs"], [], folder, held)
    return replace(study, title=study.title if folder else "Comparison", comparison=record)


def _sweep(
    keys: list[str], rows: list[Row], fits: list[Row], folder: Path | None, held: Sequence[Result | None]
) -> Study:
    keys = [name for name in keys if name not in ("seed", "trial")]
    settings: dict[str, Setting] = {}
    rows = [dict(row) for row in rows]
    for place, row in enumerate(rows):
        member = held[place] if folder is None else folder / row["folder"]
        if member is not None and row["status"] != "refused":
            label = label_of({name: row[name] for name in keys}) or "all trials"
            setting = settings.setdefault(repr([row[name] for name in keys]), Setting(label, [], []))
            setting.members.append(member)
            setting.rows.append(row)
    if not settings:
        raise InputError(f"No run{f' in {folder}' if folder else ''} has a result yet.")
    return Study(folder.resolve().name if folder else "Sweep", [*settings.values()], keys, rows, folder, fits)


def label_of(values: Mapping[str, Any]) -> str:
    """Such as "dgd, step 0.1"."""
    words = [
        figure_text(value)
        if name in ("case", "method") or name.endswith(".kind")
        else f"{name.rpartition('.')[2]} {Path(value).name if isinstance(value, str) else figure_text(value)}"
        for name, value in values.items()
        if value is not None
    ]
    return ", ".join(words)


def _facts(result: Result) -> Row:
    """The values in which settings can differ. The kinds come first, as they make the best labels."""
    facts = {
        dotted: str(value) if isinstance(value, list) else value
        for dotted, value in leaves(result.config, into_lists=False)
        if dotted.rpartition(".")[2] not in ("seed", "trial")
    }
    facts |= {"ranks": result.summary["ranks"]}
    facts |= {"result.kind": "prediction" if is_prediction(result) else "run"}
    return dict(sorted(facts.items(), key=lambda fact: not fact[0].endswith(".kind")))


def is_prediction(result: Result) -> bool:
    return bool(result.summary["status"] == "predicted")


def seeds_of(result: Result) -> tuple[int, int]:
    return result.config["seed"], result.config.get("trial", 0)


def _by_setting(results: list[Result]) -> list[list[Result]]:
    """A run that repeats the seeds of another is no further trial, so it stands apart."""
    groups: dict[tuple[str, int], list[Result]] = {}
    repeats: dict[tuple[str, tuple[int, int]], int] = {}
    for result in results:
        facts = repr(_facts(result))
        run = facts, seeds_of(result)
        repeats[run] = repeats.get(run, 0) + 1
        groups.setdefault((facts, repeats[run]), []).append(result)
    return [*groups.values()]


def _telling_keys(facts: list[Row]) -> list[str]:
    """Few keys that tell the settings apart: each is kept only if it splits some that the others do not."""
    keys: list[str] = []
    distinct = 1
    for name in dict.fromkeys(name for row in facts for name in row):
        if (count := len({tuple(row.get(key) for key in [*keys, name]) for row in facts})) > distinct:
            keys, distinct = [*keys, name], count
    return keys


def _compared(groups: list[tuple[str | None, list[Result]]]) -> Study:
    if not groups:
        raise InputError("There are no results to show: the dict is empty.")
    facts = [_facts(trials[0]) for _, trials in groups]
    keys, settings = _telling_keys(facts), {}
    for number, ((given, trials), known) in enumerate(zip(groups, facts, strict=True), 1):
        values, first = {name: known.get(name) for name in keys}, trials[0]
        name = first.folder.resolve().name if first.folder and len(trials) == 1 else None
        label = given or name or label_of(values) or first.config["dynamics"]["kind"]
        label = f"{label} ({number})" if label in settings else label
        rows = [{"run": label} | values | _row(result) for result in trials]
        settings[label] = Setting(label, [*trials], rows)
    title = " against ".join(settings) if len(settings) <= 2 else f"{len(settings)} settings compared"
    rows = [row for setting in settings.values() for row in setting.rows]
    return Study(title, [*settings.values()], keys, rows, groups[0][1][0].folder)


def last_row(result: Result) -> Row:
    """The final figures or, for a run in progress, the latest."""
    if "final" in result.summary:
        return {name: value for name, value in result.summary["final"].items() if name != "mean"}
    return {name: column[-1].item() for name, column in result.columns.items() if len(column)}


def sampling_columns(summary: Mapping[str, Any]) -> Row:
    """What a run's row gains if it sampled a posterior."""
    posterior = summary.get("posterior", {})
    if "ess" not in posterior:
        return {}
    steps_per_draw, bias = posterior.get("steps_per_draw"), posterior["bias"]
    errors: list[Any] = [bias["mean_error"], bias["sd_error"]] if bias else [None]
    return {
        "ess": posterior["ess"],
        "predicted_ess": (summary["steps"] - posterior["warmup"]) / steps_per_draw if steps_per_draw else None,
        "mixed": posterior["mixed"],
        "bias": None if None in errors else max(errors),
    }


def distinct_final_costs(rows: Sequence[Row], costs: Sequence[str]) -> list[str]:
    """The costs that some row has, without those that are in every row the same multiple of an earlier one."""

    def proportional(one: str, other: str) -> bool:
        ratios = np.array([(row.get(one) or np.nan) / (row.get(other) or np.nan) for row in rows])
        return bool(np.allclose(ratios, ratios[0], rtol=1e-3))

    spent = [cost for cost in costs if any(row.get(cost) for row in rows)]
    return [cost for place, cost in enumerate(spent) if not any(proportional(cost, other) for other in spent[:place])]


def _row(result: Result) -> Row:
    summary = result.summary
    opening = {name: result.config.get(name) for name in ("seed", "trial")}
    opening |= {"lambda2": summary["graph"].get("lambda2")}
    closing = {name: summary.get(name) for name in ("ranks", "status", "message")}
    return opening | last_row(result) | sampling_columns(summary) | closing
