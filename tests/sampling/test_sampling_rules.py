"""The samplers for unequal shards, against their equations on dense arrays."""

import numpy as np
import pytest
from scipy.linalg import sqrtm
from support import cases, textbook

import distlangevin

H, SIGMA, FRICTION, STEPS = 0.05, 0.3, 1.5, 25
P = np.array([[2.0, 1, 0], [1, 2, 0], [0, 0, 1]])
L = textbook.laplacian(textbook.metropolis(cases.GRAPH))
W, grad, z = np.eye(cases.NODES) - L, cases.shard_gradients, textbook.kicks(7, cases.START.shape)


def sghmc(x):
    v = 0 * x
    for k in range(STEPS):
        v = v - H * (FRICTION * v + grad(x)) + SIGMA * np.sqrt(FRICTION * H) * z(k)
        x = W @ x + H * v
    return x


def extra(x):
    twice, kick = np.eye(cases.NODES) + W, SIGMA * np.sqrt(H)
    before, x = x, W @ x - H * grad(x) + kick * z(0)
    for k in range(1, STEPS):
        before, x = x, twice @ x - twice / 2 @ before - H * (grad(x) - grad(before)) + kick * (z(k) - z(k - 1))
    return x


def gradient_tracking(x):
    y = grad(x)
    for k in range(STEPS):
        following = W @ x - H * y + SIGMA * np.sqrt(H) * z(k)
        x, y = following, W @ y + grad(following) - grad(x)
    return x


def primal_dual_langevin(x):
    p, dual, c = 0 * x, 0 * x, np.exp(-FRICTION * H)
    for k in range(STEPS):
        p = p - H / 2 * (grad(x) @ P + L @ x + dual)
        dual = dual + 2 / 3 * np.tanh(FRICTION * H / 2) * L @ x
        x = x + H / 2 * p
        p = c * p + np.sqrt(SIGMA**2 / 2 * (1 - c**2)) * z(k) @ sqrtm(P)
        x = x + H / 2 * p
        p = p - H / 2 * (grad(x) @ P + L @ x + dual)
    return x


@pytest.mark.parametrize(
    ("equations", "keys"),
    [
        (sghmc, {"friction": FRICTION}),
        (extra, {}),
        (gradient_tracking, {}),
        (primal_dual_langevin, {"friction": FRICTION, "preconditioner": P}),
    ],
)
def test_sampler_follows_its_equations(equations, keys):
    dynamics = {"kind": equations.__name__, "step": H, "sigma": SIGMA} | keys
    result = distlangevin.run(cases.rule_case("dgd", dynamics=dynamics))
    np.testing.assert_allclose(result.state, equations(cases.START), rtol=0, atol=1e-12)
