"""Small runs that between them use every rule, every shape of graph and every saver."""

import networkx as nx
import numpy as np
from scipy import sparse

NODES, DIM = 11, 3
GRAPH = nx.connected_watts_strogatz_graph(NODES, 4, 0.4, seed=1)
_random = np.random.default_rng(5)
FEATURES, TARGETS = _random.normal(size=(5 * NODES, DIM)), _random.normal(size=5 * NODES)
START = _random.normal(size=(NODES, DIM))
SKEW = [[0, 0.5, -1], [-0.5, 0, 0.25], [1, -0.25, 0]]

RULES = {
    "euler": {"kind": "overdamped", "sigma": 0.3},
    "leimkuhler_matthews": {"kind": "overdamped", "scheme": "leimkuhler_matthews", "sigma": 0.3},
    "underdamped": {"kind": "underdamped", "sigma": 0.3, "friction": 1.5},
    "heavy_ball": {"kind": "heavy_ball", "friction": 1.5},
    "nonreversible": {
        "kind": "nonreversible",
        "sigma": 0.3,
        "J": SKEW,
        "P": [[2, 1, 0], [1, 2, 0], [0, 0, 1]],
    },
    **{kind: {"kind": kind} for kind in ("gradient_tracking", "extra", "nids", "chebyshev")},
    "dgd": {"kind": "dgd", "sigma": 0.3},
}
GRAPHS = {
    "torus": {"kind": "torus", "shape": [4, 5]},
    "star": {"kind": "star", "nodes": 9},
    "pair": {"kind": "path", "nodes": 2},
    "isolated": {"kind": "edges", "nodes": 12, "edges": [[0, 9, 0.5], [9, 3, 0.25], [4, 5, 0.1]]},
    "empty": {"kind": "empty", "nodes": 5},
    "mean_field": {"kind": "mean_field", "nodes": 13},
    "exponential": {"kind": "exponential", "nodes": 12},
    "one_peer": {"kind": "one_peer_exponential", "nodes": 12},
    "cycle": {"kind": "cycle", "graphs": [{"kind": "ring", "nodes": 9}, {"kind": "star", "nodes": 9}]},
    "matchings": {"kind": "matchings", "base": {"kind": "torus", "shape": [3, 4]}},
    "radius": {"kind": "radius", "nodes": 40, "radii": [0.7, 1.2], "values": [1.0, 3.0], "normalize": "row"},
}
SAVERS = {
    "every": {"every": 3},
    "drop": {"drop": 0.3},
    "bursts": {"drop": 0.3, "burst": 4},
    "threshold": {"threshold": 0.05},
    "float32": {"compression": "float32"},
    "top_k": {"compression": "top_k", "k": 2},
    "random_k": {"compression": "random_k"},
    "quantize": {"compression": "quantize", "bits": 3},
    "top_k_on_change": {"compression": "top_k", "threshold": 0.2, "threshold_decay": 0.95},
}


def shard_gradients(x):
    """Of the least squares problem below, with five rows to a particle."""
    rows, targets = FEATURES.reshape(NODES, 5, DIM), TARGETS.reshape(NODES, 5)
    return np.einsum("nrd,nr->nd", rows, np.einsum("nrd,nd->nr", rows, x) - targets) / 5 + 0.1 * x


def rule_case(name, **tables):
    objective = {"kind": "least_squares", "data": (FEATURES, TARGETS), "l2": 0.1}
    return {
        "seed": 7,
        "steps": 25,
        "graph": GRAPH,
        "objective": {"kind": "zero", "dim": DIM} if name == "chebyshev" else objective,
        "dynamics": {"step": 0.05, **RULES[name]},
        "init": START,
    } | tables


def graph_case(name, **tables):
    objective = {"kind": "quadratic", "dim": DIM, "heterogeneity": 1.0}
    dynamics = {"step": 0.01, "sigma": 0.3}
    return {
        "seed": 3,
        "steps": 25,
        "graph": GRAPHS[name],
        "objective": objective,
        "dynamics": dynamics,
    } | tables


def saver_case(name, **tables):
    return rule_case("gradient_tracking", communication=SAVERS[name]) | tables


ALL = {
    **{f"rule-{name}": rule_case(name) for name in RULES},
    **{f"graph-{name}": graph_case(name) for name in GRAPHS},
    **{f"saver-{name}": saver_case(name) for name in SAVERS},
    "sparse-pair": graph_case(
        "pair", objective={"kind": "logistic", "data": (sparse.csr_array(FEATURES), TARGETS > 0)}
    ),
    "tall-pair": graph_case("pair", objective={"kind": "least_squares", "data": (FEATURES, TARGETS)}),
    "compressed-nids": rule_case("nids", communication=SAVERS["quantize"]),
    "compressed-mean-field": graph_case("mean_field", communication=SAVERS["top_k_on_change"]),
    "dropped-mean-field": graph_case("mean_field", communication=SAVERS["drop"]),
    "dropped-cycle": graph_case("cycle", communication=SAVERS["bursts"]),
    "tracking-by-radius": graph_case(
        "radius",
        dynamics={"kind": "gradient_tracking", "step": 0.005},
        record={"diameter": True, "clusters": True},
    )
    | {"graph": GRAPHS["radius"] | {"normalize": "nodes", "values": [1.0, 0.5]}},
    "annealed-batches": rule_case("underdamped", record={"energy": True, "gradient_norm": True})
    | {
        "objective": {"kind": "logistic", "data": (FEATURES, TARGETS > 0), "batch": 2, "split": "dirichlet"},
        "dynamics": RULES["underdamped"] | {"step": 0.1, "step_schedule": {"scale": 9}, "sigma_schedule": {}},
    },
}
