"""Who owns what: the rows that a rank holds, and which of them cross to which rank."""

from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Integers


class Halo(NamedTuple):
    """A rank's own rows come first. Ghost rows follow, by owner and then by particle."""

    owned: int
    targets: Integers  # the ranks that need rows of ours
    slot_starts: Integers  # target t gets slots[slot_starts[t] : slot_starts[t + 1]]
    slots: Integers  # own rows
    sources: Integers  # the ranks whose rows we need
    ghost_starts: Integers  # source s fills the rows from owned + ghost_starts[s]


def halo_of(owned: int, slots: Integers, slot_ranks: Integers, ghost_ranks: Integers) -> Halo:
    """From the target of each slot and the owner of each ghost, both in rising order."""

    def grouped(ranks: Integers) -> tuple[Integers, Integers]:
        distinct, starts = np.unique(ranks, return_index=True)
        return distinct.astype(np.int64), np.append(starts, len(ranks))

    targets, slot_starts = grouped(slot_ranks)
    sources, ghost_starts = grouped(ghost_ranks)
    return Halo(owned, targets, slot_starts, slots.astype(np.int64), sources, ghost_starts)
