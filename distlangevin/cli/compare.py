"""Tune each method of a config's [compare], run its trials, and write the table and the figure of their costs.

Run the same command again to go on: finished tuning and trials are skipped.
"""

from argparse import ArgumentParser, Namespace

from distlangevin.cli.options import DONE, INTERRUPTED, is_root_process
from distlangevin.cli.sweep import add_study_options, request_from_arguments


def declare(parser: ArgumentParser) -> None:
    add_study_options(parser, "method", "1, or all ranks for a cost that counts MPI traffic")


def main(arguments: Namespace) -> int:
    from distlangevin.cli.compare_display import show_comparison, show_plan, show_tuning
    from distlangevin.studies.comparison.execute import execute_comparison

    comparison = execute_comparison(request_from_arguments(arguments), announce=show_plan, on_tuned=show_tuning)
    if is_root_process():
        show_comparison(comparison)
    return INTERRUPTED if comparison.interrupted else DONE
