"""What the simulated clock costs, and how it compares with real time between two hosts on a slow link.

    python benchmarks/network.py [--quick]

The second part needs root, iproute2, vde-switch, vde-wirefilter and the reference folder's testbed/slow-link.sh.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import harness

LAUNCH = Path(__file__).resolve().parents[1] / "launch"
SLOW_LINK = harness.REFERENCE / "testbed/slow-link.sh"
MILLISECONDS = 2, 5, 20
SHORT_RUN = 10
SECONDS = 3.0  # of waiting in each timed run
PAIR = {
    "graph": {"kind": "path", "nodes": 2},
    "objective": {"kind": "quadratic", "dim": 3, "heterogeneity": 1.0},
    "partition": {"kind": "block"},
    "record": {"probe": False},
}
# The rounds of a step, and the keys.
RUNS = {
    "DGD": (1, {"dynamics.kind": "dgd"}),
    "NIDS": (1, {"dynamics.kind": "nids"}),
    "NIDS, 3 rounds": (3, {"dynamics.kind": "nids", "communication.rounds": 3}),
    "unrecorded": (1, {"dynamics.kind": "dgd", "record.every": 10**9}),
    "recorded": (1, {"dynamics.kind": "dgd"}),
    "delayed": (1 / 4, {"dynamics.kind": "dgd", "communication.delay": 8}),
}


def clock_cost():
    _, config = harness.WORKLOADS["mesh"]
    network = {"latency": 0.01, "bandwidth": 1.25e7, "compute": 0.001}
    variants = {"none": {}, "a network": {"network": network}, "jitter": {"network": network | {"jitter": 0.2}}}
    seconds = {name: harness.step_seconds(config | {"steps": 400} | table) for name, table in variants.items()}
    rows = [(name, f"{1e6 * each:,.0f}", f"{each / seconds['none'] - 1:+.0%}") for name, each in seconds.items()]
    print(harness.table(["clock on mesh", "microseconds a step", "change"], rows), end="\n\n", flush=True)


def time_runs(latency, seconds, output):
    """On each of the two ranks. A step's real time is the difference from a short run, which has the same closing."""
    import distlangevin

    found = {}
    for name, (rounds, keys) in RUNS.items():
        steps = round(seconds / (rounds * latency))
        network = {} if name in ("unrecorded", "recorded") else {"network": {"latency": latency}}
        totals = []
        for length in (SHORT_RUN, SHORT_RUN + steps):
            summary = distlangevin.run(PAIR | {"steps": length} | network, set=keys).summary
            real = sum(time for account, time in summary["seconds"].items() if account != "setup")
            totals.append((real, summary["final"].get("network_seconds", 0.0)))
        found[name] = [(long - short) / steps for short, long in zip(*totals, strict=True)]
    from mpi4py import MPI

    if MPI.COMM_WORLD.rank == 0:
        Path(output).write_text(json.dumps(found))


@contextmanager
def slow_hosts(milliseconds, folder):
    name = subprocess.check_output([LAUNCH / "hosts.sh", "up"], text=True).strip()
    try:
        subprocess.run(["bash", SLOW_LINK, name, str(milliseconds)], check=True, env=os.environ | {"TMPDIR": folder})
        yield f"{name}-1"
    finally:
        subprocess.run([LAUNCH / "hosts.sh", "down", name], check=True)


def launcher():
    from distlangevin.comm import local

    path, family = local.matching_launcher()
    ssh = str(LAUNCH / "hosts-ssh.sh")
    # The hosts share a kernel, so MPI would otherwise find shared memory.
    if family == "mpich":
        options = f"-launcher ssh -launcher-exec {ssh} -iface eth0 -hosts 10.214.0.1,10.214.0.2 -ppn 1"
        options += " -genv UCX_TLS tcp,self -genv UCX_NET_DEVICES eth0"
    else:
        options = f"--mca plm_rsh_agent {ssh} --mca pml ob1 --mca btl tcp,self --host 10.214.0.1,10.214.0.2"
    return [path, *local.permissions(family), *options.split(), "--bind-to", "none", "-n", "2"]


def slow_link(latencies, seconds):
    against_clock, changes = [], []
    for milliseconds in latencies:
        with tempfile.TemporaryDirectory() as folder, slow_hosts(milliseconds, folder) as host:
            output = Path(folder, "seconds.json")
            job = [sys.executable, Path(__file__).resolve(), "--ranks", str(milliseconds / 1000), str(seconds), output]
            subprocess.run(["ip", "netns", "exec", host, *launcher(), *job], check=True, timeout=300)
            found = json.loads(output.read_text())
        for name, (real, clock) in found.items():
            if clock:
                figures = f"{1e3 * real:.3f}", f"{1e3 * clock:.3f}", f"{real / clock - 1:+.0%}"
                against_clock.append((milliseconds, name, *figures))
        unrecorded, recorded, prompt, delayed = (
            found[name][0] for name in ("unrecorded", "recorded", "DGD", "delayed")
        )
        changes.append((milliseconds, f"{recorded / unrecorded - 1:+.1%}", f"{prompt / delayed:.1f}"))
    print(harness.table(["link, ms", "run", "real ms a step", "the clock's", "difference"], against_clock), end="\n\n")
    print(harness.table(["link, ms", "default recording adds", "delay = 8 is faster by"], changes))


if __name__ == "__main__":
    quick = "--quick" in sys.argv
    if "--ranks" in sys.argv:
        time_runs(float(sys.argv[2]), float(sys.argv[3]), sys.argv[4])
        sys.exit()
    if not quick:
        harness.pin()
        clock_cost()
        os.sched_setaffinity(0, harness.ALL_CORES)
    if not (SLOW_LINK.exists() and os.geteuid() == 0 and all(map(shutil.which, ("ip", "vde_switch", "wirefilter")))):
        sys.exit("The slow link needs root, iproute2, vde-switch, vde-wirefilter and the reference folder.")
    slow_link([5] if quick else MILLISECONDS, 1.0 if quick else SECONDS)
