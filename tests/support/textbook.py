"""The update rules on dense arrays. They share only the keyed random numbers with the engine.

Each rule is a generator of positions. It takes the start, a `textbook_objective.Objective`, a `textbook_link.Link`,
the noise of each step and the keys of [dynamics].
"""

from itertools import count

import numpy as np
from scipy.linalg import sqrtm

from distlangevin.noise import Stream, draw, shared_uniforms
from support.textbook_link import chebyshev_weights, laplacian

__all__ = ["RULES", "all_pairs", "kicks", "laplacian", "metropolis"]


def kicks(seed, shape):
    """z(k) is the noise of step k. z(-1) is the one that Leimkuhler-Matthews starts with."""
    ids = np.arange(shape[0])
    return lambda k: draw(seed, Stream.DYNAMICS if k >= 0 else Stream.MEMORY, ids, shape[1], max(k, 0))


def overdamped(x, f, link, z, step, sigma, scheme="euler"):
    for k in count():
        noise = z(k) if scheme == "euler" else (z(k - 1) + z(k)) / 2
        yield (x := f.prox(x - step * (f.gradient(x) + link.L(x)) + sigma * np.sqrt(step) * noise, step))


def underdamped(x, f, link, z, step, friction, sigma=0.0):
    p, c = np.zeros_like(x), np.exp(-friction * step)
    for k in count():
        force = f.gradient(x) + link.L(x)
        if k > 0:  # the half kick that ends the step before
            p = p - step / 2 * force
        p = p - step / 2 * force
        x = x + step / 2 * p
        p = c * p + np.sqrt(sigma**2 / 2 * (1 - c**2)) * z(k)
        yield (x := x + step / 2 * p)


def primal_dual_langevin(x, f, link, z, step, friction, sigma, preconditioner):
    p, dual, c = np.zeros_like(x), 0.0, np.exp(-friction * step)
    for k in count():
        pull = link.L(x)
        p = p - (step if k > 0 else step / 2) * (f.gradient(x) @ preconditioner + pull + dual)
        dual = dual + link.share * 2 / 3 * np.tanh(friction * step / 2) * pull
        x = x + step / 2 * p
        p = c * p + np.sqrt(sigma**2 / 2 * (1 - c**2)) * z(k) @ sqrtm(preconditioner)
        yield (x := x + step / 2 * p)


def sghmc(x, f, link, z, step, friction, sigma):
    v = 0.0
    for k in count():
        v = v - step * (friction * v + f.gradient(x)) + sigma * np.sqrt(friction * step) * z(k)
        yield (x := link.W(x) + step * v)


def nonreversible(x, f, link, z, step, sigma, J, P):
    for k in count():
        force = f.gradient(x) + link.L(x)
        yield (x := x - step * force @ np.add(P, J).T + sigma * np.sqrt(step) * z(k) @ sqrtm(P).T)


def dgd(x, f, link, z, step, sigma):
    for k in count():
        yield (x := f.prox(link.W(x) - step * f.gradient(x) + sigma * np.sqrt(step) * z(k), step))


def dsgd(x, f, link, z, step, momentum):
    v = 0.0
    while True:
        v = momentum * v + f.gradient(x)
        yield (x := link.W(x - step * v))


def all_reduce(x, f, link, z, step, momentum):
    v = 0.0
    while True:
        v = momentum * v + f.gradient(x)
        yield (x := link.average(x - step * v))


def gradient_tracking(x, f, link, z, step, sigma=0.0):
    y, g = np.zeros_like(x), 0.0
    for k in count():
        (mixed_x, mixed_y), before, g = link.mix((x, "graph"), (y, "graph")), g, f.gradient(x)
        y = mixed_y + g - before
        yield (x := mixed_x - step * y + sigma * np.sqrt(step) * z(k))


def extra(x, f, link, z, step, sigma=0.0):
    """PG-EXTRA. Without savers, the bracket is (I + W) x - (I + W)/2 x- with x- taken out."""
    half, before, g, pull = x, x, 0.0, 0.0
    for k in count():
        old_g, old_pull, g, pull = g, pull, f.gradient(x), link.L(x)
        half = half + (x - pull - before + (1 - link.share / 2) * old_pull) - step * (g - old_g)
        half = half + sigma * np.sqrt(step) * (z(k) - z(k - 1) if k > 0 else z(k))
        before, x = x, f.prox(half, step)
        yield x


def nids(x, f, link, z, step):
    """Without savers, the new `half` is (I + W)/2 times the bracket, as in the paper."""
    half, before, g, pull = x, x, 0.0, 0.0
    for k in count():
        old_g, g = g, f.gradient(x)
        bracket = half + x - before - step * (g - old_g) + (1 - link.share) * pull
        pull = link.L(bracket) / 2 * (k > 0)
        half = bracket - pull
        before, x = x, f.prox(half, step)
        yield x


def proxskip(x, f, link, z, step, probability, lambda_max):
    c = 0.0
    for k in count():
        v = mixed = x - step * (f.gradient(x) - c)
        if shared_uniforms(link.seed, np.array(k), 0) < probability:
            mixed = v - link.L(v) / lambda_max
            c = c + probability * link.share / step * (mixed - v)
        yield (x := f.prox(mixed, step))


def admm(x, f, link, z, step, penalty):
    a, scale = 0.0, 1 / (2 * penalty * link.graph.degrees() + 1 / step)
    for k in count():
        pull = penalty * link.unit_laplacian(x)
        if k > 0:  # the dual update of the step before
            a = a + link.share * pull
        yield (x := f.prox(x - scale * (f.gradient(x) + a + pull), scale))


def chebyshev(x, f, link, z, step, lambda2, lambda_max):
    before = x
    for w in chebyshev_weights(lambda2, lambda_max):
        before, x = x, w * (x - 2 * link.L(x) / (lambda2 + lambda_max)) + (1 - w) * before
        yield x


def opapc(x, f, link, z, step, lambda2, lambda_max, convexity):
    m, root = convexity, np.sqrt(lambda_max / lambda2)
    q = ((root - 1) / (root + 1)) ** int(root)
    tau = min(1, (1 + q) / (2 * (1 - q) * np.sqrt(1 / (step * m))))
    eta = step / (4 * tau)
    theta, anchor, y = (1 + q**2) / (eta * (1 + q) ** 2), x, 0.0
    while True:
        u = tau * x + (1 - tau) * anchor
        G = f.gradient(u) - m * u
        predictor = (x - eta * (G + y)) / (1 + eta * m)
        gossip = chebyshev(predictor, f, link, z, step, lambda2, lambda_max)
        y = y + link.share * theta * (predictor - [next(gossip) for _ in range(int(root))][-1])
        before, x = x, (x - eta * (G + y)) / (1 + eta * m)
        anchor = u + 2 * tau * (x - before) / (2 - tau)
        yield x


def push(link, w, *values):
    """C times w and some values. Where links fail, each particle keeps back the share that weighs 1/4."""
    kept = 1 / np.maximum(4 * w, 1) if "drop" in link.saver else 0.0
    pushed = link.mix(*[((1 - kept) * value, "push") for value in (w, *values)])
    return [kept * value + each for value, each in zip((w, *values), pushed, strict=True)]


def push_sum(x, f, link, z, step):
    u, w = x, np.ones((len(x), 1))
    while True:
        w, u = push(link, w, u - step * f.gradient(x))
        yield (x := u / w)


def push_diging(x, f, link, z, step):
    u, w, pushed, g = x, np.ones((len(x), 1)), 0.0, 0.0
    while True:
        before, g = g, f.gradient(x)
        y = pushed + g - before
        w, u, pushed = push(link, w, u - step * y, y)
        yield (x := u / w)


def push_pull(x, f, link, z, step):
    pushed, g = 0.0, 0.0
    while True:
        before, g = g, f.gradient(x)
        y = pushed + g - before
        x, pushed = link.mix((x - step * y, "graph"), (y, "push"))
        yield x


RULES = {
    rule.__name__: rule
    for rule in (
        *(overdamped, underdamped, primal_dual_langevin, sghmc, nonreversible),
        *(dgd, dsgd, all_reduce, gradient_tracking, extra, nids),
        *(proxskip, admm, chebyshev, opapc, push_sum, push_diging, push_pull),
    )
} | {"heavy_ball": underdamped}


def metropolis(graph):
    """The dense weighted adjacency of a networkx graph on 0..N-1."""
    adjacency = np.zeros((len(graph), len(graph)))
    for i, j in graph.edges:
        adjacency[i, j] = adjacency[j, i] = 1 / (1 + max(graph.degree[i], graph.degree[j]))
    return adjacency


def all_pairs(x, radii, values, normalize):
    """The adjacency of a radius graph, by its definition."""
    distances = np.sqrt(((x[:, None] - x) ** 2).sum(axis=2))
    adjacency = np.append(values, 0.0)[np.searchsorted(radii, distances)]
    np.fill_diagonal(adjacency, 0.0)
    if normalize == "row":
        return adjacency / (values[0] + adjacency.sum(axis=1, keepdims=True))
    return adjacency / len(x) if normalize == "nodes" else adjacency
