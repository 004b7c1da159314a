"""Gamma over the members' true error, when rows share a subject or a time."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import format_table, prepare, report
from scipy.signal import lfilter
from tqdm import tqdm

from skbootstop import BootstrapEarlyStoppingRegressor
from skbootstop.datasets import make_lagged
from skbootstop.resampling import BlockBootstrap, Bootstrap, GroupBootstrap

Problem = Callable[[np.random.RandomState], dict[str, Any]]


def signal(X: np.ndarray) -> np.ndarray:
    """Return a curved function of the first three columns."""
    return X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 2]


def arguments(X: Any, y: Any, is_training: np.ndarray, groups: Any = None) -> dict:
    """Split a table into the arguments of a fit with a test curve."""
    return {
        "X": X[is_training],
        "y": y[is_training],
        "groups": None if groups is None else groups[is_training],
        "X_test": X[~is_training],
        "y_test": y[~is_training],
    }


def subjects(rng: np.random.RandomState) -> dict[str, Any]:
    """Draw 30 subjects of 8 near-identical rows, and 500 more to test on."""
    groups = np.arange(530 * 8) // 8
    X = rng.randn(530, 5)[groups] + 0.05 * rng.randn(len(groups), 5)
    y = signal(X) + 0.7 * rng.randn(530)[groups] + 0.1 * rng.randn(len(groups))
    return arguments(X, y, groups < 30, groups)


def series(rng: np.random.RandomState) -> dict[str, Any]:
    """Draw 500 steps whose inputs and noise are AR(0.9), and 10,000 more."""
    steps = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.randn(10_600, 6), axis=0)[
        100:
    ]
    X = steps[:, :5]
    return arguments(X, signal(X) + 0.7 * steps[:, 5], np.arange(len(X)) < 500)


def fmri_runs(path: Path) -> Problem:
    """Train on half of the runs and test on the others."""
    table = np.genfromtxt(path, delimiter=",", names=True)
    lagged = make_lagged(
        table["target"], 4, exog=table["stimulus"], groups=table["run"]
    )
    runs = np.unique(lagged.groups)

    def draw(rng: np.random.RandomState) -> dict[str, Any]:
        chosen = rng.choice(runs, len(runs) // 2, replace=False)
        is_training = np.isin(lagged.groups, chosen)
        return arguments(lagged.X, lagged.y, is_training, lagged.groups)

    return draw


def measure(problem: Problem, plan: Any, n_seeds: int) -> list[Any]:
    """Return the median ratio with its quartiles, the stop and the true error."""
    rows = []
    for seed in tqdm(range(n_seeds), leave=False):
        model = BootstrapEarlyStoppingRegressor(resampling=plan, random_state=seed)
        model.fit(**problem(np.random.RandomState(seed)))
        true = model.test_curve_[model.best_iter_ - 1]
        rows.append([model.best_gamma_ / true, model.best_iter_, true])
    ratio, stop, true = np.median(rows, axis=0)
    low, high = np.percentile(rows, [25, 75], axis=0)[:, 0]
    return [ratio, f"{low:.2f} to {high:.2f}", round(stop), true]


def main() -> None:
    """Compare the right plan with plain resampling."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--runs", type=Path, help="a CSV file with columns run, stimulus and target"
    )
    parser.add_argument("--seeds", type=int, default=40)
    args = parser.parse_args()
    prepare()
    cases = [("Subjects", subjects, GroupBootstrap), ("Series", series, BlockBootstrap)]
    if args.runs:
        cases.append(("fMRI runs", fmri_runs(args.runs), GroupBootstrap))
    rows = [
        [name, plan.__name__, *measure(problem, plan(), args.seeds)]
        for name, problem, right in cases
        for plan in (right, Bootstrap)
    ]
    header = ["Rows", "Plan", "Gamma / true", "Quartiles", "Stop", "True error"]
    report("dependent_rows", format_table(header, rows))


if __name__ == "__main__":
    main()
