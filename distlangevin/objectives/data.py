"""From a table, as the user names it, to an objective whose rows are dealt to the particles."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, ValidationInfo, model_validator
from scipy import sparse

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.files.data_sets import READING_KEYS, abridged, read_data_set
from distlangevin.files.tables import Table
from distlangevin.objectives.batches import Estimator
from distlangevin.objectives.losses import LOGISTIC, SQUARED, Loss
from distlangevin.objectives.objective import Objective
from distlangevin.objectives.products import has_long_columns
from distlangevin.objectives.regression import Regression
from distlangevin.objectives.section import ObjectiveSection
from distlangevin.objectives.sharded import Sharded
from distlangevin.objectives.shards import Shards
from distlangevin.objectives.splits import Split, deal
from distlangevin.section import beside_config, key


def _locate(source: Any, info: ValidationInfo) -> Any:
    is_file = isinstance(source, Path | str) and not str(source).startswith("sklearn:")
    return beside_config(Path(source), info) if is_file else source


Source = Annotated[Any, AfterValidator(_locate)]


class DataSection(ObjectiveSection):
    data: Source = key("A LIBSVM, CSV, .npz or IDX file, or `sklearn:NAME`. From Python, also (X, y) or a DataFrame.")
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

    def penalty_share(self, particles: int) -> float:
        return 1 / particles if self.reduction == "sum" else 1.0

    @abstractmethod
    def _targets(self, table: Table, training: Table) -> Floats: ...

    @abstractmethod
    def _objective(self, table: Table, seed: int, **rows: Any) -> Sharded:
        """`rows` holds the fields of `Sharded`. The penalty in its shards is filled in afterwards."""

    def smooth_part(self, particles: int, seed: int) -> Objective:
        table, test = read_data_set(self.data, self.test_data, **self.model_dump(include=READING_KEYS))
        count = len(table.target)
        shift, scale = _moments(table.features) if self.standardize else (None, None)
        features, centre = self._design(table.features, shift, scale)
        targets = self._targets(table, table)
        if self.split == "shared":
            firsts, lasts = np.zeros(particles, int), np.full(particles, count)
        else:
            owners = deal(self.split, table.target, particles, self.concentration, seed)
            # Sparse rows of one length run together, which spares the processor mispredicted branches.
            lengths = np.diff(features.indptr) if sparse.issparse(features) else np.zeros(count)
            order = np.lexsort((lengths, owners))
            features, targets, sizes = features[order], targets[order], np.bincount(owners)
            firsts, lasts = np.cumsum(sizes) - sizes, np.cumsum(sizes)
        share = self.penalty_share(particles)
        weight = (1 if self.split == "shared" else particles) * (share if self.reduction == "sum" else 1 / count)
        shards = Shards(np.arange(particles), firsts, lasts, targets, centre, np.zeros(0), weight)
        notes, shared = (*table.notes, *(test.notes if test else ()), _describe(table)), self.split == "shared"
        objective = self._objective(
            table, seed, features=features, shards=shards, batch=self.batch, shared=shared, notes=notes
        )
        spared = 0 if self.l2_intercept else objective.intercepts
        penalty = np.pad(np.full(objective.dim - spared, self.l2 * share), (0, spared))
        objective = replace(objective, shards=objective.shards._replace(penalty=penalty))
        if test is None:
            return objective
        rows, _ = self._design(test.features, shift, scale)
        return objective.with_test_rows(rows, self._targets(test, table))

    def _design(self, features: Any, shift: Floats | None, scale: Floats | None) -> tuple[Any, Floats]:
        """The rows as the loss sees them, and what is still to be subtracted from each."""
        if shift is None or scale is None:
            return features, np.zeros(0)
        if sparse.issparse(features):
            return sparse.csr_array(features @ sparse.diags_array(1 / scale)), shift / scale
        return (features - shift) / scale, np.zeros(0)


class LinearSection(DataSection):
    intercept: bool = key("Fit a constant for each output. They are the last coordinates.", False)
    estimator: Estimator | None = key(
        "Corrects each batch by remembered gradients, so that a constant step reaches the exact optimum.", None
    )

    @model_validator(mode="after")
    def _estimator_has_batches(self) -> Self:
        if self.estimator is not None and self.batch is None:
            raise ValueError("estimator needs batch: how many rows a particle draws at each step")
        return self


class RegressionSection(LinearSection):
    loss: ClassVar[Loss]

    def _design(self, features: Any, shift: Floats | None, scale: Floats | None) -> tuple[Any, Floats]:
        features, centre = super()._design(features, shift, scale)
        if not self.intercept:
            return features, centre
        ones = np.ones((features.shape[0], 1))
        if sparse.issparse(features):
            return sparse.csr_array(sparse.hstack([features, ones])), centre
        return np.hstack([features, ones]), centre

    def _objective(self, table: Table, seed: int, **rows: Any) -> Sharded:
        shards = rows["shards"]
        long_columns = has_long_columns(rows["features"], np.mean(shards.lasts - shards.firsts))
        return Regression(
            loss=self.loss, intercepts=int(self.intercept), long_columns=long_columns, estimator=self.estimator, **rows
        ).condensed()


class LeastSquares(RegressionSection):
    """Half the mean squared residual. With `standardize` and no intercept, the target is centred too."""

    kind: ClassVar = "least_squares"
    loss: ClassVar = SQUARED

    def _targets(self, table: Table, training: Table) -> Floats:
        if table.labels is not None:
            raise InputError(
                f"least_squares needs numbers, but the target {table.target_name!r} holds text. "
                "Name another column in objective.target."
            )
        return table.target - (training.target.mean() if self.standardize and not self.intercept else 0.0)


class Logistic(RegressionSection):
    """The mean of log(1 + exp(-y a.x)), with y = +1 for the larger of two labels and -1 for the other."""

    kind: ClassVar = "logistic"
    loss: ClassVar = LOGISTIC

    def _targets(self, table: Table, training: Table) -> Floats:
        known = classes_of(training)
        if len(known) != 2:
            raise InputError(
                f"logistic needs exactly two labels, but the target {training.target_name!r} has {len(known)}: "
                f"{abridged(known)}. Name another column in objective.target, or use softmax or least_squares."
            )
        return 2 * class_numbers(table, training) - 1


def classes_of(table: Table) -> list[Any]:
    """The distinct labels, in the order of their numbers."""
    return list(np.unique(_labels(table)).tolist())


def class_numbers(table: Table, training: Table) -> Floats:
    """Each row's place among the sorted labels of the training rows."""
    labels, known = _labels(table), classes_of(training)
    if strangers := sorted(set(labels.tolist()) - set(known)):
        raise InputError(f"objective.test_data has labels that objective.data lacks: {abridged(strangers)}.")
    return np.searchsorted(known, labels).astype(float)


def _labels(table: Table) -> np.ndarray:
    return table.target if table.labels is None else np.array(table.labels)[table.target.astype(int)]


def _moments(features: Any) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, which is taken as 1 for a constant column."""
    mean = np.asarray(features.mean(axis=0))
    if sparse.issparse(features):
        count, columns = features.shape
        stored = np.bincount(features.indices, (features.data - mean[features.indices]) ** 2, columns)
        deviation = np.sqrt((stored + (count - np.bincount(features.indices, minlength=columns)) * mean**2) / count)
    else:
        deviation = features.std(axis=0)
    return mean, np.where(deviation > 1e-13 * np.abs(mean), deviation, 1.0)


def _describe(table: Table) -> str:
    count, columns = table.features.shape
    return f"Data: {count:,} rows; target {table.target_name!r}; {columns:,} features: {abridged(table.feature_names)}."
