"""Reading a file for each particle at its owner. Root learns only counts, names, labels and sums."""

import mmap
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.files.data_sets import read_test_rows
from distlangevin.files.particle_files import (
    DataSet,
    Heading,
    as_one_data_set,
    digest_of,
    file_of,
    is_pattern,
    merged_notes,
    read_particle_file,
    require_file,
)
from distlangevin.files.table import Table
from distlangevin.objectives.distributed import AtOwners, Rows
from distlangevin.objectives.owners import Owners, groups
from distlangevin.objectives.splits import even_boundaries
from distlangevin.objectives.standardizing import deviations, squared_distances

LEAST_MAPPED_BYTES = 1 << 16
Prepare = Callable[[Table], tuple[Any, Floats]]  # gives the features and targets as the loss sees them


class ParticleData:
    """Root's side. `table` has the data set's columns and labels, and one row of zeros.

    Its target holds each class once or, if the targets are measurements, only their mean.
    """

    def __init__(
        self, owners: Owners, pattern: Path, keys: dict[str, Any], has_classes: Callable[[Table], bool]
    ) -> None:
        self.owners, self.keys = owners, keys
        headings, digests = zip(*owners.each(_read, pattern, keys), strict=True)
        self._record_digests("data", pattern, digests)
        self.sizes = np.array([heading.rows for heading in headings])
        self.count = int(self.sizes.sum())
        data_set = as_one_data_set(headings, keys)
        owners.each(_conform, data_set)
        if has_classes(data_set.outline):
            target = np.unique(np.concatenate(owners.each(_distinct_targets)))
        else:
            target = np.array([owners.total(_target_sum, size=1) / self.count])
        notes = data_set.outline.notes
        if (unused := file_of(pattern, len(headings))).exists():
            notes += (f"The graph has {len(headings):,} particles, so {unused} and any later files are left out.",)
        self.table = replace(data_set.outline, target=target, notes=notes)

    def moments(self) -> tuple[Floats, Floats]:
        owners, columns = self.owners, self.table.features.shape[1]
        mean = owners.total(_column_sums, size=columns) / self.count
        return mean, deviations(mean, self.count, lambda point: owners.total(_squared_distances, point, size=columns))

    def training_rows(self, prepare: Prepare) -> AtOwners:
        self.owners.each(_prepare, prepare)
        return self._joined("data")

    def test_rows(self, source: Path | str, prepare: Prepare) -> tuple[AtOwners, tuple[str, ...]]:
        """Also the notes of the reading. Root reads a single file, and deals its rows out evenly."""
        if is_pattern(source):
            answers = self.owners.each(_read_test, source, self.table, self.keys, prepare)
            notes, digests = zip(*answers, strict=True)
            self._record_digests("test_data", Path(source), digests)
            return self._joined("test_data"), merged_notes(notes)
        test = read_test_rows(source, self.table, self.keys)
        (features, targets), particles = prepare(test), len(self.sizes)
        ends = even_boundaries(len(targets), particles)
        for group in groups(np.arange(particles), features.size // particles):
            spans = {particle: slice(ends[particle], ends[particle + 1]) for particle in group.tolist()}
            parts = {particle: (features[span], targets[span]) for particle, span in spans.items()}
            self.owners.each(_keep, parts, ids=group)
        return self._joined("test_data"), test.notes

    def _record_digests(self, name: str, pattern: Path, digests: tuple[str, ...]) -> None:
        for particle, digest in enumerate(digests):
            self.owners.digests[f"objective.{name}.{particle}"] = file_of(pattern, particle), digest

    def _joined(self, name: str) -> AtOwners:
        sizes, columns, entries = np.array(self.owners.each(_extent)).T
        self.owners.tell(_join, name, int(columns[0]))
        return AtOwners(self.owners, name, sizes.copy(), int(columns[0]), int(entries.sum()))


# The functions below run at the owners.


def _parts(owners: Owners) -> dict[int, Any]:
    """For each particle its table, and once that is prepared its features and targets."""
    parts: dict[int, Any] = owners.held.setdefault("parts", {})
    return parts


def _read(owners: Owners, particle: int, pattern: Path, keys: dict[str, Any]) -> tuple[Heading, str]:
    path, parts = require_file(pattern, particle, len(owners.rank_of)), _parts(owners)
    table = read_particle_file(path, keys)
    first = next(iter(parts.values()), table)
    if table.feature_names == first.feature_names:  # one list for all files, as the names may outweigh the rows
        table = replace(table, feature_names=first.feature_names)
    parts[particle] = replace(table, features=_releasable(table.features))
    return Heading.of(path, table), digest_of(path)


def _read_test(
    owners: Owners, particle: int, pattern: Path, training: Table, keys: dict[str, Any], prepare: Prepare
) -> tuple[tuple[str, ...], str]:
    path = require_file(pattern, particle, len(owners.rank_of))
    try:
        table = read_test_rows(path, training, keys)
        _store(owners, particle, *prepare(table))
    except InputError as error:
        raise error if str(path) in str(error) else InputError(f"{path}: {error}") from None
    return table.notes, digest_of(path)


def _conform(owners: Owners, particle: int, data_set: DataSet) -> None:
    table = data_set.conformed(_parts(owners)[particle])
    _parts(owners)[particle] = replace(table, features=_releasable(table.features))


def _distinct_targets(owners: Owners, particle: int) -> Floats:
    return np.asarray(np.unique(_parts(owners)[particle].target))


def _target_sum(owners: Owners, particle: int) -> float:
    return float(_parts(owners)[particle].target.sum())


def _column_sums(owners: Owners, particle: int) -> Floats:
    return np.asarray(_parts(owners)[particle].features.sum(axis=0))


def _squared_distances(owners: Owners, particle: int, point: Floats) -> Floats:
    return squared_distances(_parts(owners)[particle].features, point)


def _prepare(owners: Owners, particle: int, prepare: Prepare) -> None:
    _store(owners, particle, *prepare(_parts(owners)[particle]))


def _keep(owners: Owners, particle: int, parts: dict[int, tuple[Any, Floats]]) -> None:
    _store(owners, particle, *parts[particle])


def _store(owners: Owners, particle: int, features: Any, targets: Floats) -> None:
    _parts(owners)[particle] = _releasable(features), targets


def _releasable(features: Any) -> Any:
    """The same numbers, in memory pages of their own.

    `malloc` would keep the memory of freed parts, which doubles a rank's peak.
    """
    if not isinstance(features, np.ndarray):
        features.data, features.indices = _releasable(features.data), _releasable(features.indices)
        return features
    if features.nbytes < LEAST_MAPPED_BYTES or isinstance(features.base, mmap.mmap):
        return features
    copy = np.ndarray(features.shape, features.dtype, mmap.mmap(-1, features.nbytes, mmap.MAP_PRIVATE))
    copy[:] = features
    return copy


def _extent(owners: Owners, particle: int) -> tuple[int, int, int]:
    features, _ = _parts(owners)[particle]
    return *features.shape, features.size


def _join(owners: Owners, name: str, columns: int) -> None:
    """The kernels take a rank's rows as one table."""
    parts = owners.held.pop("parts", {})
    if not parts:
        owners.held[name] = Rows.of(owners, np.zeros((0, columns)), np.zeros(0), np.zeros(0, int))
        return
    features = [parts[particle][0] for particle in owners.own.tolist()]
    targets = [parts[particle][1] for particle in owners.own.tolist()]
    parts.clear()
    sizes = np.array([len(part) for part in targets])
    owners.held[name] = Rows.of(owners, _stacked(features), _concatenated(targets), sizes)


def _stacked(parts: list[Any]) -> Floats | csr_array:
    """This empties the list."""
    if isinstance(parts[0], np.ndarray):
        return _concatenated(parts)
    lengths, columns = np.concatenate([np.diff(part.indptr) for part in parts]), parts[0].shape[1]
    index = np.int32 if lengths.sum() < 2**31 else np.int64  # SciPy would copy the indices to match their pointers
    values, indices = [part.data for part in parts], [part.indices.astype(index, copy=False) for part in parts]
    parts.clear()
    pointers: Integers = np.append(0, lengths.cumsum()).astype(index)
    return csr_array((_concatenated(values), _concatenated(indices), pointers), (len(lengths), columns))


def _concatenated(parts: list[Any]) -> Any:
    """This empties the list as it goes, so that the rows are never in memory twice."""
    if len(parts) == 1:
        return np.ascontiguousarray(parts.pop())
    end = sum(map(len, parts))
    joined = np.empty((end, *parts[0].shape[1:]), parts[0].dtype)
    while parts:
        start = end - len(parts[-1])
        joined[start:end], end = parts.pop(), start
    return joined
