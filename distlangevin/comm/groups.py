"""Splitting the ranks into equal groups that work side by side."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from distlangevin.comm.channel import Channel, open_channel
from distlangevin.errors import InputError


class Group(NamedTuple):
    channel: Channel  # among this group's ranks
    number: int
    total: int  # how many groups there are


def group_size(ranks: int, wanted: int | None) -> int:
    """By default, all ranks form one group."""
    if wanted is None:
        return ranks
    if not isinstance(wanted, int) or wanted < 1 or ranks % wanted:
        sizes = ", ".join(str(size) for size in range(1, ranks + 1) if ranks % size == 0)
        raise InputError(f"--ranks-per-run {wanted} does not divide the rank count, {ranks}. Choose from: {sizes}.")
    return wanted


@contextmanager
def split(channel: Channel, size: int) -> Iterator[Group]:
    """Collective. Consecutive ranks stay together, as they are the likeliest to share a host."""
    number = channel.rank // size
    communicator = channel.communicator.Split(number, channel.rank)
    try:
        with open_channel(communicator) as own:
            yield Group(own, number, channel.size // size)
    finally:
        communicator.Free()
