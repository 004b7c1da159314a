"""Where a validation set would stop any learner, measured on out-of-bag rows."""

from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._engine._criteria import Criterion, Estimate, Measurement
from .._engine._path import train_path
from .._oob._record import warn_of_influence
from .._utils.numbers import SEED_LIMIT
from .._utils.typing import Learner, Params, Seed, TableLike
from .._utils.validation import check_integer, check_memory
from ..bootstrap._wrapper import BaseBootstrapEarlyStopping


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
    source = wrapper._read_rows(X, y, groups, params)
    job = wrapper._make_job(source, params)
    rows, settings = job.rows, job.settings
    draw = wrapper._draw(source, rows.X, [wrapper.criterion])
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
                loss = self._meter.loss
                pairs = zip(members.responses, tests, strict=True)
                row_losses = [loss.per_row(r, loss.encode(rows.y[t])) for r, t in pairs]
                steps.append(row_losses)
            return estimate

    settings = replace(settings, criterion=Recorder, refit=False)
    path, unit_losses = train_path(job._replace(settings=settings), draw)
    warn_of_influence(path.record, unit_losses, path.curves.best_iter, True)
    loss, units = path.record.loss, path.record.units
    members = []
    for test, *losses in zip(tests, *steps, strict=True):
        own_units = np.unique(units[test], return_inverse=True)[1]
        members.append(MemberLosses(np.array(losses), rows.weights[test], own_units))
    return RowLosses(members, path.curves.best_iter, loss.name)


def _clone_wrapper(estimator: Learner, spare_seed: int) -> BaseBootstrapEarlyStopping:
    if not isinstance(estimator, BaseBootstrapEarlyStopping):
        raise TypeError(
            "estimator must be a wrapper, such as BootstrapEarlyStoppingRegressor; got "
            f"{type(estimator).__name__}. Give a wrapper your learner or Pipeline as "
            "its estimator."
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


# A chance then has a simulation error under 0.01, far below that from the rows.
_N_SETS = 4000
# Sets that take more of a member's out-of-bag rows than this are all nearly the same.
_LARGEST_SHARE = 0.9
# Arrays of this many numbers, 8 MB, are quick to work on and spare memory.
_BATCH_ELEMENTS = 2**20


@dataclass(frozen=True, eq=False)
class HoldoutStoppingLaw:
    """Where validation sets of one size would stop a learner, and at what cost.

    It is returned by :func:`holdout_stopping_law`, not built by hand. Every loss is
    that of one member, not of the ensemble.

    Attributes
    ----------
    n_validation : int
        The number of validation rows.

    excess_risk : float
        The expected test loss at the stop, less that at the member's truly best
        iteration. It is never negative.

    best_risk : float
        The expected test loss at that best iteration.

    best_iter : int
        The iteration with the least out-of-bag loss over all members, counted from 1.

    loss_name : str
        The loss that stops training, and in which the risks are given.

    max_n_validation : int
        The largest size that the out-of-bag rows can stand for.

    cdf : ndarray of shape (n_iter,)
        Entry i is the chance that a validation set picks iteration i + 1 or an
        earlier one. The last entry is 1.
    """

    n_validation: int
    excess_risk: float
    best_risk: float
    best_iter: int
    loss_name: str
    max_n_validation: int
    cdf: np.ndarray = field(repr=False)
    _losses: RowLosses = field(repr=False)
    _patience: int | None = field(repr=False)
    _seed: int = field(repr=False)

    def resize(self, n_validation: int) -> "HoldoutStoppingLaw":
        """Measure the law for another number of rows, without training again.

        Parameters
        ----------
        n_validation : int
            The number of validation rows, at most `max_n_validation`.

        Returns
        -------
        law : HoldoutStoppingLaw
            The law of the same members, under the same rule.
        """
        size = check_integer(n_validation, "n_validation", minimum=1)
        return _measure_law(self._losses, size, self._patience, self._seed)

    def summary(self) -> str:
        """Say what stopping by a validation set costs, and where it would stop.

        Returns
        -------
        text : str
            A few lines, for people to read: the wording may change.
        """
        low, middle, high = np.searchsorted(self.cdf, [0.1, 0.5, 0.9]) + 1
        share = self.excess_risk / self.best_risk if self.best_risk else 0.0
        last = np.diff(self.cdf, prepend=0)[-1]
        return (
            f"Cost: stopping by {self.n_validation:,} validation rows adds {share:.1%} "
            f"to a member's best {self.loss_name.lower()} of {self.best_risk:.4g}. "
            "The rows that training loses to them cost more on top.\n"
            f"Luck: 8 in 10 such sets pick an iteration from {low} to {high}, and the "
            f"median is {middle}. All the out-of-bag rows together pick "
            f"{self.best_iter}.\n"
            f"Training ended at iteration {len(self.cdf)}, which {last:.1%} of the "
            "sets pick; those might have gone further."
        )


def holdout_stopping_law(
    estimator: Learner,
    X: TableLike,
    y: ArrayLike,
    *,
    n_validation: int,
    patience: int | None = None,
    groups: ArrayLike | None = None,
    random_state: Seed = None,
    **params: Any,
) -> HoldoutStoppingLaw:
    """Measure where a validation set would stop a learner, and what its luck costs.

    This is Dodier's stopping law for any base. The wrapper's members are trained, and
    validation sets are drawn from each one's out-of-bag rows. A set picks an
    iteration, and the member's other out-of-bag rows score that choice.

    Parameters
    ----------
    estimator : estimator
        Any wrapper, with ``scoring="loss"``. A clone of it is trained until its own
        `n_iter_no_change` or `max_iter` ends the run, and no set can pick a later
        iteration. Its `criterion` and `refit` play no part.

    X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
        The inputs, as the wrapper's ``fit`` takes them.

    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        The targets.

    n_validation : int
        The number of validation rows. With the default resampling, it can be up to
        about a third of the rows.

    patience : int, default=None
        A set picks the iteration of its least loss. With a patience, it gives up
        after that many iterations without a new least loss: scikit-learn's networks
        and boosters wait for 10, and 1 is Dodier's rule.

    groups : array-like of shape (n_samples,), default=None
        Each row's subject or run. Sets are then filled group by group, and no row of
        their groups scores them. The same holds for the blocks of a
        :class:`~skbootstop.resampling.BlockBootstrap`.

    random_state : int, RandomState instance or None, default=None
        Seeds the validation sets, and the wrapper if it has no seed of its own.

    **params : dict
        Passed on as by the wrapper's ``fit``. ``sample_weight`` also weights the
        losses, and rows of weight zero are in no set.

    Returns
    -------
    law : :class:`HoldoutStoppingLaw`
        The distribution of the stop, and its cost.

    Notes
    -----
    The cost is that of the stop's luck alone. A real validation set also takes rows
    away from training.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapEarlyStoppingRegressor
    >>> from skbootstop.inspection import holdout_stopping_law
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = BootstrapEarlyStoppingRegressor()
    >>> law = holdout_stopping_law(model, X, y, n_validation=10, random_state=0)
    >>> law.resize(100).excess_risk < law.excess_risk
    True
    """
    size = check_integer(n_validation, "n_validation", minimum=1)
    if patience is not None:
        patience = check_integer(patience, "patience, unless None,", minimum=1)
    seeds = check_random_state(random_state).randint(SEED_LIMIT, size=2).tolist()
    losses = record_row_losses(estimator, X, y, groups, params, seeds[0])
    return _measure_law(losses, size, patience, seeds[1])


def _measure_law(
    losses: RowLosses, size: int, patience: int | None, seed: int
) -> HoldoutStoppingLaw:
    capacities = np.array([_capacity(each) for each in losses.members])
    largest = int(np.median(capacities))
    if size > largest:
        n_rows = np.median([len(each.units) for each in losses.members])
        raise ValueError(
            f"n_validation={size} is more than the out-of-bag rows can stand for. A "
            f"typical member has {n_rows:.0f} of them, and some rows, or a whole group "
            f"or block, must be left to score the stop. That allows at most {largest}. "
            "Ask for fewer, or use a resampling plan that leaves out more."
        )
    able = np.flatnonzero(capacities > 0)
    at_best = np.array([_best_risk(losses.members[q]) for q in able])
    has_room = capacities[able] >= size
    members = [losses.members[q] for q in able[has_room]]
    rng, n_iter = np.random.default_rng(seed), len(members[0].losses)
    n_sets = ceil(_N_SETS / len(members))
    tried = [_try_sets(each, size, n_sets, patience, rng) for each in members]
    stops, risks = np.hstack(tried)
    return HoldoutStoppingLaw(
        n_validation=size,
        excess_risk=max(float(risks.mean() - at_best[has_room].mean()), 0.0),
        # Over all the members, so that it does not depend on the size.
        best_risk=float(at_best.mean()),
        best_iter=losses.best_iter,
        loss_name=losses.loss_name,
        max_n_validation=largest,
        cdf=np.bincount(stops.astype(int), minlength=n_iter).cumsum() / len(stops),
        _losses=losses,
        _patience=patience,
        _seed=seed,
    )


def _capacity(member: MemberLosses) -> int:
    """Return the size of the largest set that is sure to leave a unit to score it."""
    n_rows, largest_unit = len(member.units), np.bincount(member.units, None, 1).max()
    return int(min(_LARGEST_SHARE * n_rows, n_rows - largest_unit))


def _try_sets(
    member: MemberLosses,
    size: int,
    n_sets: int,
    patience: int | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the index that each set picks, and the other units' mean loss there."""
    batch = max(1, _BATCH_ELEMENTS // max(member.losses.shape))
    results = []
    for done in range(0, n_sets, batch):
        chosen, others = _draw_sets(member.units, size, min(batch, n_sets - done), rng)
        stops = _pick((chosen * member.weights) @ member.losses.T, patience)
        risks = np.average(member.losses[stops], 1, others * member.weights)
        results.append([stops, risks])
    return np.hstack(results)


def _draw_sets(
    units: np.ndarray, size: int, n_sets: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of each set's rows, and of the rows of the units that it lacks.

    Units come in random order and without repeats, so that a set is distributed just
    as new rows are. The last unit gives a run of its rows, from a random one on.
    """
    sizes = np.bincount(units)
    position = np.argsort(np.argsort(units, kind="stable"))
    order = rng.permuted(np.tile(np.arange(len(sizes)), (n_sets, 1)), axis=1)
    rows_before = np.empty_like(order)
    np.put_along_axis(rows_before, order, sizes[order].cumsum(1) - sizes[order], 1)
    shift = rng.integers(sizes, size=order.shape)
    place = rows_before[:, units] + (position + shift[:, units]) % sizes[units]
    return place < size, rows_before[:, units] >= size


def _pick(curves: np.ndarray, patience: int | None) -> np.ndarray:
    """Return where each curve was lowest by the time that patience ran out."""
    if patience is None:
        return curves.argmin(axis=1)
    steps = np.arange(curves.shape[1])
    is_new_low = np.diff(np.minimum.accumulate(curves, axis=1), prepend=np.inf) < 0
    lowest = np.maximum.accumulate(steps * is_new_low, axis=1)
    has_ended = (steps - lowest >= patience) | (steps == steps[-1])
    return lowest[np.arange(len(curves)), has_ended.argmax(axis=1)]


def _best_risk(member: MemberLosses) -> float:
    """Estimate a member's test loss at its truly best iteration.

    The least out-of-bag loss is too low, since the same rows chose it. Scoring each
    unit where the others would stop is too high, by what their luck costs. About a
    smooth minimum the two errors are equal, as in Akaike's criterion.
    """
    weighted = member.losses * member.weights / member.weights.sum()
    by_unit = np.zeros((member.units.max() + 1, len(weighted)))
    np.add.at(by_unit, member.units, weighted.T)
    total = by_unit.sum(axis=0)
    stops = (total - by_unit).argmin(axis=1)
    return float(total.min() + by_unit[np.arange(len(stops)), stops].sum()) / 2
