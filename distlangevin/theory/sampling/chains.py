"""The law of each particle under a linear sampler, against the Gaussian that it is meant to sample."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.graphs.graph import Complete, Scheduled, Static
from distlangevin.theory.linear.blocks import Blocks, GraphModes, single_block
from distlangevin.theory.linear.evolution import Evolution, Law, Transition, block_product
from distlangevin.theory.linear.expansion import Expansion
from distlangevin.theory.linear.gaussians import distances_between
from distlangevin.tracing.linearity import mixes_coordinates
from distlangevin.tracing.trace import Trace

MOST_DOUBLINGS = 44
SETTLED = 1e-6  # of a standard deviation: a law that moves less while the step count doubles is stationary
RUNAWAY = 1e15
COMPARED_PARTICLES = 16  # whose full covariance enters W2 and KL


class Errors(NamedTuple):
    """The largest over particles and coordinates."""

    mean_error: float  # in the target's standard deviations
    sd_error: float  # as a share of them

    @classmethod
    def largest(cls, standardised: Floats) -> Errors:
        return cls(*np.abs(standardised).max(axis=(1, 2)).tolist())


@dataclass(frozen=True)
class Target:
    """exp(-sum_i f_i / T), for the f_i of an expansion around the minimum of their sum."""

    expansion: Expansion
    nodes: int
    temperature: float

    @cached_property
    def hessian(self) -> Floats:
        """Of F, the mean of the f_i."""
        return np.asarray(self.expansion.hessians.mean(axis=0))

    @cached_property
    def covariance(self) -> Floats:
        inverse = np.linalg.inv(self.hessian) * (self.temperature / self.nodes)
        return np.asarray((inverse + inverse.T) / 2)

    @property
    def mean(self) -> Floats:
        return self.expansion.point

    @property
    def sd(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())

    def standardised(self, means: Floats, sds: Floats) -> Floats:
        """The errors of the means and of the standard deviations, with the shape (2, particles, coordinates)."""
        return np.stack([(means - self.mean) / self.sd, sds / self.sd - 1])

    def errors(self, means: Floats, sds: Floats) -> Errors:
        return Errors.largest(self.standardised(means, sds))


class Chain(ABC):
    """All particles' law, followed over 1, 2, 4, ... periods of the rule by squaring its transition."""

    def __init__(self, target: Target, blocks: Blocks, trace: Trace) -> None:
        self.target, self.evolution = target, Evolution(blocks, trace, 0)
        self.field = trace.vectors.index("x")
        self.positions = slice(self.field * blocks.size, (self.field + 1) * blocks.size)
        self.period = self.evolution.period or 0  # 0 if the steps never repeat, and then there is no theory

    @abstractmethod
    def means(self, law: Law) -> Floats: ...

    @abstractmethod
    def variances(self, law: Law) -> Floats: ...

    @abstractmethod
    def covariances(self, law: Law, particles: Integers) -> Floats: ...

    def cycle(self) -> Transition:
        return self.evolution.late_cycle()

    def standardised(self, law: Law) -> Floats:
        return self.target.standardised(self.means(law), np.sqrt(self.variances(law).clip(0)))

    def errors(self, law: Law) -> Errors:
        return Errors.largest(self.standardised(law))

    def distances(self, law: Law) -> tuple[float, float]:
        """W2 and KL from a particle's law to the target: the largest among the particles that err most."""
        particles = np.argsort(-(self.standardised(law) ** 2).sum(axis=(0, 2)))[:COMPARED_PARTICLES]
        variances, basis = np.linalg.eigh(self.target.covariance)
        offsets = (self.means(law)[particles] - self.target.mean) @ basis
        covariances = basis.T @ self.covariances(law, particles) @ basis
        found = [
            distances_between(offset[None], covariance[None], variances[None], np.ones(1))
            for offset, covariance in zip(offsets, covariances, strict=True)
        ]
        return max(each.w2 for each in found), max(each.kl for each in found)

    def laws(self, run_steps: int = 0) -> Iterator[tuple[int, Law]]:
        """Steps and their laws, up to the stationary law. If there is none, it raises FloatingPointError.

        The last whole period within `run_steps` is among them, if it comes before the stationary law.
        """
        law = self.evolution.start()
        yield 0, law
        law, leap = self.evolution.advance(law, 0, self.period), self.cycle()  # the first step may differ from others
        run_periods, at_run_end, before = run_steps // self.period, law, np.array(np.inf)
        for doubling in range(MOST_DOUBLINGS):
            periods, now = 1 << doubling, self.standardised(law)
            if not np.abs(now).max() < RUNAWAY:
                break
            yield periods * self.period, law
            # While the variance is still tiny, the law hardly moves either.
            if np.abs(now - before).max() < SETTLED * (1 + np.abs(now).max()) and now[1].min() > -0.9:
                return
            # `at_run_end` starts after one period, and takes a leap for each binary digit of the remaining periods.
            if run_periods > periods and (run_periods - 1) & periods:
                at_run_end = leap(at_run_end)
            if periods < run_periods < 2 * periods:
                yield run_periods * self.period, at_run_end
            law, leap, before = leap(law), leap.then(leap), now
        raise FloatingPointError("the sampler has no stationary law")

    def stationary(self) -> Law:
        for _, law in self.laws():
            last = law
        return last


class JointChain(Chain):
    """Exact, with one covariance matrix over all fields of all particles."""

    def __init__(
        self, target: Target, graph: Static | Complete | Scheduled, trace: Trace, start: Floats, start_sd: Floats
    ) -> None:
        super().__init__(target, single_block(graph, target.expansion, start, start_sd, trace.weights), trace)

    def means(self, law: Law) -> Floats:
        return np.asarray(law.mean[self.field][0])

    def variances(self, law: Law) -> Floats:
        assert law.covariance is not None
        return np.asarray(law.covariance[0].diagonal()[self.positions].reshape(self.target.nodes, -1))

    def covariances(self, law: Law, particles: Integers) -> Floats:
        assert law.covariance is not None
        shape = self.target.nodes, len(self.target.mean)
        joint = law.covariance[0, self.positions, self.positions].reshape(*shape, *shape)
        return np.asarray(joint[particles, :, particles, :])


class ModalChain(Chain):
    """Every particle is given F's Hessian but keeps its own slope, so the modes of L and of that Hessian separate.

    The rule in `trace` has no preconditioner. P = root root' acts as the change of coordinates x = root y.
    `batch_noise` is the variance of a particle's gradient, as a multiple of T times the Hessian.
    """

    def __init__(
        self,
        target: Target,
        modes: GraphModes,
        trace: Trace,
        start: Floats,
        start_sd: Floats,
        root: Floats,
        batch_noise: float = 0.0,
    ) -> None:
        nodes, dim = target.nodes, len(target.mean)
        if mixes_coordinates(trace):
            self.axes, self.width, hessians = root, dim, (root.T @ target.hessian @ root)[None]
        else:
            curvatures, eigenvectors = np.linalg.eigh(root.T @ target.hessian @ root)
            self.axes, self.width, hessians = root @ eigenvectors, 1, curvatures[:, None, None]
        self.modes, self.batch_noise, inverse = modes, batch_noise, np.linalg.inv(self.axes)

        def by_mode(rows: Floats) -> Floats:
            return (modes.basis.T @ np.broadcast_to(rows, (nodes, dim))).reshape(-1, 1, self.width)

        block_mu = modes.mu.repeat(len(hessians))[:, None, None]
        blocks = replace(
            single_block(Complete(nodes, 0.0), target.expansion, target.mean[None], start_sd),
            counts=np.ones(len(block_mu)),
            hessians=np.tile(hessians, (nodes, 1, 1))[:, None],
            signs=np.ones(1),
            point=np.zeros((len(block_mu), 1, self.width)),
            slopes=by_mode(target.expansion.slopes @ self.axes),
            start=by_mode((start - target.mean) @ inverse.T),
            start_sd=np.tile(np.sqrt(inverse**2 @ start_sd**2), nodes).reshape(-1, 1, self.width),
            laplacians={"graph": (partial(np.multiply, block_mu),)},
        )
        super().__init__(target, blocks, trace)

    @property
    def counts_batches(self) -> bool:
        """Their noise is added only where the coordinates separate."""
        return self.batch_noise > 0 and self.width == 1

    def cycle(self) -> Transition:
        cycle, blocks = super().cycle(), self.evolution.blocks
        if not self.counts_batches:
            return cycle
        # An error in the gradient moves the state as a slope does. The errors of a period's steps are independent.
        unit_slopes = replace(blocks, slopes=np.ones(blocks.slopes.shape))
        response = Evolution(unit_slopes, self.evolution.trace, 0).late_cycle().shift
        variances = self.batch_noise * self.target.temperature * blocks.hessians[:, 0] / self.period
        return cycle._replace(noise=cycle.noise + variances * block_product(response, response.mT))

    def means(self, law: Law) -> Floats:
        by_mode = law.mean[self.field].reshape(self.target.nodes, -1)
        return np.asarray(self.target.mean + self.modes.basis @ by_mode @ self.axes.T)

    def _blocks(self, law: Law) -> Floats:
        """The covariances of positions, by mode of L and then by block of coordinates."""
        assert law.covariance is not None
        return law.covariance[:, self.positions, self.positions].reshape(self.target.nodes, -1, self.width, self.width)

    def _diagonal(self, blocks: Floats) -> Floats:
        """The diagonal of such matrices, in the original coordinates."""
        if self.width == 1:
            return np.asarray(blocks[..., 0, 0] @ (self.axes**2).T)
        return np.asarray((self.axes @ blocks[:, 0] * self.axes).sum(axis=-1))

    def variances(self, law: Law) -> Floats:
        return np.asarray(self.modes.basis**2 @ self._diagonal(self._blocks(law)))

    def covariances(self, law: Law, particles: Integers) -> Floats:
        blocks = np.tensordot(self.modes.basis[particles] ** 2, self._blocks(law), 1)
        turned = self.axes * blocks[:, None, :, 0, 0] if self.width == 1 else self.axes @ blocks[:, 0]
        return np.asarray(turned @ self.axes.T)

    def autocorrelation_steps(self) -> float:
        """The steps for each independent draw of the particles' mean, in its slowest coordinate."""
        *_, (steps, law) = self.laws()
        assert law.covariance is not None
        count = len(self.target.mean) // self.width  # the first blocks are those of the particles' mean
        power, covariance = self.cycle().matrix[:count], law.covariance[:count]
        summed = covariance  # over the lags from 0 on
        for _ in range((steps // self.period).bit_length()):
            summed, power = summed + power @ summed, power @ power
        total, variance = (
            self._diagonal(each[None, :, self.positions, self.positions]) for each in (summed, covariance)
        )
        return self.period * max(1.0, float((2 * total / variance - 1).max()))
