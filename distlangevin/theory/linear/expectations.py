"""The expected values of a run's statistics under a law."""

from functools import cached_property

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.theory.linear.blocks import Blocks
from distlangevin.theory.linear.evolution import Law

CANCELLED = 1e-12  # a difference below this share of its terms is rounding


class Expectations:
    """`field` is the place of x among the vectors, and `least` is F at the blocks' point of expansion."""

    def __init__(self, blocks: Blocks, field: int, least: float) -> None:
        self.blocks, self.least, self.field = blocks, least, field
        self.excess = 0.0  # how far `least` is above F*
        self.start_variance = 0.0  # of the start's mean, where that mean is x*
        self.knows_distance = True  # whether the point of expansion is x*
        self.part = slice(self.field * blocks.size, (self.field + 1) * blocks.size)

    def positions(self, law: Law) -> tuple[Floats, Floats | None]:
        """The mean of x - point, and the covariance of x."""
        covariance = None if law.covariance is None else law.covariance[:, self.part, self.part]
        return law.mean[self.field] - self.blocks.point, covariance

    def __call__(self, law: Law, covariance_sums: Floats | float = 0.0) -> dict[str, float]:
        """`gradient_norm` is a root mean square, and the rest are means.

        `covariance_sums` is what a covariance adds to the sums, if the law itself leaves that covariance out.
        """
        blocks, (error, covariance) = self.blocks, self.positions(law)
        # Only blocks that stand for one mode have a mean, so this needs no counts.
        sums = covariance_sums + self._sums(error, blocks.slopes)
        if law.root is not None:
            columns = law.root[:, self.part].transpose(2, 0, 1) * np.sqrt(blocks.counts)[:, None]
            sums += self._sums(columns.reshape(-1, *error.shape), 0.0)
        if covariance is not None:
            sums += self.forms @ covariance.ravel("F")
        curved, curved_at_mean, squares, dirichlet, gradients, offset = sums / blocks.nodes
        loss = self.least + curved / 2
        if abs(offset - self.start_variance) < CANCELLED * self.start_variance:
            offset = self.start_variance
        distance = {"distance": max(squares, 0.0) + (offset - self.start_variance)} if self.knows_distance else {}
        return {
            "loss": loss,
            "loss_at_mean": self.least + curved_at_mean / 2,
            "energy": blocks.nodes * (loss + dirichlet / 2),
            "consensus_error": max(squares, 0.0),
            "suboptimality": self.excess + max(curved_at_mean / 2, 0.0),
            **distance,
            "gradient_norm": np.sqrt(max(gradients, 0.0)),
        }

    def _sums(self, error: Floats, slopes: Floats | float) -> Floats:
        blocks, centre = self.blocks, self.blocks.average(error)
        deviation, pull = error - centre, blocks.hessian_times(centre)
        gradient = blocks.average(pull + slopes)
        return np.array(
            [
                np.vdot(error, blocks.hessian_times(error) + 2 * slopes),
                np.vdot(centre, pull + 2 * slopes),
                np.vdot(deviation, deviation),
                np.vdot(deviation, blocks.couplings[0](deviation)),
                np.vdot(gradient, gradient),
                np.vdot(centre, centre),
            ]
        )

    @cached_property
    def forms(self) -> Floats:
        """The matrix M of each sum above, since E e'Me = m'Mm + trace(M covariance)."""
        blocks = self.blocks

        def pooled(x: Floats) -> Floats:
            return blocks.average(blocks.hessian_times(blocks.average(x)))

        operators = (
            blocks.hessian_times,
            pooled,
            lambda x: x - blocks.average(x),
            blocks.couplings[0],
            lambda x: pooled(pooled(x)),
            blocks.average,
        )
        return np.stack([(blocks.counts[:, None, None] * blocks.matrix(each)).ravel("F") for each in operators])
