"""A result's particles as PyTorch modules or JAX pytrees."""

from collections.abc import Callable, Mapping
from typing import Any

from distlangevin.arrays import Floats
from distlangevin.errors import InputError


def trained_model(config: Mapping[str, Any], point: Floats, code: Callable[..., Any] | None) -> Any:
    """`code` is the `model` of PyTorch or the `init` of JAX, if the run had it as a Python object."""
    from distlangevin.objectives.model_keys import Jax, Torch  # this loads Numba

    keys = dict(config["objective"])
    if keys["kind"] not in (Torch.kind, Jax.kind):
        raise InputError(f"Only torch and jax objectives have a model. For {keys['kind']}, use the result's state.")
    section, builder = (Torch, "model") if keys["kind"] == Torch.kind else (Jax, "init")
    if code is None and builder in keys:  # a config can only name an object
        raise InputError(f"This run had its {builder} as a Python object. Pass it again: result.trained({builder}).")
    model = section.framework_model(keys | {builder: code}, config["seed"], config.get("dtype", "float64"))
    if (dim := len(model.initial(model.seed))) != len(point):
        raise InputError(f"The model now has {dim:,} parameters, but the run trained {len(point):,}.")
    return model.restored(point)
