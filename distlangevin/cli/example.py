"""List the shipped configs, or print one."""

from argparse import ArgumentParser, Namespace

from distlangevin.cli.options import DONE, is_root_process
from distlangevin.errors import InputError, nearest
from distlangevin.examples import EXAMPLES, SOURCES


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "name",
        nargs="?",
        metavar="NAME",
        help="the example, or a .py file that one names; redirect it to a file to edit it",
    )


def main(arguments: Namespace) -> int:
    files = EXAMPLES | SOURCES
    if arguments.name is not None and arguments.name not in files:
        raise InputError(f"There is no example {arguments.name!r}. {nearest(arguments.name, files)}")
    if not is_root_process():
        return DONE
    if arguments.name:
        print(files[arguments.name].read_text("utf-8"), end="")
    else:
        width = max(map(len, EXAMPLES))
        for name, path in EXAMPLES.items():
            print(f"{name:{width}}  {path.read_text('utf-8').splitlines()[0].removeprefix('# ')}")
    return DONE
