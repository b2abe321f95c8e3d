"""Applying a rule's short form, `update` or `prepare`, or another function of the user's, to symbols."""

from typing import Any

from distlangevin.errors import InputError
from distlangevin.tracing.evaluation import uncompiled
from distlangevin.tracing.nodes import SCALAR, SHARED, VECTOR, Formula, Kind, Node, ancestors
from distlangevin.tracing.operations import Value
from distlangevin.tracing.symbol import Symbol, node_of
from distlangevin.tracing.tape import Tape


def apply_formula(function: Any, state: tuple[Value, ...], *others: Any) -> tuple[Value, ...]:
    """function(state, *others), which returns the next state. The last argument holds the step's coefficients.

    A function that needs real numbers, such as one that branches on a coordinate, becomes a single operation.
    """
    tape = next(field.tape for field in state if isinstance(field, Symbol))
    # A function that draws its own random numbers, or counts its calls, gives other nodes the second time.
    first, second = (_on_symbols(tape, function, state, others) for _ in range(2))
    if first is None or first != second:
        return _as_one_operation(tape, function, (state, *others))
    if len(first) != len(state):
        raise InputError(f"{function.__name__} must return a tuple of {len(state)} fields: sent, then kept")
    return tuple(Symbol(tape, node) for node in first)


def of_rows(function: Any, dim: int) -> tuple[Node, Node]:
    """The argument and the result of a function from rows of `dim` numbers to such rows."""
    tape, argument, result = _on_one_symbol(function, dim)
    return argument, tape.as_array(result or tape.numpy(function, (argument,)), VECTOR)


def compiled_number(function: Any, dim: int) -> tuple[Node, Node] | None:
    """The argument and the result of a function that gives a number for each row, or None if it does not compile."""
    tape, argument, result = _on_one_symbol(function, dim)
    if result is None or result.columns(dim) > 1 or any(node.kind is Kind.NUMPY for node in ancestors([result])):
        return None
    return argument, tape.as_array(result, SCALAR)


def _on_one_symbol(function: Any, dim: int) -> tuple[Tape, Node, Node | None]:
    """Trace a function of rows. The result is None if the function needs real arrays."""
    tape = Tape(dim)
    argument = tape.node(Kind.FIELD, detail="argument", width=VECTOR)
    try:
        return tape, argument, node_of(tape, uncompiled(function)(Symbol(tape, argument)))
    except Exception:
        return tape, argument, None


def _on_symbols(tape: Tape, function: Any, state: tuple[Value, ...], others: Any) -> list[Node] | None:
    try:
        results = uncompiled(function)(state, *others)
        return [node_of(tape, result) for result in results] if isinstance(results, tuple) else []
    except Exception:  # if the function is simply wrong, its first call on numbers says why
        return None


def _as_one_operation(tape: Tape, function: Any, arguments: tuple[Any, ...]) -> tuple[Value, ...]:
    *rows, coefficients = arguments
    values = [value for argument in rows for value in (argument if isinstance(argument, tuple) else [argument])]
    inputs = [tape.as_array(node_of(tape, value), VECTOR) for value in values]
    inputs += [node_of(tape, value) for value in coefficients]
    assert all(node.width == SHARED for node in inputs[len(values) :])
    lengths = tuple(len(argument) if isinstance(argument, tuple) else None for argument in arguments)
    formula = Formula(function, lengths, len(arguments[0]))
    return tuple(
        Symbol(tape, tape.node(Kind.FORMULA, tuple(inputs), (formula, place), VECTOR))
        for place in range(formula.results)
    )
