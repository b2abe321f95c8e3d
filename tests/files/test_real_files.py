"""Files that other people saved, against figures computed without this package."""

import json

import numpy as np
import pytest
from scipy.sparse import issparse
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import eigsh

from distlangevin.errors import InputError
from distlangevin.files.graphs import read_graph
from distlangevin.files.tables import read_table

KEYS = {
    "Norris.dat": {"skip_rows": 60, "target": 0},
    "longley.csv": {"target": "TOTEMP", "features": ["GNPDEFL", "GNP", "UNEMP", "ARMED", "POP", "YEAR"]},
    "breast_cancer.csv": {"skip_rows": 1},
}


@pytest.fixture(scope="module")
def truth(shared):
    return json.loads((shared / "data/truth.json").read_text())


def test_every_graph(shared, truth):
    for path in (shared / "data/graphs").iterdir():
        expected, graph = truth["graphs"][path.name], read_graph(path)
        links = (graph.adjacency != 0).astype(float)
        found = {
            "nodes": graph.nodes,
            "edges": links.nnz / 2,
            "components": connected_components(links)[0],
            "max_degree": links.sum(axis=0).max(),
            "lambda_max": eigsh(laplacian(links), k=1, tol=1e-9, rng=0)[0][0],
        }
        assert found == pytest.approx({key: expected[key] for key in found}, rel=1e-8), path.name
        assert graph.weighted == (path.name == "GD97_b.mtx")
        assert graph.adjacency.indices.dtype == np.int32
        assert graph.adjacency.has_canonical_format
        for key, words in ("self_loop_records", "self-loop"), ("repeated_or_reverse_records", "repeated"):
            phrase = f" {expected[key]} {words}" if expected[key] else words
            assert (phrase in " ".join(graph.notes)) == bool(expected[key]), path.name


def test_every_table(shared, truth):
    for path in (shared / "data/tables").iterdir():
        expected, table = truth["tables"][path.name], read_table(path, **KEYS.get(path.name, {}))
        assert table.features.shape == (expected["rows"], expected["features"]), path.name
        assert issparse(table.features) == (expected["target"] == "first token")
        if "logistic" in expected:
            x = np.array(expected["logistic"]["x"])
            signs = np.where(table.target == table.target.max(), 1, -1)
            loss = np.logaddexp(0, -signs * (table.features @ x)).mean() + 0.005 * x @ x
            assert loss == pytest.approx(expected["logistic"]["objective"], rel=1e-12), path.name
        else:
            fit = expected["ols"]["no_intercept"]
            residual = table.features @ fit["coef"] - table.target
            assert residual @ residual == pytest.approx(fit["rss"], rel=1e-10), path.name


@pytest.mark.parametrize("name", ["Norris.dat", "breast_cancer.csv"])
def test_a_preamble_is_refused_with_the_key_that_skips_it(shared, name):
    with pytest.raises(InputError, match=rf"objective.skip_rows = {KEYS[name]['skip_rows']}\."):
        read_table(shared / "data/tables" / name)
