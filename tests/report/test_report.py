import base64
import csv
import json
from html.parser import HTMLParser

import numpy as np
import pytest

import distlangevin
from distlangevin import InputError
from distlangevin.cli import main
from distlangevin.report import forecasts, network, page, ranks
from distlangevin.report.convergence import error_against_cost
from distlangevin.report.gap import cost_against_gap
from distlangevin.report.panel import LeftOut
from distlangevin.report.rebuilt import Rebuilt
from distlangevin.report.runs import gather
from distlangevin.report.tables import Table


class Page(HTMLParser):
    """What a browser would make of a report."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.figures, self.text = set(), [], [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        known = dict(attributes)
        self.tags.add(tag)
        self.links += [known[name] for name in ("src", "href") if name in known]
        if tag == "img":
            assert base64.b64decode(known["src"].partition(",")[2]).startswith(b"\x89PNG")
            self.figures.append(known["alt"])

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def unpredicted(monkeypatch):
    """Spares the second that a prediction's process takes to start."""
    monkeypatch.setattr(forecasts, "PATIENCE", 0)


def test_a_run_gets_a_page_that_fetches_nothing_and_keeps_names_as_text(tmp_path, unpredicted):
    edges = tmp_path / "edges.txt"
    edges.write_text("<script> =1+1\n=1+1 $x^$\n$x^$ <script>\n")
    config = {
        "steps": 50,
        "graph": {"kind": "file", "path": edges},
        "objective": {"kind": "double_well", "dim": 2},
        "dynamics": {"step": 0.01},
        "record": {"states_every": 5},
    }
    result = distlangevin.run(config, tmp_path / "=1+1<script>")
    assert main(["report", str(result.folder), "--export", str(tmp_path / "out")]) == 0
    shown = Page(result.folder / "report.html")
    assert "script" not in shown.tags and all(link.startswith("data:") for link in shown.links)
    assert "=1+1<script>" in shown.text and "300 edge messages" in shown.text
    assert len(shown.figures) == 8 and "Particles on the landscape" in shown.figures
    for suffix in ("png", "pdf"):
        assert len(list((tmp_path / "out").glob(f"*.{suffix}"))) == 8
    (row,) = csv.DictReader((tmp_path / "out" / "runs.csv").read_text().splitlines())
    assert (row["run"], float(row["loss"])) == ("'=1+1<script>", result.summary["final"]["loss"])


def test_latex_keeps_text_and_sets_numbers(tmp_path):
    Table("t", "", ["a_b", "n"], [["[$x^$] \\input & 5%", -1.5e-7], ["<", 12345]]).save(tmp_path)
    lines = (tmp_path / "t.tex").read_text().splitlines()
    assert lines[0] == r"\begin{tabular}{lr}" and lines[2] == r"a\_b & n \\"
    assert lines[4] == r"{[}\$x\textasciicircum{}\$] \textbackslash{}input \& 5\% & $-1.5\times 10^{-7}$ \\"
    assert lines[5] == r"\textless{} & $12{,}345$ \\"
    assert (tmp_path / "t.csv").read_text().splitlines()[1].endswith(",-1.5e-07")


def test_a_diverged_run(tmp_path):
    config = {
        "graph": {"kind": "ring", "nodes": 6},
        "objective": {"kind": "double_well", "dim": 2},
        "dynamics": {"step": 1.0},
        "init": {"scale": 5},
    }
    with pytest.raises(distlangevin.Diverged):
        distlangevin.run(config, tmp_path)
    assert "Diverged at step" in Page(distlangevin.write_report(tmp_path)).text


@pytest.mark.parametrize("rows", [0, 3])
def test_a_run_in_progress(averaging, tmp_path, rows, unpredicted):
    summary = averaging(tmp_path).summary
    opening = ("format_version", "message", "ranks", "dim", "graph", "notes", "versions", "identity")
    running = {name: summary[name] for name in opening} | {"status": "running", "steps": 0}
    (tmp_path / "summary.json").write_text(json.dumps(running))
    (tmp_path / "state.npy").unlink()
    lines = (tmp_path / "series.csv").read_text().splitlines(keepends=True)
    (tmp_path / "series.csv").write_text("".join(lines[: 1 + rows]) + "30,15")
    shown = Page(distlangevin.write_report(tmp_path))
    assert ("has recorded step 20 of 60" if rows else "has just begun") in shown.text
    assert ("Consensus error" in shown.figures) == bool(rows) and "Spectrum" in shown.figures


def test_a_prediction(averaging, tmp_path):
    distlangevin.predict(averaging().config, tmp_path, ranks=2)
    shown = Page(distlangevin.write_report(tmp_path))
    assert "This is a prediction" in shown.text and "120 MPI messages" in shown.text
    assert "Traffic between ranks" in shown.figures


def test_the_prediction_drawn_is_the_closed_form(averaging, monkeypatch):
    monkeypatch.setattr(forecasts, "PATIENCE", 120)
    result = averaging(init={"kind": "uniform", "low": 0, "high": 1}, **{"dynamics.sigma": 0})
    settings = gather(result).settings
    orders, refusals = page._orders(settings)
    with forecasts.forecasting(orders) as answers:
        lines = error_against_cost(settings, "consensus_error", predictions=answers()).figure.axes[0].lines
    # Each of the ring's modes starts with the variance of the uniform law, and shrinks by its own factor.
    factors = 1 - 0.5 * (2 - 2 * np.cos(2 * np.pi * np.arange(1, 8) / 8)) / 3
    expected = [np.sum(factors ** (2 * step)) / 12 / 8 for step in range(0, 61, 10)]
    assert not refusals
    np.testing.assert_allclose(lines[1].get_ydata(), result.summary["dim"] * np.array(expected), rtol=1e-9)


def test_a_sweep_shows_cost_against_the_gap(tmp_path, unpredicted):
    config = {
        "steps": 5000,
        "graph": {"kind": "ring", "nodes": 8},
        "dynamics": {"step": 0.5},
        "stop": {"consensus_error": 1e-8},
        "sweep": {"trials": 2, "graph.nodes": [8, 12, 16], "dynamics.step": [0.5, 9.0]},
    }
    sweep = distlangevin.sweep(config, tmp_path)
    shown = Page(distlangevin.write_report(tmp_path))
    assert "Of 12 runs, 6 reached agreement; 6 never started" in shown.text
    assert "to the power -" in shown.text and "Cost against the gap" in shown.figures
    reached = sweep.table.query("status == 'consensus'")
    points = cost_against_gap(gather(sweep)).figure.axes[0].lines[0].get_xydata()
    np.testing.assert_array_equal(points, reached[["lambda2", "step"]])
    (tmp_path / "sweep.json").unlink()  # as while it is running
    assert [len(setting.trials) for setting in gather(tmp_path).settings] == [2, 2, 2]


def test_code_that_a_folder_names_is_never_run(tmp_path):
    source, mark = tmp_path / "objective.py", tmp_path / "ran"
    source.write_text(
        f"open({str(mark)!r}, 'w').close()\n"
        "def value(x, ids): return (x * x).sum(axis=1) / 2\n"
        "def gradient(x, ids): return x\n"
    )
    objective = {"kind": "python", "dim": 2, "source": source}
    config = {"steps": 20, "graph": {"kind": "ring", "nodes": 4}, "objective": objective, "dynamics": {"step": 0.1}}
    result = distlangevin.run(config, tmp_path / "run")
    mark.unlink()
    source.write_text(source.read_text() + "\n")  # not the text that is loaded already
    summary = result.summary | {"identity": {}}
    (result.folder / "summary.json").write_text(json.dumps(summary))
    shown = Page(distlangevin.write_report(result.folder))
    assert not mark.exists() and "your own code, which a report never runs" in shown.text
    assert {"Loss", "The graph by rank", "Particles on the landscape"} <= set(shown.figures)


def test_an_input_that_changed_or_went_is_not_drawn(averaging, tmp_path):
    edges = tmp_path / "edges.txt"
    edges.write_text("0 1\n1 2\n")
    result = averaging(tmp_path / "run", graph={"kind": "file", "path": edges})
    edges.write_text("0 1\n0 2\n")
    with pytest.raises(LeftOut, match="has changed since the run"):
        network.spectrum(Rebuilt(result))
    edges.unlink()
    assert "edges.txt is gone" in Page(distlangevin.write_report(result)).text


@pytest.mark.parametrize(
    "graph",
    [
        {"kind": "empty", "nodes": 1},
        {"kind": "mean_field", "nodes": 100},
        {"kind": "one_peer_exponential", "nodes": 8},
        {"kind": "ring", "nodes": 5000},
        {"kind": "torus", "shape": [30, 40]},
        {"kind": "hypercube", "dimension": 9},
    ],
    ids=lambda graph: graph["kind"],
)
def test_every_shape_of_graph_is_drawn_with_its_gap(averaging, graph):
    result = averaging(graph=graph, steps=1)
    result.summary["ranks"] = min(3, result.summary["graph"]["nodes"])
    run = Rebuilt(result)
    ax = network.graph_by_rank(run).figure.axes[0]
    colours = ax.images[0].get_array().reshape(-1, 4) if ax.images else ax.collections[-1].get_facecolors()
    assert len(np.unique(colours, axis=0)) == run.summary["ranks"]
    if run.nodes > 1:
        marked = network.spectrum(run).figure.axes[0].lines[1].get_ydata()
        assert marked[0] == pytest.approx(result.summary["graph"]["lambda2"])


def test_the_traffic_matrix_has_senders_in_rows(averaging):
    result = averaging()
    result.summary |= {"ranks": 3, "traffic": [{"source": 0, "target": 2, "messages": 1, "bytes": 80}]}
    image = ranks.traffic(Rebuilt(result)).figure.axes[0].images[0].get_array()
    assert image.filled(0).tolist() == [[0, 0, 80], [0, 0, 0], [0, 0, 0]]


def test_a_million_particles_stay_small(averaging, tmp_path):
    averaging(tmp_path, steps=2, graph={"kind": "torus", "shape": [1000, 1000]}, **{"objective.kind": "zero"})
    path = distlangevin.write_report(tmp_path)
    assert path.stat().st_size < 5e6 and {"The graph by rank", "Spectrum"} <= set(Page(path).figures)


def test_bad_requests_are_refused(averaging, tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 2
    assert "is not a result folder" in capsys.readouterr().err
    result = averaging(tmp_path)
    with pytest.raises(InputError, match="neither a folder nor"):
        distlangevin.write_report(result, tmp_path / "series.csv")
    with pytest.raises(InputError, match="empty"):
        distlangevin.write_report([])


def test_an_object_that_was_never_saved_is_not_looked_for(averaging):
    with pytest.raises(LeftOut, match="Python object"):
        Rebuilt(averaging(init=np.arange(8.0)[:, None])).for_prediction(60)
