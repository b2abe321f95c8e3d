"""The values of objective.kind."""

from distlangevin.objectives.data import LeastSquares, Logistic
from distlangevin.objectives.landscapes import Ackley, DoubleWell, MullerBrown, Rastrigin, Rosenbrock
from distlangevin.objectives.quadratic import Quadratic, Saddle, Zero
from distlangevin.objectives.section import ObjectiveSection
from distlangevin.objectives.user import Python

_SECTIONS = (
    Zero,
    Quadratic,
    LeastSquares,
    Logistic,
    MullerBrown,
    DoubleWell,
    Rosenbrock,
    Rastrigin,
    Ackley,
    Saddle,
    Python,
)
OBJECTIVES: dict[str, type[ObjectiveSection]] = {section.kind: section for section in _SECTIONS}
