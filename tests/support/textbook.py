"""The update rules as their papers state them, on dense arrays. They share only the noise with the engine."""

import numpy as np
from scipy.linalg import sqrtm

from distlangevin.noise import Stream, draw


def kicks(seed, shape):
    """z(k) is the noise of step k. z(-1) is the one that Leimkuhler-Matthews starts with."""
    ids = np.arange(shape[0])
    return lambda k: draw(seed, Stream.DYNAMICS if k >= 0 else Stream.MEMORY, ids, shape[1], max(k, 0))


def laplacian(adjacency):
    return np.diag(adjacency.sum(axis=1)) - adjacency


def euler(x, grad, L, z, steps, step, sigma, **_):
    for k in range(steps):
        x = x - step * (grad(x) + L @ x) + sigma * np.sqrt(step) * z(k)
    return x


def overdamped(x, grad, L, z, steps, scheme="euler", **keys):
    noise = z if scheme == "euler" else lambda k: (z(k - 1) + z(k)) / 2
    return euler(x, grad, L, noise, steps, **keys)


def underdamped(x, grad, L, z, steps, step, sigma, friction, **_):
    p, c = np.zeros_like(x), np.exp(-friction * step)
    for k in range(steps):
        p = p - step / 2 * (grad(x) + L @ x)
        x = x + step / 2 * p
        p = c * p + np.sqrt(sigma**2 / 2 * (1 - c**2)) * z(k)
        x = x + step / 2 * p
        p = p - step / 2 * (grad(x) + L @ x)
    return x


def nonreversible(x, grad, L, z, steps, step, sigma, J, P=None, **_):
    P = np.eye(len(J)) if P is None else np.array(P)
    for k in range(steps):
        x = x - step * ((P + J) @ (grad(x) + L @ x).T).T + sigma * np.sqrt(step) * (sqrtm(P) @ z(k).T).T
    return x


def dgd(x, grad, L, z, steps, step, sigma, **_):
    W = np.eye(len(L)) - L
    for k in range(steps):
        x = W @ x - step * grad(x) + sigma * np.sqrt(step) * z(k)
    return x


def gradient_tracking(x, grad, L, z, steps, step, **_):
    W, y = np.eye(len(L)) - L, grad(x)
    for _ in range(steps):
        following = W @ x - step * y
        x, y = following, W @ y + grad(following) - grad(x)
    return x


def extra(x, grad, L, z, steps, step, **_):
    twice = 2 * np.eye(len(L)) - L
    before, x = x, x - L @ x - step * grad(x)
    for _ in range(steps - 1):
        before, x = x, twice @ x - twice / 2 @ before - step * (grad(x) - grad(before))
    return x


def nids(x, grad, L, z, steps, step, **_):
    lazy = np.eye(len(L)) - L / 2
    before, x = x, x - step * grad(x)
    for _ in range(steps - 1):
        before, x = x, lazy @ (2 * x - before - step * (grad(x) - grad(before)))
    return x


def chebyshev(x, grad, L, z, steps, **_):
    low, high = np.linalg.eigvalsh(L)[[1, -1]]
    U, r, before, w = np.eye(len(L)) - 2 * L / (low + high), (high - low) / (high + low), x, 1.0
    for k in range(steps):
        before, x = x, w * U @ x + (1 - w) * before
        w = 2 / (2 - r**2) if k == 0 else 1 / (1 - r**2 * w / 4)
    return x


TEXTBOOK = {
    **{rule.__name__: rule for rule in (overdamped, underdamped, nonreversible, dgd, gradient_tracking)},
    **{"heavy_ball": underdamped, "extra": extra, "nids": nids, "chebyshev": chebyshev},
}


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
