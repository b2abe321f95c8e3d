import numpy as np
import pytest

from distlangevin.errors import InputError
from distlangevin.graphs.graph import Complete
from distlangevin.graphs.spectrum import spectrum
from distlangevin.graphs.weights import WEIGHT_RULES

# Boyd, Diaconis and Xiao (2004), Table 1, and the 8-node example of CVX's graph Laplacian collection.
PUBLISHED_SLEM = {
    "01 12 23": {"max_degree": 0.70711, "hastings": 0.70711},
    "01 12 13 23": {"max_degree": 2 / 3, "hastings": 2 / 3},
    "01 03 04 12 23 24": {"max_degree": 2 / 3, "hastings": 2 / 3},
    "01 02 13 23 04 14 24 34": {"max_degree": 1 / 4, "hastings": 7 / 12},
    "01 12 23 04 17 13 45 46 26 37 56 67 16": {
        "max_degree": 0.7793,
        "hastings": 0.7743,
        "best_constant": 0.7119,
    },
}


@pytest.mark.parametrize("edges", PUBLISHED_SLEM)
def test_rules_give_the_published_slem(build, edges):
    pairs = [[int(i), int(j)] for i, j in edges.split()]
    for rule, slem in PUBLISHED_SLEM[edges].items():
        assert spectrum(build("edges", edges=pairs, weights=rule)).slem == pytest.approx(slem, abs=1e-4)


@pytest.mark.parametrize(
    ("clique", "bridge", "unit", "metropolis"),
    [(48, 2, 1.3672e-2, 4.0452e-4), (40, 20, 2.2066e-3, 3.4921e-4)],
)
def test_the_papers_barbells(build, clique, bridge, unit, metropolis):
    for rule, lambda2 in ("unit", unit), ("metropolis", metropolis):
        graph = build("barbell", clique=clique, bridge=bridge, weights=rule)
        assert spectrum(graph).lambda2 == pytest.approx(lambda2, rel=1e-4)


@pytest.mark.parametrize("rule", ["hastings", "max_degree"])
def test_some_rules_never_mix_on_an_even_ring(build, rule):
    assert spectrum(build("ring", nodes=8, weights=rule)).slem == 1


@pytest.mark.parametrize("nodes", [255, 256, 257, 65536])
def test_metropolis_at_degrees_that_fill_an_integer_type(build, nodes):
    assert (build("star", nodes=nodes).adjacency.data == 1 / nodes).all()


@pytest.mark.parametrize("rule", sorted(set(WEIGHT_RULES) - {"given"}))
def test_complete_graphs_get_the_weight_that_the_rule_would_give(build, rule):
    stored = WEIGHT_RULES[rule](Complete(7, 1.0).as_static())
    np.testing.assert_allclose(stored.adjacency.data, build("complete", nodes=7, weights=rule).weight)


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("ring", {"nodes": 5, "strength": 1e308}),
        ("ring", {"nodes": 5, "strength": 1e-200}),
        ("complete", {"nodes": 5, "weights": "unit", "strength": 1e308}),
        ("one_peer_exponential", {"nodes": 5, "strength": 1e200}),
        ("edges", {"edges": [[0, 1, 1e308], [1, 2, 1e308]]}),
        ("edges", {"edges": [[0, 1, -1e200]]}),
        ("matchings", {"nodes": 5, "weight": 1e308, "probabilities": 0.5}),
        ("radius", {"nodes": 5, "radii": [1], "values": [1e308], "normalize": "row"}),
    ],
)
def test_weights_that_would_overflow_are_refused(build, kind, keys):
    with pytest.raises(InputError, match="weights are out of range"):
        build(kind, **keys)
