"""What the launcher says about this process, known before MPI starts."""

import os

SIZE_VARIABLES = "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"
RANK_VARIABLES = "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"
THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"
NO_LIBRARY = (
    "No MPI library was found. Install the embedded one with `pip install 'mpich>=5'`, or load your site's MPI module."
)


def _first_of(variables: tuple[str, ...], default: int) -> int:
    return next((int(os.environ[name]) for name in variables if name in os.environ), default)


def launched_size() -> int:
    """How many copies the innermost launcher started."""
    return _first_of(SIZE_VARIABLES, 1)


def launched_rank() -> int:
    return _first_of(RANK_VARIABLES, 0)
