"""Many runs in one job: one after another on all ranks, or side by side on groups of them."""

import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from distlangevin.comm.channel import Channel, open_channel
from distlangevin.comm.groups import group_size, split
from distlangevin.comm.ledger import Purpose
from distlangevin.config.document import Document
from distlangevin.errors import InputError
from distlangevin.experiment.loop import Monitor
from distlangevin.experiment.run import Request, execute
from distlangevin.experiment.signals import Signals
from distlangevin.problem.reuse import reusing
from distlangevin.results.result import Result

Outcome = Result | InputError  # a run that diverged or was interrupted has a Result too


def run_request(
    document: Document, changes: Mapping[str, Any], *, accounting: bool, monitor: Monitor | None = None
) -> Request:
    """One run of a study. To save time over many runs, it probes its rate only if the config asks for that."""
    return Request(document, changes, accounting=accounting, probes_by_default=False, monitor=monitor)


class Stopped(Exception):
    """A signal came, so the group starts no further run."""


@dataclass
class Worker:
    """A group of ranks that makes one run at a time."""

    channel: Channel
    signals: Signals
    stopped: bool = False

    def run(self, request: Request) -> Outcome:
        """Collective in the group. Raises Stopped if a signal came before the run."""
        signalled = self.channel.reduce(np.array([int(self.signals.raised)]), "max", Purpose.SETUP)[0]
        if self.stopped or signalled:
            self.stopped = True
            raise Stopped
        try:
            result = execute(request, self.channel.communicator)
        except InputError as refusal:
            return refusal
        self.stopped = result.summary["status"] == "interrupted"
        return result


def run_tasks[T](
    count: int, task: Callable[[int, Worker], T], *, ranks_per_run: int | None = None, comm: Any = None
) -> tuple[dict[int, T], bool]:
    """Collective. For each index below `count`, all ranks of one group call `task(index, worker)`.

    Every rank gets the answers of the groups' roots by index, and whether a signal ended the batch, in which
    case some indices have no answer.
    """
    answers: dict[int, T] = {}
    with open_channel(comm) as channel, ExitStack() as cleanup, reusing():
        signals = Signals(cleanup)
        signals.catch(signal.SIGTERM, signal.SIGINT, signal.SIGUSR1)
        size = channel.on_root(lambda: group_size(channel.size, ranks_per_run))
        with split(channel, size) as group, suppress(Stopped):
            worker = Worker(group.channel, signals)
            for index in _share(count, group.number, group.total):
                answer = task(index, worker)
                if group.channel.is_root:
                    answers[index] = answer
        shares = channel.gather((answers, worker.stopped), Purpose.SETUP)
        merged = {index: answer for share, _ in shares for index, answer in share.items()}
        interrupted = any(stopped for _, stopped in shares)
        return channel.broadcast((dict(sorted(merged.items())), interrupted), Purpose.SETUP)


def run_batch[T](
    requests: Sequence[Request],
    keep: Callable[[int, Outcome], T],
    *,
    ranks_per_run: int | None = None,
    comm: Any = None,
) -> tuple[dict[int, T], bool]:
    """Collective: every rank passes the same requests. A run that is refused does not stop the others.

    After each run, the root of its group calls `keep(index in requests, outcome)`. Its answers are returned
    as by `run_tasks`.
    """

    def task(index: int, worker: Worker) -> Any:
        outcome = worker.run(requests[index])
        return keep(index, outcome) if worker.channel.is_root else None

    return run_tasks(len(requests), task, ranks_per_run=ranks_per_run, comm=comm)


def _share(tasks: int, group: int, groups: int) -> list[int]:
    """One group's tasks. They are shuffled first, or else one group could get every large point of a grid."""
    return sorted(np.random.default_rng(0).permutation(tasks)[group::groups].tolist())
