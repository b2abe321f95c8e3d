import numpy as np
import pytest
from support.cases import FEATURES, GRAPHS, TARGETS, rule_case

from distlangevin import Diverged, predict, run

RING = {"kind": "ring", "nodes": 16}
ONE_SLOW_MODE = {"kind": "least_squares", "data": (FEATURES * [1, 1, 0.4], TARGETS)}


def account(config, **options):
    return run(config, **options).summary["accounting"]


@pytest.mark.parametrize("kind", ["overdamped", "dgd", "chebyshev"])
@pytest.mark.parametrize("name", ["Geant2012.graphml", "Cogentco.gml", "jagmesh7.mtx"])
def test_averaging_on_real_graphs_is_within_two_percent(shared, name, kind):
    graph = {"kind": "file", "path": shared / "data" / "graphs" / name}
    rates = account({"steps": 30_000, "graph": graph, "dynamics": {"kind": kind}, "record": {"every": 5}})
    assert rates["measured_rate"] == pytest.approx(rates["predicted_rate"], rel=0.02)


def test_a_ring_has_its_closed_form_rate_and_cost():
    config = {"steps": 400, "graph": RING, "dynamics": {"kind": "dgd"}}
    rate = -np.log((1 + 2 * np.cos(np.pi / 8)) / 3)
    rates, predicted = account(config), predict(config, ranks=4).summary["accounting"]
    assert rates["predicted_rate"] == pytest.approx(rate, rel=1e-12)
    assert rates["edge_messages_per_decade"] == pytest.approx(32 * np.log(10) / rate, rel=1e-6)
    assert predicted["messages_per_decade"] == pytest.approx(8 * np.log(10) / rate)
    assert predicted["bytes_per_decade"] == pytest.approx(64 * np.log(10) / rate)


@pytest.mark.parametrize(
    "config",
    [
        *(rule_case(name, objective=ONE_SLOW_MODE) for name in ("gradient_tracking", "extra", "nids")),
        {"graph": RING, "dynamics": {"kind": "heavy_ball", "step": 0.5, "friction": 0.05}},
        {"graph": RING, "dynamics": {"kind": "dgd"}, "communication": {"every": 3}},
        {"graph": GRAPHS["one_peer"] | {"strength": 0.1}, "dynamics": {"kind": "dgd"}},
        {"graph": GRAPHS["exponential"] | {"strength": 0.1}, "dynamics": {"step": 0.5}},
        {"graph": GRAPHS["empty"], "objective": {"kind": "quadratic", "dim": 3}},
        {"graph": RING, "objective": {"kind": "saddle", "P": [[1.0]], "R": [[0.5]]}, "dynamics": {"step": 0.05}},
        {"graph": RING, "objective": {"kind": "quadratic", "dim": 3}, "dynamics": {"sigma": 1e-5}},
    ],
)
def test_other_runs_fall_at_the_predicted_rate(config):
    config = config | {"steps": 3000, "record": {"every": 2}}
    rates = account(config)
    assert "predicted_rate_label" not in rates
    assert rates["measured_rate"] == pytest.approx(rates["predicted_rate"], rel=0.03)
    assert predict(config).summary["accounting"]["predicted_rate"] == pytest.approx(rates["predicted_rate"])


def test_a_linearisation_is_labelled():
    start = {"kind": "normal", "mean": 1.0, "scale": 0.1}
    objective = {"kind": "double_well", "dim": 3}
    graph = RING | {"strength": 40}  # so that the slowest mode stands apart from the next
    rates = account({"graph": graph, "objective": objective, "init": start, "dynamics": {"step": 0.002}})
    assert "linearised" in rates["predicted_rate_label"]
    assert rates["measured_rate"] == pytest.approx(rates["predicted_rate"], rel=0.03)


@pytest.mark.parametrize(
    ("tables", "name", "words"),
    [
        ({"dynamics": {"sigma": 3.0}, "record": {"probe": False}}, "measured_rate", "noise"),
        ({"steps": 0}, "measured_rate", "too few"),
        ({"graph": GRAPHS["isolated"]}, "predicted_rate", "disconnected"),
        ({"graph": GRAPHS["radius"], "steps": 5}, "predicted_rate", "radius"),
        ({"graph": {"kind": "complete", "nodes": 8}, "dynamics": {"kind": "dgd"}}, "predicted_rate", "finitely"),
        ({"dynamics": {"step_schedule": {}}}, "predicted_rate", "schedule"),
    ],
)
def test_a_missing_figure_has_its_reason(tables, name, words):
    rates = account({"graph": RING} | tables)
    assert rates[name] is None and words in rates[f"{name}_reason"]


def test_a_diverged_run_has_no_rates():
    with pytest.raises(Diverged) as caught:
        run({"graph": RING, "objective": {"kind": "double_well", "dim": 3}, "dynamics": {"step": 1.0}})
    rates = caught.value.result.summary["accounting"]
    assert rates["predicted_rate"] is rates["measured_rate"] is rates["messages_per_decade"] is None
