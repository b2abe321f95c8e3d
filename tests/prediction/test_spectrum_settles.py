"""`spectrum` describes the run that the config would make, with its automatic keys settled."""

import numpy as np
import pytest

import distlangevin

RING = {"graph": {"kind": "ring", "nodes": 6}, "objective": {"kind": "quadratic", "dim": 2}}


@pytest.mark.parametrize("kind", ["underdamped", "primal_dual_langevin", "proxskip", "opapc"])
def test_a_rule_with_automatic_keys_has_the_traffic_that_is_predicted(kind):
    config = RING | {"steps": 10, "dynamics": {"kind": kind}}
    assert (
        distlangevin.spectrum(config, ranks=2)["per_step"] == distlangevin.predict(config, ranks=2).summary["per_step"]
    )


def test_a_stiff_pair_force_has_the_limit_of_springs_that_are_as_stiff():
    forced = distlangevin.spectrum(RING | {"interaction": {"kind": "python", "force": lambda r: 100 * r}})
    springs = distlangevin.spectrum(RING, set={"graph.strength": 100.0})
    assert forced["largest_stable_step"] == pytest.approx(springs["largest_stable_step"], rel=1e-3)
    assert forced["algebraic_connectivity"] == pytest.approx(springs["algebraic_connectivity"] / 100)
    assert forced["disagreement_rate"] is None


def test_a_posterior_has_the_graph_and_the_limit_of_its_tuned_sampler():
    random = np.random.default_rng(0)
    config = {
        "steps": 10,
        "graph": {"kind": "ring", "nodes": 4},
        "objective": {"kind": "least_squares", "data": (random.normal(size=(40, 2)), random.normal(size=40))},
        "posterior": {"prior_scale": 1.0, "noise_scale": 1.0},
    }
    figures, predicted = distlangevin.spectrum(config), distlangevin.predict(config)
    assert figures["lambda2"] == predicted.summary["graph"]["lambda2"]
    assert predicted.config["dynamics"]["step"] < figures["largest_stable_step"]
