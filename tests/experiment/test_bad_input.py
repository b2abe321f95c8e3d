"""Bad input gets one message that names the cause, and changes nothing."""

import numpy as np
import pytest

import distlangevin

BASE = {
    "steps": 10,
    "graph": {"kind": "ring", "nodes": 8},
    "objective": {"kind": "quadratic", "eigenvalues": [1.0, 8.0]},
    "dynamics": {"step": 0.01},
}
ROWS = np.random.default_rng(0).normal(size=(20, 3))
RADIUS = {"kind": "radius", "nodes": 8, "radii": [1.0], "values": [1.0]}


def regression(kind, data):
    return {"objective": {"kind": kind, "data": data}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"step": 1}, r"'step'.*\[dynamics\]"),
        ({"dynamic": {}}, "Did you mean 'dynamics'"),
        ({"dynamics.sigam": 1}, "dynamics.sigam.*Did you mean 'sigma'"),
        ({"graph.steps": 1}, "above the first table"),
        ({"graph.kind": "rign"}, "Did you mean 'ring'"),
        ({"graph": "ring"}, 'kind = "ring"'),
        ({"graph": {"kind": "ring"}}, "graph.nodes is missing"),
        ({"graph.nodes": "many"}, "graph.nodes should be a valid integer"),
        ({"dynamics.step": -1}, "dynamics.step should be greater than 0, or 'auto'"),
        ({"dynamics.sigma": float("nan")}, "dynamics.sigma should be a finite number"),
        ({"record.every": 10**20}, r"record\.every (is too large|should be less)"),
        ({"communication": {"drop": 0.1, "burst": 10**20}}, r"communication\.burst (is too large|should be less)"),
        ({"graph.strength": 1e308}, "weights are out of range"),
        ({"dynamics.step_schedule.scael": 2}, "Did you mean 'scale'"),
        ({"graph": {"kind": "file", "path": "absent.txt"}}, "absent.txt"),
        ({"objective": {"kind": "python", "dim": 1, "source": "absent.py"}}, "absent.py"),
        (regression("least_squares", np.where(ROWS > 1.3, np.nan, ROWS)), "nan"),
        (regression("least_squares", ROWS[:5]), "5 rows, fewer than the graph's 8"),
        (regression("logistic", ROWS), "exactly two labels"),
        ({"dynamics.step": 0.22}, "below 0.214286"),  # 2 / (8 + 4/3)
        ({"dynamics": {"kind": "heavy_ball", "step": 0.7}}, "below 0.654654"),
        ({"dynamics": {"kind": "nids", "step": 0.3}}, "below 0.25"),
        ({"dynamics.kind": "dgd", "graph.weights": "hastings"}, "SLEM of 1.*metropolis"),
        ({"dynamics.kind": "chebyshev"}, "only averages"),
        ({"dynamics.kind": "opapc", "graph": {"kind": "exponential", "nodes": 8}}, "same undirected graph"),
        ({"dynamics.kind": "nids", "dynamics.sigma": 1}, "takes no noise"),
        ({"communication.aggregate": True}, "complete or mean_field"),
        ({"communication.bits": 8}, "no effect"),
        ({"graph": RADIUS, "record.energy": True}, "fixed undirected"),
        ({"record.clusters": True}, "cluster_distance"),
        ({"init": np.zeros((8, 3))}, r"needs \(8, 2\)"),
        ({"graph.nodes": 10**6, "objective": {"kind": "zero", "dim": 10**6}}, r"needs about [\d,.]+ GB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal(changes, message, tmp_path):
    with pytest.raises(distlangevin.InputError, match=message) as caught:
        distlangevin.run(BASE, tmp_path / "out", set=changes)
    assert "\n" not in str(caught.value)
    assert not (tmp_path / "out").exists()


def test_a_disconnected_graph_runs_and_says_so():
    result = distlangevin.run(BASE | {"graph": {"kind": "edges", "edges": [[0, 1], [2, 3]]}})
    assert result.summary["graph"]["lambda2"] == 0
    assert "consensus across them is impossible" in " ".join(result.summary["notes"])


def test_a_config_saved_on_windows_reads_the_same(tmp_path):
    text = 'steps = 5\n[graph]\nkind = "ring"\nnodes = 4\n'
    (tmp_path / "plain.toml").write_text(text)
    (tmp_path / "notepad.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert np.array_equal(*(distlangevin.run(tmp_path / name).state for name in ("plain.toml", "notepad.toml")))


def test_a_result_never_replaces_the_users_own_config(tmp_path):
    text = '# my notes\ngraph = {kind = "ring", nodes = 4}\n'
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(distlangevin.InputError, match="your own"):
        distlangevin.run(tmp_path / "config.toml", tmp_path, resume=True)
    assert (tmp_path / "config.toml").read_text() == text
