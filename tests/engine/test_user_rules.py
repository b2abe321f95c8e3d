"""Rules and compressors that users write: what they compute, and what they are charged."""

import sys
from pathlib import Path

import cloudpickle
import numba
import numpy as np
import pytest
from support import cases, textbook
from support.jobs import run_on

import distlangevin
from distlangevin import InputError, Rule
from distlangevin.noise import Stream, draw, shared_uniforms, subseed

W = np.eye(cases.NODES) - textbook.laplacian(textbook.metropolis(cases.GRAPH))
ARCS, STEPS, H = 2 * cases.GRAPH.number_of_edges(), 25, 0.05
DEGREES = np.array([[cases.GRAPH.degree[i]] for i in range(cases.NODES)])
IDS, gradient = np.arange(cases.NODES), cases.shard_gradients


def shard_values(x):
    rows, targets = cases.FEATURES.reshape(cases.NODES, 5, -1), cases.TARGETS.reshape(cases.NODES, 5)
    residuals = np.einsum("nrd,nd->nr", rows, x) - targets
    return (np.mean(residuals**2, axis=1) / 2 + 0.05 * np.sum(x**2, axis=1))[:, None]


class Periodic(Rule):
    def advance(self, state, op):
        x = state.x - op.step_size * op.gradient(state.x) + op.sigma * op.normal()
        if op.step % 4 == 1:
            x = op.mix(op.mix(x))
        return state.replace(x=x)

    @staticmethod
    def dense(x):
        for k in range(STEPS):
            x = x - H * gradient(x)
            x = W @ W @ x if k % 4 == 1 else x
        return x, {"rounds": 12, "edge_bytes": 12 * ARCS * 24, "gradients": STEPS}


class Everything(Rule):
    """It uses each kind of operation once, and asks for a gradient and an exchange that it then ignores."""

    vectors = ("x", "memory")
    scalars = ("level",)

    def start(self, x, z):
        return {"level": 1.0}

    def advance(self, state, op):
        op.gradient(2 * state.x), op.laplacian(state.memory)
        ahead = op.gradient(state.x - op.step_size * op.gradient(state.x))
        level = op.mix(state.level) + 0.01 * op.value(state.x) + 0.001 * op.id
        move = ahead / (op.norm(ahead) + op.degree) + np.sort(state.memory, axis=1) * [0.1, 0.2, 0.3]
        x = op.mix(state.x) - op.step_size * move / level
        if op.coin(0.4):
            x += 0.01 * op.normal() * op.uniform(scalar=True) + 0.01 * op.normal()
        return state.replace(x=x, level=level, memory=np.where(ahead > 0, np.abs(x).max(axis=1)[:, None], 0.0))

    @staticmethod
    def dense(x):
        level, memory = np.ones((cases.NODES, 1)), np.zeros_like(x)
        for k in range(STEPS):
            ahead = gradient(x - H * gradient(x))
            level = W @ level + 0.01 * shard_values(x) + 0.001 * IDS[:, None]
            norms = np.linalg.norm(ahead, axis=1, keepdims=True)
            x = W @ x - H * (ahead / (norms + DEGREES) + np.sort(memory, axis=1) * [0.1, 0.2, 0.3]) / level
            if shared_uniforms(7, np.array(k), 0) < 0.4:
                one, two = (draw(subseed(7, number), Stream.DYNAMICS, IDS, 3, k) for number in (0, 1))
                x = x + 0.01 * one * draw(7, Stream.UNIFORM, IDS, 1, k, normal=False) + 0.01 * two
            memory = np.where(ahead > 0, np.abs(x).max(axis=1, keepdims=True), 0.0)
        return x, {"rounds": STEPS, "edge_bytes": STEPS * ARCS * 32, "gradients": 2 * STEPS}


class Alone(Rule):
    def advance(self, state, op):
        return state.replace(x=state.x - op.step_size * op.gradient(state.x))

    @staticmethod
    def dense(x):
        for _ in range(STEPS):
            x = x - H * gradient(x)
        return x, {"rounds": 0, "edge_bytes": 0, "gradients": STEPS}


class InPlace(Rule):
    """It is written as the first release's docs say, writes to its arguments, and starts only its other field."""

    kept = ("count",)
    mixes = True
    linear = False

    def start(self, x, z):
        return {"count": np.ones(x.shape)}

    @staticmethod
    def update(state, g, coupling, z, c):
        x, count = state
        g[:, 0] *= 2
        x -= coupling[0] + c[0] * g / count
        return x, count + 1

    @staticmethod
    def dense(x):
        for k in range(STEPS):
            x = W @ x - H * gradient(x) * [2, 1, 1] / (k + 1)
        return x, {"rounds": STEPS, "edge_bytes": STEPS * ARCS * 24, "gradients": STEPS}


class Branching(Rule):
    """A compiled formula that branches on a coordinate, and sends after its gradient."""

    @staticmethod
    @numba.njit
    def prepare(state, g, c):
        return (state[0] - c[0] * (g if g < 0.5 else 0.5),)

    @staticmethod
    def update(state, g, coupling, z, c):
        (x,) = state
        x -= coupling[0]
        return (x,)

    @staticmethod
    def dense(x):
        for _ in range(STEPS):
            x = W @ (x - H * np.minimum(gradient(x), 0.5))
        return x, {"rounds": STEPS, "edge_bytes": STEPS * ARCS * 24, "gradients": STEPS}


class Halves(distlangevin.Compressor):
    def encode(self, change, uniforms):
        return change.astype(np.float16), (uniforms[:, 0] < 0.5).astype(np.uint8)

    def decode(self, code, uniforms):
        assert np.array_equal(code[1], uniforms[:, 0] < 0.5)
        return code[0].astype(float)


def case(rule, **tables):
    return cases.rule_case("dgd", dynamics=rule) | tables


RULES = Periodic, Everything, Alone, InPlace, Branching
CASES = {rule.__name__: case(rule(step=H)) for rule in RULES} | {
    "compressor": case({"kind": "dgd", "step": H}, communication={"compression": Halves(), "gain": 1.0}),
    "compressor-drop": case(Everything(step=H), communication={"compression": Halves(), "drop": 0.3}),
}


@pytest.fixture(scope="module")
def alone():
    return {name: distlangevin.run(config) for name, config in CASES.items()}


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_agrees_with_its_dense_form_and_pays_for_what_it_uses(rule, alone):
    expected, costs = rule.dense(cases.START)
    np.testing.assert_allclose(alone[rule.__name__].state, expected, atol=1e-12)
    assert {name: alone[rule.__name__].summary["final"][name] for name in costs} == costs


def test_a_compressor_sends_its_own_bytes(alone):
    x, public = cases.START, np.zeros_like(cases.START)
    for _ in range(STEPS):
        public += (x - public).astype(np.float16)
        x = x - (public - W @ public) - H * gradient(x)
    np.testing.assert_allclose(alone["compressor"].state, x, atol=1e-12)
    assert alone["compressor"].summary["final"]["edge_bytes"] == STEPS * ARCS * (3 * 2 + 1)


@pytest.mark.thorough
def test_ranks_and_a_resume_change_no_bit(alone, optional_shim, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))  # the ranks import `support`
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    for name, result in zip(CASES, run_on(3, CASES.values(), tmp_path, optional_shim), strict=True):
        assert np.array_equal(result.state, alone[name].state), name
    for name in ("Periodic", "compressor-drop"):
        distlangevin.run(CASES[name] | {"steps": 11}, tmp_path / name)
        assert np.array_equal(distlangevin.run(CASES[name], tmp_path / name, resume=True).state, alone[name].state)


class Pulsed(Rule):
    """A linear rule whose coefficients are periodic, and whose formula cannot run on symbols."""

    def coefficients(self, k, h, sigma):
        return h, np.where(k % 4 == 0, 1.0, 0.0), np.where(k % 4 == 0, 0.0, h)

    @staticmethod
    def update(state, g, coupling, z, c):
        x = np.array(state[0])
        x -= c[1] * coupling[0] + c[2] * g
        return (x,)


@pytest.mark.parametrize("rule", [Periodic(), Pulsed()], ids=["advance", "update"])
@pytest.mark.parametrize(
    "graph", [cases.GRAPH, {"kind": "base", "nodes": cases.NODES, "degree": 2}], ids=["fixed", "cycle"]
)
def test_a_periodic_linear_rule_gets_a_step_and_an_exact_prediction(rule, graph):
    config = case(rule, graph=graph, steps=103)
    run, predicted = distlangevin.run(config), distlangevin.predict(config)
    assert run.columns["loss"][-1] < run.columns["loss"][0] / 2
    for column in ("loss", "consensus_error", "rounds", "edge_messages", "edge_bytes", "gradients"):
        np.testing.assert_allclose(predicted.columns[column], run.columns[column], rtol=1e-9, err_msg=column)


@pytest.mark.parametrize("rule", [Everything(), InPlace(), Branching()], ids=lambda rule: rule.name)
def test_a_nonlinear_rule_is_known_without_saying_so(rule):
    with pytest.raises(InputError, match=r"needs a linear rule.*Give a number"):
        distlangevin.run(case(rule))


@pytest.mark.parametrize(
    ("graph", "every"), [(cases.GRAPHS["cycle"], 2), ({"kind": "one_peer_exponential", "nodes": 16}, 4)]
)
def test_a_changing_graph_advances_once_per_round(graph, every):
    config = {"graph": graph, "objective": {"kind": "zero", "dim": 3}, "dynamics": {"kind": "dgd"}}
    sparse = distlangevin.run(config | {"steps": 6 * every, "communication": {"every": every}})
    assert np.array_equal(sparse.state, distlangevin.run(config | {"steps": 6}).state)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda state, op: state.replace(y=state.x), "'y' is not among its `vectors`"),
        (lambda state, op: state.x, "must return the next state"),
        (lambda state, op: state.replace(x=max(state.x, 0)), r"use np\.where"),
        (lambda state, op: state.replace(x=state.x - np.mean(state.x)), "axis=1"),
        (lambda state, op: state.replace(x=state.x * np.ones(5)), r"shape \(5,\)"),
        (lambda state, op: state.replace(x=state.x[:, :2]), "3 coordinates for each particle expected"),
        (lambda state, op: state.replace(x=op.gossip(state.x)), "AttributeError.*gossip"),
        (lambda state, op: state.replace(x=1 / 0) if op.step == 20 else state, "ZeroDivisionError"),
    ],
)
def test_a_mistake_in_a_rule_gets_one_message(body, message):
    class Wrong(Rule):
        def advance(self, state, op):
            return body(state, op)

    with pytest.raises(InputError, match=f"In the rule Wrong.*{message}"):
        distlangevin.run(case(Wrong(step=H)))


def test_a_resume_refuses_a_rule_whose_code_has_changed(tmp_path):
    def rule(share):
        class Lazy(Rule):
            def advance(self, state, op):
                return state.replace(x=state.x - share * op.laplacian(state.x))

        return Lazy(step=H)

    distlangevin.run(case(rule(0.5), steps=5), tmp_path)
    with pytest.raises(InputError, match="now return other numbers"):
        distlangevin.run(case(rule(0.6)), tmp_path, resume=True)
    assert distlangevin.run(case(rule(0.5)), tmp_path, resume=True).summary["steps"] == STEPS


def test_a_compressor_that_cannot_catch_up_is_refused():
    class Doubling(Halves):
        def decode(self, code, uniforms):
            return 2.5 * code[0]

    with pytest.raises(InputError, match=r"2\.25 times the change"):
        distlangevin.run(case({"kind": "dgd"}, communication={"compression": Doubling()}))


def test_a_masked_start_is_refused():
    with pytest.raises(InputError, match="mask"):
        distlangevin.run(case(Alone(step=H), init=np.ma.masked_less(cases.START, 0)))
