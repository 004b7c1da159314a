"""Trains a wrapper's members, and keeps each out-of-bag row's loss on the way."""

from dataclasses import dataclass, replace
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
from ..bootstrap._ensemble import draw_for, read_rows
from ..bootstrap._inputs import Source
from ..bootstrap._wrapper import BaseBootstrapEarlyStopping, make_job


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
    given, task = read_rows(wrapper, X, y, groups, params)
    _, rows, learner, _, settings = make_job(wrapper, Source(given), task, params)
    draw = draw_for(wrapper, rows, task)
    tests = [draw.kept[test] for _, test in draw.resamples]
    steps: list[list[np.ndarray]] = []
    # Twice eight bytes a loss, since they are copied once.
    size = 16 * settings.max_iter * sum(map(len, tests))
    check_memory(size, f"Each row's loss at max_iter={settings.max_iter:,} iterations")

    class Recorder(Criterion):
        def estimate(
            self, members: Measurement, full_fit: Measurement | None
        ) -> Estimate | None:
            if (estimate := super().estimate(members, full_fit)) is not None:
                loss, pairs = (
                    self._meter.loss,
                    zip(members.responses, tests, strict=True),
                )
                steps.append(
                    [loss.per_row(r, loss.encode(rows.y[t])) for r, t in pairs]
                )
            return estimate

    settings = replace(settings, criterion=Recorder, refit=False)
    path = train_path(rows, draw, learner, task, settings)
    warn_of_influence(path.out_of_bag, path.unit_losses, path.best_iter, True)
    loss, units = path.out_of_bag.loss, draw.spread(draw.units)
    members = [
        MemberLosses(
            np.array(losses),
            rows.weights[test],
            np.unique(units[test], return_inverse=True)[1],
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
