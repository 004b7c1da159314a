"""Predictions for new rows: their intervals, lost columns and unfamiliar rows."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import (
    MODELS,
    Case,
    Command,
    encoded,
    format_table,
    geometric_mean,
    integer,
    mse,
    option,
    report,
)
from mapie.regression import (
    ConformalizedQuantileRegressor,
    JackknifeAfterBootstrapRegressor,
)
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import QuantileRegressor
from tables import (
    FRAMES_FOLDER,
    SET_ASIDE,
    TASKS,
    cases,
    load_frames,
    selection,
    training_size,
)
from tqdm import tqdm

from skbootstop import (
    BootstrapBlendRegressor,
    BootstrapEarlyStoppingRegressor,
    FeedForwardRegressor,
)
from skbootstop.inspection import check_rows, oob_permutation_importance

command = Command(__doc__)


# Intervals ----------------------------------------------------------------------------

LEVEL = 0.9
POOR_COVERAGE = 0.8
ADAPTIVE, CONSTANT = '``"adaptive"``', '``"constant"``'
QUARTERS = ["first", "second", "third", "fourth"]


def judge_interval(interval: np.ndarray, y: np.ndarray, predicted: np.ndarray) -> dict:
    """Return the interval score, and the coverage in all and by the prediction."""
    low, high = np.sort(interval, axis=1).T
    missed_by = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    quarters = np.array_split(missed_by[predicted.argsort()] == 0, 4)
    return {
        "score": np.mean(high - low + 2 / (1 - LEVEL) * missed_by),
        "coverage": np.mean(missed_by == 0),
        **dict(zip(QUARTERS, map(np.mean, quarters), strict=True)),
    }


def mapies_intervals(case: Case, n_iter: int) -> dict[str, np.ndarray]:
    """Return MAPIE's intervals. Its quantile models leave a quarter to calibrate."""
    encoder = encoded("passthrough").fit(case.X)
    X, X_test = encoder.transform(case.X), encoder.transform(case.X_test)
    # Unseeded, so that its members start from different weights, as ours do.
    np.random.seed(case.seed)  # noqa: NPY002
    jackknife = JackknifeAfterBootstrapRegressor(
        FeedForwardRegressor(max_iter=n_iter),
        confidence_level=LEVEL,
        resampling=15,
        random_state=case.seed,
    ).fit_conformalize(X, case.y)
    found = {"MAPIE, jackknife on our network": jackknife.predict_interval(X_test)}
    bases = {
        "boosted": GradientBoostingRegressor(
            loss="quantile", min_samples_leaf=9, random_state=case.seed
        ),
        "linear": QuantileRegressor(alpha=0.01),
    }
    cut = 3 * len(X) // 4
    for name, base in bases.items():
        model = ConformalizedQuantileRegressor(base, confidence_level=LEVEL)
        model.fit(X[:cut], case.y[:cut]).conformalize(X[cut:], case.y[cut:])
        found[f"MAPIE, {name} quantiles"] = model.predict_interval(
            X_test, symmetric_correction=True
        )
    return {name: bounds[..., 0] for name, (_, bounds) in found.items()}


def judge_methods(case: Case) -> list[dict]:
    """Judge every method on one split."""
    model = BootstrapEarlyStoppingRegressor(random_state=case.seed).fit(case.X, case.y)
    predicted, adaptive = model.predict(case.X_test, confidence_level=LEVEL)
    constant = model.set_params(interval="constant").predict_interval(
        case.X_test, LEVEL
    )
    intervals = {ADAPTIVE: adaptive, CONSTANT: constant}
    intervals |= mapies_intervals(case, model.best_iter_)
    return [
        {
            "method": name,
            "table": case.table,
            **judge_interval(bounds, case.y_test, predicted),
        }
        for name, bounds in intervals.items()
    ]


def summarize_methods(results: pd.DataFrame) -> str:
    """Average each table's splits, and give a line to each method."""
    means, rows = results.groupby(["method", "table"]).mean(), []
    for method in results["method"].unique():
        own = means.loc[method]
        ratios = own["score"] / means.loc[CONSTANT]["score"]
        n_poor = (own[QUARTERS].min(axis=1) < POOR_COVERAGE).sum()
        summary = own["coverage"].mean(), geometric_mean(ratios), ratios.max()
        rows.append([method, *summary, f"{n_poor} of {len(own)}"])
    header = ["Method", "Coverage", "Mean score", "Worst score", "Uneven tables"]
    return format_table(header, rows)


def cover_long_tables(n_splits: int) -> str:
    """Measure the blend at 1,000 rows, where it takes fewer resamples."""
    shares = []
    for case in tqdm(list(cases("regression", 1000, "all", n_splits=n_splits))):
        blend = BootstrapBlendRegressor(random_state=case.seed).fit(case.X, case.y)
        predicted, interval = blend.predict(case.X_test, confidence_level=LEVEL)
        shares.append(
            (case.table, judge_interval(interval, case.y_test, predicted)["coverage"])
        )
    by_table = pd.DataFrame(shares).groupby(0)[1].mean()
    return (
        f"At 1,000 rows of {len(by_table)} frames the blend covers "
        f"{by_table.mean():.3f}, from {by_table.min():.3f} to {by_table.max():.3f}."
    )


@command.experiment("intervals", FRAMES_FOLDER, integer("--splits", 4))
def run_intervals(data: Path | None, splits: int) -> None:
    """Coverage and sharpness of 90% intervals on real tables, against MAPIE's."""
    every = list(cases("regression", 200, "all", data, splits))
    results = pd.DataFrame([row for case in tqdm(every) for row in judge_methods(case)])
    set_aside = results[results["table"].isin(SET_ASIDE)]
    long = cover_long_tables(splits)
    report(
        "predictions_intervals",
        summarize_methods(results),
        "Set aside:",
        summarize_methods(set_aside),
        long,
    )


# Lost columns and unfamiliar rows -----------------------------------------------------

TEST_ROWS, WRONG_COLUMNS, MANY_VALUES = 300, 4, 10
NAMES = {"wrapper": "network", "blend": "blend"}  # in the options, and in `MODELS`


def known_class_loss(model: Any, X: pd.DataFrame, y: np.ndarray) -> float:
    """Return the mean squared error, or the log loss on the known classes."""
    if y.dtype.kind == "f":
        return mse(model.predict(X), y)
    chances = model.predict_proba(X)[model.classes_ == y[:, None]]
    return float(-np.log(np.maximum(chances, 1e-15)).mean())


def lose_columns(model: Any, train: tuple, test: tuple) -> list[dict[str, Any]]:
    """Lose the most important column, and the most important column of labels."""
    (X, y), (X_test, y_test) = train, test
    falls = oob_permutation_importance(
        model, X, y, scoring="loss", n_repeats=2, random_state=0
    ).importances_mean
    ranked = X.columns[np.argsort(-falls)]
    labels = [name for name in ranked if X[name].dtype.kind not in "biuf"]
    results = []
    for case, name in zip(("any", "labels"), [ranked[0], *labels[:1]], strict=False):
        lost = X_test.assign(**{name: np.nan})
        refit = clone(model).fit(X.drop(columns=name), y)
        ratio = known_class_loss(model, lost, y_test) / known_class_loss(
            refit, lost.drop(columns=name), y_test
        )
        coverage = np.nan
        if y.dtype.kind == "f":
            low, high = model.predict_interval(lost).T
            coverage = np.mean((low <= y_test) & (y_test <= high))
        results.append({"case": case, "ratio": ratio, "coverage": coverage})
    return results


def judge_rows(model: Any, X: pd.DataFrame, X_test: pd.DataFrame, seed: int) -> dict:
    """Check real test rows, and the same rows with one column in a wrong unit."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(X_test)
    numbers = X.select_dtypes("number")
    positive = numbers.columns[(numbers.min() > 0) & (numbers.nunique() > MANY_VALUES)]
    blamed = []
    for name in np.random.default_rng(seed).permutation(positive)[:WRONG_COLUMNS]:
        known = X_test.dropna(subset=name)
        found = check_rows(model, known.assign(**{name: 10.0 * known[name]}))
        blamed.append(np.mean(found.unfamiliar & (found.column == name)))
    return {
        "flagged": check_rows(model, X_test).unfamiliar.mean(),
        "warns": bool(caught),
        "blamed": np.mean(blamed) if blamed else np.nan,
    }


def summarize_new_rows(lost: pd.DataFrame, judged: pd.DataFrame) -> None:
    """Average over the splits, and then over the tables."""
    keys = ["task", "model", "case"]
    by_table = lost.groupby([*keys, "table"]).mean()
    rows = [
        [
            *key,
            len(each),
            each.ratio.median(),
            each.ratio.max(),
            each.coverage.mean(),
            int((each.coverage < 0.8).sum()),
        ]
        for key, each in by_table.groupby(keys)
    ]
    header = ["Task", "Model", "Lost", "Tables", "Median", "Worst", "Coverage", "< 0.8"]
    checks = judged.groupby(["task", "table"])[["flagged", "warns", "blamed"]].mean()
    totals = [
        [task, each.flagged.mean(), each.flagged.max(), *each.mean()[1:]]
        for task, each in checks.groupby("task")
    ]
    names = ["Task", "Flagged", "Worst table", "Calls that warn", "Wrong unit found"]
    report(
        "predictions_new_rows",
        by_table.round(3).to_string(),
        checks.round(3).to_string(),
        format_table(header, rows),
        format_table(names, totals),
    )


@command.experiment(
    "new-rows",
    FRAMES_FOLDER,
    selection("--tables", "set-aside"),
    option("--models", choices=NAMES, nargs="+", default=list(NAMES)),
    integer("--splits", 3),
)
def run_new_rows(
    data: Path | None, tables: str, models: list[str], splits: int
) -> None:
    """What a lost column costs, and how well unfamiliar rows are found.

    The most important column is taken from every test row, and the model is set against
    one that was fitted without it. Then one positive column at a time is multiplied by
    ten.
    """
    lost, judged = [], []
    for task in TASKS:
        frames = load_frames(task, tables, data)
        for table, (X, y) in tqdm(frames.items(), task):
            n_train = training_size(len(y))
            for seed in range(splits):
                order = np.random.default_rng(seed).permutation(len(y))
                parts = order[:n_train], order[n_train:][:TEST_ROWS]
                train, test = ((X.iloc[rows], y[rows]) for rows in parts)
                for name in models:
                    model = MODELS[NAMES[name]][task](random_state=seed)
                    key = {"task": task, "model": name, "table": table}
                    found = lose_columns(model.fit(*train), train, test)
                    lost += [key | each for each in found]
                judged.append(key | judge_rows(model, train[0], test[0], seed))
    summarize_new_rows(pd.DataFrame(lost), pd.DataFrame(judged))


if __name__ == "__main__":
    command.run()
