"""A user's PyTorch module, whose parameters are replaced by views of one particle after another."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.jit.views import aligned
from distlangevin.objectives.framework_model import Batch, FrameworkModel

MODEL, LOSS = "model()", "loss(output, target)"


class Instance(NamedTuple):
    module: torch.nn.Module
    shapes: list[torch.Size]  # of the parameters that are trained
    slots: list[tuple[dict[str, Any], str, int]]  # each layer's table of parameters, a name in it, and whose it is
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
        trained = _trained(module)
        numbers = {id(parameter): number for number, parameter in enumerate(trained)}
        tables = [layer._parameters for layer in module.modules()]
        slots = [
            (table, name, numbers[id(each)]) for table in tables for name, each in table.items() if id(each) in numbers
        ]
        for parameter in trained:  # so that a module which reaches one by another way than its layer cannot pass
            parameter.data.fill_(np.nan)
        training = [layer for layer in module.modules() if layer.training]
        return Instance(module, [each.shape for each in trained], slots, training, loss)

    def initial(self, seed: int) -> Floats:
        return torch.cat([each.detach().double().reshape(-1) for each in _trained(self._built(seed))]).numpy()

    def restored(self, point: Floats) -> torch.nn.Module:
        module = self._module()
        (pieces,) = _pieces(point[None].astype(self.dtype), [each.shape for each in _trained(module)])
        for parameter, piece in zip(_trained(module), pieces, strict=True):
            parameter.data = piece.clone()
        return module.eval()

    def computing(self) -> AbstractContextManager[Any]:
        return one_thread_and_own_generator()

    def _set_mode(self, training: bool) -> None:
        for layer in self._instance.training:
            layer.training = training

    def _forward(self, pieces: Sequence[torch.Tensor], features: torch.Tensor, key: int) -> torch.Tensor:
        # This is what `torch.func.functional_call` does, without its search for the slots at every call.
        for table, name, number in self._instance.slots:
            table[name] = pieces[number]
        torch.default_generator.manual_seed(key)
        return self._instance.module(features)

    def _outputs(self, particles: list[Any], batch: Batch) -> Iterator[tuple[int, torch.Tensor, torch.Tensor]]:
        """Each particle that has rows, with its output and its targets."""
        self._set_mode(batch.training)
        for i, (count, key) in enumerate(zip(batch.counts.tolist(), batch.keys.tolist(), strict=True)):
            if count:
                features, targets = (torch.from_numpy(array[i, :count]) for array in (batch.features, batch.targets))
                yield i, self._forward(particles[i], features, key), targets

    @torch.enable_grad()
    def gradients(self, x: Floats, batch: Batch, out: Floats) -> None:
        """One backward pass serves several particles, as starting one costs as much as a small layer does."""
        particles, loss = self._staged(x), self._instance.loss
        losses = [loss(output, targets) for _, output, targets in self._outputs(particles, batch)]
        means = [each.mean() if each.ndim else each for each in losses]
        weights = torch.from_numpy(batch.weights[batch.counts > 0].astype(self.dtype)).unbind()
        gradients = torch.autograd.grad(means, list(chain(*particles)), weights, materialize_grads=True)
        torch.cat([each.to_dense().reshape(-1) for each in gradients], out=torch.from_numpy(out).view(-1))

    def _staged(self, x: Floats) -> list[list[torch.Tensor]]:
        """Copies of some particles, as parameters. Copying into the same ones is faster than making new views."""
        stage = self._stage
        while len(stage) < len(x):
            row = aligned(1, x.shape[1], dtype=x.dtype)
            stage.append((row, [piece.detach().requires_grad_() for piece in _pieces(row, self._instance.shapes)[0]]))
        for (row, _), point in zip(stage, x, strict=False):
            row[0] = point
        return [parameters for _, parameters in stage[: len(x)]]

    @cached_property
    def _stage(self) -> list[tuple[Floats, list[torch.Tensor]]]:
        return []

    @torch.no_grad()
    def measure(self, x: Floats, batch: Batch, accuracy: bool) -> Floats:
        means = np.zeros(len(x))
        for i, output, targets in self._outputs(_pieces(x, self._instance.shapes), batch):
            measured = (output.argmax(-1) == targets) if accuracy else self._instance.loss(output, targets)
            means[i] = float(measured.double().mean())
        return batch.weights * means

    @torch.no_grad()
    def output(self, point: Floats, features: Floats, key: int) -> np.ndarray:
        module = self._instance.module
        before = {name: tensor.clone() for name, tensor in module.named_buffers()}
        (pieces,) = _pieces((copied := point.copy())[None], self._instance.shapes)
        self._set_mode(training=True)
        output = self._forward(pieces, torch.tensor(features), key)
        changed = [name for name, now in module.named_buffers() if name not in before or not now.equal(before[name])]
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


def _pieces(x: Floats, shapes: list[torch.Size]) -> list[tuple[torch.Tensor, ...]]:
    """For each particle, views of it in the shapes of the parameters."""
    columns = torch.from_numpy(x).split([shape.numel() for shape in shapes], dim=1)
    return list(
        zip(*(each.view(len(x), *shape).unbind() for each, shape in zip(columns, shapes, strict=True)), strict=True)
    )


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
