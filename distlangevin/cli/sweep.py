"""Run every point of a config's [sweep], and fit the cost against the spectral gap.

Run the same command again to go on: finished runs are skipped, and an interrupted one is resumed.
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

from distlangevin.cli.options import DONE, INTERRUPTED, add_config, add_output, is_root_process, positive

if TYPE_CHECKING:
    from distlangevin.studies.sweeps import StudyRequest


def part(text: str) -> tuple[int, int]:
    number, _, count = text.partition("/")
    if not (number.isdecimal() and count.isdecimal() and int(number) < int(count)):
        raise ArgumentTypeError(f"{text!r} is not I/N with I from 0 to N - 1, such as 0/4")
    return int(number), int(count)


def add_study_options(parser: ArgumentParser, unit: str, default_ranks: str) -> None:
    """The options of `sweep` and `compare`. `unit` is what --part deals out."""
    add_config(parser)
    add_output(parser)
    parser.add_argument(
        "--ranks-per-run",
        type=positive,
        metavar="K",
        help=f"make runs side by side on groups of K ranks (default: {default_ranks})",
    )
    parser.add_argument(
        "--part",
        type=part,
        default=(0, 1),
        metavar="I/N",
        help=f"do every N-th {unit}, starting with {unit} I (from 0); the parts may share DIR at the same time",
    )


def request_from_arguments(arguments: Namespace) -> StudyRequest:
    from distlangevin.cli.sweep_display import RunCounter
    from distlangevin.config.document import parse_settings
    from distlangevin.studies.sweeps import StudyRequest

    return StudyRequest(
        arguments.config,
        parse_settings(arguments.set),
        arguments.output,
        fresh_folder=True,
        overwrite=arguments.overwrite,
        ranks_per_run=arguments.ranks_per_run,
        part=arguments.part,
        progress=RunCounter().update,
    )


def declare(parser: ArgumentParser) -> None:
    add_study_options(parser, "run", "each on all ranks")


def main(arguments: Namespace) -> int:
    from distlangevin.cli.sweep_display import show_plan, show_sweep
    from distlangevin.studies.sweeps import execute_sweep

    sweep = execute_sweep(request_from_arguments(arguments), announce=show_plan)
    if is_root_process():
        show_sweep(sweep)
    return INTERRUPTED if sweep.interrupted else DONE
