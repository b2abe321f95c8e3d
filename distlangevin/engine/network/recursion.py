"""The time model, which runs and predictions share.

Each particle has a clock, and there is no barrier. In a phase of a step, particle i sends at its time t_i, computes
the gradients that need no message, waits for the last message, and computes the remaining gradients:

    t_i = max(t_i + early c_i, max_j (t_j + l_ji)) + late c_i

For an exact mean, l_ji is the time from j up a spanning tree to its root, and down again to i.
"""

import math
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Flags, Floats, Integers
from distlangevin.engine.network.model import ArcTimes
from distlangevin.engine.phases import before_arrival
from distlangevin.jit.elementary import exp, log, sin_cos
from distlangevin.jit.kernel import kernel
from distlangevin.noise import Stream, subseed, uniform_pair
from distlangevin.tracing.nodes import Kind, Node

STREAM, DRAW = int(Stream.UNIFORM), 1 << 32  # a rule numbers its own draws from 0, and never gets this far
WIDEST_DRAW = 4.0  # standard deviations. The bound limits how many messages an asynchronous particle has in flight.


class Work(NamedTuple):
    """The gradients of a phase: those that overlap with its messages, and those that come after them."""

    early: float
    late: float

    @classmethod
    def of(cls, nodes: list[Node]) -> Work:
        early = sum(node.kind is Kind.GRADIENT for node in before_arrival(nodes))
        return cls(float(early), float(sum(node.kind is Kind.GRADIENT for node in nodes) - early))


class Queues(NamedTuple):
    """A message must wait until its link has transmitted the one before it."""

    arrivals: Floats  # of each link's latest message
    links: Integers  # of each arc. The layers of a changing graph may share one


class Jitter(NamedTuple):
    """Compute times are multiplied by lognormal factors of mean 1."""

    seed: int
    sigma: float  # of the factor's logarithm

    @classmethod
    def of(cls, seed: int, spread: float) -> Jitter:
        return cls(subseed(seed, DRAW), math.sqrt(math.log1p(spread**2)))

    @property
    def least(self) -> float:
        return math.exp(-self.sigma * (WIDEST_DRAW + self.sigma / 2))


@kernel
def jitter_factor(jitter: Jitter, step: int, particle: int) -> float:
    radial, angular = uniform_pair(jitter.seed, STREAM, step, particle, 0)
    normal = math.sqrt(-2.0 * log(1.0 - radial)) * sin_cos(angular)[1]
    return exp(jitter.sigma * (min(max(normal, -WIDEST_DRAW), WIDEST_DRAW) - jitter.sigma / 2))


@kernel
def jittered(jitter: Jitter, step: int, ids: Integers, compute: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = compute[i] * jitter_factor(jitter, step, ids[i])


@kernel
def last_arrivals(
    starts: Integers,
    speakers: Integers,
    times: ArcTimes,
    flags: Flags | None,
    places: Integers,
    queues: Queues | None,
    sent: Floats,
    out: Floats,
) -> None:
    """When each particle has all its messages. An arc carries one if flags[places[arc]], or if there are no flags."""
    stride = np.uint64(len(times.travel) > 1)
    for i in range(len(out)):
        latest = 0.0
        for arc in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            arrival = sent[speakers[arc]] + times.travel[arc * stride]
            if flags is not None and not flags[places[arc]]:
                continue
            if queues is not None:
                arrival = max(arrival, queues.arrivals[queues.links[arc]] + times.transmission[arc * stride])
                queues.arrivals[queues.links[arc]] = arrival
            latest = max(latest, arrival)
        out[i] = latest


@kernel
def departures(times: Floats, speaks: Flags | None, queues: Floats | None, transmission: float, out: Floats) -> None:
    """When the messages of a complete graph leave, or -inf. `queues` hold when each particle's links are free again."""
    for i in range(len(out)):
        if speaks is not None and not speaks[i]:
            out[i] = -np.inf
        elif queues is None:
            out[i] = times[i]
        else:
            out[i] = max(times[i], queues[i])
            queues[i] = out[i] + transmission


@kernel
def two_latest(sent: Floats, out: Floats) -> None:
    """The two largest times, which are all that a complete graph's arrivals depend on."""
    first = second = -np.inf
    for time in sent:
        first, second = max(first, time), max(second, min(first, time))
    out[0], out[1] = first, second


@kernel
def last_arrivals_from_all(latest: Floats, travel: float, sent: Floats, out: Floats) -> None:
    """On a complete graph. The last particle to send does not wait for itself."""
    for i in range(len(out)):
        out[i] = max(0.0, (latest[1] if sent[i] == latest[0] else latest[0]) + travel)


@kernel
def reaches_root(up: Floats, sent: Floats, out: Floats) -> None:
    """When the root of a spanning tree has the values of all these particles."""
    out[0] = 0.0
    for i in range(len(up)):
        out[0] = max(out[0], sent[i] + up[i])


@kernel
def wait_for_mean(at_root: Floats, down: Floats, arrivals: Floats) -> None:
    """`at_root` has what `reaches_root` gave for each part of the particles."""
    summed = 0.0
    for time in at_root:
        summed = max(summed, time)
    for i in range(len(down)):
        arrivals[i] = max(arrivals[i], summed + down[i])


@kernel
def proceed(work: Work, costs: Floats, arrivals: Floats | None, times: Floats) -> None:
    """Move the clocks to the end of a phase."""
    for i in range(len(costs)):
        ready = times[i] + work.early * costs[i]
        if arrivals is not None:
            ready = max(ready, arrivals[i])
        times[i] = ready + work.late * costs[i]
