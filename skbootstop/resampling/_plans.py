"""Bootstraps of rows, of rows within classes, and of whole groups."""

from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import type_of_target

from .._utils.rows import count_rows, encode_groups, rows_by_group
from .._utils.typing import Seed, TableLike
from .._utils.validation import check_integer


class Resample(NamedTuple):
    """One member's rows: those drawn, with repeats, and those it is tested on."""

    train: np.ndarray
    test: np.ndarray


DrawOne = Callable[[np.random.RandomState], Resample]

DEFAULT_SPLITS = 15
_MAX_REDRAWS = 200


class BasePlan(BaseCrossValidator):
    """A splitter that repeats one random draw; subclasses supply the draw."""

    _cure = "Use more rows."
    _is_even = False

    def __init__(
        self, n_splits: int = DEFAULT_SPLITS, *, random_state: Seed = None
    ) -> None:
        self.n_splits = n_splits
        self.random_state = random_state

    def split(
        self, X: TableLike, y: TableLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Draw the resamples. One that leaves no row out is drawn again.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Only its length is used.
        y : array-like of shape (n_samples,), default=None
            The classes, for a stratified plan.
        groups : array-like of shape (n_samples,), default=None
            Each row's group, for a plan that uses groups.

        Yields
        ------
        train : ndarray
            The rows drawn, with repeats.
        test : ndarray
            The out-of-bag rows, sorted.
        """
        n_rows = count_rows(X)
        if n_rows < 2:
            raise ValueError(f"Resampling needs 2 rows or more; got {n_rows} sample.")
        draw = self._make_draw(n_rows, y, groups)
        rng = check_random_state(self.random_state)
        for _ in range(self.get_n_splits()):
            for _ in range(_MAX_REDRAWS):
                train, test = draw(rng)
                if len(test):
                    break
            else:
                raise ValueError(
                    f"{self!r} leaves no out-of-bag rows among {n_rows}. {self._cure}"
                )
            yield train, test

    def get_n_splits(
        self,
        X: TableLike | None = None,
        y: TableLike | None = None,
        groups: ArrayLike | None = None,
    ) -> int:
        """Return the number of resamples.

        Parameters
        ----------
        X, y, groups : object
            Ignored.

        Returns
        -------
        int
            `n_splits`.
        """
        return check_integer(self.n_splits, "n_splits", minimum=1)

    def _make_draw(
        self, n_rows: int, y: TableLike | None, groups: ArrayLike | None
    ) -> DrawOne:
        raise NotImplementedError

    def _make_urn(self, size: int) -> Callable[[np.random.RandomState], np.ndarray]:
        """Return a draw of `size` out of `size` positions, with replacement."""
        if not self._is_even:
            return lambda rng: rng.randint(size, size=size)
        n_missed = np.zeros(size)

        def draw(rng: np.random.RandomState) -> np.ndarray:
            counts = np.bincount(rng.randint(size, size=size))
            counts = counts[counts > 0]
            # The positions that were missed most often are the ones to be drawn.
            order = np.lexsort((rng.random_sample(size), -n_missed))
            n_missed[order[len(counts) :]] += 1
            return rng.permutation(np.repeat(order[: len(counts)], counts))

        return draw


def even_plan(kind: type[BasePlan], n_splits: int) -> BasePlan:
    """Return a plan whose resamples take turns at leaving each row out.

    Each alone is an ordinary bootstrap, and a few of them already test every row.
    """
    plan = kind(n_splits)
    plan._is_even = True
    return plan


def with_undrawn(train: np.ndarray, n_rows: int) -> Resample:
    """Pair a resample with the rows that it misses."""
    return Resample(train, np.flatnonzero(np.bincount(train, minlength=n_rows) == 0))


class Bootstrap(BasePlan):
    """Draw N of the N rows with replacement, and test on the rest.

    Parameters
    ----------
    n_splits : int, default=15
        The number of resamples.
    random_state : int, RandomState instance or None, default=None
        Seeds the draws.
    """

    def _make_draw(
        self, n_rows: int, y: TableLike | None, groups: ArrayLike | None
    ) -> DrawOne:
        urn = self._make_urn(n_rows)
        return lambda rng: with_undrawn(urn(rng), n_rows)


class StratifiedBootstrap(BasePlan):
    """Bootstrap each class on its own, so that every resample has every class.

    A class of one row is always in the bag.

    Parameters
    ----------
    n_splits : int, default=15
        The number of resamples.
    random_state : int, RandomState instance or None, default=None
        Seeds the draws.
    """

    _cure = "At least one class needs two rows."

    def _make_draw(
        self, n_rows: int, y: TableLike | None, groups: ArrayLike | None
    ) -> DrawOne:
        if y is None or type_of_target(y) not in ("binary", "multiclass"):
            raise ValueError(
                "StratifiedBootstrap needs class labels as y. For a continuous "
                "target use Bootstrap."
            )
        if count_rows(y) != n_rows:
            raise ValueError(f"y has {count_rows(y)} rows, but X has {n_rows}.")
        strata = rows_by_group(encode_groups(y, n_rows), n_rows)
        urns = [self._make_urn(len(rows)) for rows in strata]

        def draw(rng: np.random.RandomState) -> Resample:
            train = np.empty(n_rows, dtype=np.intp)
            for rows, urn in zip(strata, urns, strict=True):
                train[rows] = rows[urn(rng)]
            return with_undrawn(rng.permutation(train), n_rows)

        return draw


class GroupBootstrap(BasePlan):
    """Draw whole groups, such as subjects, and test on the groups not drawn.

    It raises without `groups`, so naming it guards against groups that get lost
    on their way through a search.

    Parameters
    ----------
    n_splits : int, default=15
        The number of resamples.
    random_state : int, RandomState instance or None, default=None
        Seeds the draws.
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def _make_draw(
        self, n_rows: int, y: TableLike | None, groups: ArrayLike | None
    ) -> DrawOne:
        if groups is None:
            raise ValueError(
                "GroupBootstrap needs groups: pass groups= to fit. Inside a search "
                "or cross_val_score they reach the estimator only with "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        members = rows_by_group(encode_groups(groups, n_rows), n_rows)
        if len(members) < 2:
            raise ValueError(
                "All rows are in one single group, so none can be left out. Give at "
                "least 2 groups, or use BlockBootstrap for one series."
            )
        urn = self._make_urn(len(members))

        def draw(rng: np.random.RandomState) -> Resample:
            return with_undrawn(np.concatenate([members[g] for g in urn(rng)]), n_rows)

        return draw
