"""Run a config, under mpirun or as one rank, and write a result folder."""

from argparse import ArgumentParser, Namespace

from distlangevin.cli.options import DIVERGED, DONE, INTERRUPTED, add_config, add_output, is_root_process

UNFINISHED = {"diverged": DIVERGED, "interrupted": INTERRUPTED}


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

    bar = ProgressBar()
    request = Request(
        arguments.config,
        parse_settings(arguments.set),
        folder=arguments.output,
        fresh_folder=True,
        resume=arguments.resume,
        overwrite=arguments.overwrite,
        announce=show_opening,
        progress=bar.update,
    )
    result = execute(request)
    status, taken = result.summary["status"], result.summary["steps"]
    if is_root_process():
        bar.finish(taken, result.config["steps"] if status in UNFINISHED else taken, result.summary["final"])
        show_closing(result)
    return UNFINISHED.get(status, DONE)
