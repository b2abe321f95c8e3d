"""The measured rate against iteration matrices written out by hand, and what probing must leave alone."""

import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from support.cases import DIM, FEATURES, GRAPH, NODES, TARGETS
from support.jobs import run_on

from distlangevin import predict, run, sweep
from distlangevin.jit import bind

RING = {"kind": "ring", "nodes": 16}
RING_RATE = -np.log((1 + 2 * np.cos(np.pi / 8)) / 3)
SHARDS = {"kind": "least_squares", "data": (FEATURES, TARGETS), "l2": 0.1}
STEP = 0.005


def account(config, **options):
    return run(config, **options).summary["accounting"]


def sharded(kind, **tables):
    graph = {"kind": "object", "graph": GRAPH, "weights": "metropolis"}
    return {"graph": graph, "objective": SHARDS, "dynamics": {"kind": kind, "step": STEP}} | tables


def exact_rate(kind, strength=1.0):
    degrees, adjacency = np.array([GRAPH.degree[i] for i in range(NODES)]), nx.to_numpy_array(GRAPH, range(NODES))
    weights = strength * adjacency / (1 + np.maximum.outer(degrees, degrees))
    one = np.eye(NODES * DIM)
    mixing = one - np.kron(np.diag(weights.sum(axis=1)) - weights, np.eye(DIM))
    descent = STEP * 0.1 * one
    for i, rows in enumerate(FEATURES.reshape(NODES, 5, DIM)):
        descent[DIM * i : DIM * (i + 1), DIM * i : DIM * (i + 1)] += STEP * rows.T @ rows / 5
    lazy = (one + mixing) / 2
    matrix = {
        "dgd": mixing - descent,
        "dsgd": mixing @ (one - descent),
        "nids": np.block([[lazy @ (2 * one - descent), lazy @ (descent - one)], [one, 0 * one]]),
        "gradient_tracking": np.block([[mixing, -one], [descent @ (mixing - one), mixing - descent]]),
    }[kind]
    values = np.linalg.eigvals(matrix)
    return -np.log(np.abs(values[np.abs(values - 1) > 1e-7]).max())


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("dgd", {}),
        ("dgd", {"dynamics.sigma": 0.3}),
        ("dsgd", {"objective.batch": 2}),
        ("nids", {"steps": 200}),
        ("nids", {"objective.l1": 1e-3}),
        ("gradient_tracking", {"objective.batch": 2, "objective.estimator": "saga"}),
        ("gradient_tracking", {"objective.batch": 2, "communication.compression": "quantize"}),
        ("gradient_tracking", {"communication.threshold": 0.05}),
    ],
)
def test_bias_noise_and_savers_do_not_hide_the_rate(kind, changes):
    found, exact = account(sharded(kind), set=changes), exact_rate(kind)
    low, high = found["measured_rate_interval"]
    assert found["measured_rate"] == pytest.approx(exact, rel=0.05)
    assert low <= exact <= high < 1.5 * exact and "estimate" in found["measured_rate_label"]


def test_the_gap_exponent_is_that_of_the_matrix():
    # With a penalty there is no theory to take the exponent from.
    config = sharded("nids", steps=4000, objective=SHARDS | {"l1": 1e-9})
    for strength in (1.0, 0.01):
        exact = np.log2(exact_rate("nids", strength) / exact_rate("nids", strength / 2))
        assert account(config, set={"graph.strength": strength})["gap_exponent"] == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize("kind", ["dgd", "push_sum"])
def test_the_graph_sets_the_pace_of_averaging_on_a_ring(kind):
    found = account({"graph": RING, "dynamics": {"kind": kind}})
    assert found["gap_exponent"] == pytest.approx(1, abs=0.05)
    assert "The graph sets the pace" in found["verdict"]


def test_the_objective_sets_the_pace_of_the_karate_example():
    found = account("karate")
    assert found["gap_exponent"] == pytest.approx(0, abs=0.1)
    assert "The objective sets the pace" in found["verdict"]


def test_a_prediction_leads_with_the_same_fields():
    config = sharded("dsgd", init={"kind": "zeros"})
    ran, predicted = account(config), predict(config).summary["accounting"]
    assert predicted["predicted_rate"] == pytest.approx(exact_rate("dsgd"))
    assert len(ran["costs"]) > 2 and ran["costs_error"] == "suboptimality"
    assert (predicted["costs"], predicted["verdict"]) == (ran["costs"], ran["verdict"])


def test_the_costs_are_those_of_the_first_step_within_each_tolerance():
    start = np.cos(np.arange(16) * np.pi / 8)  # the slowest mode, with a consensus error of 1/2
    config = {"steps": 100, "graph": RING, "dynamics": {"kind": "dgd"}, "init": start, "record": {"every": 1}}
    costs = account(config)["costs"]
    assert [row["tolerance"] for row in costs] == [1e-1, 1e-2, 1e-3, 1e-4]
    for row in costs:
        step = np.ceil(np.log(0.5 / row["tolerance"]) / (2 * RING_RATE))
        assert (row["step"], row["rounds"], row["edge_bytes"]) == (step, step, 32 * 8 * step)


def test_the_interval_covers_the_luck_of_random_links():
    config = {"graph": {"kind": "matchings", "base": RING}, "dynamics": {"kind": "dgd", "sigma": 0.1}}
    found = [account(config | {"seed": seed}) for seed in range(6)]
    typical = np.mean([each["measured_rate"] for each in found])
    assert all(low < typical < high for low, high in (each["measured_rate_interval"] for each in found))


def test_probing_changes_nothing_and_compiles_nothing_but_the_exact_gradient(tmp_path):
    config = sharded("gradient_tracking", steps=100, objective=SHARDS | {"batch": 2, "estimator": "saga"})
    config |= {"record": {"gradient_norm": True}}  # this column compiles the exact gradient
    plain = run(config, tmp_path / "plain", set={"record.probe": False})
    compiled = bind._compile.cache_info().misses
    probed = run(config, tmp_path / "probed")
    assert bind._compile.cache_info().misses == compiled
    assert "two copies" in probed.summary["accounting"]["measured_rate_label"]
    assert "record.probe is off" in plain.summary["accounting"]["measured_rate_reason"]
    for name in ("series.csv", "state.npy"):
        assert (plain.folder / name).read_bytes() == (probed.folder / name).read_bytes()
    first, second = (zipfile.ZipFile(result.folder / "checkpoint.npz") for result in (plain, probed))
    assert all(first.read(name) == second.read(name) for name in first.namelist() if name.endswith(".npy"))
    # The key is free on resume, so a finished run can be probed later.
    assert account(config, output=tmp_path / "plain", resume=True) == probed.summary["accounting"]


def test_the_cap_follows_the_run_the_work_and_the_key():
    def probed_steps(config, **changes):
        return np.ptp(account(config, set=changes)["fitted_steps"])

    slow = {"steps": 40, "graph": {"kind": "ring", "nodes": 2000}, "dynamics": {"kind": "dgd", "sigma": 0.1}}
    assert 120 < probed_steps(slow) <= 160 < probed_steps(slow, **{"record.probe": 2}) <= 320
    assert probed_steps(slow, **{"steps": 400, "graph.nodes": 16}) < 200  # it has settled
    assert "too large" in account(slow, set={"graph.nodes": 200_000})["measured_rate_reason"]


def test_sweeps_probe_only_if_asked():
    config = {"graph": RING, "dynamics": {"kind": "dgd", "sigma": 0.1}, "sweep": {"graph.nodes": [16]}}
    plain, asked = (sweep(config, set=changes).results[0] for changes in ({}, {"record.probe": True}))
    assert plain.summary["accounting"]["measured_rate"] is None
    assert asked.summary["accounting"]["measured_rate"] == pytest.approx(RING_RATE, rel=1e-3)


@pytest.mark.thorough
def test_the_rate_is_the_same_on_three_ranks_and_the_ledger_stays_whole(tmp_path, optional_shim):
    saga = sharded("gradient_tracking", steps=100, objective=SHARDS | {"batch": 2, "estimator": "saga"})
    configs = [saga, sharded("nids", steps=100, communication={"compression": "quantize", "drop": 0.1})]
    for config, spread in zip(configs, run_on(3, configs, tmp_path, optional_shim), strict=True):
        alone, found = account(config), spread.summary["accounting"]
        assert alone["measured_rate"] > 0 and found["measured_rate_interval"] == alone["measured_rate_interval"]
        assert spread.summary["ledger"]["probe"]["collectives"] > 0


def test_a_verdict_does_not_count_a_lucky_dip_below_the_floor():
    result = run(sharded("nids", steps=4000), set={"objective.batch": 2, "dynamics.step": 0.05, "init.scale": 100})
    found, floor = result.summary["accounting"], np.median(result.columns["suboptimality"][200:])
    reached = float(found["verdict"].split()[3])
    assert found["costs"][-1]["tolerance"] < floor < reached < 20 * floor and "noise" in found["verdict"]


def test_the_readme_quotes_the_demos_verdict():
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8").splitlines()
    assert account("demo")["verdict"] in " ".join(line[2:] for line in readme if line.startswith("> "))


def test_particles_that_start_together_have_yet_to_agree():
    config = sharded("nids", init={"kind": "zeros"}, steps=5000, stop={"consensus_error": 1e-9})
    assert predict(config).summary["to_tolerance"]["steps"] == run(config).summary["steps"] > 0
