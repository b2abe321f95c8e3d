"""Handing a job script to a scheduler, or running it here."""

import os
import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from distlangevin.cluster.profile import Profile
from distlangevin.cluster.task import SCRIPT, SIGNATURE, Task
from distlangevin.errors import InputError
from distlangevin.results.folder import LOCK, Folder
from distlangevin.results.ownership import refuse_existing, refuse_foreign_result
from distlangevin.studies.study_folder import StudyFiles


def require_submitter(profile: Profile) -> None:
    if profile.submitter and not shutil.which(profile.submitter):
        raise InputError(
            f"{profile.submitter} is not on PATH. Launch from the cluster's login node, "
            "or add --dry-run to see the script."
        )


def write_script(profile: Profile, task: Task, resume: bool) -> Path:
    """The script always resumes, so this is where an earlier result is protected."""
    script = os.fsencode(profile.script(task))
    if not _is_our_script(task.folder / SCRIPT):
        refuse_existing([task.folder / SCRIPT])
    if task.kind == "run":
        refuse_foreign_result(task.folder)
    else:
        StudyFiles(task.kind).refuse_foreign(task.folder)
    with closing(Folder(task.folder)) as folder:
        if task.kind == "run":
            folder.require_empty(resume, "--resume to continue it")
        folder.write(SCRIPT, script)
    return task.folder / SCRIPT


def _is_our_script(path: Path) -> bool:
    if not path.is_file():
        return False
    text = os.fsdecode(path.read_bytes())
    # The first release did not sign its scripts. They are known by their outline, and by the folder's lock file.
    outline = r"#!/bin/bash\n(#.*\n)*set -e\n(.*\n)*?cd .*\n.* -m distlangevin (run|sweep) .* -o '?/"
    return SIGNATURE in text or (re.match(outline, text) is not None and path.with_name(LOCK).exists())


def submit(submitter: str, script: Path) -> str:
    """Returns the scheduler's answer, which names the job."""
    done = subprocess.run([submitter, script.name], cwd=script.parent, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(f"{submitter} refused {script}. Change the profile to suit:\n{done.stderr.strip()}")
    return (done.stderr + done.stdout).strip()


def exec_script(script: Path) -> NoReturn:
    """Replace this process by the script, so that the launcher receives its signals and sets its exit status."""
    os.execvp("bash", ["bash", str(script)])
