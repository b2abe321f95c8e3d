"""Running a rule in coordinates in which the objective is round."""

from typing import Self

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.dynamics.rule import Rule, Setting
from distlangevin.errors import InputError
from distlangevin.matrix_keys import Matrix, as_matrix
from distlangevin.section import key
from distlangevin.tracing.operations import Operations

FLAT = 1e-12  # a curvature below this share of the largest is 0 but for rounding


class Preconditioned(Rule):
    """A rule whose gradient can be multiplied by P, and its noise by the square root of P."""

    preconditioner: Matrix | None = key(
        "P, symmetric positive definite. It multiplies the gradient, and its root the noise. If not given, the "
        "identity; with [posterior], the inverse Hessian of F.",
        None,
    )

    def settled(self, setting: Setting) -> Rule:
        return self.with_preconditioner_read(setting.dim)

    def with_preconditioner_read(self, dim: int) -> Self:
        if self.preconditioner is None:
            return self
        matrix = positive_definite(self.preconditioner, "dynamics.preconditioner", dim)
        return self.model_copy(update={"preconditioner": matrix.tolist()})

    def preconditioned(self, op: Operations) -> Operations:
        if self.preconditioner is None:
            return op
        matrix = np.array(self.preconditioner)
        root = matrix_power(matrix, 0.5)
        return op.replace(gradient=lambda x: op.gradient(x) @ matrix.T, normal=lambda: op.normal() @ root.T)


def positive_definite(source: Matrix, name: str, dim: int) -> Floats:
    """The matrix of a key that must hold a preconditioner."""
    matrix = as_matrix(source, name, dim, mirror=1)
    if not is_positive_definite(matrix):
        raise InputError(f"{name} must be positive definite.")
    return matrix


def is_positive_definite(matrix: Floats) -> bool:
    eigenvalues = np.linalg.eigvalsh(matrix)
    return bool(eigenvalues[0] > FLAT * eigenvalues[-1] > 0)


def matrix_power(matrix: Floats, exponent: float) -> Floats:
    eigenvalues, basis = np.linalg.eigh(matrix)
    return np.asarray(basis * eigenvalues**exponent @ basis.T)
