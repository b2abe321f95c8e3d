"""`distlangevin.run`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from distlangevin.config.document import Source
from distlangevin.config.keywords import Objects, as_changes
from distlangevin.experiment.spawn import on_ranks
from distlangevin.results.result import Diverged, Interrupted, Result


def run(
    config: Source,
    output: str | Path | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    ranks: int | None = None,
    comm: Any = None,
    resume: bool = False,
    overwrite: bool = False,
    **objects: Unpack[Objects],
) -> Result:
    """Run a config. Under mpirun this is collective, and every rank gets the result.

    config: a TOML file, the name of a shipped example, or a dict of the same shape.
    output: the result folder. Without one, the result is held in memory and no file is written.
    set: values for dotted keys, as `--set` takes them: {"dynamics.step": 0.01}.
    graph: a networkx graph or an adjacency matrix, in place of the config's graph.
    data, test_data: (X, y), a matrix or a DataFrame, for the keys of those names in [objective].
    model, loss: a PyTorch module or JAX function, and its loss.
    value, gradient: the functions of a `python` objective.
    init: the starting positions, (N, dim); or a JAX model's function `init(key)`.
    ranks: start this many MPI ranks on this machine, from a notebook or a script that mpirun did not start.
    comm: an mpi4py communicator, in place of all ranks.

    Raises InputError for bad input, and Diverged or Interrupted, each with a `result`, for those endings.
    """
    folder = None if output is None else Path(output)
    changes = as_changes(objects, set)
    request = {"source": config, "changes": changes, "folder": folder, "resume": resume, "overwrite": overwrite}
    result = on_ranks(partial(_execute, request), ranks, comm)
    if result.summary["status"] == "diverged":
        raise Diverged(result)
    if result.summary["status"] == "interrupted":
        raise Interrupted(result)
    return result


def _execute(request: Mapping[str, Any], comm: Any) -> Result:
    from distlangevin.experiment.run import Request, execute  # starts MPI

    return execute(Request(**request), comm)
