"""Floors, distances and refusals, against closed forms and dense textbook formulas."""

import json

import networkx as nx
import numpy as np
import pytest
from scipy.linalg import sqrtm
from support.cases import GRAPHS, graph_case, rule_case
from support.jobs import python

import distlangevin
from distlangevin import InputError, load, predict, run
from distlangevin.cli import main

MATRIX, VECTOR, SIGMA, STEP = np.array([[1.0, 0.5], [0.0, 0.8]]), np.array([1.0, -1.0]), 1.2, 0.05
SMALL = {
    "steps": 12,
    "graph": {"kind": "ring", "nodes": 4, "weights": "unit"},
    "objective": {"kind": "quadratic", "matrix": MATRIX.tolist(), "vector": VECTOR.tolist()},
    "dynamics": {"step": STEP, "sigma": SIGMA},
    "record": {"every": 1, "energy": True},
}
MACHINE = {"latency_seconds": 1e-6, "bandwidth_bytes_per_second": 1e9, "seconds_per_coordinate_step": 2e-9}


@pytest.mark.parametrize(("graph", "loss"), [("empty", 2.5663e-4), ("mean_field", 1.6095e-4)])
def test_the_floor_of_the_papers_first_figure(graph, loss):
    objective = {"kind": "quadratic", "eigenvalues": np.geomspace(0.2, 20, 10).tolist()}
    config = {"graph": {"kind": graph, "nodes": 100}, "objective": objective, "dynamics": {"step": 0.01, "sigma": 0.01}}
    assert predict(config).summary["floor"]["loss"] == pytest.approx(loss, rel=1e-4)


@pytest.mark.parametrize("dynamics", [{"scheme": "leimkuhler_matthews"}, {"kind": "underdamped"}])
def test_schemes_that_are_exact_for_gaussians_reach_the_invariant_law(dynamics):
    summary = predict(
        SMALL | {"steps": 2000, "dynamics": SMALL["dynamics"] | dynamics, "record": {"energy": True}}
    ).summary
    assert summary["floor"]["energy"] == pytest.approx(8 * SIGMA**2 / 4, rel=1e-10)
    assert [summary["distances"][name] for name in ("w2", "kl", "chi_squared")] == pytest.approx([0, 0, 0], abs=1e-6)


@pytest.mark.parametrize("start", ["isotropic", "anisotropic", "given"])
def test_distances_equal_the_dense_formulas(start):
    mean, scale = (
        np.tile([0.5, -0.2], (4, 1)),
        {"isotropic": [0.3, 0.3], "anisotropic": [0.1, 0.4], "given": [0, 0]}[start],
    )
    init = {"mean": mean[0].tolist(), "scale": scale}
    if start == "given":
        init = mean = np.arange(8.0).reshape(4, 2) / 8
    drift = np.kron(np.eye(4), 2 * MATRIX.T @ MATRIX) + np.kron(
        nx.laplacian_matrix(nx.cycle_graph(4)).toarray(), np.eye(2)
    )
    m, c = (mean - np.linalg.solve(MATRIX, VECTOR)).ravel(), np.diag(np.tile(scale, 4) ** 2.0)
    for _ in range(12):
        g = np.eye(8) - STEP * drift
        m, c = g @ m, g @ c @ g.T + SIGMA**2 * STEP * np.eye(8)
    inv, det = np.linalg.inv, np.linalg.det
    target = SIGMA**2 / 2 * inv(drift)
    w2 = np.sqrt(m @ m + np.trace(c + target - 2 * sqrtm(sqrtm(target) @ c @ sqrtm(target))))
    kl = (np.trace(inv(target) @ c) - 8 + m @ inv(target) @ m + np.log(det(target) / det(c))) / 2
    chi = det(target) / np.sqrt(det(c) * det(2 * target - c)) * np.exp(m @ inv(2 * target - c) @ m) - 1
    found = predict(SMALL | {"init": init}).summary["distances"]
    assert [found["w2"], found["kl"], found["chi_squared"]] == pytest.approx([w2, kl, chi], rel=1e-8)


@pytest.mark.parametrize(
    ("tables", "name", "words"),
    [
        ({"steps": 0, "init": {"scale": 9.0}}, "chi_squared", "twice"),
        ({"steps": 0, "init": {"kind": "zeros"}}, "kl", "no density"),
        ({"init": {"kind": "uniform"}}, "w2", "not Gaussian"),
        ({"dynamics": {}}, "w2", "sigma = 0"),
        ({"objective": {"kind": "zero"}}, "w2", "flat"),
    ],
)
def test_a_distance_that_is_infinite_or_undefined_is_null(tables, name, words):
    found = predict(SMALL | tables).summary["distances"]
    assert found[name] is None and words in found["reason"]


def test_the_risk_bound_lies_above_the_energy():
    result = predict(SMALL | {"steps": 3000, "dynamics": {"step": 0.002, "sigma": 0.1}, "record": {"energy": True}})
    bound, columns = result.summary["risk_bound"], result.columns
    assert bound["stationary_term"] == pytest.approx(8 * 0.1**2 / 4)
    assert bound["transient_rate"] == pytest.approx(4 * np.linalg.svdvals(MATRIX)[-1] ** 2)
    above = bound["transient_at_start"] * np.exp(-bound["transient_rate"] * columns["time"]) + bound["stationary_term"]
    assert (columns["energy"] - bound["least_energy"] <= above).all()


def test_shards_settle_at_the_least_energy_and_their_floor():
    config = rule_case("euler", steps=5000, dynamics={"step": 0.1}, record={"energy": True})
    summary, final = predict(config | {"steps": 1}).summary, run(config).summary["final"]
    assert summary["risk_bound"]["least_energy"] == pytest.approx(final["energy"], rel=1e-9)
    assert summary["floor"] == pytest.approx({name: final[name] for name in summary["floor"]}, rel=1e-9)
    assert "levels off" in summary["to_tolerance"]["reason"]


def test_noise_in_a_flat_direction_has_no_floor():
    floor = predict(SMALL | {"objective": {"kind": "zero"}, "graph": GRAPHS["empty"]}).summary["floor"]
    assert floor["consensus_error"] is None and "without bound" in floor["reason"]


def test_another_objective_is_linearised_and_labelled():
    start = 1 + 1e-4 * np.random.default_rng(0).normal(size=(4, 3))
    config = SMALL | {"objective": {"kind": "double_well", "dim": 3}, "init": start, "dynamics": {"step": 0.01}}
    predicted = predict(config)
    assert not predicted.summary["exact"] and "linearisation" in predicted.summary["notes"][-1]
    np.testing.assert_allclose(predicted.columns["loss"], run(config).columns["loss"], rtol=1e-3)


class Clipped(distlangevin.Rule):
    @staticmethod
    def update(state, g, coupling, z, c):
        return (state[0] - c[0] * np.clip(g + coupling[0], -50, 50),)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (graph_case("radius"), "radius"),
        (graph_case("matchings"), "at random"),
        (graph_case("torus", communication={"drop": 0.1}), "at random"),
        (graph_case("torus", communication={"compression": "top_k"}), "compression"),
        (graph_case("torus", dynamics={"kind": Clipped, "step": 0.01}), "not linear"),
        (graph_case("torus", graph={"kind": "exponential", "nodes": 3000}), "limits"),
        (graph_case("torus", objective={"kind": "ackley", "dim": 3}, init={"kind": "zeros"}), "not smooth"),
        (graph_case("torus", steps=2**30), "limit"),
    ],
)
def test_what_has_no_exact_prediction_is_refused(config, words):
    with pytest.raises(InputError, match=words):
        predict(config)


def test_wall_time_adds_computing_and_waiting():
    seconds = predict(SMALL, ranks=2, machine=MACHINE).summary["estimated_seconds"]
    assert seconds["total"] == pytest.approx(12 * (2 * 2 * 2e-9 + 1e-6 + 2 * 16 / 1e9))
    with pytest.raises(InputError, match="latency_seconds"):
        predict(SMALL, machine={})


def test_the_command_writes_a_folder_that_loads_and_starts_no_mpi(tmp_path, capsys):
    config, folder, machine = tmp_path / "ring.toml", tmp_path / "out", tmp_path / "machine.json"
    config.write_text('[graph]\nkind = "ring"\nnodes = 8\n')
    machine.write_text(json.dumps(MACHINE))
    words = ["predict", str(config), "--ranks", "4", "--machine", str(machine), "-o", str(folder)]
    script = "import sys, distlangevin.cli as c; assert not c.main(sys.argv[1:]) and 'mpi4py' not in sys.modules"
    done = python(None, "-c", script, *words)
    assert done.returncode == 0 and "8,000 MPI messages" in done.stdout, done.stderr
    loaded = load(folder)
    assert loaded.summary["status"] == "predicted" and loaded.state is None
    assert loaded.series.equals(predict(folder / "config.toml", ranks=4).series)
    assert main(words) == 2 and "--overwrite" in capsys.readouterr().err
    assert main([*words, "--overwrite"]) == 0
