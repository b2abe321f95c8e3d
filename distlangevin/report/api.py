"""`distlangevin.write_report`, `distlangevin.plot` and `distlangevin.to_arviz`."""

from __future__ import annotations  # or `inspect.signature` would look up names that load on first use

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from distlangevin.errors import InputError, explain
from distlangevin.report.export import export_files
from distlangevin.report.runs import Runs, gather, seeds_of
from distlangevin.results.chains import inference_data
from distlangevin.results.curves import draw_curves
from distlangevin.results.folder import REPORT
from distlangevin.results.ownership import refuse_existing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TITLE_ENDING = b": distlangevin report</title>"  # A file with this is an earlier report, and may be replaced.


def write_report(runs: Runs, output: str | Path | None = None, *, export: str | Path | None = None) -> Path:
    """Write one self-contained HTML file, and return its path.

    runs: a result, a sweep, a comparison or the folder of one; a list of those; or a dict from labels to those.
    output: an .html file or a folder. By default, report.html in the first folder, or else in this one.
    export: a folder in which to save each figure as PDF and PNG, and each table as CSV and LaTeX.
    """
    from distlangevin.report.page import render

    study = gather(runs)
    path = Path(output or study.folder or ".")
    if path.is_dir():
        path /= REPORT
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} is neither a folder nor an .html file. Name the report such as {REPORT}.")
    if not (path.is_file() and TITLE_ENDING in path.read_bytes()):
        refuse_existing([path])
    exported = None if export is None else Path(export)
    try:
        for folder in filter(None, [path.parent, exported]):
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write the report: {explain(error)} Choose another place.") from None
    with TemporaryDirectory() as staged:
        page = render(study, None if exported is None else Path(staged))
        if exported is not None:
            export_files(Path(staged), exported)
    path.write_text(page, "utf-8")
    return path


def plot(
    runs: Runs,
    x: str | None = None,
    y: str | None = None,
    ax: Axes | None = None,
    *,
    log: bool | None = None,
    log_x: bool | None = None,
    **style: Any,
) -> Axes:
    """Draw a curve for each setting, and return the axes.

    runs: as for `write_report`. Runs that differ only in their seeds, or share a label or an inner list,
        are trials: the curve is their mean, in a band from the lowest to the highest.
    x: a column of the series. By default `mpi_messages`, or `rounds` if no run sent any.
    y: likewise. By default `suboptimality`, or `loss` if the optimum is unknown, or `consensus_error` with no
        objective. For a comparison, the defaults are its cost and its error.
    ax: the axes to draw on; by default, those of a new pyplot figure.
    log: whether the y axis is logarithmic; by default, if the values span a factor of 100.
    log_x: whether the x axis is; by default, if a fast transient would otherwise hide the rest.
    style: keywords of matplotlib's `plot`.
    """
    study = gather(runs)
    if study.comparison is not None:
        x, y = x or study.comparison["cost"], y or study.comparison["error"]
    groups = {setting.label: [result.columns for result in setting.trials] for setting in study.settings}
    return draw_curves(groups, x, y, ax, log, log_x, **style)


def to_arviz(trials: Runs, warmup: float = 0.5) -> Any:
    """Independent trials as ArviZ's chains, for `arviz.rhat` and `arviz.ess`.

    trials: runs that differ in `trial` or `seed`, each with `record.states_every`.
    warmup: the share of the recorded states to drop from the start.

    The posterior holds `x` over chain, draw, particle and coordinate, and its `particle_mean`.
    """
    settings = gather(trials).settings
    if len(settings) > 1:
        raise InputError(
            f"Chains must be trials of one setting, each with its own seed, but “{settings[0].label}” and "
            f"“{settings[1].label}” are not. Pass runs that differ in `trial` or `seed`, and in nothing else."
        )
    results = settings[0].trials
    if len(set(map(seeds_of, results))) < len(results):
        raise InputError("Two of the trials share a seed, so they are not independent. Give each its own.")
    if len({result.config["seed"] for result in results}) > 1 and (
        part := _seeded_part([result.config for result in results])
    ):
        message = f"Each seed draws its own {part}, so these chains sample different distributions. Vary `trial`."
        warnings.warn(message, stacklevel=2)
    return inference_data([result.trajectory for result in results], warmup)


def _seeded_part(configs: list[dict[str, Any]]) -> str | None:
    """What the seed changes in the problem itself, with the way to hold it fixed."""
    objective = configs[0]["objective"]
    if objective["kind"] == "quadratic" and ("matrix" not in objective or objective.get("heterogeneity")):
        return "quadratic (objective.matrix fixes one, with no heterogeneity)"
    if objective.get("split") in ("random", "dirichlet"):
        return 'split of the data (objective.split = "contiguous" fixes one)'
    if any(config["graph"] != configs[0]["graph"] for config in configs):
        return "graph (graph.seed fixes one)"
    return None
