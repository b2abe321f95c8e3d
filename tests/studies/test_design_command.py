"""`distlangevin design`: its files, its figures, and what its designs save on real ranks."""

import json
import tomllib

import networkx
import numpy as np
import pytest
from support.jobs import run_on

import distlangevin
from distlangevin import InputError
from distlangevin.cli import main

AVERAGING = {
    "steps": 200_000,
    "graph": {"kind": "networkx", "name": "florentine_families"},
    "objective": {"kind": "zero", "dim": 4},
    "dynamics": {"kind": "dgd", "step": 1.0},
    "stop": {"consensus_error": 1e-12},
}
PLACED = {"design.goal": "fastest_averaging", "design.cost": "messages", "design.ranks": 4}


@pytest.fixture
def path_file(tmp_path):
    (tmp_path / "path.csv").write_text("a,b\nb,c\nc,d\n")
    return tmp_path / "path.csv"


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("a.graphml", {"goal": "fastest_mixing"}),
        ("a.mtx.gz", {"goal": "fastest_averaging"}),
        ("a.mtx", {"goal": "connectivity", "budget": 3}),
        ("a.graphml", {"goal": "add_edges", "budget": 2}),
        ("a.mtx", {"goal": "sparsify", "budget": 16}),
        ("a.json", {"goal": "matchings", "budget": 2}),
    ],
)
def test_run_reads_every_kind_of_design(tmp_path, name, table):
    made = distlangevin.design_graph(AVERAGING | {"design": table}, tmp_path / name)
    summary = distlangevin.run(AVERAGING, set=made.tables | {"dynamics": {"step": 0.1}}).summary
    assert summary["status"] == "consensus"
    for figure in "nodes", "edges", "lambda2", "lambda_max", "slem":
        assert summary["graph"][figure] == pytest.approx(made.summary[figure])
    assert summary["graph"][made.summary["measure"]] == pytest.approx(made.summary["value"], rel=1e-6)


def test_json_holds_the_published_value_and_its_bound(path_file, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["design", "path.csv", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["bound"] <= np.cos(np.pi / 4) + 1e-12
    assert [printed["bound"], printed["slem"]] == pytest.approx(2 * [np.cos(np.pi / 4)], abs=1e-4)
    assert (printed["nodes"], printed["edges"], printed["components"], printed["cut_edges"]) == (4, 3, 1, 0)
    (written,) = tmp_path.glob("runs/*/design.graphml")
    assert list(networkx.read_graphml(written)) == list("abcd")


def test_a_weight_rule_applies_only_if_it_is_named():
    closing = {"design.goal": "add_edges", "design.budget": 1}
    ring_gap = 2 - 2 * np.cos(2 * np.pi / 4)
    for changes, gap in ({}, ring_gap), ({"graph.weights": "metropolis"}, ring_gap / 3):
        made = distlangevin.design_graph(networkx.path_graph(4), set=closing | changes)
        assert made.summary["lambda2"] == pytest.approx(gap) and made.tables == {}


@pytest.mark.thorough
def test_the_printed_tables_run_within_the_budget(tmp_path, capsys):
    config, budget = tmp_path / "config.toml", 4 * 2 * 3 * 8  # four states, of two fields of three doubles
    config.write_text(
        '[graph]\nkind = "torus"\nshape = [4, 4]\n[objective]\nkind = "zero"\ndim = 3\n'
        '[dynamics]\nkind = "gradient_tracking"\nstep = 0.1\n'
        f'[design]\ncost = "bytes"\nranks = 2\nbudget = {budget}\n'
    )
    assert main(["design", str(config), "-o", str(tmp_path / "a.csv")]) == 0
    printed = capsys.readouterr().out
    tables = tomllib.loads(printed[printed.index("[graph]\n") :])
    assert np.bincount(np.load(tables["partition"]["path"])).tolist() == [8, 8]
    (result,) = run_on(2, [(config, {"set": tables | {"steps": 10}})], tmp_path)
    assert 0 < result.summary["final"]["mpi_bytes"] <= 10 * budget


def test_no_file_is_replaced_by_surprise(path_file, tmp_path):
    before, link, other = path_file.read_bytes(), tmp_path / "link.csv", tmp_path / "other.csv"
    link.symlink_to(path_file)
    for source in path_file, {"graph": {"kind": "file", "path": path_file}}:
        for output in path_file, link:
            with pytest.raises(InputError, match="is an input"):
                distlangevin.design_graph(source, output, overwrite=True)
    (tmp_path / "other.csv.ranks.npy").write_text("mine")
    with pytest.raises(InputError, match=r"ranks\.npy already exists"):
        distlangevin.design_graph(path_file, other, set=PLACED)
    other.write_text("mine")
    with pytest.raises(InputError, match=r"other\.csv already exists"):
        distlangevin.design_graph(path_file, other)
    assert path_file.read_bytes() == before and other.read_text() == "mine"
    distlangevin.design_graph(path_file, other, overwrite=True)
    assert other.read_text().startswith("source,target,weight")


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("a.gml", {}, "end the name in .graphml"),
        ("a.csv", {"design.goal": "matchings", "design.budget": 1}, "end the name in .json"),
        ("absent/a.csv", {}, "folder that exists"),
        ("a.csv", {"design.cost": "messages"}, "Set design.ranks"),
        ("a.csv", PLACED | {"design.ranks": 5}, "fewer ranks"),
        ("a.csv", {"graph": {"kind": "mean_field", "nodes": 4}}, "nothing to design"),
    ],
)
def test_bad_input_is_refused(path_file, tmp_path, name, changes, message):
    with pytest.raises(InputError, match=message):
        distlangevin.design_graph(path_file, tmp_path / name, set=changes)


@pytest.mark.thorough
def test_a_design_halves_the_messages_on_cogentco(shared, tmp_path):
    config = AVERAGING | {"graph": {"kind": "file", "path": shared / "data/graphs/Cogentco.graphml"}}
    made = distlangevin.design_graph(config, tmp_path / "a.graphml", set=PLACED | {"design.move_nodes": True})
    changes = {}, made.tables, made.tables | {"dynamics.kind": "chebyshev"}
    results = run_on(4, [(config, {"set": change}) for change in changes], tmp_path)
    assert [result.summary["status"] for result in results] == 3 * ["consensus"]
    assert results[0].summary["graph"]["weights"] == "metropolis"
    metropolis, designed, accelerated = (result.summary["final"]["mpi_messages"] for result in results)
    assert 0 < 2 * designed <= metropolis and 0 < 20 * accelerated <= metropolis


@pytest.mark.parametrize(
    ("kind", "dtype", "size"), [("opapc", "float64", 32), ("push_diging", "float64", 72), ("push_pull", "float32", 32)]
)
def test_a_budget_in_bytes_counts_what_the_rule_sends(kind, dtype, size):
    """One edge of a path must join the two ranks, and it carries a message each way."""
    tables = {"graph": {"kind": "path", "nodes": 4}, "objective": {"kind": "quadratic", "dim": 4}, "dtype": dtype}
    config = tables | {"dynamics": {"kind": kind}, "design": {"cost": "bytes", "ranks": 2, "budget": 2 * size}}
    assert distlangevin.design_graph(config).summary["cut_edges"] == 1
    with pytest.raises(InputError, match="budget"):
        distlangevin.design_graph(config, set={"design.budget": 2 * size - 1})
