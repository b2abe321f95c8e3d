"""Training and test rows as one data set, with one set of columns and one coding of labels."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.files.opening import refuse_huge
from distlangevin.files.table import Table, places_among
from distlangevin.files.tables import read_table, table_from_object

READING_KEYS = {"target", "features", "skip_rows", "header", "separator", "decimal"}
NAMES_SHOWN = 6


def read_data_set(data: Any, test_data: Any, **keys: Any) -> tuple[Table, Table | None]:
    """Each source is a file, `sklearn:NAME` or a Python object. The test rows never change the training table."""
    training = _read(data, None, keys)
    return training, None if test_data is None else read_test_rows(test_data, training, keys)


def _read(source: Any, training: Table | None, keys: dict[str, Any]) -> Table:
    key = "objective.test_data" if training else "objective.data"
    if isinstance(source, Path | str):
        table = read_table(source, training=training, **keys)
    else:
        table = table_from_object(source, key, target=keys.get("target"), features=keys.get("features"))
    for values in table.features, table.target:
        refuse_huge(key, values)
    return table


def read_test_rows(source: Any, training: Table, keys: dict[str, Any]) -> Table:
    """With the columns and the coding of labels of the training table."""
    test = _read(source, training, keys)
    _check_columns(training, test, keys)
    features: Any = test.features
    if issparse(training.features) != issparse(features):
        features = features.toarray() if issparse(features) else csr_array(features)
    return replace(test, features=features, target=_coded_target(training, test), labels=training.labels)


def abridged(names: list[Any]) -> str:
    shown = names if len(names) <= NAMES_SHOWN else [*names[: NAMES_SHOWN - 2], "...", names[-1]]
    return ", ".join(map(str, shown))


def _check_columns(training: Table, test: Table, keys: dict[str, Any]) -> None:
    ours, theirs = training.feature_names, test.feature_names
    if len(ours) != len(theirs) or (training.has_names and test.has_names and ours != theirs):
        raise InputError(
            f"objective.test_data has the {len(theirs)} features {abridged(theirs)}, but objective.data has "
            f"the {len(ours)} features {abridged(ours)}. They must be the same, or chosen with objective.features."
        )
    if training.image_shape and test.image_shape and training.image_shape != test.image_shape:
        raise InputError(
            f"objective.test_data has images of shape {test.image_shape}, but objective.data has "
            f"{training.image_shape}. Put their axes in the same order."
        )
    # The chosen features may agree while the last columns, which are the targets by default, do not.
    if (
        keys.get("features")
        and keys.get("target") is None
        and ours == theirs
        and test.target_name != training.target_name
    ):
        raise InputError(
            f"objective.test_data has the target {test.target_name!r}, but objective.data has "
            f"{training.target_name!r}. Name one column of both in objective.target."
        )


def _coded_target(training: Table, test: Table) -> Floats:
    if training.labels is None and test.labels is None:
        return test.target
    labels, known = test.labels or np.unique(test.target).tolist(), training.labels or ()
    refuse_unknown_labels(labels, known)
    return places_among(known, labels)[test.target.astype(int)]


def refuse_unknown_labels(test_labels: Iterable[Any], training_labels: Iterable[Any]) -> None:
    if unknown := sorted(set(test_labels) - set(training_labels)):
        raise InputError(f"objective.test_data has labels that objective.data lacks: {abridged(unknown)}.")
