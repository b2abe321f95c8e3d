"""A rule's step as straight lists of operations: one for each way through its `if` statements."""

import traceback
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.jit.kernel import is_compilable
from distlangevin.noise import shared_uniforms
from distlangevin.tracing.evaluation import Values, evaluate
from distlangevin.tracing.nodes import SCALAR, SHARED, VECTOR, Kind, Node, Weights, ancestors
from distlangevin.tracing.operations import Context, Operations, State
from distlangevin.tracing.symbol import Symbol, node_of
from distlangevin.tracing.tape import Tape

MOST_BRANCHES = 256
PACKAGE_FOLDER = str(Path(__file__).parents[1])


class Traceable(Protocol):
    """What tracing needs of a rule."""

    @property
    def name(self) -> str: ...
    @property
    def sigma(self) -> float: ...
    @property
    def widths(self) -> dict[str, int]: ...
    @property
    def step_schedule(self) -> object: ...
    @property
    def sigma_schedule(self) -> object: ...
    def advance(self, state: State, op: Operations) -> State: ...
    def first_state(self, x: Floats, z: Floats | None) -> dict[str, Any]: ...
    def step_sizes(self, k: Integers) -> Floats: ...
    def sigmas(self, k: Integers) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Branch:
    """The step that is taken when some shared conditions hold."""

    conditions: dict[Node, bool]
    outputs: dict[str, Node]  # each field's next value

    @cached_property
    def nodes(self) -> list[Node]:
        return ancestors(self.outputs.values())

    @cached_property
    def depths(self) -> dict[Node, int]:
        """For each node, how many rounds of messages must have arrived before it can be computed."""
        depths: dict[Node, int] = {}
        for node in self.nodes:
            deepest = max((depths[each] for each in node.inputs), default=0)
            depths[node] = deepest + 1 if node.kind is Kind.EXCHANGE else deepest
        return depths

    @cached_property
    def rounds(self) -> list[list[Node]]:
        """The exchanges, each in the earliest round that it can join."""
        rounds: list[list[Node]] = [[] for _ in range(max(self.depths.values()))]
        for node in self.having(Kind.EXCHANGE):
            rounds[self.depths[node] - 1].append(node)
        return rounds

    @cached_property
    def coefficients(self) -> list[Node]:
        """The shared values that vary with the step, and that particles' own values are computed from."""
        used = dict.fromkeys(each for node in self.nodes if node.width != SHARED for each in node.inputs)
        return [node for node in used if node.width == SHARED and node.kind is not Kind.CONSTANT]

    def having(self, *kinds: Kind) -> list[Node]:
        return [node for node in self.nodes if node.kind in kinds]


class Trace:
    """All of a rule's branches, and the shared numbers that choose between them and enter them."""

    def __init__(self, rule: Traceable, context: Context, seed: int) -> None:
        self.rule, self.context, self.seed, self.dim = rule, context, seed, context.dim
        self.branches, self._failure = _branches(rule, context)
        self.coefficients = list(dict.fromkeys(node for branch in self.branches for node in branch.coefficients))
        conditions = [condition for branch in self.branches for condition in branch.conditions]
        self._deciding, self._shared = ancestors(conditions), ancestors([*conditions, *self.coefficients])

    def having(self, *kinds: Kind) -> list[Node]:
        return list(dict.fromkeys(node for branch in self.branches for node in branch.having(*kinds)))

    @property
    def vectors(self) -> list[str]:
        return [name for name, width in self.rule.widths.items() if width == VECTOR]

    @property
    def scalars(self) -> list[str]:
        return [name for name, width in self.rule.widths.items() if width == SCALAR]

    @property
    def weights(self) -> set[Weights]:
        """The kinds of weights that the rule's exchanges use."""
        return {node.detail.weights for node in self.having(Kind.EXCHANGE)}

    @property
    def messages(self) -> dict[str, Node]:
        """The values that are sent, by name."""
        return {node.detail.message: node.inputs[0] for node in self.having(Kind.EXCHANGE)}

    @property
    def compiled(self) -> bool:
        """Whether the step runs without calling Python."""
        formulas = [node.detail[0].function for node in self.having(Kind.FORMULA)]
        return all(map(is_compilable, formulas)) and all(node.width == SHARED for node in self.having(Kind.NUMPY))

    @property
    def tosses_coins(self) -> bool:
        return any(node.kind is Kind.COIN for node in self._shared)

    @cached_property
    def rounds(self) -> Integers:
        """How many rounds of messages each branch has."""
        return np.array([len(branch.rounds) for branch in self.branches])

    @property
    def is_constant(self) -> bool:
        """Whether every step takes the same branch, with the same coefficients."""
        varying = Kind.STEP, Kind.COIN
        return not (self.rule.step_schedule or self.rule.sigma_schedule or any(n.kind in varying for n in self._shared))

    def branch_numbers(self, steps: Integers) -> Integers:
        """The branch that each step takes."""
        return self._chosen(self._shared_values(self._deciding, steps), steps.shape)

    def table(self, steps: Integers, step_sizes: Floats | None = None) -> tuple[Integers, Floats]:
        """The branch of each step, and along a new last axis its `coefficients`, with 0 for other branches' ones.

        `step_sizes` take the place of the rule's own, and broadcast with the steps.
        """
        values = self._shared_values(self._shared, steps, step_sizes)
        shape = steps.shape if step_sizes is None else np.broadcast_shapes(steps.shape, step_sizes.shape)
        numbers, table = self._chosen(values, shape), np.empty((*shape, len(self.coefficients)))
        for column, node in enumerate(self.coefficients):
            table[..., column] = values[node]
            for number, branch in enumerate(self.branches):
                if node not in branch.coefficients:
                    table[numbers == number, column] = 0.0
        return numbers, table

    def _shared_values(self, nodes: list[Node], steps: Integers, step_sizes: Floats | None = None) -> Values:
        def environment(node: Node) -> Any:
            match node.kind:
                case Kind.STEP_SIZE:
                    return self.rule.step_sizes(steps) if step_sizes is None else step_sizes
                case Kind.SIGMA:
                    return self.rule.sigmas(steps)
                case Kind.COIN:
                    return shared_uniforms(self.seed, steps, node.detail)
            return steps.astype(float)

        with np.errstate(all="ignore"):  # a value may be undefined at steps whose branch does not use it
            return evaluate(nodes, {}, environment)

    def _chosen(self, values: Values, shape: tuple[int, ...]) -> Integers:
        numbers = np.full(shape, -1)
        for number, branch in enumerate(self.branches):
            taken = np.ones(shape, bool)
            for condition, holds in branch.conditions.items():
                taken &= (values[condition] != 0) == holds
            numbers[taken] = number
        if (numbers < 0).any():
            raise InputError(self._failure)
        return numbers


def _branches(rule: Traceable, context: Context) -> tuple[list[Branch], str]:
    """The branches that can be traced, and why one could not. That is no fault if no step ever takes it."""
    tape, branches, failure = Tape(context.dim), [], ""
    fields = {name: tape.node(Kind.FIELD, detail=name, width=width) for name, width in rule.widths.items()}
    pending: list[dict[Node, bool]] = [{}]
    for _ in range(MOST_BRANCHES):
        tape.begin(pending.pop())
        try:
            state = State(**{name: Symbol(tape, node) for name, node in fields.items()})
            result = rule.advance(state, Operations(tape, context, noisy=rule.sigma > 0))
            if not isinstance(result, State):
                raise InputError("advance must return the next state, as state.replace(x=...) does")
            outputs = {name: tape.as_array(node_of(tape, getattr(result, name)), fields[name].width) for name in fields}
            branches.append(Branch(tape.conditions, outputs))
        except Exception as error:
            failure = failure or _describe(rule, error)
        pending += tape.alternatives
        if not pending:
            break
    else:
        raise InputError(
            f"The rule {rule.name} has over {MOST_BRANCHES} ways through its `if`s. Use np.where for some."
        )
    if not branches:
        raise InputError(failure)
    return branches, failure


def _describe(rule: Traceable, error: Exception) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "advance"]
    own = [frame for frame in frames if not frame.filename.startswith(PACKAGE_FOLDER)]
    where = f", at line {own[-1].lineno}" if own else ""
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return f"In the rule {rule.name}{where}: {cause.rstrip('.')}."
