import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from support.jobs import run_on

import distlangevin
from distlangevin.errors import InputError
from distlangevin.files.data_sets import read_data_set

X = np.array([[1.0, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]])
Y = X @ [1, 2, 3]
FROM_0 = "1 0:1\n2 1:1\n3 2:1\n6 0:1 1:1 2:1\n"
FROM_1 = "1 1:1\n2 2:1\n3 3:1\n6 1:1 2:1 3:1\n"


def config(steps=300, nodes=2, **objective):
    graph = {"kind": "path", "nodes": nodes}
    return {"steps": steps, "graph": graph, "objective": objective, "dynamics": {"kind": "nids"}}


@pytest.mark.parametrize(
    ("training", "test", "rows"),
    [
        (FROM_0, "2 1:1\n3 2:1\n", [[0, 1, 0], [0, 0, 1]]),
        (FROM_1, "1 1:1\n", [[1, 0, 0]]),
        (FROM_1, "2 0:5 2:1 9:5\n", [[0, 1, 0]]),
    ],
)
def test_libsvm_test_rows_take_the_training_columns(saved, training, test, rows):
    first, second = read_data_set(saved("train", training), saved("test", test))
    assert first.features.toarray().tolist() == X.tolist()
    assert second.features.toarray().tolist() == rows
    assert ("2 feature(s) that objective.data lacks" in " ".join(second.notes)) == ("9:5" in test)


def test_chosen_features_are_found_in_a_narrow_test_file(saved):
    _, test = read_data_set(saved("train", FROM_0), saved("test", "2 1:1\n"), features=[2, 1])
    assert test.features.toarray().tolist() == [[0, 1]]


def test_formats_may_differ(saved):
    assert read_data_set((X, Y), saved("test", "3 3:1\n"))[1].features.tolist() == [[0, 0, 1]]
    assert read_data_set(saved("train", FROM_1), (X, Y))[1].features.toarray().tolist() == X.tolist()
    with pytest.raises(InputError, match="from 0 or from 1"):
        read_data_set((X, Y), saved("test", "2 1:1\n"))


@pytest.mark.parametrize(
    ("training", "test", "keys", "message"),
    [
        ((csr_array(X), Y), (np.column_stack([Y, X]), Y), {}, "4 features"),
        ((csr_array(X), Y), (csr_array(X[:, 1:]), Y), {}, "2 features"),
        ((pd.DataFrame(X, columns=list("abc")), Y), (pd.DataFrame(X, columns=list("bac")), Y), {}, "must be the same"),
        (X, np.column_stack([X, Y]), {"features": [0]}, "objective.target"),
        ((X, list("abab")), (X, list("abac")), {}, "lacks: c"),
        ((X, list("abab")), (X, [0, 1, 0, 1]), {}, "lacks: 0.0, 1.0"),
        ((X * 1e200, Y), None, {}, "objective.data has an entry of size 1e"),
    ],
)
def test_what_is_not_one_data_set_is_refused(training, test, keys, message):
    with pytest.raises(InputError, match=message):
        read_data_set(training, test, **keys)


@pytest.mark.thorough
def test_the_held_out_loss_of_an_exact_fit_is_zero(saved):
    files = {"data": saved("train", FROM_0), "test_data": saved("test", "2 1:1\n3 2:1\n")}
    assert distlangevin.run(config(kind="least_squares", **files)).summary["final"]["test_loss"] < 1e-12


@pytest.mark.thorough
@pytest.mark.parametrize("from_file", [False, True])
def test_one_class_of_test_rows_scores_the_same_when_the_saved_config_runs(tmp_path, saved, from_file):
    training = pd.DataFrame({"kind": ["no", "yes", "no", "yes"], "a": [-1.0, 1, -2, 2]})
    test = saved("test.csv", "kind,a\nyes,3\n") if from_file else training[training.kind == "yes"]
    first = distlangevin.run(config(kind="logistic", data=training, test_data=test, target="kind"), tmp_path / "out")
    again = distlangevin.run(tmp_path / "out/config.toml")
    assert first.summary["final"]["test_accuracy"] == again.summary["final"]["test_accuracy"] == 1


def test_a_huge_matrix_entry_is_refused():
    with pytest.raises(InputError, match=r"objective\.matrix has an entry of size 1e\+200"):
        distlangevin.run(config(kind="quadratic", matrix=[[1e200, 0], [0, 1]]))


@pytest.mark.thorough
def test_shared_sparse_rows_on_more_ranks_than_particles(tmp_path):
    rows = np.random.default_rng(0).normal(size=(100, 3))
    shared = config(steps=5, kind="least_squares", data=(csr_array(rows), rows @ [1, 2, 3]), split="shared")
    (result,) = run_on(3, [shared], tmp_path)
    np.testing.assert_array_equal(result.state, distlangevin.run(shared).state)
