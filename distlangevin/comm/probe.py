"""Measuring latency and bandwidth by passing a message back and forth between two ranks."""

import time
from statistics import median
from typing import Any

import numpy as np

from distlangevin.comm.channel import MPI, Channel
from distlangevin.comm.ledger import Purpose

SMALL, LARGE = 8, 4 << 20  # bytes
SECONDS, FEWEST_TRIPS = 0.2, 5  # for each size
AGAIN, ENOUGH = range(100, 102)  # tags


def alone() -> Any:
    """A communicator of this rank only."""
    return MPI.COMM_SELF


def latency_and_bandwidth(channel: Channel, partner: int) -> tuple[float, float]:
    """Collective. Between root and `partner`, one way, in seconds and in bytes a second."""
    small, large = (_one_way_seconds(channel, partner, size) for size in (SMALL, LARGE))
    return small, LARGE / large


def _one_way_seconds(channel: Channel, partner: int, size: int) -> float:
    communicator, message, trips = channel.communicator, np.ones(size, np.uint8), list[float]()
    if channel.is_root:
        deadline = time.perf_counter() + SECONDS
        while (began := time.perf_counter()) < deadline or len(trips) < FEWEST_TRIPS:
            communicator.Send(message, partner, AGAIN)
            communicator.Recv(message, partner, AGAIN)
            trips.append(time.perf_counter() - began)
        communicator.Send(message[:0], partner, ENOUGH)
    elif channel.rank == partner:
        status = MPI.Status()
        communicator.Recv(message, 0, status=status)
        while status.tag == AGAIN:
            communicator.Send(message, 0, AGAIN)
            communicator.Recv(message, 0, status=status)
    # The median leaves out the first trip, which opens the connection.
    return channel.broadcast(median(trips) / 2 if trips else 0.0, Purpose.SETUP)
