"""One iteration of each solver, for a stack of members."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._learners._inputs import Inputs
from .._tasks._losses import Loss
from ..training._trainer import DivergenceError
from ._network import Jacobian, Network
from ._systems import MatrixFreeSystem, System, choose_system

SOLVERS = ("gauss-newton", "pseudo-newton")

_DAMPING_RISE = 3.0
_LEAST_DAMPING = 1e-12
_LEAST_RELEVANCE = 0.1  # so that an input that seems useless can still be learned
_MAX_TRIES = 30
_EXACT_ROWS = 500  # on fewer, single precision saves little
_CONVERGED = 1e-13  # a relative change of the cost that is only rounding

# Given the system of some members, their positions and a count of failures: steps.
Proposal = Callable[[System, np.ndarray, int], np.ndarray]


@dataclass(frozen=True)
class Problem:
    """The cost to descend: a network on fixed rows, with weight decay."""

    network: Network
    inputs: Inputs
    loss: Loss
    goals: np.ndarray
    counts: np.ndarray
    alpha: float
    n_drawn: int  # the rows with their repeats


class Descent:
    """Weights on their way down. Each step gives new `weights` and `damping` arrays.

    `damping` is the paper's mu over the summed row weights, so it starts at 1.
    """

    def __init__(
        self, problem: Problem, weights: np.ndarray, damping: np.ndarray
    ) -> None:
        self._problem = problem
        self._totals = problem.counts.sum(axis=2)
        self.damping = damping
        self.weights = weights
        self._pass = problem.network.forward(weights, problem.inputs)
        self._costs = self._costs_of(weights, self._pass.outputs, slice(None))
        if not np.isfinite(self._costs).all():
            raise DivergenceError(
                "The network diverged: its cost is not finite. Scale X, or use "
                "scaling='standard'."
            )

    @property
    def mean_costs(self) -> np.ndarray:
        """Return each member's cost for a unit of row weight."""
        return self._costs / self._totals[:, 0]

    def start_at_the_mean(self) -> None:
        """Under a link, shift the last biases so that the mean response is right.

        Damping holds the biases back too, so a run may stop before it has learned them.
        """
        problem, loss, outputs = self._problem, self._problem.loss, self._pass.outputs
        wanted = loss.first_outputs(problem.goals, problem.counts)
        for _ in range(2):  # the second corrects for the link's curve
            means = loss.inverse_link(outputs)[:, -outputs.shape[1] :]
            shift = wanted - loss.first_outputs(means, problem.counts)
            problem.network.layers(self.weights)[1][..., -1:] += shift
            outputs += shift
        self._costs = self._costs_of(self.weights, outputs, slice(None))

    def gauss_newton(
        self, damping_decay: float, by_relevance: bool, iteration: int = 0
    ) -> None:
        """Take a damped step, raising a member's damping until its cost falls."""
        problem = self._problem
        # By the schedule, so that a member's steps do not depend on its stack.
        usual = max(damping_decay**iteration, _LEAST_DAMPING)
        form = choose_system(
            problem.network, problem.inputs.n_rows, problem.n_drawn, usual
        )
        jacobian, system = self._linearize(form)
        if problem.n_drawn > _EXACT_ROWS:
            system.coarsen(iteration, is_rough=problem.loss.gives_chances)
        ridge = np.ones_like(self.weights) * (self.damping[:, None] * self._totals)
        if by_relevance:
            sensitivity = jacobian.input_sensitivity(problem.counts)
            first, _ = problem.network.layers(ridge)
            first[..., :-1] /= _relevance(sensitivity)[:, None]

        if form is MatrixFreeSystem:  # a second solve would cost as much as the first
            steps = system.solve(problem.alpha + ridge)

        def propose(part: System, members: np.ndarray, n_failures: int) -> np.ndarray:
            if form is MatrixFreeSystem:
                return steps[members] / _DAMPING_RISE**n_failures
            return part.solve(
                problem.alpha + _DAMPING_RISE**n_failures * ridge[members]
            )

        n_failures = self._search(system, propose)
        change = np.where(n_failures < 0, 1, _DAMPING_RISE**n_failures * damping_decay)
        self.damping = np.maximum(self.damping * change, _LEAST_DAMPING)

    def pseudo_newton(self) -> None:
        """Take a Newton step on the matrix's diagonal, halved until the cost falls."""
        _, system = self._linearize()
        floor = self._problem.alpha + _LEAST_DAMPING * self._totals
        self._halve(system, system.gradient() / (system.diagonal() + floor))

    def backpropagate(self) -> None:
        """Take a plain gradient step, halved until the cost falls."""
        _, system = self._linearize()
        self._halve(system, system.gradient() / self._totals)

    def _halve(self, system: System, steps: np.ndarray) -> None:
        self._search(system, lambda _, members, n: steps[members] * 0.5**n)

    def _linearize(self, form: type[System] = System) -> tuple[Jacobian, System]:
        problem, weights = self._problem, self.weights
        jacobian = Jacobian(problem.network, weights, problem.inputs, self._pass.hidden)
        curvature = problem.loss.curvature(
            self._pass.outputs, problem.goals, problem.counts
        )
        return jacobian, form(jacobian, curvature, problem.alpha * weights)

    def _search(self, system: System, propose: Proposal) -> np.ndarray:
        """Move each member by its first proposal that helps.

        Return how many failed before that one, or -1 for a member that did not move.
        """
        members = np.arange(len(self.weights))
        failures = np.full(len(members), -1)
        self.weights = self.weights.copy()
        for n_failures in range(_MAX_TRIES):
            weights = self.weights[members] - propose(system, members, n_failures)
            trial = self._problem.network.forward(weights, system.inputs)
            costs = self._costs_of(weights, trial.outputs, members)
            before = self._costs[members]
            has_converged = abs(costs - before) <= _CONVERGED * before
            helps = (costs < before) & ~has_converged
            moved = members[helps]
            self.weights[moved], self._costs[moved] = weights[helps], costs[helps]
            failures[moved] = n_failures
            if len(moved) == len(failures):
                self._pass = trial
            else:
                for kept, new in zip(self._pass, trial, strict=True):
                    kept[moved] = new[helps]
            is_pending = ~(helps | has_converged)
            if not is_pending.any():
                break
            if not is_pending.all():
                system, members = system.take(is_pending), members[is_pending]
        return failures

    def _costs_of(
        self, weights: np.ndarray, outputs: np.ndarray, members: np.ndarray | slice
    ) -> np.ndarray:
        problem = self._problem
        costs = problem.loss.cost(
            outputs, problem.goals[members], problem.counts[members]
        )
        return costs + problem.alpha * np.square(weights).sum(axis=1)


def _relevance(sensitivity: np.ndarray) -> np.ndarray:
    """Scale each member's sensitivities to a mean of 1, above a floor."""
    mean = sensitivity.mean(axis=1, keepdims=True)
    shares = np.divide(sensitivity, mean, out=np.ones_like(sensitivity), where=mean > 0)
    return _LEAST_RELEVANCE + (1 - _LEAST_RELEVANCE) * shares
