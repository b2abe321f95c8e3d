"""`distlangevin.run(..., ranks=P)`. Each case is a plain script, so that it has a timeout."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support.jobs import TIMEOUT, environment, python

import distlangevin

README = Path(__file__).parents[2] / "README.md"
RING = {"steps": 100, "graph": {"kind": "ring", "nodes": 8}, "dynamics": {"step": 0.1}}
OWN_CODE = f"""
import numpy as np, pytest, distlangevin
from beside import STIFFNESS

config = {RING} | {{"objective": {{"dim": 2}}}}
code = dict(value=lambda x, ids: STIFFNESS * (x * x).sum(axis=1) / 2, gradient=lambda x, ids: STIFFNESS * x)
alone = distlangevin.run(config, **code)  # MPI is now running in this process
spread = distlangevin.run(config, ranks=2, **code)
assert spread.summary["ranks"] == 2 and spread.summary["final"]["mpi_messages"] == 200
assert np.array_equal(spread.state, alone.state)

with pytest.raises(distlangevin.InputError, match="Did you mean 'step'"):
    distlangevin.run(config, ranks=2, set={{"dynamics.stpe": 1}}, **code)

class Mine(Exception):
    pass

calls = []
def failing(x, ids):
    calls.append(1)
    if len(calls) > 80 and 7 in ids:
        raise Mine("late")
    return STIFFNESS * x

with pytest.raises(Mine, match="late"):
    distlangevin.run(config, ranks=2, **code | dict(gradient=failing))
"""
ENDLESS = f"""
import distlangevin
try:
    distlangevin.run({RING | {"steps": 2_000_000_000, "record": {"every": 1_000_000}}}, "run", ranks=2)
except distlangevin.Interrupted as stopped:
    print(stopped.result.summary["status"])
"""


@pytest.mark.thorough
def test_the_manuals_comparison_takes_ten_lines_and_counts_real_messages(tmp_path):
    example = re.search(r"```python\n(.*?)```", README.read_text(), re.DOTALL)[1]
    assert len(example.splitlines()) <= 10
    check = "import json; print(json.dumps({l.get_label(): l.get_xydata()[-1].tolist() for l in ax.lines}))"
    (tmp_path / "compare.py").write_text(example + check)
    done = python(None, "compare.py", cwd=tmp_path, env={"MPLBACKEND": "agg"})
    assert done.returncode == 0, done.stderr
    ends = json.loads(done.stdout)
    # Four ranks on a ring each write to two others in every step.
    assert ends["dgd"][0] == ends["gradient_tracking"][0] == 8 * 300
    assert ends["gradient_tracking"][1] < 1e-15 < 1e-3 < ends["dgd"][1]
    assert (tmp_path / "comparison.png").exists()


@pytest.mark.thorough
def test_own_code_and_its_exceptions_travel(tmp_path):
    (tmp_path / "beside.py").write_text("STIFFNESS = 2.0")
    (tmp_path / "script.py").write_text(OWN_CODE)
    done = python(None, tmp_path / "script.py")
    assert done.returncode == 0, done.stderr


@pytest.mark.thorough
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_the_ranks_checkpoint_and_end_with_their_parent(tmp_path, ending):
    script = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler){ENDLESS}"
    options = {"cwd": tmp_path, "env": environment(TMPDIR=str(tmp_path)), "stdout": subprocess.PIPE, "text": True}
    parent, family = subprocess.Popen([sys.executable, "-c", script], **options), []
    try:
        deadline = time.monotonic() + TIMEOUT
        while not (tmp_path / "run" / "summary.json").exists():
            assert parent.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        family = psutil.Process(parent.pid).children(recursive=True)
        parent.send_signal(ending)
        printed = parent.communicate(timeout=TIMEOUT)[0]  # the ranks hold this pipe too
        assert printed == "interrupted\n" * (ending == signal.SIGINT)
        _, alive = psutil.wait_procs(family, timeout=2)
        assert len(family) >= 3 and all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
    finally:
        parent.kill()
        for process in psutil.wait_procs(family, timeout=0)[1]:
            process.kill()
    assert distlangevin.load(tmp_path / "run").summary["status"] == "interrupted"
    assert (tmp_path / "run" / "checkpoint.npz").exists()


@pytest.mark.parametrize("ranks", [0, 2.0, True, "4", 10**6])
def test_bad_rank_counts(ranks):
    with pytest.raises(distlangevin.InputError, match="whole number"):
        distlangevin.run(RING, ranks=ranks)


def test_refused_under_a_launcher_or_with_a_communicator(monkeypatch):
    with pytest.raises(distlangevin.InputError, match="only one of them"):
        distlangevin.run(RING, ranks=2, comm=object())
    monkeypatch.setenv("PMI_SIZE", "3")
    with pytest.raises(distlangevin.InputError, match="already started 3 copies"):
        distlangevin.run(RING, ranks=2)


def test_what_cannot_be_sent_is_refused():
    unsendable = (number for number in range(3))
    with pytest.raises(distlangevin.InputError, match="cannot be sent"):
        distlangevin.run(RING, ranks=2, value=lambda x, ids: unsendable, gradient=lambda x, ids: x)
