"""Rows that are finished later, on several ranks, against those of one rank, which waits for nothing."""

import pickle

import numpy as np
import pytest
from support import cases
from support.conformance import assert_same_run
from support.jobs import assert_ledger_equals_shim, counting, python

import distlangevin

DIVERGING = """
import pickle, distlangevin

for number, config in enumerate(pickle.load(open("configs", "rb"))):
    try:
        distlangevin.run(config, f"out-{number}")
    except distlangevin.Diverged:
        pass
"""


@pytest.mark.thorough
def test_a_run_diverges_at_the_same_row_and_state_as_on_one_rank(optional_shim, tmp_path):
    unstable = {"steps": 5000, "communication": {"delay": 2, "gain": 1.0}}
    configs = [cases.rule_case("dgd", record={"every": every}, **unstable) for every in (1, 7)]
    (tmp_path / "configs").write_bytes(pickle.dumps(configs))
    done = python(2, "-c", DIVERGING, cwd=tmp_path, preload=counting(optional_shim, tmp_path))
    assert done.returncode == 0, done.stderr
    results = [distlangevin.load(tmp_path / f"out-{number}") for number in range(len(configs))]
    for config, result in zip(configs, results, strict=True):
        with pytest.raises(distlangevin.Diverged) as raised:
            distlangevin.run(config)
        alone = raised.value.result
        assert result.summary["message"] == alone.summary["message"]
        assert np.array_equal(result.columns["step"], alone.columns["step"])
        assert_same_run(result, alone)
    if optional_shim:
        assert_ledger_equals_shim([result.summary for result in results], tmp_path)
