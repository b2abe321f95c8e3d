"""Choosing a report's figures, and putting its page together."""

import base64
import io
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.resources import files
from pathlib import Path

import jinja2
import tomli_w

import distlangevin
from distlangevin.report import landscape, network, progress, ranks
from distlangevin.report.findings import findings, subtitle
from distlangevin.report.gap import cost_against_gap
from distlangevin.report.panel import LeftOut, Panel
from distlangevin.report.rebuilt import Rebuilt
from distlangevin.report.runs import Setting, Study, is_prediction
from distlangevin.report.style import PALETTE, save_figure
from distlangevin.report.tables import tables
from distlangevin.results.card import figure_text
from distlangevin.results.curves import axis_name, spread
from distlangevin.results.result import Result

MOST_SETTINGS, MOST_TRIALS, MOST_DETAILED = len(PALETTE), 50, 2
MOST_ROWS, LONGEST_CONFIG = 200, 20_000
PREDICTION_PATIENCE = 3.0  # seconds, after which no further prediction is begun
SCREEN_DPI = 150

Drawing = tuple[str, str, Callable[[], Panel]]  # the name of its files, its title, and how to draw it


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    png: str
    wide: bool


@dataclass
class Chapter:
    title: str
    remarks: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    config: str = ""

    def draw(self, drawings: Iterator[Drawing], export: Path | None, suffix: str = "") -> None:
        for name, title, drawing in drawings:
            try:
                panel = drawing()
            except LeftOut as reason:
                self.remarks.append(f"“{title}” is left out: {reason}.")
                continue
            image, figure = io.BytesIO(), panel.figure
            figure.savefig(image, format="png", dpi=SCREEN_DPI, metadata={"Software": None})
            wide = figure.get_figwidth() > 8
            self.pictures.append(
                Picture(title, panel.caption, base64.b64encode(image.getvalue()).decode(), wide)
            )
            if export is not None:
                figure.set_layout_engine("none")  # it is laid out already
                save_figure(figure, export / f"{name}{suffix}")


def render(study: Study, export: Path | None) -> str:
    """The page. With `export`, its figures and tables are also saved in that folder."""
    chapters = [_overview(study, export)]
    detailed = spread(len(study.settings), MOST_DETAILED)
    for number, setting in enumerate((study.settings[place] for place in detailed), 1):
        lone = len(study.rows) == 1
        chapter = Chapter("The run in detail" if lone else f"In detail: {setting.label}")
        chapter.remarks += ["This is the setting's first trial."] * (len(setting.members) > 1)
        if len(detailed) < len(study.settings) and number == len(detailed):
            chapter.remarks += [
                "Only the first and last settings are detailed. A run's own report details it."
            ]
        chapter.draw(_details(Rebuilt(setting.first)), export, "" if lone else f"-{number}")
        config = tomli_w.dumps(setting.first.config)
        chapter.config = config[:LONGEST_CONFIG] + "\n…" * (len(config) > LONGEST_CONFIG)
        chapters.append(chapter)
    listed = [*tables(study)]
    for table in listed if export is not None else ():
        table.save(export or Path())
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["figure"] = figure_text
    template = environment.from_string(files("distlangevin.report").joinpath("page.html").read_text("utf-8"))
    return template.render(
        title=study.title,
        subtitle=subtitle(study),
        findings=findings(study),
        troubled=any(row["status"] in ("diverged", "refused") for row in study.rows),
        chapters=chapters,
        tables=listed,
        most_rows=MOST_ROWS,
        version=distlangevin.__version__,
        versions=study.settings[0].first.summary.get("versions", {}),
    )


def _overview(study: Study, export: Path | None) -> Chapter:
    chapter = Chapter("Convergence and its cost")
    chosen = [study.settings[place] for place in spread(len(study.settings), MOST_SETTINGS)]
    if len(chosen) < len(study.settings):
        chapter.remarks += [f"Curves are drawn for {len(chosen)} of the {len(study.settings):,} settings."]
    if any(len(setting.members) > MOST_TRIALS for setting in chosen):
        chapter.remarks += [f"Curves are drawn from the first {MOST_TRIALS} trials of a setting."]
    drawn = [replace(setting, members=setting.members[:MOST_TRIALS]) for setting in chosen]
    chapter.draw(_comparisons(study, drawn, _predictions(drawn, chapter.remarks)), export)
    return chapter


def _predictions(settings: list[Setting], remarks: list[str]) -> dict[str, Result]:
    found, reasons, deadline = {}, {}, time.monotonic() + PREDICTION_PATIENCE
    for setting in (setting for setting in settings if not is_prediction(setting.first)):
        try:
            if time.monotonic() > deadline:
                raise LeftOut("it would take too long here; `distlangevin predict` takes the time")
            found[setting.label] = Rebuilt(setting.first).prediction
        except LeftOut as reason:
            reasons[setting.label] = str(reason)
    for why in dict.fromkeys(reasons.values()):
        labels = [f"“{label}”" for label in reasons if reasons[label] == why]
        whose = f" for {', '.join(labels)}" * (len(labels) < len(settings))
        remarks.append(f"No prediction is drawn{whose}: {why}.")
    return found


def _has_loss(result: Result) -> bool:
    return bool(result.config["objective"]["kind"] != "zero")


def _comparisons(study: Study, drawn: list[Setting], predictions: dict[str, Result]) -> Iterator[Drawing]:
    losses = any(_has_loss(setting.first) for setting in drawn)
    for y in ["loss", "loss_at_mean"] * losses + ["consensus_error"]:
        yield y.replace("_", "-"), axis_name(y).capitalize(), partial(progress.curves, drawn, predictions, y)
    if len(study.settings) > 1:
        yield "cost-against-gap", "Cost against the gap", partial(cost_against_gap, study)
    if losses and any(len(setting.rows) > 1 for setting in drawn):
        yield "trial-losses", "Final losses of the trials", partial(progress.trial_losses, drawn)


def _details(run: Rebuilt) -> Iterator[Drawing]:
    if _has_loss(run.result) and not is_prediction(run.result):
        yield "final-losses", "Final losses of the particles", partial(progress.particle_losses, run)
    if run.dim == 2 and not is_prediction(run.result):
        yield "landscape", "Particles on the landscape", partial(landscape.landscape, run)
    yield "graph", "The graph by rank", partial(network.graph_by_rank, run)
    yield "spectrum", "Spectrum", partial(network.spectrum, run)
    yield "traffic", "Traffic between ranks", partial(ranks.traffic, run)
    yield "time", "Time on each rank", partial(ranks.time_by_rank, run)
