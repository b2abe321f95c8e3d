"""Seeded random configs over all tables, and the checks that every one of them must pass."""

import random
import traceback
from collections import Counter
from functools import partial

import numpy as np

import distlangevin
from distlangevin.dynamics.kinds import RULES
from support import cases
from support.jobs import run_on

NODES, DIM, STEPS = cases.NODES, cases.DIM, 60
RANK_DEPENDENT = {"halo_states", "mpi_messages", "mpi_bytes"}
DATA = cases.FEATURES, cases.TARGETS
LABELS = cases.FEATURES, cases.TARGETS > 0
GRAPHS = [
    *({"kind": kind, "nodes": NODES} for kind in ("ring", "path", "star", "complete", "mean_field", "erdos_renyi")),
    *({"kind": kind, "nodes": NODES} for kind in ("exponential", "one_peer_exponential", "matchings")),
    {"kind": "small_world", "nodes": NODES, "degree": 4, "probability": 0.3},
    {"kind": "base", "nodes": NODES, "degree": 2},
    {"kind": "edges", "directed": True, "edges": [*([i, (i + 1) % NODES] for i in range(NODES)), [0, 5], [3, 7]]},
    {"kind": "cycle", "graphs": [{"kind": "ring", "nodes": NODES}, {"kind": "star", "nodes": NODES}]},
    {"kind": "radius", "nodes": NODES, "radii": [2.0], "values": [0.5], "normalize": "nodes"},
]
CONSTRAINTS = [{"kind": "box", "low": -0.2, "high": 0.3}, {"kind": "ball", "radius": 0.5}, {"kind": "simplex"}]
RARER_GRAPHS = [
    {"kind": "empty", "nodes": NODES},
    {"kind": "grid", "shape": [3, 4]},
    {"kind": "torus", "shape": [3, 4]},
    {"kind": "hypercube", "dimension": 3},
    {"kind": "barbell", "clique": 4, "bridge": 2},
    {"kind": "random_regular", "nodes": 12, "degree": 3},
    {"kind": "geometric", "nodes": NODES, "radius": 0.6},
    {"kind": "scale_free", "nodes": NODES, "attach": 2},
    {"kind": "stochastic_block", "sizes": [5, 6], "probabilities": [[0.9, 0.2], [0.2, 0.9]]},
    {"kind": "networkx", "name": "florentine_families"},
]
RARER_OBJECTIVES = [
    {"kind": "softmax", "data": (cases.FEATURES[:, :2], cases.FEATURES.argmax(axis=1)), "l2": 0.1},
    {"kind": "quadratic", "dim": DIM, "condition": 30},
    {"kind": "muller_brown", "scale": 1e-3},
    *({"kind": kind, "dim": DIM} for kind in ("rosenbrock", "rastrigin", "ackley")),
    {"kind": "saddle", "P": [[1.0, 0.5]], "R": [[1.0, 0.0], [0.0, 0.5]]},
]
WEIGHTS = ["metropolis", "hastings", "max_degree", "best_constant", "fastest_mixing"]


def _sometimes(draw, chance, **options):
    """Each key, with some chance, at one of its values."""
    return {name: draw.choice(values) for name, values in options.items() if draw.random() < chance}


def with_rarer_keys(config, draw):
    sometimes, dynamics, saver = partial(_sometimes, draw), config["dynamics"], config["communication"]
    config |= sometimes(0.3, objective=RARER_OBJECTIVES, checkpoint=[{"every_steps": 9}])
    if draw.random() < 0.5:
        config["graph"] = draw.choice(RARER_GRAPHS) | sometimes(0.5, weights=WEIGHTS, strength=[0.5])
    if config["objective"]["kind"] in ("least_squares", "logistic") and draw.random() < 0.3:
        noise = {"noise_scale": 1.0} if config["objective"]["kind"] == "least_squares" else {}
        config["objective"] = {name: config["objective"][name] for name in ("kind", "data")}
        config |= {"posterior": {"prior_scale": 1.0} | noise, "dynamics": {}}
    elif "data" in config["objective"]:
        config["objective"] = config["objective"] | sometimes(0.3, intercept=[True], reduction=["sum"])
    noisy, compression = "sigma" in dynamics, saver.get("compression")
    dynamics |= sometimes(0.3 * noisy, sigma_schedule=[{"scale": 20}])
    dynamics |= sometimes(0.5 * (dynamics["kind"] in ("dsgd", "all_reduce")), momentum=[0.5])
    dynamics |= sometimes(0.5 * (dynamics["kind"] == "overdamped"), scheme=["leimkuhler_matthews"])
    saver |= sometimes(0.5 * ("drop" in saver), burst=[3])
    saver |= sometimes(0.5 * ("threshold" in saver), threshold_decay=[0.9])
    saver |= sometimes(0.5 * (compression == "quantize"), bits=[2, 8])
    saver |= sometimes(0.5 * (compression in ("top_k", "random_k")), k=[2])
    config["record"] |= sometimes(0.2, energy=[True], probe=[False])
    config["record"] |= sometimes(0.3 * (noisy and "sigma_schedule" not in dynamics), gap=[True])
    if draw.random() < 0.2:
        config["record"] |= {"clusters": True, "cluster_distance": 0.5}
    return config


def random_config(seed):
    """Every automatic key is left at "auto"."""
    draw = random.Random(seed)
    sometimes = partial(_sometimes, draw)
    kind = draw.choice(list(RULES))
    objective = draw.choice(
        [
            {"kind": "zero", "dim": DIM},
            {"kind": "quadratic", "dim": DIM, "heterogeneity": 1.0},
            {"kind": "double_well", "dim": DIM},
            {"kind": "least_squares", "data": DATA, "l2": 0.1},
            {"kind": "logistic", "data": LABELS, "l2": 0.1},
        ]
    )
    if "data" in objective:
        objective |= sometimes(0.3, split=["by_label", "dirichlet"], standardize=[True], batch=[2])
        objective |= sometimes(0.2, test_data=[objective["data"]])
        objective |= sometimes(0.5 if "batch" in objective else 0, estimator=["saga", "svrg"])
    objective |= sometimes(0.06, l1=[0.01], constraint=CONSTRAINTS)
    dynamics = {"kind": kind} | sometimes(0.1, step_schedule=[{"scale": 30}])
    dynamics |= sometimes(0.5 if RULES[kind].noisy else 0, sigma=[0.01, 0.3])
    communication = sometimes(0.12, every=[2, 5], rounds=[3], drop=[0.2], threshold=[0.01], delay=[1, 3])
    communication |= sometimes(0.25, compression=["top_k", "random_k", "quantize", "sign", "float32"])
    communication |= sometimes(0.4 if "rounds" in communication else 0, accelerate=[True])
    record = sometimes(0.15, every=[1, 7], states_every=[20], gradient_norm=[True], diameter=[True], mean=[True])
    network = {"latency": 0.01, "compute": 0.002} | sometimes(0.3, bandwidth=[1e5], jitter=[0.3], asynchronous=[True])
    config = {"seed": seed, "steps": STEPS, "graph": draw.choice(GRAPHS), "objective": objective, "dynamics": dynamics}
    config |= {"communication": communication, "record": record}
    config |= sometimes(0.25, network=[network], trial=[3], partition=[{"kind": "block"}])
    config |= sometimes(0.1, dtype=["float32"], init=[{"kind": "uniform"}, {"kind": "zeros"}])
    config |= sometimes(0.06, interaction=[{"kind": "kuramoto"}], stop=[{"consensus_error": 1e-30}])
    return with_rarer_keys(config, draw) if seed % 2 else config


def differences(result, expected, exact_columns):
    """What differs between two results of one config."""
    found = [] if np.array_equal(result.state, expected.state) else ["state"]
    for name in set(expected.columns) - RANK_DEPENDENT:
        tolerances = {"rtol": 0, "atol": 0} if exact_columns else {"rtol": 1e-7, "atol": 1e-13}
        ours, theirs = result.columns[name], expected.columns[name]
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, equal_nan=True, **tolerances):
            found.append(name)
    return found


def check(seeds, folder, shim=None):
    """Returns the faults by seed, and how often each refusal was given."""
    faults, refusals, alone = {}, Counter(), {}
    for seed in seeds:
        config, home = random_config(seed), folder / str(seed)
        try:
            try:
                whole = distlangevin.run(config, home / "whole")
            except distlangevin.InputError as error:
                refusals[str(error).replace(config["dynamics"].get("kind", "RULE"), "RULE")[:70]] += 1
                continue
            distlangevin.run(config | {"steps": 23}, home / "halves")
            others = {
                "resumed": distlangevin.run(config, home / "halves", resume=True),
                "rerun": distlangevin.run(home / "whole/config.toml"),
            }
            wrong = {name: found for name, other in others.items() if (found := differences(other, whole, True))}
            if wrong:
                faults[seed] = wrong
            alone[seed] = whole
        except Exception:
            faults[seed] = traceback.format_exc(limit=-3)
    for seed, result in zip(alone, run_on(3, map(random_config, alone), folder, shim), strict=True):
        if found := differences(result, alone[seed], False):
            faults[seed] = {"three ranks": found}
    return faults, refusals
