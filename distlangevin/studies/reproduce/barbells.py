"""Figure 2: two barbells, and a control that tells the effect of lambda2 from that of the cliques' size."""

from typing import TYPE_CHECKING, Any

from distlangevin.arrays import Floats
from distlangevin.config.document import read
from distlangevin.report.style import colour, new_figure
from distlangevin.studies.reproduce.drawing import draw_band, draw_histograms, finish
from distlangevin.studies.reproduce.estimates import Estimate, band, ratio
from distlangevin.studies.reproduce.losses import (
    SEEDS,
    THINNING,
    exact_losses,
    loss_case,
    loss_curve,
)
from distlangevin.studies.reproduce.study import Claim, Findings, PaperStudy, Samples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONFIG = "paper-figure-2"
SHORT, LONG, CONTROL = "barbell (48, 2)", "barbell (40, 20)", "control"
COLOURS = {LONG: colour(2), SHORT: colour(0), CONTROL: colour(4)}
WIDTHS = {LONG: 6.0, SHORT: 4.0, CONTROL: 1.8}  # the curves lie on top of each other
WEAKENING = 1e-3
EARLY_STEP, EARLY_WINDOW = 100, 500


def weakened_barbell() -> Floats:
    """The short barbell with the middle edge of its bridge all but cut."""
    graph, _ = read(CONFIG).validated().graph.build(seed=0)
    weights, middle = graph.arcs().toarray(), graph.nodes // 2
    weights[[middle - 1, middle], [middle, middle - 1]] *= WEAKENING
    return weights


def study() -> PaperStudy:
    graphs: dict[str, dict[str, Any]] = {
        LONG: {"graph.clique": 40, "graph.bridge": 20},
        SHORT: {},
        CONTROL: {"graph": weakened_barbell()},
    }
    cases = {name: loss_case(CONFIG, changes) for name, changes in graphs.items()}
    return PaperStudy(SEEDS, cases, lambda samples: conclude(samples, {n: exact_losses(cases[n]) for n in cases}))


def conclude(samples: Samples, exact: dict[str, Floats]) -> Findings:
    early = {name: run["loss"][:, EARLY_STEP // THINNING] for name, run in samples.items()}
    leads = {name: ratio(early[name], early[LONG]) for name in (SHORT, CONTROL)}
    gaps = {name: float(run["lambda2"][0]) for name, run in samples.items()}
    numbers = {
        "lambda2": gaps,
        "early_loss_ratio": leads,
        "exact_early_loss_ratio": {name: exact[name][EARLY_STEP] / exact[LONG][EARLY_STEP] for name in leads},
    }
    tables = {name: {"graph": name} | loss_curve(run, exact[name]) for name, run in samples.items()}
    claim = judge(leads[SHORT], leads[CONTROL])
    return Findings([claim], numbers, [*tables.values()], _draw(samples, tables, gaps))


def judge(lead: Estimate, control: Estimate) -> Claim:
    return Claim(
        "The barbell with the larger lambda2 starts faster, because of it",
        f"loss ratio at step {EARLY_STEP}: {lead:.3f}; with the bridge all but cut, {control:.3f}",
        {
            "the ratio to the long barbell is below 1": lead.high < 1,
            "that lead is gone once lambda2 is made the smaller": control.high >= 1,
        },
    )


def _draw(samples: Samples, tables: dict[str, Any], gaps: dict[str, float]) -> Figure:
    figure, (curves, leads, histogram) = new_figure(1, 3, size=(11, 3.4))
    early = tables[LONG]["step"] <= EARLY_WINDOW
    for name, shade in COLOURS.items():
        table = tables[name]
        draw_band(curves, table["step"], table, shade, rf"{name}, $\lambda_2$ = {gaps[name]:.2g}", width=WIDTHS[name])
        lead = band((samples[name]["loss"] / samples[LONG]["loss"])[:, early])
        lead["mean"], lead["exact"] = ((table[of] / tables[LONG][of])[early] for of in ("mean", "exact"))
        if name != LONG:
            draw_band(leads, table["step"][early], lead, shade, name, width=WIDTHS[name])
    leads.axhline(1, color=COLOURS[LONG], linewidth=2)
    draw_histograms(histogram, {name: samples[name]["last_loss"] for name in COLOURS}, COLOURS)
    finish(curves, "Loss", xlabel="step", ylabel="loss (mean of f)", yscale="log")
    finish(leads, "The early lead", None, xlabel="step", ylabel="loss / loss on barbell (40, 20)")
    return figure
