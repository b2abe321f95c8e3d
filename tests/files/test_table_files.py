import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_matrix, csr_array, save_npz

from distlangevin.errors import InputError
from distlangevin.files.bundled import SKLEARN_SETS
from distlangevin.files.matrices import read_array
from distlangevin.files.tables import read_table, table_from_object

X = np.array([[1.5, 0.0], [-3.0, 4.25], [0.0, 6.0]])
Y = np.array([1.0, 0.0, 1.0])


def assert_holds_the_data(table, sparse=False):
    assert isinstance(table.features, csr_array if sparse else np.ndarray)
    assert sparse or table.features.flags.c_contiguous
    assert table.features.dtype == table.target.dtype == np.float64
    np.testing.assert_array_equal(table.features.toarray() if sparse else table.features, X)
    np.testing.assert_array_equal(table.target, Y)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("1.5,0,1\n-3,4.25,0\n0,6,1", {}),
        ('\ufeff"a", "b, c", y\r\n\r\n1.5, 0, 1\r\n-3, 4.25, 0\r\n0, 6, 1\r\n,,\r\n', {}),
        ("sep=;\rSales in 2020;;\ra;b;y\r1,5;0;1\r-3;4,25;0\r0;6;1\r", {}),
        ("A title\na\tb\ty\n1,5\t0\t1\n-3\t4,25\t0\n0\t6\t1\n", {}),
        ("# made by hand\n 1,5  0 1\n-3 4,25 0\n0 6 1\n", {}),
        ('a,b,y\n"1,5",0,1,\n-3,"4,25",0,\n0,6,1,\n', {}),
        ("a|b|y\n1.5|0|yes\n-3|4.25|no\n0|6|yes\n", {}),
        ("1.5,0,yes\n-3,4.25,no\n0,6,yes\n", {}),
        (",a,b,y\n0,1.5,0,1\n1,-3,4.25,0\n2,0,6,1\n", {}),
        ("\ta\tb\ty\n0\t1.5\t0\t1\n1\t-3\t4.25\t0\n2\t0\t6\t1\n", {}),
        ("0,1,2\n1.5,0,1\n-3,4.25,0\n0,6,1", {"header": True}),
        ("1,500;0;1\n-3;4,250;0\n0;6;1\n", {"decimal": ","}),
        ("3 rows\n1:1.5:0\n0:-3:4.25\n1:0:6\n", {"skip_rows": 1, "separator": ":", "target": 0}),
        (
            "2020-01-01 10:00,0,1.5,1\n2020-01-01 11:00,4.25,-3,0\n2020-01-01 12:00,6,0,1\n",
            {"features": [2, 1]},
        ),
        ("y,b,id,a\n1,0,p,1.5\n0,4.25,,-3\n1,6,r,0\n", {"target": "y", "features": ["a", 1]}),
    ],
)
def test_delimited(saved, name, text, keys):
    assert_holds_the_data(read_table(saved(name, text), **keys))


def test_names_labels_and_notes(saved):
    table = read_table(saved("t.csv", "Flowers\n,a,kind,b\n0,1,rose,2\n1,3,iris,4\n"), target="kind")
    assert (table.feature_names, table.target_name, table.labels) == (["a", "b"], "kind", ("iris", "rose"))
    assert "title 'Flowers'" in table.notes[0]
    assert "unnamed first column" in table.notes[1]


@pytest.mark.parametrize("decimal", [".", ","])
def test_numbers_keep_every_bit(saved, decimal):
    values = np.random.default_rng(0).lognormal(0, 20, size=(300, 3))
    text = "\n".join(";".join(map(repr, row)) for row in values.tolist()).replace(".", decimal)
    table = read_table(saved("t.csv", text))
    np.testing.assert_array_equal(np.column_stack([table.features, table.target]), values)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("+1 1:1.5 \n0 1:-3 2:4.25\n1 2:6 # a remark\n", ["feature 1", "feature 2"]),
        ("\ufeff1 0:1.5\r\n0 0:-3 1:4.25\r\n\r\n1 1:6", ["feature 0", "feature 1"]),
    ],
)
def test_libsvm(saved, text, names):
    table = read_table(saved("train.gz", text))
    assert_holds_the_data(table, sparse=True)
    assert table.feature_names == names


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("a,b,y\n1,2,3\n\n4,,6\n", {}, "line 4, column 1 ('b'): an empty cell"),
        ("1,nan,3\n4,5,6\n", {}, "line 1, column 1: 'nan'"),
        ("1,2,3\n4,5,1e999\n", {}, "line 2, column 2: '1e999'"),
        ("1,2,3\n#N/A,5,6\n", {}, "line 2, column 0: '#N/A'"),
        ("a,y\n1,2\n3,two\n", {}, "line 3, column 1 ('y'): 'two'"),
        ("a,y\n1,5%\n3,7%\n", {}, "'5%' is not a finite number"),
        ("a,y\n1,no\n3,?\n", {}, "line 3, column 1 ('y'): the target is missing"),
        ("a,y\nred,1\n", {}, "objective.features"),
        ("1,2,3\n4,5,6\n7,8\n", {}, "line 3"),
        ('a,y\n1,"no\n2,yes\n', {}, "line 2: a quote"),
        ("2,3,x,y\n1,2,3\n4,5,6\n", {}, "objective.skip_rows = 1"),
        ("2019,2020,y\n1,2,3\n", {}, "objective.header"),
        ("0,1,2\n4,5,6\n", {}, "objective.header"),
        ("a;y\n1,234;1\n", {}, "objective.decimal"),
        ("a;y\n1,5;1\n1.234;2\n", {}, "one decimal mark"),
        ("a;y\n1.234;2\n", {"decimal": ","}, "has a point"),
        ("1:2\n3:4\n", {}, "objective.separator"),
        ("a,y\n", {}, "no rows"),
        ("1,2\n", {"skip_rows": 5}, "objective.skip_rows"),
        ("age,y\n1,2\n", {"target": "agee"}, "Did you mean 'age'?"),
        ("a,a,y\n1,2,3\n", {"target": "a"}, "several columns"),
        ("1,2\n", {"target": 2}, "from 0 to 1"),
        ("1,2\n", {"features": [0, 1]}, "includes the target"),
        ("1 1:2\n0 1:x\n", {}, "line 2"),
        ("1 1:2\n0 2:nan\n", {}, "row 1 (from 0), 'feature 2'"),
        ("1 2:1 1:2\n", {}, "rising indices"),
        ("1 2000000000:1\n", {}, "limit"),
        ("1 1:2\n", {"target": 0}, "its own target"),
        ("1 1:2\n", {"header": True}, "objective.header"),
    ],
)
def test_bad_tables(saved, text, keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_table(saved("t.csv", text), **keys)


def test_numpy_files(tmp_path):
    path = tmp_path / "t.npz"
    for arrays, keys in [
        ({"X": X, "y": Y, "ids": np.arange(3)}, {}),
        ({"arr_0": X, "arr_1": np.array(["b", "a", "b"])}, {}),
        ({"A": X, "p": -Y, "q": Y[:, None]}, {"target": "q"}),
        ({"all": np.column_stack([Y, X])}, {"target": 0}),
    ]:
        np.savez(path, **arrays)
        assert_holds_the_data(read_table(path, **keys))
    save_npz(path, csr_array(np.column_stack([X, Y])))
    assert_holds_the_data(read_table(path), sparse=True)
    save_npz(path, csr_array(X))
    np.savez(path, y=Y, **dict(np.load(path)))
    assert_holds_the_data(read_table(path), sparse=True)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [({"X": X.astype(object), "y": Y}, "allow_pickle"), ({"X": X, "p": Y, "q": Y}, "objective.target")],
)
def test_bad_archives(tmp_path, arrays, message):
    np.savez(tmp_path / "t.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.npz")


def test_sklearn_sets():
    shapes = [read_table(f"sklearn:{name}").features.shape for name in SKLEARN_SETS]
    assert shapes == [(569, 30), (442, 10), (1797, 64), (150, 4), (178, 13)]
    assert read_table("sklearn:breast_cancer", features=["mean texture"]).features[0].tolist() == [10.38]
    with pytest.raises(InputError, match="Did you mean 'iris'"):
        read_table("sklearn:irsi")


def test_objects():
    frame = pd.DataFrame({"a": X[:, 0], "kind": ["yes", "no", "yes"], "b": X[:, 1]})
    assert_holds_the_data(table_from_object((np.asfortranarray(X), Y.astype(bool))))
    assert_holds_the_data(table_from_object((coo_matrix(X), Y.tolist())), sparse=True)
    assert_holds_the_data(table_from_object(np.column_stack([X, Y])))
    for table in table_from_object(frame, target="kind"), table_from_object((frame[["a", "b"]], frame.kind)):
        assert_holds_the_data(table)
        assert (table.feature_names, table.target_name, table.labels) == (["a", "b"], "kind", ("no", "yes"))


@pytest.mark.parametrize(
    ("obj", "message"),
    [
        ((X, Y[:2]), "3 rows"),
        ((X, [1, np.inf, 0]), "row 1 (from 0), 'y'"),
        ((X * 1j, Y), "real numbers"),
        (Y, "shape (3,)"),
        (pd.DataFrame({"a": [1, 2], "b": ["p", "q"], "y": [0, 1]}), "row 0 (from 0), 'b'"),
        (pd.DataFrame({"a": pd.array([1, None]), "b": [1.0, 2], "y": [0, 1]}), "row 1 (from 0), 'a'"),
        (pd.DataFrame({"a": [1, 2], "y": ["p", None]}), "row 1 (from 0), 'y'"),
        ((pd.DataFrame(X), pd.Series(Y)[::-1]), "different pandas indexes"),
    ],
)
def test_bad_objects(obj, message):
    with pytest.raises(InputError, match=re.escape(message)):
        table_from_object(obj)


def test_arrays(saved, tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, X)
    assert isinstance(read_array(path).base, np.memmap)
    for source in path, saved("a.npy.gz", path.read_bytes()), saved("a.csv", "p;q\n1,5;0\n-3;4,25\n0;6\n"):
        np.testing.assert_array_equal(read_array(source), X)
    for text in "1 0 1", "1\n0\n1\n":
        assert read_array(saved("v.txt", text)).tolist() == [1, 0, 1]


@pytest.mark.parametrize("array", [X.astype(object), X * np.nan, X * 1j, np.zeros((2, 2, 2)), np.zeros(0)])
def test_bad_arrays(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=r"a\.npy"):
        read_array(tmp_path / "a.npy")


def test_only_text_needs_pandas_and_nothing_needs_more(saved, tmp_path):
    np.save(tmp_path / "t.npy", X)
    script = (
        "import sys, pathlib; from distlangevin.files import graphs, tables\n"
        "heavy = {'pandas', 'sklearn', 'networkx'}; binary, text = map(pathlib.Path, sys.argv[1:])\n"
        "tables.read_table(binary); print(heavy & set(sys.modules))\n"
        "graphs.read_graph(text); tables.read_table(text); print(heavy & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, tmp_path / "t.npy", saved("t.csv", "1,2\n2,3\n")]
    assert subprocess.check_output(command, text=True, timeout=60).split() == ["set()", "{'pandas'}"]


@pytest.mark.parametrize("name", SKLEARN_SETS)
def test_bundled_sets_are_what_scikit_learn_loads(name):
    from sklearn import datasets

    table, bundle = read_table(f"sklearn:{name}"), getattr(datasets, f"load_{name}")()
    assert np.array_equal(table.features, bundle.data) and np.array_equal(table.target, bundle.target)
    assert list(table.feature_names) == list(bundle.feature_names)
