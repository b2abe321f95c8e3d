"""Setting a run up on root, handing it to the ranks, and closing it."""

import signal
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.comm.channel import Channel, open_channel
from distlangevin.comm.ledger import Purpose
from distlangevin.config.document import Document, Source, callables_in, read
from distlangevin.config.identity import identity, unset_keys
from distlangevin.config.portable import config_files, portable, with_copies
from distlangevin.config.schema import Config
from distlangevin.engine.settings import Job
from distlangevin.engine.simulation import RootData, Simulation
from distlangevin.engine.start import Start
from distlangevin.errors import InputError, explain
from distlangevin.experiment.accounting import accounting
from distlangevin.experiment.fingerprint import fingerprint
from distlangevin.experiment.loop import Loop, Monitor, Progress
from distlangevin.experiment.migration import stored_arrays, stored_totals
from distlangevin.experiment.output import FolderOutput, Output
from distlangevin.experiment.preflight import RankInfo, rank_info, refuse_disagreement, refuse_oversize
from distlangevin.experiment.probe import Probe
from distlangevin.experiment.probe_budget import most_steps
from distlangevin.experiment.resume import EarlierRun, earlier_run, open_keys
from distlangevin.experiment.sampling import collect_samples, report_samples
from distlangevin.experiment.signals import Signals
from distlangevin.experiment.summary import closing_summary, opening_summary
from distlangevin.experiment.totals import RunningTotals
from distlangevin.objectives.distributed import file_digests
from distlangevin.objectives.owners import Owners, planning_with
from distlangevin.problem.problem import Problem
from distlangevin.results.checkpoint import Checkpoint
from distlangevin.results.folder import RESULT_FILES, SUMMARY, Folder, new_folder, strict
from distlangevin.results.ownership import refuse_foreign_result
from distlangevin.results.result import Result
from distlangevin.theory.tuning.divergence import has_blown_up
from distlangevin.theory.tuning.settle import prepare
from distlangevin.threads import one_thread


@dataclass(frozen=True)
class Request:
    source: Source | Document
    changes: Mapping[str, Any] = field(default_factory=dict)
    folder: Path | None = None
    fresh_folder: bool = False  # with no folder, make one under runs/ rather than hold the result in memory
    resume: bool = False
    overwrite: bool = False
    announce: Callable[[dict[str, Any], dict[str, Any]], None] | None = None  # gets the summary and config
    progress: Progress | None = None
    monitor: Monitor | None = None
    accounting: bool = True  # whether to predict and measure the rate once the run has ended
    probes_by_default: bool = True  # whether that takes a probe, where record.probe is not given


@dataclass(frozen=True)
class Plan:
    """What root tells the other ranks."""

    job: Job
    start: Start | None  # None if root scatters the positions
    saves: bool  # root has a folder
    resumed: bool
    regional: bool  # ownership follows the particles
    step: int
    clock: float


class Root:
    """The side of a run that only root has. On other ranks it stays empty."""

    def __init__(self, request: Request, cleanup: ExitStack, readers: Owners) -> None:
        self.request, self.cleanup = request, cleanup
        self.readers = readers  # of the particles' own files, if they have any
        self.output, self.totals = Output(), RunningTotals()
        self.folder: Folder | None = None
        self.earlier: EarlierRun | None = None

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self.earlier.checkpoint if self.earlier else None

    def plan(self, infos: list[RankInfo]) -> Plan:
        """Every refusal comes here, before anything in the folder is changed."""
        request, ranks = self.request, len(infos)
        refuse_disagreement(infos)
        if request.resume and (request.overwrite or request.folder is None):
            raise InputError("--resume needs the run's folder (-o DIR), and does not go with --overwrite.")
        document = read(request.source).changed(request.changes)
        try:
            given = document.validated()
            if request.folder is not None and request.folder.is_dir():
                self._claim(request.folder)
            with planning_with(self.readers):
                self.problem = problem = self._prepare(given)
            placed = len(self.readers.rank_of) > 0  # Particles stay with the rank that has read their files.
            self.owners = self.readers.rank_of if placed else problem.owners(ranks)
        except MemoryError as error:
            raise InputError(f"The problem does not fit in memory. {error}") from None
        except OSError as error:
            raise InputError(explain(error)) from None
        refuse_oversize(problem, self.owners, infos)
        self.config = portable(problem.config)
        saves = request.folder is not None or request.fresh_folder
        description = self._open_output(given, document.name) if saves else {}
        step, clock = 0, 0.0
        if checkpoint := self.checkpoint:
            step, clock = checkpoint.meta["step"], checkpoint.meta["clock"]
            self.totals = RunningTotals(stored_totals(checkpoint, problem))
            if not placed and (owners := checkpoint.owners(ranks)) is not None:
                self.owners = owners
        self.summary = opening_summary(problem, self.owners, ranks, step) | description
        if request.announce is not None:
            request.announce(self.summary, self.config.plain())
        regional = (
            problem.graph.follows_positions and problem.config.partition.kind == "metis" and ranks > 1 and not placed
        )
        start = None if problem.start.on_root else problem.start
        return Plan(problem.job, start, saves, checkpoint is not None, regional, step, clock)

    def _claim(self, path: Path) -> Folder:
        refuse_foreign_result(path)
        self.folder = Folder(path)
        self.cleanup.callback(self.folder.close)
        if self.request.resume:
            self.earlier = earlier_run(self.folder.path, self.cleanup)
        else:
            self.folder.require_empty(self.request.overwrite, "--resume to continue it or --overwrite to replace it")
        return self.folder

    def _prepare(self, given: Config) -> Problem:
        if self.earlier is None or (config := self.earlier.with_solved_values(given)) is given:
            return prepare(given)
        try:
            return prepare(config)
        except InputError as error:
            self.earlier.refuse(f'it keeps the values that "auto" had, and with those: {error}')

    def _open_output(self, given: Config, name: str) -> dict[str, Any]:
        """Returns what the summary must say of the run, for a later resume."""
        request, problem = self.request, self.problem
        if request.folder is not None:
            self.config = with_copies(self.config, request.folder, RESULT_FILES)
            refuse_foreign_result(request.folder, self.config.attachments)
        files = config_files(self.config)
        folder = self.folder or self._claim(request.folder or new_folder(name))
        digests = file_digests(problem.objective)
        keys = identity(problem.config, self.config) | {name: digest for name, (_, digest) in digests.items()}
        function_sums = fingerprint(problem)
        solved = set(open_keys(given)) - set(open_keys(problem.config))
        if self.earlier is not None:
            self.earlier.require_same_files(digests)
            self.earlier.require_same_problem(keys, unset_keys(given), function_sums)
            self.earlier.require_steps(problem.config.steps)
            solved |= set(self.earlier.solved)
        description = {"identity": keys, "solved": sorted(solved)}
        output = FolderOutput(folder, problem.job, files, description | {"fingerprint": function_sums}, self.cleanup)
        if self.earlier is not None and self.earlier.checkpoint is not None:
            output.take_over(self.earlier)
        self.output = output
        return description

    def close(
        self, loop: Loop, status: str, totals: dict[str, Any], probe: Probe | str, samples: dict[str, Floats]
    ) -> Result:
        output, mean, history = self.output, loop.simulation.statistics.mean_position(), self.output.history()
        if status in ("finished", "consensus") and has_blown_up(self.problem, history):
            status = "diverged"
        collectives = loop.channel.ledger.collectives
        counted = int(collectives[Purpose.STATISTICS])
        self.summary |= closing_summary(self.problem, status, loop.step, history, mean, totals, loop.saves)
        if self.request.accounting:
            self.summary["accounting"] = accounting(self.problem, history, mean, status == "diverged", probe)
        report_samples(self.problem, samples, self.summary, output)
        # The accounting may have asked the owners of the data, after the ledgers were added up.
        self.summary["ledger"]["statistics"]["collectives"] += int(collectives[Purpose.STATISTICS]) - counted
        summary = strict(self.summary)
        if isinstance(output, FolderOutput):
            output.folder.write_record(SUMMARY, summary)
            return Result(summary, self.config.plain(), output.folder.path)
        return Result(summary, self.config.plain(), held=output.held | {"columns": history})


def execute(request: Request, communicator: Any = None) -> Result:
    """Collective. Every rank gets the result, also of a run that diverged or was interrupted."""
    began = time.perf_counter()
    with open_channel(communicator) as channel, ExitStack() as cleanup, one_thread():
        readers = Owners(channel.rank, channel.size, channel.ask)
        cleanup.callback(readers.held.clear)
        signals, root = Signals(cleanup), Root(request, cleanup, readers)
        signals.catch(signal.SIGUSR1)  # A scheduler's warning may come at any time.
        channel.everywhere = [readers, *code_in(request)]
        infos = channel.gather(rank_info(request.source, request.changes), Purpose.SETUP)
        plan = channel.on_root(lambda: root.plan(infos))
        simulation = _place(channel, plan, root)
        signals.catch(signal.SIGTERM, signal.SIGINT)
        if isinstance(root.output, FolderOutput):
            root.output.begin(plan.step, root.summary)
        loop = Loop(
            simulation,
            root.output,
            root.totals,
            signals,
            saves=plan.saves,
            regional=plan.regional,
            progress=request.progress if channel.is_root else None,
            step=plan.step,
            clock=plan.clock,
            seconds={"setup": time.perf_counter() - began},
            monitor=request.monitor,
        )
        status = loop.run()
        loop.finish(status)
        probe, samples = _probe(loop, root, status), collect_samples(loop.simulation, loop.step)
        totals = root.totals.total(channel, loop.seconds, Purpose.STATISTICS)
        loop.simulation.close()
        if channel.is_root and channel.size > 1:  # The broadcast below comes after the totals, so it is counted here.
            totals["ledger"]["statistics"]["collectives"] += 2
        return channel.on_root(lambda: root.close(loop, status, totals, probe, samples), Purpose.STATISTICS)


def _place(channel: Channel, plan: Plan, root: Root) -> Simulation:
    """Collective. Give every rank its block, with its particles where the run starts or resumes."""
    job = plan.job
    data = RootData(root.problem.graph, root.problem.objective, root.owners) if channel.is_root else None
    simulation = Simulation(channel, job, data)
    if plan.resumed:
        checkpoint = root.checkpoint  # Only root has it. The readers of the other ranks are never called.
        simulation.restore(plan.step, stored_arrays(checkpoint, root.problem) if checkpoint else lambda name: np.empty)
    elif plan.start is not None:
        simulation.start(plan.start.positions(job.seed, simulation.block.layout.ids, job.dim))
    else:
        x = np.empty((simulation.block.count, job.dim))
        simulation.transfer.scatter(root.problem.positions() if channel.is_root else x, x, Purpose.SETUP)
        simulation.start(x)
    return simulation


def _probe(loop: Loop, root: Root, status: str) -> Probe | str:
    """Collective. Bring the last state to root, or say why there is no probe. Only root's answer is of use."""
    request, asked = root.request, loop.job.record.probe
    if not (request.accounting and (request.probes_by_default if asked is None else asked)):
        return "record.probe is off"
    if status in ("diverged", "interrupted", "abandoned"):
        return f"the run is {status}"
    steps = loop.channel.on_root(lambda: most_steps(root.problem, root.output.history()), Purpose.PROBE)
    if isinstance(steps, str):
        return steps
    simulation, state = loop.simulation, {}
    for name, saved in simulation.state(loop.step).items():
        state[name] = simulation.transfer_of(saved, Purpose.PROBE).gather(saved.rows, Purpose.PROBE)
    return Probe(root.problem, loop.step, state, steps, loop.signals) if loop.channel.is_root else "root probes alone"


def code_in(request: Request) -> list[object]:
    """The user's functions and classes. Each rank calls its own, as they may hold what cannot be sent."""
    return callables_in(request.source) + callables_in(request.changes)
