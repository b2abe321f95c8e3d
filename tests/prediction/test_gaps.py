import itertools
import json

import networkx as nx
import numpy as np
import pytest
import tomli_w
from scipy.linalg import block_diag
from support.cases import FEATURES, GRAPH, GRAPHS, NODES, graph_case, rule_case

from distlangevin import spectrum
from distlangevin.cli import main


def test_every_real_graph_matches_its_reference_values(shared, capsys):
    for name, truth in json.loads((shared / "data" / "truth.json").read_text())["graphs"].items():
        assert main(["spectrum", str(shared / "data" / "graphs" / name), "--set", "graph.weights=unit", "--json"]) == 0
        figures = json.loads(capsys.readouterr().out)
        for key in ("nodes", "edges", "components", "lambda2", "lambda_max"):
            assert figures[key] == pytest.approx(truth[key], rel=1e-6), (name, key)


def test_mean_field_has_its_closed_forms_even_at_an_unstable_step():
    objective = {"kind": "quadratic", "eigenvalues": [0.3, 0.7, 20.0]}
    figures = spectrum(
        {"graph": {"kind": "mean_field", "nodes": 11}, "objective": objective, "dynamics": {"step": 9}}, ranks=2
    )
    expected = {
        "algebraic_connectivity": 1.1,
        "mixing_gap": 0.9,
        "generator_gap": 0.3,
        "disagreement_rate": 1.4,
        "spread": 1.1,
        "proposition_2_rate": 1 / (1 + 22 / 9),
        "strong_convexity_bound": 0.3,
        "largest_stable_step": 2 / 21.1,
        "cut_edges": 30,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert figures["generator_eigenvalues"] == pytest.approx([0, -0.3, -0.6, -0.7, -0.9, -1.0])
    own = {"rounds": 1, "edge_bytes": 110 * 24, "gradients": 1}
    assert figures["per_step"] == own | {"edge_messages": 110, "halo_states": 11, "mpi_messages": 2, "mpi_bytes": 264}
    assert "exact" in figures["largest_stable_step_label"] and "not a bound" in figures["proposition_2_rate_label"]


def test_shards_match_the_dense_drift_matrix():
    figures = spectrum(rule_case("euler"), {"graph.weights": "unit"})
    hessians = [rows.T @ rows / 5 + 0.1 * np.eye(3) for rows in np.split(FEATURES, NODES)]
    rates = np.linalg.eigvalsh(block_diag(*hessians) + np.kron(nx.laplacian_matrix(GRAPH).toarray(), np.eye(3)))
    sums = sorted(np.dot(counts, rates[:5]) for counts in itertools.product(range(6), repeat=5))
    assert figures["generator_eigenvalues"] == pytest.approx(-np.array(sums[:6]))
    assert figures["generator_gap"] == pytest.approx(rates[0])
    assert 1 / rates[-1] <= figures["largest_stable_step"] <= 2 / rates[-1]
    assert "a safe bound" in figures["largest_stable_step_label"]


def test_weights_that_never_mix_are_reported_and_not_refused():
    figures = spectrum(nx.cycle_graph(8), {"graph.weights": "hastings", "dynamics.kind": "dgd"})
    assert figures["slem"] == pytest.approx(1) and "never converge" in figures["largest_stable_step_reason"]


@pytest.mark.parametrize("name", GRAPHS)
def test_every_shape_of_graph_gives_figures_or_reasons(name, tmp_path, capsys):
    figures = spectrum(graph_case(name), ranks=3)
    assert all(
        figures.get(f"{key}_reason") or figures["reason"] for key in figures.keys() - {"reason"} if figures[key] is None
    )
    (tmp_path / "graph.toml").write_text(tomli_w.dumps(graph_case(name)))
    assert main(["spectrum", str(tmp_path / "graph.toml")]) == 0 and "mixing gap" in capsys.readouterr().out


def test_a_large_graph_lists_only_the_eigenvalues_that_lambda2_settles():
    objective = {"kind": "quadratic", "eigenvalues": [0.4, 5.0]}
    figures = spectrum({"graph": {"kind": "star", "nodes": 30_000, "weights": "unit"}, "objective": objective})
    assert figures["laplacian_eigenvalues"] == pytest.approx([0, 1])
    assert figures["generator_eigenvalues"][:4] == pytest.approx([0, -0.4, -0.8, -1.2])
    assert min(figures["generator_eigenvalues"]) > -1.41
