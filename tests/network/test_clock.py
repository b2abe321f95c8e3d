"""The clock and the delay, against dense versions and a simulation of single events."""

from typing import NamedTuple

import networkx as nx
import numpy as np
import pytest
from support import cases, combinations, conformance, textbook_network
from support.combinations import GRAPHS, Case

import distlangevin
from distlangevin.errors import InputError

_random = np.random.default_rng(2)
COMPUTE = _random.uniform(0.1, 1.5, cases.NODES)
LATENCY, BANDWIDTH = (np.triu(_random.uniform(low, 10 * low, (cases.NODES,) * 2)) for low in (0.1, 20))
LATENCY, BANDWIDTH = LATENCY + LATENCY.T, BANDWIDTH + BANDWIDTH.T
ATTRIBUTED = nx.Graph([(i, j, {"delay": LATENCY[i, j], "speed": BANDWIDTH[i, j]}) for i, j in cases.GRAPH.edges])
BY_ATTRIBUTE = {"latency": "delay", "bandwidth": "speed", "compute": COMPUTE}


class Timed(NamedTuple):
    """A case on a network. On the fixed graph, each link has times of its own."""

    rule: str
    saver: str
    graph: str
    objective: str = "smooth"
    delay: int = 0

    def __str__(self):
        return "-".join(map(str, self))

    def config(self, **tables):
        config = Case(*self[:4]).config(record={"every": 1}, **tables)
        if self.delay:
            config["communication"] = {"gain": 0.1} | config["communication"] | {"delay": self.delay}
        if self.graph == "fixed":
            return config | {"graph": ATTRIBUTED, "network": BY_ATTRIBUTE}
        return config | {"network": {"latency": 0.4, "bandwidth": 30.0, "compute": COMPUTE}}

    def event_times(self):
        alike = np.full_like(LATENCY, 0.4), np.full_like(BANDWIDTH, 30.0)
        return textbook_network.event_times(self, *((LATENCY, BANDWIDTH) if self.graph == "fixed" else alike), COMPUTE)


def _chosen(features, accepts=lambda case: True):
    smooth = [case for case in combinations.all_cases() if case.objective == "smooth" and accepts(case)]
    return combinations.covering([case for case in smooth if not combinations.reasons_against(case)], features)


def _kind_of_link(case):
    return case.saver, case.graph if case.graph in ("complete", "radius") else case.graph in ("fixed", "directed")


def _kinds_of_state(case):
    special = case.rule if case.rule in ("all_reduce", "proxskip") else case.rule in combinations.PUSHING
    return {(part, case.delay) for part in (case.saver, case.graph, case.objective, special)}


def _takes_delay(case):
    tuned = case.rule in ("chebyshev", "opapc", "all_reduce") or case.saver == "accelerate"
    return not tuned and not GRAPHS[case.graph].follows_positions


PROMPT = [
    *(Timed(*case) for case in _chosen(lambda case: {case.rule, case.graph, _kind_of_link(case)})),
    *(Timed("all_reduce", "plain", graph) for graph in ("fixed", "directed", "complete")),
    Timed("dsgd", "plain", "fixed", "batch"),
    Timed("dgd", "rounds", "fixed", "svrg"),
]
DELAYED = [
    *(Timed(*case, 3) for case in _chosen(lambda case: {case.rule, case.graph, _kind_of_link(case)}, _takes_delay)),
    Timed("push_pull", "drop", "directed_cycle", "smooth", 2),
]
ALL = list(dict.fromkeys(PROMPT + DELAYED))


@pytest.fixture(scope="module")
def alone():
    return {case: distlangevin.run(case.config()) for case in ALL}


def test_the_clock_equals_an_event_simulation_for_every_rule_and_saver(alone, subtests):
    assert {case.rule for case in PROMPT} == set(combinations.RULES)
    assert {case.saver for case in PROMPT} == set(combinations.SAVERS)
    for case, result in alone.items():
        with subtests.test(str(case)):
            x, link, _ = textbook_network.logged_run(case)
            np.testing.assert_allclose(result.state, x, rtol=1e-9, atol=1e-10)
            assert all(result.columns[name][-1] == cost for name, cost in link.cost.items())
            np.testing.assert_allclose(result.columns["network_seconds"], case.event_times(), rtol=1e-12)


@pytest.mark.thorough
def test_ranks_and_resuming_change_neither_the_clock_nor_what_is_in_flight(alone, optional_shim, tmp_path, subtests):
    chosen = combinations.covering(ALL, _kinds_of_state)
    for case, result in conformance.interrupted_runs(chosen, tmp_path, optional_shim).items():
        with subtests.test(str(case)):
            conformance.assert_same_run(result, alone[case])
            assert np.array_equal(result.columns["network_seconds"], alone[case].columns["network_seconds"])


@pytest.mark.parametrize("rule", ["dgd", "nids"])
def test_the_slope_is_the_largest_cycle_mean(rule):
    arcs = GRAPHS["directed"].table["edges"] if rule == "dgd" else list(nx.DiGraph(cases.GRAPH).edges)
    latency = np.random.default_rng(4).uniform(0.5, 4, LATENCY.shape)
    graph = nx.DiGraph([(j, i, {"delay": latency[i, j], "weight": 0.1}) for j, i in arcs])
    weights = np.diag(COMPUTE)
    for j, i in arcs:
        weights[i, j] = latency[i, j] + (COMPUTE[j] if rule == "nids" else 0)
    config = cases.rule_case(rule, steps=5040, record={"every": 2520}, network={"latency": "delay", "compute": COMPUTE})
    result = distlangevin.run(config | {"graph": {"kind": "object", "graph": graph, "directed": True}})
    slope = np.diff(result.columns["network_seconds"])[-1] / 2520  # every short cycle's length divides this
    assert slope == pytest.approx(textbook_network.largest_cycle_mean(weights), rel=1e-9)


def test_jitter_has_its_mean_and_spread():
    config = cases.graph_case("empty", steps=4000, record={"every": 1}, network={"compute": 2.0, "jitter": 0.3})
    durations = np.diff(distlangevin.run(config, set={"graph.nodes": 1}).columns["network_seconds"])
    assert durations.mean() == pytest.approx(2.0, abs=5 * 0.6 / 4000**0.5)
    assert durations.std() == pytest.approx(0.6, rel=0.08)


@pytest.mark.parametrize(
    "case",
    [
        Timed("nids", "rounds", "fixed", "batch"),
        Timed("dgd", "every", "cycle"),
        Timed("all_reduce", "plain", "complete"),
    ],
    ids=str,
)
def test_predict_gives_the_clock_of_the_run(case):
    config, jitter = case.config(), {"network.jitter": 0.2}
    predicted, run = distlangevin.predict(config, set=jitter), distlangevin.run(config, set=jitter)
    np.testing.assert_allclose(predicted.columns["network_seconds"], run.columns["network_seconds"], rtol=1e-12)


@pytest.mark.parametrize("tables", [{"communication": {"delay": 1}}, {"network": {"compute": 1, "asynchronous": True}}])
def test_predict_refuses_what_it_does_not_follow(tables):
    with pytest.raises(InputError, match="no exact prediction"):
        distlangevin.predict(cases.rule_case("dgd", **tables))


def test_the_verdict_names_what_sets_the_pace():
    def verdict(rule, graph, **network):
        config = cases.rule_case(rule, graph=graph, network=network)
        return distlangevin.run(config).summary["accounting"]["verdict"]

    one, other = sorted(max(ATTRIBUTED.edges, key=LATENCY.__getitem__))
    assert f"link between {one} and {other} sets the pace" in verdict("dgd", ATTRIBUTED, latency="delay", compute=0.01)
    slow = [9.0 if particle == 4 else 0.9 for particle in range(cases.NODES)]
    assert "Particle 4 sets the pace" in verdict("nids", ATTRIBUTED, latency="delay", compute=slow)
    assert "bandwidth sets the pace" in verdict("nids", cases.GRAPH, latency=0.01, bandwidth=100, compute=0.01)


def test_a_stored_config_keeps_the_attributes_of_a_graph_object(tmp_path):
    first = distlangevin.run(Timed("dgd", "plain", "fixed").config(), tmp_path / "out")
    conformance.assert_same_run(distlangevin.run(tmp_path / "out" / "config.toml"), first)


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gml])
def test_geographic_latency_is_the_great_circle_in_fibre(write, tmp_path):
    graph, path = nx.path_graph(3), tmp_path / ("map.gml" if write is nx.write_gml else "map.graphml")
    graph.add_nodes_from([(0, {"Latitude": 90.0, "Longitude": 5.0}), (1, {"Latitude": 0.0, "Longitude": -70.0})])
    write(graph, path)
    config = {"steps": 10, "graph": {"kind": "file", "path": path}, "network": {"latency": "geographic"}}
    with pytest.raises(InputError, match=r"1 node.* have no coordinates: '?2.*network.default_latency"):
        distlangevin.run(config)
    seconds = distlangevin.run(config, set={"network.default_latency": 0.001}).columns["network_seconds"][-1]
    assert seconds == pytest.approx(10 * 10_007.5 / 200_000, rel=1e-4)  # from the pole to the equator


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"network": {}}, "nothing takes any time"),
        ({"network": {"latency": "10ms"}}, "without quotes or units"),
        ({"network": {"compute": [1.0, 2.0]}}, "lists 2 times, but the graph has 11"),
        ({"network": {"latency": "dealy"}, "graph": ATTRIBUTED}, "network.latency: no edge.*'delay'"),
        ({"network": {"latency": "geographic"}}, "no node of the graph has the attributes"),
        ({"network": {"bandwidth": "speed"}, "graph": GRAPHS["complete"].table}, "no attributes or coordinates"),
        ({"communication": {"delay": 1}, "graph": GRAPHS["radius"].table}, "must wait for their answer"),
        ({"communication": {"delay": 1}, "dynamics": {"kind": "all_reduce"}}, "must wait for every particle"),
    ],
)
def test_bad_networks_are_refused_with_the_reason(tables, words):
    with pytest.raises(InputError, match=words):
        distlangevin.run(cases.rule_case("dgd", **tables))
