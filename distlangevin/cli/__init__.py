"""The command line. Each command is a module with `declare(parser)` and `main(arguments) -> exit status`.

Commands import what they need inside `main`, so that `--help` is instant.
"""

import argparse
import gc
import io
import os
import sys
import time
from importlib import import_module
from typing import NoReturn

import distlangevin
from distlangevin.cli.options import BAD_INPUT, FAILED, speaks
from distlangevin.comm.launcher import THREAD_VARIABLES
from distlangevin.errors import InputError, explain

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
    for name in THREAD_VARIABLES:  # one thread per rank; set before NumPy starts its pool
        os.environ.setdefault(name, "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the locale cannot spell must not end a job
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(20_000)  # by default, the collector scans what imports create over and over
    try:
        arguments = build_parser().parse_args(words)
        return int(arguments.main(arguments))
    except (InputError, OSError) as error:
        if not speaks():
            time.sleep(0.5)  # a launcher may end the job at the first failure, before the message is out
        elif not isinstance(error, BrokenPipeError):
            print(f"error: {explain(error)}", file=sys.stderr, flush=True)
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    except KeyboardInterrupt:
        return FAILED
