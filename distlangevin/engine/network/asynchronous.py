"""An asynchronous step: N updates of single particles, in order of simulated time.

An update is the rule's traced step on one row. It takes the particle's compute time, and at its end the particle
reads what has arrived and sends. Its noise and batches are keyed by its own count of updates.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.ledger import GRADIENTS, tally
from distlangevin.engine.block import Block
from distlangevin.engine.network.events import Events, end_update, next_particle
from distlangevin.engine.network.mailboxes import Mailboxes
from distlangevin.engine.passes import pass_calls
from distlangevin.engine.phases import phases
from distlangevin.engine.settings import STRETCH
from distlangevin.engine.step import Stepper
from distlangevin.jit.bind import STEP, Addresses, Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import address_table, invoke, invoke_each, program
from distlangevin.jit.views import View, scratch
from distlangevin.tracing.nodes import Kind, Node
from distlangevin.tracing.trace import Branch


class Held(NamedTuple):
    """The particles that a rank follows."""

    rows: Integers  # for every particle of the run: its row, own or ghost, or -1
    departures: Floats  # for each row, a ring of the times at which its messages left
    times: Floats  # for each own row, the time of its last update
    updates: Floats  # and their count


class Coefficients(NamedTuple):
    """Schedules follow the run's step, but an update's calls look their numbers up by the particle's own count."""

    by_step: Floats
    by_update: Floats


class AsynchronousStepper(Stepper):
    def __init__(self, block: Block, link: Mailboxes) -> None:
        self.mailboxes = link
        super().__init__(block, link)

    def _program(self, branch: Branch) -> Call:
        block, link = self.block, self.mailboxes
        coefficients = Coefficients(self._coefficients, np.zeros_like(self._coefficients))
        calls = self._update(branch, coefficients.by_update)
        rows = np.full(block.job.nodes, -1)
        rows[np.append(block.layout.ids, block.layout.ghosts)] = np.arange(block.held)
        held, table = Held(rows, link.departures, link.times, link.updates), address_table(calls)
        updates = bind(_updates, link.events, held, coefficients, table, link.receive, int(bool(branch.rounds)), STEP)
        updates = replace(updates, arguments=(*updates.arguments, calls))
        return program([updates, *(link.count_round() if branch.rounds else [])])

    def _update(self, branch: Branch, coefficients: Floats) -> list[Call]:
        block, link, exchanges = self.block, self.mailboxes, branch.having(Kind.EXCHANGE)
        sources = self._given | dict(zip(self.trace.coefficients, coefficients, strict=True))
        for value in (node.inputs[0] for node in exchanges):
            sources.setdefault(value, scratch(1, value.columns(block.job.dim), dtype=block.dtype))

        def couple(node: Node, out: View) -> Call:
            return link.couple(node.detail, sources[node.inputs[0]], out)

        nodes = [node for phase in phases(branch) for node in phase]
        calls = pass_calls(block, nodes, sources, self._stores(branch), couple, self._tiles)
        if block.objective.evaluations is None:  # otherwise the objective counts its own work
            calls.append(bind(tally, block.channel.ledger.work, GRADIENTS, len(branch.having(Kind.GRADIENT))))
        if not exchanges:
            return calls
        # A field has its new value by now, so a rule that sends its state sends the one that it has just reached.
        return [link.look, *calls, *link.publish({node.detail: sources[node.inputs[0]] for node in exchanges})]


@kernel
def _updates(
    events: Events, held: Held, coefficients: Coefficients, calls: Integers, receive: Addresses, sends: int, step: int
) -> int:
    for _ in range(len(events.ends)):
        particle = next_particle(events)
        row, count, now = held.rows[particle], events.updates[particle], events.ends[particle]
        if row >= len(held.times) and sends:
            invoke(receive, count, row, row + 1)
        elif 0 <= row < len(held.times):
            held.times[row], held.updates[row] = now, count + 1
            for k in range(len(coefficients.by_step)):
                coefficients.by_update[k, count % STRETCH] = coefficients.by_step[k, step % STRETCH]
            status = invoke_each(calls, count, row, row + 1)
            if status != 0:
                return status
        if row >= 0:
            held.departures[row, count % held.departures.shape[1]] = now
        end_update(events, particle)
    return 0
