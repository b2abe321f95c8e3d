"""Walks over the nested tables of configs and summaries."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any


def leaves(table: Mapping[Any, Any], *, into_lists: bool = True) -> Iterator[tuple[str, Any]]:
    """Each value that is not a table, with its dotted key.

    With `into_lists`, a list of tables is entered too, with keys such as `graph.graphs.0.kind`.
    """
    for name, value in table.items():
        if into_lists and isinstance(value, list) and value and all(isinstance(item, Mapping) for item in value):
            value = dict(enumerate(value))
        if isinstance(value, Mapping):
            for inner_name, leaf in leaves(value, into_lists=into_lists):
                yield f"{name}.{inner_name}", leaf
        else:
            yield str(name), value


def map_leaves(convert: Callable[[Any], Any], value: Any) -> Any:
    """A copy in dicts and lists, with everything that is not a table, a list or a tuple converted."""
    if isinstance(value, Mapping):
        return {name: map_leaves(convert, inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [map_leaves(convert, inner) for inner in value]
    return convert(value)


def deeper_than(limit: int, table: dict[str, Any]) -> bool:
    """Whether tables and lists nest more deeply. It goes level by level, so no depth can exhaust the stack."""
    level: list[Any] = [table]
    for _ in range(limit):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)
