"""With [posterior] and no `steps`, a run is as long as it takes to mix."""

import numpy as np

import distlangevin
from distlangevin.config.document import read
from distlangevin.config.identity import digest

RANDOM = np.random.default_rng(0)
CONFIG = {
    "graph": {"kind": "ring", "nodes": 4},
    "objective": {"kind": "least_squares", "data": (RANDOM.normal(size=(40, 2)), RANDOM.normal(size=40))},
    "posterior": {"prior_scale": 1.0, "noise_scale": 1.0},
    "record": {"probe": False},
}


def test_the_default_length_is_enough_to_mix(tmp_path):
    result = distlangevin.run(CONFIG, tmp_path)
    assert result.summary["posterior"]["mixed"]
    assert result.config["steps"] == result.summary["steps"] == result.summary["posterior"]["steps_needed"] > 1000
    assert distlangevin.run(CONFIG, tmp_path, resume=True).summary["steps"] == result.summary["steps"]


def test_a_given_length_is_kept_and_is_another_case_of_a_sweep():
    given = CONFIG | {"steps": 1000}
    assert distlangevin.predict(given).summary["steps"] == 1000
    assert digest(read(given).validated(), 1) != digest(read(CONFIG).validated(), 1)
