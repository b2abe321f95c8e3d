"""A resolved config as files that run again."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from scipy import sparse

from distlangevin.config.schema import Config
from distlangevin.errors import InputError
from distlangevin.files.data_sets import READING_KEYS, read_data_set
from distlangevin.files.graph_writers import annotated_graphml, matrix_market_text
from distlangevin.files.graphs import graph_from_object, is_networkx
from distlangevin.nested import leaves, map_leaves
from distlangevin.objectives.model_keys import ModelSection
from distlangevin.results.folder import CONFIG


@dataclass(frozen=True)
class Portable:
    tables: dict[str, Any]  # with TOML's types, and paths
    attachments: dict[str, bytes]  # files that stand in for the Python objects that were passed

    def plain(self) -> dict[str, Any]:
        return dict(map_leaves(_toml_value, self.tables))

    def toml(self) -> str:
        return tomli_w.dumps(self.plain())


def portable(config: Config) -> Portable:
    tables, attachments = config.as_dict(), {}

    def attach(name: str, content: bytes) -> Path:
        attachments[name] = content
        return Path(name)

    def detach_graphs(graph: dict[str, Any], name: str) -> None:
        if graph["kind"] == "object":
            keys = {"weight": graph.pop("weight", None), "directed": graph.get("directed")}
            source, attributes = graph.pop("graph"), config.network.attributes if config.network else []
            simple = graph_from_object(source, **keys)
            if attributes and is_networkx(source):  # [network] must find them again
                path = attach(f"{name}.graphml", annotated_graphml(source, simple, attributes).encode())
            else:
                path = attach(f"{name}.mtx", matrix_market_text(simple, Path(name)).encode())
            graph.update(kind="file", path=path)
        for number, inner in enumerate([graph["base"]] if "base" in graph else graph.get("graphs", [])):
            detach_graphs(inner, f"{name}-{number}")

    detach_graphs(tables["graph"], "input-graph")
    if tables["init"]["kind"] == "values":
        tables["init"] = {"kind": "file", "path": attach("input-init.npy", _saved(np.save, tables["init"]["values"]))}
    objective = tables["objective"]
    for name, content in _data_files(config, objective).items():
        objective[name] = attach(f"input-{name}.npz", content)
    _name_functions(tables)
    return Portable(tables, attachments)


def _data_files(config: Config, objective: dict[str, Any]) -> dict[str, bytes]:
    """An .npz file for `data` and `test_data`, if either is a Python object.

    Both are saved as they were read together, so that a rerun has the same columns and coding of labels. The keys
    that say how to read them no longer apply, and are removed from `objective`.
    """
    sources = {name: objective.get(name) for name in ("data", "test_data")}
    if all(source is None or isinstance(source, str | Path) for source in sources.values()):
        return {}
    reading = {name: objective.pop(name) for name in READING_KEYS if name in objective}
    objective["skip_rows"] = 0
    files = {}
    for name, table in zip(sources, read_data_set(*sources.values(), **reading), strict=True):
        if table is None:
            continue
        if sparse.issparse(table.features):
            parts = dict(np.load(io.BytesIO(_saved(sparse.save_npz, table.features, compressed=False))))
        elif table.image_shape:
            parts = {"X": table.features.reshape(-1, *table.image_shape)}
        else:
            parts = {"X": table.features}
        target = table.target
        if isinstance(config.objective, ModelSection) and table.has_classes:
            target = target.astype(np.int64)  # A model takes integer targets for classes.
        files[name] = _saved(np.savez, **parts, y=target)
    return files


def _name_functions(tables: dict[str, Any]) -> None:
    """Replace each function by its name, because code cannot be saved in a config."""
    objective = tables["objective"]
    for name in ("value", "gradient", "prox", "penalty", "model", "loss", "init"):
        if callable(objective.get(name)):
            objective[name] = getattr(objective[name], "__name__", "a Python object")
    if callable(force := tables.get("interaction", {}).get("force")):
        tables["interaction"]["force"] = getattr(force, "__name__", "a Python object")
    if isinstance(observables := tables["record"].get("observables"), dict):
        observables |= {name: "a Python function" for name, code in observables.items() if callable(code)}


def _saved(save: Any, *arguments: Any, **keywords: Any) -> bytes:
    stream = io.BytesIO()
    save(stream, *arguments, **keywords)
    return stream.getvalue()


def _toml_value(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return value if isinstance(value, bool | int | float) else str(value)


def with_copies(config: Portable, folder: Path, replaced: Iterable[str]) -> Portable:
    """The config with a copy attached of each input that the result would replace, such as an earlier state.npy."""
    targets = [folder / name for name in (*replaced, *config.attachments) if (folder / name).exists()]
    attachments = dict(config.attachments)

    def copied_if_replaced(value: Any) -> Any:
        if not isinstance(value, Path) or str(value) in config.attachments:
            return value
        if not value.exists() or not any(map(value.samefile, targets)):
            return value
        name = f"input-{value.name}"
        attachments[name] = value.read_bytes()
        return Path(name)

    tables = map_leaves(copied_if_replaced, config.tables) if targets else config.tables
    return Portable(tables, attachments)


def config_files(config: Portable) -> dict[str, bytes]:
    """The content of each file by its name, with the inputs before the config that refers to them."""
    try:
        return config.attachments | {CONFIG: config.toml().encode()}
    except UnicodeEncodeError:
        unprintable = [
            f"{dotted} = {value!a}" for dotted, value in leaves(config.plain()) if not str(value).isprintable()
        ]
        raise InputError(f"{CONFIG} cannot hold {', '.join(unprintable)}, which is not UTF-8. Rename it.") from None
