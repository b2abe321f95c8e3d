import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Tests run side by side, and beside MPI jobs: a BLAS pool of their own would only spin.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
pytest.register_assert_rewrite("support")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The maintainers' reference material, which a user's clone does not have."""
    if not SHARED.is_dir():
        pytest.skip("no reference material beside this clone")
    return SHARED


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    """A PMPI library that counts sends independently of the ledger."""
    prefix = Path(sys.prefix)
    libraries = sorted(prefix.glob("lib/libmpi.so.[0-9][0-9]"))
    if not shutil.which("cc") or not libraries:
        pytest.skip("the PMPI shim needs a C compiler, and an MPI wheel on Linux")
    target = tmp_path_factory.mktemp("shim") / "mpicount.so"
    source = Path(__file__).parent / "support" / "mpicount.c"
    flags = ["-O2", "-shared", "-fPIC", "-pthread", f"-I{prefix}/include", f"-Wl,-rpath,{prefix}/lib"]
    subprocess.run(["cc", *flags, source, libraries[0], "-o", target], check=True, timeout=120)
    return target


@pytest.fixture(scope="session")
def optional_shim(request):
    """The shim where it can be built, for tests that have more to check than the ledger."""
    try:
        return request.getfixturevalue("shim")
    except pytest.skip.Exception:
        return None
