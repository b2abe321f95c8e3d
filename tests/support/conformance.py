"""The checks that every accepted combination must pass."""

import numpy as np

import distlangevin
from support import cases, textbook
from support.combinations import GRAPHS, SEED, STEPS
from support.jobs import run_on
from support.textbook_link import Link
from support.textbook_objective import Objective

FIRST_STOP, SECOND_STOP = 5, 11
BY_RANK = {"halo_states", "mpi_messages", "mpi_bytes"}


def dense_run(case, nudge=0.0):
    """The last positions and the costs, by the textbook."""
    config, x = case.config(), cases.START
    keys, objective = dict(config["dynamics"]), Objective(config["objective"], SEED)
    link = Link(GRAPHS[case.graph], config["communication"], SEED, nudge)
    positions = textbook.RULES[keys.pop("kind")](x, objective, link, textbook.kicks(SEED, x.shape), **keys)
    for step in range(STEPS):
        objective.step = step
        link.begin(step, x)
        x = next(positions)
    return x, link.cost | {"gradients": objective.gradients}


def assert_matches_textbook(case, result):
    # Codes hold float32 numbers. A change can lie halfway between two, and then its last bit decides which is sent.
    for nudge in 0.0, 1e-14, -1e-14:
        x, costs = dense_run(case, nudge)
        if np.allclose(result.state, x, rtol=1e-10, atol=1e-11):
            break
    np.testing.assert_allclose(result.state, x, rtol=1e-10, atol=1e-11)
    for name, cost in costs.items():
        np.testing.assert_allclose(result.columns[name][-1], cost, rtol=1e-12, err_msg=name)


def interrupted_runs(chosen, folder, shim):
    """Each case starts on one rank, resumes on three, where its ledger must equal the shim's count, and ends on one."""
    earlier = [distlangevin.run(case.config(steps=FIRST_STOP), folder / str(case)).summary for case in chosen]
    jobs = [(case.config(steps=SECOND_STOP), {"output": folder / str(case), "resume": True}) for case in chosen]
    run_on(3, jobs, folder, shim, earlier)
    return {case: distlangevin.run(case.config(), folder / str(case), resume=True) for case in chosen}


def assert_same_run(result, expected):
    """The same bits in the state. Statistics are sums, whose order depends on the ranks."""
    assert np.array_equal(result.state, expected.state)
    for name in set(expected.columns) - BY_RANK:
        np.testing.assert_allclose(result.columns[name], expected.columns[name], rtol=1e-11, err_msg=name)
