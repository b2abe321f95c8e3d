"""`distlangevin.predict` and `distlangevin.spectrum`."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from distlangevin.config.document import Document, Source, read
from distlangevin.config.keywords import Objects, as_changes
from distlangevin.config.portable import config_files, portable, with_copies
from distlangevin.errors import InputError
from distlangevin.problem.problem import assemble
from distlangevin.results.folder import RESULT_FILES, SERIES, Folder, strict
from distlangevin.results.ownership import refuse_foreign_result
from distlangevin.results.result import Result
from distlangevin.results.series import series_text
from distlangevin.theory.costs.wall_time import read_machine
from distlangevin.theory.spectrum import spectrum_summary
from distlangevin.theory.summary import prediction, series_only
from distlangevin.theory.tuning.settle import prepare
from distlangevin.threads import one_thread

TOLERANCE = 1e-12


@one_thread()
def spectrum(source: Any, set: Mapping[str, Any] | None = None, ranks: int | None = None) -> dict[str, Any]:
    """The spectral gaps, the largest stable step, and the cut and messages per step on `ranks` ranks.

    source: a config as `run` takes it, a graph file, a networkx graph or an adjacency matrix.
    A figure that cannot be had is None, with `NAME_reason` beside it; `NAME_label` says how to read others.
    """
    given = source if isinstance(source, str | Path | Mapping | Document) else {"graph": source}
    problem = assemble(read(given, graph_files=True).changed(set or {}).validated(), patient=True)
    return dict(strict(spectrum_summary(problem, 1 if ranks is None else ranks)))


@one_thread()
def predict_series(document: Document, ranks: int) -> Result:
    """The predicted series for a figure. It leaves out the floor, the distances and the costs, which take longest."""
    problem = prepare(document.validated(), patient=True)
    with np.errstate(all="ignore"):
        summary, columns = series_only(problem, ranks)
    return Result(summary, portable(problem.config).plain(), held={"columns": columns})


@one_thread()
def predict(
    config: Source | Document,
    output: str | Path | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    ranks: int = 1,
    tolerance: float | None = None,
    machine: str | Path | Mapping[str, Any] | None = None,
    overwrite: bool = False,
    **objects: Unpack[Objects],
) -> Result:
    """What `run` would record, in expectation over the noise and a random start. It starts no MPI.

    config, output, set, overwrite, graph, data, value, gradient, init: as for `run`.
    ranks: the rank count whose messages and bytes are wanted.
    tolerance: the consensus_error, and the excess of loss_at_mean, whose cost is wanted. By default the
        config's stop.consensus_error, or else 1e-12.
    machine: what `distlangevin doctor --json` prints, as a file or a dict, for an estimate of wall time.

    Raises InputError, with the reason, for a run that has no exact prediction.
    """
    if tolerance is not None and not 0 < tolerance < np.inf:
        raise InputError(f"tolerance must be a positive number, not {tolerance}.")
    speeds = None if machine is None else read_machine(machine, ranks)
    problem = prepare(read(config).changed(as_changes(objects, set)).validated(), patient=True)
    resolved = portable(problem.config)
    if output is not None and Path(output).is_dir():  # refuse before the work
        resolved = with_copies(resolved, Path(output), RESULT_FILES)
        refuse_foreign_result(Path(output), resolved.attachments)
        with closing(Folder(Path(output))) as folder:
            folder.require_empty(overwrite)
    with np.errstate(all="ignore"):
        limit = tolerance or problem.config.stop.consensus_error or TOLERANCE
        summary, columns = prediction(problem, ranks, limit, speeds)
    if output is None:
        return Result(summary, resolved.plain(), held={"columns": columns})
    files = config_files(resolved) | {SERIES: series_text(columns).encode()}
    with closing(Folder(Path(output))) as folder:
        folder.require_empty(overwrite)
        folder.replace_result(summary, files)
    return Result(summary, resolved.plain(), folder.path)
