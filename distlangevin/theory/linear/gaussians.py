"""Distances between Gaussian laws, for many independent blocks at once."""

from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats

SINGULAR = 1e-13  # a variance this small, as a share of the target's or the largest, is 0


class Distances(NamedTuple):
    w2: float
    kl: float
    log1p_chi_squared: float  # chi-squared itself overflows in many dimensions


def distances_between(offset: Floats, covariance: Floats, variances: Floats, counts: Floats) -> Distances:
    """From N(offset, covariance) to N(0, diag(variances)), where block b occurs counts[b] times."""
    deviations = np.sqrt(variances)
    scales = deviations[:, :, None] * deviations[:, None, :]
    overlap = np.sqrt(np.linalg.eigvalsh(covariance * scales).clip(0)).sum(axis=1)
    transport = (offset**2 + variances).sum(axis=1) + np.trace(covariance, axis1=1, axis2=2) - 2 * overlap
    w2 = float(np.sqrt(max(counts @ transport, 0)))
    ratios, basis = np.linalg.eigh(covariance / scales)
    if (ratios[:, 0] <= SINGULAR * np.maximum(ratios[:, -1], 1e-100)).any():
        return Distances(w2, np.inf, np.inf)
    squares = np.einsum("bij,bi->bj", basis, offset / deviations) ** 2
    kl = float(counts @ (ratios - 1 - np.log(ratios) + squares).sum(axis=1) / 2)
    if ratios.max() >= 2:
        return Distances(w2, kl, np.inf)
    logs = squares / (2 - ratios) - np.log1p(-((1 - ratios) ** 2)) / 2
    return Distances(w2, kl, float(counts @ logs.sum(axis=1)))
