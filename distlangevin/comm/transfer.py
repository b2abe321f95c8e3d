"""Moving a field between the ranks and root in particle order, a chunk at a time, so root never holds it all."""

from collections.abc import Callable, Iterator

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.channel import Channel
from distlangevin.comm.ledger import Purpose

CHUNK_NUMBERS = 1 << 19


class Transfer:
    def __init__(self, channel: Channel, ids: Integers, nodes: int, owners: Integers | None) -> None:
        """`owners` has every particle's rank, and only root needs it."""
        self.channel, self.nodes, self.owners = channel, nodes, owners
        self.by_id = np.argsort(ids, kind="stable").astype(np.uint32)
        self.sorted_ids = ids[self.by_id]

    def for_rows(self, counts: Integers, purpose: Purpose) -> Transfer:
        """Collective. The transfer of an array in which each of our particles has some number of consecutive rows."""
        all_counts = self.gather(counts[:, None].astype(float), purpose)
        firsts = np.zeros((len(counts), 1))
        self.scatter(all_counts.cumsum(axis=0) - all_counts, firsts, purpose)
        total = self.channel.broadcast(int(all_counts.sum()), purpose)
        offsets = firsts[:, 0].astype(np.int64) - (counts.cumsum() - counts)
        owners = None if self.owners is None else self.owners.repeat(all_counts[:, 0].astype(np.int64))
        return Transfer(self.channel, offsets.repeat(counts) + np.arange(counts.sum()), total, owners)

    def _chunks(self, dim: int) -> Iterator[tuple[Integers, Integers, Integers]]:
        """This rank's rows in each chunk; and on root, the chunk's rows in order of rank, and their counts."""
        size = max(1, CHUNK_NUMBERS // dim)
        for first in range(0, self.nodes, size):
            ends = np.array([first, min(first + size, self.nodes)], self.sorted_ids.dtype)
            low, high = np.searchsorted(self.sorted_ids, ends)
            owners = np.zeros(0, int) if self.owners is None else self.owners[first : first + size]
            counts = np.bincount(owners, minlength=self.channel.size)
            yield self.by_id[low:high], np.argsort(owners, kind="stable"), counts

    def collect(self, field: Floats, take: Callable[[Floats], object], purpose: Purpose) -> None:
        """Collective. Root's `take` gets the rows of all particles, chunk by chunk."""
        for mine, by_rank, counts in self._chunks(field.shape[1]):
            joined = self.channel.gather_rows(field.take(mine, axis=0), counts, purpose)
            if self.channel.is_root:
                places = np.empty_like(by_rank)
                places[by_rank] = np.arange(len(by_rank))
                take(joined.take(places, axis=0))

    def gather(self, field: Floats, purpose: Purpose) -> Floats:
        """Collective. All rows on root, and none elsewhere."""
        chunks = [field[:0]]
        self.collect(field, chunks.append, purpose)
        return np.concatenate(chunks)

    def distribute(self, give: Callable[[int], Floats], field: Floats, purpose: Purpose) -> None:
        """Collective. Root's `give(count)` supplies the next rows."""
        for mine, by_rank, counts in self._chunks(field.shape[1]):
            joined = give(len(by_rank)).take(by_rank, axis=0) if self.channel.is_root else np.empty(0)
            field[mine] = self.channel.scatter_rows(joined, counts, (len(mine), field.shape[1]), purpose)

    def scatter(self, all_rows: Floats, field: Floats, purpose: Purpose) -> None:
        """Collective. The reverse of `gather`."""
        self.distribute(row_reader(all_rows), field, purpose)


def row_reader(array: Floats) -> Callable[[int], Floats]:
    """A function that hands out the array's next so many rows at each call."""
    given = 0

    def give(count: int) -> Floats:
        nonlocal given
        given += count
        return array[given - count : given]

    return give
