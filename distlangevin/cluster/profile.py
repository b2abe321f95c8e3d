"""The keys that all cluster profiles have, and the outline of a job script."""

import re
import sys
from pathlib import Path
from shlex import quote
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator

from distlangevin.cluster.task import SIGNATURE, Task
from distlangevin.comm import local
from distlangevin.errors import InputError
from distlangevin.section import Section, key

MOST_RANKS = 1_000_000


def must_match(pattern: str, wanted: str) -> AfterValidator:
    """Require text to match a pattern, because it goes where it cannot be quoted, such as a scheduler's directive."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"{text[:60]!r} is not {wanted}")
        return text

    return AfterValidator(check)


Name = Annotated[str, must_match(r"\w[\w.@-]*", "a name of letters, digits and . _ - @")]
Variable = Annotated[str, must_match(r"[A-Za-z_]\w*", "the name of an environment variable")]


class Profile(Section):
    """Where and how `launch` starts a job."""

    submitter: ClassVar[str | None] = None  # the program that queues a script; without one it runs at once

    mpi: Literal["auto"] | local.Vendor = key(
        'The MPI that the job uses; "mpich" covers MVAPICH. "auto" is the one in use here.', "auto"
    )
    setup: list[str] = key('Lines of shell that run first, such as "module load openmpi".', [])
    environment: dict[Variable, str | int] = key("Variables for every rank. The values stay text.", {})
    python: str | None = key("The Python that the ranks run. By default, the one that runs `launch`.", None)
    launcher: str | None = key("The program that starts the ranks, in place of the one that is found.", None)
    launcher_options: list[str] = key("More words for the launcher, one to an item.", [])

    def script(self, task: Task) -> str:
        lines = [
            "#!/bin/bash",
            *self.directives(task),
            SIGNATURE,
            "set -e",
            *self.setup,
            *(f"export {name}={quote(str(value))}" for name, value in self.variables().items()),
            f"cd {quote(str(Path.cwd()))}",
            *self.body(task),
        ]
        return "\n".join(lines) + "\n"

    def directives(self, task: Task) -> list[str]:
        return []

    def variables(self) -> dict[str, str | int]:
        return self.environment

    def body(self, task: Task) -> list[str]:
        raise NotImplementedError

    def start(self, launcher: list[str], task: Task, part: str | None = None) -> str:
        """The line that starts the ranks."""
        words = map(quote, [*launcher, *self.launcher_options])
        return " ".join([*words, task.command(self.python or sys.executable, part)])

    def family(self) -> local.Family:
        return local.family_of(self.vendor())

    def vendor(self) -> local.Vendor:
        if self.mpi != "auto":
            return self.mpi
        try:
            return local.library().vendor
        except InputError as error:
            hint = ' If only the job has an MPI, name it in the profile: mpi = "mpich" or "openmpi".'
            raise InputError(f"{error}{hint}" if self.submitter or self.setup else str(error)) from None

    def mpirun(self) -> list[str]:
        """The MPI's own launcher, allowed to run as this user."""
        family = self.family()
        if self.launcher and Path(self.launcher).name == "mpirun" and self.vendor() == "intel":
            return [str(Path(self.launcher).with_name("mpiexec.hydra"))]  # Intel's mpirun does not forward signals
        if self.launcher or self.mpi == "auto":
            return [self.launcher or local.matching_launcher().path, *local.permissions(family)]
        # `setup` may put another launcher on PATH, so a job with `setup` looks its launcher up when it starts.
        here = (found.path for found in local.launchers() if found.family == family and not self.setup)
        return [next(here, "mpiexec"), *local.permissions(family)]

    def exports(self) -> list[str]:
        """MPICH hands the whole environment to other hosts, and Open MPI only what is named."""
        if self.family() != "openmpi":
            return []
        return [word for name in self.variables() for word in ("-x", name)]
