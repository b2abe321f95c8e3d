"""The command line. Each command is a module with `declare(parser)` and `main(arguments) -> exit status`.

Commands import what they need inside `main`, so that `--help` is instant.
"""

import argparse
import io
import os
import sys
import time
from importlib import import_module
from typing import NoReturn

import distlangevin
from distlangevin.cli.options import BAD_INPUT, FAILED, is_root_process
from distlangevin.comm.launcher import THREAD_VARIABLES
from distlangevin.errors import InputError, explain
from distlangevin.garbage import collect_less_often

COMMANDS = (
    "run",
    "example",
    "keys",
    "spectrum",
    "predict",
    "design",
    "sweep",
    "compare",
    "report",
    "reproduce",
    "launch",
    "doctor",
)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def build_parser() -> Parser:
    parser = Parser(prog="distlangevin", description=distlangevin.__doc__)
    parser.add_argument("--version", action="version", version=distlangevin.__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=str(module.__doc__).partition("\n")[0], description=module.__doc__)
        command.set_defaults(main=module.main)
        module.declare(command)
    return parser


def main(words: list[str] | None = None) -> int:
    # Each rank gets one thread. This must be set before NumPy starts its thread pool.
    for name in THREAD_VARIABLES:
        os.environ.setdefault(name, "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Printing a name that the locale cannot encode must not end a job.
        sys.stdout.reconfigure(errors="backslashreplace")
    collect_less_often()
    try:
        arguments = build_parser().parse_args(words)
        return int(arguments.main(arguments))
    except (InputError, OSError) as error:
        if not is_root_process():
            # A launcher may end the job when the first rank fails, so give root time to print the message.
            time.sleep(0.5)
        elif not isinstance(error, BrokenPipeError):
            print(f"error: {explain(error)}", file=sys.stderr, flush=True)
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    except KeyboardInterrupt:
        return FAILED
