"""Predictions against real runs."""

from typing import ClassVar
from unittest.mock import Mock

import numpy as np
import pytest
from support.cases import DIM, GRAPHS, RULES, START, graph_case, rule_case
from support.jobs import bare_run, run_on

import distlangevin
from distlangevin import predict, run
from distlangevin.theory.forecast import series as forecast
from distlangevin.theory.linear import covariance_sums

COUNTERS = "edge_messages", "halo_states", "mpi_messages", "mpi_bytes"
RECORD = {"every": 4, "energy": True, "gradient_norm": True}
OBJECTIVES = {
    "sharded": None,
    "shifted": {"kind": "quadratic", "dim": DIM, "heterogeneity": 1.0, "condition": 3},
}
FIXED_OR_CYCLIC = [name for name in GRAPHS if name not in ("matchings", "radius")]

UNPROBED = {"record.probe": False}  # these tests read only the series


class Leaky(distlangevin.Rule):
    """A user's rule, with a start of its own, and weight decay so that the origin matters."""

    kept: ClassVar = ("trail",)

    def start(self, x, z):
        return {"x": x, "trail": 2 * x}

    @staticmethod
    def update(state, g, coupling, z, c):
        (x, trail), (h, kick) = state, c
        return x - h * (g + coupling[0] + 0.1 * trail) + kick * z, (x + trail) / 2


def quiet(config, **keys):
    return config | {"dynamics": config["dynamics"] | {"sigma": 0.0} | keys}


def case(rule, objective):
    config = rule_case(rule, record=RECORD, steps=50)
    if OBJECTIVES[objective] and rule != "chebyshev":
        config |= {"objective": OBJECTIVES[objective], "dynamics": config["dynamics"] | {"step": 0.005}}
    return config


def assert_matches_run(config):
    predicted, measured = predict(config), run(config, set=UNPROBED)
    assert list(predicted.columns) == list(measured.columns)
    for name, column in measured.columns.items():
        np.testing.assert_allclose(predicted.columns[name], column, rtol=1e-9, atol=1e-19, err_msg=name)
    return predicted, measured


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("rule", RULES)
def test_without_noise_every_rule_matches_its_run(rule, objective):
    assert_matches_run(quiet(case(rule, objective)))


@pytest.mark.parametrize("name", FIXED_OR_CYCLIC)
@pytest.mark.parametrize("every", [1, 2])
def test_without_noise_every_graph_matches_its_run(name, every):
    config = quiet(graph_case(name, communication={"every": every}))
    start = np.random.default_rng(0).normal(size=(distlangevin.spectrum(config)["nodes"], DIM))
    assert_matches_run(config | {"init": start})


@pytest.mark.parametrize(
    "config",
    [
        quiet(case("underdamped", "sharded"), step_schedule={"scale": 9}),
        quiet(case("euler", "shifted")) | {"communication": {"every": 7}},
        quiet(case("gradient_tracking", "sharded")) | {"communication": {"every": 3}},
        quiet(case("euler", "sharded"), kind=Leaky),
        quiet(case("euler", "shifted"), kind=Leaky),
        quiet(case("euler", "sharded"))
        | {"objective": {"kind": "saddle", "Q": [[1, 0], [0, 2]], "P": [[1], [2]], "R": [[1]]}},
        quiet(case("chebyshev", "sharded")) | {"stop": {"consensus_error": 1e-9}},
    ],
    ids=["schedule", "every", "tracking-every", "user-sharded", "user-shifted", "saddle", "stop"],
)
def test_without_noise_variants_match_their_runs(config):
    assert_matches_run(config)


def test_a_given_start_without_noise_has_no_size_limit():
    start = np.random.default_rng(0).normal(size=(10_000, DIM))
    assert_matches_run(quiet(graph_case("torus")) | {"graph": {"kind": "torus", "shape": [100, 100]}, "init": start})


NOISY = {
    "euler-sharded": case("euler", "sharded") | {"init": {"kind": "uniform", "low": -1, "high": [1, 2, 3]}},
    "leimkuhler_matthews": case("leimkuhler_matthews", "shifted") | {"init": START / 20},
    "underdamped": case("underdamped", "shifted") | {"init": {"mean": 1.0, "scale": [0.1, 1, 2]}},
    "nonreversible": case("nonreversible", "sharded") | {"init": {"kind": "zeros"}},
    "annealed-dgd": graph_case("torus", objective={"kind": "quadratic", "dim": DIM}, communication={"every": 2})
    | {"dynamics": {"kind": "dgd", "step": 0.01, "sigma": 3.0, "sigma_schedule": {"scale": 9}}},
    "one-peer": graph_case("one_peer", objective={"kind": "zero", "dim": DIM}),
}


@pytest.mark.thorough
@pytest.mark.parametrize("name", NOISY)
def test_with_noise_it_lies_within_five_standard_errors_of_200_trials(name):
    config = NOISY[name]
    if config["objective"]["kind"] == "quadratic":  # a seeded objective would change from trial to trial
        config = config | {
            "objective": {
                "kind": "quadratic",
                "matrix": [[2, 1, 0], [0, 1, 1], [0, 0, 3]],
                "vector": [1, 2, 3],
            }
        }
    predicted = predict(config).columns
    trials = [bare_run(config | {"seed": seed}).columns for seed in range(200)]
    for column in {"loss", "loss_at_mean", "consensus_error", "energy", "gradient_norm"} & set(predicted):
        power = 2 if column == "gradient_norm" else 1
        values = np.array([trial[column] for trial in trials]) ** power
        allowed = 5 * values.std(axis=0, ddof=1) / np.sqrt(len(trials)) + 1e-10
        assert (np.abs(values.mean(axis=0) - predicted[column] ** power) <= allowed).all(), column


@pytest.mark.thorough
@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("rule", RULES)
def test_a_random_start_matches_runs_from_its_sigma_points(rule, objective):
    """Statistics are quadratic in the start, so their mean over these points is their expectation."""
    config = quiet(case(rule, objective)) | {"steps": 150}
    predicted = predict(config | {"init": {"mean": 0.5, "scale": 2.0}}).columns
    nudges = 2.0 * np.sqrt(START.size) * np.eye(START.size).reshape(-1, *START.shape)
    runs = [bare_run(config | {"init": 0.5 + nudge}).columns for nudge in (*nudges, *-nudges)]
    for name in ("loss", "loss_at_mean", "consensus_error", "energy", "gradient_norm"):
        power = 2 if name == "gradient_norm" else 1
        mean = np.mean([columns[name] ** power for columns in runs], axis=0)
        rounding = 1e-15 * predicted[name][0] if name == "gradient_norm" else 1e-19
        np.testing.assert_allclose(predicted[name], mean ** (1 / power), rtol=1e-9, atol=rounding, err_msg=name)


@pytest.mark.parametrize("rule", ["gradient_tracking", "extra", "nids"])
def test_rounding_sets_no_false_floor_under_a_random_start(rule):
    config = case(rule, "sharded") | {"steps": 2000, "init": {"kind": "normal"}, "stop": {"gradient_norm": 1e-11}}
    assert predict(config).summary["steps"] == pytest.approx(run(config).summary["steps"], rel=0.1)


@pytest.mark.parametrize(
    ("config", "shortened"),
    [
        *((case(rule, "sharded"), True) for rule in ("euler", "leimkuhler_matthews", "underdamped", "nonreversible")),
        (case("euler", "sharded") | {"communication": {"every": 2}}, True),
        (case("euler", "sharded") | {"stop": {"gradient_norm": 0.5}}, True),
        (case("euler", "sharded") | {"communication": {"every": 3}}, False),
        (quiet(case("euler", "sharded"), sigma=0.1, step_schedule={"scale": 9}), False),
    ],
)
def test_the_eigenbasis_gives_what_moving_the_covariance_does(config, shortened, monkeypatch):
    config = config | {"steps": 603, "init": {"kind": "normal"}}
    monkeypatch.setattr(forecast, "WORTH_A_SHORTCUT", np.inf)
    moved = predict(config)
    monkeypatch.setattr(forecast, "WORTH_A_SHORTCUT", 1)
    monkeypatch.setattr(covariance_sums, "_entry_by_entry", shortcut := Mock(wraps=covariance_sums._entry_by_entry))
    turned = predict(config)
    assert shortcut.called == shortened
    for name, column in moved.columns.items():
        np.testing.assert_allclose(turned.columns[name], column, rtol=1e-9, err_msg=name)
    if curve := moved.summary["distances"].get("curve"):
        squares = np.square([turned.summary["distances"]["curve"]["w2"], curve["w2"]])  # these round evenly
        np.testing.assert_allclose(*squares, rtol=1e-9, atol=1e-13)


@pytest.mark.thorough
def test_messages_and_bytes_equal_the_ledger(tmp_path):
    configs = [graph_case(name) for name in FIXED_OR_CYCLIC] + [
        rule_case("gradient_tracking", communication={"every": 3}),
        rule_case("nids", partition={"kind": "block"}),
        graph_case("one_peer", communication={"every": 2}),
        graph_case("one_peer", communication={"every": 3}),
        graph_case("mean_field", communication={"aggregate": True}),
        graph_case("mean_field", graph={"kind": "complete", "nodes": 2}),
    ]
    for config, measured in zip(configs, run_on(3, configs, tmp_path), strict=True):
        predicted = predict(config, ranks=3)
        for name in COUNTERS:
            assert predicted.columns[name].tolist() == measured.columns[name].tolist(), (config, name)
        halo = predicted.summary["ledger"]["halo"]
        assert halo == measured.summary["ledger"]["halo"]
        assert sum(pair["bytes"] for pair in predicted.summary["traffic"]) == halo["bytes"]
        assert predicted.summary["graph"] == measured.summary["graph"]


@pytest.mark.parametrize("kind", ["dgd", "chebyshev"])
def test_steps_to_tolerance_beyond_the_last_step_are_where_a_run_stops(kind):
    config = rule_case("chebyshev", steps=3, record={"every": 2}, dynamics={"kind": kind})
    cost = predict(config, tolerance=1e-14).summary["to_tolerance"]
    stopped = run(config | {"steps": 10_000, "stop": {"consensus_error": 1e-14}}).summary
    assert (cost["steps"], cost["edge_messages"]) == (stopped["steps"], stopped["final"]["edge_messages"])
