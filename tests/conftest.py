import os
from pathlib import Path

import pytest

from distlangevin.garbage import collect_less_often

# Tests run side by side, and beside MPI jobs: a BLAS pool of their own would only spin.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
# Ranks outnumber the cores and mostly wait for root, so under MPICH they should sleep and not spin.
os.environ.update(MPIR_CVAR_ENABLE_HEAVY_YIELD="1")
collect_less_often()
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
    from support.jobs import build_shim

    try:
        return build_shim(tmp_path_factory.mktemp("shim"))
    except FileNotFoundError as error:
        if os.environ.get("CI", "false") != "false":  # there, the ledger must never go unchecked
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def optional_shim(request):
    """The shim where it can be built, for tests that have more to check than the ledger."""
    try:
        return request.getfixturevalue("shim")
    except pytest.skip.Exception:
        return None
