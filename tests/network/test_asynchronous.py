"""Particles that go at their own pace."""

from typing import NamedTuple

import numpy as np
import pytest
from support import cases, conformance, textbook_network
from support.combinations import GRAPHS, STEPS, Case

import distlangevin
from distlangevin.errors import InputError

COMPUTE = np.random.default_rng(3).uniform(0.1, 1.5, cases.NODES)
NETWORK = {"latency": 0.7, "bandwidth": 96.0, "compute": COMPUTE, "asynchronous": True}


class Asynchronous(NamedTuple):
    rule: str
    graph: str
    objective: str = "smooth"
    jitter: float = 0.0

    def __str__(self):
        return "-".join(map(str, self))

    def config(self, **tables):
        network = NETWORK | {"jitter": self.jitter}
        return Case(self.rule, "plain", self.graph, self.objective).config(network=network, **tables)


@pytest.mark.parametrize(("rule", "graph"), [("dgd", "complete"), ("dsgd", "fixed"), ("push_pull", "directed")])
def test_updates_equal_an_event_simulation(rule, graph):
    result = distlangevin.run(Asynchronous(rule, graph).config(dynamics={"kind": rule, "step": 0.05}))
    travel = np.full((cases.NODES, cases.NODES), 0.7 + (48 if rule == "push_pull" else 24) / 96)
    problem = GRAPHS[graph].adjacencies[0], cases.shard_gradients, cases.START, 0.05
    x, seconds = textbook_network.asynchronous_run(rule, *problem, travel, COMPUTE, STEPS)
    np.testing.assert_allclose(result.state, x, rtol=1e-10, atol=1e-12)
    assert result.columns["network_seconds"][-1] == pytest.approx(seconds, rel=1e-12)
    assert result.columns["gradients"][-1] == STEPS


@pytest.mark.thorough
def test_ranks_and_resuming_change_no_bit(optional_shim, tmp_path):
    chosen = [
        Asynchronous("push_pull", "directed", "saga", 0.5),
        Asynchronous("dsgd", "complete", "batch"),
        Asynchronous("euler", "fixed", "l1", 0.2),
    ]
    for case, result in conformance.interrupted_runs(chosen, tmp_path, optional_shim).items():
        conformance.assert_same_run(result, distlangevin.run(case.config()))


def with_a_straggler(kind, asynchronous, stop, **objective):
    """Sixteen particles, of which one is ten times slower. The step is automatic."""
    data = {"kind": "logistic", "data": "sklearn:breast_cancer", "standardize": True, "l2": 0.01}
    network = {"latency": 1e-4, "compute": [0.1] + [0.01] * 15, "asynchronous": asynchronous}
    tables = {"objective": data | objective, "dynamics": {"kind": kind}, "network": network, "stop": stop}
    return distlangevin.run({"steps": 200_000, "graph": {"kind": "torus", "shape": [4, 4]}} | tables).summary


def test_sgd_does_not_wait_for_a_straggler():
    waiting, free = (with_a_straggler("dsgd", flag, {"suboptimality": 3e-3}, batch=8) for flag in (False, True))
    assert waiting["status"] == free["status"] == "converged"
    assert free["final"]["network_seconds"] < waiting["final"]["network_seconds"] / 3


def test_tracking_is_exact_on_data_split_by_label():
    assert with_a_straggler("push_pull", True, {"distance": 1e-20}, split="by_label", l2=0.1)["status"] == "converged"


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (Case("nids", "plain", "fixed"), "settle at a wrong point"),
        (Case("gradient_tracking", "plain", "fixed"), "settle at a wrong point"),
        (Case("push_diging", "plain", "fixed"), "weight that push_diging divides by"),
        (Case("proxskip", "plain", "fixed"), "steps are all alike"),
        (Case("dsgd", "drop", "fixed"), "communication.drop acts on rounds"),
        (Case("dsgd", "plain", "cycle"), "Use a fixed graph"),
        (Case("dsgd", "plain", "fixed", "svrg"), "SVRG"),
    ],
    ids=str,
)
def test_what_would_go_wrong_is_refused(case, words):
    with pytest.raises(InputError, match=words):
        distlangevin.run(case.config(network=NETWORK))
