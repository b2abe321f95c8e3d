"""Explaining why mpi4py could not load an MPI library."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

# mpi4py tries several names, and the loader reports each that is not there.
ABSENT_NAME = re.compile(r"(.*/)?libmpi\.so[.\d]*: cannot open shared object file")


def missing_library_message(loader_error: str) -> str:
    """`loader_error` is what importing mpi4py.MPI raised."""
    lines = [line.strip().rstrip(".") for line in loader_error.splitlines() if line.strip()] or ["nothing"]
    other_causes = [line for line in lines[1:] if not ABSENT_NAME.match(line)]
    cause = (other_causes or lines)[-1]
    said = f"The loader said: {cause}."
    if ABSENT_NAME.match(cause) and (library := _mvapich_library()):
        folder = shlex.quote(str(Path(sys.prefix, "lib")))
        link = f"ln -s {shlex.quote(str(library))} {folder}/libmpi.so.12"
        return (
            f"mpi4py needs its MPI library to be named libmpi.so.12, but this one is {library}, as in MVAPICH 4.1. "
            f"{said} Give it that name with `{link}`, and `export LD_LIBRARY_PATH={folder}:$LD_LIBRARY_PATH`."
        )
    if chosen := os.environ.get("MPI4PY_LIBMPI"):
        return f"MPI4PY_LIBMPI is {chosen}, which does not load as an MPI library. {said} Correct it, or unset it."
    return (
        f"No MPI library was found that loads. {said} Install the embedded one with `pip install 'mpich>=5'`, "
        "or load your site's MPI module."
    )


def _mvapich_library() -> Path | None:
    """MVAPICH 4.1 has MPICH's binary interface, but not its file name."""
    folders = [Path(entry) for entry in os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep) if entry]
    if chosen := os.environ.get("MPI4PY_LIBMPI"):
        folders = [Path(chosen), Path(chosen).parent]
    elif launcher := shutil.which("mpiexec"):
        folders += [Path(launcher).parents[1] / name for name in ("lib", "lib64")]
    candidates = (folder.absolute() / "libmpi.so.0" for folder in folders)
    return next(filter(Path.exists, candidates), None)
