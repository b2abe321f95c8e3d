"""Dense textbook versions of what designs are judged by."""

import networkx as nx
import numpy as np

from distlangevin.design.goals import DesignSection, design
from distlangevin.files.graphs import graph_from_object

EIGHT_NODES = "0-1 1-2 2-3 0-4 1-7 1-3 4-5 4-6 2-6 3-7 5-6 6-7 1-6"


def static(network):
    return graph_from_object(nx.to_scipy_sparse_array(network, sorted(network)))


def parsed(text):
    return static(nx.Graph(pair.split("-") for pair in text.split()))


def designed(graph, owners=None, dim=1, **keys):
    return design(graph, DesignSection(**keys), owners, 8 * dim)


def laplacian(weights):
    return np.diag(weights.sum(axis=1)) - weights


def lambda2(weights):
    return np.linalg.eigvalsh(laplacian(weights))[1]


def slem(graph):
    mixing = np.eye(graph.nodes) - laplacian(graph.adjacency.toarray())
    return abs(np.linalg.eigvalsh(mixing - 1 / graph.nodes)).max()


def incidence(weights):
    tails, heads = np.nonzero(np.triu(weights, 1))
    return np.eye(len(weights))[:, tails] - np.eye(len(weights))[:, heads]


def sdp_slem(graph, signed=False, solver="CLARABEL"):
    import cvxpy as cp

    ends, identity = incidence(graph.adjacency.toarray()), np.eye(graph.nodes)
    weights, limit = cp.Variable(ends.shape[1], nonneg=not signed), cp.Variable()
    mixing = identity - ends @ cp.diag(weights) @ ends.T - 1 / graph.nodes
    rules = [mixing << limit * identity, mixing >> -limit * identity]
    loads = [] if signed else [abs(ends) @ weights <= 1]
    return cp.Problem(cp.Minimize(limit), rules + loads).solve(solver=solver)


def sdp_lambda2(fixed, parts, costs, budget, cap):
    """The largest lambda2 of fixed + sum x_k parts_k, for 0 <= x <= cap and costs . x <= budget."""
    import cvxpy as cp

    x, gap = cp.Variable(len(parts), nonneg=True), cp.Variable()
    total = fixed + sum(x[k] * part for k, part in enumerate(parts))
    centring = np.eye(len(fixed)) - 1 / len(fixed)
    rules = [total + 1 / len(fixed) >> gap * centring, costs @ x <= budget, x <= cap]
    return cp.Problem(cp.Maximize(gap), rules).solve(solver="CLARABEL")


def edge_laplacians(weights):
    return [np.outer(column, column) for column in incidence(weights).T]


def sent(graph, owners):
    """The messages and the states that a step sends."""
    arcs = [(i, j) for i, j in zip(*graph.adjacency.nonzero(), strict=True) if owners[i] != owners[j]]
    return len({(owners[i], owners[j]) for i, j in arcs}), len({(i, owners[j]) for i, j in arcs})


def rounds_to_agree(graph, chebyshev=False):
    """Rounds of averaging until the mean consensus error of 20 Gaussian starts is 1e-12."""
    matrix = laplacian(graph.adjacency.toarray())
    low, high = np.linalg.eigvalsh(matrix)[[1, -1]]
    step = np.eye(graph.nodes) - (2 / (low + high) if chebyshev else 1) * matrix
    squared = ((high - low) / (high + low)) ** 2
    x = before = np.random.default_rng(0).standard_normal((graph.nodes, 20))
    rounds, w = 0, 1.0
    while x.var(axis=0).mean() > 1e-12:
        x, before = w * (step @ x) + (1 - w) * before, x
        rounds += 1
        if chebyshev:
            w = 2 / (2 - squared) if rounds == 1 else 1 / (1 - squared * w / 4)
    return rounds
