"""How optimistic the reported errors are, and how often the stop's range is right."""

from typing import Any

import numpy as np
from common import (
    Split,
    each_split,
    format_table,
    geometric_mean,
    load_tables,
    make_parser,
    mse,
    prepare,
    report,
)
from dependent_rows import series, signal, subjects
from search import GRID
from tqdm import tqdm

from skbootstop import BootstrapEarlyStoppingRegressor, BootstrapSearchCV
from skbootstop.resampling import BlockBootstrap

N_SIMULATIONS = 200


def optimism(split: Split) -> list[float]:
    """Return each reported error over the test error that it stands for."""
    wrapper = BootstrapEarlyStoppingRegressor(random_state=split.seed)
    test = {"X_test": split.X_test, "y_test": split.y_test}
    search = BootstrapSearchCV(wrapper, GRID).fit(split.X, split.y, **test)
    ratios = []
    for model in (wrapper.fit(split.X, split.y, **test), search.best_estimator_):
        rows = model.oob_counts_ > 0
        out_of_bag = mse(model.oob_prediction_[rows], split.y[rows])
        ensemble = mse(model.predict(split.X_test), split.y_test)
        member = model.test_curve_[model.best_iter_ - 1]
        gamma = model.best_gamma_
        ratios += [gamma / member, gamma / ensemble, out_of_bag / ensemble]
    return ratios


def pure_noise(seed: int, n_rows: int) -> Split:
    """Draw 10 inputs and an unrelated target, with 2,000 rows to test on."""
    train, test = np.split(
        np.random.RandomState(seed).randn(n_rows + 2000, 11), [n_rows]
    )
    return Split("noise", seed, train[:, 1:], train[:, 0], test[:, 1:], test[:, 0])


def independent(rng: np.random.RandomState) -> dict[str, Any]:
    """Draw 100 independent rows, and 4,000 to test on."""
    X = rng.randn(4100, 5)
    y = signal(X) + 0.7 * rng.randn(4100)
    return {"X": X[:100], "y": y[:100], "X_test": X[100:], "y_test": y[100:]}


def coverage(problem: Any, **settings: Any) -> list[float]:
    """Simulate the range's hit rate and width, and the standard error's size."""
    rows = []
    for seed in tqdm(range(N_SIMULATIONS), leave=False):
        model = BootstrapEarlyStoppingRegressor(random_state=seed, **settings)
        model.fit(**problem(np.random.RandomState(seed)))
        first, last = model.best_iter_range_
        best, truth = model.best_iter_ - 1, model.test_curve_
        error, claimed = model.best_gamma_ - truth[best], model.gamma_se_[best]
        rows.append(
            [
                first <= truth.argmin() + 1 <= last,
                (last - first + 1) / model.n_iter_,
                abs(error) <= 2 * claimed,
            ]
        )
    return np.mean(rows, axis=0).tolist()


def main() -> None:
    """Measure on pure noise, on real tables and on simulations."""
    args = make_parser(__doc__).parse_args()
    prepare()
    cases = {
        "Noise, 50 rows": (pure_noise(seed, 50) for seed in tqdm(range(100))),
        "Noise, 200 rows": (pure_noise(seed, 200) for seed in tqdm(range(100))),
        "Real tables": each_split(load_tables(args.data), args.splits),
    }
    ratios = [geometric_mean(list(map(optimism, s)), axis=0) for s in cases.values()]
    labels = [
        f"{source}: {name}"
        for source, gamma in (
            ("Fit", "``best_gamma_``"),
            ("Search", "``-best_score_``"),
        )
        for name in (
            f"{gamma} / member",
            f"{gamma} / ensemble",
            "out-of-bag / ensemble",
        )
    ]
    simulations = [
        ["Independent", *coverage(independent)],
        ["With a scorer", *coverage(independent, scoring="neg_mean_absolute_error")],
        ["Subjects", *coverage(subjects)],
        ["Series", *coverage(series, resampling=BlockBootstrap())],
    ]
    header = ["Rows", "Range holds the best", "Its share of the run", "Within 2 SE"]
    report(
        "honesty",
        format_table(
            ["Reported / test", *cases], list(zip(labels, *ratios, strict=True))
        ),
        format_table(header, simulations),
    )


if __name__ == "__main__":
    main()
