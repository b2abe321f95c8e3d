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

from harness import ALL_CORES, REFERENCE

HERE = Path(__file__).parent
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
    processor = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", processor)[1]
    if "avx512f" in processor:
        name += " with AVX-512"
    libraries = ", ".join(
        f"{library} {version(library)}" for library in ("numpy", "scipy", "numba", "jax", "torch", "mpich")
    )
    return f"{len(ALL_CORES)} cores of an {name}; Python {platform.python_version()}, {libraries}."


def headline(table):
    gains = {cells[1].strip(): cells[-2].strip() for cells in (line.split("|") for line in table.splitlines()[2:])}
    rows = [["workload", *gains], ["---"] * (1 + len(gains)), ["speed-up", *gains.values()]]
    lead = "On one core, against the [fastest of NumPy, JAX and hand-written Numba](docs/performance.md):\n\n"
    return lead + "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    fill("docs/performance.md", "hardware", hardware())
    for section in sys.argv[1:] or [*TABLES, *PLAIN]:
        line = [sys.executable, HERE / f"{section}.py", *PLAIN.get(section, [])]
        began, text = time.perf_counter(), subprocess.check_output(line, text=True).rstrip()
        print(f"{section}, in {time.perf_counter() - began:.0f} s:\n{text}\n", flush=True)
        fill("docs/performance.md", section, text if section in TABLES else f"```text\n{text}\n```")
        if section == "headline":
            fill("README.md", section, headline(text))
