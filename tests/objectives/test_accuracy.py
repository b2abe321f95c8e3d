"""Suboptimality against arithmetic with 80 digits, down to where a difference of two losses is all rounding."""

from decimal import Decimal, getcontext

import numpy as np
import pytest

from distlangevin.config.document import read
from distlangevin.objectives.errors import RESULTS, ErrorPlan, MeanErrors, MeanSums
from distlangevin.problem.optimum import find_optimum
from distlangevin.problem.problem import assemble

getcontext().prec = 80
random = np.random.default_rng(0)
PARTICLES = 3
FEATURES = random.normal(size=(30, 4)) * [1, 3, 0.3, 1]
TARGET = FEATURES @ [1, -1, 0, 0.2] + 2 * random.normal(size=30)
exact = np.vectorize(Decimal, otypes=[object])
exp, log = np.vectorize(Decimal.exp), np.vectorize(Decimal.ln)


def measurer(table):
    """The optimum, and a function that gives the errors of a mean particle."""
    problem = assemble(read({"graph": {"kind": "ring", "nodes": PARTICLES}, "objective": table}).validated())
    optimum, objective = find_optimum(problem, ["suboptimality"]), problem.objective
    mean, buffer = np.zeros((1, objective.dim)), np.zeros(MeanSums.size(objective.dim))
    asked = 1 if objective.shared else PARTICLES
    sums = MeanSums.within(buffer, objective.dim)
    errors = MeanErrors(objective, ErrorPlan(optimum), PARTICLES, PARTICLES, mean, sums)
    errors.build(asked, with_gradient=False)

    def measure(point):
        mean[:], buffer[:] = point, 0
        for call in errors.before + errors.per_tile + errors.after:
            call(0, 0, asked)
        return dict(zip(RESULTS, errors.results, strict=True))

    return optimum, measure


def squares(x):
    return np.mean((exact(FEATURES) @ x - exact(TARGET)) ** 2) / 2


def logistic(x):
    return np.mean(log(1 + exp(-exact(np.sign(TARGET)) * (exact(FEATURES) @ x)))) + Decimal("0.005") * (x @ x)


def muller_brown(x):
    wells = [
        (1, 0, -200, -1, 0, -10),
        (0, 0.5, -100, -1, 0, -10),
        (-0.5, 1.5, -170, -6.5, 11, -6.5),
        (-1, 1, 15, 0.7, 0.6, 0.7),
    ]
    p, q, height, a, b, c = exact(np.array(wells)).T
    u, v = x[0] - p, x[1] - q
    return height @ exp(a * u * u + b * u * v + c * v * v)


LEAST_SQUARES = {"kind": "least_squares", "data": (FEATURES, TARGET)}
LOGISTIC = {"kind": "logistic", "data": (FEATURES, TARGET > 0), "l2": 0.01}
QUADRATIC = {"kind": "quadratic", "matrix": FEATURES / 60**0.5, "vector": TARGET / 60**0.5}
BOX = {"kind": "box", "low": -0.5, "high": 0.4}


@pytest.mark.parametrize(
    ("table", "function"),
    [
        (LEAST_SQUARES, squares),
        (QUADRATIC, squares),
        (LOGISTIC, logistic),
        (LOGISTIC | {"l1": 0.125}, lambda x: logistic(x) + np.abs(x).sum() / 8),
        (LEAST_SQUARES | {"constraint": BOX}, squares),
        ({"kind": "muller_brown"}, muller_brown),
    ],
)
def test_suboptimality_keeps_its_digits_near_the_optimum(table, function):
    optimum, measure = measurer(table)
    least, direction = function(exact(optimum.point)), random.normal(size=len(optimum.point))
    assert optimum.value == pytest.approx(float(least), 1e-14)
    along_face = np.where(np.isin(optimum.point, [0, -0.5, 0.4]), 0, direction)
    for size in (300, 1, 1e-1, 1e-3, 1e-5, 1e-8, 1e-11):
        for way in (direction, along_face) if size < 300 or function is not muller_brown else ():
            point = optimum.point + size * way
            point = point.clip(-0.5, 0.4) if "constraint" in table else point
            expected, errors = float(function(exact(point)) - least), measure(point)
            # Rounding x* alone changes the answer by this share.
            assert errors["suboptimality"] == pytest.approx(expected, rel=2e-12 + 2e-14 / size, abs=0)
            assert errors["loss_at_mean"] == pytest.approx(float(least) + expected, 1e-13)


@pytest.mark.parametrize("constraint", ["simplex", {"kind": "ball", "radius": 0.5}])
def test_rounding_across_a_constraint_is_not_taken_for_an_error(constraint):
    table = LEAST_SQUARES | {"constraint": constraint, "l1": 0.125}
    optimum, measure = measurer(table)

    def placed(x):
        x = exact(np.abs(x) if constraint == "simplex" else x)
        return x / x.sum() if constraint == "simplex" else x / (2 * (x @ x).sqrt())

    def function(x):
        return squares(x) + np.abs(x).sum() / 8

    assert np.count_nonzero(optimum.point) > 1
    for size in (1e-1, 1e-5, 1e-11):
        for direction in (random.normal(size=4), random.normal(size=4) * (optimum.point != 0)):
            point = placed(optimum.point + size * direction)
            expected = float(function(point) - function(placed(optimum.point)))
            measured = measure(point.astype(float))["suboptimality"]
            assert measured == pytest.approx(expected, rel=1e-12 + 1e-13 / size, abs=0)


@pytest.mark.parametrize("kind", ["rosenbrock", "rastrigin", "ackley", "double_well", "muller_brown"])
def test_the_known_minima_of_landscapes_are_the_lowest_points(kind):
    optimum, measure = measurer({"kind": kind, "scale": 2.0})
    assert optimum.source == "known"
    assert np.abs(optimum.gradient).max() < 1e-11
    assert ("distance" in optimum.errors) == (kind != "double_well")
    assert measure(optimum.point)["suboptimality"] == 0
    assert min(measure(point)["suboptimality"] for point in random.uniform(-2, 2, (500, len(optimum.point)))) > 0
