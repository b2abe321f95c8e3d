"""Run a config, under mpirun or as one rank, and write a result folder."""

from argparse import ArgumentParser, Namespace

from distlangevin.cli.options import DIVERGED, DONE, INTERRUPTED, add_config, add_output, speaks


def declare(parser: ArgumentParser) -> None:
    add_config(parser)
    add_output(parser)
    parser.add_argument(
        "--resume", action="store_true", help="continue from the folder's checkpoint, on any rank count"
    )


def main(arguments: Namespace) -> int:
    from distlangevin.cli.display import ProgressBar, show_closing, show_opening
    from distlangevin.config.document import parse_settings
    from distlangevin.experiment.run import Request, execute

    bar, changes = ProgressBar(), parse_settings(arguments.set)
    keeping = arguments.output, True, arguments.resume, arguments.overwrite
    result = execute(Request(arguments.config, changes, *keeping, announce=show_opening, progress=bar.update))
    if speaks():
        bar.finish(result.summary["steps"], result.config["steps"], result.summary["final"])
        show_closing(result)
    return {"diverged": DIVERGED, "interrupted": INTERRUPTED}.get(result.summary["status"], DONE)
