import gzip

import pytest


@pytest.fixture
def saved(tmp_path):
    """Save text under a name, byte for byte, and give its path."""

    def save(name, text):
        content = text.encode() if isinstance(text, str) else text
        path = tmp_path / name
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return path

    return save
