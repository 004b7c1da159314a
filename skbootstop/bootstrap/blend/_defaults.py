"""The learners that a blend takes when it is given none."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._oob._dataset import Dataset
from ..._tasks import Task
from ..._utils.typing import Learner
from ...neural import FeedForwardClassifier, FeedForwardRegressor
from ...paths import (
    KernelPathClassifier,
    KernelPathRegressor,
    LinearPathClassifier,
    LinearPathRegressor,
)
from ...resampling._plans import BasePlan, GroupBootstrap, even_plan
from .._estimators import (
    BootstrapEarlyStoppingClassifier,
    BootstrapEarlyStoppingRegressor,
)

# The network hurries, since what it would find after a plateau, a kernel has found.
_NETWORK_PATIENCE, _DAMPING_DECAY = 3, 0.4
_PENALTY_DECAY = 0.125  # the mixing makes up for paths of few points
_LINEAR_TOL = 0.01  # on many separable classes, it would creep on to max_iter
_KERNEL_PATIENCE = 1  # its curve is smooth, and has one minimum
# A kernel's matrix grows as the rows squared. With relevance, each member has its own.
_KERNEL_ROWS, _RELEVANCE_ROWS = 5000, 1200
_TWO_KERNEL_ROWS = 2500  # beyond, the second gains less than 1%
_KERNEL_CELLS = 2**21  # of the table, which a kernel holds dense
_SKEWED = 0.5
# On more rows or groups than this, members agree so well that so many are enough.
_FEW_UNITS, _FEW_RESAMPLES = 500, 6


class Family(NamedTuple):
    """The wrapper and the learners of one task."""

    wrapper: Any
    network: Callable[..., Learner]
    linear: Callable[..., Learner]
    kernel: Callable[..., Learner]
    skewed_kernel: Callable[..., Learner] | None = None  # for prices and counts


REGRESSORS = Family(
    BootstrapEarlyStoppingRegressor,
    FeedForwardRegressor,
    LinearPathRegressor,
    KernelPathRegressor,
    partial(KernelPathRegressor, loss="poisson"),
)
CLASSIFIERS = Family(
    BootstrapEarlyStoppingClassifier,
    FeedForwardClassifier,
    LinearPathClassifier,
    KernelPathClassifier,
)


def default_learners(
    family: Family, shape: tuple[int, ...], y: np.ndarray, wild_cells: str = "missing"
) -> list[tuple[str, Learner]]:
    """Return those that suit an encoded table of this shape, and its targets."""
    wrapper, network, linear, kernel, skewed_kernel = family
    hurried = network(damping_decay=_DAMPING_DECAY, wild_cells=wild_cells)
    straight = linear(penalty_decay=_PENALTY_DECAY, wild_cells=wild_cells)
    learners = {
        "network": wrapper(hurried, n_iter_no_change=_NETWORK_PATIENCE),
        "linear": wrapper(straight, tol=_LINEAR_TOL, refit=True),
    }
    kernels = {}
    if shape[0] <= _KERNEL_ROWS and shape[0] * shape[1] <= _KERNEL_CELLS:
        kernels["laplace"] = kernel()
        if shape[0] <= _RELEVANCE_ROWS:
            kernels["matern"] = kernel(kernel="matern", relevance=True)
        if skewed_kernel and _is_skewed_and_positive(y):
            kernels["poisson"] = skewed_kernel()
            if shape[0] > _TWO_KERNEL_ROWS:
                del kernels["laplace"]
    for name, each in kernels.items():
        each.penalty_decay, each.wild_cells = _PENALTY_DECAY, wild_cells
        learners[name] = wrapper(each, n_iter_no_change=_KERNEL_PATIENCE, refit=True)
    return list(learners.items())


def default_resampling(given: Dataset, task: Task) -> BasePlan | None:
    """Return a few even resamples for a long table, or None for the usual ones."""
    rows = given.take(np.flatnonzero(given.weights))
    groups, weights = rows.group_codes(), rows.weights / rows.weights.max()
    weights = weights if groups is None else np.bincount(groups, weights)
    # Unequal weights, or groups of unequal size, count as fewer.
    if weights.sum() ** 2 <= _FEW_UNITS * (weights @ weights):
        return None
    kind = task.default_plan if groups is None else GroupBootstrap
    return even_plan(kind, _FEW_RESAMPLES)


def is_stable(learner: Learner) -> bool:
    """Tell whether one fit on all rows beats the mean of fits on resamples."""
    return isinstance(
        learner,
        KernelPathClassifier
        | KernelPathRegressor
        | LinearPathClassifier
        | LinearPathRegressor,
    )


def _is_skewed_and_positive(y: np.ndarray) -> bool:
    """Prices and counts, on which effects tend to multiply."""
    if y.min() < 0 or not np.ptp(y, axis=0).all():
        return False
    centred = (y - y.mean(axis=0)) / np.ptp(y, axis=0)
    return bool(np.all((centred**3).mean(axis=0) > _SKEWED * centred.std(axis=0) ** 3))
