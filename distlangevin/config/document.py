"""A config as the user gave it, before validation: read from its source, with changes laid over it."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from distlangevin.config.schema import KINDS, Config, validate
from distlangevin.errors import InputError, nearest
from distlangevin.examples import EXAMPLES
from distlangevin.files.graphs import GRAPH_SUFFIXES
from distlangevin.files.opening import read_text, suffix_of
from distlangevin.files.particle_files import file_of
from distlangevin.nested import deeper_than
from distlangevin.section import Section

Source = str | Path | Mapping[str, Any]
DEEPEST_NESTING = 30
FILE_KEYS = {
    "path",
    "data",
    "test_data",
    "source",
    "observables",
    "prox",
    "optimum",
    "matrix",
    "vector",
    "P",
    "Q",
    "R",
    "J",
    "preconditioner",
}


@dataclass(frozen=True)
class Document:
    tables: Mapping[str, Any]
    folder: Path  # that paths are relative to
    name: str = "run"

    def validated(self) -> Config:
        return validate(self.tables, self.folder)

    def changed(self, changes: Mapping[str, Any]) -> Document:
        """A copy with values set under dotted keys."""
        tables = dict(self.tables)
        # Whole tables and kinds go first, so that they do not undo the other changes.
        for dotted in sorted(changes, key=lambda dotted: (dotted.count("."), not dotted.endswith(".kind"))):
            table, _, rest = dotted.partition(".")
            if dotted.count(".") > DEEPEST_NESTING:
                raise InputError(f"Cannot set a key that lies more than {DEEPEST_NESTING} deep in {table}.")
            if table == "sweep" and rest:  # The keys of [sweep] are themselves dotted, so they are not split.
                tables["sweep"] = {**tables.get("sweep", {}), rest.strip("\"'"): changes[dotted]}
                continue
            if rest == "kind":
                tables[table] = _without_stale_keys(table, tables.get(table, {}), changes[dotted])
            tables = _with_value(tables, dotted.split("."), _as_table(dotted, changes[dotted]), dotted)
        return Document(tables, self.folder, self.name)


def read(source: Source | Document, *, graph_files: bool = False) -> Document:
    """A dict, a TOML file, the name of a shipped example or, if allowed, a graph file."""
    if isinstance(source, Document):
        return source
    if isinstance(source, Mapping):
        return Document({name: _as_table(name, value) for name, value in source.items()}, Path.cwd())
    path = Path(source).expanduser()
    if not path.is_file() and str(source) in EXAMPLES:
        path = EXAMPLES[str(source)]
    if not path.exists():
        hint = "" if path.suffix else f" Nor is it a shipped example. {nearest(str(source), EXAMPLES)}"
        raise InputError(f"{source}: no such file.{hint}")
    if graph_files and path.suffix.lower() != ".toml":
        return Document({"graph": {"kind": "file", "path": path.absolute()}}, Path.cwd(), path.stem)
    return Document(read_toml(path), path.absolute().parent, path.stem)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return _parse_toml(read_text(path), str(path))
    except tomllib.TOMLDecodeError as error:
        message = f"{path} is not valid TOML: {error}."
        if suffix_of(path) in GRAPH_SUFFIXES:
            message += ' It looks like a graph: name it in a config, under [graph] with kind = "file".'
        raise InputError(message) from None


def _parse_toml(text: str, source: str) -> dict[str, Any]:
    try:
        tables = tomllib.loads(text)
    except RecursionError:
        tables = None
    if tables is None or deeper_than(DEEPEST_NESTING, tables):
        raise InputError(f"{source} nests tables or lists more than {DEEPEST_NESTING} deep. No key needs that.")
    return tables


def parse_settings(settings: list[str]) -> dict[str, Any]:
    """`section.key=VALUE` words, with TOML values or bare words. Files are looked for here first."""
    changes = {}
    for setting in settings:
        dotted, equals, text = (part.strip() for part in setting.partition("="))
        if not equals or not dotted:
            raise InputError(f"--set {setting}: write it as section.key=VALUE, such as dynamics.step=0.01.")
        try:
            value = _parse_toml(f"value = {text}", f"--set {dotted}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        if dotted.rpartition(".")[2] in FILE_KEYS and isinstance(value, str) and file_of(Path(value), 0).is_file():
            value = str(Path(value).absolute())
        changes[dotted] = value
    return changes


def callables_in(value: Any) -> list[object]:
    """The functions and classes in a config, in an order that all ranks agree on."""
    if isinstance(value, Document):
        value = value.tables
    if isinstance(value, Section):
        return [type(value), *callables_in(dict(value))]
    if isinstance(value, list | tuple):  # such as the methods of a comparison
        items = [item for item in value if callable(item) or isinstance(item, Mapping | Section)]
    elif isinstance(value, Mapping):
        items = [value[name] for name in sorted(value, key=str)]
    else:
        return [value] if callable(value) else []
    return [code for item in items for code in callables_in(item)]


def _as_table(name: str, value: Any) -> Any:
    """From Python, a graph or a start may stand in place of its table."""
    if isinstance(value, Mapping | Section | str):
        return value
    if name == "graph":
        return {"kind": "object", "graph": value}
    if name == "init" and isinstance(value, np.ndarray | list):
        return {"kind": "values", "values": value}
    return value


def _with_value(table: Any, keys: list[str], value: Any, dotted: str) -> Any:
    if not keys:
        return value
    if isinstance(table, Section):
        table = {"kind": type(table), **table.model_dump(exclude_unset=True)}
    if not isinstance(table, Mapping):
        raise InputError(f"Cannot set {dotted}: it lies inside a value that is not a table.")
    return {**table, keys[0]: _with_value(table.get(keys[0], {}), keys[1:], value, dotted)}


def _without_stale_keys(name: str, table: Any, kind: Any) -> Any:
    """A table that changes kind loses the keys that only its old kind had."""
    kinds = KINDS[name].sections if name in KINDS else {}
    if not isinstance(table, Mapping) or not isinstance(kind, str) or kind not in kinds:
        return table
    old = kinds.get(str(table.get("kind", KINDS[name].default)))
    stale = set(old.model_fields) - set(kinds[kind].model_fields) if old else set()
    return {word: value for word, value in table.items() if word not in stale}
