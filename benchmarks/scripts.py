"""Each method as a plain NumPy script: a generator of the states, step after step."""

from itertools import count

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

H, L2, L1, BETA, CHANCE, PENALTY, ROUNDS, BATCH = 0.01, 0.1, 0.05, 0.9, 0.5, 0.1, 4, 2


class Problem:
    """Random rows on a graph of degree 4, where Metropolis weights and those of push-sum are all 1/5."""

    def __init__(self, graph, kind, dim, held):
        random, nodes = np.random.default_rng(0), len(graph)
        self.rows, self.targets = random.normal(size=(nodes, held, dim)), random.choice([-1.0, 1.0], (nodes, held))
        self.is_logistic, self.held = kind == "logistic", held
        self.hessians = self.rows.mT @ self.rows / held + L2 * np.eye(dim)
        self.offsets = np.einsum("nrd,nr->nd", self.rows, self.targets) / held
        self.links = nx.to_scipy_sparse_array(graph, sorted(graph), dtype=float)
        W = (sparse.eye_array(nodes) + self.links).tocsr() / 5
        self.W = W.toarray() if nodes < 100 else W
        second, last = (eigsh(W, k, which=end, return_eigenvectors=False).min() for k, end in ((2, "LA"), (1, "SA")))
        self.low, self.high = 1 - second, 1 - last
        self.start, self.ids, self.random = random.normal(size=(nodes, dim)), np.arange(nodes)[:, None], random
        self.data = self.rows.reshape(-1, dim), self.targets.ravel()

    def slopes(self, rows, targets, x):
        margins = np.einsum("nrd,nd->nr", rows, x)
        return -targets / (1 + np.exp(targets * margins)) if self.is_logistic else margins - targets

    def gradient(self, x):
        if self.is_logistic:
            return np.einsum("nrd,nr->nd", self.rows, self.slopes(self.rows, self.targets, x)) / self.held + L2 * x
        return np.einsum("nab,nb->na", self.hessians, x) - self.offsets

    def chebyshev(self, x, rounds):
        ratio, pull, w = (self.high - self.low) / (self.high + self.low), 2 / (self.low + self.high), 2.0
        before, x = x, x - pull * (x - self.W @ x)
        for _ in range(rounds - 1):
            w = 1 / (1 - ratio**2 * w / 4)
            before, x = x, w * (x - pull * (x - self.W @ x)) + (1 - w) * before
        return x

    def batch(self, x, remembered):
        """Some rows, their slopes, and the estimate of how far the gradient is from the remembered one."""
        drawn = self.ids, self.random.integers(self.held, size=(len(x), BATCH))
        rows = self.rows[drawn]
        slopes = self.slopes(rows, self.targets[drawn], x)
        return drawn, slopes, np.einsum("nrd,nr->nd", rows, slopes - remembered[drawn]) / BATCH


def dsgd(p, x, mix=None):
    v = 0.0
    while True:
        v = BETA * v + p.gradient(x)
        yield (x := p.W @ (x - H * v) if mix is None else mix(x - H * v))


def all_reduce(p, x):
    return dsgd(p, x, lambda v: np.broadcast_to(v.mean(axis=0), v.shape))


def accelerated(p, x):
    return dsgd(p, x, lambda v: p.chebyshev(v, ROUNDS))


def lasso(p, x):
    c = 0.0
    for k in count():
        v = x - H * p.gradient(x) - c
        pull = (v - p.W @ v) / 2 if k else 0.0
        c, v = c + pull, v - pull
        yield (x := v - np.clip(v, -H * L1, H * L1))


def proxskip(p, x):
    c = 0.0
    while True:
        x = x - H * (p.gradient(x) - c)
        if p.random.random() < CHANCE:
            pull = (x - p.W @ x) / p.high
            x, c = x - pull, c - CHANCE / H * pull
        yield x


def admm(p, x):
    a, pull = 0.0, 5 * PENALTY * (x - p.W @ x)
    while True:
        x = x - (p.gradient(x) + a + pull) / (8 * PENALTY + 1 / H)
        pull = 5 * PENALTY * (x - p.W @ x)
        a = a + pull
        yield x


def opapc(p, x):
    root = np.sqrt(p.high / p.low)
    q = ((root - 1) / (root + 1)) ** int(root)
    tau = min(1, (1 + q) / (2 * (1 - q)) * np.sqrt(L2 * H))
    eta, f, y = H / (4 * tau), x, 0.0
    theta = (1 + q**2) / (eta * (1 + q) ** 2)
    while True:
        u = tau * x + (1 - tau) * f
        force = p.gradient(u) - L2 * u
        predictor = (x - eta * (force + y)) / (1 + eta * L2)
        y = y + theta * (predictor - p.chebyshev(predictor, int(root)))
        before, x = x, (x - eta * (force + y)) / (1 + eta * L2)
        f = u + 2 * tau / (2 - tau) * (x - before)
        yield x


def push_sum(p, x):
    u, w = x, np.ones((len(x), 1))
    while True:
        u, w = p.W @ (u - H * p.gradient(x)), p.W @ w
        yield (x := u / w)


def push_diging(p, x):
    u, w = x, np.ones((len(x), 1))
    y = g = p.gradient(x)
    while True:
        u, w = p.W @ (u - H * y), p.W @ w
        yield (x := u / w)
        before, g = g, p.gradient(x)
        y = p.W @ y + g - before


def push_pull(p, x):
    y = g = p.gradient(x)
    while True:
        yield (x := p.W @ (x - H * y))
        before, g = g, p.gradient(x)
        y = p.W @ y + g - before


def saga(p, x):
    remembered, mean = np.zeros_like(p.targets), 0.0
    while True:
        drawn, slopes, change = p.batch(x, remembered)
        yield (x := p.W @ x - H * (mean + change + L2 * x))
        remembered[drawn], mean = slopes, mean + BATCH / p.held * change


def svrg(p, x):
    while True:
        remembered = p.slopes(p.rows, p.targets, x)
        mean = np.einsum("nrd,nr->nd", p.rows, remembered) / p.held
        for _ in range(2 * p.held // BATCH):
            yield (x := p.W @ x - H * (mean + p.batch(x, remembered)[2] + L2 * x))


MOMENTUM, BATCHES = {"dynamics.momentum": BETA}, {"dynamics.kind": "dgd", "objective.batch": BATCH}
GOSSIP = {"dynamics.kind": "dsgd", "communication.rounds": ROUNDS, "communication.accelerate": True}
METHODS = {
    dsgd: MOMENTUM,
    all_reduce: MOMENTUM,
    accelerated: MOMENTUM | GOSSIP,
    lasso: {"dynamics.kind": "nids", "objective.l1": L1},
    proxskip: {"dynamics.probability": CHANCE},
    admm: {"dynamics.penalty": PENALTY},
    opapc: {"dynamics.convexity": L2},
    push_sum: {},
    push_diging: {},
    push_pull: {},
    saga: BATCHES | {"objective.estimator": "saga"},
    svrg: BATCHES | {"objective.estimator": "svrg"},
}
RANDOM = proxskip, saga, svrg
