"""Which setting is called the cheapest, from rows alone."""

import pytest

from distlangevin.config.document import read
from distlangevin.report.comparison import ranking
from distlangevin.report.draws import draw_costs, draw_ranking, draws_figure
from distlangevin.report.runs import Setting
from distlangevin.studies.comparison.methods import read_lineup


def sampled(label, sizes, edge_bytes, mixed=True, predicted=None):
    costs = {"rounds": 1000, "gradients": 1000, "edge_bytes": edge_bytes, "bias": None, "mixed": mixed}
    return Setting(label, [], [costs | {"ess": size, "predicted_ess": predicted} for size in sizes])


def test_trials_are_pooled_and_each_distinct_cost_has_its_winner():
    diverged = Setting("diverged", [], [{"rounds": 10}])
    costs = draw_costs([sampled("ring", [10, 30], 4000), sampled("star", [50], 20_000, mixed=False), diverged])
    assert [cost.measured["rounds"] for cost in costs] == [50, 20]
    rounds, edge_bytes, _, unmixed = draw_ranking(costs)
    assert rounds == "“star” needs the fewest rounds for a draw: 20. “ring” needs 2.50 times that."
    assert edge_bytes.startswith("“ring” needs the fewest bytes sent for a draw: 200.")
    assert unmixed.startswith("The runs of “star” are too short to mix")
    panel = draws_figure(costs)
    assert [[bar.get_width() for bar in ax.patches] for ax in panel.figure.axes] == [[50, 20], [200, 400]]


@pytest.mark.parametrize(("consensus_error", "remarks"), [(1e-5, 0), (0.3, 1)])
def test_a_comparison_says_where_only_the_mean_particle_met_the_tolerance(consensus_error, remarks):
    record = {"error": "suboptimality", "tolerance": 1e-6, "cost": "rounds"}
    record["methods"] = [{"method": "dgd", "reached": 1, "rounds": 5, "message": None}]
    record["runs"] = [{"method": "dgd", "consensus_error": consensus_error}]
    assert sum("0.3 for “dgd”" in sentence for sentence in ranking(record)) == remarks


@pytest.mark.parametrize(
    ("objective", "error"),
    [
        ({"kind": "zero"}, "consensus_error"),
        ({"kind": "quadratic", "dim": 2}, "distance"),
        ({"kind": "quadratic", "matrix": [[1.0, 1.0]], "vector": [1.0]}, "suboptimality"),
    ],
)
def test_no_method_wins_by_default_without_agreeing(objective, error):
    config = {"graph": {"kind": "ring", "nodes": 4}, "objective": objective, "compare": {"methods": ["proxskip"]}}
    assert read_lineup(read(config), ranks=1).goal.error == error
