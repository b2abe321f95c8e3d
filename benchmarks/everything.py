"""Run the benchmarks, and write their figures into docs/performance.md and the README.

python benchmarks/everything.py [SECTION ...]
"""

import platform
import re
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

from harness import REFERENCE

# isort: split
from distlangevin.jit.lanes import HAS_AVX512

HERE = Path(__file__).parent
VECTORS = "with AVX-512" if HAS_AVX512 else "without AVX-512"
GRAPHS = REFERENCE / "data/graphs"
TABLES = [
    *("headline", "floors", "rules", "methods", "models", "long_states", "kuramoto"),
    *("two_ranks", "network", "features", "sizes", "scaling", "commands"),
]
PLAIN = {
    "theory": ["mesh", "expander", "predict", GRAPHS / "4elt.graph", GRAPHS / "facebook_combined.txt"],
    "sweep": [],
    "compare": [],
    "design": ["--large", GRAPHS / "bcspwr10.mtx"],
}


def fill(page, section, text):
    path = HERE.parent / page
    pattern = re.compile(rf"(<!-- {section} -->\n).*?(<!-- /{section} -->)", re.S)
    path.write_text(pattern.sub(lambda found: f"{found[1]}{text}\n{found[2]}", path.read_text("utf-8")), "utf-8")


def hardware():
    """Each table names its own, as sections can be measured apart."""
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    return f"{name} {VECTORS}, Python {platform.python_version()}, NumPy {version('numpy')}, Numba {version('numba')}"


def headline(table):
    gains = {cells[1].strip(): cells[-2].strip() for cells in (line.split("|") for line in table.splitlines()[2:])}
    rows = [["workload", *gains], ["---"] * (1 + len(gains)), ["speed-up", *gains.values()]]
    lead = f"On one core {VECTORS}, against the [fastest of NumPy, JAX and plain Numba](docs/performance.md):\n\n"
    return lead + "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    for section in sys.argv[1:] or [*TABLES, *PLAIN]:
        line = [sys.executable, HERE / f"{section}.py", *PLAIN.get(section, [])]
        began, text = time.perf_counter(), subprocess.check_output(line, text=True).rstrip()
        print(f"{section}, in {time.perf_counter() - began:.0f} s:\n{text}\n", flush=True)
        block = text if section in TABLES else f"```text\n{text}\n```"
        fill("docs/performance.md", section, f"{block}\n\n*{hardware()}*")
        if section == "headline":
            fill("README.md", section, headline(text))
