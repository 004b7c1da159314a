"""How optimistic the reported errors are, and how often their intervals hold."""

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
from dependent_rows import Problem, arguments, series, signal, subjects
from search import GRID
from sklearn.metrics import get_scorer
from tqdm import tqdm

from skbootstop import (
    BootstrapEarlyStoppingClassifier,
    BootstrapEarlyStoppingRegressor,
    BootstrapSearchCV,
)
from skbootstop.inspection import oob_evaluate
from skbootstop.resampling import BlockBootstrap

N_SIMULATIONS = 200
SCORES = {"R2": "r2", "AUC": "roc_auc", "Log loss": "neg_log_loss"}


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


def visits(rng: np.random.RandomState) -> dict[str, Any]:
    """Draw 30 subjects of 8 rows that are only partly alike, and 400 more."""
    groups = np.arange(430 * 8) // 8
    X = 0.7 * (rng.randn(430, 5)[groups] + rng.randn(len(groups), 5))
    y = signal(X) + 0.7 * rng.randn(430)[groups] + 0.4 * rng.randn(len(groups))
    return arguments(X, y, groups < 30, groups)


def quiet(rng: np.random.RandomState) -> dict[str, Any]:
    """Draw 200 rows with so little noise that rare, remote rows make the error."""
    X = rng.randn(4200, 5)
    return arguments(X, signal(X) + 0.1 * rng.randn(4200), np.arange(4200) < 200)


def rare(rng: np.random.RandomState) -> dict[str, Any]:
    """Draw 200 rows, of which about 7% have a positive target."""
    X = rng.randn(4200, 5)
    return arguments(X, signal(X) + rng.randn(4200) - 2.5, np.arange(4200) < 200)


def simulate(
    problem: Problem, seed: int, scores: list[str], stop: bool, **settings: Any
) -> dict:
    """Fit once, and tell which of the reported ranges hold their true value."""
    data, kind = problem(np.random.RandomState(seed)), BootstrapEarlyStoppingRegressor
    if "AUC" in scores:
        kind = BootstrapEarlyStoppingClassifier
        data |= {name: data[name] > 0 for name in ("y", "y_test")}
    test = {name: data.pop(name) for name in ("X_test", "y_test")}
    # Only the stop needs a test curve, which costs more than the fit.
    model = kind(random_state=seed, **settings).fit(**data, **(test if stop else {}))
    found = judge_stop(model) if stop else {}
    for name in scores:
        result = oob_evaluate(
            model, data["X"], data["y"], scoring=SCORES[name], random_state=seed
        )
        true = get_scorer(SCORES[name])(model, *test.values())
        found[name] = result.low <= true <= result.high
        found[f"{name} width"] = result.high - result.low
    return found


def judge_stop(model: BootstrapEarlyStoppingRegressor) -> dict:
    """Compare the stop's range and gamma's standard error with the test curve."""
    first, last = model.best_iter_range_
    best, truth = model.best_iter_ - 1, model.test_curve_
    return {
        "range": first <= truth.argmin() + 1 <= last,
        "share": (last - first + 1) / model.n_iter_,
        "gamma": abs(model.best_gamma_ - truth[best]) <= 2 * model.gamma_se_[best],
    }


def coverage(
    problem: Problem, scores: list[str], stop: bool = False, **settings: Any
) -> dict:
    """Average the simulations."""
    seeds = tqdm(range(N_SIMULATIONS), leave=False)
    runs = [simulate(problem, seed, scores, stop, **settings) for seed in seeds]
    return {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}


def coverage_tables() -> list[str]:
    """Return the table of the stop's uncertainty, and that of the scores'."""
    problems = {
        "100 independent rows": independent,
        "30 subjects, rows alike": subjects,
        "30 subjects, rows partly alike": visits,
    }
    numbers = {name: coverage(each, ["R2"], True) for name, each in problems.items()}
    blocks = BlockBootstrap()
    numbers["A series in 23 blocks"] = coverage(series, ["R2"], True, resampling=blocks)
    scored = coverage(independent, [], True, scoring="neg_mean_absolute_error")
    stops = [
        [name, found["range"], found["share"], found["gamma"]]
        for name, found in (numbers | {"100 rows, with a scorer": scored}).items()
    ]
    numbers["200 rows, almost no noise"] = coverage(quiet, ["R2"])
    problems["200 rows, a 7% class"] = rare
    classes = {
        name: coverage(each, ["AUC", "Log loss"]) for name, each in problems.items()
    }

    def cell(found: dict, score: str) -> str:
        if score not in found:
            return "n/a"
        return f"{found[score]:.3f} ({found[f'{score} width']:.2f})"

    scores = [
        [
            name,
            *(cell(numbers.get(name, {}) | classes.get(name, {}), s) for s in SCORES),
        ]
        for name in numbers | classes
    ]
    header = [
        "Data",
        "Range holds the best",
        "Its share of the run",
        "Within two errors",
    ]
    return [format_table(header, stops), format_table(["Data", *SCORES], scores)]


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
    report(
        "honesty",
        format_table(
            ["Reported / test", *cases], list(zip(labels, *ratios, strict=True))
        ),
        *coverage_tables(),
    )


if __name__ == "__main__":
    main()
