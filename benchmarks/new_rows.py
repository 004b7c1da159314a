"""What a lost column costs, and how well unfamiliar rows are found.

The most important column is taken from every test row, and the model is set against one
that was fitted without it. Then one positive column at a time is multiplied by ten.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import MAX_TRAINING_ROWS, format_table, prepare, report
from frames import SELECTIONS, load_frames
from sklearn.base import clone
from tqdm import tqdm

import skbootstop
from skbootstop.inspection import check_rows, oob_permutation_importance

TEST_ROWS, WRONG_COLUMNS, MANY_VALUES = 300, 4, 10
MODELS = {
    "wrapper": "BootstrapEarlyStopping",
    "blend": "BootstrapBlend",
}


def loss(model: Any, X: pd.DataFrame, y: np.ndarray) -> float:
    """Return the mean squared error, or the log loss on the known classes."""
    if y.dtype.kind == "f":
        return float(np.mean((model.predict(X) - y) ** 2))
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
        ratio = loss(model, lost, y_test) / loss(refit, lost.drop(columns=name), y_test)
        coverage = np.nan
        if y.dtype.kind == "f":
            low, high = model.predict_interval(lost).T
            coverage = np.mean((low <= y_test) & (y_test <= high))
        results.append({"case": case, "ratio": ratio, "coverage": coverage})
    return results


def judge(model: Any, X: pd.DataFrame, X_test: pd.DataFrame, seed: int) -> dict:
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


def main() -> None:
    """Run every table, and report both sets of figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="more tables, in a folder a task")
    parser.add_argument("--tables", choices=SELECTIONS, default="set-aside")
    parser.add_argument("--models", choices=MODELS, nargs="+", default=list(MODELS))
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    prepare()
    lost, judged = [], []
    for task, kind in (("regression", "Regressor"), ("classification", "Classifier")):
        tables = load_frames(task, options.tables, options.data)
        for table, (X, y) in tqdm(tables.items(), task):
            n_train = min(MAX_TRAINING_ROWS, len(y) * 3 // 4)
            for seed in range(options.splits):
                order = np.random.default_rng(seed).permutation(len(y))
                parts = order[:n_train], order[n_train:][:TEST_ROWS]
                train, test = ((X.iloc[rows], y[rows]) for rows in parts)
                for name in options.models:
                    model = getattr(skbootstop, MODELS[name] + kind)(random_state=seed)
                    key = {"task": task, "model": name, "table": table}
                    found = lose_columns(model.fit(*train), train, test)
                    lost += [key | each for each in found]
                judged.append(key | judge(model, train[0], test[0], seed))
    summarize(pd.DataFrame(lost), pd.DataFrame(judged))


def summarize(lost: pd.DataFrame, judged: pd.DataFrame) -> None:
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
        "new_rows",
        by_table.round(3).to_string(),
        checks.round(3).to_string(),
        format_table(header, rows),
        format_table(names, totals),
    )


if __name__ == "__main__":
    main()
