"""Running what a sweep still lacks, and collecting all that it has."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from distlangevin.comm.channel import Channel, open_channel
from distlangevin.comm.groups import group_size
from distlangevin.config.document import Document, Source, read
from distlangevin.errors import InputError
from distlangevin.experiment.run import Request, code_in
from distlangevin.results.folder import Folder, new_folder
from distlangevin.results.result import Result
from distlangevin.studies.batch import Outcome, run_batch, run_request
from distlangevin.studies.fits import fit_all
from distlangevin.studies.grid import Grid, Run, expand
from distlangevin.studies.predicted import add_predictions
from distlangevin.studies.study_folder import TABLE_LOCK_TIMEOUT, StudyFiles
from distlangevin.studies.sweep_figures import draw
from distlangevin.studies.sweep_points import points_of
from distlangevin.studies.sweep_result import Sweep
from distlangevin.studies.sweep_table import (
    Summary,
    folder_of,
    has_ended,
    note_refusal,
    refused,
    rows_of,
    stored_summary,
)

FILES = StudyFiles("sweep")


@dataclass(frozen=True)
class StudyRequest:
    """What the user asks of a sweep or a comparison."""

    source: Source | Document
    changes: Mapping[str, Any] = field(default_factory=dict)
    folder: Path | None = None
    fresh_folder: bool = False  # with no folder, make one under runs/ rather than hold the results in memory
    overwrite: bool = False
    ranks_per_run: int | None = None
    part: tuple[int, int] = (0, 1)
    progress: Callable[[int, int], None] | None = None  # gets a run's index among those to do, and their count

    def claim_folder(self, name: str, files: StudyFiles) -> Path | None:
        _, parts = self.part
        if self.folder is not None:
            return files.claim(self.folder)
        if parts > 1:
            raise InputError("--part needs the folder that the parts share. Add -o DIR.")
        return files.claim(new_folder(name)) if self.fresh_folder else None


@dataclass(frozen=True)
class StudyPlan:
    grid: Grid
    folder: Path | None
    ranks: int  # of each run
    share: int  # how many runs fall to this job
    to_do: list[Run]


def execute_sweep(
    request: StudyRequest, communicator: Any = None, announce: Callable[[StudyPlan], None] | None = None
) -> Sweep:
    """Collective. Every rank gets the sweep, also if it was interrupted."""
    with open_channel(communicator) as channel:
        channel.everywhere = code_in(Request(request.source, request.changes))
        plan = channel.on_root(lambda: _plan(request, channel.size))
        if announce is not None and channel.is_root:
            announce(plan)
        held, interrupted = run_plan(plan, request, channel, accounting=True)
        return channel.on_root(lambda: _collect(plan, held, interrupted))


def _plan(request: StudyRequest, ranks: int) -> StudyPlan:
    size = group_size(ranks, request.ranks_per_run)
    grid = expand(read(request.source), request.changes, size)
    return plan_runs(grid, request.claim_folder(grid.document.name, FILES), size, request.overwrite, request.part)


def plan_runs(
    grid: Grid, folder: Path | None, ranks: int, overwrite: bool, part: tuple[int, int] = (0, 1)
) -> StudyPlan:
    number, parts = part
    # Points that come to the same config share one run.
    distinct = {run.name: run for run in grid.runs}
    to_do = share = list(distinct.values())[number::parts]
    if folder is not None and not overwrite:
        to_do = [run for run in share if not has_ended(stored_summary(folder / folder_of(run.name)))]
    return StudyPlan(grid, folder, ranks, len(share), to_do)


def run_plan(
    plan: StudyPlan, study: StudyRequest, channel: Channel, *, accounting: bool
) -> tuple[dict[str, Outcome], bool]:
    """Collective. Returns the outcomes that no folder holds, by the run's name, and whether a signal came."""
    requests = []
    for run in plan.to_do:
        request = run_request(plan.grid.document, run.changes, accounting=accounting)
        if plan.folder is not None:
            folder = plan.folder / folder_of(run.name)
            request = replace(request, folder=folder, resume=not study.overwrite, overwrite=study.overwrite)
        requests.append(request)

    def keep(index: int, outcome: Outcome) -> Outcome | None:
        if study.progress is not None and channel.is_root:
            study.progress(index, len(requests))
        if (folder := requests[index].folder) is None:
            return outcome
        note_refusal(folder, outcome if isinstance(outcome, InputError) else None)
        return None

    kept, interrupted = run_batch(requests, keep, ranks_per_run=plan.ranks, comm=channel.communicator)
    return {plan.to_do[index].name: outcome for index, outcome in kept.items() if outcome is not None}, interrupted


def summaries_of(grid: Grid, folder: Path | None, held: Mapping[str, Outcome]) -> dict[str, Summary | None]:
    if folder is not None:
        return {run.name: stored_summary(folder / folder_of(run.name)) for run in grid.runs}
    return {
        name: outcome.summary if isinstance(outcome, Result) else refused(outcome) for name, outcome in held.items()
    }


def held_results(grid: Grid, held: Mapping[str, Outcome]) -> list[Result | None]:
    """The result behind each row of the table, or None where the run was refused."""
    outcomes = (held[run.name] for run in grid.runs if run.name in held)
    return [outcome if isinstance(outcome, Result) else None for outcome in outcomes]


def _collect(plan: StudyPlan, held: Mapping[str, Outcome], interrupted: bool) -> Sweep:
    if plan.folder is None:
        sweep = _assembled(plan, held, interrupted)
    else:
        # Reading under the lock ensures that the last part to write has seen the runs of all others.
        with closing(Folder(plan.folder, TABLE_LOCK_TIMEOUT)) as folder:
            sweep = _assembled(plan, held, interrupted)
            record = {"keys": sweep.keys, "runs": sweep.rows, "fits": sweep.fits, "points": sweep.points}
            FILES.write(folder, record, sweep.rows, [*sweep.keys, "trial"])
            sweep.figures = draw(sweep, folder.path / FILES.stem)
    if sweep.complete and all(row["status"] == "refused" for row in sweep.rows):
        raise InputError(f"Every run was refused. The first: {sweep.rows[0]['message']}")
    if sweep.points and sweep.section.y not in sweep.rows[0]:
        raise InputError(f"sweep.y: no run recorded {sweep.section.y}. Ask for it under [record], or plot another.")
    return sweep


def _assembled(plan: StudyPlan, held: Mapping[str, Outcome], interrupted: bool) -> Sweep:
    grid = plan.grid
    rows = rows_of(grid, summaries_of(grid, plan.folder, held), saved=plan.folder is not None)
    fits = fit_all(rows, grid.keys)
    sweep = Sweep(grid.keys, rows, fits, grid.section, plan.folder, len(grid.runs), interrupted)
    if plan.folder is None:
        sweep.held = held_results(grid, held)
    if sweep.complete and not interrupted and grid.section.figure == "gap":
        add_predictions(sweep, grid)
    if sweep.complete and not interrupted and grid.section.y is not None:
        sweep.points = points_of(sweep, grid.has_stop)
    return sweep
