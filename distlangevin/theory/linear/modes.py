"""A rule's traced step, evaluated on arrays. On unit vectors, that gives the step's matrix."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distlangevin.arrays import Floats, Integers
from distlangevin.tracing.evaluation import evaluate
from distlangevin.tracing.nodes import SCALAR, SHARED, Kind, Node, Weights, ancestors
from distlangevin.tracing.timetable import LONGEST_WINDOW, SHORTEST_WINDOW, period_of
from distlangevin.tracing.trace import Branch, Trace

LATE = 1 << 30  # a step by which coefficients have settled
TINY_STEP = 1e-30


@dataclass(frozen=True)
class Operators:
    """What stands in for the objective and the graph. The proximal map is taken to change nothing."""

    gradient: Callable[[Any], Any]
    laplacian: Callable[[Any, Weights, int], Any]  # of a value, with some weights, in the step's round 0, 1, ...
    noise: Mapping[int, Any] | None = None  # by the number of the draw; 0 if not given
    degrees: Any = 1.0
    ids: Any = 0.0


def apply_step(
    trace: Trace,
    branch: Branch,
    coefficients: Iterable[Any],
    state: Mapping[str, Any],
    operators: Operators,
    names: Sequence[str],
) -> list[Any]:
    """The next values of the fields `names`. Coordinates run along the last axis."""

    def environment(node: Node, *inputs: Any) -> Any:
        match node.kind:
            case Kind.FIELD:
                return state[node.detail]
            case Kind.GRADIENT:
                return operators.gradient(inputs[0])
            case Kind.PROX:
                return inputs[0]
            case Kind.EXCHANGE:
                pull = operators.laplacian(inputs[0], node.detail.weights, branch.depths[node] - 1)
                return inputs[0] - pull if node.detail.weights == "tree" else pull
            case Kind.NORMAL:
                return 0.0 if operators.noise is None else operators.noise[node.detail]
            case Kind.DEGREE | Kind.ID:
                return operators.degrees if node.kind is Kind.DEGREE else operators.ids
        return 0.5  # any number will do for what only a nonlinear rule asks for

    outputs = [branch.outputs[name] for name in names]
    nodes = branch.nodes if len(names) == len(branch.outputs) else ancestors(outputs)
    needed = (node for node in nodes if node.width != SHARED or node.kind is Kind.CONSTANT)
    values = evaluate(needed, dict(zip(trace.coefficients, coefficients, strict=True)), environment)
    return [values[node] for node in outputs]


class LateSteps(NamedTuple):
    steps: Integers
    labels: Integers  # equal for steps that have the same branch and coefficients
    period: int | None  # of the labels; None if they do not repeat


def late_steps(trace: Trace) -> LateSteps:
    """Consecutive steps that are so late that the rule's coefficients have settled."""
    window = int(np.clip(4 * trace.context.every, SHORTEST_WINDOW, LONGEST_WINDOW))
    steps = LATE + np.arange(window)
    rows = np.column_stack(trace.table(steps))
    if (rows == rows[0]).all():
        return LateSteps(steps, np.zeros(window, int), 1)
    labels = np.unique(rows, axis=0, return_inverse=True)[1]
    return LateSteps(steps, labels, period_of(labels))


def starting_scalars(trace: Trace) -> dict[str, float]:
    """The first value of each of the rule's one-number fields."""
    first = trace.rule.first_state(np.zeros((1, trace.dim)), None) if trace.scalars else {}
    return {name: np.ravel(first[name])[0] for name in trace.scalars}


def linear_gradient(hessians: NDArray[Any]) -> Callable[[Any], Any]:
    """The gradient of a quadratic with each of these Hessians, and with its minimum at 0."""
    return lambda x: x @ hessians.swapaxes(-1, -2) if np.ndim(x) else x


def as_matrix(images: Sequence[Any], shape: tuple[int, ...]) -> Any:
    """The matrix of a linear map, from the fields that it makes of the unit vectors. Each field has this shape."""
    return np.concatenate([np.broadcast_to(image, shape) for image in images], -1).swapaxes(-1, -2)


def mode_matrix(trace: Trace, step: int, step_sizes: Floats, hessians: NDArray[Any], operators: Operators) -> Any:
    """F with state+ = F state on some eigenvectors of L, with the shape (step sizes, modes, state, state).

    `hessians` is (modes, m, m): 1 x 1 for one eigenvalue, unless the rule mixes coordinates. The state is the rule's
    vectors, end to end. Its scalars keep the values that they start with.
    """
    size, vectors = hessians.shape[-1], trace.vectors
    numbers, table = trace.table(np.array(step), step_sizes)
    state: dict[str, Any] = starting_scalars(trace)
    state |= zip(vectors, np.split(np.eye(len(vectors) * size), len(vectors), axis=1), strict=True)
    shape = len(step_sizes), len(hessians), len(vectors) * size, size
    matrix: Any = 0.0
    for number in np.unique(numbers):  # a rule may branch on its step size
        images = apply_step(trace, trace.branches[number], table.T[..., None, None, None], state, operators, vectors)
        matrix = np.where((numbers == number)[:, None, None, None], as_matrix(images, shape), matrix)
    return matrix


def mixes(trace: Trace) -> bool:
    """Whether the rule mixes with W = I - L. If not, the coupling is scaled by the step, and vanishes with it."""
    steps, labels, _ = late_steps(trace)
    numbers, table = trace.table(steps[np.unique(labels, return_index=True)[1][:SHORTEST_WINDOW]], np.array(TINY_STEP))
    widths, random = trace.rule.widths, np.random.default_rng(0)
    # Fields with equal values could cancel, and leave nothing to be mixed.
    state = {name: random.uniform(1, 2, (1, 1 if width == SCALAR else trace.dim)) for name, width in widths.items()}

    def next_state(place: int, mu: float) -> Any:
        operators = Operators(
            np.zeros_like, lambda value, *_: mu * value, degrees=np.ones((1, 1)), ids=np.zeros((1, 1))
        )
        return apply_step(trace, trace.branches[numbers[place]], table[place], state, operators, list(widths))

    with np.errstate(all="ignore"):
        for place in np.unique(np.column_stack([numbers, table != 0]), axis=0, return_index=True)[1]:
            pairs = zip(next_state(place, 0.0), next_state(place, 0.5), strict=True)
            if any(np.abs(free - coupled).max() > 1e-6 for free, coupled in pairs):
                return True
    return False
