"""The data sets that come with scikit-learn, read from its files, because importing it would double a short run."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError, nearest
from distlangevin.files.table import Column, Table, table_from_pair

_CELL_MEASURES = (
    *("radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity", "concave points"),
    *("symmetry", "fractal dimension"),
)
FEATURE_NAMES = {
    "breast_cancer": [form.format(name) for form in ("mean {}", "{} error", "worst {}") for name in _CELL_MEASURES],
    "diabetes": ["age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6"],
    "digits": [f"pixel_{row}_{column}" for row in range(8) for column in range(8)],
    "iris": [f"{part} {side} (cm)" for part in ("sepal", "petal") for side in ("length", "width")],
    "wine": [
        *("alcohol", "malic_acid", "ash", "alcalinity_of_ash", "magnesium", "total_phenols", "flavanoids"),
        *("nonflavanoid_phenols", "proanthocyanins", "color_intensity", "hue", "od280/od315_of_diluted_wines"),
        "proline",
    ],
}
SKLEARN_SETS = tuple(FEATURE_NAMES)
# The file of each set whose last column is the class, and the lines before its rows.
_FILES = {
    "breast_cancer": ("breast_cancer.csv", 1),
    "digits": ("digits.csv.gz", 0),
    "iris": ("iris.csv", 1),
    "wine": ("wine_data.csv", 1),
}


def read_sklearn(source: str, target: Column | None, features: Sequence[Column] | None) -> Table:
    """`source` is sklearn:NAME, and may end in a slice of the rows, such as [:1500]."""
    name, rows = source.removeprefix("sklearn:"), slice(None)
    if sliced := re.fullmatch(r"(\w+)\[(-?\d+)?:(-?\d+)?\]", name):
        name, *ends = sliced.groups()
        rows = slice(*(None if end is None else int(end) for end in ends))
    if name not in SKLEARN_SETS:
        raise InputError(f"objective.data: {source!r} is unknown. {nearest(name, SKLEARN_SETS)}")
    matrix, values = (array[rows] for array in _arrays(name))
    return table_from_pair(source, matrix, values, FEATURE_NAMES[name], "target", target=target, features=features)


def _arrays(name: str) -> tuple[Floats, np.ndarray]:
    """The features and the target, as `sklearn.datasets.load_NAME` gives them."""
    package = find_spec("sklearn")
    assert package is not None and package.origin is not None
    folder = Path(package.origin).parent / "datasets" / "data"
    if name == "diabetes":  # its columns are centred, and scaled to a length of 1
        raw = np.loadtxt(folder / "diabetes_data_raw.csv.gz")
        features = (raw - raw.mean(axis=0)) / raw.std(axis=0) / len(raw) ** 0.5
        return features, np.loadtxt(folder / "diabetes_target.csv.gz")
    file, preamble = _FILES[name]
    rows = np.loadtxt(folder / file, delimiter=",", skiprows=preamble)
    return np.ascontiguousarray(rows[:, :-1]), rows[:, -1].astype(np.int64)
