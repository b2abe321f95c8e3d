"""A file for each particle, such as shards/{id}.npz, and what makes those files one data set."""

import hashlib
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse

from distlangevin.errors import InputError
from distlangevin.files.columns import choose_columns
from distlangevin.files.data_sets import abridged
from distlangevin.files.opening import refuse_huge
from distlangevin.files.table import Table, column_names, places_among
from distlangevin.files.tables import read_table

PATTERN_KEYS = "objective.data", "objective.test_data"
PLACEHOLDER = re.compile(r"\{id(:0\d+d?)?\}")


def is_pattern(source: Any) -> bool:
    return isinstance(source, Path | str) and PLACEHOLDER.search(str(source)) is not None


def file_of(pattern: Path, particle: int) -> Path:
    return Path(PLACEHOLDER.sub(lambda found: found[0].format(id=particle), str(pattern)))


def visible_files(pattern: Path) -> Iterator[Path]:
    """Those of the particles 0, 1 and so on, for as long as this host has them."""
    return itertools.takewhile(Path.is_file, (file_of(pattern, particle) for particle in itertools.count()))


def require_file(pattern: Path, particle: int, particles: int) -> Path:
    path = file_of(pattern, particle)
    if not path.is_file():
        raise InputError(
            f"{path}, the file of particle {particle}, is missing. The graph has {particles:,} particles, so "
            f"{{id}} runs from 0 to {particles - 1}. Each file must be on the host of the rank that owns its particle."
        )
    return path


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def read_particle_file(path: Path, keys: dict[str, Any]) -> Table:
    """The columns of a LIBSVM file are named and chosen later, since that takes the indices of all files."""
    table = read_table(path, all_indices=True, **keys)
    for values in table.features, table.target:
        refuse_huge(path, values)
    return table if table.indices is None else replace(table, feature_names=[])


class Heading(NamedTuple):
    """What the owner of a file tells root of it."""

    path: Path
    rows: int
    sparse: bool
    has_classes: bool
    empty: Table  # the file's table without its rows

    @classmethod
    def of(cls, path: Path, table: Table) -> Heading:
        empty = replace(table, features=np.zeros((0, 0)), target=np.zeros(0))
        return cls(path, len(table.target), issparse(table.features), table.has_classes, empty)


@dataclass(frozen=True)
class DataSet:
    """The columns and the coding of labels that all files share."""

    outline: Table  # of one row of zeros
    chosen: list[int] | None  # the columns that `objective.features` picks from LIBSVM files

    def conformed(self, table: Table) -> Table:
        """A file's table with these columns and labels."""
        features: Any = table.features
        outline, target = self.outline, table.target
        if outline.indices is not None and table.indices is not None:
            columns = features.indices + (table.indices.start - outline.indices.start)
            features = csr_array((features.data, columns, features.indptr), (len(target), len(outline.indices)))
            if self.chosen is not None:
                features = features[:, self.chosen].sorted_indices()
        elif issparse(outline.features):
            features = csr_array(features)
        if outline.labels is not None and table.labels is not None:
            target = places_among(outline.labels, table.labels)[target.astype(int)]
        return replace(outline, features=features, target=target)


def as_one_data_set(headings: Sequence[Heading], keys: dict[str, Any]) -> DataSet:
    """Refuses the first file that differs from most of them."""
    tables = [heading.empty for heading in headings]
    _require_same(headings, ["LIBSVM rows" if table.indices else "no LIBSVM rows" for table in tables])
    _require_same(headings, ["a target of text" if table.labels else "a target of numbers" for table in tables])
    example = next((table for table in tables if table.has_names), tables[0])
    names, indices, chosen = example.feature_names, None, None
    if ranges := [table.indices for table in tables if table.indices]:
        indices = range(min(each.start for each in ranges), max(each.stop for each in ranges))
        names = column_names("objective.data", len(indices), "feature", indices.start)
        if keys["features"] is not None:
            _, chosen = choose_columns("objective.data", [*names, example.target_name], None, keys["features"])
            names = [names[column] for column in chosen]
    else:
        _require_same_columns(headings)
    shape = 1, len(names)
    outline = replace(
        example,
        features=csr_array(shape) if any(heading.sparse for heading in headings) else np.zeros(shape),
        target=np.zeros(1),
        feature_names=names,
        labels=example.labels and tuple(sorted({label for table in tables for label in table.labels or ()})),
        notes=merged_notes([table.notes for table in tables]),
        indices=indices,
        float_target=not all(heading.has_classes for heading in headings),
    )
    return DataSet(outline, chosen)


def merged_notes(notes_by_file: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """One note for all those that differ only in their numbers, as the names of the files do."""
    alike: dict[str, list[str]] = {}
    for note in itertools.chain(*notes_by_file):
        alike.setdefault(re.sub(r"\d+", "", note), []).append(note)
    return tuple(
        f"{first} Likewise in {len(rest):,} more file(s)." if rest else first for first, *rest in alike.values()
    )


def _require_same_columns(headings: Sequence[Heading]) -> None:
    tables = [heading.empty for heading in headings]
    _require_same(headings, [f"{len(table.feature_names):,} features" for table in tables])
    shapes = [table.image_shape for table in tables]
    _require_same(headings, [f"images of shape {shape}" if shape else "flat rows" for shape in shapes])
    named = [heading for heading in headings if heading.empty.has_names]
    if not named:
        return
    _require_same(named, [f"the target {heading.empty.target_name!r}" for heading in named])
    lists = [tuple(heading.empty.feature_names) for heading in named]
    if (pair := _odd_and_usual(lists)) is not None:
        odd, usual = pair
        column = next(k for k, name in enumerate(lists[odd]) if name != lists[usual][k])
        raise InputError(
            f"{named[odd].path} has the feature {lists[odd][column]!r} where {named[usual].path} has "
            f"{lists[usual][column]!r}. Give every file the columns {abridged(list(lists[usual]))}, in that order, or "
            "choose them by name with objective.features."
        )


def _require_same(headings: Sequence[Heading], traits: Sequence[str]) -> None:
    if (pair := _odd_and_usual(traits)) is not None:
        odd, usual = pair
        raise InputError(
            f"{headings[odd].path} has {traits[odd]}, but {headings[usual].path} has {traits[usual]}. "
            "The particles' files are one data set, so they must be laid out alike."
        )


def _odd_and_usual(traits: Sequence[Any]) -> tuple[int, int] | None:
    """The places of the first trait that is not the commonest, and of the first that is."""
    commonest = Counter(traits).most_common(1)[0][0]
    odd = next((place for place, trait in enumerate(traits) if trait != commonest), None)
    return None if odd is None else (odd, traits.index(commonest))
