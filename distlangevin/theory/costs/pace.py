"""The link or particle that sets the pace: the one on which the critical path through the steps spends most time."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.engine.network.model import ArcTimes, NetworkModel, TreeTimes
from distlangevin.jit.bind import Call
from distlangevin.jit.program import program
from distlangevin.problem.problem import Problem
from distlangevin.results.series import Columns
from distlangevin.theory.costs.timeline import Phase, Timeline

# The path is followed through so many steps, if they are cheap enough.
FEWEST_STEPS, MOST_STEPS, MOST_VISITS = 2, 256, 10_000_000

Computing = dict[int, float]  # seconds, by particle
Travelling = dict[tuple[int, int], float]  # seconds, by the two ends of a link


def network_sentence(problem: Problem, series: Columns) -> str | None:
    """A sentence on what sets the pace on the [network]. None if there is no network, or no time has passed."""
    model = problem.network
    if model is None or not len(series["step"]) or not series["network_seconds"][-1] > 0:
        return None
    step = f"On the network a step takes {duration(series['network_seconds'][-1] / series['step'][-1])}"
    if model.asynchronous:
        return _asynchronous_pace(problem, step, model.compute_of(np.arange(problem.graph.nodes)) * model.batch_shares)
    timeline = Timeline.of(problem, _bytes_per_number(problem, series))
    computing, travelling = _critical_path(timeline, problem.config.communication.lag, int(series["step"][-1]))
    computed, travelled = sum(computing.values()), sum(travelling.values())
    if not computed + travelled:
        return f"{step}."
    share = f"{max(computed, travelled) / (computed + travelled):.0%} of the critical path"
    if computed >= travelled:
        slowest = max(computing, key=computing.__getitem__)
        if np.ptp(timeline.costs) <= 0.1 * timeline.costs.max():
            return f"{step}. Computing sets the pace, with {share}."
        gradient = duration(timeline.costs[slowest])
        return f"{step}. Particle {_name(problem, slowest)} sets the pace, with {gradient} for a gradient."
    if model.uniform_links:
        size = series["edge_bytes"][-1] / max(1, series["edge_messages"][-1])
        latency = model.longest_travel(0) / (problem.config.communication.lag + 1)
        cause = "latency" if latency >= model.longest_travel(size) - model.longest_travel(0) else "bandwidth"
        return f"{step}. The links' {cause} sets the pace: messages are {share}."
    one, other = (_name(problem, end) for end in max(travelling, key=travelling.__getitem__))
    return f"{step}. The link between {one} and {other} sets the pace."


def duration(seconds: float) -> str:
    for unit, size in ("s", 1.0), ("ms", 1e-3):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}" if seconds < 100 * size else f"{seconds / size:,.0f} {unit}"
    return f"{seconds / 1e-6:.3g} microseconds"


def _asynchronous_pace(problem: Problem, step: str, durations: Floats) -> str:
    ratio = durations.max() / durations.min()
    if ratio < 1.1:
        return f"{step}. No particle waits, so computing sets the pace."
    slowest = _name(problem, int(durations.argmax()))
    return f"{step}. No particle waits, and the fastest makes {ratio:.3g} updates for each one of particle {slowest}."


def _name(problem: Problem, particle: int) -> str:
    names = problem.graph.names
    if names is None or str(names[particle]) == str(particle):
        return str(particle)
    return f"{particle} ({names[particle]})"


def _bytes_per_number(problem: Problem, series: Columns) -> float | None:
    """What compression has left of each number that is sent, or None if there is none."""
    trace, messages = problem.trace, series["edge_messages"][-1]
    if not (problem.config.communication.lossy and messages):
        return None
    rounds = [exchanges for branch in trace.branches for exchanges in branch.rounds]
    numbers = np.mean([sum(node.columns(trace.dim) for node in exchanges) for exchanges in rounds])
    return float(series["edge_bytes"][-1] / messages / numbers)


def _critical_path(timeline: Timeline, lag: int, steps: int) -> tuple[Computing, Travelling]:
    """Follow back what the last particle has waited for. Jitter and failures of links are left out."""

    @cache
    def phases_of(kind: tuple[int, int]) -> list[tuple[Phase, Call]]:
        phases = [_amortised(phase, lag + 1) for phase in timeline.phases(*kind)]
        return [(phase, program(timeline.calls(phase, timeline.costs))) for phase in phases]

    history: list[tuple[Phase, Floats]] = []
    affordable = int(np.clip(MOST_VISITS // timeline.visits, FEWEST_STEPS, MOST_STEPS))
    for kind in islice(timeline.steps(), min(steps, affordable)):
        for phase, advance in phases_of(kind):
            history.append((phase, timeline.times.copy()))
            advance()
    computing: Computing = defaultdict(float)
    travelling: Travelling = defaultdict(float)
    particle = int(timeline.times.argmax())
    for phase, sent in reversed(history):
        cost = timeline.costs[particle]
        computing[particle] += phase.work.late * cost
        speaker, travel = _last_message(phase, sent, particle)
        ready = sent[particle] + phase.work.early * cost
        if phase.tree and (sent + phase.tree.up).max() + phase.tree.down[particle] > max(ready, sent[speaker] + travel):
            speaker = int((sent + phase.tree.up).argmax())
            for link, seconds in _links_through_root(timeline.layers[0].model, phase.tree, speaker, particle):
                travelling[link] += seconds
            particle = speaker
        elif sent[speaker] + travel > ready:
            travelling[min(particle, speaker), max(particle, speaker)] += travel
            particle = speaker
        else:
            computing[particle] += phase.work.early * cost
    return computing, travelling


def _links_through_root(
    model: NetworkModel, times: TreeTimes, speaker: int, listener: int
) -> Iterator[tuple[tuple[int, int], float]]:
    assert model.trees is not None
    if model.uniform_links:  # no link will be named, so a long path need not be walked
        yield (speaker, listener), times.up[speaker] + times.down[listener]
        return
    for tree, sums, child in zip(model.trees, times, (speaker, listener), strict=True):
        while child:
            parent = int(tree.parents[child])
            yield (min(child, parent), max(child, parent)), sums[child] - sums[parent]
            child = parent


def _amortised(phase: Phase, steps: int) -> Phase:
    """Under a delay, a message's latency is spread over several steps, but its link must still transmit it."""
    if phase.times is None:
        return phase
    travel, transmission = phase.times
    return phase._replace(times=ArcTimes(np.maximum(travel / steps, transmission), transmission))


def _last_message(phase: Phase, sent: Floats, particle: int) -> tuple[int, float]:
    """The speaker and the travel time of the last message to reach a particle; itself and 0 if none does."""
    if phase.times is None:
        return particle, 0.0
    if phase.arcs is None:
        speakers, travel = np.delete(np.arange(len(sent)), particle), phase.times.travel
    else:
        arcs = slice(*phase.arcs.indptr[particle : particle + 2])
        speakers, travel = phase.arcs.indices[arcs], phase.times.travel
        if len(travel) > 1:  # A single time stands for all arcs.
            travel = travel[arcs]
    if not len(speakers):
        return particle, 0.0
    last = int((sent[speakers] + travel).argmax())
    return int(speakers[last]), float(np.broadcast_to(travel, speakers.shape)[last])
