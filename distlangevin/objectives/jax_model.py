"""A user's JAX function of a pytree, compiled as a function of particles."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.objectives.framework_model import Batch, FrameworkModel

INIT, MODEL, LOSS = "init(key)", "model(parameters, features)", "loss(output, target)"
# Particles share a compiled call unless each one's rows times its coordinates reach this. Then their parameters
# stay in the cache only if they go one at a time.
WORK_OF_LONE_PARTICLE = 1_000_000


def _key_data(seeds: Any) -> Integers:
    """What `jax.random.key` makes of each seed, which it takes whole only in 64-bit mode."""
    return np.asarray(seeds, ">u8")[..., None].view(">u4").astype(np.uint32)


def _key(data: Any) -> jax.Array:
    return jax.random.wrap_key_data(data, impl="threefry2x32")


def _is_trained(leaf: Any) -> bool:
    is_numeric = isinstance(leaf, jax.Array | np.ndarray | np.floating | float)
    return is_numeric and jnp.issubdtype(jnp.result_type(leaf), jnp.floating)


@dataclass(eq=False)
class JaxModel(FrameworkModel):
    def _tree(self, seed: int) -> Any:
        tree = self.code.function(INIT)(_key(_key_data(seed)))
        for path, leaf in jax.tree.leaves_with_path(tree):
            name = jax.tree_util.keystr(path)
            if "batch_stats" in name:
                raise InputError(
                    f"objective: {name} holds running statistics, which particles can neither share nor save. "
                    "Use group or layer normalisation."
                )
            if isinstance(leaf, jax.Array | np.ndarray) and jnp.iscomplexobj(leaf):
                raise InputError(f"objective: the parameter {name} is complex. Give its two parts as real arrays.")
        if not any(map(_is_trained, jax.tree.leaves(tree))):
            raise InputError(f"objective: {INIT} must return a pytree with floating-point arrays.")
        return tree

    @cached_property
    def _template(self) -> tuple[list[Any], Any]:
        return jax.tree.flatten(self._tree(self.seed))

    @cached_property
    def _shapes(self) -> list[tuple[int, ...]]:
        return [np.shape(leaf) for leaf in self._template[0] if _is_trained(leaf)]

    @cached_property
    def _slices(self) -> list[slice]:
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self._shapes]).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    def _pieces(self, point: Any) -> list[Any]:
        """Views of a particle, or of each of some particles, in the shapes of the parameters."""
        parts = zip(self._slices, self._shapes, strict=True)
        return [point[..., part].reshape((*point.shape[:-1], *shape)) for part, shape in parts]

    def _parameters(self, pieces: list[Any]) -> Any:
        (leaves, structure), trained = self._template, iter(pieces)
        return structure.unflatten([next(trained) if _is_trained(leaf) else leaf for leaf in leaves])

    def initial(self, seed: int) -> Floats:
        leaves = filter(_is_trained, jax.tree.leaves(self._tree(seed)))
        return np.concatenate([np.asarray(leaf, float).ravel() for leaf in leaves])

    def restored(self, point: Floats) -> Any:
        return self._parameters([jnp.array(piece) for piece in self._pieces(point.astype(self.dtype))])

    def computing(self) -> AbstractContextManager[Any]:
        self._template  # noqa: B018  # `init` must run in the user's own mode, as it did for the start
        return jax.enable_x64(True) if self.dtype == "float64" else nullcontext()

    def _forward(self, pieces: list[Any], features: Any, key: Any) -> Any:
        """`key` is None outside training."""
        keywords = {"key": None if key is None else _key(key)} if self._takes_key else {}
        return self.code.function(MODEL)(self._parameters(pieces), features, **keywords)

    @cached_property
    def _takes_key(self) -> bool:
        return "key" in self.code.keywords(MODEL)

    def _weighted(self, accuracy: bool, pieces: list[Any], features: Any, targets: Any, weights: Any, key: Any) -> Any:
        """The loss is taken row by row, so that the rows which only fill the shape can have a weight of 0."""
        output, loss = self._forward(pieces, features, key), self.code.function(LOSS)
        if accuracy:
            return weights @ (output.argmax(-1) == targets)
        return weights @ jax.vmap(lambda row, target: jnp.mean(loss(row[None], target[None])))(output, targets)

    def _compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def of_one_or_all(pieces: list[Any], features: Any, targets: Any, *rest: Any) -> Any:
            return (function if targets.ndim == 1 else jax.vmap(function))(pieces, features, targets, *rest)

        return jax.jit(of_one_or_all)

    @cached_property
    def _gradients(self) -> Callable[..., Any]:
        return self._compiled(jax.grad(partial(self._weighted, False)))

    @cached_property
    def _measures(self) -> dict[bool, Callable[..., Any]]:
        return {accuracy: self._compiled(partial(self._weighted, accuracy)) for accuracy in (False, True)}

    def _calls(self, function: Callable[..., Any], x: Floats, batch: Batch) -> Iterator[tuple[Any, Any]]:
        """The place of one particle or of all, and the compiled function's answer there."""
        counts, size = batch.counts[:, None], batch.targets.shape[1]
        weights = ((np.arange(size) < counts) * (batch.weights[:, None] / np.maximum(counts, 1))).astype(self.dtype)
        targets = batch.targets.astype(jax.dtypes.canonicalize_dtype(batch.targets.dtype))
        keys = _key_data(batch.keys) if batch.training and self._takes_key else None
        places: Any = range(len(x)) if size * x.shape[1] >= WORK_OF_LONE_PARTICLE else [slice(None)]
        for i in places:
            key = None if keys is None else keys[i]
            yield i, function(self._pieces(x[i]), batch.features[i], targets[i], weights[i], key)

    def gradients(self, x: Floats, batch: Batch, out: Floats) -> None:
        pieces = self._pieces(out)
        for place, gradients in self._calls(self._gradients, x, batch):
            for piece, gradient in zip(pieces, gradients, strict=True):
                piece[place] = np.asarray(gradient)

    def measure(self, x: Floats, batch: Batch, accuracy: bool) -> Floats:
        # With a weight of 1 for each row, a count of right answers is exact in any precision.
        sums, by_row = np.empty(len(x)), batch._replace(weights=batch.counts.astype(float))
        for place, answer in self._calls(self._measures[accuracy], x, by_row):
            sums[place] = np.asarray(answer)
        return sums * batch.weights / np.maximum(batch.counts, 1)

    def output(self, point: Floats, features: Floats, key: int) -> np.ndarray:
        # A new function is traced anew, which shows any numbers that the model draws other than from its key.
        output = jax.jit(lambda *arrays: self._forward(*arrays))(self._pieces(point), features, _key_data(key))
        if not isinstance(output, jax.Array):
            raise InputError(
                f"objective: {MODEL} must return one array, not {type(output).__name__}. It can keep no state."
            )
        return np.array(output)

    def loss(self, output: np.ndarray, targets: np.ndarray) -> float:
        return float(np.mean(self._loss(output, targets)))

    @cached_property
    def _loss(self) -> Callable[..., Any]:
        return jax.jit(self.code.function(LOSS))


def loading() -> AbstractContextManager[Any]:
    """The constants in a `python` objective's source are to be doubles."""
    return jax.enable_x64(True)


def differentiated(value: Callable[..., Any]) -> tuple[Callable[..., Floats], Callable[..., Floats]]:
    """A `python` objective's value and gradient on NumPy arrays, from its value on JAX arrays."""

    def values(x: Any, ids: Any, key: Any = None, **extras: Any) -> Any:
        return value(x, ids, **extras) if key is None else value(x, ids, key=_key(key), **extras)

    gradients = jax.grad(lambda x, ids, **extras: values(x, ids, **extras).sum())
    return _on_numpy(values), _on_numpy(gradients)


def _on_numpy(function: Callable[..., Any]) -> Callable[..., Floats]:
    """Compiled, unless it cannot be traced, as when it indexes a NumPy array with `ids`."""
    chosen = jax.jit(function)

    def call(x: Floats, ids: Integers, **extras: Any) -> Floats:
        nonlocal chosen
        if "key" in extras:
            extras["key"] = _key_data(extras["key"])
        with jax.enable_x64(True):
            try:
                return np.asarray(chosen(x, ids, **extras))
            except jax.errors.JAXTypeError, jax.errors.JAXIndexError:
                chosen = function
                return np.asarray(chosen(jnp.asarray(x), ids, **extras))

    return call
