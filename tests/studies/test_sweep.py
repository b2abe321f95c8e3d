"""Sweeps on one rank: the grid, the files, reruns and refusals."""

import csv
import json

import networkx
import numpy as np
import pytest
from scipy import stats

import distlangevin
from distlangevin import InputError
from distlangevin.cli import main
from distlangevin.studies.fits import fit_all
from distlangevin.studies.pareto import Curve, front

AVERAGING = {
    "steps": 100_000,
    "graph": {"kind": "ring", "nodes": 8},
    "objective": {"kind": "zero", "dim": 16},
    "dynamics": {"kind": "dgd", "step": 1.0},
    "record": {"every": 1},
    "stop": {"consensus_error": 1e-12},
}
NOISY = {"steps": 30, "graph": {"kind": "ring", "nodes": 6}, "dynamics": {"step": 0.1, "sigma": 0.5}}


def stamps(folder):
    return {path.parent.name: path.stat().st_mtime_ns for path in folder.glob("runs/*/summary.json")}


def read_rows(folder):
    with (folder / "sweep.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_each_run_is_the_run_of_its_point(tmp_path):
    lists = {"trials": 2, "graph.nodes": [4, 6], "dynamics": {"sigma": [0.0, 0.3]}}
    sweep = distlangevin.sweep(NOISY | {"seed": 5, "sweep": lists}, tmp_path)
    rows, record = read_rows(tmp_path), json.loads((tmp_path / "sweep.json").read_text())
    assert record["keys"] == ["graph.nodes", "dynamics.sigma"] and record["runs"] == sweep.rows
    assert len(rows) == len(sweep.table) == len(sweep.results) == 8
    for row, result in zip(rows, sweep.results, strict=True):
        nodes = int(row["graph.nodes"])
        point = {"graph.nodes": nodes, "dynamics.sigma": float(row["dynamics.sigma"])}
        alone = distlangevin.run(NOISY, set=point | {"seed": 5 + int(row["trial"])})
        assert np.array_equal(result.state, alone.state)
        assert np.array_equal(distlangevin.load(tmp_path / row["folder"]).state, alone.state)
        assert all(float(row[name]) == column[-1] for name, column in alone.columns.items())
        assert float(row["lambda2"]) == pytest.approx((2 - 2 * np.cos(2 * np.pi / nodes)) / 3)


def test_tables_cases_and_settings_combine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lists = {
        "cases": [{"name": "plain"}, {"name": "fast", "dynamics.kind": "chebyshev"}],
        "graph": [{"kind": "ring", "nodes": 12}, {"kind": "torus", "shape": [4, 4]}],
        "objective.dim": [1, 2, 3],
    }
    sweep = distlangevin.sweep(AVERAGING | {"sweep": lists}, set={"objective.dim": 4, "graph.strength": 0.5})
    configs = [result.config for result in sweep.results]
    assert [(c["dynamics"]["kind"], c["graph"]["kind"]) for c in configs] == [
        (rule, graph) for rule in ("dgd", "chebyshev") for graph in ("ring", "torus")
    ]
    assert {(c["objective"]["dim"], c["graph"]["strength"]) for c in configs} == {(4, 0.5)}
    assert list(sweep.table["case"]) == ["plain", "plain", "fast", "fast"]
    assert [row["graph.shape"] for row in sweep.rows[:2]] == [None, "[4, 4]"]
    assert not list(tmp_path.iterdir())


def test_rings_give_the_textbook_exponents():
    lists = {"trials": 2, "dynamics.kind": ["dgd", "chebyshev"], "graph.nodes": [16, 24, 40, 64, 96]}
    fits = distlangevin.sweep(AVERAGING | {"sweep": lists}).fits
    rounds = {fit["group"]["dynamics.kind"]: fit for fit in fits if fit["cost"] == "step"}
    for kind, exponent in ("dgd", -1), ("chebyshev", -0.5):
        assert exponent - 0.05 < rounds[kind]["low"] < rounds[kind]["high"] < exponent + 0.05
    assert {fit["reason"] for fit in fits if fit["cost"] == "mpi_bytes"} == {"mpi_bytes is 0 in every run"}


def test_the_interval_is_that_of_a_regression_on_points():
    gaps, random = np.geomspace(1e-3, 1e-1, 6), np.random.default_rng(1)
    steps = 7 * gaps[:, None] ** -0.8 * random.lognormal(0, 0.2, (6, 3))
    others = {"status": "consensus", "edge_messages": 0, "mpi_messages": 0, "mpi_bytes": 0}
    rows = [others | {"graph.nodes": n, "lambda2": gaps[n], "step": s} for n in range(6) for s in steps[n]]
    rows.append(rows[0] | {"status": "finished", "step": 5})
    fit, line = fit_all(rows, ["graph.nodes"])[0], stats.linregress(np.log(gaps), np.log(steps).mean(axis=1))
    interval = stats.t.interval(0.95, 4, line.slope, line.stderr)
    found = [fit[name] for name in ("exponent", "intercept", "low", "high", "points", "left_out")]
    assert found == pytest.approx([line.slope, line.intercept, *interval, 6, 1])
    assert "fewer than 3" in fit_all(rows[:6], ["graph.nodes"])[0]["reason"]


def test_the_front_is_what_nothing_dominates():
    random = np.random.default_rng(2)
    curves = [Curve("", {}, np.cumsum(random.integers(1, 4, 30)), random.random(30)) for _ in range(4)]
    points = [(c, e) for curve in curves for c, e in zip(curve.costs[1:], curve.errors[1:], strict=True)]
    best = [p for p in points if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points)]
    assert list(zip(*front(curves), strict=True)) == sorted(best)


def test_a_rerun_does_only_what_is_new(tmp_path):
    distlangevin.sweep(NOISY | {"sweep": {"graph.nodes": [4, 6]}}, tmp_path)
    before = stamps(tmp_path)
    grown = NOISY | {"sweep": {"trials": 2, "dynamics.sigma": [0.1, 0.5], "graph.nodes": [5, 4, 6]}}
    assert len(distlangevin.sweep(grown, tmp_path).rows) == len(stamps(tmp_path)) == 12
    assert before.items() < stamps(tmp_path).items()
    distlangevin.sweep(grown, tmp_path, overwrite=True)
    assert not before.items() & stamps(tmp_path).items()


@pytest.mark.parametrize(
    "change",
    [
        {"steps": 40},
        {"seed": 3},
        {"stop.consensus_error": 9.0},
        {"partition.kind": "block"},
        {"init.scale": 2},
    ],
)
def test_a_changed_config_is_not_taken_for_finished(tmp_path, change):
    config = NOISY | {"sweep": {"graph.nodes": [4]}}
    first, second = (distlangevin.sweep(config, tmp_path, set=changes) for changes in ({}, change))
    assert first.rows[0]["folder"] != second.rows[0]["folder"]


def test_changed_files_objects_and_code_are_not_taken_for_finished(tmp_path):
    def row_of(**tables):
        return distlangevin.sweep(NOISY | tables | {"sweep": {}}, tmp_path / "out").rows[0]

    path, gaps = tmp_path / "graph.txt", []
    for text in "0 1\n1 2\n", "0 1\n1 2\n2 0\n":
        path.write_text(text)
        gaps.append(row_of(graph={"kind": "file", "path": path})["lambda2"])
    gaps += [row_of(graph=build(3))["lambda2"] for build in (networkx.path_graph, networkx.cycle_graph)]
    assert gaps == pytest.approx([1 / 3, 1, 1 / 3, 1])
    for level in 1.0, 2.0:
        code = {"value": lambda x, ids, level=level: np.full(len(x), level), "gradient": lambda x, ids: 0 * x}
        assert row_of(objective={"kind": "python", "dim": 1} | code)["loss"] == level


def test_failed_points_are_recorded_and_the_rest_run(tmp_path):
    cases = [
        {"name": "refused", "dynamics.step": 50.0},
        {"name": "diverged", "objective": {"kind": "rosenbrock", "dim": 2}, "dynamics.step": 0.5},
        {"name": "finished"},
    ]
    for output in None, tmp_path, tmp_path:
        sweep = distlangevin.sweep(NOISY | {"sweep": {"cases": cases}}, output)
        assert list(sweep.table["status"]) == list(sweep.table["case"])
        assert "stability limit" in sweep.rows[0]["message"] and sweep.results[0] is None
    with pytest.raises(InputError, match=r"Every run was refused.*stability limit"):
        distlangevin.sweep(NOISY | {"sweep": {"dynamics.step": [50.0, 60.0]}})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"graph.nodez": [4]}, "Did you mean 'nodes'"),
        ({"trails": 3}, "Did you mean 'trials'"),
        ({"graph": [{"kind": "ring", "nodes": 4}, {"kind": "ring", "node": 4}]}, "Unknown key graph.node"),
        ({"graph.nodes": 4}, "must be a list"),
        ({"graph.nodes": []}, "must be a list"),
        ({"trials": 0}, "sweep.trials"),
        ({"cases": [{"steps": 3}]}, "needs a name"),
        ({"cases": [{"name": "a"}, {"name": "a"}]}, "needs a name of its own"),
        ({"cases": [{"name": "a", "steps": 3}], "steps": [1]}, "also lists"),
        ({"graph": [{"kind": "file", "path": "absent.txt"}]}, "absent.txt"),
        ({"figure": "gap"}, "needs a tolerance"),
        ({"error": "gradient_norm"}, "record.gradient_norm"),
        ({"steps": range(10**5), "seed": range(10**5)}, "limit is"),
        (None, r"no \[sweep\]"),
    ],
)
def test_bad_input_stops_before_any_run(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        distlangevin.sweep(NOISY | {"sweep": table}, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "words", [["--part", "2/2"], ["--part", "0/2"], ["--ranks-per-run", "2"], ["--set", "sweep.step=[1]"]]
)
def test_bad_arguments_exit_with_2(tmp_path, monkeypatch, capsys, words):
    monkeypatch.chdir(tmp_path)
    assert main(["sweep", "budget", *words]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1 and not list(tmp_path.iterdir())


def test_the_folder_of_a_single_run_is_left_alone(tmp_path):
    distlangevin.run(NOISY, tmp_path)
    with pytest.raises(InputError, match="single run"):
        distlangevin.sweep(NOISY | {"sweep": {}}, tmp_path, overwrite=True)


def test_names_stay_text_in_the_table_and_the_figure(tmp_path):
    names = ["=1+1", '-a,"b"\n', r"$\nothing{$", "é"]
    lists = {"figure": "pareto", "cases": [{"name": n, "graph.nodes": 4 + k} for k, n in enumerate(names)]}
    sweep = distlangevin.sweep(NOISY | {"sweep": lists}, tmp_path)
    assert [row["case"] for row in read_rows(tmp_path)] == ["'=1+1", '\'-a,"b"\n', *names[2:]]
    assert list(sweep.table["case"]) == names
    assert [path.read_bytes()[:4] for path in sweep.figures] == [b"\x89PNG", b"%PDF"]
    distlangevin.sweep(NOISY | {"sweep": {}}, tmp_path)
    assert not any(path.exists() for path in sweep.figures)
