"""When each operation of a step is carried out."""

from collections.abc import Iterator

from distlangevin.jit.kernel import is_compilable
from distlangevin.tracing.nodes import SHARED, Kind, Node
from distlangevin.tracing.trace import Branch

# These are there before the step starts.
GIVEN = Kind.FIELD, Kind.ID, Kind.DEGREE, Kind.ROW


def phases(branch: Branch) -> list[list[Node]]:
    """The nodes of the passes over the particles. Phase p, if it is not 0, starts by sending round p.

    Each node is computed as late as it can be. So all that a round's messages do not need overlaps with their travel,
    and few values have to be stored from one pass to the next.
    """
    last = len(branch.rounds)
    latest: dict[Node, int] = {}
    result: list[list[Node]] = [[] for _ in range(last + 1)]
    for node in reversed(branch.nodes):
        if node.width == SHARED or node.kind in GIVEN:
            continue
        if node.kind is Kind.EXCHANGE:
            phase = branch.depths[node]
            needed_by = phase - 1
        else:
            phase = needed_by = latest.get(node, last)
        result[phase].append(node)
        for each in node.inputs:
            latest[each] = min(latest.get(each, last), needed_by)
    return [nodes[::-1] for nodes in result]


def is_pointwise(node: Node) -> bool:
    """Whether the node is computed one number at a time, and so can share a loop with others."""
    if node.kind is Kind.FORMULA:
        return is_compilable(node.detail[0].function)
    return node.kind in (Kind.UFUNC, Kind.COPY, Kind.ZEROS)


def before_arrival(nodes: list[Node]) -> list[Node]:
    """The costly nodes of a phase that do not wait for its messages, and what those need."""
    waiting: set[Node] = set()
    for node in nodes:
        if node.kind is Kind.EXCHANGE or waiting.intersection(node.inputs):
            waiting.add(node)
    return _with_inputs([node for node in nodes if node not in waiting and not is_pointwise(node)], nodes)


def groups(nodes: list[Node]) -> Iterator[list[Node]]:
    """A pass as a sequence of calls. Pointwise nodes share as few loops as they can, and one comes last."""
    pending = list(nodes)
    while ready := _ready_calls(pending):
        needed = _with_inputs(ready, pending)
        if loop := [node for node in needed if is_pointwise(node)]:
            yield loop
        calls: dict[object, list[Node]] = {}
        # Couplings go last, because drawing the noise may fetch the rows that they read.
        for node in sorted(ready, key=lambda node: node.kind is Kind.EXCHANGE):
            # One call of a formula gives all its results.
            calls.setdefault((node.detail[0], node.inputs) if node.kind is Kind.FORMULA else node, []).append(node)
        yield from calls.values()
        done = set(needed)
        pending = [node for node in pending if node not in done]
    yield pending


def _ready_calls(nodes: list[Node]) -> list[Node]:
    """The nodes that are not pointwise, and that depend on no other such node among these."""
    ready = []
    after_a_call: set[Node] = set()
    for node in nodes:
        if after_a_call.intersection(node.inputs):
            after_a_call.add(node)
        elif not is_pointwise(node):
            ready.append(node)
            after_a_call.add(node)
    return ready


def _with_inputs(wanted: list[Node], nodes: list[Node]) -> list[Node]:
    """The wanted nodes, and those among `nodes` that they depend on, in order."""
    needed = set(wanted)
    for node in reversed(nodes):
        if node in needed:
            needed.update(node.inputs)
    return [node for node in nodes if node in needed]
