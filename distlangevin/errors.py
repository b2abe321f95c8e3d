"""The failures that users can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file, key or line, and the fix."""


def nearest(word: str, choices: Iterable[str]) -> str:
    """The hint that follows an unknown name: the closest right one, or else all of them."""
    names = sorted(choices)
    if close := get_close_matches(word.lower() if word.isupper() else word, names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(names)}."


def explain(error: BaseException) -> str:
    """One line for an error that needs no traceback."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
