"""Arguments and exit statuses that commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from distlangevin.comm.launcher import launched_rank

DONE, FAILED, BAD_INPUT, DIVERGED, INTERRUPTED = 0, 1, 2, 3, 75


def is_root_process() -> bool:
    """Only root prints. The rank is read from the launcher's variables, so that asking does not start MPI."""
    return launched_rank() == 0


def positive(text: str) -> int:
    if not text.isdigit() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def add_config(parser: ArgumentParser, graph_files: bool = False) -> None:
    what = "a TOML file, a shipped example's name" + (", or a graph file" if graph_files else "")
    parser.add_argument("config", metavar="CONFIG", help=what)
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="section.key=VALUE",
        help="change a config key; takes TOML values and bare words, and may be repeated",
    )


def add_folder(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="the result folder (default: a new one under runs/)"
    )


def add_output(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace a result that the folder holds")
