import pytest

import distlangevin


@pytest.fixture(scope="session")
def averaging():
    """Runs pure averaging on a ring of 8, with changes."""
    config = {"steps": 60, "graph": {"kind": "ring", "nodes": 8}, "dynamics": {"step": 0.5}}
    return lambda output=None, **changes: distlangevin.run(config, output, set=changes)
