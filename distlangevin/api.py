"""`distlangevin.run`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from distlangevin.config.document import Source
from distlangevin.experiment.spawn import check_ranks, run_on_new_ranks
from distlangevin.results.result import Diverged, Interrupted, Result


def run(
    config: Source,
    output: str | Path | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    graph: Any = None,
    data: Any = None,
    value: Callable[..., Any] | None = None,
    gradient: Callable[..., Any] | None = None,
    init: Any = None,
    ranks: int | None = None,
    comm: Any = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Result:
    """Run a config. Under mpirun this is collective, and every rank gets the result.

    config: a TOML file, the name of a shipped example, or a dict of the same shape.
    output: the result folder. Without one, the result is held in memory and no file is written.
    set: values for dotted keys, as `--set` takes them: {"dynamics.step": 0.01}.
    graph: a networkx graph or an adjacency matrix, in place of the config's graph.
    data: (X, y), a matrix or a DataFrame, for `objective.data`.
    value, gradient: the functions of a `python` objective.
    init: the starting positions, (N, dim).
    ranks: start this many MPI ranks on this machine, from a notebook or a script that mpirun did not start.
    comm: an mpi4py communicator, in place of all ranks.

    Raises InputError for bad input, and Diverged or Interrupted, each with a `result`, for those endings.
    """
    objects = {
        "graph.graph": graph,
        "objective.data": data,
        "objective.value": value,
        "objective.gradient": gradient,
    }
    changes = {name: given for name, given in (objects | {"init": init}).items() if given is not None}
    changes |= {"graph.kind": "object"} if graph is not None else {}
    changes |= {"objective.kind": "python"} if gradient is not None else {}
    folder = None if output is None else Path(output)
    request: dict[str, Any] = {"source": config, "changes": changes | dict(set or {}), "folder": folder}
    request |= {"resume": resume, "overwrite": overwrite}
    if ranks is not None:
        check_ranks(ranks, comm)
    if ranks is None or ranks == 1:
        from distlangevin.experiment.run import Request, execute  # starts MPI

        result = execute(Request(**request), comm)
    else:
        result = run_on_new_ranks(request, ranks)
    if result.summary["status"] == "diverged":
        raise Diverged(result)
    if result.summary["status"] == "interrupted":
        raise Interrupted(result)
    return result
