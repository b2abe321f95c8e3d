"""Automatic steps and gains give sound runs, and a run that is not sound says so."""

from typing import ClassVar

import numpy as np
import pytest
from scipy.sparse import csr_array
from support import cases, survey

import distlangevin
from distlangevin.config.document import read
from distlangevin.experiment.run import Request, execute
from distlangevin.graphs.outline import outline
from distlangevin.theory.api import spectrum
from distlangevin.theory.stability.limits import Modes
from distlangevin.theory.stability.mean_square import RandomModes
from distlangevin.theory.tuning.settle import prepare

RING = {"kind": "ring", "nodes": 8}
SHARDS = {"kind": "least_squares", "data": (cases.FEATURES, cases.TARGETS), "l2": 0.1}
BOWL = {"kind": "quadratic", "dim": 3}
AVERAGING = {"kind": "zero", "dim": 3}
WINE = {"kind": "least_squares", "data": "sklearn:wine", "standardize": True, "l2": 0.01, "batch": 1}
ROWS = len(cases.TARGETS)
OPTIMUM = np.linalg.solve(
    cases.FEATURES.T @ cases.FEATURES / ROWS + 0.1 * np.eye(3), cases.TARGETS @ cases.FEATURES / ROWS
)
CHANGING = {
    "exponential": {"kind": "exponential", "nodes": 27},
    "one_peer": {"kind": "one_peer_exponential", "nodes": 27},
    "matchings": {"kind": "matchings", "base": {"kind": "barbell", "clique": 6, "bridge": 2}},
}


def config(rule, objective=SHARDS, graph=RING, **tables):
    dynamics = {"kind": rule} if isinstance(rule, str) else rule
    return {"graph": graph, "objective": objective, "dynamics": dynamics} | tables


def run(*parts, **tables):
    return execute(Request(config(*parts, **tables), accounting=False))


def settled(*parts, **tables):
    return prepare(read(config(*parts, **tables)).validated())


def fall(result, column="loss"):
    return result.columns[column][-1] / result.columns[column][0]


@pytest.mark.thorough
def test_random_configs_are_sound():
    rules = "overdamped", "heavy_ball", "dgd", "gradient_tracking", "extra", "nids", "push_diging"
    outcomes = [survey.outcome(survey.draw_config(0, number, (3,), rules))[0] for number in range(30)]
    assert set(outcomes) <= {"progressed", "refused"}
    assert outcomes.count("refused") <= 6


@pytest.mark.parametrize(
    ("rule", "graph", "saver"),
    [
        ("gradient_tracking", RING, {"compression": "quantize", "bits": 8, "drop": 0.2}),
        ("gradient_tracking", {"kind": "one_peer_exponential", "nodes": 8}, {"compression": "quantize", "bits": 8}),
        ("gradient_tracking", {"kind": "one_peer_exponential", "nodes": 8}, {}),
        ("nids", RING, {"drop": 0.2}),
    ],
)
def test_exact_methods_reach_the_optimum_over_poor_links(rule, graph, saver):
    result = run(rule, SHARDS, graph, communication=saver, steps=3000)
    assert np.abs(result.state - OPTIMUM).max() < 1e-10


@pytest.mark.parametrize("rule", ["nids", "extra"])
@pytest.mark.parametrize(
    "link", [{"drop": 0.3}, {"every": 4}, {"every": 10}, {"compression": "top_k"}, *CHANGING], ids=str
)
def test_dual_methods_reach_the_optimum_on_any_link(rule, link):
    graph, saver = (CHANGING[link], {}) if isinstance(link, str) else (RING, link)
    result = run(rule, SHARDS, graph, communication=saver, steps=30_000, stop={"distance": 1e-22})
    assert np.abs(result.state - OPTIMUM).max() < 1e-10


def test_a_dual_update_is_damped_only_if_the_step_or_the_gain_is_automatic():
    flat = {"kind": "quadratic", "eigenvalues": [1e-4, 1.0, 1.0], "heterogeneity": 1.0}
    parts = flat, CHANGING["exponential"]
    automatic = run("nids", *parts, steps=5000)
    assert automatic.config["communication"]["dual_gain"] < 1 and fall(automatic, "consensus_error") < 1e-12
    uneven = SHARDS | {"l2": 0.0}, CHANGING["matchings"]
    published = run({"kind": "nids", "step": 0.001}, *uneven, steps=5000)
    assert published.config["communication"].get("dual_gain") is None
    assert published.summary["status"] == "diverged" and "communication.dual_gain to" in published.summary["message"]


@pytest.mark.thorough
@pytest.mark.parametrize("rule", ["overdamped", "heavy_ball", {"kind": "dsgd", "momentum": 0.9}], ids=str)
@pytest.mark.parametrize("split", ["contiguous", "shared"])
def test_the_step_respects_the_curvature_of_single_rows(rule, split):
    assert fall(run(rule, WINE | {"split": split})) < 0.1


@pytest.mark.parametrize("graph", CHANGING)
@pytest.mark.parametrize("rule", ["heavy_ball", {"kind": "underdamped", "sigma": 1e-4}], ids=str)
@pytest.mark.parametrize("objective", [AVERAGING, BOWL | {"condition": 100}], ids=["averaging", "bowl"])
def test_momentum_is_stable_on_directed_and_changing_graphs(rule, graph, objective):
    assert fall(run(rule, objective, CHANGING[graph], steps=20_000), "consensus_error") < 1e-4


def test_too_little_friction_is_named_as_the_cause():
    rule = {"kind": "heavy_ball", "friction": 0.05}
    for step in ("auto", 0.1):
        with pytest.raises(distlangevin.InputError, match=r"Raise dynamics\.friction"):
            run(rule | {"step": step}, AVERAGING, CHANGING["exponential"])


@pytest.mark.parametrize("rule", ["heavy_ball", "chebyshev"])
def test_momentum_converges_under_compression(rule):
    def steps(**saver):
        tables = {"communication": saver, "steps": 20_000, "stop": {"consensus_error": 1e-16}}
        result = run(rule, AVERAGING, RING | {"nodes": 20}, **tables)
        assert result.summary["status"] == "consensus"
        return result.summary["steps"]

    assert steps(compression="float32") <= 1.1 * steps()
    assert steps(compression="quantize", bits=8) <= 1.5 * steps() < steps(compression="top_k")


@pytest.mark.parametrize(
    "saver", [{}, {"every": 2}, {"drop": 0.2}, {"drop": 0.6}, {"compression": "float32"}, {"threshold": 0.1}], ids=str
)
def test_unit_weights_are_refused_for_dgd_with_the_fix(saver):
    with pytest.raises(distlangevin.InputError, match='weights = "metropolis"'):
        run("dgd", BOWL, RING | {"weights": "unit"}, communication=saver)


def test_the_gain_of_coarse_compression_makes_up_for_unit_weights():
    assert fall(run("dgd", BOWL, RING | {"weights": "unit"}, communication={"compression": "top_k"})) < 1e-3


def test_the_step_allows_for_the_peak_of_its_schedule():
    doubled = run({"kind": "dgd", "step_schedule": {"decay": "linear", "at": [0], "factors": [2.0]}}, BOWL)
    assert doubled.config["dynamics"]["step"] == pytest.approx(settled("dgd", BOWL).config.dynamics.step / 2, rel=1e-3)
    assert fall(doubled) < 1e-4


@pytest.mark.parametrize("rule", ["push_sum", "push_diging", "push_pull"])
def test_push_rules_allow_for_uneven_weights(rule):
    karate = {"kind": "networkx", "name": "karate_club", "weights": "in_degree"}
    assert fall(run(rule, BOWL | {"heterogeneity": 1.0}, karate, steps=7000), "suboptimality") < 0.01


def test_tracking_allows_for_layers_with_different_eigenvectors():
    turns = {"kind": "cycle", "graphs": [{"kind": kind, "nodes": 20} for kind in ("ring", "path")]}
    assert fall(run("push_pull", BOWL | {"condition": 30}, turns, steps=10_000)) < 1e-3


@pytest.mark.parametrize("graph", [RING | {"weights": "unit"}, CHANGING["exponential"]], ids=["unit", "directed"])
def test_an_exact_mean_has_one_step_on_any_graph(graph):
    assert settled("all_reduce", BOWL, graph).config.dynamics.step <= 0.9 * 2 / 50
    assert settled({"kind": "all_reduce", "step": 0.0399}, BOWL, graph).config.dynamics.step == 0.0399


def test_growth_that_a_tiny_step_only_hides_is_refused():
    with pytest.raises(distlangevin.InputError, match="finds no stable step"):
        settled("nonreversible", WINE | {"batch": 32}, CHANGING["one_peer"])


def test_admm_allows_for_its_particles_of_least_degree():
    bowl = {"kind": "quadratic", "dim": 3, "condition": 2}
    assert fall(run("admm", bowl, {"kind": "path", "nodes": 6})) < 1e-12


def test_unit_weights_are_refused_for_push_pull_under_float32():
    with pytest.raises(distlangevin.InputError, match='weights = "metropolis"'):
        settled("push_pull", BOWL, RING | {"weights": "unit"}, communication={"compression": "float32"})


@pytest.mark.parametrize("nodes", [14, 16])
def test_push_pull_is_stable_on_a_directed_ring(nodes):
    ring = {"kind": "edges", "edges": [[i, (i + 1) % nodes] for i in range(nodes)], "directed": True}
    result = run("push_pull", BOWL, ring, steps=10_000)
    assert fall(result, "consensus_error") < 1e-20 and fall(result) < 0.01


class Uneven(distlangevin.Rule):
    """Gradient descent whose step grows with the particle's id."""

    vectors: ClassVar = ("x",)

    def advance(self, state, op):
        return state.replace(x=op.mix(state.x) - op.step_size * (1 + op.id) * op.gradient(state.x))


def test_a_users_rule_that_tells_particles_apart_gets_a_stable_step():
    assert fall(execute(Request(config("dgd", BOWL) | {"dynamics": Uneven()}, accounting=False))) < 1e-4


def test_a_noisy_gradient_gets_the_step_of_its_mean():
    random = np.random.default_rng(0)
    noisy = {"kind": "python", "dim": 3, "check": False, "value": lambda x, ids: (x**2).sum(axis=1) / 2}
    noisy["gradient"] = lambda x, ids: x + 0.1 * random.normal(size=x.shape)
    result = run("overdamped", noisy, steps=100)
    assert result.config["dynamics"]["step"] == pytest.approx(0.9 / (1 + 4 / 3), rel=0.05) and fall(result) < 0.01
    at_the_minimum = run("overdamped", noisy, steps=100, init={"kind": "zeros"})
    assert at_the_minimum.summary["status"] == "finished"


@pytest.mark.thorough
def test_the_ordered_phase_of_desai_and_zwanzig_survives_the_step():
    well, graph = {"kind": "double_well", "scale": 0.25}, {"kind": "mean_field", "nodes": 4000}
    result = run({"sigma": 0.9}, well, graph, steps=10_000, init={"kind": "zeros"})
    assert abs(result.state.mean()) == pytest.approx(0.428, abs=0.1)


def test_spectrum_gives_a_step_for_logistic_data_that_works():
    data = {"kind": "logistic", "data": (cases.FEATURES, cases.TARGETS > 0), "l2": 0.001}
    limit = spectrum(config("nids", data))["largest_stable_step"]
    rows = np.array_split(cases.FEATURES, 8)
    assert limit == pytest.approx(2 / max(np.linalg.norm(each, 2) ** 2 * 8 / ROWS / 4 for each in rows), rel=0.15)
    assert (
        run({"kind": "nids", "step": 0.99 * limit}, data, stop={"gradient_norm": 1e-9}).summary["status"] == "converged"
    )


@pytest.mark.parametrize("rule", ["overdamped", "heavy_ball", "nids", "proxskip", "opapc", "nonreversible"])
def test_an_absurd_step_is_refused(rule):
    with pytest.raises(distlangevin.InputError, match="past the stability limit"):
        settled({"kind": rule, "step": 1e308}, BOWL)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_optimal_rotation_is_refused_for_a_flat_direction(seed):
    with pytest.raises(distlangevin.InputError, match="strictly convex"):
        settled("nonreversible", {"kind": "quadratic", "eigenvalues": [0, 1, 10]}, seed=seed)


@pytest.mark.parametrize("strength", [1e49, 1e-90])
@pytest.mark.parametrize(("rule", "power"), [("overdamped", 1), ("heavy_ball", 0.5)])
def test_the_step_scales_with_any_strength(rule, power, strength):
    usual, scaled = (run(rule, AVERAGING, RING | {"strength": each}, steps=20) for each in (1, strength))
    assert scaled.config["dynamics"]["step"] * strength**power == pytest.approx(
        usual.config["dynamics"]["step"], rel=0.01
    )


def test_mean_square_limits_match_their_closed_forms():
    trace = settled({"step": 0.01}, BOWL).trace

    def is_limit(step, mu, curvature, **chances):
        modes = RandomModes(Modes(np.array([mu]), np.array([[[curvature]]])), **chances)
        return modes.stable(trace, step * np.array([0.99, 1.01])).tolist() == [True, False]

    assert is_limit(2 * 1 / (1 + 3**2), 0.0, 1.0, deviation=3.0)  # 2 E[H] / E[H^2]
    assert is_limit(2 * (1 + 0.25 * 4) / (0.75 + 0.25 * 5**2), 4.0, 1.0, live=0.25)
    assert is_limit(2 * 0.2 / (2 - 0.2), 1.0, 0.0, catch_up=0.2)  # 2 E[T] / E[T^2], for a geometric wait T
    assert is_limit(2 * 1 / (1 + 2**2), 1 + 2j, 0.0, live=0.5)  # 2 Re(mu) / |mu|^2


def test_the_outline_of_a_large_directed_graph_has_its_most_rotating_mode():
    random, nodes = np.random.default_rng(0), 300
    hears = np.roll(np.eye(nodes), 1, axis=1) + (random.random((nodes, nodes)) < 0.3 / nodes) * (1 - np.eye(nodes))
    hears /= 1 + hears.sum(axis=1, keepdims=True)
    true = np.sort(np.linalg.eigvals(np.diag(hears.sum(axis=1)) - hears))[1:]
    found, exact = outline(csr_array(hears), true[0].real)
    assert not exact and found.real.max() == pytest.approx(true.real.max(), rel=0.05)
    assert (found.imag**2 / found.real).max() == pytest.approx((true.imag**2 / true.real).max(), rel=0.3)


def test_a_finite_blow_up_is_diverged_with_the_same_verdict_after_a_resume(tmp_path):
    tables = config({"step": 0.19}, WINE, steps=60)
    whole = execute(Request(tables, accounting=False))
    assert whole.summary["steps"] == 60 and 1e4 < fall(whole) < 1e28
    assert whole.summary["status"] == "diverged" and "raise objective.batch" in whole.summary["message"]
    safe = settled("overdamped", WINE).config.dynamics.step
    assert f"dynamics.step to {safe:g}" in whole.summary["message"]
    execute(Request(tables, {"steps": 50}, tmp_path, accounting=False))
    resumed = execute(Request(tables, folder=tmp_path, resume=True, accounting=False))
    assert resumed.summary["message"] == whole.summary["message"]


def test_the_advice_names_the_weights_where_no_step_helps():
    heavy = {"kind": "cycle", "graphs": [RING | {"weights": "unit"}, {"kind": "star", "nodes": 8}]}
    summary = run({"kind": "dgd", "step": 0.001}, AVERAGING, heavy, steps=20).summary
    assert summary["status"] == "diverged"
    assert "would not help" in summary["message"] and "graph.strength" in summary["message"]


def test_a_loss_that_noise_or_ascent_explains_is_not_divergence():
    at_zero = {"kind": "quadratic", "matrix": np.eye(3).tolist()}
    heated = run({"sigma": 100.0}, at_zero, init={"kind": "zeros"})
    assert heated.summary["status"] == "finished" and heated.columns["loss"][-1] > 1e3
    saddle = {"kind": "saddle", "P": [[0.0], [0.0]], "Q": [[-1.0, 0.0], [0.0, -1.0]], "R": [[-4.0]]}
    ascent = run({"step": 0.01}, saddle, steps=300)
    assert ascent.summary["status"] == "finished" and ascent.columns["loss"][-1] > 1e6
