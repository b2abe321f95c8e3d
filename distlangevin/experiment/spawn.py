"""Running a request on new MPI ranks, from a process that no launcher started.

The two sides meet in a private folder. The parent holds a lock in it for as long as the run should go on, so
the ranks stop cleanly when it releases the lock, and also when it is killed.
"""

import fcntl
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, cast

from distlangevin.comm.launcher import THREAD_VARIABLES, launched_size, outer_job_variables
from distlangevin.comm.local import mpirun_command
from distlangevin.errors import InputError
from distlangevin.results.result import Result

REQUEST, OUTCOME, PARENT_LOCK, LOG = "request", "outcome", "parent-lock", "log"
MOST_RANKS = 1024
LOG_TAIL = 4000  # characters


def on_ranks[T](task: Callable[[Any], T], ranks: int | None, comm: Any) -> T:
    """Call the collective `task(communicator)` on so many new ranks, or else on those that exist."""
    if ranks is not None:
        check_ranks(ranks, comm)
    if ranks is None or ranks == 1:
        return task(comm)
    return cast(T, run_on_new_ranks(task, ranks))


def check_ranks(ranks: object, comm: Any) -> None:
    if isinstance(ranks, bool) or not isinstance(ranks, Integral) or not 1 <= int(ranks) <= MOST_RANKS:
        raise InputError(f"ranks must be a whole number from 1 to {MOST_RANKS:,}, but it is {ranks!r}.")
    if comm is not None:
        raise InputError("ranks starts new ranks, and comm names existing ones. Give only one of them.")
    if launched_size() > 1:
        raise InputError(
            f"A launcher already started {launched_size()} copies of this program, and each would start "
            f"{ranks} more. Leave out ranks= to use those, or run the script without mpirun."
        )


def run_on_new_ranks(task: Callable[[Any], object], ranks: int) -> object:
    """Returns root's answer. Whatever the ranks raise is raised here."""
    launcher = mpirun_command(int(ranks))
    with TemporaryDirectory(prefix="distlangevin-") as name, (Path(name) / PARENT_LOCK).open("wb") as lock:
        folder = Path(name)
        (folder / REQUEST).write_bytes(_packed(task))
        fcntl.flock(lock, fcntl.LOCK_EX)
        with (folder / LOG).open("wb") as log:
            # In a session of its own, Ctrl-C does not reach the launcher, which would kill the ranks.
            job = subprocess.Popen(
                [*launcher, sys.executable, "-P", "-m", "distlangevin.experiment.spawned", name],
                env=child_environment(),
                stdin=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )
        interrupted = _wait(job, lock)
        printed = (folder / LOG).read_text(errors="replace")
        outcome = pickle.loads((folder / OUTCOME).read_bytes()) if (folder / OUTCOME).exists() else None
    if interrupted and not (isinstance(outcome, Result) and outcome.summary["status"] == "interrupted"):
        raise KeyboardInterrupt
    if isinstance(outcome, BaseException):
        raise outcome
    if outcome is None:
        raise RuntimeError(f"The ranks ended with status {job.returncode}.\n{printed[-LOG_TAIL:]}")
    sys.stderr.write(printed)
    return outcome


def _packed(task: object) -> bytes:
    import cloudpickle

    try:
        return cloudpickle.dumps(task)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The config cannot be sent to new ranks: {error}. Create that object inside the function that "
            "uses it, or leave out ranks= and start the script with mpirun."
        ) from error


def child_environment() -> dict[str, str]:
    """Built from `os.environ`, which lacks what an MPI library has set since this process started."""
    dropped = outer_job_variables()
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    return dict.fromkeys(THREAD_VARIABLES, "1") | kept | {"PYTHONPATH": path}


def _wait(job: subprocess.Popen[bytes], lock: IO[bytes]) -> bool:
    """Whether Ctrl-C came. The first lets the ranks write a checkpoint, and a second kills them."""
    try:
        job.wait()
    except KeyboardInterrupt:
        fcntl.flock(lock, fcntl.LOCK_UN)
        job.wait()
        return True
    finally:
        if job.poll() is None:
            _kill(job)
    return False


def _kill(job: subprocess.Popen[bytes]) -> None:
    import psutil

    descendants = psutil.Process(job.pid).children(recursive=True)
    job.kill()
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    job.wait()
