"""BootstrapSearchCV against a 5-fold GridSearchCV over the same wrapper."""

import numpy as np
from common import (
    each_split,
    format_table,
    geometric_mean,
    load_tables,
    make_parser,
    measure,
    prepare,
    report,
)
from sklearn.model_selection import GridSearchCV

from skbootstop import BootstrapEarlyStoppingRegressor, BootstrapSearchCV

GRID = {"estimator__alpha": [0.001, 0.01, 0.1, 1.0, 3.0, 10.0]}


def main() -> None:
    """Time and test both searches, and the wrapper left untuned."""
    args = make_parser(__doc__).parse_args()
    prepare()
    tables, results = load_tables(args.data), []
    for split in each_split(tables, args.splits):
        wrapper = BootstrapEarlyStoppingRegressor(random_state=split.seed)
        models = (
            BootstrapSearchCV(wrapper, GRID),
            GridSearchCV(wrapper, GRID, scoring="neg_mean_squared_error", cv=5),
            wrapper,
        )
        results.append([measure(model, split) for model in models])
    ours, grid, untuned = np.moveaxis(
        np.reshape(results, (len(tables), args.splits, 3, 2)).mean(axis=1), 1, 0
    )
    ratios = {
        "Test MSE over GridSearchCV's": ours[:, 0] / grid[:, 0],
        "Test MSE over the untuned default's": ours[:, 0] / untuned[:, 0],
        "Times faster than GridSearchCV": grid[:, 1] / ours[:, 1],
    }
    rows = [
        [name, f"{geometric_mean(r):.3f}", f"{np.median(r):.3f}"]
        for name, r in ratios.items()
    ]
    report("search", format_table(["Search", "Geometric mean", "Median"], rows))


if __name__ == "__main__":
    main()
