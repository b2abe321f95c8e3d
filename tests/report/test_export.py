"""An export, or a reproduction of the paper, never replaces a file of the user's."""

import pytest

from distlangevin import InputError
from distlangevin.report.export import export_files
from distlangevin.studies.reproduce.api import reproduce


def test_only_an_untouched_earlier_export_is_replaced(tmp_path):
    staged, folder = tmp_path / "staged", tmp_path / "paper"
    staged.mkdir(), folder.mkdir()
    for text in ("first", "second"):
        (staged / "costs.tex").write_text(text)
        export_files(staged, folder)
        assert (folder / "costs.tex").read_text() == text
    (folder / "costs.tex").write_text("edited by hand")
    with pytest.raises(InputError, match=r"your own .*costs\.tex"):
        export_files(staged, folder)
    assert (folder / "costs.tex").read_text() == "edited by hand"


def test_overwrite_does_not_reach_a_users_verdicts(tmp_path):
    (tmp_path / "verdicts.csv").write_text("case,ruling\n")
    with pytest.raises(InputError, match=r"your own .*verdicts\.csv"):
        reproduce(output=tmp_path, overwrite=True)
