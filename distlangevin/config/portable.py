"""A resolved config as files that run again, and as an identity that tells one problem from another."""

import hashlib
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from scipy import sparse

from distlangevin.config.schema import Config
from distlangevin.files.data_sets import READING_KEYS, read_data_set
from distlangevin.files.graph_writers import matrix_market_text
from distlangevin.files.graphs import graph_from_object

# These change how long a run goes on and what it costs, but not its path.
FREE_ON_RESUME = "steps", "stop", "checkpoint", "partition"


@dataclass(frozen=True)
class Portable:
    tables: dict[str, Any]  # with TOML's types, and paths
    attachments: dict[str, bytes]  # files that stand in for the Python objects that were passed

    def plain(self) -> dict[str, Any]:
        return dict(_textual(self.tables))

    def toml(self) -> str:
        return tomli_w.dumps(self.plain())

    def identity(self) -> dict[str, str]:
        """Each key that fixes the run's path, with its value, or for a file a digest of its content."""
        fixed = {name: table for name, table in self.tables.items() if name not in FREE_ON_RESUME}
        return {dotted: self._token(value) for dotted, value in _leaves(fixed, "")}

    def _token(self, value: Any) -> str:
        if isinstance(value, Path):
            with (
                io.BytesIO(self.attachments[str(value)]) if str(value) in self.attachments else value.open("rb") as file
            ):
                return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        if isinstance(value, list):
            text = f"[{', '.join(map(self._token, value))}]"
            return text if len(text) < 80 else f"list:{hashlib.sha256(text.encode()).hexdigest()}"
        return f"{value:.12g}" if isinstance(value, float) else str(value)  # solved values may differ in last bits


def portable(config: Config) -> Portable:
    tables, attachments = config.as_dict(), {}

    def attach(name: str, content: bytes) -> Path:
        attachments[name] = content
        return Path(name)

    def detach_graphs(graph: dict[str, Any], name: str) -> None:
        if graph["kind"] == "object":
            keys = {"weight": graph.pop("weight", None), "directed": graph.get("directed")}
            text = matrix_market_text(graph_from_object(graph.pop("graph"), **keys), Path(name))
            graph.update(kind="file", path=attach(f"{name}.mtx", text.encode()))
        for number, inner in enumerate([graph["base"]] if "base" in graph else graph.get("graphs", [])):
            detach_graphs(inner, f"{name}-{number}")

    detach_graphs(tables["graph"], "input-graph")
    if tables["init"]["kind"] == "values":
        tables["init"] = {"kind": "file", "path": attach("input-init.npy", _saved(np.save, tables["init"]["values"]))}
    objective = tables["objective"]
    sources = {name: objective.get(name) for name in ("data", "test_data")}
    if not all(source is None or isinstance(source, str | Path) for source in sources.values()):
        # Both are saved as they were read together, so that a rerun has the same columns and coding of labels.
        reading = {name: objective.pop(name) for name in READING_KEYS if name in objective}
        objective["skip_rows"] = 0
        for name, table in zip(sources, read_data_set(*sources.values(), **reading), strict=True):
            if table is not None:
                parts = {"X": table.features}
                if sparse.issparse(table.features):
                    parts = dict(np.load(io.BytesIO(_saved(sparse.save_npz, table.features, compressed=False))))
                objective[name] = attach(f"input-{name}.npz", _saved(np.savez, **parts, y=table.target))
    for name in ("value", "gradient", "prox", "penalty"):
        if callable(objective.get(name)):  # code cannot be saved, so the file can only name it
            objective[name] = getattr(objective[name], "__name__", "a Python object")
    return Portable(tables, attachments)


def _saved(save: Any, *arguments: Any, **keywords: Any) -> bytes:
    stream = io.BytesIO()
    save(stream, *arguments, **keywords)
    return stream.getvalue()


def _textual(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _textual(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_textual(inner) for inner in value]
    return value if isinstance(value, bool | int | float) else str(value)


def _leaves(value: Any, dotted: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _leaves(inner, f"{dotted}.{name}".lstrip("."))
    else:
        yield dotted, value
