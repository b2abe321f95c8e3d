"""The least squares problem of `cases` on dense arrays, with mini-batches, estimators and proximal maps."""

import numpy as np
from scipy.optimize import brentq

from distlangevin.noise import Stream
from support import cases
from support.textbook_link import uniform

HELD = 5  # rows to a particle


class Objective:
    """`keys` is the table [objective]."""

    def __init__(self, keys, seed):
        self.keys, self.seed, self.step, self.gradients = keys, seed, 0, 0.0
        self.rows = cases.FEATURES.reshape(cases.NODES, HELD, cases.DIM)
        self.remembered = np.zeros_like(self.rows)

    def gradient(self, x):
        if self.keys["kind"] == "zero":
            return 0 * x
        residuals = np.einsum("nrd,nd->nr", self.rows, x) - cases.TARGETS.reshape(cases.NODES, HELD)
        return self._estimate(self.rows * residuals[..., None]) + self.keys["l2"] * x

    def _estimate(self, by_row):
        size, estimator = self.keys.get("batch"), self.keys.get("estimator")
        if size is None or (estimator == "svrg" and self.step % (1 + -(-2 * HELD // size)) == 0):
            self.gradients += 1
            self.remembered = by_row
            return by_row.mean(axis=1)
        self.gradients += size / HELD
        estimates = self.remembered.mean(axis=1)
        for i in range(cases.NODES):
            batch = [int(HELD * uniform(self.seed, Stream.BATCH, self.step, i, k)) for k in range(size)]
            estimates[i] += (by_row[i, batch] - self.remembered[i, batch]).mean(axis=0)
            if estimator == "saga":
                self.remembered[i, batch] = by_row[i, batch]
        return estimates

    def prox(self, x, scale):
        x = np.sign(x) * np.maximum(np.abs(x) - scale * self.keys.get("l1", 0.0), 0)
        match self.keys.get("constraint"):
            case {"kind": "box", "low": low, "high": high}:
                return np.clip(x, low, high)
            case {"kind": "ball", "radius": radius}:
                return x * radius / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), radius)
            case {"kind": "simplex"}:
                return np.array([_on_simplex(row) for row in x])
        return x


def _on_simplex(point):
    shift = brentq(lambda t: np.maximum(point - t, 0).sum() - 1, point.min() - 1, point.max(), xtol=1e-16)
    return np.maximum(point - shift, 0)
