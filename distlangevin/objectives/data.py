"""From a table, as the user names it, to an objective whose rows are dealt to the particles."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, PrivateAttr, ValidationInfo, model_validator
from scipy import sparse

from distlangevin.arrays import Floats
from distlangevin.files.data_sets import READING_KEYS, abridged, read_data_set, refuse_unknown_labels
from distlangevin.files.particle_files import is_pattern
from distlangevin.files.table import Table
from distlangevin.objectives.distributed import condensed_at_owners
from distlangevin.objectives.objective import Objective
from distlangevin.objectives.owners import Owners
from distlangevin.objectives.particle_data import ParticleData
from distlangevin.objectives.section import ObjectiveSection
from distlangevin.objectives.sharded import Sharded
from distlangevin.objectives.shards import Shards
from distlangevin.objectives.splits import Split, deal
from distlangevin.objectives.standardizing import moments
from distlangevin.section import beside_config, key


def _locate(source: Any, info: ValidationInfo) -> Any:
    is_file = isinstance(source, Path | str) and not str(source).startswith("sklearn:")
    return beside_config(Path(source), info) if is_file else source


Source = Annotated[Any, AfterValidator(_locate)]


class DataSection(ObjectiveSection):
    data: Source = key(
        "A LIBSVM, CSV, .npz or IDX file, or `sklearn:NAME`. With `{id}` in its name, a file for each particle. "
        "From Python, also (X, y) or a DataFrame."
    )
    test_data: Source = key("Held-out rows, laid out like `data`, on which the mean particle is scored.", None)
    target: str | int | None = key("A column's name or index; the last if not given.", None)
    features: list[str | int] | None = key("Columns' names or indices; all others if not given.", None)
    skip_rows: int = key("Lines of preamble to skip.", 0, ge=0)
    header: bool | None = key("Whether the first row names the columns, where that is ambiguous.", None)
    separator: str | None = key("Between columns, where that is ambiguous.", None)
    decimal: str | None = key("The decimal mark, where that is ambiguous.", None)
    l2: float = key("Adds (l2/2)|x|^2, sparing the intercept.", 0.0, ge=0)
    l2_intercept: bool = key("Let `l2` act on the intercept too, as the prior of [posterior] does.", False)
    standardize: bool = key("Give each feature mean 0 and variance 1. Sparse data stays sparse.", False)
    split: Split = key("How rows are dealt to particles. `shared` gives every row to all.", "contiguous")
    concentration: float = key("Of the `dirichlet` split: smaller is more uneven.", 0.5, gt=0)
    batch: int | None = key("Rows that a particle draws at each step, with replacement; all if not given.", None, ge=1)
    reduction: Literal["mean", "sum"] = key(
        "`mean`: mean_i f_i is the mean loss plus the penalty. `sum`: sum_i f_i is the summed loss plus it.", "mean"
    )

    _owners: Owners | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _files_go_together(self) -> Self:
        if not self.has_particle_files:
            if is_pattern(self.test_data):
                raise ValueError("test_data can have a file for each particle only if data has")
        elif self.split != "contiguous":
            raise ValueError("with {id} in data, each particle has the rows of its own file, so remove split")
        elif not isinstance(self.test_data, Path | str | None):
            raise ValueError("with {id} in data, test_data must be a file too, or a file for each particle")
        return self

    @property
    def has_particle_files(self) -> bool:
        return is_pattern(self.data)

    def read_by(self, owners: Owners | None) -> Self:
        section = self.model_copy()
        section._owners = owners
        return section

    def penalty_share(self, particles: int) -> float:
        return 1 / particles if self.reduction == "sum" else 1.0

    def has_classes(self, training: Table) -> bool:
        """Whether the targets are labels, and not measurements."""
        return True

    @abstractmethod
    def _targets(self, table: Table, training: Table) -> Floats: ...

    @abstractmethod
    def _objective(self, table: Table, seed: int, **rows: Any) -> Sharded:
        """`rows` holds the fields of `Sharded`. The penalty in its shards is filled in afterwards."""

    def smooth_part(self, particles: int, seed: int) -> Objective:
        keys = self.model_dump(include=READING_KEYS)
        if self.has_particle_files:
            return self._from_particle_files(particles, seed, keys)
        return self._dealt(particles, seed, keys)

    def _dealt(self, particles: int, seed: int, keys: dict[str, Any]) -> Sharded:
        table, test = read_data_set(self.data, self.test_data, **keys)
        count = len(table.target)
        shift, scale = moments(table.features) if self.standardize else (None, None)
        features, centre = self._design(table.features, shift, scale)
        targets = self._targets(table, table)
        if self.split == "shared":
            firsts, lasts = np.zeros(particles, int), np.full(particles, count)
        else:
            owners = deal(self.split, table.target, particles, self.concentration, seed)
            order = np.lexsort((_row_lengths(features), owners))
            features, targets, sizes = features[order], targets[order], np.bincount(owners)
            firsts, lasts = np.cumsum(sizes) - sizes, np.cumsum(sizes)
        shards = Shards(
            np.arange(particles), firsts, lasts, targets, centre, np.zeros(0), self._weight(particles, count)
        )
        notes = *table.notes, *(test.notes if test else ()), _describe(table, count)
        objective = self._penalised(table, seed, features, shards, notes)
        objective = objective.condensed(float(objective.held.mean()))
        if test is None:
            return objective
        rows, _ = self._design(test.features, shift, scale)
        return objective.with_test_rows(rows, self._targets(test, table))

    def _from_particle_files(self, particles: int, seed: int, keys: dict[str, Any]) -> Sharded:
        owners = self._owners
        if owners is None:
            owners = Owners()
            owners.place(np.zeros(particles, int))
        data = ParticleData(owners, self.data, keys, self.has_classes)
        table = data.table
        shift, scale = data.moments() if self.standardize else (None, None)
        _, centre = self._design(table.features, shift, scale)
        prepare = partial(self._prepared, table, shift, scale)
        features: Any = data.training_rows(prepare)
        test, test_notes = (None, ()) if self.test_data is None else data.test_rows(self.test_data, prepare)
        weight = self._weight(particles, data.count)
        firsts, no_targets = np.zeros(particles, int), np.zeros(0)  # each owner fills these in for its own rows
        shards = Shards(np.arange(particles), firsts, data.sizes, no_targets, centre, np.zeros(0), weight)
        notes = *table.notes, *test_notes, _describe(table, data.count)
        # A dense row of zeros gives the objective its sizes. It then makes no second copy of sparse rows by column.
        objective = self._penalised(table, seed, np.zeros((1, features.columns)), shards, notes)
        objective = condensed_at_owners(replace(objective, features=features))
        if test is None:
            return objective
        return objective.with_dealt_test_rows(test, no_targets, firsts, test.sizes)

    def _prepared(
        self, training: Table, shift: Floats | None, scale: Floats | None, table: Table
    ) -> tuple[Any, Floats]:
        """One particle's features and targets, in the order that they would have if dealt from one file."""
        features, targets = self._design(table.features, shift, scale)[0], self._targets(table, training)
        if not sparse.issparse(features):
            return features, targets
        order = np.argsort(_row_lengths(features), kind="stable")
        return features[order], targets[order]

    def _weight(self, particles: int, count: int) -> float:
        """The weight of a row's loss in the f_i that holds it, where all particles have `count` rows together."""
        weight_in_mean = 1 / particles if self.reduction == "sum" else 1 / count
        return weight_in_mean if self.split == "shared" else particles * weight_in_mean

    def _penalised(self, table: Table, seed: int, features: Any, shards: Shards, notes: tuple[str, ...]) -> Sharded:
        objective = self._objective(
            table, seed, features=features, shards=shards, batch=self.batch, shared=self.split == "shared", notes=notes
        )
        spared = 0 if self.l2_intercept else objective.intercepts
        l2 = self.l2 * self.penalty_share(len(shards.ids))
        penalty = np.pad(np.full(objective.dim - spared, l2), (0, spared))
        return replace(objective, shards=objective.shards._replace(penalty=penalty))

    def _design(self, features: Any, shift: Floats | None, scale: Floats | None) -> tuple[Any, Floats]:
        """The rows as the loss sees them, and what is still to be subtracted from each."""
        if shift is None or scale is None:
            return features, np.zeros(0)
        if sparse.issparse(features):
            return sparse.csr_array(features @ sparse.diags_array(1 / scale)), shift / scale
        return (features - shift) / scale, np.zeros(0)


def classes_of(table: Table) -> list[Any]:
    """The distinct labels, in the order of their numbers."""
    return list(np.unique(_labels(table)).tolist())


def class_numbers(table: Table, training: Table) -> Floats:
    """Each row's place among the sorted labels of the training rows."""
    labels, known = _labels(table), classes_of(training)
    refuse_unknown_labels(labels.tolist(), known)
    return np.searchsorted(known, labels).astype(float)


def _labels(table: Table) -> np.ndarray:
    return table.target if table.labels is None else np.array(table.labels)[table.target.astype(int)]


def _row_lengths(features: Any) -> np.ndarray:
    """Sparse rows are sorted by length, so that the loops over them mispredict fewer branches."""
    return np.diff(features.indptr) if sparse.issparse(features) else np.zeros(features.shape[0])


def _describe(table: Table, count: int) -> str:
    columns = table.features.shape[1]
    return f"Data: {count:,} rows; target {table.target_name!r}; {columns:,} features: {abridged(table.feature_names)}."
