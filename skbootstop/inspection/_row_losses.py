"""Trains a wrapper's members, and keeps each out-of-bag row's loss on the way."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._oob._influence import warn_of_influence
from .._stopping._criteria import Criterion, Estimate
from .._stopping._meter import Measurement
from .._stopping._path import train_path
from .._utils.typing import Learner, Params, TableLike
from .._utils.validation import check_memory
from ..bootstrap._wrapper import BaseBootstrapEarlyStopping
from ..training._registry import make_trainer


class MemberLosses(NamedTuple):
    """One member's out-of-bag rows."""

    losses: np.ndarray  # a row for each iteration, and a column for each row of data
    weights: np.ndarray
    units: np.ndarray  # numbers their independent rows, groups or blocks, from 0


@dataclass(frozen=True, eq=False)
class RowLosses:
    """Every member's losses, and the iteration at which their mean is least."""

    members: list[MemberLosses]
    best_iter: int
    loss_name: str


def record_row_losses(
    estimator: Learner,
    X: TableLike,
    y: ArrayLike,
    groups: ArrayLike | None,
    params: Params,
    spare_seed: int,
) -> RowLosses:
    """Train the members that `fit` would, seeded by `spare_seed` if need be."""
    wrapper = _clone_wrapper(estimator, spare_seed)
    table, draw = wrapper._draw(wrapper._prepare(X, y, groups, params))
    trainer = make_trainer(clone(wrapper._base()), wrapper._classes())
    rule = wrapper._stopping_rule(trainer)

    loss = trainer.loss().for_targets(table.y, table.weights)
    targets, tests = loss.encode(table.y), [test for _, test in draw.resamples]
    steps: list[list[np.ndarray]] = []
    # Twice eight bytes a loss, since they are copied once.
    size = 16 * rule.max_iter * sum(map(len, tests))
    check_memory(size, f"Each row's loss at max_iter={rule.max_iter:,} iterations")

    class Recorder(Criterion):
        def estimate(
            self, members: Measurement, full_fit: Measurement | None
        ) -> Estimate | None:
            if (estimate := super().estimate(members, full_fit)) is not None:
                pairs = zip(members.responses, tests, strict=True)
                steps.append([loss.per_row(each, targets[t]) for each, t in pairs])
            return estimate

    path = train_path(
        table,
        draw,
        trainer,
        Recorder,
        rule,
        n_jobs=wrapper.n_jobs,
        verbose=bool(wrapper.verbose),
    )
    warn_of_influence(path.out_of_bag, path.unit_losses, path.best_iter, True)
    members = [
        MemberLosses(
            np.array(losses),
            table.weights[test],
            np.unique(draw.units[test], return_inverse=True)[1],
        )
        for test, *losses in zip(tests, *steps, strict=True)
    ]
    return RowLosses(members, path.best_iter, loss.name)


def _clone_wrapper(estimator: Learner, spare_seed: int) -> BaseBootstrapEarlyStopping:
    if not isinstance(estimator, BaseBootstrapEarlyStopping):
        raise TypeError(
            "estimator must be a BootstrapEarlyStoppingRegressor or "
            f"BootstrapEarlyStoppingClassifier; got {type(estimator).__name__}. Pass "
            "your learner or Pipeline to one of them as its estimator."
        )
    if not (isinstance(estimator.scoring, str) and estimator.scoring == "loss"):
        raise ValueError(
            "The law needs a loss for each row, which a scorer does not give. Set "
            f"scoring='loss' in place of {estimator.scoring!r}."
        )
    wrapper = clone(estimator)
    if wrapper.random_state is None:
        wrapper.set_params(random_state=spare_seed)
    return wrapper
