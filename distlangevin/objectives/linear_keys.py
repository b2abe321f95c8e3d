"""The kinds `least_squares`, `logistic` and `softmax`: their keys, and the checks on their targets."""

from typing import Any, ClassVar, Self

import numpy as np
from pydantic import model_validator
from scipy import sparse

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.files.data_sets import abridged
from distlangevin.files.table import Table
from distlangevin.objectives.batches import Estimator
from distlangevin.objectives.data import DataSection, class_numbers, classes_of
from distlangevin.objectives.losses import LOGISTIC, SQUARED, Loss
from distlangevin.objectives.products import has_long_columns
from distlangevin.objectives.regression import Regression
from distlangevin.objectives.sharded import Sharded
from distlangevin.objectives.softmax import SoftmaxRegression
from distlangevin.objectives.splits import MOST_CLASSES
from distlangevin.section import key

MOST_WEIGHTS = 500_000_000  # of a softmax model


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
        )


class LeastSquares(RegressionSection):
    """Half the mean squared residual. With `standardize` and no intercept, the target is centred too."""

    kind: ClassVar = "least_squares"
    loss: ClassVar = SQUARED

    def has_classes(self, training: Table) -> bool:
        return False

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


class Softmax(LinearSection):
    """Multinomial logistic regression: the mean of -log softmax(W a + b)[y], over any number of classes.

    Classes are in the sorted order of their labels. x holds the rows of W, one for each class, and then b.
    Particles start at 0 by default.
    """

    kind: ClassVar = "softmax"

    def _targets(self, table: Table, training: Table) -> Floats:
        known = classes_of(training)
        measured = len(known) > MOST_CLASSES and np.any(training.target % 1)
        if len(known) < 2 or measured:
            raise InputError(
                f"softmax needs a target of two or more classes, but {training.target_name!r} has the values "
                f"{abridged(known)}. Name another column in objective.target, or use least_squares."
            )
        if len(known) * training.features.shape[1] > MOST_WEIGHTS:
            raise InputError(
                f"{len(known):,} classes of {training.features.shape[1]:,} features need more than the limit of "
                f"{MOST_WEIGHTS:,} weights. Check objective.target."
            )
        return class_numbers(table, training)

    def _objective(self, table: Table, seed: int, **rows: Any) -> Sharded:
        known = classes_of(table)
        rows["notes"] += (f"{len(known):,} classes: {abridged(known)}.",)
        intercepts = len(known) if self.intercept else 0
        return SoftmaxRegression(classes=len(known), intercepts=intercepts, estimator=self.estimator, **rows)
