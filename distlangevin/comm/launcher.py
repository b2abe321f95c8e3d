"""What the launcher says about this process, known before MPI starts."""

import os
from collections.abc import Mapping
from contextlib import suppress

SIZE_VARIABLES = "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"
RANK_VARIABLES = "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"
MPIRUN_VARIABLES = "OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS"  # set by an mpirun, and never by srun
THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"  # the last is JAX's

# Prefixes of the variables that make a process a rank of some job.
RANK_PREFIXES = "PMI_", "PMIX_", "OMPI_COMM_WORLD_", "MPI_LOCAL", "SLURM_STEP_", "SLURM_STEPID", "SLURM_PROCID"
# Prefixes of those that send an mpirun through a scheduler, or to other hosts. Since 23.11, Slurm sets Hydra's too.
SCHEDULER_PREFIXES = (
    "SLURM_",
    "PBS_",
    "LSB_",
    "PE_HOSTFILE",
    "HYDRA_HOST_FILE",
    "HYDRA_BOOTSTRAP",
    "HYDRA_LAUNCHER",
    "HYDRA_RMK",
    "I_MPI_HYDRA_HOST_FILE",
    "I_MPI_HYDRA_BOOTSTRAP",
    "I_MPI_HYDRA_RMK",
    "I_MPI_PMI",
    "OMPI_MCA_plm_slurm_",
    "PRTE_MCA_plm_slurm_",
)
# These match a prefix above, but only state limits or the user's settings.
HARMLESS_PREFIXES = "SLURM_MEM_PER_", "SLURM_JOB_CPUS_PER_NODE", "SLURM_CPUS_ON_NODE", "SLURM_CONF", "PMIX_MCA_"


def outer_job_variables() -> list[str]:
    """The variables that new ranks on this host must not inherit."""
    return _variables_with(RANK_PREFIXES + SCHEDULER_PREFIXES)


def _variables_with(prefixes: tuple[str, ...]) -> list[str]:
    return [name for name in os.environ if name.startswith(prefixes) and not name.startswith(HARMLESS_PREFIXES)]


def interactive_step_variables() -> list[str]:
    """In a shell from `srun --pty`, the variables that make every command look like one of the step's ranks."""
    if "SLURM_PTY_PORT" not in os.environ or any(name in os.environ for name in MPIRUN_VARIABLES):
        return []
    return [] if _is_launched_task() else _variables_with(RANK_PREFIXES)


def _is_launched_task() -> bool:
    """Whether srun started a program, and not a shell to type in.

    SLURM_PTY_PORT is also set by `srun --pty PROGRAM ARGUMENTS`, and inherited by an srun typed into the shell.
    """
    import psutil

    task = psutil.Process()
    with suppress(psutil.Error):
        for parent in task.parents():
            if parent.name() == "slurmstepd":
                has_arguments = any(not word.startswith("-") for word in task.cmdline()[1:])
                return has_arguments or task.terminal() is None
            task = parent
    return False


def launch_environment() -> Mapping[str, str]:
    """The environment, without what only looks like the work of a launcher."""
    ignored = interactive_step_variables()
    return {name: value for name, value in os.environ.items() if name not in ignored}


def _first_of(variables: tuple[str, ...], default: int) -> int:
    environment = launch_environment()
    return next((int(environment[name]) for name in variables if name in environment), default)


def launched_size() -> int:
    """How many copies the innermost launcher started."""
    return _first_of(SIZE_VARIABLES, 1)


def launched_rank() -> int:
    return _first_of(RANK_VARIABLES, 0)
