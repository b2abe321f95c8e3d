"""The config reference, in Markdown, from the tables' own declarations."""

import inspect
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from distlangevin.section import Section


def table_reference(title: str, section: type[Section]) -> str:
    return _entry(f"## {title}", inspect.getdoc(section) or "", section.model_fields)


def kinds_reference(name: str, kinds: Mapping[str, type[Section]], default: str | None) -> str:
    """A table with kinds. Keys that most kinds have are listed once."""
    fields = [item for section in kinds.values() for item in section.model_fields.items()]
    shared = {
        word: field
        for word, field in fields
        if sum(_row(word, field) == _row(*other) for other in fields) > 2 / 3 * len(kinds)
    }
    entries = [_entry(f"## [{name}]", f"The default kind is `{default}`." if default else "", shared)]
    seen: dict[tuple[str, ...], str] = {}
    for kind, section in kinds.items():
        own = {word: field for word, field in section.model_fields.items() if word not in shared}
        text, rows = inspect.getdoc(section) or "", tuple(_row(*item) for item in own.items())
        if lacking := [f"`{word}`" for word in shared if word not in section.model_fields]:
            text += f" It takes no {' or '.join(lacking)}."
        if len(rows) > 3 and seen.setdefault(rows, kind) != kind:
            text, own = f"{text} Its keys are those of `{seen[rows]}`.", {}
        entries.append(_entry(f'### {name}.kind = "{kind}"', text, own))
    return "\n\n".join(entries)


def _entry(heading: str, text: str, fields: Mapping[str, FieldInfo]) -> str:
    rows = ["| key | default | meaning |", "|---|---|---|", *(_row(*item) for item in fields.items())]
    return "\n\n".join(filter(None, [heading, text, "\n".join(rows) if fields else ""]))


def _row(word: str, field: FieldInfo) -> str:
    if field.is_required():
        default = "required"
    else:
        value = field.get_default(call_default_factory=True)
        default = "" if value is None else f"`{json.dumps(value)}`"
    meaning = str(field.description)
    if any(choice not in meaning + default for choice in _choices([field.annotation])):
        meaning += f" One of {', '.join(f'`{choice}`' for choice in _choices([field.annotation]))}."
    return f"| `{word}` | {default} | {meaning.replace('|', '&#124;')} |"


def _choices(annotations: Iterable[object]) -> Iterator[str]:
    for annotation in annotations:
        arguments = get_args(annotation)
        yield from map(str, arguments) if get_origin(annotation) is Literal else _choices(arguments)
