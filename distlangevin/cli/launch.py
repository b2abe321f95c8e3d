"""Start a config from a cluster profile: on this machine, over ssh, or through Slurm or PBS.

A config with [sweep] or [compare] is run as that study, which on a scheduler becomes a job array.
`--set cluster.KEY=VALUE` changes a key of the profile.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from distlangevin.cli.options import DONE, add_config, add_folder
from distlangevin.comm.launcher import launched_size
from distlangevin.errors import InputError

PROFILE_KEY = "cluster."


def declare(parser: ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument(
        "--cluster", required=True, metavar="FILE", help="a profile: a TOML file, or laptop, ssh, slurm or pbs"
    )
    add_folder(parser)
    parser.add_argument("--resume", action="store_true", help="continue the run that the folder holds")
    parser.add_argument("--dry-run", action="store_true", help="print the job script, and change nothing")


def main(arguments: Namespace) -> int:
    from distlangevin.cluster.kinds import read_profile
    from distlangevin.cluster.submission import exec_script, require_submitter, submit, write_script
    from distlangevin.cluster.task import Task
    from distlangevin.config.document import parse_settings
    from distlangevin.results.folder import RUNS, new_folder

    if launched_size() > 1:
        raise InputError("launch starts the ranks itself. Run it without mpirun or srun.")
    if arguments.resume and arguments.output is None:
        raise InputError("--resume needs the run's folder. Add -o DIR.")
    profile_settings = [setting for setting in arguments.set if setting.startswith(PROFILE_KEY)]
    settings = [setting for setting in arguments.set if setting not in profile_settings]
    changes = {name.removeprefix(PROFILE_KEY): value for name, value in parse_settings(profile_settings).items()}
    name, kind, runs = _check_config(arguments.config, settings)
    profile = read_profile(arguments.cluster, changes)
    file = Path(arguments.config).expanduser()
    config = str(file.absolute()) if file.exists() and not file.is_dir() else arguments.config

    def task(folder: Path) -> Task:
        return Task(config, tuple(settings), folder.absolute(), kind, runs)

    # Building the script may refuse the profile, which must happen before a folder is made.
    preview = profile.script(task(arguments.output or RUNS / name))
    if arguments.dry_run:
        print(preview, end="")
        return DONE
    require_submitter(profile)
    script = write_script(profile, task(arguments.output or new_folder(name)), arguments.resume)
    if profile.submitter is None:
        exec_script(script)
    print(f"{submit(profile.submitter, script)}\nThe script, its log and the result are in {script.parent}")
    return DONE


def _check_config(config: str, settings: list[str]) -> tuple[str, str, int]:
    """Find now what would fail after hours in a queue. Returns a name, and the task's kind and runs."""
    from distlangevin.cluster.task import require_inputs
    from distlangevin.config.document import parse_settings, read
    from distlangevin.studies.comparison.methods import read_lineup
    from distlangevin.studies.grid import expand

    document, changes = read(config), parse_settings(settings)
    changed = document.changed(changes)
    if "compare" in changed.tables:
        return document.name, "compare", len(read_lineup(changed, ranks=1).methods)
    if "sweep" in changed.tables:
        return document.name, "sweep", len({run.name for run in expand(document, changes, ranks=1).runs})
    require_inputs(changed.validated().as_dict())
    return document.name, "run", 1
