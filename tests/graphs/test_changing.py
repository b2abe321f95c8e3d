import json
from functools import reduce
from itertools import product
from math import ceil, log2

import numpy as np
import pytest
from pydantic import ValidationError

from distlangevin.errors import InputError
from distlangevin.graphs.graph import Scheduled
from distlangevin.graphs.kinds import GRAPHS
from distlangevin.graphs.matchings import split_into_matchings
from distlangevin.graphs.schedule import active_layers
from distlangevin.graphs.spectrum import spectrum

RING = {"kind": "ring", "nodes": 8}


def mixing(*layers):
    weights = sum(layer.toarray() for layer in layers)
    return np.eye(len(weights)) - np.diag(weights.sum(axis=1)) + weights


def period(graph):
    return reduce(lambda done, layer: mixing(layer) @ done, graph.layers, np.eye(graph.nodes))


@pytest.mark.parametrize("nodes", [4, 6, 16, 100, 4096])
def test_the_exponential_graphs_mixing_gap(build, nodes):
    graph, hops = build("exponential", nodes=nodes), ceil(log2(nodes))
    assert sorted(graph.adjacency[[3]].indices) == sorted((3 + 2**k) % nodes for k in range(hops))
    assert 1 - spectrum(graph).slem == pytest.approx(2 / (1 + hops))


@pytest.mark.parametrize("nodes", [1, 2, 6, 12, 16, 64])
def test_one_peer_averaging_is_exact_only_for_powers_of_two(build, nodes):
    graph = build("one_peer_exponential", nodes=nodes)
    exact = nodes.bit_count() == 1
    assert np.allclose(period(graph), 1 / nodes) == exact
    assert (spectrum(graph).slem == 0) == exact


@pytest.mark.parametrize("nodes", [12, 320])
@pytest.mark.parametrize("kinds", [("ring", "exponential"), ("random_regular", "star", "exponential")])
def test_a_cycle_contracts_as_its_product_does(build, kinds, nodes):
    graph = build("cycle", graphs=[{"kind": kind, "nodes": nodes} for kind in kinds])
    found = spectrum(graph)
    radius = abs(np.linalg.eigvals(period(graph) - 1 / nodes)).max()
    assert found.slem == pytest.approx(radius ** (1 / len(kinds)))
    mean = np.eye(nodes) - np.mean([mixing(layer) for layer in graph.layers], axis=0)
    assert [found.lambda2, found.lambda_max] == pytest.approx(np.linalg.eigvalsh((mean + mean.T) / 2)[[1, -1]])


@pytest.mark.parametrize("probabilities", [None, 0.3])
@pytest.mark.parametrize("base", [RING, {"kind": "star", "nodes": 5}, {"kind": "grid", "shape": [18, 18]}])
def test_random_matchings_contract_as_the_expected_square_does(build, base, probabilities):
    graph = build("matchings", base=base, probabilities=probabilities)
    if probabilities is None:
        outcomes = [(1 / len(graph.layers), mixing(layer)) for layer in graph.layers]
    else:
        outcomes = [
            (
                np.where(on, 0.3, 0.7).prod(),
                mixing(*(flag * layer for flag, layer in zip(on, graph.layers, strict=True))),
            )
            for on in product([0, 1], repeat=len(graph.layers))
        ]
    square = sum(chance * step @ step for chance, step in outcomes)
    assert spectrum(graph).slem == pytest.approx(np.sqrt(np.linalg.eigvalsh(square)[-2]), rel=1e-9)
    assert spectrum(graph).lambda_max_bound >= max(1 - np.linalg.eigvalsh(step)[0] for _, step in outcomes) - 1e-12


@pytest.mark.parametrize(
    ("kind", "nodes", "most"),
    [
        ("ring", 8, 2),
        ("ring", 7, 3),
        ("complete", 2, 1),
        ("complete", 10, 9),
        ("complete", 9, 9),
        ("star", 80, 79),
        ("random_regular", 50, 7),
    ],
)
def test_matchings_cover_each_edge_once(build, kind, nodes, most):
    adjacency = build(kind, nodes=nodes).as_static().adjacency
    layers = split_into_matchings(adjacency)
    assert len(layers) <= most
    assert all(np.diff(layer.indptr).max() == 1 and (layer != layer.T).nnz == 0 for layer in layers)
    assert (sum(layers) != adjacency).nnz == 0


@pytest.mark.parametrize("schedule", ["cycle", "one_at_random", "each_at_random"])
def test_a_steps_layers_depend_on_the_seed_and_step_alone(build, schedule):
    shares = np.full(5, 0.2) if schedule == "cycle" else np.array([0.1, 0.4, 0.0, 0.3, 0.2])
    graph = Scheduled(build("matchings", nodes=6).layers, schedule, shares)
    whole = active_layers(graph, 7, 0, 20_000)
    for start, stop in (0, 0), (1, 2), (13, 1000), (19_999, 20_000):
        np.testing.assert_array_equal(active_layers(graph, 7, start, stop), whole[start:stop])
    np.testing.assert_allclose(whole.mean(axis=0), shares, atol=5 * 0.5 / np.sqrt(20_000))
    assert (whole.sum(axis=1) == 1).all() == (schedule != "each_at_random")
    assert np.array_equal(active_layers(graph, 8, 0, 100), whole[:100]) == (schedule == "cycle")


def test_nested_tables_resolve_paths_and_survive_a_dump(tmp_path):
    (tmp_path / "pairs.txt").write_text("0 1\n2 3\n4 5\n")
    table = {"graphs": [{"kind": "file", "path": "pairs.txt"}, {"kind": "erdos_renyi", "nodes": 6}]}
    graph, resolved = GRAPHS["cycle"].model_validate(table, context={"folder": tmp_path}).build(0)
    dumped = json.loads(json.dumps(resolved.model_dump(mode="json", exclude_none=True)))
    assert [member["weights"] for member in dumped["graphs"]] == ["metropolis"] * 2
    np.testing.assert_array_equal(period(GRAPHS["cycle"].model_validate(dumped).build(9)[0]), period(graph))


def test_matchings_from_a_file(build, tmp_path):
    path = tmp_path / "design.json"
    design = {"nodes": 4, "weight": 0.4, "matchings": [[[0, 1], [2, 3]], [[2, 1]]], "probabilities": [0.2, 1]}
    path.write_text(json.dumps(design))
    graph = build("matchings", path=path, strength=2)
    assert (graph.schedule, list(graph.probabilities)) == ("each_at_random", [0.2, 1])
    assert dict(graph.layers[1].todok()) == {(1, 2): 0.8, (2, 1): 0.8}
    for text in "{", json.dumps({**design, "matchings": [[[0, 1], [1, 2]]]}):
        path.write_text(text)
        with pytest.raises(InputError, match=r"design\.json"):
            build("matchings", path=path)


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        ("cycle", {"graphs": [RING, {"kind": "ring", "nodes": 9}]}, "same number"),
        ("cycle", {"graphs": [{"kind": "rign", "nodes": 9}]}, "Did you mean 'ring'"),
        ("cycle", {"graphs": [RING, {"kind": "ring", "nodes": 0}]}, r"graphs\.1\.nodes"),
        ("cycle", {"graphs": [{"kind": "matchings", "nodes": 4}]}, "fixed graphs"),
        ("matchings", {"base": RING, "nodes": 8}, "exactly one"),
        ("matchings", {"base": {"kind": "exponential", "nodes": 8}}, "undirected"),
        ("matchings", {"base": RING, "probabilities": [0.5]}, "2 matchings"),
        ("matchings", {"base": {"kind": "star", "nodes": 100_000}}, "limit"),
    ],
)
def test_bad_tables_are_refused(build, kind, keys, message):
    with pytest.raises((InputError, ValidationError), match=message):
        build(kind, **keys)
