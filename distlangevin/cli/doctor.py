"""Check the MPI library and launcher, and measure latency, bandwidth and the cost of a step.

Under a launcher it examines that job; with none it starts two ranks here.
"""

import json
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from distlangevin.cli.options import DONE, FAILED, is_root_process

if TYPE_CHECKING:
    from distlangevin.cluster.diagnosis import Diagnosis


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, which `predict --machine` reads")


def main(arguments: Namespace) -> int:
    from distlangevin.cluster.diagnosis import diagnose

    found = diagnose()
    if not is_root_process():
        return DONE  # If another rank failed, the launcher might end root before it has printed.
    print(json.dumps(vars(found), indent=1) if arguments.json else describe(found), flush=True)
    return FAILED if found.problems else DONE


def describe(found: Diagnosis) -> str:
    def figure(value: float | None, scale: float, unit: str) -> str:
        return "not measured" if value is None else f"{value * scale:,.2f} {unit}"

    between = f", from {' to '.join(found.measured_between)}" if found.measured_between else ""
    hosts = [f"{host['name']} (ranks: {host['ranks']}, cores: {host['cores']})" for host in found.hosts]
    rows = {
        "Python": found.python,
        "Library": found.library or "none found",
        "Launcher": found.launcher or "none found",
        "They match": {True: "yes", False: "no", None: "-"}[found.match],
        "Hosts": ", ".join(hosts) or "-",
        "Threads": " ".join(f"{name}={value}" for name, value in found.threads.items()),
        "Latency": figure(found.latency_seconds, 1e6, f"us{between}"),
        "Bandwidth": figure(found.bandwidth_bytes_per_second, 1e-9, "GB/s"),
        "Step": figure(found.seconds_per_coordinate_step, 1e9, "ns for each coordinate, on one rank"),
    }
    notes = [
        *(f"Problem: {text}" for text in found.problems),
        *(f"Advice: {text}" for text in found.advice),
    ]
    if found.reason:
        notes.insert(0, found.reason)
    return "\n".join([*(f"{name:12}{text}" for name, text in rows.items()), "", *(notes or ["All is well."])])
