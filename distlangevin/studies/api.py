"""`distlangevin.sweep` and `distlangevin.design_graph`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from distlangevin.config.document import Source
from distlangevin.config.keywords import Objects, as_changes
from distlangevin.experiment.spawn import on_ranks

if TYPE_CHECKING:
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
) -> "Sweep":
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
    folder = None if output is None else Path(output)
    request = {"source": config, "changes": as_changes(objects, set), "folder": folder}
    request |= {"overwrite": overwrite, "ranks_per_run": ranks_per_run}
    done = on_ranks(partial(_sweep, request), ranks, comm)
    if done.interrupted:
        raise _interruption("sweep", folder)
    return done


def _sweep(request: Mapping[str, Any], comm: Any) -> "Sweep":
    from distlangevin.studies.sweeps import SweepRequest, execute_sweep  # starts MPI

    return execute_sweep(SweepRequest(**request), comm)


def _interruption(study: str, folder: Path | None) -> KeyboardInterrupt:
    advice = " Call it again to go on." if folder else ""
    return KeyboardInterrupt(f"The {study} was interrupted.{advice}")


def design_graph(
    config_or_graph: Any,
    output: str | Path | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> "Designed":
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
