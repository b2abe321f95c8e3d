"""Random convex configs that leave every step and gain to "auto", and what becomes of them."""

import re
from functools import cache

import numpy as np
from sklearn import datasets

from distlangevin import InputError
from distlangevin.dynamics.kinds import RULES
from distlangevin.experiment.run import Request, execute

BLOW_UP = 10  # an error that ends this many times above both its start and what noise explains
SAMPLERS = "overdamped", "underdamped", "nonreversible", "dgd", "sghmc", "primal_dual_langevin"
PROXIMAL = "nids", "extra", "proxskip", "admm", "dgd", "overdamped"


def pick(random, *options):
    return options[random.integers(len(options))]


def fixed_graph(random, nodes):
    graph = pick(
        random,
        {"kind": "ring", "nodes": nodes},
        {"kind": "ring", "nodes": nodes},
        {"kind": "path", "nodes": nodes},
        {"kind": "star", "nodes": nodes},
        {"kind": "complete", "nodes": nodes},
        {"kind": "erdos_renyi", "nodes": nodes, "probability": 0.4, "component": "largest"},
        {"kind": "small_world", "nodes": max(nodes, 6)},
        {"kind": "scale_free", "nodes": nodes},
        {"kind": pick(random, "grid", "torus"), "shape": [3, max(2, nodes // 3)]},
        {"kind": "barbell", "clique": max(2, nodes // 2 - 1), "bridge": 2},
        {"kind": "hypercube", "dimension": int(np.log2(nodes))},
    )
    return dict(graph)


def draw_graph(random):
    nodes = int(random.integers(4, 31))
    family = random.choice(["fixed", "directed", "changing", "radius"], p=[0.5, 0.17, 0.3, 0.03])
    if family == "fixed":
        graph = fixed_graph(random, nodes)
        if random.random() < 0.25:
            graph["weights"] = pick(random, "unit", "hastings", "max_degree", "best_constant")
        if random.random() < 0.1:
            graph["strength"] = pick(random, 0.1, 0.5, 2.0)
        return graph
    if family == "directed":
        chords = {tuple(random.choice(nodes, 2, replace=False).tolist()) for _ in range(pick(random, 0, 1, 2) * nodes)}
        arcs = sorted(chords | {(i, (i + 1) % nodes) for i in range(nodes)})
        listed = {"kind": "edges", "edges": [list(arc) for arc in arcs], "directed": True}
        return pick(random, listed, {"kind": "exponential", "nodes": nodes})
    if family == "radius":
        return {"kind": "radius", "nodes": nodes, "radii": [5.0], "values": [1.0], "normalize": "nodes"}
    members = [{"kind": kind, "nodes": nodes} for kind in random.choice(["ring", "star", "path", "empty"], 2, False)]
    return pick(
        random,
        {"kind": "one_peer_exponential", "nodes": nodes},
        {"kind": "base", "nodes": nodes, "degree": pick(random, 1, 2, 3)},
        {"kind": "matchings", "base": fixed_graph(random, nodes)},
        {"kind": "matchings", "base": fixed_graph(random, nodes), "probabilities": pick(random, 0.3, 0.5)},
        {"kind": "cycle", "graphs": members},
    )


@cache
def table(name, dim):
    features, targets = getattr(datasets, f"load_{name}")(return_X_y=True)
    return features[:, :dim], targets


def draw_objective(random, rule, dims):
    dim = pick(random, *dims)
    kind = random.choice(["zero", "quadratic", "least_squares", "logistic"], p=[0.1, 0.3, 0.3, 0.3])
    if rule == "nonreversible":  # its default J needs a quadratic
        kind = pick(random, "quadratic", "least_squares")
    if rule == "chebyshev" or kind == "zero":
        return {"kind": "zero", "dim": dim}
    if kind == "quadratic":
        condition, heterogeneity = pick(random, 2, 10, 30), pick(random, 0.0, 1.0)
        return {"kind": "quadratic", "dim": dim, "condition": condition, "heterogeneity": heterogeneity}
    objective = {
        "kind": str(kind),
        "data": table("breast_cancer" if kind == "logistic" else pick(random, "wine", "diabetes"), dim),
        "standardize": True,
        "l2": pick(random, 0.0, 0.001, 0.01, 0.1),
        "split": pick(random, "contiguous", "contiguous", "dirichlet", "shared"),
    }
    if random.random() < 0.5:
        objective["batch"] = pick(random, 1, 2, 8, 32)
        if random.random() < 0.3:
            objective["estimator"] = pick(random, "saga", "svrg")
    if rule in PROXIMAL and random.random() < 0.15:
        objective["l1"] = 0.01
    return objective


def draw_savers(random):
    """About two configs in five have none, and one in five has several."""
    savers = {}
    if random.random() < 0.17:
        savers["every"] = pick(random, 2, 4, 10)
    if random.random() < 0.2:
        savers["drop"] = pick(random, 0.1, 0.2, 0.3, 0.5)
        if random.random() < 0.2:
            savers["burst"] = pick(random, 3, 10)
    if random.random() < 0.3:
        savers["compression"] = pick(random, "top_k", "random_k", "quantize", "sign", "float32")
        if savers["compression"] == "quantize":
            savers["bits"] = pick(random, 2, 4, 8)
    if random.random() < 0.07:
        savers |= {"threshold": pick(random, 0.01, 0.1), "threshold_decay": pick(random, 1.0, 0.99)}
    if random.random() < 0.08:
        savers |= {"rounds": pick(random, 2, 3, 5), "accelerate": bool(random.random() < 0.3)}
    return savers


def draw_config(seed, number, dims=(3, 10), rules=None):
    random = np.random.default_rng([seed, number])
    rule = pick(random, *(rules or sorted(RULES)))
    dynamics = {"kind": rule}
    if rule in SAMPLERS and (rule != "dgd" or random.random() < 0.3):
        dynamics["sigma"] = pick(random, 0.01, 0.1)
    if rule in ("dsgd", "all_reduce"):
        dynamics["momentum"] = pick(random, 0.0, 0.9)
    if random.random() < 0.1:
        warm_up = {"decay": "linear", "at": [0, 100, 1000], "factors": [0.1, 2.0, 1.0]}
        dynamics["step_schedule"] = pick(random, {"scale": 100}, warm_up)
    return {
        "seed": number,
        "graph": draw_graph(random),
        "objective": draw_objective(random, rule, dims),
        "dynamics": dynamics,
        "communication": draw_savers(random),
        "record": {"suboptimality": False, "distance": False},
    }


def outcome(config):
    """One of refused, blew up, stalled and progressed, with the reason for a refusal or else the figures.

    The measure is the loss, or for averaging the consensus error: its mean over the last tenth of the run against
    its start. Where a bias of order h leaves the particles' own loss high, the loss at their mean counts too.
    """
    try:
        result = execute(Request(config, accounting=False))
    except InputError as error:
        return "refused", str(error)
    columns, averaging = result.columns, config["objective"]["kind"] == "zero"
    series = [columns[name] for name in (["consensus_error"] if averaging else ["loss", "loss_at_mean"])]
    ends = [values[-10:].mean() for values in series]
    # Noise alone spreads particles by this much if nothing holds them, and heats a confined one by this much.
    noise = config["dynamics"].get("sigma", 0) ** 2 * result.summary["dim"] * (columns["time"][-1] if averaging else 1)
    saver = {key: result.config["communication"].get(key) for key in ("gain", "dual_gain")}
    figures = f"{series[0][0]:.3g} to {ends[0]:.3g}, step {result.config['dynamics']['step']}, {saver}"
    if result.summary["status"] == "diverged" or not ends[0] < BLOW_UP * max(series[0][0], noise):
        return "blew up", figures
    progressed = any(end < 0.99 * values[0] for end, values in zip(ends, series, strict=True))
    return "progressed" if progressed else "stalled", figures


def reason(message):
    """A refusal without its numbers and its rule's name."""
    message = re.sub(r"\b(" + "|".join(RULES) + r")\b", "RULE", message)
    return re.sub(r"-?\d[\d.e+-]*", "N", message)[:110]
