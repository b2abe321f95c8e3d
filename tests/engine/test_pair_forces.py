"""Forces along edges that are not linear."""

import numpy as np
import pytest
from support import cases, textbook
from support.jobs import run_on

import distlangevin
from distlangevin import InputError

ADJACENCY = textbook.metropolis(cases.GRAPH)
KURAMOTO = {"kind": "kuramoto"}
RADIUS = cases.GRAPHS["radius"] | {"nodes": cases.NODES, "radii": [1.0, 2.0]}
FORCES = {
    "kuramoto": np.sin,
    "radial": lambda difference: difference / (1 + np.sum(difference**2, axis=1, keepdims=True)),
    "uncompiled": lambda difference: np.array([np.tanh(row) for row in difference]),
}


def case(force, **tables):
    interaction = KURAMOTO if force == "kuramoto" else {"kind": "python", "force": FORCES[force]}
    return cases.rule_case("euler", interaction=interaction, init=3 * cases.START) | tables


# Each with its force, and its adjacency at some positions.
CASES = {
    **{name: (case(name), name, lambda x: ADJACENCY) for name in FORCES},
    **{
        f"mean-field-{name}": (
            case(name, graph={"kind": "mean_field", "nodes": cases.NODES}),
            name,
            lambda x: np.full(ADJACENCY.shape, 1 / (cases.NODES - 1)),
        )
        for name in ("kuramoto", "radial")
    },
    "radius": (
        case("kuramoto", graph=RADIUS),
        "kuramoto",
        lambda x: textbook.all_pairs(x, RADIUS["radii"], RADIUS["values"], "row"),
    ),
}
ON_RANKS = {name: config for name, (config, *_) in CASES.items() if name != "uncompiled"} | {
    "drop": case("kuramoto", communication={"drop": 0.3}),
    "compressed": case("kuramoto", communication={"compression": "top_k", "k": 2}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_pair_force_agrees_with_the_dense_sum(name):
    config, force, adjacency = CASES[name]
    x, z = config["init"], textbook.kicks(7, cases.START.shape)
    for k in range(25):
        forces = FORCES[force]((x[:, None] - x).reshape(-1, 3)).reshape(cases.NODES, cases.NODES, 3)
        pull = np.einsum("ij,ija->ia", adjacency(x), forces)
        x = x - 0.05 * (cases.shard_gradients(x) + pull) + 0.3 * np.sqrt(0.05) * z(k)
    np.testing.assert_allclose(distlangevin.run(config).state, x, atol=1e-12)


@pytest.mark.thorough
def test_ranks_change_no_bit_and_the_ledger_is_the_linear_one(optional_shim, tmp_path):
    linear = case("kuramoto", interaction={"kind": "linear"})
    *results, plain = run_on(3, [*ON_RANKS.values(), linear], tmp_path, optional_shim)
    for (name, config), result in zip(ON_RANKS.items(), results, strict=True):
        assert np.array_equal(result.state, distlangevin.run(config).state), name
    assert results[0].summary["ledger"]["halo"] == plain.summary["ledger"]["halo"]


def test_a_stiff_force_from_a_file_gets_a_stable_step(tmp_path):
    (tmp_path / "force.py").write_text("def force(difference):\n    return 40 * difference\n")
    interaction = {"kind": "python", "source": tmp_path / "force.py"}
    config = {"graph": cases.GRAPH, "objective": {"kind": "zero", "dim": 3}, "interaction": interaction}
    assert distlangevin.run(config).summary["final"]["consensus_error"] < 1e-20


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"interaction": {"kind": "python", "force": np.cos}}, "must be odd"),
        ({"interaction": {"kind": "python", "force": lambda d: d[:, 0]}}, "must return that shape"),
        ({"interaction": {"kind": "python", "force": lambda d: d / np.abs(d)}}, "not finite at 0"),
        ({"dynamics": {"kind": "gradient_tracking"}}, "acts between positions"),
        ({"record": {"energy": True}}, "record.energy"),
    ],
)
def test_what_a_pair_force_cannot_do_is_refused(tables, message):
    with pytest.raises(InputError, match=message):
        distlangevin.run(case("kuramoto", **tables))


def test_there_is_no_exact_prediction():
    with pytest.raises(InputError, match="pair force is not linear"):
        distlangevin.predict(case("kuramoto"))
