"""Coverage and width of 90% intervals, against MAPIE's jackknife+-after-bootstrap."""

import numpy as np
from common import each_split, format_table, load_tables, make_parser, prepare, report
from mapie.regression import JackknifeAfterBootstrapRegressor

from skbootstop import BootstrapEarlyStoppingRegressor, FeedForwardRegressor


def judge(interval: np.ndarray, y: np.ndarray) -> list[float]:
    """Return the coverage and the mean width."""
    low, high = interval.T
    return [np.mean((low <= y) & (y <= high)), np.mean(high - low)]


def main() -> None:
    """Give MAPIE the same network, stopped where the wrapper stopped."""
    args = make_parser(__doc__).parse_args()
    prepare()
    tables, results = load_tables(args.data), []
    for split in each_split(tables, args.splits):
        ours = BootstrapEarlyStoppingRegressor(random_state=split.seed)
        ours.fit(split.X, split.y)
        # Unseeded, so that its members start from different weights, as ours do.
        np.random.seed(split.seed)  # noqa: NPY002
        theirs = JackknifeAfterBootstrapRegressor(
            FeedForwardRegressor(max_iter=ours.best_iter_),
            confidence_level=0.9,
            resampling=len(ours.estimators_),
            random_state=split.seed,
        ).fit_conformalize(split.X, split.y)
        results.append(
            judge(ours.predict_interval(split.X_test, 0.9), split.y_test)
            + judge(theirs.predict_interval(split.X_test)[1][..., 0], split.y_test)
        )
    covered, width, their_covered, their_width = (
        np.reshape(results, (len(tables), args.splits, 4)).mean(axis=1).T
    )
    columns = covered, their_covered, width / their_width
    rows = [*zip(tables, *columns, strict=True), ["Mean", *np.mean(columns, axis=1)]]
    header = ["Table", "Coverage", "MAPIE's", "Width over MAPIE's"]
    report("intervals", format_table(header, rows))


if __name__ == "__main__":
    main()
