"""What `doctor` finds. MPI is started late, and only where it can be, as it may be what is broken."""

import json
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from distlangevin.comm import local
from distlangevin.comm.launcher import launch_environment
from distlangevin.errors import InputError
from distlangevin.experiment.spawn import child_environment

# A variable that each launcher sets for its ranks. Either mpirun may itself run under srun.
LAUNCHED_BY: dict[str, tuple[str, local.Family | None]] = {
    "OMPI_COMM_WORLD_SIZE": ("Open MPI's mpirun", "openmpi"),
    "MPI_LOCALNRANKS": ("MPICH's mpirun", "mpich"),
    "SLURM_STEP_NUM_TASKS": ("srun", None),
    "PMI_SIZE": ("a PMI launcher", None),
}
TIMEOUT_SECONDS = 120  # for two ranks to start, compile and measure
PARTICLES, DIM, STEPS = 10_000, 10, 100
NOISY_RUN = {
    "steps": STEPS,
    "graph": {"kind": "torus", "shape": [100, PARTICLES // 100]},
    "objective": {"kind": "quadratic", "dim": DIM, "condition": 2},
    "dynamics": {"step": 0.005, "sigma": 0.1},
    "record": {"every": STEPS},
}


@dataclass
class Diagnosis:
    python: str = sys.executable
    library: str | None = None
    launcher: str | None = None
    match: bool | None = None  # None if either is missing
    ranks: int = 0
    hosts: list[dict[str, Any]] = field(default_factory=list)  # name, ranks and cores of each
    threads: dict[str, str] = field(default_factory=dict)
    latency_seconds: float | None = None
    bandwidth_bytes_per_second: float | None = None
    measured_between: list[str] | None = None
    seconds_per_coordinate_step: float | None = None
    reason: str | None = None  # why figures are missing
    problems: list[str] = field(default_factory=list)  # jobs will fail
    advice: list[str] = field(default_factory=list)


def diagnose() -> Diagnosis:
    """Collective under a launcher, where only root's answer is complete. With none, it starts two ranks."""
    threads = {name: value for name, value in sorted(os.environ.items()) if name.endswith("_NUM_THREADS")}
    found = Diagnosis(threads=threads)
    environment = launch_environment()
    launched = next((by for variable, by in LAUNCHED_BY.items() if variable in environment), None)
    try:
        if launched:
            _examine_job(found, *launched)
        else:
            _examine_machine(found)
    except InputError as error:
        found.problems.append(str(error))
        found.reason = "MPI does not work yet."
    return found


def _examine_job(found: Diagnosis, launcher: str, family: local.Family | None) -> None:
    found.launcher = launcher
    library = local.library()
    found.library, found.match = library.name, False
    if family not in (None, library.family):  # Starting MPI now could end the process with no message.
        raise InputError(
            f"This job was started by {launcher}, but the library in use is {library.name}, so its ranks "
            f"cannot see each other. Start it with {local.matching_launcher().path}."
        )
    _measure(found)
    found.match = True


def _examine_machine(found: Diagnosis) -> None:
    found.launcher = on_path = shutil.which("mpirun") or shutil.which("mpiexec")
    library = local.library()
    found.library = library.name
    found.match = local.identify(on_path).family == library.family if on_path else None
    try:
        matching = local.matching_launcher().path
    except InputError as error:
        found.problems.append(str(error))
        _measure(found)
        return
    fix = f"Put {Path(matching).parent} first on PATH, or use `distlangevin launch`."
    if on_path is None:
        found.launcher, found.match = matching, True
        found.advice.append(f"There is no mpirun on PATH. {fix}")
    elif not found.match:
        found.problems.append(f"{on_path} does not belong to {library.name}, but {matching} does. {fix}")
    measured = _on_two_ranks()
    known_here = "python", "library", "launcher", "match", "problems", "advice"
    vars(found).update({name: value for name, value in measured.items() if name not in known_here})
    found.advice += measured["advice"]


def _on_two_ranks() -> dict[str, Any]:
    line = [*local.mpirun_command(2), sys.executable, "-m", "distlangevin", "doctor", "--json"]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        line, env=child_environment(), stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True
    ) as job:
        try:
            output, errors = job.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            job.terminate()  # Unlike a kill, this lets the launcher end its ranks.
            raise InputError(
                f"Two ranks started by {line[0]} hung. Check that {platform.node()} resolves to this "
                "machine, and that no firewall keeps it from itself."
            ) from None
    try:  # MPI libraries may print warnings before and after the JSON.
        measured: dict[str, Any] = json.JSONDecoder().raw_decode(output, output.index('{\n "python"'))[0]
    except ValueError:
        raise InputError(f"{line[0]} could not run two ranks: {(errors or output).strip()[-1000:]}") from None
    if measured["problems"]:
        raise InputError(" ".join(measured["problems"]))
    return measured


def _measure(found: Diagnosis) -> None:
    """Collective."""
    from distlangevin.api import run
    from distlangevin.comm.channel import open_channel
    from distlangevin.comm.ledger import Purpose
    from distlangevin.comm.probe import alone, latency_and_bandwidth

    with open_channel() as channel:
        places = channel.gather((platform.node(), local.usable_cores()), Purpose.SETUP)
        found.ranks, found.hosts = channel.size, _hosts(places)
        found.advice += [
            f"{host['name']} runs {host['ranks']} ranks on {host['cores']} cores, so they wait for each "
            "other's turns and the figures are poor. Use fewer ranks."
            for host in found.hosts
            if host["ranks"] > host["cores"]
        ]
        if channel.size == 1:
            found.reason = "Latency and bandwidth need two ranks."
        else:
            # The link between hosts is the one that limits a job.
            hosts = [host for host, _ in places]
            elsewhere = (rank for rank, host in enumerate(hosts) if host != hosts[0])
            partner = channel.broadcast(next(elsewhere, 1), Purpose.SETUP)
            found.latency_seconds, found.bandwidth_bytes_per_second = latency_and_bandwidth(channel, partner)
            found.measured_between = [hosts[0], hosts[partner]] if hosts else None
        seconds = channel.on_root(
            lambda: min(run(NOISY_RUN, comm=alone()).summary["seconds"]["compute"] for _ in range(3))
        )
        found.seconds_per_coordinate_step = seconds / (PARTICLES * DIM * STEPS)


def _hosts(places: list[tuple[str, set[int]]]) -> list[dict[str, Any]]:
    by_host: dict[str, list[set[int]]] = {}
    for host, cores in places:
        by_host.setdefault(host, []).append(cores)
    return [{"name": host, "ranks": len(ranks), "cores": len(set().union(*ranks))} for host, ranks in by_host.items()]
