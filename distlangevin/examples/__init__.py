"""The shipped configs. The first line of each says what it shows."""

from pathlib import Path

EXAMPLES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
SOURCES = {path.name: path for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}  # that the configs name
