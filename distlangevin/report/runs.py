"""Whatever names some runs, sorted into settings and their trials."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from distlangevin.errors import InputError
from distlangevin.results.card import figure_text
from distlangevin.results.folder import FORMAT_VERSION, SUMMARY
from distlangevin.results.result import Result, load

SWEEP_RECORD, SWEEP_RUNS = "sweep.json", "runs"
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


Runs = Result | Swept | str | Path | Iterable[Any] | Mapping[Any, Any]


def opened(member: Member) -> Result:
    return member if isinstance(member, Result) else load(member)


@dataclass
class Setting:
    """Runs that differ only in their seeds. A sweep may have thousands, so they are opened on demand."""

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


def gather(runs: Runs) -> Study:
    if isinstance(runs, Mapping):
        return _compared([(str(label), _results(trials)) for label, trials in runs.items()])
    items = _items(runs)
    if len(items) == 1 and (sweep := _as_sweep(items[0])):
        return sweep
    if any(not isinstance(item, Result | Swept | str | Path) for item in items):
        return _compared([(None, _results(item)) for item in items])
    study = _compared([(None, trials) for trials in _by_setting(_results(items))])
    if isinstance(items[0], str | Path):
        study.folder = Path(items[0]).absolute()
        study.title = study.folder.resolve().name if len(items) == 1 else study.title
    return study


def _items(runs: Any) -> list[Any]:
    if isinstance(runs, Result | Swept | str | Path):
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
        elif sweep := _as_sweep(item):
            found += [result for setting in sweep.settings for result in setting.trials]
        elif isinstance(item, str | Path):
            found += map(load, _folders_in(Path(item)))
        else:
            found += _results(item)
    return found


def _folders_in(folder: Path) -> list[Path]:
    """The folder, or else the results inside it, as in a sweep that has not yet written its table."""
    if (folder / SUMMARY).exists():
        return [folder]
    inner = sorted([*folder.glob(f"*/{SUMMARY}"), *folder.glob(f"{SWEEP_RUNS}/*/{SUMMARY}")])
    return [path.parent for path in inner] or [folder]


def _as_sweep(item: Any) -> Study | None:
    if isinstance(item, Swept):
        return _sweep(item.keys, item.rows, item.fits, item.folder, item.held)
    if not isinstance(item, str | Path) or not (path := Path(item).absolute() / SWEEP_RECORD).exists():
        return None
    try:
        record = json.loads(path.read_bytes())
        parts = record["keys"], record["runs"], record["fits"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Run the sweep again, which keeps its finished runs.") from None
    if record.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a later distlangevin. Upgrade to open it.")
    return _sweep(*parts, path.parent, [])


def _sweep(
    keys: list[str], rows: list[Row], fits: list[Row], folder: Path | None, held: Sequence[Result | None]
) -> Study:
    keys = [name for name in keys if name != "seed"]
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
        raise InputError(f"No run of the sweep{f' in {folder}' if folder else ''} has a result yet.")
    return Study(folder.resolve().name if folder else "Sweep", [*settings.values()], keys, rows, folder, fits)


def label_of(values: Mapping[str, Any]) -> str:
    """Such as "dgd, step 0.1"."""
    words = [
        figure_text(value)
        if name == "case" or name.endswith(".kind")
        else f"{name.rpartition('.')[2]} {Path(value).name if isinstance(value, str) else figure_text(value)}"
        for name, value in values.items()
        if value is not None
    ]
    return ", ".join(words)


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}.")
        elif name != "seed":
            yield f"{prefix}{name}", str(value) if isinstance(value, list) else value


def _facts(result: Result) -> Row:
    """What makes a setting, with the kinds first, as they say the most."""
    facts = dict(_flat(result.config)) | {"ranks": result.summary["ranks"]}
    facts |= {"result.kind": "prediction" if is_prediction(result) else "run"}
    return dict(sorted(facts.items(), key=lambda fact: not fact[0].endswith(".kind")))


def is_prediction(result: Result) -> bool:
    return bool(result.summary["status"] == "predicted")


def _by_setting(results: list[Result]) -> list[list[Result]]:
    """A run that repeats a seed is no further trial, so it stands apart."""
    groups: dict[tuple[str, int], list[Result]] = {}
    repeats: dict[tuple[str, int], int] = {}
    for result in results:
        facts = repr(_facts(result))
        run = facts, result.config["seed"]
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


def _row(result: Result) -> Row:
    summary = result.summary
    opening = {"seed": result.config["seed"], "lambda2": summary["graph"].get("lambda2")}
    return opening | last_row(result) | {name: summary.get(name) for name in ("ranks", "status", "message")}
