"""Profiles for schedulers. No path goes into a directive: jobs are submitted from their result folder."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import model_validator

from distlangevin.cluster.profile import MOST_RANKS, Name, Profile, must_match
from distlangevin.cluster.task import Task
from distlangevin.errors import InputError
from distlangevin.section import key

SHORTEST_WORK = 120  # seconds: Slurm may signal a minute early, and the ranks need time to start
SRUN_PLUGINS = {"mpich": "pmi2", "intel": "pmi2", "openmpi": "pmix", "cray": "cray_shasta"}
# Under srun, Intel MPI's ranks find each other only through Slurm's own PMI library.
INTEL_PMI = 'export I_MPI_PMI_LIBRARY="${I_MPI_PMI_LIBRARY:-libpmi2.so.0}"'

Time = Annotated[str, must_match(r"\d{1,5}:[0-5]\d:[0-5]\d", 'hours:minutes:seconds, such as "48:00:00"')]
Names = Annotated[str, must_match(r"\w[\w.-]*(,\w[\w.-]*)*", "a name, or names joined by commas")]
SlurmOption = Annotated[
    str,
    must_match(r"--[a-z][a-z-]*(=[\w@+=:,./&|*()\[\]-]+)?", 'a long option of plain words, such as "--qos=long"'),
]
PbsOption = Annotated[
    str, must_match(r"-[A-Za-z]( [\w@+=:,./-]+)?", 'an option of plain words, such as "-l place=scatter"')
]


class Scheduler(Profile):
    nodes: int = key("How many nodes the job has, or each task of an array.", 1, ge=1, le=MOST_RANKS)
    ranks_per_node: int = key("How many ranks each node runs.", 1, ge=1, le=MOST_RANKS)
    time: Time = key("The time limit, as hours:minutes:seconds in quotes.", "01:00:00")
    warning_seconds: int = key("How long before the limit the run stops and saves.", 120, ge=1, le=65535)
    memory_gb: int | None = key("Memory for each node. By default, the site's choice.", None, ge=1)
    account: Name | None = key("The account to charge.", None)
    array_tasks: int = key("A sweep is shared out over at most this many jobs.", 16, ge=1, le=MOST_RANKS)

    @model_validator(mode="after")
    def _leaves_time_to_work(self) -> Self:
        if self.working_seconds() < SHORTEST_WORK:
            raise ValueError(
                f"time = {self.time} must exceed warning_seconds = {self.warning_seconds} by at least "
                f"{SHORTEST_WORK} seconds, or the job would stop before it did any work"
            )
        return self

    def working_seconds(self) -> int:
        hours, minutes, seconds = map(int, self.time.split(":"))
        return 3600 * hours + 60 * minutes + seconds - self.warning_seconds

    def mpirun_on_nodes(self) -> list[str]:
        """Either MPI's launcher learns the nodes from the scheduler."""
        return [*self.mpirun(), *self.exports(), "-n", str(self.nodes * self.ranks_per_node)]

    def array_size(self, task: Task) -> int:
        """The number of jobs. A single job is not submitted as an array, because PBS refuses an array of one."""
        return min(self.array_tasks, task.runs or 1)

    def part(self, task: Task, variable: str) -> str | None:
        """Shell text for a job's share of a study, from the variable that holds its index in the array."""
        return f'"${variable}/{self.array_size(task)}"' if self.array_size(task) > 1 else None


class Slurm(Scheduler):
    """Slurm. Near its time limit, the job writes a checkpoint and goes back into the queue."""

    kind = "slurm"
    submitter = "sbatch"

    partition: Names | None = key("The partition. By default, the site's choice.", None)
    requeues: int = key("How many times an interrupted job may put itself back in the queue.", 20, ge=0)
    options: list[SlurmOption] = key('More options for sbatch, such as "--qos=long".', [])

    def directives(self, task: Task) -> list[str]:
        if character := re.search(r"[%\\]", str(task.folder)):
            raise InputError(
                f"Slurm would read the {character[0]} in {task.folder} as part of a pattern, and fail to open the "
                "job's log. Give -o a path without one."
            )
        array = self.array_size(task) > 1
        values = {
            "job-name": task.name,
            "nodes": self.nodes,
            "ntasks-per-node": self.ranks_per_node,
            "time": self.time,
            "mem": f"{self.memory_gb}G" if self.memory_gb else None,
            "partition": self.partition,
            "account": self.account,
            "array": f"0-{self.array_size(task) - 1}" if array else None,
            "output": "job-%A_%a.log" if array else "job-%j.log",
            "open-mode": "append",
            "signal": f"B:USR1@{self.warning_seconds}",
        }
        options = [f"--{name}={value}" for name, value in values.items() if value]
        return [f"#SBATCH {option}" for option in (*options, "--requeue", *self.options)]

    def body(self, task: Task) -> list[str]:
        # One task of an array has the array's own id, which would requeue them all.
        job = "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" if self.array_size(task) > 1 else "$SLURM_JOB_ID"
        preparation = [INTEL_PMI] if self._uses_srun() and self.vendor() == "intel" else []
        return [
            *preparation,
            self.start(self._launcher(), task, self.part(task, "SLURM_ARRAY_TASK_ID")) + " &",
            "launcher=$! waiting=1",
            "set +e",
            "# Slurm warns this shell, and the launcher passes it on. A signal cuts a wait short.",
            """trap 'kill -USR1 "$launcher"; waiting=1' USR1""",
            'while ((waiting)); do waiting=0; wait "$launcher"; status=$?; done',
            f"if ((status == 75 && SLURM_RESTART_COUNT < {self.requeues})); then",
            f'    scontrol requeue Incomplete "{job}"  # a cancelled job stays cancelled',
            "fi",
            'exit "$status"',
        ]

    def _uses_srun(self) -> bool:
        if self.launcher:
            return Path(self.launcher).name == "srun"
        # Under srun, MPICH on UCX fails to start now and then: its addresses overflow Slurm's pmi2 plugin.
        return self.vendor() in ("openmpi", "cray")

    def _launcher(self) -> list[str]:
        if not self._uses_srun():
            return self.mpirun_on_nodes()
        plugin = SRUN_PLUGINS[self.vendor()]
        # Killing on a bad exit could turn the ranks' status 75 into 137; --wait still ends a broken job.
        return [self.launcher or "srun", f"--mpi={plugin}", "--export=ALL", "--kill-on-bad-exit=0", "--wait=5"]


class Pbs(Scheduler):
    """OpenPBS or PBS Professional. Near its time limit, the job writes a checkpoint and ends."""

    kind = "pbs"
    submitter = "qsub"

    queue: Name | None = key("The queue. By default, the site's choice.", None)
    options: list[PbsOption] = key('More options for qsub, such as "-l place=scatter".', [])

    def directives(self, task: Task) -> list[str]:
        if character := re.search(r"[^\w./+-]", str(task.folder), re.ASCII):
            raise InputError(
                f"PBS copies a job's log with scp, which can misread the {character[0]!r} in {str(task.folder)!r}. "
                "Give -o a path of letters, digits and . _ + -"
            )
        memory = f":mem={self.memory_gb}gb" if self.memory_gb else ""
        each = self.ranks_per_node
        options = [
            f"-N {task.name}",
            f"-l select={self.nodes}:ncpus={each}:mpiprocs={each}{memory}",
            f"-l walltime={self.time}",
        ]
        if self.queue:
            options.append(f"-q {self.queue}")
        if self.account:
            options.append(f"-A {self.account}")
        if self.array_size(task) > 1:
            options.append(f"-J 0-{self.array_size(task) - 1}")
        options += ["-S /bin/bash", "-j oe", "-r y", "-V", *self.options]
        return [f"#PBS {option}" for option in options]

    def body(self, task: Task) -> list[str]:
        # PBS gives no warning before its limit, so `timeout` sends the signal instead.
        alarm = ["timeout", "--foreground", "--preserve-status", "--signal=USR1", str(self.working_seconds())]
        return [self.start([*alarm, *self.mpirun_on_nodes()], task, self.part(task, "PBS_ARRAY_INDEX"))]
