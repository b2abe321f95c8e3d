"""Rows that are finished later, on several ranks, against those of one rank, which waits for nothing."""

import numpy as np
from support import cases
from support.conformance import assert_same_run
from support.jobs import run_on

import distlangevin


def test_rows_and_the_step_of_divergence_are_those_of_one_rank(optional_shim, tmp_path):
    unstable = {"steps": 5000, "communication": {"delay": 2, "gain": 1.0}}
    configs = [
        cases.rule_case("nids", steps=60, record={"every": 1, "gradient_norm": True}),
        *(cases.rule_case("dgd", record={"every": every}, **unstable) for every in (1, 7)),
    ]
    results = run_on(2, configs, tmp_path, optional_shim)
    assert [result.summary["status"] for result in results] == ["finished", "diverged", "diverged"]
    for config, result in zip(configs, results, strict=True):
        alone = distlangevin.run(config)
        assert result.summary["message"] == alone.summary["message"]
        assert np.array_equal(result.columns["step"], alone.columns["step"])
        assert_same_run(result, alone)
