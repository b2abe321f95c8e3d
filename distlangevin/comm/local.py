"""This machine's MPI library and launchers, found without starting MPI in this process."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from distlangevin.comm.missing import missing_library_message
from distlangevin.errors import InputError

# Intel MPI, MVAPICH and Cray MPICH descend from MPICH, and take its launcher's options.
Family = Literal["mpich", "openmpi"]
# srun needs different options for each of these vendors.
Vendor = Literal["mpich", "openmpi", "intel", "cray"]

LAUNCHER_NAMES = "mpirun", "mpiexec", "mpiexec.hydra", "mpirun.mpich", "mpirun.openmpi"
TIMEOUT = 60  # seconds, for a program on a slow shared disk to say what it is
ASK_LIBRARY = """
import json, sys
try:
    import mpi4py
    mpi4py.rc.initialize = False
    from mpi4py import MPI
except (ImportError, RuntimeError) as error:
    sys.exit(str(error))
print(json.dumps([*MPI.get_vendor(), MPI.Get_library_version()]))
"""


class Library(NamedTuple):
    name: str
    vendor: Vendor

    @property
    def family(self) -> Family:
        return family_of(self.vendor)


def family_of(vendor: Vendor) -> Family:
    return "openmpi" if vendor == "openmpi" else "mpich"


class Launcher(NamedTuple):
    path: str
    family: Family | None  # None if it does not say


@cache
def library() -> Library:
    """The MPI that mpi4py loads. Another process is asked, as one that holds MPI cannot safely start jobs."""
    asked = subprocess.run([sys.executable, "-c", ASK_LIBRARY], capture_output=True, text=True, timeout=TIMEOUT)
    if asked.returncode:
        raise InputError(missing_library_message(asked.stderr))
    name, version, description = json.loads(asked.stdout.splitlines()[-1])
    return Library(f"{name} {'.'.join(map(str, version))}", vendor_of(f"{name} {description}"))


def vendor_of(description: str) -> Vendor:
    """From the library's name, and what MPI_Get_library_version returns."""
    marks: dict[str, Vendor] = {"Open MPI": "openmpi", "Intel(R) MPI": "intel", "CRAY MPICH": "cray"}
    return next((vendor for mark, vendor in marks.items() if mark in description), "mpich")


def launchers() -> Iterator[Launcher]:
    """Those beside this Python, where a wheel puts its own, and then those on PATH."""
    seen = set()
    for folder in [str(Path(sys.executable).parent), *os.get_exec_path()]:
        for name in LAUNCHER_NAMES:
            if (path := shutil.which(name, path=folder)) and (real := Path(path).resolve()) not in seen:
                seen.add(real)
                yield identify(str(Path(path).absolute()))


@cache
def identify(path: str) -> Launcher:
    try:
        asked = subprocess.run([path, "--version"], capture_output=True, timeout=TIMEOUT)
    except OSError, subprocess.TimeoutExpired:
        return Launcher(path, None)
    if b"Open MPI" in asked.stdout or b"OpenRTE" in asked.stdout:
        return Launcher(path, "openmpi")
    if b"Intel(R) MPI" in asked.stdout:
        # Its mpirun is a shell script that dies of SIGUSR1, and leaves the ranks running. This is what it calls.
        return Launcher(shutil.which("mpiexec.hydra", path=Path(path).parent) or path, "mpich")
    return Launcher(path, "mpich" if b"HYDRA" in asked.stdout else None)


def matching_launcher() -> Launcher:
    wanted = library()
    if found := next((launcher for launcher in launchers() if launcher.family == wanted.family), None):
        return found
    other = next(launchers(), None)
    about_other = f"; {other.path} belongs to another MPI" if other else ""
    raise InputError(
        f"No mpirun for {wanted.name} was found beside {sys.executable} or on PATH{about_other}. "
        "Put that library's bin folder on PATH, or load its module."
    )


def permissions(family: Family) -> list[str]:
    """Open MPI must be asked to run as root."""
    return ["--allow-run-as-root"] if family == "openmpi" and os.geteuid() == 0 else []


def local_options(family: Family, ranks: int) -> list[str]:
    """For one host only: given several, --oversubscribe makes Open MPI put every rank on the first."""
    if family == "openmpi":  # bound ranks of two jobs would share the same first cores
        return ["--oversubscribe", "--bind-to", "none", "-n", str(ranks)]
    return ["-n", str(ranks)]


def mpirun_command(ranks: int) -> list[str]:
    """The words that go before a program, to start `ranks` copies of it on this machine."""
    family = library().family
    return [matching_launcher().path, *permissions(family), *local_options(family, ranks)]


def usable_cores() -> set[int]:
    """The cores that this process may run on. macOS does not restrict them."""
    return os.sched_getaffinity(0) if sys.platform == "linux" else set(range(os.cpu_count() or 1))
