"""The kinds `torch` and `jax`: their keys, and the checks on a user's model."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.files.data_sets import abridged
from distlangevin.files.table import Table
from distlangevin.objectives.data import DataSection, class_numbers, classes_of
from distlangevin.objectives.distributed import at_first_owner
from distlangevin.objectives.framework_model import FrameworkModel, framework
from distlangevin.objectives.model_objective import CHUNK_ROWS, ModelObjective
from distlangevin.objectives.objective import Objective
from distlangevin.objectives.sharded import Sharded
from distlangevin.objectives.source_file import SourceFile
from distlangevin.objectives.user_code import PARAMETERS, UserCode, explained, name_in
from distlangevin.section import InputFile, key

PROBED_ROWS = 8
LOSS_TOLERANCE = 1e-3


class ModelSection(DataSection):
    signatures: ClassVar[tuple[str, ...]]  # of the user's functions
    class_weights: ClassVar[bool]  # whether a loss may be a weighted mean over its batch

    source: InputFile | None = key("A file that defines the functions.", None)
    model: Callable[..., Any] | None = key("From Python, the function itself, or for `torch` also a module.", None)
    loss: Callable[..., Any] | None = key("From Python, the function itself.", None)
    parameters: dict[str, Any] | None = key(PARAMETERS, None)
    task: Literal["classification", "regression"] | None = key(
        "Whether targets are class numbers or measurements. By default, text and integers are classes.", None
    )

    @model_validator(mode="after")
    def _has_code(self) -> Self:
        names = [name_in(signature) for signature in self.signatures]
        if self.source is None and not all(getattr(self, name) is not None for name in names):
            raise ValueError(f"give source, a file that defines {' and '.join(self.signatures)}, or those functions")
        return self

    @classmethod
    @abstractmethod
    def _model_class(cls) -> type[FrameworkModel]: ...

    @classmethod
    def framework_model(cls, keys: Mapping[str, Any], seed: int, dtype: str = "float64") -> FrameworkModel:
        """From the table's keys, of which only those that give code are read."""
        code, model_class = UserCode.from_keys(keys, *map(name_in, cls.signatures)), cls._model_class()
        with explained("building the model"):
            return model_class(code, seed, dtype)

    def has_classes(self, training: Table) -> bool:
        if self.task == "regression" and training.labels is not None:
            raise InputError(f"A regression needs numbers, but the target {training.target_name!r} holds text.")
        return training.has_classes if self.task is None else self.task == "classification"

    def _targets(self, table: Table, training: Table) -> Floats:
        return class_numbers(table, training) if self.has_classes(training) else table.target

    def _objective(self, table: Table, seed: int, **rows: Any) -> Sharded:
        model = self.framework_model(dict(self), seed)
        with explained("building the model"):
            dim = len(model.initial(seed))
        model.code.refuse_unused_parameters(*self.signatures)
        known = classes_of(table) if self.has_classes(table) else []
        targets = f"{len(known):,} classes: {abridged(known)}" if known else "the targets are measurements"
        rows["notes"] += (f"The model has {dim:,} parameters; {targets}.",)
        longest = int(np.max(rows["shards"].lasts - rows["shards"].firsts))
        return ModelObjective(
            model=model,
            dim=dim,
            feature_shape=table.image_shape or table.features.shape[1:],
            classes=len(known),
            chunk_rows=min(CHUNK_ROWS, longest),
            batch_rows=min(self.batch or longest, longest),
            **rows,
        )

    def source_file(self, path: Path, objective: Objective) -> SourceFile:
        assert isinstance(objective, ModelObjective)
        return objective.model.code.source_at(path)

    def in_precision(self, objective: Objective, dtype: str) -> Objective:
        """This also tries the model on a few rows, to refuse one that would train wrongly."""
        assert isinstance(objective, ModelObjective)
        objective = objective.with_model(replace(objective.model, dtype=dtype))
        random, has_scores = at_first_owner(objective, self._try_model)
        return replace(objective, random=random, has_scores=has_scores)

    def _try_model(self, objective: ModelObjective) -> tuple[bool, bool]:
        """Whether the model draws numbers in training, and whether its output has a column for each class."""
        model, dtype, count = objective.model, objective.model.dtype, len(objective.shards.targets)
        features, targets = objective.rows_at(np.linspace(0, count - 1, min(count, PROBED_ROWS)).astype(int))
        point = model.initial(model.seed).astype(dtype)
        given = (
            f"It was given {dtype} features of shape {features.shape} and {targets.dtype} targets; "
            "the keys dtype and objective.task change those types."
        )
        with model.computing(), explained("the model", given):
            output, again, other = (model.output(point, features, seed) for seed in (0, 0, 1))
            self._check_output(output, len(targets), objective.classes)
            if not np.allclose(output, again, rtol=1e-5, atol=0):
                raise InputError(
                    "objective: the model answers differently each time, so a run could not be repeated or resumed. "
                    "It must keep no state, and draw only from PyTorch's global generator, or in JAX from `key`."
                )
            self._check_loss(model, output, targets)
            objective.sampled_gradients(point[None])
        has_scores = bool(objective.classes) and output.ndim == 2 and output.shape[1] > 1
        return not np.array_equal(output, other), has_scores

    def verify(self, objective: Objective, start: Callable[[Integers], Floats], particles: int) -> None:
        super().verify(objective, start, particles)
        start(np.arange(min(particles, 2)))  # a start that cannot be had must be refused before the run begins

    def _check_output(self, output: np.ndarray, rows: int, classes: int) -> None:
        if output.shape[:1] != (rows,) or not np.all(output < np.inf):
            raise InputError(
                f"objective: for {rows} rows, the model must return a finite output for each. "
                f"Its output has shape {output.shape}."
            )
        outputs = output[0].size
        if outputs < classes and (outputs > 1 or (classes > 2 and self.task is None)):
            raise InputError(
                f"objective: the target has {classes:,} classes, but the model has {outputs} output(s). Give it one "
                'for each class, or if the targets are measurements, set objective.task = "regression".'
            )

    def _check_loss(self, model: FrameworkModel, output: np.ndarray, targets: np.ndarray) -> None:
        """A sum, or a column of outputs that broadcasts against the targets, is not the mean of the rows' losses."""
        batch_loss = model.loss(output, targets)
        if not np.isfinite(batch_loss):
            raise InputError("objective: the loss is not finite at the model's start. Check it, and the features.")
        if self.class_weights and targets.dtype.kind == "i" and output[0].size > 1:
            expected = model.loss(np.concatenate([output, output]), np.tile(targets, 2))
        else:
            expected = float(np.mean([model.loss(output[[k]], targets[[k]]) for k in range(len(targets))]))
        if not np.isclose(batch_loss, expected, rtol=LOSS_TOLERANCE):
            raise InputError(
                "objective: loss(output, target) must return the mean of the rows' own losses, or one loss for each "
                f"row, and not their sum. Check also that an output of shape {output.shape} is not broadcast against "
                f"targets of shape {targets.shape}."
            )


class Torch(ModelSection):
    """Your PyTorch module: `model()` returns it, and `loss(output, target)` the mean loss of a batch.

    x holds its trainable parameters, one after another. Particles start from the module's own initialisation.
    """

    kind: ClassVar = "torch"
    signatures: ClassVar = ("model()", "loss(output, target)")
    class_weights: ClassVar = True

    @classmethod
    def _model_class(cls) -> type[FrameworkModel]:
        return framework("torch", "torch_model").TorchModel


class Jax(ModelSection):
    """Your JAX model: `init(key)` returns a pytree, `model(parameters, features)` the output for a batch, and
    `loss(output, target)` its mean loss.

    x holds the pytree's floating-point leaves, one after another. Particles start from `init`.
    """

    kind: ClassVar = "jax"
    signatures: ClassVar = ("init(key)", "model(parameters, features)", "loss(output, target)")
    class_weights: ClassVar = False
    init: Callable[..., Any] | None = key("From Python, the function itself.", None)

    @classmethod
    def _model_class(cls) -> type[FrameworkModel]:
        return framework("jax", "jax_model").JaxModel
