"""A user's own code and objects, as people bring them."""

import sys

import numpy as np
import pytest
from support.jobs import cli, python

import distlangevin

FUNCTIONS = """
{decorator}
def value(x, ids):
    return 0.5 * ((x - C) ** 2).sum(1)
{decorator}
def gradient(x, ids):
    return x - C
"""
CONFIG = 'steps = 300\n[graph]\nkind = "ring"\nnodes = 3\n[objective]\nkind = "python"\ndim = 1\nsource = "{}"\n'


def project(folder, top, name="objective.py", decorator=""):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(top + FUNCTIONS.format(decorator=decorator))
    (folder / "run.toml").write_text(CONFIG.format(name))
    return folder / "run.toml"


def minimum(config):
    return pytest.approx(distlangevin.run(config).summary["final"]["mean"][0])


@pytest.mark.thorough
def test_numba_s_cache_works_in_a_second_process(tmp_path):
    config = project(tmp_path, "import numba\nC = 3.0", decorator="@numba.njit(cache=True)")
    assert minimum(config) == 3
    done = cli(None, "run", config, "-o", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(np.load(tmp_path / "out/state.npy"), 3)


def test_each_run_loads_the_file_and_its_data_afresh(tmp_path):
    config = project(tmp_path, "import pathlib\nC = float(pathlib.Path(__file__).with_name('c.txt').read_text())")
    for centre in 1, 5:
        (tmp_path / "c.txt").write_text(str(centre))
        assert minimum(config) == centre


def test_modules_beside_the_file_are_its_own_and_never_stale(tmp_path):
    for folder, centre in ("a", 1), ("a", 2), ("b", 3):
        config = project(tmp_path / folder, "from helper import C")
        (tmp_path / folder / "helper.py").write_text(f"C = {centre}\n")
        assert minimum(config) == centre
    assert sum(entry.startswith(str(tmp_path)) for entry in sys.path) == 1


def test_a_file_named_like_a_library_does_not_replace_it(tmp_path):
    import random

    top = (
        "from __future__ import annotations\nimport dataclasses\n@dataclasses.dataclass\nclass A:\n  c: int\nC = A(4).c"
    )
    assert minimum(project(tmp_path, top, name="random.py")) == 4
    assert sys.modules["random"] is random


def test_a_failure_names_the_line(tmp_path):
    with pytest.raises(distlangevin.InputError, match=r"No module named 'absent' \(line 2\)"):
        distlangevin.run(project(tmp_path, "C = 1\nimport absent"))


def test_chains_that_do_not_move_get_a_warning(recwarn):
    pytest.importorskip("arviz")
    config = {"steps": 8000, "graph": {"kind": "ring", "nodes": 4}, "record": {"states_every": 100}}
    config |= {"objective": {"kind": "double_well"}, "init": {"kind": "uniform", "low": 0.5, "high": 1.5}}
    distlangevin.run(config | {"dynamics": {"step": 0.01, "sigma": 0.01}}).to_arviz()
    assert not [warning for warning in recwarn if "do not move" in str(warning.message)]
    with pytest.warns(UserWarning, match="do not move"):
        distlangevin.run(config | {"dynamics": {"step": 0.01}}).to_arviz()


@pytest.mark.thorough
def test_only_root_needs_the_graph_and_the_arrays():
    script = """
import numpy as np, distlangevin
from mpi4py import MPI
given = {"graph": 1 - np.eye(3), "init": np.ones((3, 1)), "data": (np.ones((3, 1)), np.ones(3))}
if MPI.COMM_WORLD.rank:
    given = dict.fromkeys(given)
result = distlangevin.run({"steps": 2, "objective": {"kind": "least_squares"}}, **given)
assert result.summary["ranks"] == 2 and (result.state == 1).all()
"""
    done = python(2, "-c", script)
    assert done.returncode == 0, done.stderr
