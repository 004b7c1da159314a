"""One iteration of each solver."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._losses import Loss
from ..training._trainer import DivergenceError
from ._inputs import Inputs
from ._network import Jacobian, Network
from ._systems import System

SOLVERS = ("gauss-newton", "pseudo-newton")

_DAMPING_RISE = 3.0
_LEAST_DAMPING = 1e-12
_LEAST_RELEVANCE = 0.1
_MAX_TRIES = 30
_CONVERGED = 1e-13


@dataclass(frozen=True)
class Problem:
    """The cost to descend: a network on fixed rows, with weight decay."""

    network: Network
    inputs: Inputs
    loss: Loss
    goals: np.ndarray
    counts: np.ndarray
    alpha: float
    system: type[System]


class Descent:
    """Weights on their way down. Each step replaces `weights` with a new array.

    `damping` is the paper's mu over the summed row weights, so it starts at 1.
    """

    def __init__(self, problem: Problem, weights: np.ndarray, damping: float) -> None:
        self._problem = problem
        self._total = float(problem.counts.sum())
        self.damping = damping
        self.weights = weights
        self._pass = problem.network.forward(weights, problem.inputs)
        self._cost = self._cost_of(weights, self._pass.outputs)
        if not np.isfinite(self._cost):
            raise DivergenceError(
                "The network diverged: its cost is not finite. Scale X, or use "
                "scaling='standard'."
            )

    @property
    def mean_cost(self) -> float:
        """Return the cost for a unit of row weight."""
        return self._cost / self._total

    def gauss_newton(self, damping_decay: float, by_relevance: bool) -> None:
        """Take a damped step, raising the damping until the cost falls."""
        problem = self._problem
        jacobian, system = self._linearize()
        damping_scale = np.full(len(self.weights), self._total)
        if by_relevance:
            first, _ = problem.network.layers(damping_scale)
            first[:, :-1] /= _relevance(jacobian.input_sensitivity(problem.counts))

        def propose(n_failures: int) -> np.ndarray | None:
            damping = self.damping * _DAMPING_RISE**n_failures
            return system.solve(problem.alpha + damping * damping_scale)

        n_failures = self._search(propose)
        if n_failures is not None:
            change = _DAMPING_RISE**n_failures * damping_decay
            self.damping = max(self.damping * change, _LEAST_DAMPING)

    def pseudo_newton(self) -> None:
        """Take a Newton step on the matrix's diagonal, halved until the cost falls."""
        _, system = self._linearize()
        floor = self._problem.alpha + _LEAST_DAMPING * self._total
        self._halve(system.gradient() / (system.diagonal() + floor))

    def backpropagate(self) -> None:
        """Take a plain gradient step, halved until the cost falls."""
        _, system = self._linearize()
        self._halve(system.gradient() / self._total)

    def _halve(self, step: np.ndarray) -> None:
        self._search(lambda n_failures: step * 0.5**n_failures)

    def _linearize(self) -> tuple[Jacobian, System]:
        problem, weights = self._problem, self.weights
        jacobian = Jacobian(problem.network, weights, problem.inputs, self._pass.hidden)
        curvature = problem.loss.curvature(
            self._pass.outputs, problem.goals, problem.counts
        )
        return jacobian, problem.system(jacobian, curvature, problem.alpha * weights)

    def _search(self, propose: Callable[[int], np.ndarray | None]) -> int | None:
        """Move by the first proposal that helps; return how many failed before it."""
        for n_failures in range(_MAX_TRIES):
            step = propose(n_failures)
            if step is None:
                continue
            weights = self.weights - step
            trial = self._problem.network.forward(weights, self._problem.inputs)
            cost = self._cost_of(weights, trial.outputs)
            if abs(cost - self._cost) <= _CONVERGED * self._cost:
                break
            if cost < self._cost:
                self.weights, self._pass, self._cost = weights, trial, cost
                return n_failures
        return None

    def _cost_of(self, weights: np.ndarray, outputs: np.ndarray) -> float:
        problem = self._problem
        penalty = problem.alpha * float(weights @ weights)
        return problem.loss.cost(outputs, problem.goals, problem.counts) + penalty


def _relevance(sensitivity: np.ndarray) -> np.ndarray | float:
    """Scale the inputs' sensitivities to a mean of 1, above a floor."""
    mean = sensitivity.sum() / len(sensitivity)
    if not mean > 0:
        return 1.0
    return _LEAST_RELEVANCE + (1 - _LEAST_RELEVANCE) / mean * sensitivity
