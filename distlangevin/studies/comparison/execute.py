"""Tuning the methods that a comparison still lacks, running their trials as a sweep, and collecting all."""

import signal
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from distlangevin.comm.channel import Channel, open_channel
from distlangevin.comm.groups import group_size
from distlangevin.config.document import read
from distlangevin.errors import InputError
from distlangevin.experiment.run import Request, code_in
from distlangevin.experiment.signals import Signals
from distlangevin.problem.reuse import reusing
from distlangevin.report.panel import LeftOut
from distlangevin.report.style import save_figure
from distlangevin.results.folder import Folder
from distlangevin.studies.batch import Outcome, Worker, run_tasks
from distlangevin.studies.comparison.methods import Lineup, Method, read_lineup
from distlangevin.studies.comparison.result import Comparison
from distlangevin.studies.comparison.table import method_rows
from distlangevin.studies.comparison.tuning import Tuner, Tuning, stored_tuning, tuning_folder
from distlangevin.studies.grid import Grid, Run, digest_of
from distlangevin.studies.study_folder import TABLE_LOCK_TIMEOUT, StudyFiles
from distlangevin.studies.sweep_section import SweepSection
from distlangevin.studies.sweep_table import rows_of
from distlangevin.studies.sweeps import StudyPlan, StudyRequest, held_results, plan_runs, run_plan, summaries_of

FILES = StudyFiles("compare")


@dataclass(frozen=True)
class ComparisonPlan:
    """The methods that this job is to tune and run."""

    lineup: Lineup
    folder: Path | None
    ranks: int  # of each run
    share: list[Method]  # the methods that fall to this job
    stored: dict[str, Tuning]  # by method, as earlier jobs left them

    @property
    def to_tune(self) -> list[Method]:
        return [method for method in self.share if not self.tuning_of(method).done]

    def tuning_of(self, method: Method) -> Tuning:
        stored = self.stored.get(method.name)
        return Tuning(method.name) if stored is None or stored.failure else stored


def execute_comparison(
    request: StudyRequest,
    communicator: object = None,
    announce: Callable[[ComparisonPlan], None] | None = None,
    on_tuned: Callable[[Method, Tuning], None] | None = None,
) -> Comparison:
    """Collective. Every rank gets the comparison, also if it was interrupted."""
    with open_channel(communicator) as channel, ExitStack() as cleanup, reusing():
        channel.everywhere = code_in(Request(request.source, request.changes))
        plan = channel.on_root(lambda: _plan(request, channel.size))
        if announce is not None and channel.is_root:
            announce(plan)
        # A signal that comes at the very end of tuning must still stop the trials.
        Signals(cleanup).catch(signal.SIGTERM, signal.SIGINT, signal.SIGUSR1)
        tunings, interrupted = _tune(plan, channel, on_tuned)
        trials = channel.on_root(lambda: _plan_trials(plan, tunings, request.overwrite))
        held: dict[str, Outcome] = {}
        if not interrupted:
            held, interrupted = run_plan(trials, request, channel, accounting=False)
        return channel.on_root(lambda: _collect(plan, tunings, trials, held, interrupted))


def _plan(request: StudyRequest, ranks: int) -> ComparisonPlan:
    document = read(request.source).changed(request.changes)
    table = document.tables.get("compare")
    cost = str(table.get("cost")) if isinstance(table, Mapping) else ""
    # Other costs do not depend on the rank count, and runs side by side waste no time on messages.
    counts_traffic = cost.startswith(("mpi_", "halo_"))
    size = group_size(ranks, request.ranks_per_run or (ranks if counts_traffic else 1))
    lineup = read_lineup(document, size)
    if counts_traffic and size == 1:
        raise InputError(
            f"compare.cost = {cost!r} is 0 in a run on one rank. Use several ranks, or a cost that does not "
            'depend on them, such as "edge_bytes".'
        )
    folder = request.claim_folder(document.name, FILES)
    part, parts = request.part
    stored = {} if request.overwrite else _stored_tunings(lineup, folder)
    return ComparisonPlan(lineup, folder, size, lineup.methods[part::parts], stored)


def _stored_tunings(lineup: Lineup, folder: Path | None) -> dict[str, Tuning]:
    if folder is None:
        return {}
    stored = {method.name: stored_tuning(tuning_folder(folder, lineup, method)) for method in lineup.methods}
    return {name: tuning for name, tuning in stored.items() if tuning is not None}


def _tune(
    plan: ComparisonPlan, channel: Channel, on_tuned: Callable[[Method, Tuning], None] | None
) -> tuple[dict[str, Tuning], bool]:
    """The finished tunings of this job's methods, and whether a signal came."""
    lineup, methods = plan.lineup, plan.to_tune

    def task(index: int, worker: Worker) -> Tuning:
        method = methods[index]
        path = None if plan.folder is None else tuning_folder(plan.folder, lineup, method)
        tuning = Tuner(lineup, method, plan.tuning_of(method), worker, path).tune()
        if on_tuned is not None and worker.channel.is_root:
            on_tuned(method, tuning)
        return tuning

    answers, interrupted = run_tasks(len(methods), task, ranks_per_run=plan.ranks, comm=channel.communicator)
    tunings = {method.name: plan.tuning_of(method) for method in plan.share}
    tunings |= {methods[index].name: tuning for index, tuning in answers.items()}
    return {name: tuning for name, tuning in tunings.items() if tuning.done}, interrupted


def _trial_runs(plan: ComparisonPlan, tunings: Mapping[str, Tuning]) -> list[Run]:
    lineup, runs = plan.lineup, []
    for point, method in enumerate(lineup.methods):
        tuning = tunings.get(method.name)
        if tuning is None or tuning.failure:
            continue
        changes = method.changes | tuning.values | method.recording(tuning.steps)
        document = lineup.document.changed(changes)
        digest = digest_of(document, document.validated(), plan.ranks)
        for number in range(lineup.trials):
            trial = method.first_trial + number
            name = f"{digest[:16]}-seed{method.seed}-trial{trial}"
            runs.append(Run(point, trial, {"method": method.name}, changes | {"trial": trial}, name))
    return runs


def _grid(lineup: Lineup, runs: list[Run]) -> Grid:
    return Grid(lineup.document, SweepSection(trials=lineup.trials), ["method"], runs)


def _plan_trials(plan: ComparisonPlan, tunings: Mapping[str, Tuning], overwrite: bool) -> StudyPlan:
    grid = _grid(plan.lineup, _trial_runs(plan, tunings))
    return plan_runs(grid, plan.folder, plan.ranks, overwrite)


def _collect(
    plan: ComparisonPlan, tunings: dict[str, Tuning], trials: StudyPlan, held: Mapping[str, Outcome], interrupted: bool
) -> Comparison:
    if plan.folder is None:
        comparison = _assembled(plan, tunings, trials.grid, held, interrupted)
        comparison.held = held_results(trials.grid, held)
    else:
        # Reading under the lock ensures that the last part to write has seen the runs of all others.
        with closing(Folder(plan.folder, TABLE_LOCK_TIMEOUT)) as folder:
            stored = _stored_tunings(plan.lineup, folder.path)
            others = {name: tuning for name, tuning in stored.items() if tuning.done and name not in tunings}
            runs = sorted([*trials.grid.runs, *_trial_runs(plan, others)], key=lambda run: run.point)
            comparison = _assembled(plan, others | tunings, _grid(plan.lineup, runs), held, interrupted)
            FILES.write(folder, comparison.record, comparison.methods, ["method", "step_size", "reached"])
            comparison.figures = _draw(comparison, folder)
    if comparison.complete and all(run["status"] == "refused" for run in comparison.runs):
        first = comparison.methods[0]
        raise InputError(f"No method could be run. The first is {first['method']!r}: {first['message']}")
    return comparison


def _assembled(
    plan: ComparisonPlan, tunings: dict[str, Tuning], grid: Grid, held: Mapping[str, Outcome], interrupted: bool
) -> Comparison:
    lineup, folder = plan.lineup, plan.folder
    runs = rows_of(grid, summaries_of(grid, folder, held), saved=folder is not None)
    methods = method_rows(lineup, tunings, runs)
    return Comparison(lineup.goal, lineup.trials, methods, runs, tunings, folder, len(lineup.methods), interrupted)


def _draw(comparison: Comparison, folder: Folder) -> list[Path]:
    if not comparison.complete or all(run["status"] == "refused" for run in comparison.runs):
        return []
    try:
        return save_figure(comparison.figure(), folder.path / FILES.stem)
    except LeftOut:
        return []
