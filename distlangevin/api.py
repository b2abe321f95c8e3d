"""`distlangevin.run`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from distlangevin.config.document import Source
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
    comm: an mpi4py communicator, in place of all ranks.

    Raises InputError for bad input, and Diverged or Interrupted, each with a `result`, for those endings.
    """
    from distlangevin.experiment.run import Request, execute  # starts MPI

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
    result = execute(
        Request(config, changes | dict(set or {}), folder, resume=resume, overwrite=overwrite), comm
    )
    if result.summary["status"] == "diverged":
        raise Diverged(result)
    if result.summary["status"] == "interrupted":
        raise Interrupted(result)
    return result
