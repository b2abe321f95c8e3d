"""Minimising f + r to rounding on one core, for the optimum that errors are measured from.

A proximal gradient step picks the coordinates that are at 0 or at a bound, and Newton's method solves for the
others, so badly scaled data costs little more than well scaled. A user's proximal map shows no such
structure, and gets the accelerated proximal gradient method.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from distlangevin.arrays import Floats
from distlangevin.objectives.constraints import Box, Face
from distlangevin.objectives.objective import Minimiser
from distlangevin.objectives.pooled import Hessian, Pooled
from distlangevin.objectives.regulariser import PROJECTION_SCALE, Regulariser

EPSILON = float(np.finfo(float).eps)
MOST_NEWTON_STEPS, MOST_GRADIENT_STEPS, MOST_HALVINGS = 500, 1_000_000, 60
DAMPING = 1e-13  # added to a Hessian with a unit diagonal, so that a singular one can be factorised
SINGULAR = 1e-12  # the eigenvalue of such a Hessian below which the minimiser is not taken to be unique
FAST_GAIN = 100  # while each step cuts the Newton decrement by this factor, the Hessian is good enough to keep
CG_TOLERANCE = 1e-4
# What a solve usually takes, for the estimate of its work.
USUAL_HESSIANS, USUAL_GRADIENTS, USUAL_FACES, USUAL_PRODUCTS = 8, 60, 40, 500


class Unsolved(Exception):
    """The solver gave up. The message says why."""


def expected_work(function: Pooled, regulariser: Regulariser | None) -> float:
    if not function.dense or not isinstance(regulariser, Box | None):
        return USUAL_PRODUCTS * function.gradient_work
    factorisations = USUAL_HESSIANS if regulariser is None else USUAL_FACES
    evaluations = USUAL_HESSIANS * function.hessian_work + USUAL_GRADIENTS * function.gradient_work
    return evaluations + factorisations * _factorisation_work(function.dim)


def _factorisation_work(size: int) -> float:
    return size**3 / 50 + 20 * size**2


def solve(function: Pooled, regulariser: Regulariser | None, start: Floats, budget: float = np.inf) -> Minimiser:
    """The minimiser that a descent from `start` finds, within a budget of work."""
    solver = _Solver(function, regulariser, budget)
    if regulariser is not None:
        start = regulariser.prox_at(start, PROJECTION_SCALE)
    with np.errstate(all="ignore"):
        if regulariser is None or isinstance(regulariser, Box):
            return solver.newton(start, regulariser or Box.zero(function.dim))
        return solver.accelerated_descent(start, regulariser)


class _Solver:
    def __init__(self, function: Pooled, regulariser: Regulariser | None, budget: float) -> None:
        self.function, self.regulariser, self.budget = function, regulariser, budget
        self.step = 1.0  # of the proximal gradient method

    def _spend(self, work: float) -> None:
        self.budget -= work
        if self.budget < 0:
            raise Unsolved("solving for it takes too long")

    def _value(self, x: Floats) -> float:
        self._spend(self.function.gradient_work / 2)
        return self.function.value(x) + (0.0 if self.regulariser is None else self.regulariser.value_at(x))

    def _gradient(self, x: Floats) -> Floats:
        self._spend(self.function.gradient_work)
        return self.function.gradient(x)

    def _hessian(self, x: Floats) -> Hessian:
        self._spend(self.function.hessian_work if self.function.dense else self.function.gradient_work)
        return self.function.hessian(x)

    def _proximal_step(self, x: Floats, gradient: Floats, regulariser: Regulariser) -> tuple[Floats, Floats]:
        """The next point and its gradient. The step shrinks until it is short for the curvature that it meets."""
        while self.step > 0:
            following = regulariser.prox_at(x - self.step * gradient, self.step)
            move, following_gradient = following - x, self._gradient(following)
            if _is_rounding(move, x) or self.step * (following_gradient - gradient) @ move <= move @ move:
                return following, following_gradient
            self.step /= 2
        raise Unsolved("the gradient is not finite on the way to it")

    def accelerated_descent(self, x: Floats, regulariser: Regulariser) -> Minimiser:
        """FISTA, restarted whenever its momentum points uphill."""
        first, ahead, age = x, x, 0
        for _ in range(MOST_GRADIENT_STEPS):
            following, gradient = self._proximal_step(ahead, self._gradient(ahead), regulariser)
            if _is_rounding(following - ahead, following):
                face = Box.zero(len(x)).face(following, gradient)
                return Minimiser(following, self._is_unique(following, face, self._hessian(first)))
            age = 0 if (ahead - following) @ (following - x) > 0 else age + 1
            x, ahead = following, following + age / (age + 3) * (following - x)
        raise Unsolved("the solver did not converge")

    def newton(self, x: Floats, box: Box) -> Minimiser:
        gradient, hessian = self._gradient(x), self._hessian(x)
        first_hessian, first_value = hessian, self._value(x)
        previous_gain = np.inf
        for _ in range(MOST_NEWTON_STEPS):
            was_free = box.face(x, gradient).free
            if self.regulariser is not None:
                self.step *= 2
                x, gradient = self._proximal_step(x, gradient, box)
            x, gradient, gain = self._descend_face(x, gradient, hessian, box)
            face, value = box.face(x, gradient), self._value(x)
            if not np.isfinite([gain, value]).all():
                raise Unsolved("the objective has no finite minimum")
            # Newton's method is done once its gains are too small for the value to show, and have stopped falling.
            negligible = gain <= 10 * EPSILON * (abs(value) + EPSILON * abs(first_value - value))
            if negligible and (gain >= previous_gain / 4 or gain == 0):
                if np.array_equal(face.free, was_free) or previous_gain <= gain:
                    movable = face._replace(free=~box.pinned(x, gradient))
                    return Minimiser(x, self._is_unique(x, movable, first_hessian))
            elif gain > previous_gain / FAST_GAIN or previous_gain == np.inf:
                hessian = self._hessian(x)
            previous_gain = gain
        raise Unsolved("the solver did not converge")

    def _descend_face(self, x: Floats, gradient: Floats, hessian: Hessian, box: Box) -> tuple[Floats, Floats, float]:
        """Newton steps, for as long as each fixes more coordinates. Returns also the sum of their decrements."""
        gain, face = 0.0, box.face(x, gradient)
        while face.free.any():
            direction, decrement = self._newton_direction(hessian, face, gradient + face.slope)
            x, gain = self._search_line(x, direction, decrement, face, box), gain + decrement
            gradient, count = self._gradient(x), face.free.sum()
            face = box.face(x, gradient)
            if face.free.sum() >= count:
                break
        return x, gradient, gain

    def _search_line(self, x: Floats, direction: Floats, decrement: float, face: Face, box: Box) -> Floats:
        value = self._value(x)
        room = np.where(direction > 0, face.high - x, face.low - x) / direction
        first_bound = (1 + 1e-12) * np.min(room, initial=np.inf, where=direction != 0)
        length = 1.0
        for _ in range(MOST_HALVINGS):
            trial = box.retract(x + length * direction, face)
            if self._value(trial) <= value - 1e-4 * length * decrement + 8 * EPSILON * abs(value):
                return trial
            # Halving alone might approach a bound for ever without landing on it.
            length = max(length / 4, first_bound) if length > first_bound else length / 2
        return x

    def _newton_direction(self, hessian: Hessian, face: Face, slope: Floats) -> tuple[Floats, float]:
        """The direction along the face, and the Newton decrement."""
        scale = _scale(hessian, face)
        project, free = _tangent_projection(face, scale), face.free
        residual, direction = project(-scale * slope[free]), np.zeros(len(slope))
        if isinstance(hessian, np.ndarray):
            self._spend(_factorisation_work(len(scale)))
            move = _damped_solve(_along_face(hessian, face, scale), residual)
        else:

            def times(vector: Floats) -> Floats:
                self._spend(self.function.gradient_work)
                direction[free] = vector
                return project((hessian(direction) + face.curvature * direction)[free])

            move = _conjugate_gradients(times, residual)
        direction[free] = scale * project(move)
        return direction, float(residual @ move)

    def _is_unique(self, x: Floats, face: Face, first_hessian: Hessian) -> bool:
        """Whether f curves in every direction along the face, on the scale of its curvature at the start.

        The start's scale shows up a logistic loss that flattens out on its way to a minimum at infinity.
        """
        if self.function.strictly_convex or not face.free.any():
            return True
        if not isinstance(first_hessian, np.ndarray):
            return False
        hessian = self.function.hessian(x)
        assert isinstance(hessian, np.ndarray)
        matrix = _along_face(hessian, face, _scale(first_hessian, face))
        return bool(np.linalg.eigvalsh(matrix)[0] > SINGULAR)


def _is_rounding(move: Floats, x: Floats) -> bool:
    return bool(np.abs(move).max() <= 4 * EPSILON * np.abs(x).max())


def _scale(hessian: Hessian, face: Face) -> Floats:
    """The factors for the free coordinates that give a dense Hessian a unit diagonal."""
    if not isinstance(hessian, np.ndarray):
        return np.ones(face.free.sum())
    diagonal = np.abs(hessian.diagonal() + face.curvature)[face.free]
    return np.asarray(np.where(diagonal > 0, diagonal, 1.0) ** -0.5)


def _tangent_projection(face: Face, scale: Floats) -> Callable[[Floats], Floats]:
    """The projection of scaled vectors, or of a matrix's columns, onto the face's equality."""
    if face.normal is None or not face.normal[face.free].any():
        return lambda vectors: vectors
    normal = scale * face.normal[face.free]
    normal /= np.linalg.norm(normal)
    return lambda vectors: vectors - np.multiply.outer(normal, normal @ vectors)


def _along_face(hessian: Floats, face: Face, scale: Floats) -> Floats:
    """The scaled Hessian along the face, and the identity across it."""
    matrix = (hessian + face.curvature * np.eye(len(hessian)))[np.ix_(face.free, face.free)] * np.outer(scale, scale)
    project, identity = _tangent_projection(face, scale), np.eye(len(scale))
    return project(project(matrix).T) + (identity - project(identity))


def _damped_solve(matrix: Floats, vector: Floats) -> Floats:
    """The damping grows until the matrix is positive definite, so that the answer points downhill."""
    if not (np.isfinite(matrix).all() and np.isfinite(vector).all()):
        raise Unsolved("the gradient is not finite on the way to it")
    damping = DAMPING
    while True:
        try:
            return np.asarray(cho_solve(cho_factor(matrix + damping * np.eye(len(matrix))), vector))
        except LinAlgError:
            damping *= 10


def _conjugate_gradients(times: Callable[[Floats], Floats], vector: Floats) -> Floats:
    """Unlike SciPy's, this stops at a direction with no positive curvature, and so always points downhill."""
    solution, residual, direction = np.zeros(len(vector)), vector, vector
    for _ in range(2 * len(vector)):
        product, squared = times(direction), residual @ residual
        curvature = direction @ product
        if not curvature > DAMPING * np.linalg.norm(direction) * np.linalg.norm(product):
            return solution if solution.any() else vector
        solution, residual = solution + squared / curvature * direction, residual - squared / curvature * product
        if residual @ residual <= CG_TOLERANCE**2 * (vector @ vector):
            break
        direction = residual + (residual @ residual) / squared * direction
    return solution
