"""From a config or a graph to a design, its files, and the keys that run it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from distlangevin.arrays import Integers
from distlangevin.config.document import read
from distlangevin.config.schema import Config
from distlangevin.design.generator import Hessians
from distlangevin.design.goals import Design, check_keys, design, write_design
from distlangevin.design.rules import DESIGNED_WEIGHT_RULES
from distlangevin.engine.settings import Communication
from distlangevin.errors import InputError, explain
from distlangevin.graphs.graph import Complete, Static
from distlangevin.graphs.partition import cut_edges
from distlangevin.graphs.regular import CompleteGraph
from distlangevin.graphs.sections import Topology
from distlangevin.graphs.spectrum import spectrum
from distlangevin.graphs.weights import WEIGHT_RULES
from distlangevin.nested import leaves
from distlangevin.problem.problem import assemble
from distlangevin.results.folder import new_folder, strict
from distlangevin.theory.forecast.series import expand
from distlangevin.theory.tuning.setting import setting_of

SUFFIXES = ".graphml", ".mtx", ".csv", ".tsv", ".txt"


@dataclass(frozen=True)
class Designed:
    design: Design = field(repr=False)  # the graph itself, and the rank of each node if traffic was counted
    summary: dict[str, Any]  # what `design --json` prints
    tables: dict[str, Any] = field(repr=False)  # the config tables that run the written design


def make_design(
    source: Any, changes: Mapping[str, Any], path: Path | None, *, overwrite: bool, fresh_folder: bool = False
) -> Designed:
    """With no path, `fresh_folder` writes under runs/, and otherwise nothing is written."""
    is_config = isinstance(source, str | Path | Mapping)
    document = read(source if is_config else {"graph": source}, graph_files=True).changed(changes)
    config = document.validated()
    section = config.design
    check_keys(section)
    if section.placed and section.ranks is None:
        raise InputError(f'design.cost = "{section.cost}" counts what crosses between ranks. Set design.ranks.')
    if path is not None:
        _check_destination(path, config, [Path(source)] if isinstance(source, str | Path) else [], overwrite)
    graph = _starting_graph(config)
    hessians = _hessians(config, graph.nodes) if section.goal == "generator_gap" else None
    found = design(graph.as_static(), section, *_placement(config, graph), hessians)
    if path is None and fresh_folder:
        name = "design.json" if section.goal == "matchings" else "design.graphml"
        path = new_folder(document.name) / name
    tables = {} if path is None else _write(found, path.absolute())
    summary = spectrum(found.graph, patient=True).summary() | {
        "cut_edges": 0 if found.owners is None else cut_edges(found.graph, found.owners),
        "goal": section.goal,
        **{name: getattr(found, name) for name in ("measure", "value", "bound", "shortfall")},
        **({} if found.equal_weights is None else {"equal_weights": found.equal_weights}),
        "notes": [*dict.fromkeys([*graph.notes, *found.notes])],
        "config": tables,
    }
    return Designed(found, strict(summary), tables)


def _starting_graph(config: Config) -> Static | Complete:
    """A weight rule applies only if the config names one: the default rule is for running, not designing."""
    section = config.graph.resolve(config.seed)
    if not isinstance(section, Topology):
        raise InputError(
            f'graph.kind = "{section.kind}" sets its own weights, so there is nothing to design. '
            'Use a fixed undirected graph, such as "complete" or "file".'
        )
    if section.weights is None or section.weights in DESIGNED_WEIGHT_RULES:
        return section.kept_topology()
    graph, _ = section.weighted(config.seed, WEIGHT_RULES)
    assert isinstance(graph, Static | Complete)
    return graph


def _placement(config: Config, graph: Static | Complete) -> tuple[Integers | None, int]:
    """The rank of each node, and the bytes that a node sends in a round."""
    if (ranks := config.design.ranks) is None:
        return None, 1
    if ranks > graph.nodes:
        raise InputError(f"design.ranks is {ranks:,}, but the graph has {graph.nodes:,} nodes. Use fewer ranks.")
    size = _message_bytes(config, graph.nodes) if config.design.cost == "bytes" else 1
    return config.partition.owners(graph, ranks), size


def _message_bytes(config: Config, nodes: int) -> int:
    """The most that the rule sends for a particle in a round. That does not depend on the graph, so any will do."""
    problem = assemble(replace(config, graph=CompleteGraph(nodes=nodes), communication=Communication()))
    trace = problem.steady_trace(config.dynamics.settled(setting_of(problem)))
    rounds = [{node.inputs[0] for node in exchanges} for branch in trace.branches for exchanges in branch.rounds]
    numbers = max((sum(value.columns(trace.dim) for value in sent) for sent in rounds), default=0)
    if not numbers:
        raise InputError(f'{config.dynamics.name} sends nothing, so design.cost = "bytes" has nothing to count.')
    return numbers * np.dtype(config.dtype).itemsize


def _hessians(config: Config, nodes: int) -> Hessians:
    """The particles' Hessians. They do not depend on the graph, so any will do."""
    if config.objective.kind == "zero":
        raise InputError(
            'design.goal = "generator_gap" needs a config with an [objective]. For a graph alone, use "connectivity".'
        )
    problem = assemble(replace(config, graph=CompleteGraph(nodes=nodes), communication=Communication()))
    if problem.objective.min_max or problem.objective.proximal:
        raise InputError(
            "The generator gap is designed for a smooth objective to minimise, with no l1, constraint or prox, and no "
            'coordinates that ascend. Use design.goal = "connectivity".'
        )
    expansion = expand(problem)
    return Hessians(expansion.hessians, expansion.exact)


def _placement_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.ranks.npy")


def _check_destination(path: Path, config: Config, sources: list[Path], overwrite: bool) -> None:
    """Refuse a bad file name now, because the solver may take minutes."""
    goal = config.design.goal
    endings = (".json",) if goal == "matchings" else (*SUFFIXES, *(f"{suffix}.gz" for suffix in SUFFIXES))
    if not path.name.lower().endswith(endings):
        raise InputError(f"{path}: for {goal}, end the name in {' or '.join(endings[: len(SUFFIXES)])}.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} is not a place for a file. Name a file in a folder that exists.")
    named = [value for _, value in leaves(config.as_dict()) if isinstance(value, Path)]
    inputs = [file for file in (*sources, *named) if file.exists()]
    targets = [path, _placement_file(path)] if config.design.placed else [path]
    for target in filter(Path.exists, targets):
        if any(map(target.samefile, inputs)):
            raise InputError(f"{target} is an input of this design. Choose another name with -o.")
        if not overwrite:
            raise InputError(f"{target} already exists. Add --overwrite, or choose another name.")


def _write(found: Design, path: Path) -> dict[str, Any]:
    write_design(found, path)
    tables = {"graph": {"kind": "matchings" if found.graph.changing else "file", "path": str(path)}}
    if found.owners is not None:
        try:
            np.save(_placement_file(path), found.owners)
        except OSError as error:
            raise InputError(f"Cannot write the placement: {explain(error)}") from None
        tables["partition"] = {"kind": "file", "path": str(_placement_file(path))}
    return tables
