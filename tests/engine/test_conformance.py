"""Every pair of a rule, a saver, a kind of graph and a kind of objective, against a dense textbook version.

tests/conformance_survey.py does the same for the full product.
"""

from functools import cache

import networkx as nx
import numpy as np
import pytest
from support import cases, combinations, textbook
from support.combinations import Case, accepted_pairs, each_part_once, reasons_against, refused_for_one_reason
from support.conformance import assert_matches_textbook, assert_same_run, interrupted_runs
from support.jobs import run_on

import distlangevin
from distlangevin.dynamics.kinds import RULES


@cache
def alone(case):
    return distlangevin.run(case.config())


def test_every_rule_has_a_case():
    assert {keys["kind"] for keys in combinations.RULES.values()} == set(RULES) == set(textbook.RULES)
    assert {case.rule for case in accepted_pairs()} == set(combinations.RULES)


@pytest.mark.parametrize("case", accepted_pairs(), ids=str)
def test_states_and_costs_are_those_of_the_textbook(case):
    assert_matches_textbook(case, alone(case))


@pytest.mark.parametrize("case", refused_for_one_reason(), ids=str)
def test_what_cannot_work_is_refused_with_its_reason(case):
    with pytest.raises(distlangevin.InputError, match=reasons_against(case)[0]):
        distlangevin.run(case.config())


def test_chebyshev_is_refused_where_skipped_exchanges_make_it_unstable():
    with pytest.raises(distlangevin.InputError, match="keeps its momentum"):
        distlangevin.run(cases.rule_case("chebyshev", communication={"every": 3}))


@pytest.mark.parametrize("chosen", [each_part_once, pytest.param(accepted_pairs, marks=pytest.mark.thorough)])
def test_ranks_and_resuming_change_no_bit_and_the_ledger_equals_the_shim(chosen, optional_shim, tmp_path, subtests):
    for case, result in interrupted_runs(chosen(), tmp_path, optional_shim).items():
        with subtests.test(str(case)):
            assert_same_run(result, alone(case))


@pytest.mark.thorough
@pytest.mark.parametrize(("ranks", "partition"), [(2, "metis"), (4, "block")])
def test_odd_shapes_of_graph_on_few_and_on_many_ranks(ranks, partition, optional_shim, tmp_path, subtests):
    """Some of these graphs have fewer particles than ranks, isolated particles, or no edges."""
    chosen = {name: config for name, config in cases.ALL.items() if not name.startswith(("rule-", "saver-"))}
    configs = [config | {"partition": {"kind": partition}} for config in chosen.values()]
    for name, result in zip(chosen, run_on(ranks, configs, tmp_path, optional_shim), strict=True):
        with subtests.test(name):
            assert_same_run(result, distlangevin.run(chosen[name]))
            ledger = result.summary["ledger"]
            for unit in ("messages", "bytes"):
                assert result.columns[f"mpi_{unit}"][-1] == ledger["halo"][unit] + ledger["discovery"][unit]


@pytest.mark.thorough
def test_aggregation_changes_only_rounding(optional_shim, tmp_path, subtests):
    """It is no case of the pairs above, because its sums depend on the ranks."""
    chosen = [Case(rule, "plain", "complete") for rule in combinations.RULES if rule != "all_reduce"]
    configs = [case.config(communication={"aggregate": True}) for case in chosen]
    for case, result in zip(chosen, run_on(3, configs, tmp_path, optional_shim), strict=True):
        with subtests.test(str(case)):
            assert_matches_textbook(case, result)
            final = result.summary["final"]
            assert final["mpi_bytes"] / (3 * 2) == final["edge_bytes"] / (cases.NODES * (cases.NODES - 1))


@pytest.mark.thorough
def test_edge_bytes_are_what_a_rank_for_each_particle_sends(optional_shim, tmp_path, subtests):
    graphs = combinations.graphs_on(nx.path_graph(3))
    chosen = combinations.every_saver_on_every_graph()
    tables = {"init": cases.START[:3], "partition": {"kind": "block"}}
    configs = [case.config(graph=graphs[case.graph].table, **tables) for case in chosen]
    for case, config, spread in zip(chosen, configs, run_on(3, configs, tmp_path, optional_shim), strict=True):
        with subtests.test(str(case)):
            edge_bytes = distlangevin.run(config).columns["edge_bytes"]
            assert edge_bytes[-1] > 0
            assert np.array_equal(edge_bytes, spread.columns["edge_bytes"])
            if graphs[case.graph].follows_positions:  # finding the edges costs more, and only states are counted
                assert edge_bytes[-1] < spread.columns["mpi_bytes"][-1]
            else:
                assert np.array_equal(edge_bytes, spread.columns["mpi_bytes"])


def predictable():
    savers, graphs = ("plain", "every", "rounds", "accelerate"), ("fixed", "complete", "directed", "one_peer", "cycle")
    found = [Case(rule, saver, graph) for rule in combinations.RULES for saver in savers for graph in graphs]
    found += [Case(rule, "plain", "directed_cycle") for rule in combinations.RULES]
    return combinations.covering([case for case in found if not reasons_against(case)], combinations.pairs_in)


@pytest.mark.parametrize("case", predictable(), ids=str)
def test_predict_equals_the_run(case):
    config = case.config(record={"every": 3, "probe": False})
    config["dynamics"].pop("sigma", None)
    predicted, run = distlangevin.predict(config).columns, distlangevin.run(config).columns
    for name in "rounds", "edge_messages", "edge_bytes", "gradients":
        assert np.array_equal(predicted[name], run[name]), name
    for name in "consensus_error", "loss", "loss_at_mean", "distance":
        np.testing.assert_allclose(predicted[name], run[name], rtol=1e-9, atol=1e-14, err_msg=name)
