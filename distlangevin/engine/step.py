"""One step: post the messages, compute gradient and noise while they travel, form L x, apply the rule."""

from typing import Any

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.engine.block import Block
from distlangevin.engine.coupling.network import Network
from distlangevin.engine.fetching import fetching_noise, streamed_rows
from distlangevin.engine.settings import STRETCH
from distlangevin.jit.affine import affine
from distlangevin.jit.bind import STEP, Call, bind
from distlangevin.jit.intrinsics import flat, read_each, write_each
from distlangevin.jit.kernel import is_compilable, kernel
from distlangevin.jit.program import Stage, program
from distlangevin.jit.views import View, aligned, rows
from distlangevin.noise import Stream, noise


class Stepper:
    """`talking` is a step with an exchange, and `silent` one without."""

    def __init__(self, block: Block, network: Network) -> None:
        self.block, self.network, self.rule = block, network, block.job.rule
        self.coefficients = np.zeros((self.rule.coefficient_table(np.zeros(1, int)).shape[1], STRETCH))
        self.nothing = block.scratch()
        self.talking = self.silent = self._step(network)
        if block.job.communication.every > 1:
            self.silent = self._step(Network([], [], [], (self.nothing,) * len(block.sent)))

    def refill(self, start: int, stop: int) -> None:
        steps = np.arange(start, stop)
        self.coefficients[:, steps % STRETCH] = self.rule.coefficient_table(steps).T
        self.network.refill(start, stop)

    def _step(self, network: Network) -> Call:
        block, g, z = self.block, self.block.scratch(), self.block.scratch()
        stages: list[Stage] = []
        if self.rule.prepare is not None:
            prepare = self._apply(self.rule.prepare, (g,), block.sent)
            stages.append(block.tiles([block.objective.estimate(block.x.rows, g, block.job.seed), prepare]))
            g = self.nothing
        whole_tile = self._forces(g, z) + self._move(network, g, z)
        first = block.layout.interior
        if not len(block.layout.halo.sources):  # nothing to overlap, so every tile goes through in one pass
            return program([*stages, *network.send, *network.receive, block.tiles(whole_tile)])
        g, z = (v if v is self.nothing else rows(aligned(block.count - first, v.dim), first) for v in (g, z))
        overlapped = [block.tiles(whole_tile, 0, first), block.tiles(self._forces(g, z), first)]
        rest = block.tiles(self._move(network, g, z), first)
        return program([*stages, *network.send, *overlapped, *network.receive, rest])

    def _forces(self, g: View, z: View) -> list[Call]:
        block, seed = self.block, self.block.job.seed
        calls = [] if g is self.nothing else [block.objective.estimate(block.x.rows, g, seed)]
        if self.rule.sigma and (arcs := streamed_rows(block)) is not None:
            calls.append(fetching_noise(block, arcs, z))
        elif self.rule.sigma:
            calls.append(noise(seed, Stream.DYNAMICS, block.layout.ids, block.tile, z))
        return calls

    def _move(self, network: Network, g: View, z: View) -> list[Call]:
        block, calls, coupling = self.block, list(network.couple), network.coupling
        if matrices := self.rule.matrices():
            (drift, diffusion), force = matrices, g
            # Each product goes where a spent term lay, so that the tile's arrays still fit the cache.
            turned = block.scratch() if coupling[0] is self.nothing else coupling[0]
            calls += [bind(_add_to, force, coupling[0]), affine(force, drift.T, None, turned)]
            g, coupling = turned, (self.nothing,)
            if diffusion is not None and self.rule.sigma:
                calls.append(affine(z, diffusion.T, None, force))
                z = force
        following = tuple(field.following for field in block.sent)
        return [*calls, self._apply(self.rule.update, (g, coupling, z), following)]

    def _apply(self, formula: Any, inputs: tuple[Any, ...], targets: tuple[View, ...]) -> Call:
        sent, kept, targets = (tuple(v.rows for v in views) for views in (self.block.sent, self.block.kept, targets))
        c = tuple(self.coefficients)
        if not is_compilable(formula):
            return bind(_in_numpy, formula, sent + kept, inputs, c, STEP, targets + kept)
        if len(inputs) == 1:
            return bind(_prepare, formula, sent + kept, *inputs, c, STEP)
        return bind(_update, formula, sent, kept, *inputs, c, STEP, targets)


@kernel
def _add_to(total: Floats, term: Floats) -> None:
    for k in range(total.size):
        flat(total)[k] += flat(term)[k]


@kernel
def _prepare(formula: Any, state: Any, g: Floats, coefficients: Any, step: int) -> None:
    c = read_each(coefficients, step % STRETCH)
    for k in range(g.size):
        write_each(state, k, formula(read_each(state, k), flat(g)[k], c))


@kernel
def _update(
    formula: Any,
    sent: Any,
    kept: Any,
    g: Floats,
    coupling: Any,
    z: Floats,
    coefficients: Any,
    step: int,
    following: Any,
) -> None:
    c = read_each(coefficients, step % STRETCH)
    for k in range(g.size):
        state = formula(read_each(sent + kept, k), flat(g)[k], read_each(coupling, k), flat(z)[k], c)
        write_each(following + kept, k, state)


def _in_numpy(formula: Any, state: Any, inputs: Any, coefficients: Any, step: int, targets: Any) -> None:
    results = formula(state, *inputs, tuple(column[step % STRETCH] for column in coefficients))
    if not isinstance(results, tuple) or len(results) != len(targets):
        raise TypeError(f"{formula.__qualname__} must return a tuple of {len(targets)} fields: sent, then kept")
    # A result may be one of the fields that are about to be overwritten.
    results = [np.array(result) if any(result is field for field in state) else result for result in results]
    for target, result in zip(targets, results, strict=True):
        target[:] = result
