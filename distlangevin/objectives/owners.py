"""The ranks that hold the particles' own rows, and how root asks them questions.

Every answer belongs to one particle, and root combines the answers in an order that depends on the particles alone.
So the results have the same bits on any number of ranks. One process that holds everything goes the same way.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError

Ask = Callable[[Callable[[], Any]], list[Any]]  # has every rank call a function, and returns their answers
NUMBERS_AT_ONCE = 1 << 22  # in the messages of one question


def _ask_self(question: Callable[[], Any]) -> list[Any]:
    return [question()]


class Owners:
    """Each rank has its own. Where one is part of a message, it arrives as the receiver's."""

    def __init__(self, rank: int = 0, ranks: int = 1, ask: Ask = _ask_self) -> None:
        self.rank, self.ranks, self._ask = rank, ranks, ask
        self.rank_of: Integers = np.zeros(0, int)  # for each particle; empty until they are placed
        self.held: dict[str, Any] = {}  # what this rank keeps from one question to the next
        self.digests: dict[str, tuple[Path, str]] = {}  # on root: each file's path and digest, by a dotted name

    @property
    def own(self) -> Integers:
        """This rank's particles."""
        return np.flatnonzero(self.rank_of == self.rank)

    def place(self, rank_of: Integers) -> None:
        self.tell(Owners._begin, rank_of)

    def _begin(self, rank_of: Integers) -> None:
        self.rank_of, self.digests = rank_of, {}
        self.held.clear()

    def tell[T](self, function: Callable[..., T], *arguments: Any) -> list[T]:
        """`function(owners, *arguments)` on every rank."""
        return self._ask(partial(function, self, *arguments))

    def each[T](self, function: Callable[..., T], *arguments: Any, ids: Integers | None = None) -> list[T]:
        """`function(owners, particle, *arguments)` at the owner of each particle. The first one's refusal is raised."""
        ids = np.arange(len(self.rank_of)) if ids is None else ids
        found: dict[int, Any] = {}
        for answers in self.tell(Owners._answer_each, function, arguments, ids):
            found |= answers
        for particle in ids.tolist():
            if isinstance(found[particle], InputError):
                raise found[particle]
        return [found[particle] for particle in ids.tolist()]

    def _answer_each(self, function: Callable[..., Any], arguments: tuple[Any, ...], ids: Integers) -> dict[int, Any]:
        answers = {}
        for particle in ids[self.rank_of[ids] == self.rank].tolist():
            try:
                answers[particle] = function(self, particle, *arguments)
            except InputError as error:
                return answers | {particle: error}
        return answers

    def total(self, function: Callable[..., Any], *arguments: Any, ids: Integers | None = None, size: int) -> Floats:
        """The sum of what `each` returns, where every answer has about `size` numbers."""
        total: Any = 0.0
        for group in groups(np.arange(len(self.rank_of)) if ids is None else ids, size):
            total = sum(self.each(function, *arguments, ids=group), total)
        return np.asarray(total)


def groups(ids: Integers, size: int) -> list[Integers]:
    """Few enough particles at a time for `size` numbers each. Interleaving them keeps all ranks at work."""
    count = min(len(ids), 1 + len(ids) * size // NUMBERS_AT_ONCE)
    return [ids[first::count] for first in range(count)]


_of_run: ContextVar[Owners | None] = ContextVar("of_run", default=None)


@contextmanager
def planning_with(owners: Owners) -> Iterator[None]:
    """Inside this block, a problem that is assembled leaves the particles' files to these ranks."""
    token = _of_run.set(owners)
    try:
        yield
    finally:
        _of_run.reset(token)


def owners_of_run() -> Owners | None:
    """None if this process holds everything."""
    owners = _of_run.get()
    return owners if owners is not None and owners.ranks > 1 else None
