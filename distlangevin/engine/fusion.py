"""Writing the arithmetic between two calls as one compiled loop over a tile."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np  # noqa: F401  # the generated code uses it

from distlangevin.engine.settings import STRETCH  # noqa: F401
from distlangevin.jit.bind import STEP, Call, bind
from distlangevin.jit.intrinsics import element, set_element  # noqa: F401
from distlangevin.jit.kernel import kernel
from distlangevin.jit.trigonometry import cos, sin  # noqa: F401
from distlangevin.jit.views import View
from distlangevin.tracing.nodes import SCALAR, SHARED, VECTOR, Kind, Node
from distlangevin.tracing.ufuncs import EXPRESSIONS


def fused_loop(
    nodes: Sequence[Node], source_of: Callable[[Node], Any], stores: Sequence[tuple[Node, View]], dim: int, dtype: str
) -> Call:
    """Compute pointwise nodes, and write some values to arrays.

    `source_of` gives what any other node is read from: a view, a row, a number, or a table by step. Numbers arrive as
    arguments, so rules that differ only in their constants share one compiled loop.
    """
    used = [each for node in nodes for each in node.inputs] + [node for node, _ in stores]
    computed = set(nodes)
    inputs = [node for node in dict.fromkeys(used) if node not in computed]
    writer = _Writer(dtype, is_flat=_is_flat([*inputs, *(node for node, _ in stores)], dim))
    for node in inputs:
        writer.read(node, source_of(node))
    for node in nodes:
        writer.compute(node)
    for node, view in stores:
        writer.write(node, view)
    return bind(_defined(writer.source()), STEP, *writer.arguments)


def _is_flat(nodes: Sequence[Node], dim: int) -> bool:
    """Whether all arrays have one shape, so that a single loop, which vectorises best, can run through them."""
    if any(node.kind is Kind.ROW for node in nodes):
        return False
    return len({node.columns(dim) for node in nodes if node.width != SHARED}) == 1


class _Writer:
    """Collects the lines of a kernel. Values are computed once, once for each row, or for each number, by width."""

    def __init__(self, dtype: str, is_flat: bool) -> None:
        self.dtype, self.is_flat = dtype, is_flat
        self.arguments: list[Any] = []
        self.names: dict[Any, str] = {}
        self.lines: dict[int, list[str]] = {SHARED: [], SCALAR: [], VECTOR: []}
        self.stores: dict[int, list[str]] = {SCALAR: [], VECTOR: []}
        self.arrays: dict[int, str] = {}  # for each width, an argument that the loop's length can be taken from

    def _argument(self, value: Any) -> str:
        # An array that is updated in place must be passed once, or the compiler would fear that the two overlap.
        for number, earlier in enumerate(self.arguments):
            if isinstance(value, View) and value.is_same(earlier):
                return f"a{number}"
        self.arguments.append(value)
        return f"a{len(self.arguments) - 1}"

    def _place(self, view: View, width: int) -> str:
        """An array, and the index in it of the number that the loop is at."""
        array = self.arrays[width] = self._argument(view)
        if self.is_flat:
            return f"{array}, k"
        return f"{array}, i * dim + k" if width == VECTOR else f"{array}, i"

    def _assign(self, key: Any, width: int, expression: str) -> None:
        # Every value is rounded as if it were stored, so that results do not depend on where a pass is cut into loops.
        if isinstance(key, Node) and self.dtype != "float64":
            expression = f"np.{self.dtype}({expression})"
        self.names[key] = f"v{len(self.names)}"
        self.lines[width].append(f"{self.names[key]} = {expression}")

    def read(self, node: Node, source: Any) -> None:
        if isinstance(source, View):
            expression = f"element({self._place(source, node.width)})"
        elif node.kind is Kind.ROW:
            expression = f"element({self._argument(source)}, k)"
        elif node.kind is Kind.CONSTANT:
            expression = self._argument(source)
        else:
            expression = f"element({self._argument(source)}, step % STRETCH)"
        self._assign(node, node.width, expression)

    def compute(self, node: Node) -> None:
        operands = [self.names[each] for each in node.inputs]
        if node.kind is Kind.UFUNC:
            expression = EXPRESSIONS[node.detail].format(*operands)
        elif node.kind is Kind.FORMULA:
            formula, place = node.detail
            if (call := (formula, node.inputs)) not in self.names:
                arguments = str(formula.grouped(operands)).replace("'", "")
                self._assign(call, VECTOR, self._argument(formula.function) + arguments)
            expression = f"{self.names[call]}[{place}]"
        else:
            expression = operands[0] if node.kind is Kind.COPY else "0.0"
        self._assign(node, node.width, expression)

    def write(self, node: Node, view: View) -> None:
        self.stores[node.width].append(f"set_element({self._place(view, node.width)}, {self.names[node]})")

    def source(self) -> str:
        lines, stores, any_array = self.lines, self.stores, next(iter(self.arrays.values()))
        if self.is_flat:
            body = [*lines[SCALAR], *lines[VECTOR], *stores[VECTOR], *stores[SCALAR]]
            loop = [f"for k in range({any_array}.size):", *_indented(body)]
        else:
            dim, inner = [], []
            if stores[VECTOR]:
                dim = [f"dim = {self.arrays[VECTOR]}.shape[1]"]
                inner = ["for k in range(dim):", *_indented(lines[VECTOR] + stores[VECTOR])]
            body = [*lines[SCALAR], *inner, *stores[SCALAR]]
            loop = [*dim, f"for i in range(len({any_array})):", *_indented(body)]
        parameters = ", ".join(f"a{number}" for number in range(len(self.arguments)))
        return "\n".join([f"(step, {parameters}):", *_indented(lines[SHARED] + loop)])


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


@cache
def _defined(source: str) -> Callable[..., None]:
    """The kernel with this signature and body. It is named by its source, and so is cached on disk like any other."""
    name, scope = f"fused_{hashlib.sha256(source.encode()).hexdigest()[:20]}", dict(globals())
    exec(f"def {name}{source}", scope)
    function: Callable[..., None] = kernel(scope[name])
    return function
