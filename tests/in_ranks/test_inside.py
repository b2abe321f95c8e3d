"""Tests that every rank runs. tests/engine/test_ranks.py starts them under mpiexec."""

import networkx as nx
import numpy as np
import pytest
from support import cases, textbook

import distlangevin

pytestmark = pytest.mark.mpi(min_size=3)


@pytest.fixture
def world():
    from mpi4py import MPI

    return MPI.COMM_WORLD


def test_statistics_match_their_definitions(world):
    result = distlangevin.run(cases.rule_case("euler", record={"energy": True, "gradient_norm": True}))
    x, final, mean = result.state, result.summary["final"], result.state.mean(axis=0)
    rows, targets = cases.FEATURES.reshape(-1, 5, 3), cases.TARGETS.reshape(-1, 5)
    values = np.mean((np.einsum("nrd,nd->nr", rows, x) - targets) ** 2, axis=1) / 2 + 0.05 * np.sum(x**2, axis=1)
    tension = np.sum(textbook.metropolis(cases.GRAPH) * np.sum((x[:, None] - x) ** 2, axis=2)) / 4
    expected = {
        "loss": values.mean(),
        "loss_at_mean": np.mean((cases.FEATURES @ mean - cases.TARGETS) ** 2) / 2 + 0.05 * mean @ mean,
        "consensus_error": x.var(axis=0).sum(),
        "energy": values.sum() + tension,
        "gradient_norm": np.linalg.norm(cases.shard_gradients(mean + 0 * x).mean(axis=0)),
        "edge_messages": 25 * 2 * len(cases.GRAPH.edges),
        "time": 1.25,
    }
    assert {name: final[name] for name in expected} == pytest.approx(expected, rel=1e-12)
    np.testing.assert_allclose(final["mean"], mean, atol=1e-15)


def test_a_tiny_consensus_error_around_one_is_not_cancelled(world):
    deviations = 2.0**-33 * np.resize([1.0, -1.0, 0.0], 30_000)
    result = distlangevin.run({"steps": 0, "graph": {"kind": "empty", "nodes": 30_000}}, init=1 + deviations)
    assert result.summary["final"]["consensus_error"] == pytest.approx(deviations.var(), rel=1e-9, abs=0)


def test_a_step_sends_each_needed_state_once_to_each_neighbouring_rank(world):
    graph = nx.path_graph(3 * world.size)
    graph.add_edges_from([(2, 4), (2, 5)])  # particle 2 has three neighbours on rank 1
    config = {
        "objective": {"kind": "zero", "dim": 4},
        "partition": {"kind": "block"},
        "record": {"every": 10**6},
    }
    none, some = (distlangevin.run(config | {"steps": steps}, graph=graph).summary for steps in (0, 1000))
    sent = [
        {(p["source"], p["target"]): np.array([p["messages"], p["bytes"]]) for p in s["traffic"]} for s in (none, some)
    ]
    per_step = {pair: tuple((count - sent[0].get(pair, 0)) / 1000) for pair, count in sent[1].items()}
    neighbours = {pair: (1, 32) for rank in range(world.size - 1) for pair in ((rank, rank + 1), (rank + 1, rank))}
    assert {pair: count for pair, count in per_step.items() if any(count)} == neighbours | {(1, 0): (1, 96)}
    assert some["ledger"]["halo"]["collectives"] == 0
    assert some["ledger"]["statistics"]["collectives"] < 100


def test_aggregate_sends_sums_for_the_same_result(world):
    plain, summed = (
        distlangevin.run(cases.graph_case("mean_field", communication={"aggregate": on})) for on in (False, True)
    )
    np.testing.assert_allclose(summed.state, plain.state, rtol=0, atol=1e-12)
    assert plain.summary["final"]["mpi_bytes"] == 25 * 13 * (world.size - 1) * 24
    assert summed.summary["final"]["mpi_bytes"] == 25 * world.size * (world.size - 1) * 24
    assert summed.summary["final"]["edge_messages"] == plain.summary["final"]["edge_messages"] == 25 * 13 * 12


def test_groups_run_side_by_side_on_their_own_communicators(world):
    group = world.Split(world.rank % 2)
    result = distlangevin.run(cases.graph_case("torus"), comm=group)
    assert result.summary["ranks"] == group.size
    assert np.array_equal(result.state, distlangevin.run(cases.graph_case("torus")).state)
    group.Free()


def test_each_rank_calls_its_own_functions_on_its_own_particles(world):
    seen = set()

    def gradient(x, ids):
        seen.update(ids.tolist())
        return 0 * x + (world.size > 0) * x  # a communicator in the closure cannot be pickled

    class Lazy(distlangevin.Rule):
        @staticmethod
        def update(state, g, coupling, z, c):
            return (state[0] - 0.5 * coupling[0] - c[0] * g,)

    config = {
        "steps": 5,
        "graph": {"kind": "ring", "nodes": 3 * world.size},
        "objective": {"dim": 1},
        "partition": {"kind": "block"},
    }
    start = np.arange(3.0 * world.size)
    result = distlangevin.run(
        config | {"dynamics": Lazy(step=0.1)},
        value=lambda x, ids: x[:, 0] ** 2 / 2,
        gradient=gradient,
        init=start,
    )
    # Root also probes the other particles, for the curvature behind the predicted rate.
    assert seen == set(range(3 * world.rank, 3 * world.rank + 3) if world.rank else range(3 * world.size))
    step = 0.9 * np.eye(len(start)) - textbook.laplacian(textbook.metropolis(nx.cycle_graph(len(start)))) / 2
    np.testing.assert_allclose(result.state[:, 0], np.linalg.matrix_power(step, 5) @ start)


def test_bad_input_is_raised_on_every_rank(world):
    with pytest.raises(distlangevin.InputError, match="Did you mean 'nodes'"):
        distlangevin.run({"graph": {"kind": "ring", "node": 4}})
