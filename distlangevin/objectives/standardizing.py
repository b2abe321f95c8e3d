"""The mean and standard deviation of each feature, from sums that can be taken over parts of a table."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from distlangevin.arrays import Floats


def moments(features: Any) -> tuple[Floats, Floats]:
    mean = np.asarray(features.mean(axis=0))
    return mean, deviations(mean, features.shape[0], lambda point: squared_distances(features, point))


def deviations(mean: Floats, count: int, squared_distances_from: Callable[[Floats], Floats]) -> Floats:
    """A constant column's is taken as 1."""
    deviation = np.sqrt(squared_distances_from(mean) / count)
    return np.where(deviation > 1e-13 * np.abs(mean), deviation, 1.0)


def squared_distances(features: Any, point: Floats) -> Floats:
    """Of each column's entries from that coordinate of the point, summed."""
    if not issparse(features):
        differences = features - point
        return np.asarray(np.square(differences, out=differences).sum(axis=0))
    count, columns = features.shape
    stored = np.bincount(features.indices, (features.data - point[features.indices]) ** 2, columns)
    return np.asarray(stored + (count - np.bincount(features.indices, minlength=columns)) * point**2)
