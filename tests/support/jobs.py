"""Starting real MPI jobs from plain pytest, always with a timeout."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import cloudpickle

BIN = Path(sys.executable).parent
TIMEOUT = 300  # the first job compiles
# Open MPI's switches for running as root and with more ranks than cores. MPICH ignores them.
PERMISSIONS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}
BATCH = """
import pickle, sys
from distlangevin.garbage import collect_less_often
collect_less_often()
import distlangevin
from mpi4py import MPI

jobs = pickle.load(open(sys.argv[1], "rb"))
results = []
for config, options in jobs:
    results.append(distlangevin.run(config, **options))
    if MPI.COMM_WORLD.rank == 0:  # read them now, as a later job may resume the folder
        results[-1].columns, results[-1].state
if MPI.COMM_WORLD.rank == 0:
    pickle.dump(results, open(sys.argv[2], "wb"))
"""


def environment(**extra):
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    return dict(os.environ, PATH=path, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", **PERMISSIONS, **extra)


def command(ranks, *words, preload=()):
    """`python WORDS` on some ranks, or with no launcher if `ranks` is None."""
    launcher = [] if ranks is None else ["mpiexec", "-n", str(ranks)]
    return [*launcher, *(["env", *preload] if preload else []), sys.executable, *map(str, words)]


def python(ranks, *words, cwd=None, preload=(), env=None):
    line, variables = command(ranks, *words, preload=preload), environment(**env or {})
    return subprocess.run(line, cwd=cwd, env=variables, text=True, capture_output=True, timeout=TIMEOUT)


def cli(ranks, *words, **options):
    return python(ranks, "-m", "distlangevin", *words, **options)


def bare_run(config):
    """In this process, and without the accounting, which is most of a short run's time."""
    from distlangevin.experiment.run import Request, execute

    return execute(Request(config, accounting=False))


def run_on(ranks, configs, folder, shim=None, earlier=()):
    """Run configs, or (config, keywords) pairs, in one job. With a shim, their ledgers must equal its count.

    `earlier` has the summaries of the one-rank runs that these resume, whose collective calls the shim did not see.
    """
    folder = Path(folder) / f"job-{len(list(Path(folder).glob('job-*')))}"
    folder.mkdir()
    jobs = [config if isinstance(config, tuple) else (config, {}) for config in configs]
    (folder / "jobs").write_bytes(cloudpickle.dumps(jobs))
    words = "-c", BATCH, folder / "jobs", folder / "results"
    done = python(ranks, *words, preload=counting(shim, folder))
    assert done.returncode == 0, done.stderr
    results = pickle.loads((folder / "results").read_bytes())
    if shim:
        assert_ledger_equals_shim([result.summary for result in results], folder, earlier)
    return results


def build_shim(folder):
    prefix, source, target = Path(sys.prefix), Path(__file__).parent / "mpicount.c", folder / "mpicount.so"
    libraries = sorted(prefix.glob("lib/libmpi.so.[0-9][0-9]"))
    if not shutil.which("cc") or not libraries:
        raise FileNotFoundError("the PMPI shim needs a C compiler, and an MPI wheel on Linux")
    flags = ["-O2", "-shared", "-fPIC", "-pthread", f"-I{prefix}/include", f"-Wl,-rpath,{prefix}/lib"]
    subprocess.run(["cc", *flags, source, libraries[0], "-o", target], check=True, timeout=120)
    return target


def counting(shim, folder):
    return [f"LD_PRELOAD={shim}", f"MPICOUNT_DIR={folder}"] if shim else []


def assert_ledger_equals_shim(summaries, folder, earlier=()):
    """Per pair of ranks, in messages and bytes; and in collective calls."""
    reports = [json.loads(path.read_text()) for path in Path(folder).glob("rank*.json")]
    assert len(reports) == summaries[0]["ranks"]
    for unit in ("messages", "bytes"):
        counted = {(r["rank"], int(target)): sent[unit] for r in reports for target, sent in r["sent"].items()}
        booked = Counter()
        for pair in (pair for summary in summaries for pair in summary["traffic"]):
            booked[pair["source"], pair["target"]] += pair[unit]
        assert dict(booked) == counted
        assert sum(a[unit] for s in summaries for a in s["ledger"].values()) == sum(counted.values())
    collectives = _collectives(summaries) - _collectives(earlier)
    assert {sum(report["collectives"].values()) for report in reports} == {collectives}


def _collectives(summaries):
    return sum(account["collectives"] for summary in summaries for account in summary["ledger"].values())
