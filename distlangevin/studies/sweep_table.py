"""A row for each run of a study."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from distlangevin.errors import InputError
from distlangevin.report.runs import REACHED, STUDY_RUNS, Row, sampling_columns
from distlangevin.results.folder import SUMMARY
from distlangevin.results.series import column_names
from distlangevin.studies.grid import Grid

REFUSAL = "refused.txt"
ENDED = *REACHED, "finished", "diverged"
Summary = Mapping[str, Any]


def folder_of(name: str) -> Path:
    """The folder of the run with this name, relative to the sweep's folder."""
    return Path(STUDY_RUNS, name)


def refused(message: object) -> Summary:
    return {"status": "refused", "message": str(message)}


def note_refusal(folder: Path, refusal: InputError | None) -> None:
    """A refused run leaves its reason behind, for the other parts of the sweep to read."""
    if refusal is None:
        (folder / REFUSAL).unlink(missing_ok=True)
    else:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / REFUSAL).write_text(f"{refusal}\n", "utf-8")


def stored_summary(folder: Path) -> Summary | None:
    """None for a run that has not begun, or whose summary a crash has left unreadable."""
    try:
        summary: Summary | None = json.loads((folder / SUMMARY).read_bytes())
    except FileNotFoundError, ValueError:
        summary = None
    if not has_ended(summary) and (folder / REFUSAL).exists():
        return refused((folder / REFUSAL).read_text("utf-8").strip())
    return summary


def has_ended(summary: Summary | None) -> bool:
    return summary is not None and summary["status"] in ENDED


def rows_of(grid: Grid, summaries: Mapping[str, Summary | None], saved: bool) -> list[Row]:
    """Runs that have not begun, or are under way, have no row. All rows have the same columns."""
    known = {name: s for name, s in summaries.items() if s is not None and s["status"] != "running"}
    found = dict.fromkeys(name for s in known.values() for name in s.get("final", ()) if name != "mean")
    measures = [*found | dict.fromkeys(column_names([]))]
    sampling = dict.fromkeys(name for summary in known.values() for name in sampling_columns(summary))
    return [
        {name: run.labels.get(name) for name in grid.keys}
        | {"trial": run.labels.get("trial", run.trial), "lambda2": summary.get("graph", {}).get("lambda2")}
        | {name: summary.get("final", {}).get(name) for name in measures}
        | (sampling | sampling_columns(summary))
        | {"ranks": summary.get("ranks"), "status": summary["status"], "message": summary["message"]}
        | {"folder": folder_of(run.name).as_posix() if saved else None}
        for run in grid.runs
        if (summary := known.get(run.name))
    ]
