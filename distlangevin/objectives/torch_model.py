"""A user's PyTorch module, whose parameters are made views of one particle after another."""

import copy
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.objectives.framework_model import Batch, FrameworkModel

MODEL, LOSS = "model()", "loss(output, target)"


class Instance(NamedTuple):
    module: torch.nn.Module
    parameters: list[torch.nn.Parameter]  # those that are trained
    training: list[torch.nn.Module]  # the layers that the user left in training mode
    loss: Callable[..., torch.Tensor]


@contextmanager
def one_thread_and_own_generator() -> Iterator[None]:
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    if threads > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_rng_state(state)
        if threads > 1:
            torch.set_num_threads(threads)


@dataclass(eq=False)
class TorchModel(FrameworkModel):
    def __post_init__(self) -> None:
        # These travel from root, as a module that was passed as an object may differ from rank to rank.
        self.untrained = {name: tensor.detach() for name, tensor in _untrained(self._built(self.seed))}

    def _built(self, seed: int) -> torch.nn.Module:
        """A copy, so that a module that the user holds stays as it was."""
        with one_thread_and_own_generator():
            torch.default_generator.manual_seed(seed)
            module = self.code.function(MODEL)
            if not isinstance(module, torch.nn.Module):
                torch.default_generator.manual_seed(seed)  # loading the source may have drawn numbers
                module = module()
        if not isinstance(module, torch.nn.Module):
            raise InputError(f"objective: {MODEL} must return a torch.nn.Module, not {type(module).__name__}.")
        for name, parameter in module.named_parameters():
            if torch.nn.parameter.is_lazy(parameter) or parameter.is_complex():
                raise InputError(f"objective: the parameter {name} is lazy or complex. Make it real, of a fixed size.")
        if not _trained(module):
            raise InputError("objective: the model has no parameter that requires a gradient.")
        return copy.deepcopy(module).cpu()

    def _module(self) -> torch.nn.Module:
        module = self._built(self.seed)
        for name, tensor in _untrained(module):
            tensor.data = self.untrained[name].clone()
        return module.to(getattr(torch, self.dtype))

    @cached_property
    def _instance(self) -> Instance:
        module, loss = self._module(), self.code.function(LOSS)
        if isinstance(loss, torch.nn.Module):
            loss = copy.deepcopy(loss).to("cpu", getattr(torch, self.dtype))
        return Instance(module, _trained(module), [layer for layer in module.modules() if layer.training], loss)

    def initial(self, seed: int) -> Floats:
        return torch.cat([each.detach().double().reshape(-1) for each in _trained(self._built(seed))]).numpy()

    def restored(self, point: Floats) -> torch.nn.Module:
        module = self._module()
        for parameter, piece in zip(_trained(module), _pieces(point.astype(self.dtype), _trained(module)), strict=True):
            parameter.data = piece.clone()
        return module.eval()

    def computing(self) -> AbstractContextManager[Any]:
        return one_thread_and_own_generator()

    def _forward(self, point: Floats, features: Floats, key: int, training: bool) -> torch.Tensor:
        instance = self._instance
        for parameter, piece in zip(instance.parameters, _pieces(point, instance.parameters), strict=True):
            parameter.data = piece
        for layer in instance.training:
            if layer.training != training:
                layer.training = training
        torch.default_generator.manual_seed(key)
        return instance.module(torch.from_numpy(features))

    def _output_and_targets(self, x: Floats, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        count = batch.counts[0]
        output = self._forward(x[0], batch.features[0, :count], int(batch.keys[0]), batch.training)
        return output, torch.from_numpy(batch.targets[0, :count])

    def gradients(self, x: Floats, batch: Batch, out: Floats) -> None:
        with torch.enable_grad():
            loss = self._instance.loss(*self._output_and_targets(x, batch))
            loss = loss.mean() if loss.ndim else loss
        weight = torch.tensor(batch.weights[0], dtype=loss.dtype)
        gradients = torch.autograd.grad(loss, self._instance.parameters, weight, materialize_grads=True)
        torch.cat([each.to_dense().reshape(-1) for each in gradients], out=torch.from_numpy(out[0]))

    @torch.no_grad()
    def measure(self, x: Floats, batch: Batch, accuracy: bool) -> Floats:
        output, targets = self._output_and_targets(x, batch)
        measured = (output.argmax(-1) == targets) if accuracy else self._instance.loss(output, targets)
        return batch.weights * float(measured.double().mean())

    @torch.no_grad()
    def output(self, point: Floats, features: Floats, key: int) -> np.ndarray:
        module = self._instance.module
        before = {name: tensor.clone() for name, tensor in _untrained(module)}
        output = self._forward(copied := point.copy(), features.copy(), key, training=True)
        changed = [name for name, tensor in _untrained(module) if name not in before or not tensor.equal(before[name])]
        if changed or not np.array_equal(copied, point):
            raise InputError(
                f"objective: the model changes {changed[0] if changed else 'its parameters'} as it runs, and particles "
                "can neither share nor save such a state. For batch normalisation, pass track_running_stats=False, "
                "call eval() on the layer to freeze it, or use GroupNorm or LayerNorm."
            )
        if not isinstance(output, torch.Tensor):
            raise InputError(f"objective: the model must return one tensor, not {type(output).__name__}.")
        return output.detach().numpy()

    @torch.no_grad()
    def loss(self, output: np.ndarray, targets: np.ndarray) -> float:
        return float(self._instance.loss(torch.tensor(output), torch.tensor(targets)).mean())


def _trained(module: torch.nn.Module) -> list[torch.nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def _untrained(module: torch.nn.Module) -> list[tuple[str, torch.Tensor]]:
    frozen = [(name, parameter) for name, parameter in module.named_parameters() if not parameter.requires_grad]
    return [*frozen, *module.named_buffers()]


def _pieces(point: Floats, parameters: list[torch.nn.Parameter]) -> list[torch.Tensor]:
    """Views of a particle in the shapes of the parameters."""
    pieces = torch.from_numpy(point).split_with_sizes([parameter.numel() for parameter in parameters])
    return [piece.view(parameter.shape) for piece, parameter in zip(pieces, parameters, strict=True)]


def loading() -> AbstractContextManager[Any]:
    """PyTorch needs no mode for loading a `python` objective's source: its constants are promoted as they are used."""
    return nullcontext()


def differentiated(value: Callable[..., torch.Tensor]) -> tuple[Callable[..., Floats], Callable[..., Floats]]:
    """A `python` objective's value and gradient on NumPy arrays, from its value on tensors."""

    def evaluate(x: torch.Tensor, ids: Integers, extras: dict[str, Any]) -> torch.Tensor:
        return value(x, ids.astype(np.int64), **extras)

    @torch.no_grad()
    def values(x: Floats, ids: Integers, **extras: Any) -> Floats:
        return evaluate(torch.tensor(x), ids, extras).numpy()

    @torch.enable_grad()
    def gradients(x: Floats, ids: Integers, **extras: Any) -> Floats:
        points = torch.tensor(x, requires_grad=True)
        return torch.autograd.grad(evaluate(points, ids, extras).sum(), points)[0].numpy()

    return values, gradients
