"""Kill a job at random moments, resume it each time, and check that it ends as if never touched.

python tests/soak.py [KILLS]
"""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from support.jobs import TIMEOUT, cli, command, environment

KILLS_PER_RUN = 5
CONFIG = """
steps = 600
graph = {kind = "torus", shape = [150, 150]}
objective = {kind = "quadratic", dim = 4}
dynamics = {kind = "underdamped", step = 0.05, sigma = 0.1}
record = {every = 7, states_every = 50}
checkpoint = {every_steps = 10}
"""


class Job:
    """`distlangevin run` in the background. Whatever is left of it is killed on leaving."""

    def __init__(self, ranks, *words, cwd):
        line, pipe = command(ranks, "-m", "distlangevin", "run", *words), subprocess.PIPE
        self.launcher = psutil.Popen(line, cwd=cwd, env=environment(), text=True, stdout=pipe, stderr=pipe)
        self.family = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in [*self.family, self.launcher]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.launcher.communicate(timeout=TIMEOUT)

    def wait_until(self, condition):
        """Returns the ranks, or nothing if the job ends first."""
        deadline = time.monotonic() + TIMEOUT
        while self.launcher.poll() is None and not condition():
            assert time.monotonic() < deadline
            time.sleep(0.0005)
        with suppress(psutil.NoSuchProcess):
            self.family = self.launcher.children(recursive=True)
            return [process for process in self.family if process.name().startswith("python")]
        return []

    def end(self, seconds=10):
        """The exit status and the error output, once every process is gone."""
        errors = self.launcher.communicate(timeout=seconds)[1]
        alive = psutil.wait_procs(self.family, timeout=0.2)[1]
        assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
        return self.launcher.returncode, errors


def soak(kills, folder, seed=0):
    """Returns how many of the kills left a checkpoint half written."""
    chance, struck, mid_checkpoint = random.Random(seed), 0, 0
    (folder / "soak.toml").write_text(CONFIG)
    assert cli(2, "run", "soak.toml", "-o", "untouched", cwd=folder).returncode == 0
    while struck < kills:
        out = Path(tempfile.mkdtemp(dir=folder))
        unfinished, config, goal = (
            out / ".checkpoint.npz.part",
            out / "config.toml",
            min(struck + KILLS_PER_RUN, kills),
        )
        while struck < goal:
            unfinished.unlink(missing_ok=True)
            began = time.time()
            with Job(2, "soak.toml", "-o", out, "--resume", cwd=folder) as job:
                ranks = job.wait_until(lambda: config.exists() and config.stat().st_mtime > began)  # noqa: B023
                time.sleep(chance.uniform(0, 0.06))
                if struck % 2:
                    job.wait_until(unfinished.exists)
                with suppress(psutil.NoSuchProcess, IndexError):
                    chance.choice(ranks).kill()
                status, errors = job.end()
            assert "error:" not in errors, errors
            if status == 0:
                break
            struck, mid_checkpoint = struck + 1, mid_checkpoint + unfinished.exists()
        done = cli(2, "run", "soak.toml", "-o", out, "--resume", cwd=folder)
        assert done.returncode == 0, done.stderr
        for name in "series.csv", "state.npy", "trajectory.nc":
            assert (out / name).read_bytes() == (folder / "untouched" / name).read_bytes(), name
    return mid_checkpoint


if __name__ == "__main__":
    wanted = int(sys.argv[1]) if sys.argv[1:] else 100
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{wanted} kills, {soak(wanted, Path(scratch))} of them during a checkpoint: every result is right")
