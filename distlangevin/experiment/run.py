"""Setting a run up on root, handing it to the ranks, and closing it."""

import signal
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from distlangevin.comm.channel import Channel, open_channel
from distlangevin.comm.ledger import Purpose
from distlangevin.config.document import Document, Source, callables_in, read
from distlangevin.config.portable import portable
from distlangevin.engine.settings import Job
from distlangevin.engine.simulation import Simulation
from distlangevin.engine.start import Start
from distlangevin.errors import InputError, explain
from distlangevin.experiment.admission import Standing, refuse_disagreement, refuse_oversize, standing
from distlangevin.experiment.books import Books
from distlangevin.experiment.loop import Loop, Monitor, Progress
from distlangevin.experiment.output import FolderOutput, Output
from distlangevin.experiment.signals import Signals
from distlangevin.experiment.summary import closing_summary, opening_summary
from distlangevin.graphs.graph import Radius
from distlangevin.prediction.accounting import accounting
from distlangevin.problem.tuning import prepare
from distlangevin.results.folder import CONFIG, SUMMARY, new_folder, strict
from distlangevin.results.result import Result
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


@dataclass(frozen=True)
class Orders:
    """What root tells the other ranks."""

    job: Job
    start: Start | None  # None if root deals the positions out
    folder: Path | None
    resumed: bool
    regional: bool
    step: int
    clock: float


class Root:
    """The side of a run that only root has."""

    def plan(self, request: Request, standings: list[Standing], cleanup: ExitStack) -> Orders:
        refuse_disagreement(standings)
        if request.resume and (request.overwrite or request.folder is None):
            raise InputError("--resume needs the run's folder (-o DIR), and does not go with --overwrite.")
        document, ranks = read(request.source).changed(request.changes), len(standings)
        try:
            self.problem = problem = prepare(document.validated())
            self.owners = problem.owners(ranks)
        except MemoryError as error:
            raise InputError(f"The problem does not fit in memory. {error}") from None
        except OSError as error:
            raise InputError(explain(error)) from None
        refuse_oversize(problem, self.owners, standings)
        self.config, self.output, self.books = portable(problem.config), Output(), Books()
        folder = request.folder or (new_folder(document.name) if request.fresh_folder else None)
        meta: dict[str, Any] = {"step": 0, "clock": 0.0}
        if folder is not None:
            _spare_own_config(request.source, folder)
            self.output = FolderOutput(folder, request.resume, request.overwrite, cleanup)
            self.output.admit(self.config, problem.job)
        if checkpoint := self.output.checkpoint:
            meta, kept = checkpoint.meta, checkpoint.owners(ranks)
            self.books, self.owners = Books(meta["totals"]), self.owners if kept is None else kept
        self.summary = opening_summary(problem, self.owners, ranks, meta["step"])
        if request.announce is not None:
            request.announce(self.summary, self.config.plain())
        regional = isinstance(problem.graph, Radius) and problem.config.partition.kind == "metis" and ranks > 1
        start = None if problem.start.on_root else problem.start
        return Orders(
            problem.job, start, folder and folder.absolute(), bool(checkpoint), regional, meta["step"], meta["clock"]
        )

    def close(self, loop: Loop, status: str, totals: dict[str, Any], with_accounting: bool) -> Result:
        output, mean, history = self.output, loop.simulation.statistics.mean_position(), self.output.history()
        self.summary |= closing_summary(self.problem, status, loop.step, history, mean, totals, loop.saves)
        if with_accounting:
            self.summary["accounting"] = accounting(self.problem, history, mean, status == "diverged")
        summary = strict(self.summary)
        if isinstance(output, FolderOutput):
            output.folder.write_summary(summary)
            return Result(summary, self.config.plain(), output.folder.path)
        return Result(summary, self.config.plain(), held=output.held | {"columns": history})


def _spare_own_config(source: Source | Document, folder: Path) -> None:
    ours = folder / CONFIG
    same = isinstance(source, str | Path) and Path(source).resolve() == ours.resolve()
    if same and not (folder / SUMMARY).exists():
        raise InputError(f"The result would replace your own {ours}. Rename it, or choose another folder.")


def execute(request: Request, communicator: Any = None) -> Result:
    """Collective. Every rank gets the result, also of a run that diverged or was interrupted."""
    began = time.perf_counter()
    with open_channel(communicator) as channel, ExitStack() as cleanup, one_thread():
        signals, root = Signals(cleanup), Root()
        signals.catch(signal.SIGUSR1)  # a scheduler's warning may come at any time
        channel.everywhere = code_in(request)
        standings = channel.gather(standing(request.source, request.changes), Purpose.SETUP)
        orders = channel.on_root(lambda: root.plan(request, standings, cleanup))
        simulation = _place(channel, orders, root)
        signals.catch(signal.SIGTERM, signal.SIGINT)
        output, books, progress = Output(), Books(), None
        if channel.is_root:
            output, books, progress = root.output, root.books, request.progress
        if isinstance(output, FolderOutput):
            root.summary["identity"] = output.identity
            output.begin(orders.step, root.summary)
        where = orders.folder is not None, orders.regional, progress, orders.step, orders.clock
        loop = Loop(simulation, output, books, signals, *where, {"setup": time.perf_counter() - began}, request.monitor)
        status = loop.run()
        totals = loop.finish(status)
        loop.simulation.close()
        if channel.is_root and channel.size > 1:  # the broadcast below cannot count itself
            totals["ledger"]["statistics"]["collectives"] += 2
        return channel.on_root(lambda: root.close(loop, status, totals, request.accounting), Purpose.STATISTICS)


def _place(channel: Channel, orders: Orders, root: Root) -> Simulation:
    """Collective. Give every rank its block, with its particles where the run starts or resumes."""
    job, whole = (orders.job, (root.problem.graph, root.problem.objective, root.owners) if channel.is_root else None)
    simulation = Simulation(channel, job, whole)
    if orders.resumed:
        checkpoint = root.output.checkpoint if channel.is_root else None
        simulation.restore(orders.step, checkpoint.reader if checkpoint else lambda name: np.empty)
    elif orders.start is not None:
        simulation.start(orders.start.positions(job.seed, simulation.block.layout.ids, job.dim))
    else:
        x = np.empty((simulation.block.count, job.dim))
        simulation.transfer.scatter(root.problem.positions() if channel.is_root else x, x, Purpose.SETUP)
        simulation.start(x)
    return simulation


def code_in(request: Request) -> list[object]:
    """The user's functions and classes. Each rank calls its own, as they may hold what cannot be sent."""
    return callables_in(request.source) + callables_in(request.changes)
