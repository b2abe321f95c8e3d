"""Quadratic objectives: none at all, a bowl, and a saddle."""

from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from distlangevin.arrays import Floats, Integers
from distlangevin.errors import InputError
from distlangevin.jit.affine import affine
from distlangevin.jit.bind import FIRST, LAST, STEP, Addresses, Call, bind
from distlangevin.jit.intrinsics import flat
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, fma, load, total, width
from distlangevin.jit.program import invoke
from distlangevin.jit.views import View, scratch
from distlangevin.matrix_keys import Matrix, Vector, as_matrix, as_vector
from distlangevin.objectives.objective import Curvature, Minimiser, Objective, QuadraticForm
from distlangevin.objectives.pooled import CALL_WORK, Pooled
from distlangevin.objectives.section import ObjectiveSection
from distlangevin.section import key

LARGEST_DIM = 10_000
HESSIAN_STREAM, SPREAD_STREAM = 101, 102


@dataclass
class Flat(Objective):
    dim: int

    def value(self, x: View, out: View) -> Call:
        return bind(_clear, out)

    gradient = value

    def curvature(self) -> Curvature:
        return Curvature(np.zeros(1), convexity=0.0, constant=True, shared=True)

    def quadratic_form(self) -> QuadraticForm:
        hessians = np.broadcast_to(0.0, (1, self.dim, self.dim))
        return QuadraticForm(hessians, np.zeros((1, self.dim)), np.zeros(1), np.ones(self.dim))

    def smoothness(self, x: Floats) -> float:
        return 0.0


@kernel
def _clear(out: Floats) -> None:
    numbers = flat(out)
    for k in range(len(numbers)):
        numbers[k] = 0.0


class SumOfSquares(Objective):
    """f_i(x) = sum_k weights[k] (Mx - b_i)_k^2 + floor. Losses near 0 suffer no cancellation in this form."""

    def __init__(
        self, matrix: Floats, targets: Floats, weights: Floats, signs: Floats, floor: float, minimiser: Minimiser | None
    ) -> None:
        """`targets` has one row for all particles, or one each."""
        self.matrix, self.targets, self.weights, self.floor = matrix, targets, weights, floor
        self.dim, self.shared = matrix.shape[1], len(targets) == 1
        self.minimiser, self.min_max = minimiser, bool((signs < 0).any())
        weighted = 2 * weights[:, None] * matrix
        # Expanded once, before sharding: BLAS rounds a row differently in products of different sizes.
        self.form = QuadraticForm((matrix.T @ weighted)[None], targets @ weighted, targets**2 @ weights + floor, signs)

    def shard(self, ids: Integers) -> Self:
        part = copy(self)
        if not self.shared:
            part.targets = self.targets[ids]
            part.form = self.form._replace(offsets=self.form.offsets[ids], constants=self.form.constants[ids])
        return part

    def quadratic_form(self) -> QuadraticForm:
        return self.form

    def gradient(self, x: View, out: View) -> Call:
        hessians, offsets, _, signs = self.form
        return affine(x, hessians[0] * signs, -offsets * signs, out)

    def value(self, x: View, out: View) -> Call:
        return self._squares(x, -self.targets, self.floor, out)

    def divergence(self, point: Floats, particles: int, offsets: View, out: View) -> Call:
        return self._squares(offsets, None, 0.0, out)

    def pooled(self, particles: int) -> Pooled:
        return PooledSquares(self, particles)

    def _squares(self, x: View, shifts: Floats | None, floor: float, out: View) -> Call:
        residuals = scratch(len(out.even), len(self.matrix))
        multiply = affine(x, self.matrix.T, shifts, residuals)
        zero, weights = covering(len(self.matrix)), self.weights[None]
        return bind(_weigh_squares, zero, multiply, STEP, FIRST, LAST, residuals, weights, floor, out)

    def curvature(self) -> Curvature:
        hessian, signs = self.form.hessians[0], self.form.signs
        if self.min_max:
            return Curvature(np.linalg.eigvals(signs[:, None] * hessian), None, constant=True, shared=True)
        eigenvalues = np.linalg.eigvalsh(hessian)
        eigenvalues[eigenvalues < 1e-14 * eigenvalues[-1]] = 0.0
        return Curvature(eigenvalues, float(eigenvalues[0]), constant=True, shared=True)

    def smoothness(self, x: Floats) -> float:
        return float(np.abs(self.curvature().eigenvalues).max())


class PooledSquares(Pooled):
    convex = True

    def __init__(self, squares: SumOfSquares, particles: int) -> None:
        self.dim, self.matrix, self.weights = squares.dim, squares.matrix, squares.weights
        self.target, self.constant_hessian = squares.targets.mean(axis=0), squares.form.hessians[0]
        self.floor = squares.floor + squares.targets.var(axis=0) @ self.weights
        self.gradient_work, self.hessian_work = CALL_WORK + self.matrix.size, 0.0
        self.step_work = particles * self.dim**2 / 20

    def value(self, x: Floats) -> float:
        return float((self.matrix @ x - self.target) ** 2 @ self.weights + self.floor)

    def gradient(self, x: Floats) -> Floats:
        return np.asarray(2 * self.weights * (self.matrix @ x - self.target) @ self.matrix)

    def hessian(self, x: Floats) -> Floats:
        return self.constant_hessian


@kernel
def _weigh_squares(
    zero: Any,
    multiply: Addresses,
    step: int,
    first: int,
    last: int,
    residuals: Floats,
    weights: Floats,
    floor: float,
    out: Floats,
) -> None:
    invoke(multiply, step, first, last)
    for i in range(len(out)):
        squares = zero
        for a in range(0, residuals.shape[1], width(zero)):
            residual = load(zero, residuals, i, a)
            squares = fma(residual * load(zero, weights, 0, a), residual, squares)
        out[i] = total(squares) + floor


class Zero(ObjectiveSection):
    """f = 0: pure averaging."""

    kind: ClassVar = "zero"
    dim: int = key("Coordinates per particle.", 1, ge=1)

    def smooth_part(self, particles: int, seed: int) -> Objective:
        return Flat(self.dim)


class Quadratic(ObjectiveSection):
    """f(x) = |Mx - b|^2, with Hessian 2 M'M. Give `dim`, or `eigenvalues`, or `matrix`.

    With `dim` or `eigenvalues`, the Hessian is dense in a seeded random basis, the minimiser x* is standard
    normal and b = M x*, so that the least loss is 0.
    """

    kind: ClassVar = "quadratic"
    dim: int | None = key("Coordinates per particle.", None, ge=1, le=LARGEST_DIM)
    condition: float | None = key(
        "Of M, whose singular values run evenly from 5/condition to 5; 10 if not given.", None, ge=1
    )
    eigenvalues: list[float] | None = key("Of the Hessian.", None, min_length=1, max_length=LARGEST_DIM)
    matrix: Matrix | None = key("M, as rows or a file.", None)
    vector: Vector | None = key("b, as a list or a file; zeros if not given.", None)
    heterogeneity: float = key(
        "Standard deviation by which each particle's minimiser is shifted. The shifts sum to 0.", 0.0, ge=0
    )

    @model_validator(mode="after")
    def _one_description(self) -> Self:
        given = [name for name in ("condition", "eigenvalues", "matrix") if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"give only one of {' and '.join(given)}")
        if self.dim is None and given in ([], ["condition"]):
            raise ValueError("give dim, eigenvalues or matrix")
        if self.vector is not None and self.matrix is None:
            raise ValueError("vector needs matrix")
        if min(self.eigenvalues or [0]) < 0:
            raise ValueError("eigenvalues must not be negative")
        return self

    def smooth_part(self, particles: int, seed: int) -> Objective:
        if self.matrix is None:
            matrix, minimiser = self._random(seed)
            target, floor = matrix @ minimiser.point, 0.0
        else:
            (matrix, target, floor), minimiser = self._given(self.matrix), None
        dim = matrix.shape[1]
        if self.dim not in (None, dim):
            raise InputError(f"objective.dim is {self.dim}, but the Hessian has {dim} rows. Remove dim.")
        targets = target[None]
        if self.heterogeneity:
            shifts = np.random.default_rng([seed, SPREAD_STREAM]).standard_normal((particles, dim))
            targets = target + self.heterogeneity * (shifts - shifts.mean(axis=0)) @ matrix.T
        return SumOfSquares(matrix, targets, np.ones(len(matrix)), np.ones(dim), floor, minimiser)

    def _random(self, seed: int) -> tuple[Floats, Minimiser]:
        if self.eigenvalues is None:
            singular_values = np.linspace(5 / (self.condition or 10), 5, self.dim or 1)
        else:
            singular_values = np.sqrt(np.array(self.eigenvalues) / 2)
        random, dim = np.random.default_rng([seed, HESSIAN_STREAM]), len(singular_values)
        basis = np.linalg.qr(random.standard_normal((dim, dim))).Q
        matrix = singular_values[:, None] * basis.T
        return matrix, Minimiser(random.standard_normal(dim), unique=bool(singular_values.all()))

    def _given(self, source: Matrix) -> tuple[Floats, Floats, float]:
        matrix = as_matrix(source, "objective.matrix")
        target = np.zeros(len(matrix)) if self.vector is None else as_vector(self.vector, "objective.vector")
        if len(target) != len(matrix):
            raise InputError(
                f"objective.vector has {len(target)} entries, but objective.matrix has {len(matrix)} rows."
            )
        if len(matrix) <= matrix.shape[1]:
            return matrix, target, 0.0
        basis, triangle = np.linalg.qr(matrix)  # a tall M costs no more than a square one
        inside = basis.T @ target
        return triangle, inside, float(np.sum((target - basis @ inside) ** 2))


class Saddle(ObjectiveSection):
    """f(x, y) = x'Qx/2 + x'Py - y'Ry/2. A particle is (x, y); it descends in x and ascends in y."""

    kind: ClassVar = "saddle"
    Q: Matrix | None = key("Symmetric, as rows or a file; zero if not given.", None)
    P: Matrix = key("A row per coordinate of x and a column per coordinate of y.")
    R: Matrix | None = key("Symmetric; zero if not given.", None)

    def smooth_part(self, particles: int, seed: int) -> Objective:
        cross = as_matrix(self.P, "objective.P")
        descending, ascending = cross.shape
        q, r = (
            np.zeros((size, size)) if block is None else as_matrix(block, f"objective.{name}", size, mirror=1)
            for name, block, size in (("Q", self.Q, descending), ("R", self.R, ascending))
        )
        curvatures, basis = np.linalg.eigh(np.block([[q, cross], [cross.T, -r]]))
        signs = np.repeat([1.0, -1.0], [descending, ascending])
        origin = Minimiser(np.zeros(len(basis)), bool(np.abs(curvatures).min() > 1e-12 * np.abs(curvatures).max()))
        return SumOfSquares(basis.T, np.zeros((1, len(basis))), curvatures / 2, signs, 0.0, origin)
