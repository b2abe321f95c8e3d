"""List the shipped configs, or print one."""

from argparse import ArgumentParser, Namespace

from distlangevin.cli.options import DONE, speaks
from distlangevin.errors import InputError, nearest
from distlangevin.examples import EXAMPLES


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="NAME", help="the example to print; redirect it to a file to edit it"
    )


def main(arguments: Namespace) -> int:
    if arguments.name is not None and arguments.name not in EXAMPLES:
        raise InputError(f"There is no example {arguments.name!r}. {nearest(arguments.name, EXAMPLES)}")
    if speaks() and arguments.name:
        print(EXAMPLES[arguments.name].read_text("utf-8"), end="")
    elif speaks():
        width = max(map(len, EXAMPLES))
        for name, path in EXAMPLES.items():
            print(f"{name:{width}}  {path.read_text('utf-8').splitlines()[0].removeprefix('# ')}")
    return DONE
