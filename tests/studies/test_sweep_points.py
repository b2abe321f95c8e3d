import json

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import erf
from scipy.stats import t as student

import distlangevin
from distlangevin import cli
from distlangevin.errors import InputError

# One particle with dx = -x dt + sigma dW.
NOISY = {
    "steps": 20_000,
    "graph": {"kind": "empty", "nodes": 1},
    "objective": {"kind": "quadratic", "matrix": [[0.5**0.5]]},
    "init": {"kind": "zeros"},
    "dynamics": {"step": 0.1, "sigma": 1.0},
    "record": {"mean": True},
}
SHORT = {"sweep.trials": 1, "steps": 12_000, "graph.nodes": 1000}


def by_x(study):
    return {point[study.section.x]: point for point in study.points}


def test_the_kuramoto_sweep_shows_the_transition(tmp_path, capsys):
    settings = SHORT | {"sweep.graph.strength": [0.5, 2.0]}
    words = [f"--set={name}={value}" for name, value in settings.items()]
    assert cli.main(["sweep", "kuramoto", "-o", str(tmp_path), *words]) == 0
    assert "average order_parameter" in capsys.readouterr().out and (tmp_path / "sweep.png").exists()
    weak, strong = json.loads((tmp_path / "sweep.json").read_text())["points"]
    # Below the transition the mean phase is Gaussian, with E r^2 = 1 / (N (1 - K / sigma^2)).
    assert weak["low"] <= np.sqrt(np.pi / (4 * 1000 * 0.5)) <= weak["high"] < 0.06
    assert 0.82 < strong["low"] <= 0.8315 <= strong["high"] < 0.84


def test_the_desai_zwanzig_sweep_shows_the_transition():
    settings = SHORT | {"sweep.dynamics.sigma": [0.9, 1.2], "graph.nodes": 4000}
    points = by_x(distlangevin.sweep("desai-zwanzig", set=settings))
    assert 0.38 < points[0.9]["low"] <= 0.428 <= points[0.9]["high"] < 0.48
    assert -0.04 < points[1.2]["low"] <= 0 <= points[1.2]["high"] < 0.04


def test_batch_means_allow_for_correlation_and_say_when_they_cannot():
    table = {"dynamics.step": [0.1, 1e-4], "y": "mean_0", "warmup": 0.1}
    points = by_x(distlangevin.sweep(NOISY | {"sweep": table, "record": {"mean": True, "every": 1}}))
    # A time average over a time t has the variance sigma^2 / t.
    reach = student.ppf(0.975, 9) / np.sqrt(1800)
    assert points[0.1]["high"] - points[0.1]["value"] == pytest.approx(reach, rel=0.5)
    assert points[0.1]["caveat"] is None and "too short" in points[1e-4]["caveat"]


def test_passage_times_match_the_exact_mean_and_unfinished_runs_are_flagged():
    step, level = 0.001, 0.5
    table = {"steps": [10**6, 100], "trials": 40, "y": "time"}
    config = NOISY | {"sweep": table, "stop": {"above": {"mean_0": level}}, "record": {"every": 1}}
    study = distlangevin.sweep(config, set={"dynamics.step": step})
    point, cut_short = by_x(study)[10**6], by_x(study)[100]
    exact, _ = quad(lambda x: np.sqrt(np.pi) * np.exp(x**2) * (1 + erf(x)), 0, level)
    assert point["low"] <= exact <= point["high"] and point["caveat"] is None
    times = [row["time"] for row in study.rows if row["steps"] == 10**6]
    interval = student.interval(0.95, 39, np.mean(times), np.std(times, ddof=1) / 40**0.5)
    assert (point["low"], point["high"]) == pytest.approx(interval)
    assert "before meeting [stop]" in cut_short["caveat"]


def test_other_keys_make_curves_and_text_makes_an_axis(tmp_path):
    table = {"dynamics.kind": ["overdamped", "underdamped"], "dynamics.step": [0.1, 50.0], "x": "dynamics.kind"}
    study = distlangevin.sweep(NOISY | {"steps": 20, "sweep": table | {"y": "loss", "log": "y"}}, tmp_path)
    assert [point["value"] for point in study.points] == [row["loss"] for row in study.rows]
    assert [point["runs"] for point in study.points] == [1, 0, 1, 0] and study.figures


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"steps": [5], "y": "los"}, "Did you mean 'loss'"),
        ({"steps": [5], "y": "diameter"}, "no run recorded diameter"),
        ({"steps": [5], "dynamics.sigma": [1.0], "y": "loss"}, "sweep.x must name"),
        ({"steps": [5], "x": "step", "y": "loss"}, "Did you mean 'steps'"),
        ({"steps": [5], "warmup": 0.5}, "no effect without y"),
        ({"y": "loss"}, "needs a key to plot against"),
    ],
)
def test_refusals_name_the_cause(table, cause):
    with pytest.raises(InputError, match=cause):
        distlangevin.sweep(NOISY | {"sweep": table})
