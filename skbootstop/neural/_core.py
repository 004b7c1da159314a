"""The network as a learner: its solvers, its state and a stack of members."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from .._engine._trainer import DivergenceError
from .._learners._estimators import BaseLearner, refuse_change
from .._learners._inputs import (
    ColumnMap,
    DenseInputs,
    Inputs,
    fit_column_map,
    stack_inputs,
    unlearnable_columns,
)
from .._learners._method import Bag, Stack, State, Targets, fit_targets
from .._tasks._losses import Loss, PoissonDeviance
from .._utils.typing import Matrix, Seed
from .._utils.validation import (
    check_flag,
    check_integer,
    check_memory,
    check_option,
    check_real,
    declares_parameters,
)
from ._network import ACTIVATIONS, Jacobian, Network, count_judged, fit_unskewing_map
from ._systems import MatrixFreeSystem, System, choose_system

SOLVERS = ("gauss-newton", "pseudo-newton")

_DAMPING_RISE = 3.0
_LEAST_DAMPING = 1e-12
_LEAST_RELEVANCE = 0.1  # so that an input that seems useless can still be learned
_MAX_TRIES = 30
_EXACT_ROWS = 500  # on fewer, single precision saves little
_CONVERGED = 1e-13  # a relative change of the cost that is only rounding
_FEW_ROWS = 400  # up to here, 8 units fit one target as well as 16
_GAUSS_NEWTON_PATIENCE, _PATIENCE = 8, 20
# A stack saves calls only while its inputs and units stay near the processor's cache.
_STACK_ENTRIES, _PREDICTED_ENTRIES = 2**20, 2**15

# Given the system of some members, their positions and a count of failures: steps.
Proposal = Callable[[System, np.ndarray, int], np.ndarray]


@dataclass(eq=False)
class Descent:
    """Networks on fixed rows, on their way down a cost with weight decay.

    Each step gives new `weights` and `damping` arrays.
    """

    network: Network
    inputs: Inputs
    loss: Loss
    goals: np.ndarray
    counts: np.ndarray
    alpha: float
    n_drawn: int  # the rows with their repeats
    weights: np.ndarray
    damping: np.ndarray  # the paper's mu over the summed row weights: it starts at 1

    def __post_init__(self) -> None:
        self._totals = self.counts.sum(axis=2)
        self._pass = self.network.forward(self.weights, self.inputs)
        self._costs = self._costs_of(self.weights, self._pass.outputs, slice(None))
        if not np.isfinite(self._costs).all():
            raise DivergenceError(
                "The network diverged: its cost is not finite. Scale X, or use "
                "scaling='standard'."
            )

    @property
    def mean_costs(self) -> np.ndarray:
        """Return each member's cost for a unit of row weight."""
        return self._costs / self._totals[:, 0]

    def match_the_mean(self, always: bool = False) -> None:
        """Under a link, shift the last biases to the mean response, if that helps.

        Damping holds the biases back too, so a run may stop before it has learned them.
        """
        weights, outputs = self.weights.copy(), self._pass.outputs.copy()
        wanted = self.loss.first_outputs(self.goals, self.counts)
        for _ in range(2):  # the second corrects for the link's curve
            means = self.loss.inverse_link(outputs)[:, -outputs.shape[1] :]
            shift = wanted - self.loss.first_outputs(means, self.counts)
            self.network.layers(weights)[1][..., -1:] += shift
            outputs += shift
        costs = self._costs_of(weights, outputs, slice(None))
        moves = (costs < self._costs) | always
        self.weights[moves], self._costs[moves] = weights[moves], costs[moves]
        self._pass.outputs[moves] = outputs[moves]

    def gauss_newton(
        self, damping_decay: float, by_relevance: bool, iteration: int = 0
    ) -> None:
        """Take a damped step, raising a member's damping until its cost falls."""
        # By the schedule, so that a member's steps do not depend on its stack.
        usual = max(damping_decay**iteration, _LEAST_DAMPING)
        n_distinct, is_rough = self.inputs.n_rows, self.loss.gives_chances
        form = choose_system(self.network, n_distinct, self.n_drawn, usual, is_rough)
        jacobian, system = self._linearize(form)
        if self.n_drawn > _EXACT_ROWS:
            system.approximate(iteration)
        ridge = np.ones_like(self.weights) * (self.damping[:, None] * self._totals)
        if by_relevance:
            sensitivity = jacobian.input_sensitivity(self.counts)
            first, _ = self.network.layers(ridge)
            first[..., :-1] /= _relevance(sensitivity)[:, None]

        if form is MatrixFreeSystem:  # a second solve would cost as much as the first
            steps = system.solve(self.alpha + ridge)

        def propose(part: System, members: np.ndarray, n_failures: int) -> np.ndarray:
            if form is MatrixFreeSystem:
                return steps[members] / _DAMPING_RISE**n_failures
            return part.solve(self.alpha + _DAMPING_RISE**n_failures * ridge[members])

        n_failures = self._search(system, propose)
        change = np.where(n_failures < 0, 1, _DAMPING_RISE**n_failures * damping_decay)
        self.damping = np.maximum(self.damping * change, _LEAST_DAMPING)

    def pseudo_newton(self) -> None:
        """Take a Newton step on the matrix's diagonal, halved until the cost falls."""
        _, system = self._linearize()
        floor = self.alpha + _LEAST_DAMPING * self._totals
        self._halve(system, system.gradient() / (system.diagonal() + floor))

    def backpropagate(self) -> None:
        """Take a plain gradient step, halved until the cost falls."""
        _, system = self._linearize()
        self._halve(system, system.gradient() / self._totals)

    def _halve(self, system: System, steps: np.ndarray) -> None:
        self._search(system, lambda _, members, n: steps[members] * 0.5**n)

    def _linearize(self, form: type[System] = System) -> tuple[Jacobian, System]:
        jacobian = Jacobian(self.network, self.weights, self.inputs, self._pass.hidden)
        curvature = self.loss.curvature(self._pass.outputs, self.goals, self.counts)
        decay, is_rough = self.alpha * self.weights, self.loss.gives_chances
        return jacobian, form(jacobian, curvature, decay, is_rough)

    def _search(self, system: System, propose: Proposal) -> np.ndarray:
        """Move each member by its first proposal that helps.

        Return how many failed before that one, or -1 for a member that did not move.
        """
        members = np.arange(len(self.weights))
        failures = np.full(len(members), -1)
        self.weights = self.weights.copy()
        for n_failures in range(_MAX_TRIES):
            weights = self.weights[members] - propose(system, members, n_failures)
            trial = self.network.forward(weights, system.inputs)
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
        costs = self.loss.cost(outputs, self.goals[members], self.counts[members])
        return costs + self.alpha * np.square(weights).sum(axis=1)


def _relevance(sensitivity: np.ndarray) -> np.ndarray:
    """Scale each member's sensitivities to a mean of 1, above a floor."""
    mean = sensitivity.mean(axis=1, keepdims=True)
    shares = np.divide(sensitivity, mean, out=np.ones_like(sensitivity), where=mean > 0)
    return _LEAST_RELEVANCE + (1 - _LEAST_RELEVANCE) * shares


@dataclass(frozen=True, eq=False)
class NetworkState(State):
    """All that a network has learned."""

    network: Network
    columns: ColumnMap
    weights: np.ndarray
    damping: float = 1.0

    def with_values(self, *learned: np.ndarray) -> Self:
        weights, damping = learned
        return replace(self, weights=weights.copy(), damping=float(damping))

    @classmethod
    def outputs_of(cls, states: Sequence[Self], X: Matrix) -> np.ndarray:
        """Pass few rows through all networks as one stack."""
        network, size = states[0].network, 1
        if isinstance(X, np.ndarray) and all(s.network == network for s in states):
            size += _PREDICTED_ENTRIES // (X.size + len(X) * network.n_hidden)
        found = []
        for part in (states[q : q + size] for q in range(0, len(states), size)):
            inputs = stack_inputs([state.columns for state in part], [X] * len(part))
            weights = np.array([state.weights for state in part])
            found.append(part[0].network.forward(weights, inputs).outputs)
        return np.concatenate(found)

    def sums(self, values: np.ndarray, columns: Any) -> list[np.ndarray]:
        first, _ = self.network.layers(self.weights)
        return [first[:, :-1][:, columns] @ self.columns.apply(values, columns).T]

    def outputs_from(self, sums: list[np.ndarray]) -> np.ndarray:
        first, second = self.network.layers(self.weights)
        drive = sums[0] + first[:, -1:]
        self.network.activate(drive, drive)
        return second[:, :-1] @ drive + second[:, -1:]


@declares_parameters()
class NetworkLearner(BaseLearner):
    """A learner whose method is the network."""

    n_hidden: int | str = "auto"
    alpha: float = 0.001
    solver: str = "gauss-newton"
    n_warmup: int = 0
    scaling: str | None = "standard"
    activation: str = "auto"
    damping_decay: float = 0.6
    unskew: bool = True
    relevance: bool = True
    spread: bool = True

    def _check_params(self) -> None:
        super()._check_params()
        if self.n_hidden != "auto":
            check_integer(self.n_hidden, "n_hidden, unless 'auto',", minimum=1)
        check_real(self.alpha, "alpha", minimum=0)
        check_option(self.solver, "solver", SOLVERS)
        check_integer(self.n_warmup, "n_warmup", minimum=0)
        check_option(self.scaling, "scaling", ("standard", "global", None))
        check_option(self.activation, "activation", ("auto", *ACTIVATIONS))
        check_real(
            self.damping_decay, "damping_decay", minimum=0, maximum=1, inclusive=False
        )
        for name in ("unskew", "relevance", "spread"):
            check_flag(getattr(self, name), name)

    def _patience(self) -> int:
        return _GAUSS_NEWTON_PATIENCE if self.solver == "gauss-newton" else _PATIENCE

    def _batch_size(self, shape: tuple[int, ...], loss: Loss) -> int:
        n_rows, n_columns = shape
        n_hidden = self._count_units(n_rows, not loss.gives_chances)
        entries = n_rows * (n_columns + 4 * n_hidden) + n_hidden * n_columns
        return max(1, _STACK_ENTRIES // entries)

    def _can_stack(self, first: Matrix, other: Matrix) -> bool:
        return isinstance(other, np.ndarray) and other.shape == first.shape

    def _start(
        self, loss: Loss, bags: Sequence[Bag], seeds: Sequence[Seed]
    ) -> list[NetworkState]:
        """Fit the scaling to each member's rows, and draw its first weights."""
        states = []
        # One size for all, since they train as one array.
        n_drawn = max(bag.n_drawn for bag in bags)
        each = [fit_targets(loss, bag.y, bag.counts) for bag in bags]
        maps = self._fit_maps(each, bags)
        for bag, seed, targets, columns in zip(bags, seeds, each, maps, strict=True):
            is_one_number = not loss.gives_chances and targets.n_outputs == 1
            network = Network(
                bag.table.shape[1],
                self._count_units(n_drawn, is_one_number),
                targets.n_outputs,
                self._activation_for(loss),
            )
            check_memory(
                # The relevance of the inputs takes two matrices of units by units.
                64 * (network.n_weights + network.n_hidden * bag.table.shape[0])
                + 16 * network.n_hidden**2,
                f"A network of n_hidden={network.n_hidden:,} units",
            )
            # Seeding a RandomState takes as long as an iteration on a small table.
            is_number = isinstance(seed, Integral)
            rng = np.random.default_rng(seed) if is_number else check_random_state(seed)
            weights = network.draw_weights(rng, self.spread)
            network.layers(weights)[0][:, :-1] *= columns.factor > 0
            states.append(NetworkState(targets, (), network, columns, weights))
        return states

    def _stack(self, states: Sequence[NetworkState], bags: Sequence[Bag]) -> Stack:
        return _NetworkStack(self, states, bags)

    def _check_continuation(self, state: NetworkState, bag: Bag) -> np.ndarray:
        if (
            self.n_hidden not in ("auto", state.network.n_hidden)
            or self._activation_for(state.targets.loss) != state.network.activation
        ):
            raise refuse_change("n_hidden and activation")
        return unlearnable_columns(state.columns, bag.X)

    def _fit_maps(self, each: list[Targets], bags: Sequence[Bag]) -> list[ColumnMap]:
        if not (self.unskew and self.scaling == "standard"):
            return [fit_column_map(bag.X, bag.counts, self.scaling) for bag in bags]
        rows, goals, counts = _pad_bags(each, bags)
        if len(bags) == 1 or bags[0].table.shape[1] > count_judged(counts):
            return [
                fit_unskewing_map(bag.X, bag.counts, own[:, : len(bag.y)])
                for bag, own in zip(bags, goals, strict=True)
            ]
        X = np.array([bag.table[own] for bag, own in zip(bags, rows, strict=True)])
        stacked = fit_unskewing_map(X, counts, goals)
        return [stacked.of_member(q) for q in range(len(bags))]

    def _count_units(self, n_rows: int, is_one_number: bool) -> int:
        if self.n_hidden != "auto":
            return int(self.n_hidden)
        return 8 if is_one_number and n_rows <= _FEW_ROWS else 16

    def _activation_for(self, loss: Loss) -> str:
        """Resolve "auto": targets may rise beyond the data; confidence should not."""
        if self.activation != "auto":
            return self.activation
        return "tanh" if loss.gives_chances else "squareplus"


class _NetworkStack(Stack):
    def __init__(
        self,
        learner: NetworkLearner,
        states: Sequence[NetworkState],
        bags: Sequence[Bag],
    ) -> None:
        super().__init__(states)
        self._learner = learner
        maps, network = [state.columns for state in states], states[0].network
        rows, goals, counts = _pad_bags([state.targets for state in states], bags)
        eval_sets = zip(*(bag.eval_sets for bag in bags), strict=True)
        self._eval_sets = [stack_inputs(maps, tables) for tables in eval_sets]
        whole = self._eval_sets[0] if self._eval_sets else None
        has_own_table = all(b.eval_sets and b.eval_sets[0] is b.table for b in bags)
        if isinstance(whole, DenseInputs) and has_own_table:
            inputs: Inputs = whole.select(rows)  # which saves mapping them again
        else:
            inputs = stack_inputs(maps, [bag.table for bag in bags], rows)
        alpha, n_drawn = float(learner.alpha), max(bag.n_drawn for bag in bags)
        problem = network, inputs, self.targets.loss, goals, counts, alpha, n_drawn
        weights = np.array([state.weights for state in states])
        damping = np.array([state.damping for state in states])
        self._descent = Descent(*problem, weights, damping)
        if not states[0].costs:
            self._descent.match_the_mean(always=True)
        n_rows = rows.shape[1] + sum(X.n_rows for X in self._eval_sets)
        self.n_bytes = 8 * len(bags) * n_rows * (network.n_features + network.n_hidden)
        self.snapshot_bytes = weights[0].nbytes

    def descend(self, n_done: int) -> np.ndarray:
        learner, descent = self._learner, self._descent
        if n_done < learner.n_warmup:
            descent.backpropagate()
        elif learner.solver == "gauss-newton":
            descent.gauss_newton(learner.damping_decay, learner.relevance, n_done)
        else:
            descent.pseudo_newton()
        if isinstance(self.targets.loss, PoissonDeviance):
            descent.match_the_mean()  # which a step raises by spreading the outputs
        return descent.mean_costs

    def outputs(self) -> list[np.ndarray]:
        network, weights = self._descent.network, self._descent.weights
        return [network.forward(weights, X).outputs for X in self._eval_sets]

    def learned(self) -> tuple[np.ndarray, ...]:
        return self._descent.weights, self._descent.damping


def _pad_bags(
    targets: Sequence[Targets], bags: Sequence[Bag]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Stack the members' rows, goals and counts; short bags end in rows of count 0."""
    shape = len(bags), targets[0].n_outputs, max(len(bag.rows) for bag in bags)
    rows = np.array([np.resize(bag.rows, shape[2]) for bag in bags])
    goals, counts = np.zeros(shape), np.zeros((shape[0], 1, shape[2]))
    for q, (own, bag) in enumerate(zip(targets, bags, strict=True)):
        goals[q, :, : len(bag.y)] = own.goals(bag.y)
        counts[q, 0, : len(bag.y)] = bag.counts
    return rows, goals, counts
