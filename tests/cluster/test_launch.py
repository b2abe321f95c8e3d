"""Profiles and the scripts made from them. Schedulers' own programs are stood in for here."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.jobs import TIMEOUT, cli, environment

from distlangevin.cli import main
from distlangevin.cluster.kinds import PROFILES, SHIPPED, read_profile

RING = 'steps = 20\n[graph]\nkind = "ring"\nnodes = 6\n'
SWEEP = RING + '[sweep]\ntrials = 2\n"graph.nodes" = [6, 8, 10]\n'
AWKWARD = "a b 'c' $(touch pwned) `touch pwned` %j \\ ;#\n#SBATCH --nodes=9 \""
RECORDER = f"""#!{sys.executable}
import json, os, sys
name = os.path.basename(sys.argv[0])
with open(os.environ["CALLS"], "a") as calls:
    print(json.dumps([name, *sys.argv[1:], os.getcwd(), os.getenv("NOTE")]), file=calls)
sys.exit(int(os.getenv(name.upper() + "_STATUS", 0)))
"""


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    """Each call of a stand-in: its name, arguments, working folder and $NOTE."""
    (tmp_path / "bin").mkdir()
    for name in ("sbatch", "srun", "scontrol", "qsub", "timeout", "launcher"):
        (tmp_path / "bin" / name).write_text(RECORDER)
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "ring.toml").write_text(RING)
    (tmp_path / "sweep.toml").write_text(SWEEP)
    (log := tmp_path / "calls").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CALLS", str(log))
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


@pytest.fixture
def script(capsys):
    def dry_run(config, cluster, *settings, output="out"):
        words = [f"--set={setting}" for setting in settings]
        assert main(["launch", config, "--cluster", cluster, "-o", output, "--dry-run", *words]) == 0
        return capsys.readouterr().out

    return dry_run


def execute(script, **variables):
    variables = dict(os.environ, **{name: str(value) for name, value in variables.items()})
    return subprocess.run(["bash", "-c", script], env=variables, timeout=TIMEOUT).returncode


def test_a_profile_of_every_kind_is_shipped():
    assert {read_profile(name).kind for name in SHIPPED} == set(PROFILES)


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
@pytest.mark.parametrize("cluster", ["laptop", "ssh", "slurm"])
def test_awkward_names_stay_text(cluster, mpi, script, calls, tmp_path):
    (config := tmp_path / f"{AWKWARD}.toml").write_text(RING)
    folder = AWKWARD.replace("%j \\", "") if cluster == "slurm" else AWKWARD  # Slurm refuses these two
    note = f"cluster.environment.NOTE={json.dumps(AWKWARD)}"
    text = script(config.name, cluster, f"cluster.mpi={mpi}", "cluster.launcher=launcher", note, output=folder)
    assert execute(text) == 0
    tail = ["run", str(config), "-o", f"{tmp_path / folder}/", "--resume", str(tmp_path), AWKWARD]
    assert [call[-7:] for call in calls()] == [tail]
    assert "--nodes=9" not in text.partition("\nset -e\n")[0]  # sbatch reads directives up to the first command
    assert not (tmp_path / "pwned").exists() and not (tmp_path / folder).exists()


@pytest.mark.parametrize(
    ("config", "cluster", "words", "message"),
    [
        ("ring.toml", "slrum", [], "Did you mean 'slurm'"),
        ("ring.toml", "ring.toml", [], "needs a known kind"),
        ("ring.toml", "slurm", ["--set=cluster.node=2"], "Did you mean 'nodes'"),
        ("ring.toml", "slurm", ["--set=cluster.nodes=0"], "cluster.nodes should be"),
        ("ring.toml", "slurm", ["--set=cluster.time=1h"], "hours:minutes:seconds"),
        ("ring.toml", "slurm", ['--set=cluster.time="00:03:00"'], "before it did any work"),
        ("ring.toml", "slurm", [r'--set=cluster.account="a\n#SBATCH -N9"'], "cluster.account"),
        ("ring.toml", "slurm", [r'--set=cluster.partition="a\n"'], "cluster.partition"),
        ("ring.toml", "slurm", ['--set=cluster.options=["--comment=a b"]'], "cluster.options"),
        ("ring.toml", "slurm", ["--set=cluster.environment.A;B=1"], "environment variable"),
        ("ring.toml", "pbs", ["--set=cluster.queue=$HOME"], "cluster.queue"),
        ("ring.toml", "slurm", ["-o", "100%j"], "Give -o a path"),
        ("ring.toml", "pbs", ["-o", "a b"], "Give -o a path"),
        ("ring.toml", "ssh", ["--dry-run", '--set=cluster.hosts=["-oProxyCommand=x"]'], "cluster.hosts"),
        ("ring.toml", "ssh", ["--dry-run", '--set=cluster.hosts=["a", "a"]'], "ranks_per_host"),
        ("ring.toml", "slurm", ["--set=graph.node=4"], "Did you mean 'nodes'"),
        ("ring.toml", "slurm", ["--set=graph.kind=file", "--set=graph.path=gone.csv"], "gone.csv"),
        ("karate", "slurm", ["--set=objective.data=gone.csv"], "gone.csv"),
        ("sweep.toml", "slurm", ["--set=sweep.graph.nodes=[6, -1]"], "graph.nodes = -1"),
        ("ring.toml", "slurm", ["--resume"], "Add -o DIR"),
    ],
)
def test_bad_input_is_refused_before_anything_is_made(config, cluster, words, message, calls, tmp_path, capsys):
    before = set(tmp_path.iterdir())
    assert main(["launch", config, "--cluster", cluster, *words]) == 2
    assert message in capsys.readouterr().err
    assert not calls() and set(tmp_path.iterdir()) == before


def test_a_result_is_continued_only_on_request(calls, tmp_path, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "summary.json").write_text('{"format_version": 1, "versions": {"distlangevin": "0.1.0"}}')
    words = ["launch", "ring.toml", "--cluster", "slurm", "-o", "out"]
    assert main(words) == 2 and "--resume" in capsys.readouterr().err and not calls()
    assert main([*words, "--resume"]) == 0
    assert calls() == [["sbatch", "job.sh", str(tmp_path / "out"), None]]


def test_a_scheduler_that_refuses_or_is_absent_is_reported(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("QSUB_STATUS", "1")
    assert main(["launch", "ring.toml", "--cluster", "pbs"]) == 2
    assert "qsub refused" in capsys.readouterr().err
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["launch", "ring.toml", "--cluster", "pbs"]) == 2
    assert "login node" in capsys.readouterr().err


@pytest.mark.parametrize(("status", "restarts", "requeued"), [(0, 0, 0), (3, 0, 0), (75, 0, 1), (75, 1, 1), (75, 2, 0)])
def test_slurm_requeues_only_an_interrupted_job_and_not_for_ever(status, restarts, requeued, script, calls):
    text = script("ring.toml", "slurm", "cluster.requeues=2", "cluster.launcher=srun")
    assert execute(text, SRUN_STATUS=status, SLURM_RESTART_COUNT=restarts, SLURM_JOB_ID=7) == status
    assert [call[:4] for call in calls()[1:]] == [["scontrol", "requeue", "Incomplete", "7"]] * requeued


def test_an_array_task_requeues_itself_alone(script, calls):
    text = script("sweep.toml", "slurm", "cluster.launcher=srun")
    assert "#SBATCH --array=0-5\n" in text
    execute(text, SRUN_STATUS=75, SLURM_JOB_ID=7, SLURM_ARRAY_JOB_ID=7, SLURM_ARRAY_TASK_ID=5)
    started, requeued = calls()
    assert started[-4:-2] == ["--part", "5/6"] and requeued[3] == "7_5"


def test_pbs_script(script, calls):
    settings = "cluster.array_tasks=4", "cluster.memory_gb=8", "cluster.queue=long"
    text = script("sweep.toml", "pbs", *settings)
    wanted = "-l select=2:ncpus=2:mpiprocs=2:mem=8gb", "-l walltime=01:00:00", "-q long", "-J 0-3", "-r y"
    assert {f"#PBS {option}" for option in wanted} <= set(text.splitlines())
    assert execute(text, PBS_ARRAY_INDEX=3, TIMEOUT_STATUS=75) == 75
    (call,) = calls()
    assert call[3:5] == ["--signal=USR1", "3480"] and call[-4:-2] == ["--part", "3/4"]
    assert "#PBS -J" not in script("sweep.toml", "pbs", "cluster.array_tasks=1")


def test_a_login_node_needs_no_mpi(tmp_path):
    words = "launch", "sweep.toml", "--cluster", "slurm", "--dry-run"
    broken = {"MPI4PY_LIBMPI": str(tmp_path / "none.so")}
    assert 'mpi = "mpich" or "openmpi"' in cli(None, *words, env=broken).stderr
    assert "--mpi=pmix" in cli(None, *words, "--set=cluster.mpi=openmpi", env=broken).stdout


@pytest.mark.thorough
def test_the_laptop_profile_runs_with_awkward_names(tmp_path):
    (tmp_path / f"{AWKWARD}.toml").write_text(RING)
    words = ["--set=cluster.ranks=2", '--set=init.kind="zeros"', "-o", AWKWARD]
    line = [sys.executable, "-m", "distlangevin", "launch", f"{AWKWARD}.toml", "--cluster", "laptop", *words]
    bare = {name: value for name, value in environment().items() if not name.startswith(("OMPI", "PRTE"))}
    done = subprocess.run(line, env=bare, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / AWKWARD / "summary.json").read_text())["ranks"] == 2
    assert np.array_equal(np.load(tmp_path / AWKWARD / "state.npy"), np.zeros((6, 1)))


def test_the_manual_names_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "clusters.md").read_text()
    keys = {name for profile in PROFILES.values() for name in profile.model_fields}
    assert not {name for name in keys if f"`{name}`" not in manual}
