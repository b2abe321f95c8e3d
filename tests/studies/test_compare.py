import csv
import json
import os
import signal
from typing import ClassVar

import networkx as nx
import numpy as np
import pytest
import tomli_w
from support.jobs import cli

import distlangevin
from distlangevin import InputError
from distlangevin.cli import main
from distlangevin.config.document import read
from distlangevin.studies import batch
from distlangevin.studies.comparison.goal import Ending, Score
from distlangevin.studies.comparison.methods import read_lineup
from distlangevin.studies.comparison.search import Search

NODES = 12
RANDOM = np.random.default_rng(1)
FEATURES = RANDOM.normal(size=(96, 4))
DATA = FEATURES, FEATURES @ np.ones(4) + RANDOM.normal(size=96)
AVERAGING = {
    "steps": 3000,
    "graph": {"kind": "ring", "nodes": NODES, "weights": "unit"},
    "objective": {"kind": "zero", "dim": 6},
    "compare": {"methods": ["overdamped", "heavy_ball"], "tolerance": 1e-20, "cost": "step", "trials": 2},
}
REGRESSION = {
    "steps": 600,
    "graph": {"kind": "ring", "nodes": 6},
    "objective": {"kind": "least_squares", "split": "random"},
    "compare": {"methods": ["nids"], "error": "gradient_norm", "cost": "edge_messages", "trials": 3},
}
GAP, TOP = 2 - 2 * np.cos(2 * np.pi / NODES), 4.0


@pytest.fixture
def executed(monkeypatch):
    """The requests of all runs that are made."""
    requests, execute = [], batch.execute
    monkeypatch.setattr(batch, "execute", lambda request, comm: requests.append(request) or execute(request, comm))
    return requests


def by_method(comparison):
    return {row["method"]: row for row in comparison.methods}


def test_tuning_finds_the_optimal_rates_of_averaging():
    rows = by_method(distlangevin.compare(AVERAGING))
    # Polyak's best factors for a spectrum from GAP to TOP. The error is a square, and starts near 6.
    factors = {"overdamped": (TOP - GAP) / (TOP + GAP), "heavy_ball": (TOP**0.5 - GAP**0.5) / (TOP**0.5 + GAP**0.5)}
    for name, factor in factors.items():
        assert rows[name]["step"] == pytest.approx(np.log(1e-20 / 6) / (2 * np.log(factor)), rel=0.12)
    assert rows["overdamped"]["step_size"] == pytest.approx(2 / (TOP + GAP), rel=0.05)
    assert rows["heavy_ball"]["dynamics.friction"] > 0 and rows["overdamped"]["dynamics.friction"] is None


@pytest.mark.thorough
def test_the_cost_is_near_the_best_on_a_grid_and_beats_the_safe_step():
    objective = {"kind": "logistic", "data": (FEATURES, DATA[1] > 0), "l2": 0.01}
    config = REGRESSION | {"objective": objective, "steps": 3000, "record": {"every": 2}}
    (row,) = distlangevin.compare(config, set={"compare.trials": 1}).methods

    def steps(step):
        keys = {"dynamics": {"kind": "nids", "step": step}, "stop.gradient_norm": 1e-6}
        return distlangevin.run(config, set=keys).summary["steps"]

    assert steps(row["step_size"]) == row["step"] < 0.9 * steps("auto")
    assert row["step"] <= 1.15 * min(map(steps, np.geomspace(0.5, 12, 40)))


def test_trials_share_the_problem_and_tuning_never_sees_them(executed):
    comparison = distlangevin.compare(REGRESSION, data=DATA)
    trials = comparison.results["nids"]
    assert len({trial.columns["loss"][0] for trial in trials}) == 3
    for trial in trials:
        np.testing.assert_allclose(trial.state[0], np.linalg.lstsq(*DATA)[0], atol=1e-4)
    *tuning, first, second, third = (request.changes["trial"] for request in executed)
    assert (first, second, third) == (0, 1, 2) and min(tuning) > 2
    assert not any(request.accounting for request in executed)
    (row,) = comparison.methods
    assert row["edge_messages"] == np.median([trial.summary["final"]["edge_messages"] for trial in trials])


def test_the_defaults_count_rounds_to_a_suboptimality():
    methods = [
        "nids",
        "gradient_tracking",
        {"name": "twice", "dynamics.kind": "gradient_tracking", "communication.rounds": 2},
    ]
    comparison = distlangevin.compare(REGRESSION | {"compare": {"methods": methods}}, data=DATA)
    rows = by_method(comparison)
    for name, fields, rounds in ("nids", 1, 1), ("gradient_tracking", 2, 1), ("twice", 2, 2):
        assert rows[name]["rounds"] == rounds * rows[name]["step"]
        assert rows[name]["edge_bytes"] == rows[name]["rounds"] * fields * 12 * 4 * 8  # arcs, coordinates, bytes
    for trial in comparison.results["nids"]:
        losses = [np.mean((FEATURES @ x - DATA[1]) ** 2) / 2 for x in (trial.state.mean(0), np.linalg.lstsq(*DATA)[0])]
        assert 0 < losses[0] - losses[1] <= 1e-6
    assert [ax.get_ylabel() for ax in comparison.figure().axes] == ["suboptimality", "", ""]


def test_accuracy_is_a_lower_limit():
    data = FEATURES, FEATURES[:, 0] > FEATURES[:, 1]
    goal = {"methods": ["dgd"], "error": "test_accuracy", "tolerance": 0.95}
    config = REGRESSION | {"objective": {"kind": "logistic", "data": data, "test_data": data}, "compare": goal}
    (row,) = distlangevin.compare(config).methods
    assert row["reached"] == 1 and row["final_error"] >= 0.95


def test_poor_candidates_stop_early():
    tuning = distlangevin.compare(REGRESSION, data=DATA).tunings["nids"]
    abandoned = [run["steps"] for run in tuning.runs if "Abandoned" in run["score"]["message"]]
    assert min(abandoned) < tuning.steps / 2 and max(abandoned) < 1.3 * tuning.runs[0]["steps"]


def test_a_method_that_stalls_gets_the_least_final_error_and_no_costs():
    keys = {"compare.methods": ["dgd", "chebyshev", {"dynamics": {"kind": "extra", "step": 0.01}}]}
    config = REGRESSION | {"steps": 300}
    rows = by_method(distlangevin.compare(config, set=keys, data=DATA))
    assert (rows["dgd"]["reached"], rows["dgd"]["edge_messages"]) == (0, None)
    for factor in (0.5, 2):
        other = {"dynamics": {"kind": "dgd", "step": factor * rows["dgd"]["step_size"]}, "record.gradient_norm": True}
        assert (
            distlangevin.run(config, set=other, data=DATA).summary["final"]["gradient_norm"]
            > rows["dgd"]["final_error"]
        )
    assert rows["chebyshev"]["step_size"] is None and "only averages" in rows["chebyshev"]["message"]
    assert rows["extra"]["step_size"] == 0.01


def test_a_method_may_change_the_graph_and_be_the_users_own_rule():
    class Own(distlangevin.Rule):
        noisy: ClassVar = False

        @staticmethod
        def update(state, g, coupling, z, c):
            return (state[0] - c[0] * (g + coupling[0]),)

    dense = {"name": "dense", "graph": {"kind": "complete", "nodes": NODES}}
    methods = ["overdamped", Own, {"name": "slow", "dynamics": Own(step=0.25)}, dense]
    config = {name: table for name, table in AVERAGING.items() if name != "graph"}
    keys = {"compare.methods": methods, "graph.weights": "unit"}
    table = distlangevin.compare(config, set=keys, graph=nx.cycle_graph(NODES)).table.set_index("method")
    assert table["step"]["Own"] == table["step"]["overdamped"] < table["step"]["slow"]
    assert table["step"]["dense"] < table["step"]["Own"] / 10 and table["step_size"]["slow"] == 0.25


def test_the_search_follows_a_ridge_and_retreats_from_a_failing_start():
    def attempt(values, best):
        a, b = values["a"], values["b"]
        return Score(Ending.FAILED) if a > 3 else Score(Ending.REACHED, max(1 / a, 1 / b, a / b / 3, b / a / 3))

    values, score = Search({"a": 50.0, "b": 0.5}, attempt).run()
    assert score.value == pytest.approx(1 / 3, rel=0.05) and values["a"] <= 3


@pytest.mark.thorough
def test_an_interrupted_comparison_goes_on_where_it_stopped(tmp_path, executed, monkeypatch):
    whole = distlangevin.compare(AVERAGING, tmp_path / "whole")
    total, execute = len(executed), batch.execute

    def signalled(request, comm):
        outcome = execute(request, comm)
        if len(executed) in (total + 5, 2 * total - 4, 2 * total - 1):  # in tuning, at its end, and among the trials
            os.kill(os.getpid(), signal.SIGUSR1)
        return outcome

    monkeypatch.setattr(batch, "execute", signalled)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt, match="Call it again"):
            distlangevin.compare(AVERAGING, tmp_path / "parts")
        assert not (tmp_path / "parts/compare.png").exists()
    assert distlangevin.compare(AVERAGING, tmp_path / "parts").methods == whole.methods
    assert len(executed) == 2 * total
    distlangevin.compare(AVERAGING, tmp_path / "parts", set={"compare.trials": 3})
    assert len(executed) == 2 * total + 2


@pytest.mark.thorough
def test_ranks_and_parts_give_the_same_table(tmp_path):
    name = "=<b>fast"
    methods = ["overdamped", {"name": name, "dynamics": {"kind": "heavy_ball", "friction": 1.0}}]
    path = tmp_path / "config.toml"
    path.write_text(tomli_w.dumps(AVERAGING | {"compare": AVERAGING["compare"] | {"methods": methods}}))
    done = cli(2, "compare", path, "-o", tmp_path / "ranks")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(f"“{name}” reaches consensus error 1e-20 for the fewest steps") == 1
    for part in ("1/2", "0/2"):
        assert main(["compare", str(path), "-o", str(tmp_path / "parts"), "--part", part]) == 0
    text = (tmp_path / "ranks/compare.csv").read_text()
    assert text == (tmp_path / "parts/compare.csv").read_text()
    assert [row["method"] for row in csv.DictReader(text.splitlines())] == ["overdamped", f"'{name}"]
    assert (tmp_path / "parts/compare.png").read_bytes().startswith(b"\x89PNG")
    page = distlangevin.write_report(tmp_path / "ranks").read_text()
    assert "The tuned methods" in page and "=&lt;b&gt;fast” reaches" in page and "<b>" not in page


@pytest.mark.thorough
def test_a_cost_in_mpi_traffic_puts_each_run_on_all_ranks():
    keys = {"compare.cost": "mpi_messages", "compare.methods": ["overdamped"], "compare.tolerance": 1e-6}
    (row,) = distlangevin.compare(AVERAGING, set=keys, ranks=2).methods
    assert row["mpi_messages"] == 2 * row["step"] > 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"compare.methods": ["nid"]}, "Did you mean 'nids'.*In the method 'nid'"),
        ({"compare.methods": ["nids", "nids"]}, "method 2 needs a name of its own"),
        ({"compare.methods": [{"graph.nodes": 4}]}, "method 1 needs a name"),
        ({"compare.methods": [3]}, "must be a rule's name"),
        ({"compare.methods": []}, "compare.methods"),
        ({"compare.methods": ["nids"], "communication.aggregate": True}, "No method could be run.*aggregate"),
        ({"compare.error": "consensus"}, "Did you mean 'consensus_error'"),
        ({"compare.cost": "round"}, "Did you mean 'rounds'"),
        ({"compare.cost": "mpi_bytes"}, "is 0 in a run on one rank"),
        ({"compare.cost": "network_seconds"}, "do not record network_seconds"),
        ({"sweep.trials": 2}, "takes no \\[sweep\\]"),
        ({"steps": 0}, "at least 1"),
    ],
)
def test_bad_input(keys, message):
    with pytest.raises(InputError, match=message):
        distlangevin.compare(AVERAGING, set=keys)


@pytest.mark.parametrize("command", ["compare", "sweep"])
@pytest.mark.parametrize("suffix", ["csv", "json", "png"])
def test_a_users_own_files_are_not_replaced(tmp_path, command, suffix):
    own = tmp_path / f"{command}.{suffix}"
    own.write_text(json.dumps({"mine": 1}))
    config = AVERAGING if command == "compare" else {"graph": AVERAGING["graph"], "sweep": {"trials": 2}}
    with pytest.raises(InputError, match="your own"):
        getattr(distlangevin, command)(config, tmp_path, overwrite=True)
    assert list(tmp_path.iterdir()) == [own] and json.loads(own.read_text()) == {"mine": 1}


def test_launch_shares_the_methods_over_a_job_array(tmp_path, capsys):
    path = tmp_path / "config.toml"
    path.write_text(tomli_w.dumps(AVERAGING))
    assert main(["launch", str(path), "--cluster", "slurm", "--dry-run"]) == 0
    script = capsys.readouterr().out
    assert "distlangevin compare" in script and "--array=0-1" in script and "--part" in script


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["compressed-gossip", "topologies", "lasso"])
def test_every_method_of_a_shipped_comparison_makes_progress(name):
    lineup = read_lineup(read(name), ranks=1)
    for method in lineup.methods:
        errors = distlangevin.run(lineup.document, set=method.changes | {"steps": 300}).columns[lineup.goal.error]
        assert errors[-1] < errors[0] / 2, method.name
