"""The demo's comparison with holdout stopping, over many splits of two series."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import stats
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.utils import Bunch

from . import BootstrapEarlyStoppingRegressor, FeedForwardRegressor
from ._utils.notices import hold_notices
from .datasets import load_fmri, load_sunspots, make_lagged

N_ITER = 45

# A single holdout is noisy, so each split averages the errors of several.
_HOLDOUTS_PER_SPLIT = 8
_N_SUNSPOT_BLOCKS = 10
_N_FMRI_STRETCHES = 12
_N_FMRI_TRAINING_ROWS = 150


def make_model(**settings: Any) -> BootstrapEarlyStoppingRegressor:
    """Return the ensemble of the demo's small network."""
    network = FeedForwardRegressor(n_hidden=8, alpha=0.001)
    return BootstrapEarlyStoppingRegressor(network, max_iter=N_ITER, **settings)


def holdout(seed: int) -> dict[str, Any]:
    """Return the settings for one network, stopped on a fifth of the rows."""
    return {"resampling": ShuffleSplit(1, test_size=0.2), "random_state": seed}


def compare_over_splits() -> Iterator[str]:
    """Yield the lines of the comparison, as they are computed."""
    table = make_lagged(load_sunspots().series, 12)
    yield f"Sunspots, testing on each of {_N_SUNSPOT_BLOCKS} blocks of years in turn."
    yield "These splits share training rows, so the interval is widened for that."
    errors = _paired_errors(table, KFold(_N_SUNSPOT_BLOCKS).split(table.X))
    yield from describe(errors, overlap=1 / (_N_SUNSPOT_BLOCKS - 1))

    fmri = load_fmri()
    table = make_lagged(fmri.series, 10, exog=fmri.stimulus)
    yield f"\nAn fMRI series, cut into {_N_FMRI_STRETCHES} stretches that share no row."
    yield f"In each, {_N_FMRI_TRAINING_ROWS} rows train and the later ones test."
    stretches = np.array_split(np.arange(len(table.y)), _N_FMRI_STRETCHES)
    splits = (np.split(rows, [_N_FMRI_TRAINING_ROWS]) for rows in stretches)
    yield from describe(_paired_errors(table, splits), overlap=0.0)


def _paired_errors(table: Bunch, splits: Iterable) -> np.ndarray:
    """Return a row a split: the ensemble's test error, and holdout stopping's."""

    def error(train: np.ndarray, test: np.ndarray, **settings: Any) -> float:
        model = make_model(**settings).fit(table.X[train], table.y[train])
        return float(np.mean((model.predict(table.X[test]) - table.y[test]) ** 2))

    errors = []
    for k, (train, test) in enumerate(splits):
        seeds = range(k * _HOLDOUTS_PER_SPLIT, (k + 1) * _HOLDOUTS_PER_SPLIT)
        # That a few rows can decide a small holdout's stop is what this measures,
        # and the highest peaks of the sunspots are unlike any other years.
        with hold_notices():
            holdouts = [error(train, test, **holdout(seed)) for seed in seeds]
            errors.append([error(train, test, random_state=k), np.mean(holdouts)])
    return np.array(errors) / table.y.var()


def describe(errors: np.ndarray, overlap: float) -> Iterator[str]:
    """Yield the mean errors, their difference with a 95% interval, and a verdict.

    Splits that share rows are not independent. Nadeau & Bengio (2003) allow for that,
    approximately, by adding `overlap`, the test rows over the training rows, to 1 / n.
    """
    ensemble, held_out = errors.T
    gains, n = held_out - ensemble, len(errors)
    standard_error = gains.std(ddof=1) * np.sqrt(1 / n + overlap)
    low, high = gains.mean() + stats.t.ppf([0.025, 0.975], n - 1) * standard_error
    verdict = "these splits cannot tell the two apart"
    if low > 0 or high < 0:
        verdict = f"{'the ensemble' if low > 0 else 'holdout stopping'} is better"
    yield (
        f"  Mean test error: {ensemble.mean():.3f} for the ensemble, "
        f"{held_out.mean():.3f} for holdout stopping."
    )
    yield (
        f"  The ensemble gains {gains.mean():.3f} "
        f"(95% interval: {low:.3f} to {high:.3f})."
    )
    yield f"  It wins {np.sum(gains > 0)} of {n} splits. By the interval, {verdict}."
