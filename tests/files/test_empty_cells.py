"""Empty columns and cells, which a reader must not drop in silence."""

import numpy as np
import pandas as pd
import pytest

from distlangevin.errors import InputError
from distlangevin.files.data_sets import read_data_set
from distlangevin.files.matrices import read_array
from distlangevin.files.tables import read_table


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["a;b;\n1;2;\n3;4;\n", "a,b\n1,2,\n3,4,\n", "# a,b\n1,2,\n3,4,\n", "1 2 \n3 4 \n"])
def test_a_separator_that_plainly_ends_each_line_needs_no_note(saved, text):
    path = saved("m.csv", text)
    assert read_array(path).tolist() == [[1, 2], [3, 4]]
    assert "empty" not in " ".join(read_table(path).notes)


@pytest.mark.parametrize("text", ["1,2,\n3,4,\n", "1\t2\t\n3\t4\t\n", "1,2,,\n3,4,,\n"])
def test_what_may_be_a_missing_column_is_left_out_and_reported(saved, text):
    path, message = saved("m.csv", text), "left out column 2, which is empty"
    with pytest.warns(UserWarning, match=message):
        assert read_array(path).tolist() == [[1, 2], [3, 4]]
    assert message in read_table(path).notes[0]


@pytest.mark.parametrize("read", [read_array, read_table])
@pytest.mark.parametrize("mark", ["", "# "])
def test_an_empty_column_with_a_name_is_refused(saved, read, mark):
    with pytest.raises(InputError, match="'y'"):
        read(saved("m.csv", f"{mark}a,b,y\n1,2,\n3,4,\n"))


def test_a_missing_entry_of_a_vector_is_refused(tmp_path):
    pd.Series([1.5, np.nan, 3]).to_csv(tmp_path / "v.csv", index=False, header=False)
    with pytest.raises(InputError, match="line 2: the cell is empty"):
        read_array(tmp_path / "v.csv")


def test_a_missing_number_in_the_test_rows_names_their_key():
    with pytest.raises(InputError, match=r"objective\.test_data, row 0"):
        read_data_set(np.eye(3), np.full((3, 3), np.nan))
