"""What the first release wrote still opens, makes a report, and resumes to the states that it reached itself."""

import zipfile

import numpy as np
import pandas
import pytest
import xarray
from released.format1 import ARCHIVE, RESUMED_TO, RUNS, STOPPED_AT, SWEEP

import distlangevin

# Another processor may round differently, but any change to a rule or to the noise is far larger than this.
TOLERANCE = {"rtol": 1e-11, "atol": 1e-13}


@pytest.fixture
def released(tmp_path):
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def read_csv(folder):
    return pandas.read_csv(folder / "series.csv")


def assert_reaches(result, expected):
    np.testing.assert_allclose(result.state, np.load(expected / "state.npy"), **TOLERANCE)
    for name, column in read_csv(expected).items():
        np.testing.assert_allclose(result.columns[name], column, err_msg=name, **TOLERANCE)
    if (expected / "trajectory.nc").exists():
        xarray.testing.assert_allclose(result.trajectory, xarray.load_dataset(expected / "trajectory.nc"), **TOLERANCE)


def test_every_folder_opens_whole(released):
    for name in RUNS:
        folder = released / "stopped" / name
        result = distlangevin.load(folder)
        assert (result.summary["status"], result.summary["steps"]) == ("finished", STOPPED_AT)
        assert np.array_equal(result.state, np.load(folder / "checkpoint.npz")["x"])
        pandas.testing.assert_frame_equal(result.series, read_csv(folder))
    assert distlangevin.load(released / "stopped/trajectory").trajectory["step"].values.tolist() == [0, 6, 12, 13]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes_from_the_config_that_started_it(released, name):
    result = distlangevin.run(RUNS[name] | {"steps": RESUMED_TO}, released / "stopped" / name, resume=True)
    assert_reaches(result, released / "resumed" / name)


@pytest.mark.parametrize("name", ["trajectory", "compressed-nids", "auto-drift", "radius", "cycle"])
def test_a_run_resumes_from_the_config_in_its_folder(released, name):
    folder = released / "stopped" / name
    result = distlangevin.run(folder / "config.toml", folder, set={"steps": RESUMED_TO}, resume=True)
    assert_reaches(result, released / "resumed" / name)


@pytest.mark.thorough
@pytest.mark.parametrize("folders", [["stopped/trajectory"], ["sweep"], [f"stopped/{name}" for name in RUNS]])
def test_folders_make_a_report(released, folders):
    report = distlangevin.write_report([released / folder for folder in folders], released / "report.html")
    page = report.read_text("utf-8")
    assert "<svg" in page or "<img" in page


def test_a_sweep_keeps_its_finished_runs(released):
    folder = released / "sweep"
    before = pandas.read_csv(folder / "sweep.csv")
    written = {path: path.stat().st_mtime_ns for path in folder.glob("runs/*/state.npy")}
    table = distlangevin.sweep(SWEEP, folder).table
    assert len(written) == 4
    assert {path: path.stat().st_mtime_ns for path in folder.glob("runs/*/state.npy")} == written
    np.testing.assert_allclose(table["loss"], before["loss"], **TOLERANCE)
