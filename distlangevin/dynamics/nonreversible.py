from typing import ClassVar, Literal

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.dynamics.preconditioning import is_positive_definite, matrix_power, positive_definite
from distlangevin.dynamics.rule import Rule, Setting
from distlangevin.errors import InputError
from distlangevin.matrix_keys import Matrix, as_matrix
from distlangevin.section import key
from distlangevin.tracing.operations import Operations, State


class Nonreversible(Rule):
    """Preconditioned, non-reversible drift by Euler: x -= h (P + J)(g + Lx) - sigma sqrt(h P) z.

    Source: Lelièvre, Nier and Pavliotis (2013). Stable for h < 2 Re(lam) / |lam|^2 over the eigenvalues of
    (P + J)(H + mu I). Sends x. Choose it when curvatures differ widely: P and J leave the invariant law
    alone, and the optimal J lifts the slowest rate to the mean of them all, though at a smaller step.
    """

    kind: ClassVar = "nonreversible"
    P: Matrix | None = key("The preconditioner: symmetric positive definite. The identity if not given.", None)
    J: Literal["optimal"] | Matrix | None = key(
        "Antisymmetric, or `optimal` for a quadratic. If not given: 0 with P, and `optimal` without.", None
    )

    def advance(self, state: State, op: Operations) -> State:
        metric = np.eye(op.dim) if self.P is None else np.array(self.P)
        force = (op.gradient(state.x) + op.laplacian(state.x)) @ (metric + np.array(self.J)).T
        z = op.normal() if self.sigma else op.zeros
        if self.P is not None:
            z = z @ matrix_power(metric, 0.5).T
        return state.replace(x=state.x - op.step_size * force + op.sigma * np.sqrt(op.step_size) * z)

    def settled(self, setting: Setting) -> Rule:
        dim = setting.dim
        metric = np.eye(dim) if self.P is None else positive_definite(self.P, "dynamics.P", dim)
        if self.J == "optimal" or (self.J is None and self.P is None):
            hessian = setting.hessian()
            if hessian is None or not np.allclose(hessian, hessian.T) or not is_positive_definite(hessian):
                raise InputError("The optimal J needs a strictly convex quadratic. Give dynamics.J as a matrix.")
            root = matrix_power(metric, 0.5)
            rotation = root @ optimal_rotation(root @ hessian @ root) @ root
        else:
            rotation = np.zeros((dim, dim)) if self.J is None else as_matrix(self.J, "dynamics.J", dim, mirror=-1)
        written = {"P": None if self.P is None else metric.tolist(), "J": ((rotation - rotation.T) / 2).tolist()}
        return self.model_copy(update=written)


def optimal_rotation(hessian: Floats) -> Floats:
    """The antisymmetric J for which every eigenvalue of (I + J) H has the real part trace(H) / d."""
    dim, mean = len(hessian), np.trace(hessian) / len(hessian)
    diagonal, basis = np.linalg.eigh(hessian)
    # Turn pairs of basis vectors until U'HU has a constant diagonal. Each turn settles one entry, and the
    # entries that remain stay uncoupled.
    for _ in range(dim - 1):
        low, high = diagonal.argmin(), diagonal.argmax()
        if diagonal[high] - diagonal[low] <= 1e-12 * mean:
            break
        sine = np.sqrt(np.clip((mean - diagonal[low]) / (diagonal[high] - diagonal[low]), 0, 1))
        cosine = np.sqrt(1 - sine**2)
        basis[:, [low, high]] = basis[:, [low, high]] @ np.array([[cosine, -sine], [sine, cosine]])
        diagonal[low], diagonal[high] = mean, diagonal[high] + diagonal[low] - mean
    # Any distinct positive levels will do. Close ones make J large; spread ones make the transient tall.
    levels = np.geomspace(1, 4 * dim, dim)
    gaps = levels[:, None] - levels + np.diag(np.full(dim, np.inf))
    outer = matrix_power(hessian, -0.5) @ basis
    return outer @ (-(levels[:, None] + levels) / gaps * (basis.T @ hessian @ basis)) @ outer.T
