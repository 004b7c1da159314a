"""Fit the sunspot problem, and compare the stop with its alternatives."""

import argparse
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.utils import Bunch

from . import BootstrapEarlyStoppingRegressor, FeedForwardRegressor
from ._utils.notices import hold_notices
from .datasets import load_fmri, load_sunspots, make_lagged
from .plot import GammaCurveDisplay

_N_ITER = 45
_N_HOLDOUTS = 15
# A single holdout is noisy, so each split averages the errors of several.
_HOLDOUTS_PER_SPLIT = 8
_N_SUNSPOT_BLOCKS = 10
_N_FMRI_STRETCHES = 12
_N_FMRI_TRAINING_ROWS = 150


def _make_model(**settings: Any) -> BootstrapEarlyStoppingRegressor:
    """Return the ensemble of the demo's small network."""
    network = FeedForwardRegressor(n_hidden=8, alpha=0.001)
    return BootstrapEarlyStoppingRegressor(network, max_iter=_N_ITER, **settings)


def _holdout(seed: int) -> dict[str, Any]:
    """Return the settings for one network, stopped on a fifth of the rows."""
    return {"resampling": ShuffleSplit(1, test_size=0.2), "random_state": seed}


def _compare_on_sunspots() -> BootstrapEarlyStoppingRegressor:
    """Print the errors on the paper's split, and return the ensemble."""
    data = load_sunspots()
    # In these units a squared error is the paper's normalized error.
    y_train, y_test = (y / np.sqrt(data.variance) for y in (data.y_train, data.y_test))

    def fit(**settings: Any) -> BootstrapEarlyStoppingRegressor:
        model = _make_model(**settings)
        return model.fit(data.X_train, y_train, X_test=data.X_test, y_test=y_test)

    def test_error(model: BootstrapEarlyStoppingRegressor) -> float:
        return mean_squared_error(y_test, model.predict(data.X_test))

    model = fit(n_iter_no_change=None, random_state=0)
    holdouts = [test_error(fit(**_holdout(seed))) for seed in range(_N_HOLDOUTS)]
    stop, (first, last) = model.best_iter_, model.best_iter_range_
    curve = model.test_curve_
    errors = {
        "Estimated error of one network at the stop": model.best_gamma_,
        "Measured test error of one network at the stop": curve[stop - 1],
        "Measured test error of the ensemble": test_error(model),
        f"One network trained to the end ({_N_ITER} iterations)": curve[-1],
        f"One network with holdout stopping (mean of {_N_HOLDOUTS})": np.mean(holdouts),
    }
    print("Sunspots: trained on 1712-1920, tested on 1921-1955.")
    print(f"Stop at iteration {stop}; {first} to {last} cannot be told from it.")
    print("Squared errors, over the variance of the series:")
    for name, error in errors.items():
        print(f"  {name:<50}{error:.3f}")
    print(f"Holdout stopping ranged from {min(holdouts):.3f} to {max(holdouts):.3f}.")
    print(
        f"\nOne test on {len(y_test)} years says little, so here are repeated splits.\n"
    )
    return model


def _compare_over_splits() -> Iterator[str]:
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
        model = _make_model(**settings).fit(table.X[train], table.y[train])
        return mean_squared_error(table.y[test], model.predict(table.X[test]))

    errors = []
    for k, (train, test) in enumerate(splits):
        seeds = range(k * _HOLDOUTS_PER_SPLIT, (k + 1) * _HOLDOUTS_PER_SPLIT)
        # That a few rows can decide a small holdout's stop is what this measures,
        # and the highest peaks of the sunspots are unlike any other years.
        with hold_notices():
            holdouts = [error(train, test, **_holdout(seed)) for seed in seeds]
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


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m skbootstop", description=__doc__)
    parser.add_argument(
        "--picture",
        type=Path,
        default=Path("sunspots.png"),
        help="where to save the curves, if matplotlib is installed (%(default)s)",
    )
    picture = parser.parse_args().picture
    model = _compare_on_sunspots()
    for line in _compare_over_splits():
        print(line, flush=True)
    print()

    if not find_spec("matplotlib"):
        print("Install the 'plot' extra to get a picture of the curves.")
        return
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    ax = GammaCurveDisplay.from_estimator(model, ax=figure.subplots()).ax_
    ax.set(title="Sunspots", ylabel="Normalized squared error")
    try:
        figure.savefig(picture, dpi=110)
    except (OSError, ValueError) as error:
        parser.exit(1, f"Cannot save the picture: {error}. Name another --picture.\n")
    print(f"Saved the curves to {picture}.")


if __name__ == "__main__":
    _main()
