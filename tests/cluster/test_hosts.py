"""A job across three network namespaces, whose interfaces count bytes independently of the ledger."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.jobs import TIMEOUT, cli, command, environment

from distlangevin.comm.local import library

LAUNCH = Path(__file__).parents[2] / "launch"
# Each step, each host sends each of the others one state of 32 KiB.
CONFIG = """
steps = 400
graph = {kind = "ring", nodes = 3}
objective = {kind = "zero", dim = 4096}
dynamics = {step = 0.1, sigma = 0.1}
record = {every = 400}
partition = {kind = "block"}
"""
# Headers, acknowledgements, the launcher's own talk, and the collectives that gather the result.
OVERHEAD = 0.05
# The namespaces share a kernel, so MPI would otherwise find shared memory and send nothing.
OVER_TCP = {"mpich": {"UCX_TLS": "tcp,self"}, "openmpi": {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "tcp,self"}}


@pytest.fixture
def hosts():
    if not shutil.which("ip"):
        pytest.skip("network namespaces need iproute2")
    made = subprocess.run([LAUNCH / "hosts.sh", "up"], capture_output=True, text=True, timeout=60)
    if any(reason in made.stderr for reason in ("not permitted", "Permission denied", "Unknown device type")):
        pytest.skip(f"network namespaces cannot be made here: {made.stderr.strip()}")
    assert made.returncode == 0, made.stderr
    name = made.stdout.strip()
    yield [f"{name}-{number}" for number in (1, 2, 3)]
    subprocess.run([LAUNCH / "hosts.sh", "down", name], check=True, timeout=60)


def bytes_sent(host):
    shown = subprocess.check_output(["ip", "-n", host, "-j", "-s", "link", "show", "eth0"], timeout=60)
    return json.loads(shown)[0]["stats64"]["tx"]["bytes"]


@pytest.mark.thorough
def test_interfaces_count_what_the_ledger_does(hosts, tmp_path):
    (tmp_path / "ring.toml").write_text(CONFIG)
    keys = {
        "hosts": ["10.214.0.1", "10.214.0.2", "10.214.0.3"],
        "ranks_per_host": 1,
        "interface": "eth0",
        "launcher_options": ["--bind-to", "none"],  # the hosts share their cores
        "ssh": str(LAUNCH / "hosts-ssh.sh"),
    } | {f"environment.{name}": value for name, value in OVER_TCP[library().family].items()}
    settings = [f"--set=cluster.{name}={json.dumps(value)}" for name, value in keys.items()]
    launch = command(None, "-m", "distlangevin", "launch", "ring.toml", "--cluster=ssh", "-oout", *settings)
    before = np.array([bytes_sent(host) for host in hosts])
    line = ["ip", "netns", "exec", hosts[0], *launch]
    done = subprocess.run(line, cwd=tmp_path, env=environment(), capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stderr
    counted = np.array([bytes_sent(host) for host in hosts]) - before

    booked = np.zeros(3, int)
    for pair in json.loads((tmp_path / "out" / "summary.json").read_text())["traffic"]:
        booked[pair["source"]] += pair["bytes"]
    print(f"booked {booked}, counted {counted}, overhead {counted / booked - 1}")
    assert (booked >= 400 * 2 * 4096 * 8).all()
    assert (booked <= counted).all() and (counted <= booked * (1 + OVERHEAD)).all()

    assert cli(None, "run", "ring.toml", "-o", "serial", cwd=tmp_path).returncode == 0
    states = [np.load(tmp_path / folder / "state.npy") for folder in ("out", "serial")]
    np.testing.assert_allclose(*states, rtol=0, atol=1e-12)
