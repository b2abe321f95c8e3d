"""Many runs in one job: one after another on all ranks, or side by side on groups of them."""

import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

import numpy as np

from distlangevin.comm.channel import open_channel
from distlangevin.comm.groups import group_size, split
from distlangevin.comm.ledger import Purpose
from distlangevin.errors import InputError
from distlangevin.experiment.run import Request, execute
from distlangevin.experiment.signals import Signals
from distlangevin.results.result import Result

T = TypeVar("T")
Outcome = Result | InputError  # a run that diverged or was interrupted has a Result too


def run_batch(
    requests: Sequence[Request],
    keep: Callable[[int, Outcome], T],
    *,
    ranks_per_run: int | None = None,
    comm: Any = None,
) -> tuple[dict[int, T], bool]:
    """Collective: every rank passes the same requests. A run that is refused does not stop the others.

    After each run, the root of its group calls `keep(place in requests, outcome)`. Every rank gets those
    answers by place, and whether a signal ended the batch, in which case some places have no answer.
    """
    answers: dict[int, T] = {}
    with open_channel(comm) as channel, ExitStack() as cleanup:
        signals = Signals(cleanup)
        signals.catch(signal.SIGTERM, signal.SIGINT, signal.SIGUSR1)
        size = channel.on_root(lambda: group_size(channel.size, ranks_per_run))
        stopped = False
        with split(channel, size) as group:
            for place in _share(len(requests), group.number, group.total):
                stopped = group.channel.reduce(np.array([int(signals.raised)]), "max", Purpose.SETUP)[0]
                if stopped:
                    break
                outcome = _attempt(requests[place], group.channel.communicator)
                if group.channel.is_root:
                    answers[place] = keep(place, outcome)
                if stopped := isinstance(outcome, Result) and outcome.summary["status"] == "interrupted":
                    break
        shares = channel.gather((answers, bool(stopped)), Purpose.SETUP)
        merged = dict(sorted((place, answer) for share, _ in shares for place, answer in share.items()))
        return channel.broadcast((merged, any(early for _, early in shares)), Purpose.SETUP)


def _share(runs: int, group: int, groups: int) -> list[int]:
    """Runs are dealt in a shuffled order: dealt in turn, one group could get every large point of a grid."""
    return sorted(np.random.default_rng(0).permutation(runs)[group::groups].tolist())


def _attempt(request: Request, communicator: Any) -> Outcome:
    try:
        return execute(request, communicator)
    except InputError as refusal:
        return refusal
