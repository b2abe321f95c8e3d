from math import log

import numpy as np
import pytest

from distlangevin.errors import InputError
from distlangevin.graphs.spectrum import spectrum


@pytest.mark.parametrize("degree", [1, 2, 3, 4])
def test_one_pass_averages_exactly_for_every_node_count(build, degree):
    for nodes in range(1, 201):
        graph = build("base", nodes=nodes, degree=degree)
        assert graph.period <= 2 * log(nodes, degree + 1) + 2, nodes
        product = np.eye(nodes)
        for layer in graph.layers:
            weights = layer.toarray()
            assert np.array_equal(weights, weights.T), nodes
            assert not weights.diagonal().any(), nodes
            assert np.count_nonzero(weights, axis=1).max() <= degree, nodes
            mixing = weights + np.diag(1 - weights.sum(axis=1))
            assert mixing.min() >= 0, nodes
            product = mixing @ product
        assert abs(product - 1 / nodes).max() < 1e-15, nodes


@pytest.mark.parametrize(
    ("nodes", "degree", "rounds"),
    [
        (64, 1, 6),  # The hypercube, one dimension at a time.
        (36, 5, 2),  # Two rounds of cliques of 6.
        (5, 1, 5),  # Two rounds among four nodes, one with the fifth, and two more among the four.
        (6, 1, 4),  # Three rounds for each three nodes, and one between the two sets.
        (7, 1000, 1),
    ],
)
def test_small_factors_shorten_the_cycle(build, nodes, degree, rounds):
    assert build("base", nodes=nodes, degree=degree).period == rounds


@pytest.mark.parametrize("nodes", [25, 10_007])
def test_the_spectrum_shows_exact_averaging(build, nodes):
    assert spectrum(build("base", nodes=nodes, degree=2)).slem == 0


def test_too_many_edges_are_refused(build):
    with pytest.raises(InputError, match="limit"):
        build("base", nodes=10**7, degree=100)
