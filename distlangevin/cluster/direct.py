"""Profiles with no scheduler: the job runs at once, in the foreground."""

from collections import Counter
from typing import Annotated

import psutil
from pydantic import field_validator

from distlangevin.cluster.profile import MOST_RANKS, Name, Profile, must_match
from distlangevin.cluster.task import Task
from distlangevin.comm import local
from distlangevin.comm.launcher import outer_job_variables
from distlangevin.section import key

Host = Annotated[str, must_match(r"\w[\w.-]*", "a host's name or IPv4 address")]


class Local(Profile):
    """This machine."""

    kind = "local"

    ranks: int | None = key("How many ranks. By default, one for each core.", None, ge=1, le=MOST_RANKS)

    def body(self, task: Task) -> list[str]:
        ranks = self.ranks or min(psutil.cpu_count(logical=False) or 1, len(local.usable_cores()))
        start = "exec " + self.start([*self.mpirun(), *local.local_options(self.family(), ranks)], task)
        # Inside an allocation, mpirun would otherwise ask the scheduler for CPUs that this shell already holds.
        inherited = [name for name in outer_job_variables() if name.isidentifier() and name not in self.environment]
        return [f"unset {' '.join(inherited)}", start] if inherited else [start]


class Ssh(Profile):
    """Hosts that ssh reaches without a password, with Python and the working folder at the same paths."""

    kind = "ssh"

    hosts: list[Host] = key("The hosts. The first reads the input and writes the result.", min_length=1)
    ranks_per_host: int = key("How many ranks each host runs.", 1, ge=1, le=MOST_RANKS)
    interface: Name | None = key("The network interface to use, where hosts have several.", None)
    ssh: str | None = key("A program to use in place of ssh.", None)

    @field_validator("hosts")
    @classmethod
    def _distinct(cls, hosts: list[str]) -> list[str]:
        host, count = Counter(hosts).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{host} is listed {count} times. List it once, and set ranks_per_host")
        return hosts

    def variables(self) -> dict[str, str | int]:
        # The launchers' own options do not reach UCX, which carries the messages in most builds.
        return {**({"UCX_NET_DEVICES": self.interface} if self.interface else {}), **self.environment}

    def body(self, task: Task) -> list[str]:
        each = self.ranks_per_host
        if self.family() == "mpich":
            options = {
                "-launcher": "ssh",
                "-launcher-exec": self.ssh,
                "-iface": self.interface,
                "-hosts": ",".join(self.hosts),
                "-ppn": str(each),
            }
        else:
            options = {
                "--mca plm_rsh_agent": self.ssh,
                "--mca oob_tcp_if_include": self.interface,
                "--mca btl_tcp_if_include": self.interface,
                "--host": ",".join(f"{host}:{each}" for host in self.hosts),
                "--map-by": f"ppr:{each}:node",
            }
        words = [word for option, value in options.items() if value for word in (*option.split(), value)]
        launcher = [*self.mpirun(), *words, *self.exports(), "-n", str(each * len(self.hosts))]
        return ["exec " + self.start(launcher, task)]
