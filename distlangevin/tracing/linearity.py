"""Whether a step is linear in the particles' vectors, and which of the theory's shortcuts it allows."""

from enum import IntEnum

import numpy as np

from distlangevin.jit.kernel import is_compilable
from distlangevin.tracing.evaluation import call_formula
from distlangevin.tracing.nodes import SHARED, Kind, Node
from distlangevin.tracing.trace import Branch, Trace

PROBE_SCALES = 1e-9, 1.0, 1e9  # wide apart, to meet any clipping or threshold


class Dependence(IntEnum):
    """How a value depends on the vector fields and the noise."""

    NONE = 0
    LINEAR = 1
    NONLINEAR = 2


def is_linear(trace: Trace) -> bool:
    """Vectors must follow linearly from vectors and noise, while scalar fields follow from scalars alone.

    The gradient counts as linear, as it is for a quadratic. So does the proximal map, which the caller must rule out
    where that matters.
    """
    for branch in trace.branches:
        dependence = _dependences(trace, branch)
        for name, node in branch.outputs.items():
            wanted = Dependence.LINEAR if name in trace.vectors else Dependence.NONE
            if dependence[node] != wanted and not node.is_zero:
                return False
    return True


def mixes_coordinates(trace: Trace) -> bool:
    """Whether a coordinate's next value depends on other coordinates, or on which one it is."""
    return bool(trace.having(Kind.MATMUL, Kind.REDUCE, Kind.ROW))


def treats_particles_alike(trace: Trace) -> bool:
    """Whether the step acts on each eigenvector of L by itself."""
    return not (trace.scalars or trace.having(Kind.ID, Kind.DEGREE)) and trace.weights <= {"graph", "tree"}


def _dependences(trace: Trace, branch: Branch) -> dict[Node, Dependence]:
    found: dict[Node, Dependence] = {}
    for node in branch.nodes:
        found[node] = _dependence(trace, node, [found[each] for each in node.inputs])
    return found


def _dependence(trace: Trace, node: Node, inputs: list[Dependence]) -> Dependence:
    none, linear, nonlinear = Dependence
    if node.width == SHARED:
        return none
    if nonlinear in inputs or node.kind in (Kind.UNIFORM, Kind.VALUE, Kind.NUMPY):
        return nonlinear
    match node.kind:
        case Kind.FIELD:
            return linear if node.detail in trace.vectors else none
        case Kind.NORMAL:
            return linear if node.columns(trace.dim) == trace.dim else nonlinear
        case Kind.GRADIENT | Kind.PROX:
            return linear if inputs[0] is linear and linear not in inputs[1:] else nonlinear
        case Kind.FORMULA:
            return linear if _formula_is_linear(node) else nonlinear
        case Kind.UFUNC if linear in inputs:
            return linear if _keeps_linearity(node, inputs) else nonlinear
        case Kind.REDUCE if node.detail == "max" and linear in inputs:
            return nonlinear
    return max(inputs, default=none)


def _keeps_linearity(node: Node, inputs: list[Dependence]) -> bool:
    terms = [each is Dependence.LINEAR or operand.is_zero for operand, each in zip(node.inputs, inputs, strict=True)]
    match node.detail:
        case "add" | "subtract" | "negative":
            return all(terms)
        case "multiply":
            return Dependence.NONE in inputs
        case "divide":
            return inputs[1] is Dependence.NONE
        case "where":
            return inputs[0] is Dependence.NONE and all(terms[1:])
    return False


def _formula_is_linear(node: Node) -> bool:
    """A formula is linear, and the same for each coordinate, if it commutes with every mixing of the coordinates."""
    formula, place = node.detail
    if is_compilable(formula.function):  # had it been linear, it would have run on symbols
        return False
    random = np.random.default_rng(0)
    inputs = [random.uniform(0.1, 1) if each.width == SHARED else random.normal(size=(2, 3)) for each in node.inputs]
    try:
        for mixing in (scale * random.normal(size=(3, 3)) for scale in PROBE_SCALES):
            expected = call_formula(formula, inputs)[place] @ mixing
            found = call_formula(formula, [each @ mixing if np.ndim(each) else each for each in inputs])[place]
            if not np.abs(found - expected).max() <= 1e-9 * np.abs(expected).max():
                return False
    except Exception:  # it may hold arrays of the real dimension
        return False
    return True
