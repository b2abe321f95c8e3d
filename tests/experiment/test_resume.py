"""Stopping and resuming equals never having stopped."""

import shutil

import numpy as np
import pytest
from support import cases
from support.jobs import run_on

import distlangevin


def with_frames(config):
    return config | {"record": config.get("record", {}) | {"states_every": 6}}


@pytest.mark.thorough
def test_every_case_resumes_on_the_same_ranks_and_on_others(tmp_path):
    configs = {name: with_frames(config) for name, config in cases.ALL.items()}
    jobs = [(config | {"steps": 13}, {"output": tmp_path / "same" / name}) for name, config in configs.items()]
    jobs += [(config, {"output": tmp_path / "whole" / name}) for name, config in configs.items()]
    run_on(2, jobs, tmp_path)
    shutil.copytree(tmp_path / "same", tmp_path / "other")
    for folder, ranks in ("same", 2), ("other", 3):
        run_on(
            ranks,
            [(c, {"output": tmp_path / folder / name, "resume": True}) for name, c in configs.items()],
            tmp_path,
        )
    for name in configs:
        whole, same, other = (distlangevin.load(tmp_path / folder / name) for folder in ("whole", "same", "other"))
        for file in "series.csv", "state.npy", "trajectory.nc", "config.toml":
            assert (same.folder / file).read_bytes() == (whole.folder / file).read_bytes(), f"{name} {file}"
        assert same.summary["ledger"]["halo"] == whole.summary["ledger"]["halo"], name
        assert np.array_equal(other.state, whole.state), name
        for column in "step", "time", "loss", "consensus_error", "edge_messages":
            np.testing.assert_allclose(other.columns[column], whole.columns[column], rtol=1e-12, err_msg=name)
        booked = sum(account["bytes"] for account in other.summary["ledger"].values())
        assert booked == sum(pair["bytes"] for pair in other.summary["traffic"]), name


@pytest.fixture
def stopped(tmp_path):
    (tmp_path / "edges.txt").write_text("0 1\n1 2\n")
    config = cases.graph_case("star", graph={"kind": "file", "path": tmp_path / "edges.txt"})
    distlangevin.run(config, tmp_path / "out", resume=True)  # with no checkpoint yet, from step 0
    return lambda **changes: distlangevin.run(config, tmp_path / "out", resume=True, set=changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dynamics.sigma": 0.4}, "dynamics.sigma was 0.3, and is now 0.4"),
        ({"seed": 1}, "seed was 3"),
        ({"steps": 5}, "past steps"),
    ],
)
def test_a_changed_problem_is_refused(stopped, changes, message):
    with pytest.raises(distlangevin.InputError, match=message):
        stopped(**changes)


def test_a_changed_input_file_is_refused_but_a_moved_one_is_not(stopped, tmp_path):
    moved = shutil.copy(tmp_path / "edges.txt", tmp_path / "moved.txt")
    (tmp_path / "edges.txt").write_text("0 1\n0 2\n")
    with pytest.raises(distlangevin.InputError, match=r"graph\.path has changed"):
        stopped(steps=50)
    assert stopped(**{"steps": 50, "graph.path": moved}).columns["step"].tolist() == [0, 10, 20, 30, 40, 50]


def test_a_damaged_checkpoint_is_refused(stopped, tmp_path):
    path = tmp_path / "out/checkpoint.npz"
    content = bytearray(path.read_bytes())
    content[content.index(np.load(path, allow_pickle=False)["x"].tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(distlangevin.InputError, match="checksum"):
        stopped(steps=50)
