"""Resampling plans: which rows each member trains on, and is tested on."""

import math
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter1d
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import type_of_target

from .._utils.rows import count_rows, encode_groups, rows_by_group
from .._utils.typing import Seed, TableLike, borrows_docs
from .._utils.validation import check_integer

__all__ = ["BlockBootstrap", "Bootstrap", "GroupBootstrap", "StratifiedBootstrap"]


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


@borrows_docs(Bootstrap)
class StratifiedBootstrap(BasePlan):
    """Bootstrap each class on its own, so that every resample has every class.

    A class of one row is always in the bag.

    Parameters
    ----------
    %(n_splits random_state)s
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


@borrows_docs(Bootstrap)
class GroupBootstrap(BasePlan):
    """Draw whole groups, such as subjects, and test on the groups not drawn.

    It raises without `groups`, so naming it guards against groups that get lost
    on their way through a search.

    Parameters
    ----------
    %(n_splits random_state)s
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


@borrows_docs(Bootstrap)
class BlockBootstrap(BasePlan):
    """Draw blocks of consecutive rows, and test on rows well clear of them.

    Rows must be in time order. Blocks wrap around the end of the series, so the
    first and last rows are drawn as often as any. With `groups`, each group is
    a series of its own, and blocks and gaps stay within it.

    Parameters
    ----------
    %(n_splits)s
    block_length : int or "auto", default="auto"
        Rows in a block; "auto" is the square root of the number of rows. It
        should exceed the time over which the noise is correlated.
    gap : int or "auto", default="auto"
        At least this many unused rows lie between a resample's training rows and
        its test rows; "auto" is a quarter of the block length. A gap as long as a
        block leaves almost nothing to test on.
    %(random_state)s
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}
    _cure = "Shorten block_length or gap."

    def __init__(
        self,
        n_splits: int = DEFAULT_SPLITS,
        *,
        block_length: int | str = "auto",
        gap: int | str = "auto",
        random_state: Seed = None,
    ) -> None:
        super().__init__(n_splits, random_state=random_state)
        self.block_length = block_length
        self.gap = gap

    def _resolve_length(self, n_rows: int) -> int:
        if self.block_length == "auto":
            return round(math.sqrt(n_rows))
        return check_integer(
            self.block_length, "block_length", minimum=1, maximum=n_rows - 1
        )

    def _make_draw(
        self, n_rows: int, y: TableLike | None, groups: ArrayLike | None
    ) -> DrawOne:
        length = self._resolve_length(n_rows)
        gap = math.ceil(length / 4)
        if self.gap != "auto":
            gap = min(check_integer(self.gap, "gap", minimum=0), n_rows)
        runs = rows_by_group(encode_groups(groups, n_rows), n_rows)
        sizes = np.array([len(run) for run in runs])
        lengths = np.minimum(sizes, length)
        # A run shorter than a block gives fewer rows a draw, so draw it more often.
        chances = sizes / lengths / np.sum(sizes / lengths)

        def draw(rng: np.random.RandomState) -> Resample:
            picks = rng.choice(len(runs), math.ceil(n_rows / lengths.min()), p=chances)
            picks = picks[: np.searchsorted(np.cumsum(lengths[picks]), n_rows) + 1]
            blocks = [
                runs[g].take(start + np.arange(lengths[g]), mode="wrap")
                for g, start in zip(picks, rng.randint(sizes[picks]), strict=True)
            ]
            train = np.concatenate(blocks)[:n_rows]
            near = np.bincount(train, minlength=n_rows) > 0
            for run in runs:
                near[run] = maximum_filter1d(near[run], 2 * gap + 1, mode="constant")
            return Resample(train, np.flatnonzero(~near))

        return draw


class DateBlocks(BlockBootstrap):
    """Blocks of consecutive dates, which `groups` numbers from 0 in their order."""

    def _make_draw(
        self, n_rows: int, y: TableLike | None, groups: ArrayLike | None
    ) -> DrawOne:
        dates = np.asarray(groups)
        draw_dates = super()._make_draw(n_dates := dates.max() + 1, None, None)

        def draw(rng: np.random.RandomState) -> Resample:
            counts = (np.bincount(each, None, n_dates) for each in draw_dates(rng))
            return Resample(*(np.arange(n_rows).repeat(n[dates]) for n in counts))

        return draw


def label_periods(dates: np.ndarray) -> np.ndarray:
    """Cut dates, numbered from 0 in their order, into blocks."""
    return dates // round(math.sqrt(dates.max() + 1))


def label_blocks(
    plan: BlockBootstrap, n_rows: int, groups: np.ndarray | None
) -> np.ndarray:
    """Cut the series into blocks that count as independent units."""
    length = plan._resolve_length(n_rows)
    labels = np.empty(n_rows, dtype=np.intp)
    first = 0
    for run in rows_by_group(groups, n_rows):
        labels[run] = first + np.arange(len(run)) // length
        first = labels[run[-1]] + 1
    return labels
