"""Run every point of a config's [sweep], and fit the cost against the spectral gap.

Run the same command again to go on: finished runs are skipped, and an interrupted one is resumed.
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from distlangevin.cli.options import DONE, INTERRUPTED, add_config, add_output, positive, speaks


def part(text: str) -> tuple[int, int]:
    number, _, count = text.partition("/")
    if not (number.isdecimal() and count.isdecimal() and int(number) < int(count)):
        raise ArgumentTypeError(f"{text!r} is not I/N with I from 0 to N - 1, such as 0/4")
    return int(number), int(count)


def declare(parser: ArgumentParser) -> None:
    add_config(parser)
    add_output(parser)
    parser.add_argument(
        "--ranks-per-run",
        type=positive,
        metavar="K",
        help="run points side by side on groups of K ranks (default: each point on all ranks)",
    )
    parser.add_argument(
        "--part",
        type=part,
        default=(0, 1),
        metavar="I/N",
        help="do every N-th run, starting with run I (from 0); the parts may share DIR at the same time",
    )


def main(arguments: Namespace) -> int:
    from distlangevin.cli.sweep_display import RunCounter, show_plan, show_sweep
    from distlangevin.config.document import parse_settings
    from distlangevin.studies.sweeps import SweepRequest, execute_sweep

    request = SweepRequest(
        arguments.config,
        parse_settings(arguments.set),
        arguments.output,
        fresh_folder=True,
        overwrite=arguments.overwrite,
        ranks_per_run=arguments.ranks_per_run,
        part=arguments.part,
        announce=show_plan,
        progress=RunCounter().update,
    )
    sweep = execute_sweep(request)
    if speaks():
        show_sweep(sweep)
    return INTERRUPTED if sweep.interrupted else DONE
