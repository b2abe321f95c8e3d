"""Handing a job script to a scheduler, or running it here."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from distlangevin.cluster.profile import Profile
from distlangevin.cluster.task import SCRIPT, Task
from distlangevin.errors import InputError
from distlangevin.results.folder import Folder


def require_submitter(profile: Profile) -> None:
    if profile.submitter and not shutil.which(profile.submitter):
        raise InputError(
            f"{profile.submitter} is not on PATH. Launch from the cluster's login node, "
            "or add --dry-run to see the script."
        )


def write_script(profile: Profile, task: Task, resume: bool) -> Path:
    """The script always resumes, so this is where an earlier result is protected."""
    script = os.fsencode(profile.script(task))
    with closing(Folder(task.folder)) as folder:
        if task.runs is None:
            folder.require_empty(resume, "--resume to continue it")
        folder.write(SCRIPT, script)
    return task.folder / SCRIPT


def submit(submitter: str, script: Path) -> str:
    """Returns the scheduler's answer, which names the job."""
    done = subprocess.run([submitter, script.name], cwd=script.parent, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(f"{submitter} refused {script}. Change the profile to suit:\n{done.stderr.strip()}")
    return (done.stderr + done.stdout).strip()


def become(script: Path) -> NoReturn:
    """This process turns into the launcher, which so gets its signals and gives its exit status."""
    os.execvp("bash", ["bash", str(script)])
