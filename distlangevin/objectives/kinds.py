"""The values of objective.kind."""

from distlangevin.objectives.landscapes import Ackley, DoubleWell, MullerBrown, Rastrigin, Rosenbrock
from distlangevin.objectives.linear_keys import LeastSquares, Logistic, Softmax
from distlangevin.objectives.model_keys import Jax, Torch
from distlangevin.objectives.quadratic import Quadratic, Saddle, Zero
from distlangevin.objectives.section import ObjectiveSection
from distlangevin.objectives.user import Python

_SECTIONS = (
    Zero,
    Quadratic,
    LeastSquares,
    Logistic,
    Softmax,
    Torch,
    Jax,
    MullerBrown,
    DoubleWell,
    Rosenbrock,
    Rastrigin,
    Ackley,
    Saddle,
    Python,
)
OBJECTIVES: dict[str, type[ObjectiveSection]] = {section.kind: section for section in _SECTIONS}
