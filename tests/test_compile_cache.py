"""The compile cache can neither stop a run nor serve wrong code."""

import pytest
from support.jobs import python

# It stands for a module of the package, whose kernels are cached.
SCRIPT = """
import os, sys, types
import numba.core.caching
import numpy as np
from distlangevin.jit.bind import bind

if os.environ.get("READ_ONLY"):  # file permissions would not stop root
    def refuse(self):
        raise PermissionError
    numba.core.caching._CacheLocator.ensure_cache_path = refuse

module = sys.modules["distlangevin.scaling"] = types.ModuleType("distlangevin.scaling")
module.__file__, module.FACTOR = __file__, float(os.environ["FACTOR"])
exec("from distlangevin.jit.kernel import kernel\\n@kernel\\ndef scale(x):\\n    x[0] *= FACTOR", vars(module))
x = np.ones(1)
bind(module.scale, x)()
print(x[0])
"""


@pytest.fixture
def scaled(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)

    def run(factor, **variables):
        variables |= {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "FACTOR": str(factor)}
        done = python(None, tmp_path / "script.py", env=variables)
        assert (done.returncode, done.stderr) == (0, "")
        return float(done.stdout)

    return run


@pytest.mark.thorough
def test_constants_and_processors_have_their_own_entries(scaled, tmp_path):
    assert [scaled(2), scaled(3), scaled(2, NUMBA_CPU_NAME="generic")] == [2, 3, 2]
    assert len(list(tmp_path.rglob("*.nbi"))) == 3


@pytest.mark.thorough
def test_a_cut_entry_is_compiled_again_and_mended(scaled, tmp_path):
    scaled(2)
    for pattern in ("*.nbc", "*.nbi"):
        (entry,) = tmp_path.rglob(pattern)
        whole = entry.read_bytes()
        entry.write_bytes(whole[: len(whole) // 2])
        assert [scaled(2), scaled(2)] == [2, 2]
        assert entry.stat().st_size == pytest.approx(len(whole), rel=0.1)


def test_a_run_needs_no_writable_cache(scaled, tmp_path):
    assert scaled(2, READ_ONLY="1") == 2
    assert not list(tmp_path.rglob("*.nbi"))
