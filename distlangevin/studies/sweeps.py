"""Running what a sweep still lacks, and collecting all that it has."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from distlangevin.comm.channel import open_channel
from distlangevin.comm.groups import group_size
from distlangevin.config.document import Document, Source, read
from distlangevin.errors import InputError
from distlangevin.experiment.run import Request, code_in
from distlangevin.results.folder import SUMMARY, Folder, new_folder
from distlangevin.results.result import Result
from distlangevin.studies.batch import Outcome, run_batch
from distlangevin.studies.fits import fit_all
from distlangevin.studies.grid import Grid, Run, expand
from distlangevin.studies.predicted import add_predictions
from distlangevin.studies.sweep_figures import draw
from distlangevin.studies.sweep_result import Sweep
from distlangevin.studies.sweep_table import (
    Summary,
    folder_of,
    has_ended,
    note_refusal,
    refused,
    rows_of,
    stored_summary,
    write_tables,
)

TABLE_PATIENCE = 600.0  # seconds: the tasks of a job array take turns to write the table


@dataclass(frozen=True)
class SweepRequest:
    source: Source | Document
    changes: Mapping[str, Any] = field(default_factory=dict)
    folder: Path | None = None
    fresh_folder: bool = False  # with no folder, make one under runs/ rather than hold the results in memory
    overwrite: bool = False
    ranks_per_run: int | None = None
    part: tuple[int, int] = (0, 1)
    announce: Callable[["Plan"], None] | None = None
    progress: Callable[[int, int], None] | None = None  # gets a run's place among those to do, and their count


@dataclass(frozen=True)
class Plan:
    grid: Grid
    folder: Path | None
    ranks: int  # of each run
    share: int  # how many runs fall to this job
    to_do: list[Run]


def execute_sweep(request: SweepRequest, communicator: Any = None) -> Sweep:
    """Collective. Every rank gets the sweep, also if it was interrupted."""
    with open_channel(communicator) as channel:
        channel.everywhere = code_in(Request(request.source, request.changes))
        plan = channel.on_root(lambda: _plan(request, channel.size))
        requests = [_request(plan, run, request.overwrite) for run in plan.to_do]

        def keep(place: int, outcome: Outcome) -> Outcome | None:
            if request.progress is not None and channel.is_root:
                request.progress(place, len(requests))
            if (folder := requests[place].folder) is None:
                return outcome
            note_refusal(folder, outcome if isinstance(outcome, InputError) else None)
            return None

        kept, interrupted = run_batch(requests, keep, ranks_per_run=plan.ranks, comm=channel.communicator)
        held = {plan.to_do[place].name: outcome for place, outcome in kept.items() if outcome is not None}
        return channel.on_root(lambda: _collect(plan, held, interrupted))


def _plan(request: SweepRequest, ranks: int) -> Plan:
    size, (part, parts) = group_size(ranks, request.ranks_per_run), request.part
    if parts > 1 and request.folder is None:
        raise InputError("--part needs the folder that the parts share. Add -o DIR.")
    grid = expand(read(request.source), request.changes, size)
    folder = request.folder or (new_folder(grid.document.name) if request.fresh_folder else None)
    # Points that come to the same config share one run.
    to_do = share = [*{run.name: run for run in grid.runs}.values()][part::parts]
    if folder is not None:
        with closing(Folder(folder, TABLE_PATIENCE)) as claimed:
            folder = claimed.path
        if (folder / SUMMARY).exists():
            raise InputError(f"{folder} holds the result of a single run. Choose another folder with -o.")
        if not request.overwrite:
            to_do = [run for run in share if not has_ended(stored_summary(folder / folder_of(run.name)))]
    plan = Plan(grid, folder, size, len(share), to_do)
    if request.announce is not None:
        request.announce(plan)
    return plan


def _request(plan: Plan, run: Run, overwrite: bool) -> Request:
    request = Request(plan.grid.document, run.changes)
    if plan.folder is None:
        return request
    return replace(request, folder=plan.folder / folder_of(run.name), resume=not overwrite, overwrite=overwrite)


def _collect(plan: Plan, held: Mapping[str, Outcome], interrupted: bool) -> Sweep:
    runs = plan.grid.runs
    if plan.folder is None:
        summaries = {name: o.summary if isinstance(o, Result) else refused(o) for name, o in held.items()}
        sweep = _assembled(plan, summaries, interrupted)
        outcomes = (held[run.name] for run in runs if run.name in held)
        sweep.held = [outcome if isinstance(outcome, Result) else None for outcome in outcomes]
    else:
        # Read under the lock, so that the last part to write has seen all the others' runs.
        with closing(Folder(plan.folder, TABLE_PATIENCE)) as folder:
            stored = {run.name: stored_summary(folder.path / folder_of(run.name)) for run in runs}
            sweep = _assembled(plan, stored, interrupted)
            write_tables(folder, sweep.keys, sweep.rows, sweep.fits)
            sweep.figures = draw(sweep, folder)
    if sweep.complete and all(row["status"] == "refused" for row in sweep.rows):
        raise InputError(f"Every run was refused. The first: {sweep.rows[0]['message']}")
    return sweep


def _assembled(plan: Plan, summaries: Mapping[str, Summary | None], interrupted: bool) -> Sweep:
    grid = plan.grid
    rows = rows_of(grid, summaries, plan.folder is not None)
    fits = fit_all(rows, grid.keys)
    sweep = Sweep(grid.keys, rows, fits, grid.section, plan.folder, len(grid.runs), interrupted)
    if sweep.complete and not interrupted and grid.section.figure == "gap":
        add_predictions(sweep, grid)
    return sweep
