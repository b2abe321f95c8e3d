"""From a table, as the user names it, to a sharded regression."""

from abc import abstractmethod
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
from distlangevin.objectives.shards import Shards
from distlangevin.objectives.splits import Split, deal
from distlangevin.section import beside_config, key


def _locate(source: Any, info: ValidationInfo) -> Any:
    is_file = isinstance(source, Path | str) and not str(source).startswith("sklearn:")
    return beside_config(Path(source), info) if is_file else source


Source = Annotated[Any, AfterValidator(_locate)]


class DataSection(ObjectiveSection):
    loss: ClassVar[Loss]

    data: Source = key("A LIBSVM, CSV or .npz file, or `sklearn:NAME`. From Python, also (X, y) or a DataFrame.")
    test_data: Source = key("Held-out rows, laid out like `data`, on which the mean particle is scored.", None)
    target: str | int | None = key("A column's name or index; the last if not given.", None)
    features: list[str | int] | None = key("Columns' names or indices; all others if not given.", None)
    skip_rows: int = key("Lines of preamble to skip.", 0, ge=0)
    header: bool | None = key("Whether the first row names the columns, where that is ambiguous.", None)
    separator: str | None = key("Between columns, where that is ambiguous.", None)
    decimal: str | None = key("The decimal mark, where that is ambiguous.", None)
    l2: float = key("Adds (l2/2)|x|^2, sparing the intercept.", 0.0, ge=0)
    intercept: bool = key("Fit a constant, as the last coordinate.", False)
    standardize: bool = key("Give each feature mean 0 and variance 1. Sparse data stays sparse.", False)
    split: Split = key("How rows are dealt to particles. `shared` gives every row to all.", "contiguous")
    concentration: float = key("Of the `dirichlet` split: smaller is more uneven.", 0.5, gt=0)
    batch: int | None = key("Rows that a particle draws at each step, with replacement; all if not given.", None, ge=1)
    estimator: Estimator | None = key(
        "Corrects each batch by remembered gradients, so that a constant step reaches the exact optimum.", None
    )
    reduction: Literal["mean", "sum"] = key(
        "`mean`: mean_i f_i is the mean loss plus the penalty. `sum`: sum_i f_i is the summed loss plus it.", "mean"
    )

    @model_validator(mode="after")
    def _estimator_has_batches(self) -> Self:
        if self.estimator is not None and self.batch is None:
            raise ValueError("estimator needs batch: how many rows a particle draws at each step")
        return self

    def penalised_coordinates(self, dim: int) -> int:
        return dim - 1 if self.intercept else dim

    def penalty_share(self, particles: int) -> float:
        return 1 / particles if self.reduction == "sum" else 1.0

    @abstractmethod
    def _targets(self, table: Table, training: Table) -> Floats: ...

    def smooth_part(self, particles: int, seed: int) -> Objective:
        table, test = read_data_set(self.data, self.test_data, **self.model_dump(include=READING_KEYS))
        count, columns = table.features.shape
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
        penalty = np.pad(np.full(columns, self.l2 * share), (0, int(self.intercept)))
        shards = Shards(np.arange(particles), firsts, lasts, targets, centre, penalty, weight)
        notes = (*table.notes, *(test.notes if test else ()), _describe(table))
        shared, long_columns = self.split == "shared", has_long_columns(features, np.mean(lasts - firsts))
        regression = Regression(self.loss, features, shards, self.batch, shared, notes, long_columns, self.estimator)
        regression = regression.condensed()
        if test is None:
            return regression
        rows, _ = self._design(test.features, shift, scale)
        return regression.with_test_rows(rows, self._targets(test, table))

    def _design(self, features: Any, shift: Floats | None, scale: Floats | None) -> tuple[Any, Floats]:
        """The rows as the loss sees them, and what is still to be subtracted from each."""
        centre, ones = np.zeros(0), np.ones((features.shape[0], 1))
        if not sparse.issparse(features):
            features = features if shift is None else (features - shift) / scale
            return np.ascontiguousarray(np.hstack([features, ones]) if self.intercept else features), centre
        if shift is not None and scale is not None:
            features, centre = features @ sparse.diags_array(1 / scale), shift / scale
        return sparse.csr_array(sparse.hstack([features, ones]) if self.intercept else features), centre


class LeastSquares(DataSection):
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


class Logistic(DataSection):
    """The mean of log(1 + exp(-y a.x)), with y = +1 for the larger of two labels and -1 for the other."""

    kind: ClassVar = "logistic"
    loss: ClassVar = LOGISTIC

    def _targets(self, table: Table, training: Table) -> Floats:
        labels, known = _labels(table), np.unique(_labels(training))
        if len(known) != 2:
            raise InputError(
                f"logistic needs exactly two labels, but the target {training.target_name!r} has {len(known)}: "
                f"{abridged(known.tolist())}. Name another column in objective.target, or use least_squares."
            )
        if strangers := sorted(set(labels.tolist()) - set(known.tolist())):
            raise InputError(f"objective.test_data has labels that objective.data lacks: {abridged(strangers)}.")
        return np.where(labels == known[1], 1.0, -1.0)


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
