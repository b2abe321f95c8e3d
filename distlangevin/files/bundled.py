"""The data sets that come with scikit-learn, read from its files, because importing it would double a short run."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from distlangevin.arrays import Floats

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


def read_bundled(name: str) -> tuple[Floats, np.ndarray]:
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
