"""Rounds of messages on dense arrays, with every saver. Only the keyed random numbers come from the engine."""

from collections import defaultdict
from functools import cache
from math import ceil, log2

import networkx as nx
import numpy as np

from distlangevin.noise import Stream, philox


@cache
def uniform(seed, stream, step, particle, draw):
    return (int(philox(*map(np.uint64, (seed, draw, particle, step, stream)))[0]) >> 12) * 2.0**-52


def laplacian(adjacency):
    return np.diag(adjacency.sum(axis=1)) - adjacency


def chebyshev_weights(low, high):
    r, w = (high - low) / (high + low), 2.0
    yield 1.0
    while True:
        yield (w := 1 / (1 - r**2 * w / 4))


def compressed(change, saver, draw):
    """What the listener recovers of one particle's change, and the bytes that this takes."""
    dim, single = len(change), change.astype(np.float32).astype(float)
    match saver.get("compression") if dim > 1 else None:
        case None:
            return change, 8 * dim
        case "float32":
            return single, 4 * dim
        case "top_k":
            kept = np.argsort(-np.abs(change), kind="stable")[: saver["k"]]
            size = 4 * saver["k"] + ceil(saver["k"] * ceil(log2(dim)) / 8)
            return np.where(np.isin(range(dim), kept), single, 0), size
        case "random_k":
            order = list(range(dim))
            for k in range(saver["k"]):
                other = k + int(draw(k) * (dim - k))
                order[k], order[other] = order[other], order[k]
            return np.where(np.isin(range(dim), order[: saver["k"]]), single, 0), 4 * saver["k"]
        case "quantize":
            spacing = float(np.float32(np.abs(change).max() / (2 ** (saver["bits"] - 1) - 1)))
            return spacing * np.rint(change / (spacing or 1)), 4 + ceil(dim * saver["bits"] / 8)
        case "sign":
            return float(np.float32(np.abs(change).mean())) * np.where(change < 0, -1, 1), 4 + ceil(dim / 8)


class Link:
    """`graph` is a `DenseGraph`, and `saver` is the table [communication]. Arrays over arcs are [layer, to, from]."""

    def __init__(self, graph, saver, seed, nudge=0.0):
        self.graph, self.saver, self.seed, self.nudge = graph, saver, seed, nudge
        self.share = 1 / saver.get("every", 1)
        self.lossy = "compression" in saver or "threshold" in saver
        self.cost = dict.fromkeys(("rounds", "edge_messages", "edge_bytes"), 0)
        self.memory = defaultdict(float)  # by the round within a step and the place within a round

    def begin(self, step, x):
        self.step, self.x, self.turn = step, x, 0
        self.silent = step % self.saver.get("every", 1) != 0

    def L(self, value):
        return value - self.W(value)

    def W(self, value):
        return self.mix((value, "graph"))[0]

    def unit_laplacian(self, value):
        return 0 * value if self.silent else self.round([(value, "unit")])[0]

    def average(self, value):
        """It takes as many rounds as the longest way to particle 0 and the longest way back."""
        if self.silent:
            return value
        hears = nx.DiGraph(self.graph.adjacencies[0])
        self.cost["rounds"] += nx.eccentricity(hears, 0) + nx.eccentricity(hears.reverse(), 0)
        self._count(2 * (len(value) - 1), value[0].nbytes)
        return np.broadcast_to(value.mean(axis=0), value.shape)

    def mix(self, *messages):
        """W or C times each value, as its weights say, over as many rounds as the saver asks for."""
        values, kinds = zip(*messages, strict=True)
        if self.silent:
            return values
        low, high = self.graph.rounded_ends() if self.saver.get("accelerate") else (1.0, 1.0)
        before, weights = values, chebyshev_weights(low, high)
        for _ in range(self.saver.get("rounds", 1)):
            w, pulls = next(weights), self.round(list(zip(values, kinds, strict=True)))
            triples = zip(values, pulls, before, strict=True)
            before, values = values, [w * (v - 2 / (low + high) * pull) + (1 - w) * old for v, pull, old in triples]
        return values

    def round(self, messages):
        """(I - W) or (I - C) times each value, after one round."""
        layers, on = self.graph.layers(self.x), self.graph.on(self.seed, self.cost["rounds"])
        scheduled = (layers != 0) & on[:, None, None]
        live = scheduled & self._links_up(scheduled.any(axis=0))
        listeners = (layers != 0).sum(axis=(0, 1) if self.graph.overlapping else 1, keepdims=True)
        weights = {"graph": layers, "unit": layers != 0, "push": (layers != 0) / (1 + listeners)}
        self.turn += 1
        self.cost["rounds"] += 1
        if self.lossy:
            pairs = zip(messages, self._public_copies([value for value, _ in messages], live), strict=True)
            gain = self.saver["gain"]
            return [gain * self._couple(value, kind, weights[kind] * live, copies) for (value, kind), copies in pairs]
        sent = [value for value, _ in messages]
        if self.graph.follows_positions and not any(value is self.x for value in sent):
            sent.append(self.x)
        self._count(live.sum(), sum(8 * value.shape[1] for value in sent))
        return [
            self._push(place, value, weights[kind] * scheduled, live)
            if kind == "push"
            else laplacian((weights[kind] * live).sum(axis=0)) @ value
            for place, (value, kind) in enumerate(messages)
        ]

    def _count(self, arcs, size):
        self.cost["edge_messages"] += arcs
        self.cost["edge_bytes"] += arcs * size

    def _links_up(self, arcs):
        up, burst = arcs.copy(), self.saver.get("burst", 1)
        for listener, speaker in np.argwhere(arcs) if "drop" in self.saver else []:
            ends = (speaker, listener) if self.graph.one_way else sorted((speaker, listener))
            phase = uniform(self.seed, Stream.LINK_PHASES, 0, *ends) if burst > 1 else 0
            period = int(self.step / burst + phase)
            up[listener, speaker] = uniform(self.seed, Stream.LINKS, period, *ends) >= self.saver["drop"]
        return up

    def _push(self, place, value, shares, live):
        """Each arc carries its running total, and the listener adds the change since it last heard."""
        pushed, heard = shares[..., None] * value, self.memory[self.turn, place, "heard"]
        self.memory[self.turn, place] = totals = self.memory[self.turn, place] + pushed
        self.memory[self.turn, place, "heard"] = latest = np.where(live[..., None], totals, heard)
        return pushed.sum(axis=(0, 1)) - (latest - heard).sum(axis=(0, 2))

    def _public_copies(self, values, live):
        """Each live arc carries the compressed change from its own copy, if the change passes the threshold."""
        copies = [self.memory[self.turn, k] + np.zeros((*live.shape, v.shape[1])) for k, v in enumerate(values)]
        limit = self.saver.get("threshold", -1) * self.saver.get("threshold_decay", 1) ** self.step
        for arc in map(tuple, np.argwhere(live)):
            speaker = arc[-1]
            changes = [value[speaker] - copy[arc] for value, copy in zip(values, copies, strict=True)]
            if np.linalg.norm(np.concatenate(changes)) > limit:
                size = 4 if "threshold" in self.saver else 0  # the speaker's index
                for change, copy in zip(changes, copies, strict=True):
                    heard, length = compressed(change * (1 + self.nudge), self.saver, self._draws(speaker))
                    copy[arc] += heard
                    size += length
                self._count(1, size)
        self.memory.update({(self.turn, place): copy for place, copy in enumerate(copies)})
        return copies

    def _draws(self, speaker):
        return lambda k: uniform(self.seed, Stream.COMPRESSION, self.step, speaker, k)

    def _couple(self, value, kind, weights, copies):
        """What flows out less what flows in. An imbalance of the weights multiplies the particle's own value."""
        flows = weights[..., None] * copies
        net = flows.sum(axis=(0, 1)) - flows.sum(axis=(0, 2))
        if kind == "push":
            return net
        if len(weights) == 1 and "drop" not in self.saver:  # all of a particle's arcs have one copy, which stands in
            value = copies[0, weights[0].argmax(axis=0), np.arange(len(value))]
        return net + (weights.sum(axis=(0, 2)) - weights.sum(axis=(0, 1)))[:, None] * value
