"""Figure 1: mean-field particles against independent ones."""

from typing import TYPE_CHECKING, Any

from distlangevin.report.style import colour, new_figure
from distlangevin.studies.reproduce.drawing import draw_band, draw_histograms, finish
from distlangevin.studies.reproduce.estimates import Estimate, mean, ratio
from distlangevin.studies.reproduce.losses import LAST_STEPS, SEEDS, exact_losses, loss_case, loss_curve
from distlangevin.studies.reproduce.study import Claim, Findings, PaperStudy, Samples, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SETTINGS: dict[str, dict[str, Any]] = {
    "A": {"objective": {"kind": "quadratic", "dim": 10, "condition": 100}, "steps": 3000},
    "B": {"record.energy": True},
}
TITLES = {"A": "Setting A: condition 100, still transient", "B": "Setting B: stationary by the end"}
STRENGTHS = {"independent": 0.0, "mean-field": 1.0}
COLOURS = {"independent": colour(1), "mean-field": colour(0)}
CASES = {
    (setting, graph): loss_case("paper-figure-1", changes | {"graph.strength": strength})
    for setting, changes in SETTINGS.items()
    for graph, strength in STRENGTHS.items()
}


def study() -> PaperStudy:
    return PaperStudy(SEEDS, CASES, conclude)


def conclude(samples: Samples) -> Findings:
    def gain(setting: str, name: str) -> Estimate:
        coupled, alone = (samples[setting, graph][name].mean(axis=1) for graph in ("mean-field", "independent"))
        return ratio(coupled, alone)

    exact = {key: exact_losses(case) for key, case in CASES.items()}
    losses, energy = {setting: gain(setting, "last_loss") for setting in SETTINGS}, gain("B", "last_energy")
    claims = [
        Claim(
            "Mean-field particles reach a lower mean f than independent ones",
            "loss ratio " + ", ".join(f"{gained:.3f} in {setting}" for setting, gained in losses.items()),
            {f"the ratio is below 1 in setting {name}": gained.high < 1 for name, gained in losses.items()},
        ),
        Claim(
            "The energy V shows that gain",
            f"energy ratio {energy:.3f} in B",
            {"the ratio is below 1 once the run is stationary": energy.high < 1},
        ),
    ]
    late = {
        f"{setting}, {graph}": {
            "measured": mean(run["last_loss"].mean(axis=1)),
            "exact": exact[setting, graph][-LAST_STEPS:].mean(),
        }
        for (setting, graph), run in samples.items()
    }
    tables = {
        (setting, graph): {"setting": setting, "graph": graph}
        | loss_curve(samples[setting, graph], exact[setting, graph])
        for setting, graph in CASES
    }
    numbers = {"loss_ratio": losses, "energy_ratio": energy, "late_loss": late}
    return Findings(claims, numbers, [*tables.values()], _draw(samples, tables))


def _draw(samples: Samples, tables: dict[tuple[str, str], Any]) -> Figure:
    figure, panels = new_figure(2, 2)
    for setting, (curves, histogram) in zip(SETTINGS, panels, strict=True):
        for graph, shade in COLOURS.items():
            table: Table = tables[setting, graph]
            draw_band(curves, table["step"], table, shade, graph)
        draw_histograms(histogram, {graph: samples[setting, graph]["last_loss"] for graph in COLOURS}, COLOURS)
        finish(curves, TITLES[setting], xlabel="step", ylabel="loss (mean of f)", yscale="log")
    return figure
