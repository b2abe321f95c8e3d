"""The Python objects that `run`, `predict`, `sweep` and `compare` take as keywords."""

from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from distlangevin.errors import nearest


class Objects(TypedDict, total=False):
    graph: Any
    data: Any
    test_data: Any
    model: Callable[..., Any] | None
    loss: Callable[..., Any] | None
    value: Callable[..., Any] | None
    gradient: Callable[..., Any] | None
    prox: Callable[..., Any] | None
    penalty: Callable[..., Any] | None
    init: Any


# The config key that each keyword sets, and the other keys that it implies.
KEYS = {
    "graph": "graph.graph",
    "data": "objective.data",
    "test_data": "objective.test_data",
    "model": "objective.model",
    "loss": "objective.loss",
    "value": "objective.value",
    "gradient": "objective.gradient",
    "prox": "objective.prox",
    "penalty": "objective.penalty",
    "init": "init",
}
IMPLIED = {
    "graph": {"graph.kind": "object"},
    "value": {"objective.kind": "python"},
    "gradient": {"objective.kind": "python"},
}


def as_changes(objects: Objects, settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """The objects under their dotted keys, followed by the values of `set`."""
    changes: dict[str, Any] = {}
    for name, given in objects.items():
        if name not in KEYS:
            raise TypeError(f"Unexpected keyword argument {name!r}. {nearest(name, KEYS)}")
        if name == "init" and callable(given):  # a JAX model's function, and not an array of positions
            changes |= {"objective.init": given, "objective.kind": "jax"}
        elif name == "model" and hasattr(given, "named_parameters"):  # known by its method, to spare importing torch
            changes |= {KEYS[name]: given, "objective.kind": "torch"}
        elif given is not None:
            changes |= {KEYS[name]: given} | IMPLIED.get(name, {})
    return changes | dict(settings or {})
