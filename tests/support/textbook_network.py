"""Simulated networks as queues of events. They share no code with the engine's recursion."""

import heapq
from collections import defaultdict, deque
from itertools import count, pairwise

import networkx as nx
import numpy as np

from support import cases, textbook
from support.combinations import GRAPHS, SEED, STEPS
from support.textbook_link import Link
from support.textbook_objective import Objective

# These rules send what depends on the step's gradient. The others compute it while their last round travels.
GRADIENT_FIRST = {"nids", "dsgd", "all_reduce", "proxskip", "opapc", "push_sum", "push_diging", "push_pull"}


class LoggedLink(Link):
    """Lists each step's rounds as (arcs that had a message, bytes on each), and can hold couplings back."""

    def __init__(self, graph, saver, seed):
        super().__init__(graph, saver, seed)
        self.lag = -(-saver.get("delay", 0) // saver.get("every", 1))
        self.in_flight, self.log = defaultdict(deque), []

    def round(self, messages):
        before = dict(self.cost)
        pulls = super().round(messages)
        arcs, size = (self.cost[name] - before[name] for name in ("edge_messages", "edge_bytes"))
        self.log.append((self.carried, size / max(arcs, 1)))
        if not self.lag:
            return pulls
        queue = self.in_flight[self.turn]
        queue.append([(1 if self.lossy else self.saver["gain"]) * pull for pull in pulls])
        return queue.popleft() if len(queue) > self.lag else [0 * pull for pull in pulls]

    def average(self, value):
        if not self.silent:
            self.log.append(("tree", value[0].nbytes))
        return super().average(value)

    def _links_up(self, arcs):
        self.carried = super()._links_up(arcs)
        return self.carried

    def _public_copies(self, values, live):
        before = [self.memory[self.turn, place] for place in range(len(values))]
        copies = super()._public_copies(values, live)
        if "threshold" in self.saver:
            self.carried = np.any([(new != old).any(axis=(0, 3)) for new, old in zip(copies, before, strict=True)], 0)
        return copies


def logged_run(case):
    """The last positions, the link, and for each step the full gradients that it took and its rounds."""
    config, x, steps = case.config(), cases.START, []
    keys, objective = dict(config["dynamics"]), Objective(config["objective"], SEED)
    link = LoggedLink(GRAPHS[case.graph], config["communication"], SEED)
    positions = textbook.RULES[keys.pop("kind")](x, objective, link, textbook.kicks(SEED, x.shape), **keys)
    for step in range(STEPS):
        objective.step, objective.gradients, link.log = step, 0.0, []
        link.begin(step, x)
        x = next(positions)
        steps.append((objective.gradients, link.log))
    return x, link, steps


def _tree(hears):
    """Each particle's parent in a breadth-first search from particle 0."""
    return {child: parent for parent, child in nx.bfs_edges(nx.DiGraph(hears), 0, sort_neighbors=sorted)}


def _program(i, steps, gradient_first, link, compute, ends):
    """What particle i does, in order: ("work", seconds), ("send", to, label, bytes) and ("wait", from, label)."""
    history = defaultdict(list)
    for step, (gradients, rounds) in enumerate(steps):
        work = "work", gradients * compute[i]
        if gradient_first or not rounds:
            yield work
        for turn, (arcs, size) in enumerate(rounds):
            label = step, turn
            if isinstance(arcs, str):
                up, down = _tree(link.graph.adjacencies[0]), _tree(link.graph.adjacencies[0].T)
                yield from (("wait", child, (label, "up")) for child in up if up[child] == i)
                yield from [("send", up[i], (label, "up"), size), ("wait", down[i], label)] if i else []
                yield from (("send", child, label, size) for child in down if down[child] == i)
                continue
            yield from (("send", listener, label, size) for listener in np.flatnonzero(arcs[:, i]))
            if not gradient_first and turn == len(rounds) - 1:
                yield work
            history[turn].append([("wait", speaker, label) for speaker in np.flatnonzero(arcs[i])])
            if len(history[turn]) > link.lag:
                yield from history[turn][-1 - link.lag]
        yield "end", ends[step]


def event_times(case, latency, bandwidth, compute):
    """The time by which all particles have ended each step. `latency` and `bandwidth` are matrices [to, from]."""
    _, link, steps = logged_run(case)
    ends, order, nodes = [[] for _ in steps], count(), len(compute)
    programs = [_program(i, steps, case.rule in GRADIENT_FIRST, link, compute, ends) for i in range(nodes)]
    events = [(0.0, next(order), i, None) for i in range(nodes)]
    delivered, awaited, busy = set(), {}, defaultdict(float)
    while events:
        now, _, i, message = heapq.heappop(events)
        if message is not None:
            delivered.add((i, *message))
            if awaited.get(i) != message:
                continue
            del awaited[i]
        for action, *details in programs[i]:
            if action == "end":
                details[0].append(now)
            elif action == "send":
                listener, label, size = details
                leaves = max(now, busy[i, listener]) if link.lag else now
                busy[i, listener] = leaves + size / bandwidth[listener, i]
                heapq.heappush(events, (busy[i, listener] + latency[listener, i], next(order), listener, (i, label)))
            elif action == "work":
                heapq.heappush(events, (now + details[0], next(order), i, None))
                break
            elif (i, *details) not in delivered:
                awaited[i] = tuple(details)
                break
    assert all(len(times) == nodes for times in ends)
    return [0.0, *map(max, ends)]


def largest_cycle_mean(weights):
    """By listing every simple cycle. Entry (i, j) is the weight of the arc from j to i, or 0 for none."""
    cycles = nx.simple_cycles(nx.DiGraph(weights.T))
    return max(np.mean([weights[i, j] for j, i in pairwise([*cycle, cycle[0]])]) for cycle in cycles)


def asynchronous_run(kind, adjacency, gradient, x, step, travel, compute, steps):
    """Positions and the time after N updates for each step. Pushed mass travels as itself, and not as totals."""
    nodes, x = len(x), x.copy()
    offset, heard, inbox = np.zeros_like(x), [{} for _ in x], [[] for _ in x]
    updates = [(compute[i], i) for i in range(nodes)]
    heapq.heapify(updates)
    for _ in range(steps * nodes):
        now, i = heapq.heappop(updates)
        arrived = [message for message in inbox[i] if message[0] <= now]
        inbox[i] = [message for message in inbox[i] if message[0] > now]
        heard[i] |= {speaker: value for _, speaker, value, _ in arrived}
        listeners, g = np.flatnonzero(adjacency[:, i]), gradient(x)[i]
        tracker = g + offset[i]
        value = x[i].copy() if kind == "dgd" else x[i] - step * tracker
        x[i] = x[i] - step * tracker - sum(adjacency[i, j] * (value - other) for j, other in heard[i].items())
        share = tracker / (1 + len(listeners))
        if kind == "push_pull":
            offset[i] = share + sum(mass for *_, mass in arrived) - g
        for j in listeners:
            inbox[j].append((now + travel[j, i], i, x[i].copy() if kind == "dgd" else value, share))
        heapq.heappush(updates, (now + compute[i], i))
    return x, now
