"""What a report costs beside the blend's fit, on 200 rows and 20 columns."""

import time

import numpy as np
from common import format_table, prepare, report

from skbootstop import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapBlendSurvival,
)
from skbootstop.report import make_report

N_ROWS, N_COLUMNS, N_TABLES = 200, 20, 3


def measure(kind: type, seed: int) -> list[float]:
    """Return the fit's seconds, two reports' multiples of that, and the megabytes."""
    rng = np.random.RandomState(seed)
    X = rng.randn(2 * N_ROWS, N_COLUMNS)
    y = X[:, :6].sum(axis=1) + np.abs(2 * X[:, 6]) + rng.randn(2 * N_ROWS)
    if kind is BootstrapBlendClassifier:
        y = y > np.median(y)
    elif kind is BootstrapBlendSurvival:
        y = np.rec.fromarrays([rng.rand(2 * N_ROWS) < 0.7, np.exp(-y)])
    (X, X_test), (y, y_test) = np.split(X, 2), np.split(y, 2)
    clock = [time.process_time()]
    model = kind(random_state=seed).fit(X, y)
    clock.append(time.process_time())
    for cohort in ({}, {"X_test": X_test, "y_test": y_test}):
        page = make_report(model, X, y, **cohort).to_html()
        clock.append(time.process_time())
    fit, *reports = np.diff(clock)
    return [fit, *(reports / fit), len(page.encode()) / 1e6]


def main() -> None:
    """Print the medians for each task."""
    prepare()
    kinds = BootstrapBlendRegressor, BootstrapBlendClassifier, BootstrapBlendSurvival
    rows = [
        [kind.__name__, *np.median([measure(kind, s) for s in range(N_TABLES)], axis=0)]
        for kind in kinds
    ]
    head = ["", "Fit, seconds", "Report over fit", "With a cohort", "MB"]
    report("report_page", format_table(head, rows))


if __name__ == "__main__":
    main()
