"""record.gap, against the exact gaps of quadratics and of a double well."""

import pytest

import distlangevin
from distlangevin.errors import InputError

QUADRATIC = {
    "steps": 400_000,
    "graph": {"kind": "ring", "nodes": 4},
    "objective": {"kind": "quadratic", "eigenvalues": [0.5, 1.0, 4.0]},
    "dynamics": {"sigma": 1.0},
    "record": {"gap": True, "every": 10_000},
}
WELL = {
    "steps": 2_000_000,
    "graph": {"kind": "path", "nodes": 2, "weights": "unit"},
    "objective": {"kind": "double_well"},
    "dynamics": {"step": 0.02, "sigma": 0.5**0.5, "scheme": "leimkuhler_matthews"},
    "record": {"gap": True, "every": 10_000},
}


@pytest.mark.parametrize(
    ("config", "changes", "exact"),
    [
        (QUADRATIC, {}, 0.5),
        # Below critical damping the slowest mode oscillates, and decays at half of the friction.
        (QUADRATIC, {"dynamics.kind": "underdamped", "dynamics.friction": 0.4}, 0.2),
        (WELL, {"steps": 8_000_000}, 0.0050),
    ],
)
def test_the_measured_gap_is_the_exact_one(config, changes, exact):
    accounting = distlangevin.run(config, set=changes).summary["accounting"]
    low, high = accounting["measured_gap_interval"]
    assert accounting["measured_gap"] == pytest.approx(exact, rel=0.2 if config is WELL else 0.1)
    assert 0.6 * exact < low < exact < high < 1.4 * exact


@pytest.mark.parametrize(
    ("config", "changes"),
    [
        (WELL, {"steps": 200_000, "dynamics.sigma": 0.2}),  # it never leaves a well, and relaxes quickly within it
        (WELL, {"steps": 100_000}),
        (QUADRATIC, {"steps": 100}),
        (QUADRATIC, {"steps": 0}),
    ],
)
def test_a_run_with_too_few_transitions_says_so(config, changes):
    accounting = distlangevin.run(config, set=changes).summary["accounting"]
    assert accounting["measured_gap"] is accounting["measured_gap_interval"] is None
    assert "too few transitions" in accounting["measured_gap_reason"]


def test_local_curvature_is_not_called_the_gap():
    figures = distlangevin.spectrum(WELL)
    assert figures["generator_gap"] is figures["generator_eigenvalues"] is None
    assert figures["local_curvature"] == pytest.approx(8)
    predicted = distlangevin.predict(WELL, set={"steps": 10, "init.mean": 1.0}).summary
    assert predicted["risk_bound"]["transient_rate"] is predicted["distances"]["kl"] is None


@pytest.mark.parametrize("changes", [{"dynamics.sigma": 0.0}, {"dynamics.sigma_schedule": {}}])
def test_a_run_that_is_not_stationary_noise_is_refused(changes):
    with pytest.raises(InputError, match=r"record\.gap"):
        distlangevin.run(WELL, set=changes)
