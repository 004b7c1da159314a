"""A raw table with an outcome of each kind, for the scorecards' tests."""

import numpy as np
import pandas as pd

from skbootstop import (
    BootstrapEarlyStoppingClassifier,
    BootstrapEarlyStoppingRegressor,
    BootstrapEarlyStoppingSurvival,
)

TASKS = ["number", "classes", "survival"]
ODD = "</script><b>&'\""


def clinic(task, n_rows=250, seed=0):
    """Return an unfitted model, X and y. Four rows have a label of their own."""
    rng = np.random.default_rng(seed)
    days = rng.integers(1000, size=n_rows)
    X = pd.DataFrame(
        {
            "age": rng.normal(60, 10, n_rows),
            ODD: rng.choice(["north", ODD], n_rows).astype(object),
            "dose": rng.uniform(0, 4, n_rows),
            "day": pd.Timestamp("2020") + pd.to_timedelta(days, "D"),
            "idle": rng.normal(size=n_rows),
        }
    )
    signal = (
        (X["age"] - 60) / 10
        + 2 * (X[ODD] == ODD)
        + 2.5 * abs(X["dose"] - 2)
        + days / 300
        - 5
    )
    X.loc[:3, ODD], X.loc[::9, "age"] = "secret", np.nan
    if task == "number":
        kind, y = BootstrapEarlyStoppingRegressor, signal + rng.normal(size=n_rows) / 2
    elif task == "classes":
        kind = BootstrapEarlyStoppingClassifier
        y = np.where(signal > rng.logistic(size=n_rows), "yes", "no")
    else:
        kind, time = (
            BootstrapEarlyStoppingSurvival,
            rng.exponential(np.exp(-signal / 2)),
        )
        y = pd.DataFrame({"time": time.clip(max=3), "event": time < 3})
    return kind(random_state=0), X, y
