"""The order in which particles update under asynchrony. It depends on no state, so every rank works it out alike."""

from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.engine.network.model import NetworkModel
from distlangevin.engine.network.recursion import Jitter, jitter_factor
from distlangevin.jit.kernel import kernel
from distlangevin.tracing.nodes import Exchange, Kind
from distlangevin.tracing.trace import Trace


class Events(NamedTuple):
    """The arrays have an entry for every particle of the run."""

    jitter: Jitter
    durations: Floats  # of an update, before jitter
    updates: Integers  # how many each has made
    ends: Floats  # the time at which each one's next update ends
    # A tournament. Entry k has the earlier of the particles at 2k and 2k + 1, and the second half lists all of them.
    winners: Integers

    @classmethod
    def of(cls, model: NetworkModel, trace: Trace, nodes: int) -> Events:
        """Pure averaging has no gradient, and takes the time of one."""
        gradients = max(1, len(trace.having(Kind.GRADIENT)))
        durations = gradients * model.compute_of(np.arange(nodes)) * model.batch_shares
        winners = np.tile(np.arange(nodes), 2)
        return cls(Jitter.of(trace.seed, model.jitter), durations, np.zeros(nodes, np.int64), np.zeros(nodes), winners)

    def most_in_flight(self, travel: float) -> float:
        """A bound on the messages that one particle sends while one of them travels."""
        return travel / (float(self.durations.min()) * self.jitter.least) + 1


def message_columns(trace: Trace) -> dict[Exchange, range]:
    """Where each value lies in a particle's message. A pushed value travels as a running total."""
    columns, used = {}, 0
    for node in trace.having(Kind.EXCHANGE):
        columns[node.detail] = range(used, used := used + node.columns(trace.dim))
    return columns


@kernel
def _play(events: Events, entry: int) -> None:
    """Of two updates that end together, that of the lower particle comes first."""
    one, other = events.winners[2 * entry], events.winners[2 * entry + 1]
    is_first = events.ends[one] < events.ends[other] or (events.ends[one] == events.ends[other] and one < other)
    events.winners[entry] = one if is_first else other


@kernel
def _duration(events: Events, particle: int) -> float:
    factor = jitter_factor(events.jitter, events.updates[particle], particle) if events.jitter.sigma else 1.0
    return events.durations[particle] * factor


@kernel
def begin_updates(events: Events, times: Floats) -> None:
    """Each particle begins its next update at some time."""
    for particle in range(len(times)):
        events.ends[particle] = times[particle] + _duration(events, particle)
    for entry in range(len(times) - 1, 0, -1):
        _play(events, entry)


@kernel
def next_particle(events: Events) -> int:
    return events.winners[1]


@kernel
def end_update(events: Events, particle: int) -> None:
    """The particle begins its next update at once."""
    events.updates[particle] += 1
    events.ends[particle] += _duration(events, particle)
    entry = (len(events.ends) + particle) // 2
    while entry:
        _play(events, entry)
        entry //= 2
