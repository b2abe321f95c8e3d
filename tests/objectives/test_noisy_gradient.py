"""A gradient that draws its own random numbers needs no key to say so."""

import numpy as np

from distlangevin.objectives.user import Python


def test_a_noisy_gradient_is_not_compared_with_the_value():
    random = np.random.default_rng(0)
    section = Python(
        dim=2, value=lambda x, ids: (x**2).sum(axis=1) / 2, gradient=lambda x, ids: x + random.normal(size=x.shape)
    )
    objective = section.build(particles=4, seed=0)
    section.verify(objective, lambda ids: np.ones((len(ids), 2)), 4)
    assert objective.stochastic
