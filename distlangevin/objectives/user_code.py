"""Loading and trying a user's functions, with one clear message for each way in which they can fail."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.errors import InputError
from distlangevin.objectives.source_file import SourceFile, load_module


def functions_in(source: SourceFile, *required: str) -> dict[str, Any]:
    """All that the file defines. `required` are signatures, such as "value(x, ids)"."""
    try:
        defined = vars(load_module(source))
    except Exception as error:
        raise InputError(f"{source.path} failed to load: {_explain(error)}") from error
    for signature in required:
        if not callable(defined.get(_name(signature))):
            raise InputError(f"{source.path} must define {signature}.")
    return defined


def probe(signature: str, function: Callable[..., Any], x: Floats, *others: Any, shape: tuple[int, ...]) -> Floats:
    """The function's answer at x, once it is seen to be finite and of the right shape, and to leave x alone."""
    copy, name = x.copy(), _name(signature)
    try:
        answer = np.array(function(copy, *others), float)
    except Exception as error:
        raise InputError(f"objective: {signature} raised {_explain(error)}") from error
    if answer.shape != shape:
        raise InputError(f"objective: for x of shape {x.shape}, {name} must return {shape}, not {answer.shape}.")
    if not np.array_equal(copy, x):
        raise InputError(f"objective: {name} changed x in place. Work on a copy.")
    if not np.isfinite(answer).all():
        raise InputError(f"objective: {name} is not finite at the starting positions. Check it, or [init].")
    return answer


def _name(signature: str) -> str:
    return signature.partition("(")[0]


def _explain(error: Exception) -> str:
    """The error, with the line of the user's outermost frame."""
    here = Path(__file__).parent
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).parent != here]
    line = f" (line {frames[0].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{line}"
