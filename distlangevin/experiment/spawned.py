"""The program of each rank that `spawn` starts."""

import fcntl
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any

import cloudpickle

from distlangevin.comm.channel import world
from distlangevin.errors import InputError
from distlangevin.experiment.spawn import OUTCOME, PARENT_LOCK, REQUEST
from distlangevin.garbage import collect_less_often

REPEAT_SECONDS = 0.2


def main(folder: Path) -> None:
    collect_less_often()
    everyone = world()

    def abort(communicator: Any, status: int) -> None:
        """The channel ends the job on an exception that only this rank has met. The parent gets it first."""
        error = sys.exception()
        if error is not None:
            error.add_note(f"On rank {everyone.rank}:\n{traceback.format_exc()}")
            _hand_back(folder, _sendable(error))
        everyone.Abort(status)

    communicator = type("Reporting", (type(everyone),), {"Abort": abort})(everyone)
    if everyone.rank == 0:
        signal.signal(signal.SIGUSR1, lambda *_: None)  # outside the run, it must not kill
        threading.Thread(target=_stop_once_released, args=(folder / PARENT_LOCK,), daemon=True).start()
    outcome: object
    try:
        task = pickle.loads((folder / REQUEST).read_bytes())
        outcome = task(communicator)
    except InputError as error:  # every rank has it
        outcome = error
    except Exception:
        communicator.Abort(1)
    if everyone.rank == 0:
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)  # Python drops its handlers as it exits
        _hand_back(folder, outcome)


def _stop_once_released(lock: Path) -> None:
    with lock.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
    while True:  # the run may not be listening yet
        os.kill(os.getpid(), signal.SIGUSR1)
        time.sleep(REPEAT_SECONDS)


def _sendable(error: BaseException) -> BaseException:
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RuntimeError("".join(traceback.format_exception(error)))
    return error


def _hand_back(folder: Path, outcome: object) -> None:
    """Write the outcome for the parent. The write is atomic, as several ranks may fail at once."""
    unfinished = folder / f"{OUTCOME}-{os.getpid()}"
    unfinished.write_bytes(cloudpickle.dumps(outcome))
    unfinished.replace(folder / OUTCOME)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
