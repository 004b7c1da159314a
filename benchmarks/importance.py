"""How often the intervals of importance hold, and how its time grows with columns."""

import time
from typing import Any

import numpy as np
from common import format_table, prepare, report
from scipy.special import expit
from sklearn.metrics import get_scorer
from tqdm import tqdm

from skbootstop import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapEarlyStoppingRegressor,
)
from skbootstop.inspection import oob_permutation_importance

N_SIMULATIONS, N_ROWS, N_NEW = 40, 150, 1500
SETS = {"Strong column": [0], "Weak set": [1, 2], "Noise": [3]}
CASES = {
    "Blend, R2": (BootstrapBlendRegressor, "r2", 1),
    "Network, R2": (BootstrapEarlyStoppingRegressor, "r2", 1),
    "Network, 30 groups": (BootstrapEarlyStoppingRegressor, "r2", 5),
    "Blend, AUC": (BootstrapBlendClassifier, "roc_auc", 1),
    "Blend, log loss": (BootstrapBlendClassifier, "neg_log_loss", 1),
}


def draw(rng: np.random.RandomState, n_rows: int, size: int, scoring: str) -> Any:
    """Draw rows in groups that share half the variance of the inputs and the noise."""
    groups = np.arange(n_rows) // size
    values = (rng.randn(n_rows, 6) + rng.randn(n_rows, 6)[groups]) / np.sqrt(2)
    X, noise = values[:, :5], values[:, 5]
    signal = X[:, 0] + 0.4 * X[:, 1] + 0.5 * np.tanh(X[:, 2])
    y = signal + noise if scoring == "r2" else rng.rand(n_rows) < expit(1.5 * signal)
    return X, y, groups if size > 1 else None


def covers(kind: Any, scoring: str, size: int, seed: int) -> np.ndarray:
    """Tell whether each interval holds the fitted model's importance on new rows."""
    rng, scorer = np.random.RandomState(100 + seed), get_scorer(scoring)
    X, y, groups = draw(rng, N_ROWS, size, scoring)
    model = kind(random_state=seed).fit(X, y, groups=groups)
    found = oob_permutation_importance(
        model, X, y, scoring=scoring, columns=SETS, random_state=seed
    )
    X, y, _ = draw(rng, N_NEW, 1, scoring)
    truth = np.full(len(SETS), scorer(model, X, y))
    for j, columns in enumerate(SETS.values()):
        shuffled = X.copy()
        shuffled[:, columns] = np.roll(X[:, columns], 1, axis=0)
        truth[j] -= scorer(model, shuffled, y)
    return (found.low <= truth) & (truth <= found.high)


def seconds(kind: Any, n_columns: int) -> float:
    """Time the importance of every column alone, on 200 rows."""
    X = np.random.RandomState(0).randn(200, n_columns + 1)
    X, y = X[:, 1:], X[:, :4].sum(axis=1)
    y = y > 0 if kind is BootstrapBlendClassifier else y
    model, start = kind(random_state=0).fit(X, y), time.process_time()
    alone = {j: [j] for j in range(n_columns)}
    oob_permutation_importance(model, X, y, columns=alone, random_state=0)
    return time.process_time() - start


def main() -> None:
    """Print both tables."""
    prepare()
    coverage = [
        [name, *np.mean([covers(*case, s) for s in range(N_SIMULATIONS)], axis=0)]
        for name, case in tqdm(CASES.items())
    ]
    times = []
    for kind in dict.fromkeys(case[0] for case in CASES.values()):
        few, more, most = (seconds(kind, n) for n in (10, 100, 1000))
        times.append([kind.__name__, few, more, most, more / few, most / more])
    head = ["Seconds", "10 columns", "100", "1,000", "100 over 10", "1,000 over 100"]
    tables = format_table(["Coverage", *SETS], coverage), format_table(head, times)
    report("importance", *tables)


if __name__ == "__main__":
    main()
