"""Dealing a table's rows to particles."""

from typing import Literal

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError

Split = Literal["contiguous", "random", "by_label", "dirichlet", "shared"]
SPLIT_STREAM = 103
MOST_CLASSES = 100  # a target with more distinct values is a measurement, and is cut into deciles


def deal(split: Split, target: Floats, particles: int, concentration: float, seed: int) -> Integers:
    """The particle that gets each row. Every particle gets at least one."""
    count = len(target)
    if count < particles:
        raise InputError(
            f"objective.data has {count} rows, fewer than the graph's {particles} particles. "
            'Use a smaller graph, or objective.split = "shared".'
        )
    random = np.random.default_rng([seed, SPLIT_STREAM])
    if split == "dirichlet":
        return _dirichlet(target, particles, concentration, random)
    sizes = count // particles + (np.arange(particles) < count % particles)
    in_order = np.repeat(np.arange(particles), sizes)
    if split == "by_label":
        return in_order[np.argsort(np.argsort(target, kind="stable"))]
    return random.permutation(in_order) if split == "random" else in_order


def _dirichlet(target: Floats, particles: int, concentration: float, random: np.random.Generator) -> Integers:
    classes = np.unique(target, return_inverse=True)[1]
    if classes.max() >= MOST_CLASSES:
        classes = np.searchsorted(np.quantile(target, np.arange(1, 10) / 10), target)
    owners = np.empty(len(target), int)
    for label in np.unique(classes):
        members = np.flatnonzero(classes == label)
        shares = random.dirichlet(np.full(particles, concentration))
        owners[members] = random.choice(particles, len(members), p=shares)
    # A particle left with nothing takes a row from one that has several.
    kept = np.unique(owners, return_index=True)[1]
    empty = np.setdiff1d(np.arange(particles), owners)
    owners[random.choice(np.delete(np.arange(len(target)), kept), len(empty), replace=False)] = empty
    return owners


def even_boundaries(rows: int, particles: int) -> Integers:
    """Particle i scores the test rows from entry i up to entry i + 1."""
    return np.arange(particles + 1) * rows // particles
