from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The maintainers' reference material, which a user's clone does not have."""
    if not SHARED.is_dir():
        pytest.skip("no reference material beside this clone")
    return SHARED
