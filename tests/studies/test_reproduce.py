import json

import numpy as np
import pandas
import pytest
from support.jobs import cli

import distlangevin
from distlangevin.cli import main
from distlangevin.studies.reproduce import barbells, consensus, kernels, mean_field, messages, search
from distlangevin.studies.reproduce.api import STUDIES, SUFFIXES, reproduce
from distlangevin.studies.reproduce.estimates import Estimate, decay_rate, mean, ratio
from distlangevin.studies.reproduce.losses import exact_losses
from distlangevin.studies.reproduce.study import Claim


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    return reproduce(output=tmp_path_factory.mktemp("paper"), ratios=[0.1, 1, 10])


def numbers(done, name):
    return json.loads((done.folder / f"{name}.json").read_text())["numbers"]


@pytest.mark.thorough
def test_every_study_writes_its_files_and_its_verdicts(done):
    for name in STUDIES:
        assert all((done.folder / f"{name}.{suffix}").stat().st_size for suffix in SUFFIXES)
    table = pandas.read_csv(done.folder / "verdicts.csv")
    assert table.groupby("study")["verdict"].agg(list).to_dict() == {
        "paper-figure-1": ["holds", "does not hold"],
        "paper-figure-2": ["holds in part"],
        "paper-figure-3": ["holds in part"],
        "paper-figure-4": ["does not hold", "holds"],
        "descent-ascent": ["holds"],
        "heavy-ball": ["holds"],
        "underdamped-gaussian": ["holds"],
        "kernel-search": ["holds"],
    }


@pytest.mark.thorough
def test_stationary_losses_equal_the_closed_form(done):
    eta, h, sigma = np.geomspace(0.2, 20, 10), 0.01, 0.01
    for graph, mu in ("independent", 0), ("mean-field", 100 / 99):
        rates = eta + np.array([0] + [mu] * 99)[:, None]
        expected = (eta * sigma**2 / (rates * (2 - h * rates))).sum() / 200
        late = numbers(done, "paper-figure-1")["late_loss"][f"B, {graph}"]
        assert late["exact"] == pytest.approx(expected, rel=1e-4)
        assert late["measured"]["value"] == pytest.approx(expected, rel=0.02)


def test_the_exact_curve_is_the_average_over_the_seeds_minimisers():
    """Start and x* are both standard normal, so that each mode's error starts with variance 2."""
    eta, h, steps = 2 * np.linspace(0.05, 5, 10) ** 2, 0.01, np.arange(3001)[:, None]
    shrink = (1 - h * eta) ** (2 * steps)
    expected = (eta * (2 * shrink + (1 - shrink) * 1e-4 / (eta * (2 - h * eta)))).sum(axis=1) / 2
    np.testing.assert_allclose(exact_losses(mean_field.CASES["A", "independent"]), expected, rtol=1e-8)


@pytest.mark.thorough
def test_the_control_has_the_least_gap_and_keeps_the_lead(done):
    found = numbers(done, "paper-figure-2")
    gaps = found["lambda2"]
    assert [gaps[barbells.SHORT], gaps[barbells.LONG]] == pytest.approx([1.3672e-2, 2.2066e-3], rel=1e-4)
    assert gaps[barbells.CONTROL] < gaps[barbells.LONG] / 10
    assert [*found["exact_early_loss_ratio"].values()] == pytest.approx([0.965, 0.967], abs=1e-3)


@pytest.mark.thorough
def test_a_higher_ratio_agrees_sooner_but_on_a_worse_minimum(done):
    assert [*done.claims["paper-figure-3"][0].criteria.values()] == [True, False]


def test_outcomes_equal_a_count_from_the_trajectory():
    changes = {"steps": 900, "record.every": 1, "record.states_every": 1}
    result = distlangevin.run(kernels.CONFIG, set=changes)
    x = result.trajectory["x"].values
    distances = np.linalg.norm(x[:, :, None] - x[:, None], axis=-1)
    step = np.flatnonzero(distances.max(axis=(1, 2)) < 0.1)[0]
    outcome = kernels.measure_outcome(result)
    assert outcome["agreed"] and outcome["steps_to_consensus"] == step
    assert outcome["messages_to_consensus"] == (distances[:step] <= 1).sum() - 50 * step


def test_a_run_without_consensus_counts_whole():
    result = distlangevin.run(kernels.CONFIG, set={"steps": 50})
    outcome = kernels.measure_outcome(result)
    assert not outcome["agreed"]
    assert outcome["messages_to_consensus"] == result.summary["final"]["edge_messages"]


@pytest.mark.parametrize(("met", "verdict"), [((1, 1), "holds"), ((1, 0), "holds in part"), ((0, 0), "does not hold")])
def test_a_verdict_follows_its_criteria(met, verdict):
    assert Claim("", "", dict(zip("ab", map(bool, met), strict=True))).verdict == verdict


def runs(cost, loss, agreed=1.0, seeds=40):
    wobble = np.linspace(-1, 1, seeds)
    return {
        "steps_to_consensus": cost + wobble,
        "messages_to_consensus": cost + wobble,
        "final_loss": loss + wobble,
        "agreed": np.arange(seeds) < agreed * seeds,
    }


def test_other_measurements_would_give_other_verdicts():
    lead, level = Estimate(0.9, 0.8, 0.95), Estimate(1.0, 0.9, 1.1)
    assert barbells.judge(lead, level).verdict == "holds"
    assert barbells.judge(level, lead).verdict == "does not hold"
    assert consensus.judge([runs(300, -100), runs(200, -110), runs(100, -110)]).verdict == "holds"
    assert consensus.judge([runs(300, -120), runs(200, -110), runs(200, -110)]).verdict == "does not hold"
    assert messages.judge("", [np.full(9, count) for count in (3, 1, 2)]).verdict == "holds in part"


@pytest.mark.parametrize(("limit", "best"), [(-50, 10), (-100, 1), (-130, None)])
def test_the_search_takes_the_cheapest_value_within_the_limits(limit, best):
    samples = {0.1: runs(50, -140, agreed=0.5), 0.5: runs(300, -120), 1: runs(200, -110), 10: runs(100, -90)}
    findings = search.conclude(samples, limit)
    assert findings.numbers["best_ratio"] == best
    assert findings.numbers["share_of_resamples_with_this_choice"] == 1
    assert findings.claims[0].verdict == ("holds" if best else "does not hold")


def test_the_search_is_unsure_of_a_value_that_sits_on_the_limit():
    found = search.conclude({1: runs(200, -120), 10: runs(100, -100)}, -100).numbers
    assert found["share_of_resamples_with_this_choice"] == pytest.approx(0.5, abs=0.05)


def test_intervals_match_the_normal_one_and_keep_seeds_paired():
    values = np.random.default_rng(1).normal(10, 1, 400)
    found = mean(values)
    assert found.high - found.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    assert ratio(0.9 * values, values) == pytest.approx((0.9, 0.9, 0.9))


def test_a_rate_ignores_the_transient():
    t = np.linspace(0, 40, 200)
    assert decay_rate(t, np.exp(-0.3 * t) + 50 * np.exp(-2 * t)) == pytest.approx(0.3)


@pytest.mark.thorough
def test_two_ranks_write_the_same_numbers_and_print_once(tmp_path):
    alone = reproduce("paper-figure-4", tmp_path / "alone", seeds=5)
    job = cli(2, "reproduce", "paper-figure-4", "--seeds", 5, "-o", tmp_path)
    assert job.returncode == 0, job.stderr
    assert job.stdout.count("Figures and numbers") == 1
    for file in "paper-figure-4.json", "paper-figure-4.csv":
        assert (tmp_path / file).read_bytes() == (alone.folder / file).read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("figure-3", "Did you mean 'paper-figure-3'"),
        ("--seeds 2", "--seeds must be from 5"),
        ("--ratios 1 0", "--ratios takes"),
        ("--ratios nan", "--ratios takes"),
        ("--loss-limit nan", "must be a finite number"),
        ("heavy-ball --loss-limit -100", "no effect on heavy-ball"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(words, message, tmp_path, capsys):
    assert main(["reproduce", *words.split(), "-o", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_an_earlier_result_is_replaced_only_on_request(tmp_path):
    (tmp_path / "kernel-search.csv").write_text("earlier")
    (tmp_path / "verdicts.csv").write_text("study,claim,measured,verdict,criteria\n")  # as every earlier result has
    options = {"seeds": 5, "ratios": [10]}
    with pytest.raises(distlangevin.InputError, match="--overwrite"):
        reproduce("kernel-search", tmp_path, **options)
    assert (tmp_path / "kernel-search.csv").read_text() == "earlier"
    reproduce("kernel-search", tmp_path, overwrite=True, **options)
    assert pandas.read_csv(tmp_path / "kernel-search.csv")["b_over_a"].tolist() == [10]
