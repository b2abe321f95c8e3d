"""The vote, a few times a second, by which ranks agree to stop or to save."""

import time

import numpy as np

from distlangevin.comm.channel import Channel
from distlangevin.comm.ledger import Purpose
from distlangevin.experiment.signals import Signals

POLL_SECONDS = 0.4
# Stopping to vote and to write rows takes a few latencies. On a slow link, votes are this many latencies apart.
POLL_LATENCIES, LONGEST_POLL_SECONDS = 200, 4.0
POLL_GROWTH = 64  # Early steps say little about the pace, so a vote lengthens the interval at most this much.


class Poll:
    def __init__(self, channel: Channel, signals: Signals, save_every: float, step: int) -> None:
        self.channel, self.signals, self.save_every = channel, signals, save_every
        self.interval, self.next_step, self.voted_at = 1, step + 1, time.perf_counter()
        self.interrupted = False
        self.waited = self.latency = np.inf  # by this rank in the last vote, and by all in the quickest

    def vote(self, saved_at: float) -> bool:
        """Collective, at `next_step`. Settles when to vote again, and returns whether a checkpoint is due."""
        now = time.perf_counter()
        seconds = POLL_SECONDS
        if self.latency < np.inf:
            seconds = min(max(seconds, POLL_LATENCIES * self.latency), LONGEST_POLL_SECONDS)
        interval = max(1, int(self.interval * min(seconds / (now - self.voted_at), POLL_GROWTH)))
        # One max-reduction settles all four. The interval is negated, so that the shortest one wins.
        votes = np.array([self.signals.raised, now - saved_at >= self.save_every, -interval, self.waited])
        interrupted, overdue, shortest, waited = self.channel.reduce(votes, "max", Purpose.STATISTICS).tolist()
        self.interrupted, self.interval, self.voted_at = bool(interrupted), -int(shortest), time.perf_counter()
        self.waited, self.latency = self.voted_at - now, min(self.latency, waited)
        self.next_step += self.interval
        return bool(overdue)
