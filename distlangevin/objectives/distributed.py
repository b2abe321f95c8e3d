"""A data objective whose rows stay with the ranks that read them.

On root it is an objective of the usual class, with an `AtOwners` in place of its features. The few methods that read
rows carry a decorator from here, which has the owners run them. All that is built on those methods works as it is.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.objectives.objective import Objective
from distlangevin.objectives.owners import Owners
from distlangevin.objectives.pooled import Hessian, Pooled

if TYPE_CHECKING:
    from distlangevin.objectives.sharded import Sharded


class Rows(NamedTuple):
    """The rows that one rank holds, particle after particle."""

    features: Any
    targets: Floats
    firsts: Integers  # for every particle, or -1 for one of another rank
    lasts: Integers

    @classmethod
    def of(cls, owners: Owners, features: Any, targets: Floats, sizes: Integers) -> Self:
        firsts, lasts = np.full((2, len(owners.rank_of)), -1)
        firsts[owners.own], lasts[owners.own] = sizes.cumsum() - sizes, sizes.cumsum()
        return cls(features, targets, firsts, lasts)


@dataclass(frozen=True)
class AtOwners:
    """Stands for a table of features. It has no entries, so code that reads them by mistake fails at once."""

    owners: Owners
    name: str  # under which each rank holds its `Rows`
    sizes: Integers  # the rows of each particle
    columns: int
    size: int  # stored entries
    dtype: str = "float64"

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.sizes.sum()), self.columns

    def astype(self, dtype: str, copy: bool = True) -> Self:
        """The owners convert their rows when they next use them."""
        return replace(self, dtype=dtype)


def remote_features(objective: Objective) -> AtOwners | None:
    features = getattr(objective, "features", None)
    return features if isinstance(features, AtOwners) else None


def _remote(objective: Objective) -> AtOwners:
    remote = remote_features(objective)
    assert remote is not None
    return remote


def file_digests(objective: Objective) -> dict[str, tuple[Path, str]]:
    """The path and digest of each of the particles' own files, by a dotted name."""
    remote = remote_features(objective)
    return {} if remote is None else remote.owners.digests


def with_own_rows[S: Sharded](objective: S, ids: Integers, *, alone: bool = False) -> S:
    """The objective of some of this rank's particles. With `alone`, it has one particle's rows and no others."""
    remote = _remote(objective)
    held = remote.owners.held
    rows: Rows = held[remote.name]
    if rows.features.dtype != remote.dtype:
        held[remote.name] = rows = rows._replace(features=rows.features.astype(remote.dtype))
    firsts, lasts, features, targets = rows.firsts[ids], rows.lasts[ids], rows.features, rows.targets
    if (firsts < 0).any():
        raise LookupError("another rank holds the rows of these particles")
    if alone:
        span = slice(firsts[0], lasts[0])
        firsts, lasts, features, targets = firsts - span.start, lasts - span.start, features[span], targets[span]
    shards = objective.shards._replace(ids=ids, firsts=firsts, lasts=lasts, targets=targets)
    held_out = None if objective.held_out is None or alone else with_own_rows(objective.held_out, ids)
    return replace(objective, features=features, shards=shards, held_out=held_out)


def _owners_knowing(objective: Sharded) -> Owners:
    """The owners, once they have this objective. It is sent only once, as a model is compiled on each arrival."""
    remote = _remote(objective)
    if remote.owners.held.get("objective") is not objective:
        remote.owners.tell(_learn, objective)
    return remote.owners


def _learn(owners: Owners, objective: Sharded) -> None:
    owners.held["objective"] = objective


def at_owners[Method: Callable[..., Any]](method: Method) -> Method:
    """Run a method where the rows are. Its result, and its argument if it has one, have an entry for each particle."""

    @wraps(method)
    def wherever_rows_are(objective: Sharded, *arguments: Floats) -> Any:
        if remote_features(objective) is None:
            return method(objective, *arguments)
        ids = objective.shards.ids[: len(arguments[0])] if arguments else objective.shards.ids
        owners = _owners_knowing(objective)
        answers = owners.tell(_call_for_own, method.__name__, ids, arguments)
        entries = [entry for answer in answers for entry in answer]
        sorted_by_rank = np.argsort(owners.rank_of[ids], kind="stable")  # the order in which the entries arrive
        in_order = [entries[k] for k in np.argsort(sorted_by_rank)]
        return np.array(in_order) if any(isinstance(answer, np.ndarray) for answer in answers) else in_order

    return cast(Method, wherever_rows_are)


def _call_for_own(owners: Owners, name: str, ids: Integers, arguments: tuple[Floats, ...]) -> Any:
    own = owners.rank_of[ids] == owners.rank
    if not own.any():
        return []
    objective = with_own_rows(owners.held["objective"], ids[own])
    return getattr(objective, name)(*(argument[own] for argument in arguments))


def at_first_owner[S: Sharded, T](objective: S, function: Callable[[S], T]) -> T:
    """`function(objective)`. If the owners hold the rows, the function sees only those of the first particle."""
    if remote_features(objective) is None:
        return function(objective)
    return _owners_knowing(objective).each(_call_alone, function, ids=objective.shards.ids[:1])[0]


def _call_alone[T](owners: Owners, particle: int, function: Callable[[Any], T]) -> T:
    return function(with_own_rows(owners.held["objective"], np.array([particle]), alone=True))


def condensed_at_owners[S: Sharded](objective: S) -> S:
    remote = _remote(objective)
    owners, sizes = _owners_knowing(objective), remote.sizes.copy()
    for rank, own_sizes in enumerate(owners.tell(_condense, remote.name, float(sizes.mean()))):
        sizes[owners.rank_of == rank] = own_sizes
    if np.array_equal(sizes, remote.sizes):
        return objective
    features: Any = replace(remote, sizes=sizes, size=int(sizes.sum()) * remote.columns)
    return replace(objective, features=features, shards=objective.shards._replace(lasts=sizes))


def _condense(owners: Owners, name: str, mean_rows: float) -> Integers:
    if not len(owners.own):
        return owners.own
    objective: Sharded = with_own_rows(owners.held["objective"], owners.own).condensed(mean_rows)
    owners.held[name] = Rows.of(owners, objective.features, objective.shards.targets, objective.held)
    return objective.held


def pooled_at_owners[Method: Callable[..., Any]](method: Method) -> Method:
    """Make `Objective.pooled` return a function that the owners evaluate, if they hold the rows."""

    @wraps(method)
    def wherever_rows_are(objective: Sharded, particles: int) -> Any:
        return method(objective, particles) if remote_features(objective) is None else PooledAtOwners(objective)

    return cast(Method, wherever_rows_are)


class PooledAtOwners(Pooled):
    """The mean of the particles' own pooled functions."""

    TRAITS = "dim", "convex", "strictly_convex", "exact", "dense", "flat"
    WORK = "gradient_work", "hessian_work", "step_work"

    def __init__(self, objective: Sharded) -> None:
        self.objective, self.ids = objective, objective.shards.ids
        vars(self).update(at_first_owner(objective, _traits))
        work = _owners_knowing(objective).total(_call_alone, _work, ids=self.ids, size=len(self.WORK))
        vars(self).update(zip(self.WORK, work.tolist(), strict=True))

    def _mean(self, function: Callable[..., Any], *arguments: Any, size: int) -> Floats:
        owners = _owners_knowing(self.objective)
        return owners.total(_call_alone, partial(function, *arguments), ids=self.ids, size=size) / len(self.ids)

    def value(self, x: Floats) -> float:
        return float(self._mean(_of_pooled, "value", (x,), size=1))

    def gradient(self, x: Floats) -> Floats:
        return self._mean(_of_pooled, "gradient", (x,), size=self.dim)

    def hessian(self, x: Floats) -> Hessian:
        if self.dense:
            return self._mean(_of_pooled, "hessian", (x,), size=self.dim**2)
        return lambda direction: self._mean(_hessian_times, x, direction, size=self.dim)

    def gram_times(self, curvature: float, direction: Floats) -> Floats:
        """Only the pooled function of a regression has this method."""
        return self._mean(_of_pooled, "gram_times", (curvature, direction), size=self.dim)


def _traits(objective: Sharded) -> dict[str, Any]:
    function = objective.pooled(1)
    return {name: getattr(function, name) for name in PooledAtOwners.TRAITS}


def _work(objective: Sharded) -> Floats:
    function = objective.pooled(1)
    return np.array([getattr(function, name) for name in PooledAtOwners.WORK])


def _of_pooled(name: str, arguments: tuple[Any, ...], objective: Sharded) -> Any:
    return getattr(objective.pooled(1), name)(*arguments)


def _hessian_times(x: Floats, direction: Floats, objective: Sharded) -> Floats:
    times = objective.pooled(1).hessian(x)
    assert not isinstance(times, np.ndarray)
    return times(direction)
