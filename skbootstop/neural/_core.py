"""The network as plain functions on a state value: start, step and respond."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from .._losses import Loss
from .._typing import Matrix, Seed
from .._validation import (
    check_flag,
    check_integer,
    check_memory,
    check_option,
    check_real,
)
from ._descent import SOLVERS, Descent, Problem
from ._inputs import Inputs
from ._network import ACTIVATIONS, Network
from ._scaling import ColumnMap, fit_column_map
from ._systems import choose_system

_FEW_ROWS = 400  # up to here, 8 units fit one target as well as 16


@dataclass(frozen=True)
class Settings:
    """The parameters of a network estimator, checked."""

    n_hidden: int | str
    alpha: float
    solver: str
    n_warmup: int
    scaling: str | None
    activation: str
    damping_decay: float
    unskew: bool
    relevance: bool
    spread: bool
    max_iter: int

    def __post_init__(self) -> None:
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
        check_integer(self.max_iter, "max_iter", minimum=1)

    def activation_for(self, loss: Loss) -> str:
        """Resolve "auto": targets may rise beyond the data; confidence should not."""
        if self.activation != "auto":
            return self.activation
        return "squareplus" if loss.classes is None else "tanh"


class Bag(NamedTuple):
    """The distinct rows that a network trains on, of `n_drawn` with repeats."""

    X: Matrix
    y: np.ndarray
    counts: np.ndarray
    n_drawn: int


@dataclass(frozen=True, eq=False)
class State:
    """All that a network has learned."""

    network: Network
    columns: ColumnMap
    loss: Loss
    target_mean: np.ndarray
    target_scale: np.ndarray
    weights: np.ndarray
    damping: float = 1.0
    costs: tuple[float, ...] = ()


def start(settings: Settings, loss: Loss, bag: Bag, seed: Seed) -> State:
    """Fit the scaling to the rows, and draw the first weights."""
    mean, scale = np.zeros((1, 1)), np.ones((1, 1))
    if loss.classes is None:
        mean, scale = _fit_targets(loss.encode(bag.y), bag.counts)
        n_outputs = len(mean)
    else:
        n_outputs = 1 if len(loss.classes) == 2 else len(loss.classes)
    is_simple = loss.classes is None and n_outputs == 1 and bag.n_drawn <= _FEW_ROWS
    automatic = 8 if is_simple else 16
    n_hidden = automatic if settings.n_hidden == "auto" else int(settings.n_hidden)
    activation = settings.activation_for(loss)
    network = Network(bag.X.shape[1], n_hidden, n_outputs, activation)
    check_memory(
        64 * (network.n_weights + n_hidden * len(bag.y)),
        f"A network of {n_hidden:,} hidden units",
    )
    columns = fit_column_map(bag.X, bag.counts, settings.scaling, settings.unskew)
    # Seeding a RandomState takes as long as an iteration on a small table.
    is_number = isinstance(seed, Integral)
    rng = np.random.default_rng(seed) if is_number else check_random_state(seed)
    weights = network.draw_weights(rng, settings.spread)
    network.layers(weights)[0][:, :-1] *= columns.factor > 0
    return State(network, columns, loss, mean, scale, weights)


def steps(settings: Settings, state: State, bag: Bag) -> Iterator[State]:
    """Yield the state after each further iteration, without end."""
    problem = Problem(
        state.network,
        state.columns.inputs(bag.X),
        state.loss,
        _goals(state, bag.y),
        bag.counts,
        float(settings.alpha),
        choose_system(state.network, len(bag.y), bag.n_drawn),
    )
    descent = Descent(problem, state.weights, state.damping)
    while True:
        if len(state.costs) < settings.n_warmup:
            descent.backpropagate()
        elif settings.solver == "gauss-newton":
            descent.gauss_newton(settings.damping_decay, settings.relevance)
        else:
            descent.pseudo_newton()
        costs = (*state.costs, descent.mean_cost)
        state = replace(
            state, weights=descent.weights, damping=descent.damping, costs=costs
        )
        yield state


def respond(state: State, inputs: Inputs) -> np.ndarray:
    """Return the predictions or probabilities for scaled inputs."""
    means = state.loss.inverse_link(
        state.network.forward(state.weights, inputs).outputs
    )
    return (means * state.target_scale + state.target_mean).T


def _fit_targets(y: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    columns = fit_column_map(y, counts, "standard")
    varies = columns.factor > 0
    span = varies / np.where(varies, columns.slope, 1)
    mean = columns.origin + columns.mean * span
    return mean[:, None], (span / np.where(varies, columns.factor, 1))[:, None]


def _goals(state: State, y: np.ndarray) -> np.ndarray:
    """Return what the outputs should become after the link."""
    if (classes := state.loss.classes) is not None:
        return (classes[-state.network.n_outputs :, None] == y).astype(float)
    scale = np.where(state.target_scale, state.target_scale, np.inf)
    return np.ascontiguousarray((state.loss.encode(y).T - state.target_mean) / scale)
