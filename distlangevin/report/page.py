"""Choosing a report's figures, and putting its page together."""

import base64
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.resources import files
from pathlib import Path

import jinja2
import tomli_w

import distlangevin
from distlangevin.report import landscape, losses, network, posterior, ranks
from distlangevin.report.comparison import comparison_figure
from distlangevin.report.convergence import error_against_cost
from distlangevin.report.draws import draw_costs, draws_figure
from distlangevin.report.findings import findings, subtitle
from distlangevin.report.forecasts import Answers, Order, forecasting
from distlangevin.report.gap import cost_against_gap
from distlangevin.report.panel import LeftOut, Panel
from distlangevin.report.rebuilt import Rebuilt
from distlangevin.report.runs import Setting, Study, is_prediction
from distlangevin.report.style import PALETTE, save_figure
from distlangevin.report.tables import tables
from distlangevin.results.card import counted, figure_text
from distlangevin.results.curves import METHOD_COSTS, axis_name, evenly_spaced
from distlangevin.results.result import Result

MOST_SETTINGS, MOST_TRIALS, MOST_DETAILED = len(PALETTE), 50, 2
MOST_ROWS, LONGEST_CONFIG = 200, 20_000
MOST_SERIES_ROWS = 2_000_000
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
            self.pictures.append(Picture(title, panel.caption, base64.b64encode(image.getvalue()).decode(), wide))
            if export is not None:
                figure.set_layout_engine("none")  # it is laid out already
                save_figure(figure, export / f"{name}{suffix}")


def render(study: Study, export: Path | None) -> str:
    """The page. With `export`, its figures and tables are also saved in that folder."""
    overview = Chapter("Convergence and its cost")
    drawn = _thinned(study, overview.remarks)
    # Predictions would only crowd a comparison, whose subject is what the methods really cost.
    orders, refusals = _orders(drawn if study.comparison is None else [])
    with forecasting(orders) as answers:
        detailed = [*_detailed(study, export)]
        forecasts = refusals | answers()
    predictions = {label: answer for label, answer in forecasts.items() if isinstance(answer, Result)}
    overview.remarks += _on_forecasts(forecasts, len(drawn))
    overview.draw(_overview(study, drawn, predictions), export)
    listed = [*tables(study)]
    if export is not None:
        for table in listed:
            table.save(export)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["figure"] = figure_text
    template = environment.from_string(files("distlangevin.report").joinpath("page.html").read_text("utf-8"))
    return template.render(
        title=study.title,
        subtitle=subtitle(study),
        findings=findings(study),
        troubled=any(row["status"] in ("diverged", "refused") for row in study.rows),
        chapters=[overview, *detailed],
        tables=listed,
        most_rows=MOST_ROWS,
        version=distlangevin.__version__,
        versions=study.settings[0].first.summary.get("versions", {}),
    )


def _detailed(study: Study, export: Path | None) -> Iterator[Chapter]:
    most = MOST_DETAILED if study.comparison is None else 1
    places, lone = evenly_spaced(len(study.settings), most), len(study.rows) == 1
    for number, setting in enumerate((study.settings[place] for place in places), 1):
        chapter = Chapter("The run in detail" if lone else f"In detail: {setting.label}")
        if len(setting.members) > 1:
            chapter.remarks += ["This is the setting's first trial."]
        if number == len(places) < len(study.settings):
            chapter.remarks += ["For the details of another setting, write the report of one of its runs."]
        chapter.draw(_details(Rebuilt(setting.first), lone), export, "" if lone else f"-{number}")
        config = tomli_w.dumps(setting.first.config)
        chapter.config = config if len(config) <= LONGEST_CONFIG else config[:LONGEST_CONFIG] + "\n…"
        yield chapter


def _last_step(setting: Setting) -> int:
    return int(max(row.get("step") or 0 for row in setting.rows))


def _thinned(study: Study, remarks: list[str]) -> list[Setting]:
    """The settings and trials whose series are read and drawn."""
    chosen = [study.settings[place] for place in evenly_spaced(len(study.settings), MOST_SETTINGS)]
    if len(chosen) < len(study.settings):
        remarks += [f"Curves are drawn for {len(chosen)} of the {len(study.settings):,} settings."]
    rows = sum(1 + _last_step(setting) // setting.first.config["record"]["every"] for setting in chosen)
    trials = max(1, min(MOST_TRIALS, MOST_SERIES_ROWS // rows))
    if any(len(setting.members) > trials for setting in chosen):
        remarks += [f"Curves are drawn from the first {counted(trials, 'trial')} of each setting."]
    return [replace(setting, members=setting.members[:trials]) for setting in chosen]


def _orders(settings: list[Setting]) -> tuple[dict[str, Order], Answers]:
    """The predictions to make, and why the others cannot be made."""
    orders: dict[str, Order] = {}
    refusals: Answers = {}
    for setting in (setting for setting in settings if not is_prediction(setting.first)):
        run = Rebuilt(setting.first)
        try:
            orders[setting.label] = run.for_prediction(_last_step(setting)), run.summary["ranks"]
        except LeftOut as reason:
            refusals[setting.label] = str(reason)
    return orders, refusals


def _on_forecasts(forecasts: Answers, settings: int) -> Iterator[str]:
    for why in dict.fromkeys(answer for answer in forecasts.values() if isinstance(answer, str)):
        labels = [f"“{label}”" for label, answer in forecasts.items() if answer == why]
        whose = f" for {', '.join(labels)}" if len(labels) < settings else ""
        yield f"No prediction is drawn{whose}: {why}."
    if any(isinstance(answer, Result) and not answer.summary["exact"] for answer in forecasts.values()):
        yield (
            "An approximate prediction treats the objective as quadratic around its minimum, and leaves out "
            "mini-batch noise."
        )


def _has_loss(result: Result) -> bool:
    return bool(result.config["objective"]["kind"] != "zero")


def _errors(settings: list[Setting]) -> list[str]:
    """The columns to draw, with the most telling first."""
    if not any(_has_loss(setting.first) for setting in settings):
        return ["consensus_error"]
    recorded = set.intersection(*(set(trial.columns) for setting in settings for trial in setting.trials))
    # The suboptimality is the loss at the mean less a constant, so one of the two is enough.
    leading = "suboptimality" if "suboptimality" in recorded else "loss_at_mean"
    return [name for name in (leading, "distance", "consensus_error", "loss", "test_accuracy") if name in recorded]


def _overview(study: Study, drawn: list[Setting], predictions: dict[str, Result]) -> Iterator[Drawing]:
    errors = _errors(drawn)
    if study.comparison is not None:
        yield "comparison", "The tuned methods", partial(comparison_figure, study)
        errors = [name for name in errors if name not in (study.comparison["error"], "loss")]
    elif len(draws := draw_costs(study.settings)) > 1:
        yield "draws", "The cost of an independent draw", partial(draws_figure, draws)
    for y in errors:
        drawing = partial(error_against_cost, drawn, y, predictions=predictions)
        if study.comparison is not None:
            drawing = partial(error_against_cost, drawn, y, METHOD_COSTS)
        yield y.replace("_", "-"), axis_name(y).capitalize(), drawing
    if study.comparison is not None:
        return
    if len(study.settings) > 1:
        yield "cost-against-gap", "Cost against the gap", partial(cost_against_gap, study)
    if "loss" in errors and any(len(setting.rows) > 1 for setting in drawn):
        yield "trial-losses", "Final losses of the trials", partial(losses.trial_losses, drawn)


def _details(run: Rebuilt, lone: bool) -> Iterator[Drawing]:
    if "posterior" in run.summary:
        if not is_prediction(run.result):
            yield "marginals", "Marginals of the posterior", partial(posterior.marginals, run.result)
        yield "posterior-distance", "Distance to the posterior", partial(posterior.distance, run.result)
    if _has_loss(run.result) and not is_prediction(run.result):
        yield "final-losses", "Final losses of the particles", partial(losses.particle_losses, run)
    if run.dim == 2 and not is_prediction(run.result):
        yield "landscape", "Particles on the landscape", partial(landscape.landscape, run)
    yield "graph", "The graph by rank", partial(network.graph_by_rank, run)
    yield "spectrum", "Spectrum", partial(network.spectrum, run)
    if lone or run.summary["ranks"] > 1:
        yield "traffic", "Traffic between ranks", partial(ranks.traffic, run)
        yield "time", "Time on each rank", partial(ranks.time_by_rank, run)
