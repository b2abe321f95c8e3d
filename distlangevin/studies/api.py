"""`distlangevin.sweep`, `distlangevin.compare` and `distlangevin.design_graph`."""

from __future__ import annotations  # or `inspect.signature` would look up names that load on first use

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from distlangevin.config.document import Source
from distlangevin.config.keywords import Objects, as_changes
from distlangevin.experiment.spawn import on_ranks

if TYPE_CHECKING:
    from distlangevin.studies.comparison.result import Comparison
    from distlangevin.studies.designs import Designed
    from distlangevin.studies.sweep_result import Sweep


def sweep(
    config: Source,
    output: str | Path | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    ranks: int | None = None,
    ranks_per_run: int | None = None,
    comm: Any = None,
    overwrite: bool = False,
    **objects: Unpack[Objects],
) -> Sweep:
    """Run every point of a config's [sweep]. Under mpirun this is collective, and every rank gets the sweep.

    config: a TOML file, the name of a shipped example, or a dict of the same shape.
    output: the sweep's folder; runs that it already holds are skipped. Without one, no file is written.
    set: values for dotted keys, which hold at every point.
    ranks_per_run: run points side by side on groups of this many ranks, not each on all ranks.
    graph, data, value, gradient, init, ranks, comm: as for `run`.
    overwrite: run finished points again.

    The answer has `table` (a DataFrame), `fits` and `results`. A point that diverges or is refused gets a
    row that says so. Raises InputError for a bad key, and KeyboardInterrupt after a signal.
    """
    request = _request(config, output, as_changes(objects, set), ranks_per_run, overwrite)
    done = on_ranks(partial(_sweep, request), ranks, comm)
    if done.interrupted:
        raise _interruption("sweep", output)
    return done


def _sweep(request: Mapping[str, Any], comm: Any) -> Sweep:
    from distlangevin.studies.sweeps import StudyRequest, execute_sweep  # starts MPI

    return execute_sweep(StudyRequest(**request), comm)


def compare(
    config: Source,
    output: str | Path | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    ranks: int | None = None,
    ranks_per_run: int | None = None,
    comm: Any = None,
    overwrite: bool = False,
    **objects: Unpack[Objects],
) -> Comparison:
    """Tune each method of a config's [compare], and run its trials. Under mpirun this is collective.

    config, set, graph, data, value, gradient, init, ranks, comm: as for `run`. `compare.methods` may hold your
        own Rule classes and objects.
    output: the comparison's folder; tuning and trials that it already holds are skipped. Without one, no file
        is written.
    ranks_per_run: the ranks that share one run. By default 1, or all for a cost that counts MPI traffic.
    overwrite: tune and run everything again.

    The answer has `table` (a DataFrame with a row for each method), `results` and `figure()`. Raises InputError
    for a bad key, and KeyboardInterrupt after a signal.
    """
    request = _request(config, output, as_changes(objects, set), ranks_per_run, overwrite)
    done = on_ranks(partial(_compare, request), ranks, comm)
    if done.interrupted:
        raise _interruption("comparison", output)
    return done


def _compare(request: Mapping[str, Any], comm: Any) -> Comparison:
    from distlangevin.studies.comparison.execute import execute_comparison  # starts MPI
    from distlangevin.studies.sweeps import StudyRequest

    return execute_comparison(StudyRequest(**request), comm)


def _request(
    config: Source, output: str | Path | None, changes: Mapping[str, Any], ranks_per_run: int | None, overwrite: bool
) -> dict[str, Any]:
    """The keywords of a StudyRequest, whose module cannot be imported without starting MPI."""
    folder = None if output is None else Path(output)
    return {
        "source": config,
        "changes": changes,
        "folder": folder,
        "ranks_per_run": ranks_per_run,
        "overwrite": overwrite,
    }


def _interruption(study: str, output: str | Path | None) -> KeyboardInterrupt:
    advice = " Call it again to go on." if output else ""
    return KeyboardInterrupt(f"The {study} was interrupted.{advice}")


def design_graph(
    config_or_graph: Any,
    output: str | Path | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Designed:
    """Choose weights or edges for the goal in [design]. This needs no MPI.

    config_or_graph: a config as `run` takes it, a graph file, a networkx graph or an adjacency matrix.
    output: the file to write. A placement, if the design has one, goes beside it.
    set: values for dotted keys: {"design.goal": "add_edges", "design.budget": 3}.
    overwrite: replace an existing file, unless it is an input.

    The answer has `summary` (the figures and the proven `bound`), `design.graph`, and `tables`, with which
    `run(config, set=answer.tables)` runs the written design.
    """
    from distlangevin.studies.designs import make_design

    path = None if output is None else Path(output)
    return make_design(config_or_graph, set or {}, path, overwrite=overwrite)
