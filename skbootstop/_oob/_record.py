"""A fit's rows, what members said of those they never saw, and any that decided it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._tables import fit_fences, listing
from .._tasks import Task
from .._tasks._losses import Loss
from .._utils.notices import notify, warn
from .._utils.numbers import reciprocal
from .._utils.rows import check_subset, encode_groups, take_params, take_rows
from .._utils.typing import Params
from ..exceptions import FewRowsWarning


@dataclass(frozen=True)
class Dataset:
    """The rows that take part in a fit."""

    X: Any  # a `Table`; in the engine, what the members take of it
    y: np.ndarray
    weights: np.ndarray
    groups: Any
    params: Params

    @property
    def n_rows(self) -> int:
        """Count the rows."""
        return len(self.y)

    def group_codes(self) -> np.ndarray | None:
        """Number the groups from 0."""
        return encode_groups(self.groups, self.n_rows)

    def take(self, rows: np.ndarray) -> "Dataset":
        """Keep these rows, which are distinct and in order."""
        if len(rows) == self.n_rows:
            return self
        return Dataset(
            take_rows(self.X, rows),
            self.y[rows],
            self.weights[rows],
            None if self.groups is None else take_rows(self.groups, rows),
            take_params(self.params, rows, self.n_rows),
        )


# Units beyond this many are merged, which loses no accuracy that matters.
MAX_UNITS = 1024


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """Rows are numbered as in the user's table. Weightless ones are never tested."""

    rows: list[np.ndarray]  # each member's test rows
    responses: list[np.ndarray]  # and its response on them
    weights: np.ndarray
    task: Task
    loss: Loss
    y: np.ndarray
    units: np.ndarray  # numbers the independent rows, groups or blocks
    is_levelled: bool = False  # whether the members' levels are out of their mean

    def focused(
        self, pos_label: Any, threshold: float | None = None, time: Any = None
    ) -> Self:
        """Speak of one class, predicted above a probability, or of one time."""
        return replace(self, task=self.task.focused(pos_label, threshold).at(time))

    def restricted(self, subset: Any, keeps_mean: bool = True) -> Self:
        """Keep the rows of a mask or of some positions; None is all.

        Unless it `keeps_mean`, the members' levels are found anew among those rows.
        """
        if subset is None:
            return self
        is_in = check_subset(subset, len(self.weights))
        if not (is_in & (self.counts() > 0)).any():
            raise ValueError("subset holds no row that a member left out.")
        shift = self.mean_response() - replace(self, is_levelled=True).mean_response()
        pairs = zip(self.rows, self.responses, strict=True)
        return replace(
            self,
            rows=[rows[is_in[rows]] for rows in self.rows],
            responses=[
                (r + keeps_mean * shift[rows])[is_in[rows]] for rows, r in pairs
            ],
            weights=self.weights * is_in,
            is_levelled=keeps_mean,
        )

    def is_left_out(self) -> np.ndarray:
        """Return a mask of members by rows."""
        n_rows = len(self.weights)
        return np.array([np.bincount(rows, None, n_rows) > 0 for rows in self.rows])

    def counts(self) -> np.ndarray:
        """Return how many members left each row out."""
        return np.bincount(np.concatenate(self.rows), None, len(self.weights))

    def mean_response(self) -> np.ndarray:
        """Average each row's responses; NaN where there is none."""
        counts = self.counts()
        total = np.zeros((len(counts), self.responses[0].shape[1]))
        for rows, response in zip(self.rows, self.responses, strict=True):
            total[rows] += response
        mean = total / np.where(counts, counts, np.nan)[:, None]
        if not self.is_levelled:
            mean = self.task.level(mean, self.rows, self.responses)
        return self.task.bound(mean)

    def lone_rows(self) -> np.ndarray:
        """Return the untested rows that are alone in their class.

        A stratified plan always draws them. Any model that had not seen one would
        get it wrong, and new data hold unseen classes about as often (Good 1953).
        """
        kept = np.flatnonzero(self.weights)
        return kept[self.task.is_alone(self.y[kept]) & (self.counts()[kept] == 0)]


# "A few" is this many, or this share if that is more; and never over a tenth.
_FEW, _FEW_SHARE, _LEAST_PER_SUSPECT = 3, 0.01, 10
# They dominate if they hold this share of the loss, or if without them the stop's
# loss is this multiple of the least. Long-tailed tables stay below both.
_MOST_OF_THE_LOSS, _COSTLY_STOP = 0.9, 1.5
# Targets that lie far from all others, however many, need hold only this share.
_MUCH_OF_THE_LOSS = 0.1
# Errors below this share of a constant's loss are no fault, whoever holds them.
_NEGLIGIBLE = 0.05
_TINY_WEIGHT, _NOTHING_LEARNED = 0.01, 0.9
_CURE = (
    "Look there for a wrong value in X or y, such as a code of -999, and correct it or "
    "drop the row. If the values are real, transform the long tail, for instance with "
    "a logarithm."
)


def warn_of_influence(
    record: OutOfBag, unit_losses: np.ndarray, stop: int, follows_loss: bool
) -> None:
    """`unit_losses` has the summed out-of-bag loss of each iteration and unit."""
    units = _units_that_move(unit_losses, stop)
    if not (follows_loss and len(units) and _errs_more(record, _NEGLIGIBLE)):
        warn_of_dominant_rows(record)
        return
    by_row = _losses_by_row(record)
    rows = _worst_row_of_each(record, by_row, units)
    if not (_warn_of_wild(record, by_row) or _are_ordinary_mistakes(record, rows)):
        _warn_of_rows(
            f"The stop at iteration {stop} is decided by the out-of-bag errors of "
            f"{listing('row', rows)} (counting from 0): the other rows would be served "
            "far better by another."
        )


def warn_of_dominant_rows(record: OutOfBag) -> None:
    """Not for classes, where a good model's whole loss is that of a few mistakes."""
    if not record.task.has_residuals:
        return
    by_row = _losses_by_row(record)
    if _warn_of_wild(record, by_row):
        return
    if len(rows := _rows_with_most(by_row)) and _errs_more(record, _NEGLIGIBLE):
        _warn_of_rows(
            f"{by_row[rows].sum() / by_row.sum():.0%} of the out-of-bag error is in "
            f"{listing('row', sorted(rows.tolist()))} (counting from 0), so the stop "
            "and the scores say little about the other rows."
        )


def warn_of_tiny_weights(record: OutOfBag) -> None:
    """Many learners scale their steps by the weights, and so stand still."""
    mean = record.weights[record.weights > 0].mean()
    if mean < _TINY_WEIGHT and _errs_more(record, _NOTHING_LEARNED):
        warn(
            f"The model is hardly better than a constant, and sample_weight averages "
            f"only {mean:.2g}, which many learners take as a reason to learn less. "
            "Divide sample_weight by its mean."
        )


def _warn_of_rows(finding: str) -> None:
    notify(FewRowsWarning(f"{finding} {_CURE}"))


def _warn_of_wild(record: OutOfBag, by_row: np.ndarray) -> bool:
    """Warn of rows whose targets are wild, if they hold much loss, and say if so."""
    if not record.task.has_residuals:
        return False
    kept = np.flatnonzero(record.weights)
    y = record.y[kept].reshape(len(kept), -1)
    rows = kept[~fit_fences(np.sort(y, axis=0)).hold(y).all(axis=1)]
    is_costly = len(rows) and by_row[rows].sum() > _MUCH_OF_THE_LOSS * by_row.sum()
    if not (is_costly and _errs_more(record, _NEGLIGIBLE)):
        return False
    _warn_of_rows(
        f"y has wild values, far outside the rest, in {listing('row', rows.tolist())} "
        "(counting from 0). They distort the stop and the scores."
    )
    return True


def _rows_with_most(by_row: np.ndarray) -> np.ndarray:
    """Return the fewest rows that hold most of the loss, if they are only a few."""
    worst = _suspects(by_row)
    is_most = by_row[worst].cumsum() > _MOST_OF_THE_LOSS * by_row.sum()
    return worst[: is_most.argmax() + 1] if is_most.any() else worst[:0]


def _suspects(sizes: np.ndarray) -> np.ndarray:
    """Return the positions of the few largest, largest first."""
    n_tested = np.count_nonzero(sizes)
    n_few = min(max(_FEW, int(_FEW_SHARE * n_tested)), n_tested // _LEAST_PER_SUSPECT)
    return np.argsort(-sizes)[:n_few]


def _units_that_move(unit_losses: np.ndarray, stop: int) -> np.ndarray:
    """Return the fewest units without which the stop is a costly one."""
    suspects = _suspects(np.maximum(unit_losses[stop - 1 :].max(axis=0), 0))
    # Summed afresh, since subtracting a huge loss would leave only rounding.
    is_other = np.ones(unit_losses.shape[1], bool)
    for count, unit in enumerate(suspects, 1):
        is_other[unit] = False
        others = unit_losses[:, is_other].sum(axis=1)
        if others[stop - 1] > _COSTLY_STOP * others.min():
            return suspects[:count]
    return suspects[:0]


def _worst_row_of_each(
    record: OutOfBag, by_row: np.ndarray, units: np.ndarray
) -> list[int]:
    is_in = (record.units % MAX_UNITS == units[:, None]) & (record.weights > 0)
    return sorted(np.where(is_in, by_row, -1).argmax(axis=1).tolist())


def _are_ordinary_mistakes(record: OutOfBag, rows: list[int]) -> bool:
    loss = replace(record.loss, factors=None)
    unweighted = replace(record, weights=reciprocal(record.counts()), loss=loss)
    return bool(_losses_by_row(unweighted)[rows].max() < record.task.ordinary_loss)


def _losses_by_row(record: OutOfBag) -> np.ndarray:
    rows, loss = np.concatenate(record.rows), record.loss
    each = loss.per_row(np.concatenate(record.responses), loss.encode(record.y[rows]))
    return np.bincount(rows, each, len(record.weights)) * record.weights


def _errs_more(record: OutOfBag, share: float) -> bool:
    """Tell whether the mean loss exceeds this share of a constant's."""
    mean = _losses_by_row(record).sum() / (record.counts() @ record.weights)
    kept, loss = record.weights > 0, record.loss
    y, weights = record.y[kept], record.weights[kept]
    response = np.tile(loss.constant(y, weights), (len(y), 1))
    constant = np.average(loss.per_row(response, loss.encode(y)), weights=weights)
    return bool(mean > share * constant)
