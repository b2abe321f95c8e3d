"""Nothing is replaced unless distlangevin wrote it, and a resume continues only a whole run of one problem."""

import os
import tracemalloc

import numpy as np
import pytest
from support import cases
from support.jobs import python, run_on

import distlangevin
from distlangevin import InputError
from distlangevin.cli import main
from distlangevin.config import schema
from distlangevin.config.document import read
from distlangevin.config.identity import digest
from distlangevin.dynamics import nonreversible
from distlangevin.engine.settings import Communication
from distlangevin.experiment import output
from distlangevin.results import series
from distlangevin.results.folder import LOCK, RESULT_FILES
from distlangevin.section import key

CONFIG = cases.graph_case("star", record={"every": 2, "states_every": 2})
RING = 'steps = 5\ngraph = {kind = "ring", nodes = 4}\n'


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != LOCK}


def assert_refused(folder, message, command):
    before = contents(folder)
    with pytest.raises(InputError, match=message):
        command()
    assert contents(folder) == before


def resume(folder, config=CONFIG, **changes):
    return distlangevin.run(config, folder, resume=True, set={"steps": 40} | changes)


@pytest.mark.parametrize("name", [*RESULT_FILES, "input-init.npy"])
def test_a_users_file_is_never_replaced_by_a_run_or_a_prediction(name, tmp_path):
    (tmp_path / name).write_text('{"mine": 1}')
    config = CONFIG | {"init": np.zeros((9, 3))}
    for flags in {}, {"resume": True}, {"overwrite": True}:
        assert_refused(tmp_path, f"your own .*{name}", lambda f=flags: distlangevin.run(config, tmp_path, **f))
    assert_refused(tmp_path, "your own", lambda: distlangevin.predict(config, tmp_path, overwrite=True))


@pytest.mark.parametrize("text", ["[]", "null", "{}", '{"format_version": "a"}', '{"format_version": 1}', "[" * 9000])
def test_another_programs_summary_is_no_result(text, tmp_path):
    (tmp_path / "summary.json").write_text(text)
    (tmp_path / "config.toml").write_text(RING)
    for command in distlangevin.load, distlangevin.write_report, resume:
        assert_refused(tmp_path, "not a result folder|your own", lambda c=command: c(tmp_path))


@pytest.mark.parametrize("name", ["sweep.csv", "sweep.json", "sweep.png"])
def test_a_sweep_spares_a_users_files(name, tmp_path):
    (tmp_path / name).write_text("mine")
    config = CONFIG | {"sweep": {"trials": 1}}
    assert_refused(tmp_path, f"your own .*{name}", lambda: distlangevin.sweep(config, tmp_path, overwrite=True))


@pytest.mark.thorough
def test_a_report_replaces_only_a_report(tmp_path):
    run_on(2, [(CONFIG, {"output": tmp_path / "out"})], tmp_path)
    result = resume(tmp_path / "out")  # its traffic names a rank that it no longer has
    assert distlangevin.write_report(result, tmp_path) == distlangevin.write_report(result, tmp_path)
    (tmp_path / "report.html").write_text("<title>mine</title>")
    assert_refused(tmp_path, "your own", lambda: distlangevin.write_report(result, tmp_path))


def test_a_prediction_is_not_resumed(tmp_path):
    distlangevin.predict(CONFIG, tmp_path)
    assert_refused(tmp_path, "holds a prediction", lambda: resume(tmp_path))


def test_a_run_whose_summary_a_crash_damaged_resumes(tmp_path):
    distlangevin.run(CONFIG, tmp_path)
    (tmp_path / "summary.json").write_bytes(bytes(100))
    assert np.array_equal(resume(tmp_path).state, distlangevin.run(CONFIG | {"steps": 40}).state)


@pytest.mark.parametrize(
    ("name", "text", "tables"),
    [
        ("job.sh", "#!/bin/bash\nmpirun python -m distlangevin run c.toml -o out\n", ""),
        ("state.npy", "mine", ""),
        ("sweep.csv", "a,b\n1,2\n", "[sweep]\ntrials = 2"),
    ],
)
def test_launch_spares_a_users_files(name, text, tables, tmp_path):
    (tmp_path / "c.toml").write_text(RING + tables)
    (tmp_path / name).write_text(text)
    before = contents(tmp_path)
    words = ["launch", tmp_path / "c.toml", "--cluster", "laptop", "-o", tmp_path, "--resume"]
    done = python(None, "-m", "distlangevin", *words)
    assert (done.returncode, contents(tmp_path)) == (2, before)
    assert f"your own {tmp_path / name}" in done.stderr


@pytest.mark.parametrize("linked", [False, True])
def test_an_input_that_the_result_replaces_is_kept(linked, tmp_path):
    folder = tmp_path / "out"
    start, path = distlangevin.run(CONFIG, folder).state, folder / "state.npy"
    if linked:
        path = tmp_path / "link.npy"
        path.symlink_to(folder / "state.npy")
    second = distlangevin.run(CONFIG | {"init": {"kind": "file", "path": path}}, folder, overwrite=True)
    assert np.array_equal(np.load(folder / second.config["init"]["path"]), start)
    assert np.array_equal(distlangevin.run(folder / "config.toml").state, second.state)
    longer = distlangevin.run(CONFIG | {"steps": 40}, init=start)
    assert np.array_equal(resume(folder, folder / "config.toml").state, longer.state)


def test_a_path_that_toml_cannot_hold_is_refused_before_anything_is_deleted(tmp_path):
    odd = tmp_path / os.fsdecode(b"donn\xe9es")
    try:
        odd.mkdir()
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    np.save(odd / "start.npy", np.zeros((9, 3)))
    distlangevin.run(CONFIG, tmp_path / "out")
    config = CONFIG | {"init": {"kind": "file", "path": odd / "start.npy"}}
    for command in distlangevin.run, distlangevin.predict:
        assert_refused(
            tmp_path, r"init\.path.*not UTF-8", lambda c=command: c(config, tmp_path / "out", overwrite=True)
        )


def without_a_row(content):
    lines = content.splitlines(keepends=True)
    return b"".join(lines[:3] + lines[4:])


DAMAGE = {
    "halved": lambda content: content[: len(content) // 2],
    "emptied": lambda content: b"",
    "zeroed": lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
}


@pytest.mark.parametrize(
    ("name", "damage"),
    [*((name, how) for name in ("series.csv", "trajectory.nc") for how in DAMAGE), ("series.csv", "gap")],
)
def test_a_damaged_record_is_not_continued(name, damage, tmp_path):
    distlangevin.run(CONFIG, tmp_path)
    (tmp_path / name).write_bytes(DAMAGE.get(damage, without_a_row)((tmp_path / name).read_bytes()))
    assert_refused(tmp_path, f"{name} (lacks|is damaged)", lambda: resume(tmp_path))


def test_a_cut_series_does_not_pass_for_a_shorter_run(tmp_path):
    distlangevin.run(CONFIG, tmp_path)
    (tmp_path / "series.csv").write_bytes(DAMAGE["halved"]((tmp_path / "series.csv").read_bytes()))
    with pytest.raises(InputError, match="does not end at step 25"):
        distlangevin.load(tmp_path).to_pandas()


def test_a_series_with_an_unnamed_column_gets_a_message(tmp_path):
    result, path = distlangevin.run(CONFIG, tmp_path), tmp_path / "series.csv"
    path.write_text(path.read_text().replace("\n", ",\n"))
    with pytest.raises(InputError, match="not the header"):
        result.to_pandas()


def wells(centres):
    def value(x, ids):
        return ((x - centres[ids]) ** 2).sum(axis=1) / 2

    def gradient(x, ids):
        return x - centres[ids]

    return CONFIG | {"objective": {"kind": "python", "dim": 3, "value": value, "gradient": gradient}}


@pytest.mark.parametrize("check", [True, False])
def test_another_closure_of_the_same_name_is_refused(check, tmp_path):
    centres, unchecked = np.ones((9, 3)), {"objective.check": check}
    distlangevin.run(wells(centres), tmp_path, set=unchecked)
    other = centres.copy()
    other[7, 2] += 0.001
    assert_refused(tmp_path, "functions now return other numbers", lambda: resume(tmp_path, wells(other), **unchecked))
    whole = distlangevin.run(wells(centres), set={"steps": 40})
    assert np.array_equal(resume(tmp_path, wells(centres.copy()), **unchecked).state, whole.state)


def test_a_noisy_function_resumes(tmp_path):
    random = np.random.default_rng(0)
    noisy = {
        "objective.check": False,
        "objective.value": lambda x, ids: random.normal(size=len(x)),
        "objective.gradient": lambda x, ids: x + random.normal(size=x.shape),
    }
    distlangevin.run(wells(None), tmp_path, set=noisy)
    assert resume(tmp_path, wells(None), **noisy).summary["steps"] == 40


@pytest.mark.parametrize("flags", [{"overwrite": True, "set": {"seed": 1}}, {"resume": True, "set": {"steps": 40}}])
def test_a_result_never_returns_another_runs_arrays(flags, tmp_path):
    unread, used = distlangevin.run(CONFIG, tmp_path), distlangevin.load(tmp_path)
    frames = used.trajectory["x"]
    distlangevin.run(CONFIG, tmp_path, **flags)
    for name in "state", "series", "trajectory":
        with pytest.raises(InputError, match="overwritten, resumed or removed"):
            getattr(unread, name)
    assert np.array_equal(frames, distlangevin.run(CONFIG).trajectory["x"])


def test_resuming_a_long_series_does_not_hold_it_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "LONGEST_HISTORY", 500)
    monkeypatch.setattr(series, "CHUNK_BYTES", 20_000)
    config = CONFIG | {"steps": 30_000, "record": {"every": 1}}
    distlangevin.run(config, tmp_path)
    tracemalloc.start()
    try:
        result = resume(tmp_path, config, steps=30_010)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "series.csv").stat().st_size
    assert np.array_equal(result.columns["step"], np.arange(30_011))


def test_columns_may_come_and_go_on_resume(tmp_path):
    limit = {"stop.gradient_norm": 1e-30}
    whole = distlangevin.run(CONFIG, set=limit | {"steps": 60}).series
    distlangevin.run(CONFIG, tmp_path)
    assert list(resume(tmp_path, **limit).series) == list(whole)
    resumed = resume(tmp_path, steps=60).series
    whole.loc[~whole["step"].between(26, 39), "gradient_norm"] = np.nan
    assert resumed.equals(whole)
    assert ",," in (tmp_path / "series.csv").read_text().splitlines()[1]


def test_what_was_solved_is_not_solved_again(tmp_path, monkeypatch):
    config = CONFIG | {"dynamics": {"kind": "nonreversible", "sigma": 0.3}}
    whole = distlangevin.run(config | {"steps": 40})
    distlangevin.run(config, tmp_path)
    solve = nonreversible.optimal_rotation
    monkeypatch.setattr(nonreversible, "optimal_rotation", lambda hessian: -0.5 * solve(hessian))
    assert distlangevin.run(config).config["dynamics"]["step"] != whole.config["dynamics"]["step"]
    resume(tmp_path, tmp_path / "config.toml", steps=30)
    assert np.array_equal(resume(tmp_path, config).state, whole.state)


def test_a_key_that_was_given_is_not_taken_for_solved(tmp_path):
    distlangevin.run(CONFIG, tmp_path)
    assert_refused(tmp_path, r"step was 0\.01", lambda: resume(tmp_path, **{"dynamics.step": "auto"}))


def test_a_later_versions_key_matters_only_when_it_is_used(tmp_path, monkeypatch):
    class Later(Communication):
        novelty: int = key("A key that the first run did not know.", 0)

    distlangevin.run(CONFIG, tmp_path)
    name = digest(read(CONFIG).validated(), 1)
    monkeypatch.setitem(schema.PLAIN, "communication", Later)
    assert digest(read(CONFIG).validated(), 1) == name
    assert_refused(tmp_path, "novelty was not set", lambda: resume(tmp_path, **{"communication.novelty": 1}))
    assert resume(tmp_path).config["communication"]["novelty"] == 0


@pytest.mark.parametrize("text", ["a = " + "[" * 5000 + "]" * 5000, "a." * 2000 + "a = 1", "[graph" + ".a" * 500 + "]"])
def test_absurd_nesting_is_refused(text, tmp_path, capsys):
    (tmp_path / "c.toml").write_text(text)
    assert main(["run", str(tmp_path / "c.toml")]) == 2
    assert main(["launch", "karate", "--cluster", str(tmp_path / "c.toml"), "--dry-run"]) == 2
    assert capsys.readouterr().err.count("more than 30 deep") == 2
