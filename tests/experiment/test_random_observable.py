"""An observable that draws random numbers does not identify a run."""

import numpy as np

import distlangevin


def test_a_run_with_a_random_observable_resumes(tmp_path):
    random = np.random.default_rng(0)
    config = {
        "graph": {"kind": "ring", "nodes": 4},
        "objective": {"kind": "quadratic", "dim": 2},
        "record": {"observables": {"reading": lambda x: x[0] + random.normal()}, "probe": False},
    }
    distlangevin.run(config, tmp_path, set={"steps": 10})
    assert distlangevin.run(config, tmp_path, set={"steps": 20}, resume=True).summary["steps"] == 20
