"""Building a graph, an objective or an optimum once for the many runs of a study that share it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple, cast

from distlangevin.section import Section


class Built(NamedTuple):
    inputs: tuple[Any, ...]
    value: Any


_latest: ContextVar[dict[str, Built] | None] = ContextVar("latest", default=None)


@contextmanager
def reusing() -> Iterator[None]:
    """Inside this block, `reused` remembers. Input files and Python objects must not change during it."""
    outer = _latest.get()
    token = _latest.set({} if outer is None else outer)
    try:
        yield
    finally:
        _latest.reset(token)


def reused[T](name: str, build: Callable[..., T], *inputs: Any) -> T:
    """`build(*inputs)`, or inside `reusing` the last value of that name, if its inputs were the same.

    Only the last value is kept, so that a sweep over large graphs never holds two of them.
    """
    latest = _latest.get()
    if latest is None:
        return build(*inputs)
    if name not in latest or not _same(latest[name].inputs, inputs):
        latest.pop(name, None)
        latest[name] = Built(inputs, build(*inputs))
    return cast(T, latest[name].value)


def _same(one: Any, other: Any) -> bool:
    """Config values are compared by content, and other objects, such as arrays, by identity."""
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    if isinstance(one, Section):
        return _same(dict(one), dict(other))
    if isinstance(one, Mapping):
        return one.keys() == other.keys() and all(_same(one[name], other[name]) for name in one)
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other, strict=True))
    return isinstance(one, str | int | float | Path) and bool(one == other)
