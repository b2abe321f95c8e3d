"""Each method's step against a plain NumPy version, on a torus of 25 and of 10,000 particles.

python benchmarks/methods.py [SHARE_OF_THE_STEPS]

The problems have 10 dimensions, and 20 rows to a particle. For least squares, the NumPy versions get each shard's
Hessian ready made. Those that draw no random numbers must end where the engine does. Times are CPU time.
"""

import sys
import time
from itertools import count, islice

from harness import pin, table

# isort: split
import networkx as nx
import numpy as np
from scipy import sparse

import distlangevin

DIM, HELD, BATCH = 10, 20, 2
H, L2, L1, BETA, CHANCE, PENALTY, ROUNDS = 0.01, 0.1, 0.05, 0.9, 0.5, 0.1, 4
STEPS = {5: 30_000, 100: 150}  # by the side of the torus


class Problem:
    def __init__(self, side, kind):
        random, nodes = np.random.default_rng(0), side**2
        self.rows, self.targets = random.normal(size=(nodes, HELD, DIM)), random.choice([-1.0, 1.0], (nodes, HELD))
        self.is_logistic = kind == "logistic"
        self.hessians = self.rows.mT @ self.rows / HELD + L2 * np.eye(DIM)
        self.offsets = np.einsum("nrd,nr->nd", self.rows, self.targets) / HELD
        links = nx.to_scipy_sparse_array(nx.grid_2d_graph(side, side, periodic=True), dtype=float)
        self.W = (sparse.eye_array(nodes) + links).tocsr() / 5  # Metropolis weights, and also those of push-sum
        self.W = self.W.toarray() if nodes < 100 else self.W
        waves = (2 - 2 * np.cos(2 * np.pi * np.arange(side) / side)) / 5
        self.low, self.high = waves[1], 2 * waves.max()
        self.start, self.ids, self.random = random.normal(size=(nodes, DIM)), np.arange(nodes)[:, None], random
        data = self.rows.reshape(-1, DIM), self.targets.ravel()
        self.config = {
            "graph": {"kind": "torus", "shape": [side, side], "weights": "metropolis"},
            "objective": {"kind": kind, "data": data, "l2": L2},
            "init": self.start,
            "record": {"every": 10**9, "suboptimality": False, "distance": False, "probe": False},
        }

    def slopes(self, rows, targets, x):
        margins = np.einsum("nrd,nd->nr", rows, x)
        return -targets / (1 + np.exp(targets * margins)) if self.is_logistic else margins - targets

    def gradient(self, x):
        if self.is_logistic:
            return np.einsum("nrd,nr->nd", self.rows, self.slopes(self.rows, self.targets, x)) / HELD + L2 * x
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
        drawn = self.ids, self.random.integers(HELD, size=(len(x), BATCH))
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
        remembered[drawn], mean = slopes, mean + BATCH / HELD * change


def svrg(p, x):
    while True:
        remembered = p.slopes(p.rows, p.targets, x)
        mean = np.einsum("nrd,nr->nd", p.rows, remembered) / HELD
        for _ in range(2 * HELD // BATCH):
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


def cpu_seconds(action, steps):
    began = time.process_time()
    action(steps)
    return time.process_time() - began


def microseconds(method, problem, steps):
    """For a step of the engine, and of NumPy. The engine's set-up is left out, as NumPy's is."""
    keys = {"dynamics.kind": method.__name__, "dynamics.step": H} | METHODS[method]

    def engine(steps):
        return distlangevin.run(problem.config, set=keys | {"steps": steps}).state

    def plain(steps):
        return next(islice(method(problem, problem.start), steps - 1, None))

    ours, theirs = engine(5), plain(5)
    assert method in RANDOM or np.allclose(ours, theirs, atol=1e-4), method.__name__
    long, short = (min(cpu_seconds(engine, each) for _ in range(2)) for each in (steps + 1, 1))
    return 1e6 * (long - short) / steps, 1e7 * min(cpu_seconds(plain, steps // 10) for _ in range(2)) / steps


def measure(share=1.0):
    pin()
    return "\n\n".join(speed_ups(kind, share) for kind in ("logistic", "least_squares"))


def speed_ups(kind, share):
    rows = {method: [method.__name__] for method in METHODS}
    for side, steps in STEPS.items():
        problem = Problem(side, kind)
        for method, row in rows.items():
            ours, theirs = microseconds(method, problem, max(10, int(share * steps / 10) * 10))
            row += [f"{ours:,.1f}", f"{theirs:,.1f}", f"{theirs / ours:.1f}"]
    columns = [name for side in STEPS for name in (f"N = {side**2:,}, µs", "NumPy, µs", "speed-up")]
    return table([kind, *columns], rows.values())


if __name__ == "__main__":
    print(measure(*map(float, sys.argv[1:])))
