"""What each rule for doubtful cells is worth, on real frames with a flaw added."""

import argparse
from collections.abc import Callable
from unittest import mock

import numpy as np
import pandas as pd
from cases import Case, cases, mean_by_table, test_loss
from common import default_model, format_table, geometric_mean, prepare, report
from frames import SELECTIONS, TASKS
from tqdm import tqdm

from skbootstop._tables import _fences, _kind, _numeric

Flaw = Callable[[np.ndarray, np.ndarray, np.ndarray, np.random.Generator], None]


def no_flaw(values, target, is_test, rng) -> None:
    """Leave the column as it is."""


def slips(values, target, is_test, rng) -> None:
    """Multiply one cell in a hundred by 1,000."""
    values[rng.random(len(values)) < 0.01] *= 1000


def codes(values, target, is_test, rng) -> None:
    """Put -9 in one cell in twenty, or -999 if the column has negative values."""
    values[rng.random(len(values)) < 0.05] = -9 if np.nanmin(values) >= 0 else -999


def nearly_empty(values, target, is_test, rng) -> None:
    """Keep three values in training, and all later ones."""
    values[3 : np.argmax(is_test)] = np.nan


def telling_gaps(values, target, is_test, rng) -> None:
    """Lose cells far more often where the target is high."""
    values[rng.random(len(values)) < np.where(target > target.mean(), 0.3, 0.03)] = (
        np.nan
    )


def lost_later(values, target, is_test, rng) -> None:
    """Lose three cells in training, and all later ones."""
    values[:3] = values[is_test] = np.nan


def open_fences(ordered: np.ndarray) -> _fences.Fences:
    """Call no cell wild."""
    return _fences.Fences.open(ordered.shape[1])


# Each rule, how to switch it off, and the flaw that it is for.
RULES = {
    "Fences": (mock.patch.object(_numeric, "fit_fences", open_fences), slips),
    "Usual codes": (mock.patch.object(_fences, "CODES", []), codes),
    "Muting": (mock.patch.object(_numeric, "_LEAST_KNOWN", 1), nearly_empty),
    "Flags": (mock.patch.object(_numeric, "LEAST_ROWS", 10**9), telling_gaps),
    "No flag for rare gaps": (mock.patch.object(_kind, "_ENOUGH_GAPS", 2), lost_later),
}


def with_flaw(case: Case, flaw: Flaw) -> Case | None:
    """Spoil the numeric column that goes most with the target."""
    X, y = (
        pd.concat([case.X, case.X_test], ignore_index=True),
        np.r_[case.y, case.y_test],
    )
    target = y if case.task == "regression" else 1.0 * (y == y[0])
    numbers = X.select_dtypes("number")
    numbers = numbers.loc[:, numbers.nunique() > 10]
    if numbers.empty:
        return None
    name = numbers.corrwith(pd.Series(target)).abs().idxmax()
    values, n = X[name].to_numpy(float, copy=True), len(case.y)
    flaw(values, target, np.arange(len(y)) >= n, np.random.default_rng(case.seed))
    X[name] = values
    return case._replace(X=X[:n], X_test=X[n:])


def main() -> None:
    """Fit the default network with and without each rule."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", choices=SELECTIONS, default="set-aside")
    parser.add_argument("--splits", type=int, default=2)
    arguments = parser.parse_args()
    prepare()
    every = [
        case
        for task in TASKS
        for case in cases(task, which=arguments.tables, n_splits=arguments.splits)
    ]
    rows = []
    for rule, (switched_off, flaw) in tqdm(RULES.items()):
        rows.append([rule])
        for each in (flaw, no_flaw):
            losses = []
            for case in filter(None, (with_flaw(case, each) for case in every)):
                model = default_model(case.seed, case.task != "regression")
                with switched_off:
                    without = test_loss(model, case)
                losses.append((case.table, {0: without, 1: test_loss(model, case)}))
            means = mean_by_table(losses)
            ratios = (means[0] / means[1]).to_numpy()
            rows[-1] += [
                geometric_mean(ratios),
                ratios.max() if each is flaw else ratios.min(),
            ]
    report(
        "cell_rules",
        f"Test loss without a rule, over that with it, on {len(ratios)} frames.",
        format_table(["Rule", "With its flaw", "Most", "As they are", "Least"], rows),
    )


if __name__ == "__main__":
    main()
