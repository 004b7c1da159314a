"""Coverage and sharpness of 90% intervals on real tables, against MAPIE's."""

import numpy as np
import pandas as pd
from cases import Case, cases
from common import format_table, geometric_mean, make_parser, prepare, report
from frames import SET_ASIDE
from mapie.regression import (
    ConformalizedQuantileRegressor,
    JackknifeAfterBootstrapRegressor,
)
from peers import encoded
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import QuantileRegressor
from tqdm import tqdm

from skbootstop import (
    BootstrapBlendRegressor,
    BootstrapEarlyStoppingRegressor,
    FeedForwardRegressor,
)

LEVEL = 0.9
POOR_COVERAGE = 0.8
ADAPTIVE, CONSTANT = '``"adaptive"``', '``"constant"``'
QUARTERS = ["first", "second", "third", "fourth"]


def judge(interval: np.ndarray, y: np.ndarray, predicted: np.ndarray) -> dict:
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


def measure(case: Case) -> list[dict]:
    """Judge every method on one split."""
    model = BootstrapEarlyStoppingRegressor(random_state=case.seed).fit(case.X, case.y)
    predicted, adaptive = model.predict(case.X_test, confidence_level=LEVEL)
    constant = model.set_params(interval="constant").predict_interval(
        case.X_test, LEVEL
    )
    intervals = {ADAPTIVE: adaptive, CONSTANT: constant}
    intervals |= mapies_intervals(case, model.best_iter_)
    return [
        {"method": name, "table": case.table, **judge(bounds, case.y_test, predicted)}
        for name, bounds in intervals.items()
    ]


def summarize(results: pd.DataFrame) -> str:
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
        shares.append((case.table, judge(interval, case.y_test, predicted)["coverage"]))
    by_table = pd.DataFrame(shares).groupby(0)[1].mean()
    return (
        f"At 1,000 rows of {len(by_table)} frames the blend covers "
        f"{by_table.mean():.3f}, from {by_table.min():.3f} to {by_table.max():.3f}."
    )


def main() -> None:
    """Report on all tables, and on those that played no part in any choice."""
    args = make_parser(__doc__, n_splits=4).parse_args()
    prepare()
    splits = list(cases("regression", 200, "all", args.data, args.splits))
    results = pd.DataFrame([row for case in tqdm(splits) for row in measure(case)])
    set_aside = results[results["table"].isin(SET_ASIDE)]
    long = cover_long_tables(args.splits)
    report("intervals", summarize(results), "Set aside:", summarize(set_aside), long)


if __name__ == "__main__":
    main()
