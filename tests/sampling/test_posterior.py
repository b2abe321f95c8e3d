"""[posterior], against the closed form of a Bayesian regression, quadrature, and stored trajectories."""

import numpy as np
import pytest
from support import cases
from support.jobs import run_on

import distlangevin
from distlangevin.cli import main
from distlangevin.errors import InputError

PRIOR, NOISE = 0.7, 0.5
RANDOM = np.random.default_rng(1)
FEATURES = RANDOM.normal(size=(60, 2)) @ [[1.0, 4.0], [0.0, 3.0]]
TARGETS = FEATURES @ [1.0, -0.5] + 8 + NOISE * RANDOM.normal(size=60)
ROWS = np.column_stack([FEATURES, np.ones(60)])
COVARIANCE = np.linalg.inv(ROWS.T @ ROWS / NOISE**2 + np.eye(3) / PRIOR**2)
MEAN, SD = COVARIANCE @ ROWS.T @ TARGETS / NOISE**2, np.sqrt(COVARIANCE.diagonal())
CONFIG = {
    "steps": 200_000,
    "graph": {"kind": "path", "nodes": 4},
    "objective": {"kind": "least_squares", "data": (FEATURES, TARGETS), "intercept": True, "split": "by_label"},
    "posterior": {"prior_scale": PRIOR, "noise_scale": NOISE},
    "record": {"every": 1000},
}


def errors(result, mean=MEAN, sd=SD):
    return np.abs((result.posterior["mean"] - mean) / sd).max(), np.abs(result.posterior["sd"] / sd - 1).max()


def test_every_particle_samples_the_posterior_with_the_bias_that_is_stated():
    result = distlangevin.run(CONFIG)
    summary, (mean_error, sd_error) = result.summary["posterior"], errors(result)
    assert summary["exact"]
    assert summary["mixed"]
    assert "further off" not in summary["verdict"]
    np.testing.assert_allclose(summary["reference"]["mean"], MEAN)
    np.testing.assert_allclose(summary["reference"]["sd"], SD)
    assert 0.04 < summary["bias"]["sd_error"] <= 0.05
    assert mean_error < 0.04
    assert sd_error == pytest.approx(summary["bias"]["sd_error"], abs=0.015)
    assert result.posterior["ess"].mean() == pytest.approx(180_000 / summary["steps_per_draw"], rel=0.4)
    assert summary["ess_per_message"] == summary["ess"] / (6 * 200_000)


@pytest.mark.parametrize(
    "changes",
    [
        {"dynamics.kind": "underdamped", "posterior.coupling": 300.0},
        {"dynamics.kind": "dgd", "dynamics.step": 3e-4},
        {"objective.batch": 3},
        {"communication.drop": 0.3},
    ],
)
def test_the_stated_bias_holds_with_the_users_own_choices(changes):
    result = distlangevin.run(CONFIG, set=changes | {"steps": 500_000})
    summary, (mean_error, sd_error) = result.summary["posterior"], errors(result)
    assert mean_error == pytest.approx(summary["bias"]["mean_error"], abs=0.1)
    assert sd_error == pytest.approx(summary["bias"]["sd_error"], abs=0.05)
    assert ("over posterior.tolerance" in summary["verdict"]) == ("dynamics.kind" in changes)


def test_a_run_that_contradicts_the_theory_says_so():
    network = {"asynchronous": True, "latency": 0.0, "compute": [0.001, 0.001, 0.001, 0.004]}
    changes = {"network": network, "steps": 800_000, "posterior.tolerance": 0.5, "objective.standardize": True}
    summary = distlangevin.run(CONFIG, set=changes).summary["posterior"]
    assert summary["measured"]["sd_error"] > 2 * summary["bias"]["sd_error"]
    assert "further off" in summary["verdict"]


def test_a_logistic_posterior_matches_quadrature():
    labels = FEATURES[:, 0] + 2 * np.random.default_rng(2).normal(size=60) > 0
    grid = np.stack(np.meshgrid(*np.linspace((-1.5, -0.6, -1.5), (2.5, 0.6, 1.5), 41).T), -1).reshape(-1, 3)
    margins = grid @ ROWS.T
    logs = (labels * margins - np.logaddexp(0, margins)).sum(axis=1) - (grid**2).sum(axis=1) / (2 * PRIOR**2)
    weights = np.exp(logs) / np.exp(logs).sum()
    mean = weights @ grid
    changes = {"objective.kind": "logistic", "objective.data": (FEATURES, labels), "posterior": {"prior_scale": PRIOR}}
    result = distlangevin.run(CONFIG, set=changes)
    mean_error, sd_error = errors(result, mean, np.sqrt(weights @ (grid - mean) ** 2))
    assert mean_error < 0.06
    assert sd_error < 0.07
    assert "Laplace" in result.summary["posterior"]["label"]


def test_moments_are_those_of_the_trajectory_and_a_short_run_says_how_long_it_must_be():
    short = distlangevin.run(CONFIG, set={"steps": 301, "record.states_every": 1})
    summary = short.summary["posterior"]
    kept = short.trajectory["x"].values[1 + summary["warmup"] :]
    np.testing.assert_allclose(short.posterior["mean"], kept.mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(short.posterior["sd"], kept.std(axis=0), rtol=1e-10)
    assert not summary["mixed"]
    assert f"{summary['steps_needed']:,} steps" in short.summary["message"]
    enough = distlangevin.run(CONFIG, set={"steps": summary["steps_needed"]})
    assert enough.summary["posterior"]["mixed"]
    assert errors(enough)[0] < 0.2


def test_the_distance_curve_is_that_of_the_equations():
    result = distlangevin.run(CONFIG, set={"steps": 21, "dynamics.kind": "dgd", "dynamics.step": 3e-4})
    shards = np.argsort(TARGETS, kind="stable").reshape(4, 15)
    laplacian = np.array([[1, -1, 0, 0], [-1, 2, -1, 0], [0, -1, 2, -1], [0, 0, -1, 1]]) / 3
    step, pulls = np.kron(np.eye(4) - laplacian, np.eye(3)), np.zeros(12)
    for own, rows in zip(np.arange(12).reshape(4, 3), shards, strict=True):
        step[np.ix_(own, own)] -= 3e-4 * (ROWS[rows].T @ ROWS[rows] + np.eye(3) * NOISE**2 / PRIOR**2 / 4)
        pulls[own] = 3e-4 * ROWS[rows].T @ TARGETS[rows]
    mean, covariance = np.zeros(12), np.zeros((12, 12))
    for _ in range(21):
        mean, covariance = step @ mean + pulls, step @ covariance @ step.T + 2 * NOISE**2 * 3e-4 * np.eye(12)
    precision, divergences = np.linalg.inv(COVARIANCE), []
    for own in np.arange(12).reshape(4, 3):
        ratio, offset = precision @ covariance[np.ix_(own, own)], mean[own] - MEAN
        divergences.append((np.trace(ratio) - 3 - np.log(np.linalg.det(ratio)) + offset @ precision @ offset) / 2)
    curve = result.summary["posterior"]["distance"]
    assert curve["step"] == [0, 1, 2, 4, 8, 16, 21]
    assert curve["edge_messages"][-1] == 6 * 21
    assert curve["kl"][-1] == pytest.approx(max(divergences), rel=1e-9)


@pytest.mark.thorough
def test_ranks_and_extending_change_no_bit(tmp_path):
    config, folder = CONFIG | {"steps": 700, "record": {"gap": True}}, str(tmp_path / "run")
    alone = distlangevin.run(config, tmp_path / "alone")
    distlangevin.run(config | {"steps": 131}, folder)
    (extended,) = run_on(2, [(config, {"output": folder, "resume": True})], tmp_path)
    again = distlangevin.run(tmp_path / "alone" / "config.toml")
    for name in ("mean", "sd", "ess"):
        assert np.array_equal(extended.posterior[name], alone.posterior[name])
        assert np.array_equal(again.posterior[name], alone.posterior[name])
    frames = [np.load(result.folder / "checkpoint.npz")["gap_frames"] for result in (alone, extended)]
    assert len(frames[0]) == 700
    np.testing.assert_allclose(*frames, rtol=1e-12, atol=1e-12)


def test_a_stale_posterior_is_removed_but_a_users_own_is_kept(tmp_path):
    plain, file = cases.rule_case("dgd"), tmp_path / "posterior.npz"
    distlangevin.run(CONFIG | {"steps": 5}, tmp_path)
    assert file.exists()
    distlangevin.run(plain, tmp_path, overwrite=True)
    assert not file.exists()
    file.write_text("mine")
    distlangevin.run(plain, tmp_path, overwrite=True)
    with pytest.raises(InputError, match="your own"):
        distlangevin.run(CONFIG | {"steps": 5}, tmp_path, overwrite=True)
    assert file.read_text() == "mine"


def test_predict_keeps_the_coupled_law_apart_from_the_posterior(tmp_path, capsys):
    main(["predict", "posterior", "--set", "steps=100", "-o", str(tmp_path)])
    printed = capsys.readouterr().out
    assert "to the posterior" in printed
    assert "too short" in printed
    assert "coupled law" not in printed
    by_hand = distlangevin.predict(cases.rule_case("dgd")).summary
    assert "not the distance to the posterior" in by_hand["distances"]["label"]


@pytest.mark.thorough
def test_the_report_shows_the_marginals(tmp_path):
    distlangevin.run(CONFIG | {"steps": 100}, tmp_path)
    main(["report", str(tmp_path)])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "normal density with one particle" in page
    assert "From the law of the farthest particle" in page


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"posterior": {"prior_scale": 1.0}}, "noise_scale is missing"),
        ({"objective": {"kind": "quadratic", "dim": 3}}, "with a likelihood"),
        ({"objective.l2": 3.0}, "sets objective.l2"),
        ({"objective.l1": 3.0}, "is Gaussian"),
        ({"dynamics.sigma": 3.0}, "sets dynamics.sigma"),
        ({"dynamics.kind": "nids"}, "needs a sampler"),
        ({"dynamics.kind": "underdamped", "communication.drop": 0.1}, "resonate"),
        ({"interaction.kind": "kuramoto"}, "linear coupling"),
        ({"dynamics.step": 50.0}, "no room for a coupling"),
        ({"graph": {"kind": "empty", "nodes": 4}}, "connected graph"),
    ],
)
def test_what_cannot_be_a_posterior_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        distlangevin.run(CONFIG, set=changes)
