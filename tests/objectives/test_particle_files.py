"""A data file for each particle gives what one file gives, and only its owner reads it."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from support.jobs import cli, python, run_on

import distlangevin
from distlangevin.errors import InputError
from distlangevin.objectives import owners

NODES, ROWS = 5, 123  # which do not divide evenly
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(ROWS, 3)) * [1, 5, 0.2] + [0, 3, -1]
SCORES = X @ [1, -0.2, 3] + RANDOM.normal(size=ROWS)
PARTS = np.array_split(np.arange(ROWS), NODES)  # as the contiguous split deals them
PETS = np.array(["cat", "dog", "eel"])[np.digitize(SCORES, np.quantile(SCORES, [0.3, 0.7]))]
PETS[PARTS[1]] = "dog"  # this file alone would number its label 0
SPARSE = np.where(RANDOM.random((ROWS, 3)) < 0.6, X, 0)
SPARSE[PARTS[0], 0] = SPARSE[PARTS[3], 2] = 0  # alone, one file would count from 1, and one would lack a feature
COLUMNS = "loss", "loss_at_mean", "consensus_error", "suboptimality", "distance", "test_loss", "test_accuracy"
TORCH = """
import torch
def model(): return torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Dropout(0.2), torch.nn.Linear(4, 3))
def loss(output, target): return torch.nn.functional.cross_entropy(output, target)
"""


def write_npz(path, rows):
    np.savez(path, X=X[rows], y=SCORES[rows])


def write_csv(path, rows):
    pd.DataFrame(X[rows], columns=list("abc")).assign(pet=PETS[rows]).to_csv(path)


def write_libsvm(path, rows):
    dump_svmlight_file(SPARSE[rows], np.sign(SCORES[rows] - SCORES.mean()), str(path), zero_based=True)


@pytest.fixture
def folder(tmp_path):
    for suffix, write in {"npz": write_npz, "csv": write_csv, "svm": write_libsvm}.items():
        write(tmp_path / f"all.{suffix}", np.arange(ROWS))
        for particle, rows in enumerate(PARTS):
            write(tmp_path / f"{particle}.{suffix}", rows)
    return tmp_path


def config(folder, name, suffix, dynamics=None, test="all", graph=None, **keys):
    files = {"data": f"{folder}/{name}.{suffix}", "test_data": f"{folder}/{name if test == 'own' else test}.{suffix}"}
    return {
        "steps": 40,
        "graph": graph or {"kind": "ring", "nodes": NODES},
        "objective": {"kind": "least_squares", "standardize": True} | files | keys,
        "dynamics": dynamics or {"kind": "nids"},
    }


def cases(folder, name):
    logistic = {"kind": "logistic", "l2": 0.01}
    radius = {"kind": "radius", "nodes": NODES, "radii": [10.0], "values": [0.2]}
    return [
        config(folder, name, "npz"),
        config(folder, name, "npz", test="own", batch=4, estimator="saga", l1=0.05, reduction="sum"),
        config(folder, name, "npz", {"kind": "dgd", "step": 0.05}, graph=radius),
        config(folder, name, "svm", batch=4, **logistic),
        config(folder, name, "svm", test="own", features=[2, 0], intercept=True, **logistic),
        config(folder, name, "csv", kind="softmax", intercept=True, l2=0.01, batch=4),
        config(folder, name, "npz", {"kind": "dgd"}, batch=4) | {"network": {"compute": 0.01, "asynchronous": True}},
    ]


def assert_close(result, expected, tolerance=1e-10):
    assert result.config["dynamics"] == expected.config["dynamics"]
    assert result.columns.keys() == expected.columns.keys()
    np.testing.assert_allclose(result.state, expected.state, rtol=0, atol=tolerance)
    for name in result.columns.keys() & COLUMNS:
        np.testing.assert_allclose(result.columns[name], expected.columns[name], rtol=tolerance, atol=tolerance)


@pytest.mark.thorough
def test_the_result_is_that_of_one_file_with_the_same_bits_on_any_rank_count(folder, optional_shim):
    on_three = run_on(3, cases(folder, "{id}"), folder, optional_shim)
    for whole, split, spread in zip(cases(folder, "all"), cases(folder, "{id}"), on_three, strict=True):
        expected, alone = distlangevin.run(whole), distlangevin.run(split)
        assert_close(alone, expected)
        assert_close(spread, expected)
        assert np.array_equal(spread.state, alone.state)
        assert spread.summary["optimum"] == alone.summary["optimum"]
        assert spread.summary["optimum"]["source"] == "solved"
        rate, expected_rate = (result.summary["accounting"]["predicted_rate"] for result in (spread, expected))
        assert rate == (expected_rate and pytest.approx(expected_rate, rel=1e-6))


def test_sums_taken_in_several_groups_are_whole(folder, monkeypatch):
    expected = distlangevin.run(config(folder, "all", "npz"))
    monkeypatch.setattr(owners, "NUMBERS_AT_ONCE", 8)
    assert_close(distlangevin.run(config(folder, "{id}", "npz")), expected)


@pytest.mark.thorough
@pytest.mark.skipif(find_spec("torch") is None, reason="PyTorch is an optional extra")
def test_a_model_trains_as_from_one_file(folder):
    (folder / "model.py").write_text(TORCH)
    keys = {"kind": "torch", "source": str(folder / "model.py"), "batch": 4}
    whole, split = (config(folder, name, "csv", {"kind": "dsgd", "step": 0.05}, **keys) for name in ("all", "{id}"))
    (folder / "owners.txt").write_text("1\n0\n0\n1\n1\n")  # so that root is not where the model is tried
    split["partition"] = {"kind": "file", "path": str(folder / "owners.txt")}
    assert_close(*run_on(2, [(split, {"output": folder / "out"}), whole], folder))


@pytest.mark.thorough
def test_only_its_owner_opens_a_file_and_a_rank_may_own_none(folder):
    script = """
import json, pathlib, sys
import distlangevin
from mpi4py import MPI

opened = set()
sys.addaudithook(lambda event, arguments: event == "open" and opened.add(pathlib.Path(str(arguments[0])).name))
distlangevin.run(json.loads(sys.argv[1]), output="out")
pathlib.Path(f"opened-{MPI.COMM_WORLD.rank}").write_text(" ".join(sorted(opened)))
"""
    (folder / "owners.txt").write_text("2\n1\n1\n2\n1\n")
    split = config(folder, "{id}", "npz", test="own") | {"partition": {"kind": "file", "path": "owners.txt"}}
    done = python(3, "-c", script, json.dumps(split), cwd=folder)
    assert done.returncode == 0, done.stderr
    files = {f"{particle}.npz" for particle in range(NODES)}
    opened = [files.intersection((folder / f"opened-{rank}").read_text().split()) for rank in range(3)]
    assert opened == [set(), {"1.npz", "2.npz", "4.npz"}, {"0.npz", "3.npz"}]
    assert_close(distlangevin.load(folder / "out"), distlangevin.run(config(folder, "all", "npz")))


@pytest.mark.thorough
def test_a_run_resumes_on_other_ranks_and_reruns_but_not_with_a_changed_file(folder):
    split, out = config(folder, "{id}", "npz", batch=4, estimator="saga"), folder / "out"
    expected = distlangevin.run(split)
    distlangevin.run(split | {"steps": 15}, output=out)
    (resumed,) = run_on(2, [(split, {"output": out, "resume": True})], folder)
    assert np.array_equal(resumed.state, expected.state)
    assert np.array_equal(distlangevin.run(out / "config.toml").state, expected.state)
    write_npz(folder / "3.npz", PARTS[4])
    with pytest.raises(InputError, match=r"3\.npz has changed"):
        distlangevin.run(split | {"steps": 50}, output=out, resume=True)


def test_a_prediction_is_that_of_one_file(folder):
    whole, split = (distlangevin.predict(config(folder, name, "npz")) for name in ("all", "{id}"))
    np.testing.assert_allclose(split.columns["suboptimality"], whole.columns["suboptimality"], rtol=1e-8)


def test_padded_numbers_and_mixed_storage(folder):
    for particle, rows in enumerate(PARTS):
        table = np.column_stack([X[rows], SCORES[rows]])
        path = folder / f"site-{particle:03d}.npz"
        sparse.save_npz(path, sparse.csr_array(table)) if particle == 2 else np.savez(path, table)
    result = distlangevin.run(config(folder, "site-{id:03d}", "npz"))
    assert_close(result, distlangevin.run(config(folder, "all", "npz")))


def test_files_beyond_the_graph_are_noted(folder):
    result = distlangevin.run(config(folder, "{id}", "npz", graph={"kind": "ring", "nodes": 4}))
    assert any("4.npz and any later files are left out" in note for note in result.summary["notes"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("0.csv", "a,b,pet\n1,2,cat\n", r"0\.csv has 2 features, but .*1\.csv has 3"),
        ("2.csv", "a,c,b,pet\n1,2,3,cat\n", r"2\.csv has the feature 'c' where .*0\.csv has 'b'"),
        ("2.csv", "a,b,c,age\n1,2,3,old\n", r"2\.csv has the target 'age'"),
        ("2.csv", "a,b,c,pet\n1,2,3,4\n", r"2\.csv has a target of numbers"),
        ("2.csv", "1 1:2 3:4\n", r"2\.csv has LIBSVM rows"),
        ("2.csv", "a,b,c,pet\n1,,3,cat\n", r"2\.csv, line 2"),
        ("2.csv", "a,b,c,pet\n", r"2\.csv"),
    ],
)
def test_a_mismatched_file_is_refused_by_name(folder, name, content, message):
    (folder / name).write_text(content)
    with pytest.raises(InputError, match=message):
        distlangevin.run(config(folder, "{id}", "csv", kind="softmax"))


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("{id}", {"split": "random"}, "remove split"),
        ("{id}", {"test_data": (X, SCORES)}, "must be a file too"),
        ("all", {"test": "{id}"}, "only if data has"),
    ],
)
def test_keys_that_contradict_the_files_are_refused(folder, name, keys, message):
    with pytest.raises(InputError, match=message):
        distlangevin.run(config(folder, name, "npz", **keys))


def test_missing_files_are_refused_once_for_all_ranks(folder):
    (folder / "3.npz").unlink()
    (folder / "4.npz").unlink()
    (folder / "run.toml").write_text(
        'steps = 5\ngraph = {kind = "ring", nodes = 5}\nobjective = {kind = "least_squares", data = "{id}.npz"}'
    )
    done = cli(2, "run", "run.toml", "-o", "out", cwd=folder)
    assert done.returncode != 0
    assert done.stderr.count("3.npz, the file of particle 3, is missing") == done.stderr.count("is missing") == 1
    assert "Traceback" not in done.stderr
    assert not (folder / "out").exists()


@pytest.mark.thorough
@pytest.mark.skipif(sys.platform != "linux", reason="the script reads peak memory as Linux states it")
def test_no_rank_holds_much_more_than_its_share(tmp_path):
    script = Path(__file__).parents[2] / "benchmarks/particle_files.py"
    done = python(None, script, "--megabytes=200", "--ranks=2", "--allowance=0", f"--folder={tmp_path}")
    assert done.returncode == 0, done.stdout + done.stderr
