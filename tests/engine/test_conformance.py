"""Every rule against its textbook form, and every case on any number of ranks against one rank."""

import numpy as np
import pytest
from support import cases, textbook
from support.jobs import run_on

import distlangevin
from distlangevin.dynamics.kinds import RULES


@pytest.fixture(scope="module")
def alone():
    return {name: distlangevin.run(config) for name, config in cases.ALL.items()}


def test_every_rule_has_a_case():
    assert {keys["kind"] for keys in cases.RULES.values()} == set(RULES) == set(textbook.TEXTBOOK)


@pytest.mark.parametrize("name", cases.RULES)
def test_rule_agrees_with_its_textbook_form(name, alone):
    keys = {"sigma": 0.0} | cases.rule_case(name)["dynamics"]
    laplacian = textbook.laplacian(textbook.metropolis(cases.GRAPH))
    noise = textbook.kicks(7, cases.START.shape)
    expected = textbook.TEXTBOOK[keys["kind"]](cases.START, cases.shard_gradients, laplacian, noise, 25, **keys)
    np.testing.assert_allclose(alone[f"rule-{name}"].state, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("ranks", "partition"), [(2, "metis"), (3, "metis"), (3, "block"), (4, "block"), (7, "metis")])
def test_ranks_change_no_bit_and_the_ledger_equals_the_shim(ranks, partition, alone, optional_shim, tmp_path):
    configs = [config | {"partition": {"kind": partition}} for config in cases.ALL.values()]
    for name, result in zip(cases.ALL, run_on(ranks, configs, tmp_path, optional_shim), strict=True):
        assert np.array_equal(result.state, alone[name].state), name
        for column in set(result.columns) - {"halo_states", "mpi_messages", "mpi_bytes"}:
            expected = alone[name].columns[column]
            np.testing.assert_allclose(result.columns[column], expected, rtol=1e-11, err_msg=f"{name} {column}")
        ledger = result.summary["ledger"]
        for unit in ("messages", "bytes"):
            assert result.columns[f"mpi_{unit}"][-1] == ledger["halo"][unit] + ledger["discovery"][unit]
