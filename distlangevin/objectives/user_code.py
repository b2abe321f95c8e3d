"""Loading and trying a user's functions, with one clear message for each way in which they can fail."""

import inspect
import traceback
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numba
import numpy as np
from numba.extending import is_jitted

from distlangevin.arrays import Floats
from distlangevin.errors import InputError, nearest
from distlangevin.objectives.source_file import SourceFile, load_module

PARAMETERS = "A table of keywords. Each of your functions gets those that it names."


class Unsent:
    """Attributes whose names start with an underscore are caches of code, which each rank builds for itself."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


@dataclass(eq=False)
class UserCode(Unsent):
    """A user's functions, each passed as an object or else defined in a file. A signature names one."""

    source: SourceFile | None
    given: dict[str, Callable[..., Any]]
    parameters: dict[str, Any]

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any], *names: str) -> Self:
        path = keys.get("source")
        source = None if path is None else SourceFile(Path(path), Path(path).read_bytes())
        given = {name: keys[name] for name in names if callable(keys.get(name))}
        return cls(source, given, keys.get("parameters") or {})

    def source_at(self, path: Path) -> SourceFile:
        """The same file is loaded only once."""
        return self.source if self.source and self.source.path == path else SourceFile(path, path.read_bytes())

    def _as_written(self, signature: str) -> Any:
        if name_in(signature) in self.given:
            return self.given[name_in(signature)]
        assert self.source is not None
        return functions_in(self.source, signature)[name_in(signature)]

    def keywords(self, signature: str) -> dict[str, inspect.Parameter]:
        """The function's arguments past those of the signature. If it takes any keyword, it takes all parameters."""
        function = self._as_written(signature)
        try:
            arguments = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values()
        except ValueError:  # a compiled function may not say
            return {}
        positional = 0 if signature.endswith("()") else 1 + signature.count(",")
        named = [each for each in arguments if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        found = {each.name: each for each in named[positional:]}
        # A PyTorch module's signature promises any keyword, whatever its `forward` takes.
        if inspect.isroutine(function) and any(each.kind is each.VAR_KEYWORD for each in arguments):
            return {name: inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in self.parameters} | found
        return found

    def unfilled(self, signature: str) -> set[str]:
        """Those of its keywords that have neither a default nor a parameter."""
        required = {name for name, each in self.keywords(signature).items() if each.default is each.empty}
        return required - set(self.parameters)

    def refuse_unused_parameters(self, *signatures: str) -> None:
        taken = [name for signature in signatures for name in self.keywords(signature)]
        if unused := [name for name in self.parameters if name not in taken]:
            hint = nearest(unused[0], taken) if taken else "Add it to their arguments."
            raise InputError(f"objective.parameters.{unused[0]} is an argument of none of your functions. {hint}")

    @cached_property
    def _bound(self) -> dict[str, Callable[..., Any]]:
        """The functions that have been asked for, by signature. Unlike a field, this is not sent to other ranks."""
        return {}

    def function(self, signature: str) -> Callable[..., Any]:
        """The user's function, with its parameters filled in."""
        if signature not in self._bound:
            self._bound[signature] = self._with_parameters(signature)
        return self._bound[signature]

    def _with_parameters(self, signature: str) -> Callable[..., Any]:
        function, keywords = self._as_written(signature), self.keywords(signature)
        values = {name: value for name, value in self.parameters.items() if name in keywords}
        if not values:
            return function
        if not is_jitted(function):
            return partial(function, **values)
        values = {name: np.array(value) if isinstance(value, list) else value for name, value in values.items()}
        if self.unfilled(signature):
            return partial(function, **values)
        constants = tuple(values.get(name, each.default) for name, each in keywords.items())
        return numba.njit(lambda x, ids: function(x, ids, *constants))


@contextmanager
def explained(what: str, advice: str = "") -> Iterator[None]:
    """Report an exception in a user's code as bad input."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        ending = f". {advice}" if advice else ""
        raise InputError(f"objective: {what} raised {_explain(error)}{ending}") from error


def functions_in(source: SourceFile, *required: str) -> dict[str, Any]:
    """All that the file defines. `required` are signatures, such as "value(x, ids)"."""
    try:
        defined = vars(load_module(source))
    except Exception as error:
        raise InputError(f"{source.path} failed to load: {_explain(error)}") from error
    for signature in required:
        if not callable(defined.get(name_in(signature))):
            raise InputError(f"{source.path} must define {signature}.")
    return defined


def probe(signature: str, function: Callable[..., Any], x: Floats, *others: Any, shape: tuple[int, ...]) -> Floats:
    """The function's answer at x, once it is seen to be finite and of the right shape, and to leave x alone."""
    copy, name = x.copy(), name_in(signature)
    with explained(signature):
        answer = np.array(function(copy, *others), float)
    if answer.shape != shape:
        raise InputError(f"objective: for x of shape {x.shape}, {name} must return {shape}, not {answer.shape}.")
    if not np.array_equal(copy, x):
        raise InputError(f"objective: {name} changed x in place. Work on a copy.")
    if not np.isfinite(answer).all():
        raise InputError(f"objective: {name} is not finite at the starting positions. Check it, or [init].")
    return answer


def name_in(signature: str) -> str:
    return signature.partition("(")[0]


def _explain(error: Exception) -> str:
    """The error, with the line of the user's outermost frame."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_library(Path(frame.filename))]
    line = f" (line {frames[0].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{line}"


def _is_library(path: Path) -> bool:
    return path.parent in (Path(__file__).parent, Path(inspect.__file__).parent) or "site-packages" in path.parts
