"""One rank's account of what it has sent."""

from enum import IntEnum, unique

import numpy as np

from distlangevin.arrays import Integers
from distlangevin.jit.kernel import kernel

# The counts of the method's own work, by their place in `Ledger.work`. Gradients are summed over the particles.
WORK = "edge_messages", "halo_states", "rounds", "edge_bytes", "gradients"
EDGE_MESSAGES, HALO_STATES, ROUNDS, EDGE_BYTES, GRADIENTS = range(len(WORK))


@unique
class Purpose(IntEnum):
    """Why a message is sent. It is also the message's tag."""

    HALO = 0
    DISCOVERY = 1
    STATISTICS = 2
    CHECKPOINT = 3
    SETUP = 4
    CLOCK = 5
    PROBE = 6


ALGORITHM = slice(Purpose.HALO, Purpose.DISCOVERY + 1)


class Ledger:
    """Plain arrays, so that compiled code can count in them."""

    def __init__(self, ranks: int) -> None:
        self.sent = np.zeros((len(Purpose), ranks, 2), np.int64)  # messages and bytes, by purpose and target
        self.collectives = np.zeros(len(Purpose), np.int64)
        self.work = np.zeros(len(WORK), np.int64)
        self.waited = np.zeros(1)  # seconds, for the algorithm's own messages


@kernel
def tally(work: Integers, place: int, amount: int) -> None:
    work[place] += amount


@kernel
def book(account: Integers, target: int, size: int) -> None:
    """Count one message in `Ledger.sent[purpose]`."""
    account[target, 0] += 1
    account[target, 1] += size
