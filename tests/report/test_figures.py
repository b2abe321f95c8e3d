"""The standard figure, on series made by hand."""

import numpy as np

import distlangevin
from distlangevin.report.convergence import error_against_cost
from distlangevin.report.findings import findings
from distlangevin.report.runs import Setting, gather
from distlangevin.report.style import new_figure
from distlangevin.report.tables import tables
from distlangevin.results.curves import METHOD_COSTS

STEPS = np.arange(0, 1001, 10)


def setting(label, errors, rounds=1, size=800, gradients=1):
    steps = STEPS[: len(errors)]
    costs = {"rounds": rounds * steps, "edge_bytes": size * rounds * steps, "gradients": gradients * steps}
    columns = {"step": steps, "distance": errors} | costs
    return Setting(label, [distlangevin.Result({}, {}, held={"columns": columns})], [])


def axes(*settings, **options):
    return error_against_cost(settings, "distance", METHOD_COSTS, **options).figure.axes


def test_a_cost_gets_a_panel_only_if_it_is_no_multiple_of_another():
    errors = 0.98**STEPS
    plain = setting("plain", errors)
    assert [ax.get_xlabel() for ax in axes(plain, setting("twin", errors))] == [
        "rounds\n(per round: 800 bytes, 1 gradient)"
    ]
    compressed, local = setting("compressed", errors, size=200), setting("local", errors, gradients=5)
    assert [ax.get_xlabel() for ax in axes(plain, compressed)] == ["rounds\n(per round: 1 gradient)", "bytes sent"]
    three = axes(plain, compressed, local)
    assert [ax.lines[2].get_xdata()[-1] for ax in three] == [1000, 800_000, 5000]
    assert {(ax.get_xscale(), ax.get_yscale()) for ax in three} == {("linear", "log")}


def test_a_fast_transient_gets_a_logarithmic_cost_axis():
    (ax,) = axes(setting("run", 1e6 * 0.3**STEPS + 1 + 1 / (1 + STEPS)))
    assert ax.get_xscale() == "log" and ax.get_ylim()[1] < 20


def test_plot_follows_the_same_rule_unless_told(averaging):
    result = averaging(steps=20_000, **{"dynamics.sigma": 0.001})
    assert distlangevin.plot(result, ax=new_figure()[1]).get_xscale() == "log"
    ax = distlangevin.plot(result, ax=new_figure()[1], log_x=False)
    assert (ax.get_xscale(), ax.get_ylabel()) == ("linear", "consensus error")


def test_a_stalled_or_diverging_method_does_not_squeeze_the_others():
    fast, stalled = setting("fast", 0.9 ** STEPS[:15]), setting("stalled", 0.9**STEPS + 0.01)
    (ax,) = axes(fast, stalled, tolerance=1e-6)
    assert ax.get_xscale() == "linear" and 140 < ax.get_xlim()[1] < 250
    (ax,) = axes(fast, setting("diverging", 1.05**STEPS), tolerance=1e-6)
    assert 1e-8 < ax.get_ylim()[0] < 1e-6 and ax.get_ylim()[1] < 1e3


def test_a_report_leads_with_the_verdict_and_the_costs(averaging):
    result = averaging()
    result.summary["accounting"] |= {"verdict": "The graph sets the pace.", "costs": [{"tolerance": 0.1, "step": 20}]}
    assert findings(gather(result))[0] == "The graph sets the pace."
    assert next(tables(gather(result))).rows == [[0.1, 20]]


def test_a_cost_that_was_not_always_recorded_and_an_error_of_zero():
    resumed = setting("resumed", 0.98**STEPS, gradients=np.where(STEPS < 500, np.nan, 3))
    (ax,) = axes(resumed, setting("exact", 0.0 * STEPS))
    ax.figure.canvas.draw()
    assert ax.get_xlabel() == "rounds\n(per round: 800 bytes)"


def test_every_curve_is_labelled_and_looks_different():
    (ax,) = axes(*(setting(f"method {n}", (0.99 - n / 1000) ** STEPS) for n in range(20)))
    assert [text.get_text() for text in ax.figure.legends[0].get_texts()] == [f"method {n}" for n in range(20)]
    assert len({(line.get_color(), line.get_marker()) for line in ax.lines}) == 20
