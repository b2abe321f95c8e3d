import pytest

from distlangevin.graphs.kinds import GRAPHS


@pytest.fixture(scope="session")
def build():
    """The graph of a [graph] table, given as keywords."""
    return lambda kind, **keys: GRAPHS[kind].model_validate(keys).build(seed=0)[0]
