"""The circular block bootstrap, for series."""

import math
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter1d

from .._utils.rows import encode_groups, rows_by_group
from .._utils.typing import Seed, TableLike
from .._utils.validation import check_integer
from ._plans import DEFAULT_SPLITS, BasePlan, DrawOne, Resample


class BlockBootstrap(BasePlan):
    """Draw blocks of consecutive rows, and test on rows well clear of them.

    Rows must be in time order. Blocks wrap around the end of the series, so the
    first and last rows are drawn as often as any. With `groups`, each group is
    a series of its own, and blocks and gaps stay within it.

    Parameters
    ----------
    n_splits : int, default=15
        The number of resamples.
    block_length : int or "auto", default="auto"
        Rows in a block; "auto" is the square root of the number of rows. It
        should exceed the time over which the noise is correlated.
    gap : int or "auto", default="auto"
        At least this many unused rows lie between a resample's training rows and
        its test rows; "auto" is a quarter of the block length. A gap as long as a
        block leaves almost nothing to test on.
    random_state : int, RandomState instance or None, default=None
        Seeds the draws.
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
