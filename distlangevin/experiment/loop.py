"""The time loop. It runs many compiled steps at a time, and handles output, checkpoints and signals in between."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.comm.ledger import Purpose
from distlangevin.engine.regions import FEWEST_PARTICLES, REVIEW_EVERY, redrawn
from distlangevin.engine.settings import STRETCH
from distlangevin.engine.simulation import Simulation
from distlangevin.engine.statistics import DIVERGED, STOPPED
from distlangevin.experiment.output import Output
from distlangevin.experiment.poll import Poll
from distlangevin.experiment.signals import Signals
from distlangevin.experiment.totals import RunningTotals
from distlangevin.results.checkpoint import Member, Stream
from distlangevin.results.series import Columns, column_names

SHORTEST_SYNCED_RUN = 2.0  # seconds: a run shorter than this is cheaper to repeat than to flush to the disk

Progress = Callable[[int, int, dict[str, float]], None]  # the step, the last step, and the latest row


class Monitor(Protocol):
    """Ends a run that is not worth finishing, such as a poor candidate in tuning."""

    every: int  # steps between its decisions

    def abandons(self, series: Columns) -> bool: ...


@dataclass
class Loop:
    """Collective. Every branch depends only on values that all ranks share."""

    simulation: Simulation
    output: Output
    totals: RunningTotals
    signals: Signals
    saves: bool  # root has a folder
    regional: bool  # ownership follows the particles
    progress: Progress | None
    step: int
    clock: float  # the sum of the step sizes so far
    seconds: dict[str, float] = field(default_factory=dict)
    monitor: Monitor | None = None

    def __post_init__(self) -> None:
        self.channel, self.job = self.simulation.block.channel, self.simulation.block.job
        self.names = column_names(self.job.extra_statistics)
        self.latest: dict[str, float] = {}
        self.seconds = dict.fromkeys(("setup", "compute", "wait", "statistics", "output"), 0.0) | self.seconds
        self.began = self.saved_at = time.perf_counter()

    def run(self) -> str:
        """Go on to the end, and return the status."""
        job, record = self.job, self.job.record
        due = _falls_on(self.step, record.every) or self.step == job.steps
        stop_code = self._timed("statistics", self.simulation.statistics.record, self.step) if due else 0
        self._write(self.step, stop_code)
        poll = Poll(self.channel, self.signals, job.checkpoint.every_seconds, self.step)
        review = REVIEW_EVERY if self.regional and job.nodes >= FEWEST_PARTICLES * self.channel.size else None
        monitored = self.monitor.every if self.monitor else None
        intervals = [every for every in (record.states_every, job.checkpoint.every_steps, review, monitored) if every]
        while not (stop_code or poll.interrupted or self.step == job.steps):
            start = self.step
            if start and _falls_on(start, review):
                self.simulation = self._timed("compute", redrawn, self.simulation, start)
            next_multiples = [start + every - start % every for every in intervals]
            stop = min(job.steps, poll.next_step, start + STRETCH, *next_multiples)
            stop_code = self._advance(stop)
            self._write(start, stop_code)
            if _falls_on(self.step, monitored) and not stop_code and self.step < job.steps and self._is_abandoned():
                return "abandoned"
            save = _falls_on(self.step, job.checkpoint.every_steps)
            if self.step == poll.next_step:
                save |= poll.vote(self.saved_at)
                if self.progress is not None:
                    self.progress(self.step, job.steps, self.latest)
            if save and not (stop_code or poll.interrupted or self.step == job.steps):  # `finish` saves the last step.
                self.checkpoint(durable=True)
        if stop_code == STOPPED and job.stop.watched:
            return "crossed"
        if stop_code == STOPPED:
            return "converged" if job.stop.tests_optimality else "consensus"
        if stop_code == DIVERGED:
            return "diverged"
        return "finished" if self.step == job.steps else "interrupted"

    def finish(self, status: str) -> None:
        self._timed("output", self.output.add_state, self._stream(self._positions(), Purpose.STATISTICS))
        if status != "diverged":
            lasted = time.perf_counter() - self.began + self.seconds["setup"] > SHORTEST_SYNCED_RUN
            self.checkpoint(durable=lasted or status == "interrupted")

    def _is_abandoned(self) -> bool:
        monitor = self.monitor
        assert monitor is not None
        return self.channel.on_root(lambda: monitor.abandons(self.output.history()), Purpose.STATISTICS)

    def _timed(self, account: str, action: Callable[..., Any], *arguments: object) -> Any:
        began = time.perf_counter()
        answer = action(*arguments)
        self.seconds[account] += time.perf_counter() - began
        return answer

    def _advance(self, stop: int) -> int:
        # Compiled code times its own waiting and statistics. Those seconds are moved out of "compute".
        inner = {"wait": self.channel.ledger.waited, "statistics": self.simulation.statistics.table.seconds}
        for timer in inner.values():
            timer[0] = 0.0
        self.step, stop_code = self._timed("compute", self.simulation.advance, self.step, stop)
        for account, timer in inner.items():
            self.seconds[account] += float(timer[0])
            self.seconds["compute"] -= float(timer[0])
        return int(stop_code)

    def _write(self, start: int, stop_code: int) -> None:
        """Put out the rows recorded since `start`, and a frame if one is due."""
        began, rule, every = time.perf_counter(), self.job.rule, self.job.record.states_every
        columns = self.simulation.statistics.take()
        columns["time"] = columns["step"] * float(rule.step)
        if rule.step_schedule:
            clocks = np.cumsum(np.append(self.clock, rule.step_sizes(np.arange(start, self.step))))
            columns["time"], self.clock = clocks[columns["step"] - start], float(clocks[-1])
        if self.channel.is_root and len(columns["step"]):
            columns["clusters"] = columns["clusters"].astype(int)
            for name, carried in self.totals.counters().items():
                total = columns[name] + carried
                columns[name] = total / self.job.nodes if name == "gradients" else total.astype(np.int64)
            self.output.add_rows({name: columns[name] for name in self.names})
            self.latest = {name: columns[name][-1] for name in self.names}
        if every and (self.step % every == 0 or stop_code or self.step == self.job.steps):
            self.output.add_frame(self.step, self._stream(self._positions(), Purpose.STATISTICS))
        self.seconds["output"] += time.perf_counter() - began

    def _positions(self) -> Floats:
        return self.simulation.positions(self.step)

    def _stream(self, rows: Floats, purpose: Purpose) -> Stream:
        return partial(self.simulation.transfer.collect, rows, purpose=purpose)

    def checkpoint(self, durable: bool) -> None:
        if not self.saves:
            return
        began, owners = time.perf_counter(), None
        if self.regional and self.simulation.root:
            owners = self.simulation.root.owners
        totals = self.totals.total(self.channel, self.seconds, Purpose.CHECKPOINT)
        meta = {"step": self.step, "clock": self.clock, "ranks": self.channel.size, "totals": totals}
        members = {}
        for name, saved in self.simulation.state(self.step).items():
            transfer = self.simulation.transfer_of(saved, Purpose.CHECKPOINT)
            stream = partial(transfer.collect, saved.rows, purpose=Purpose.CHECKPOINT)
            members[name] = Member((transfer.nodes, saved.rows.shape[1]), stream)
        self.output.add_checkpoint(meta, members, owners, durable)
        self.saved_at = time.perf_counter()
        self.seconds["output"] += self.saved_at - began


def _falls_on(step: int, every: int | None) -> bool:
    return every is not None and step % every == 0
