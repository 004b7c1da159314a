"""Compare the analyzer's stopping law with stops that really happen.

    python benchmarks/linear_calibration.py synthetic
    python benchmarks/linear_calibration.py real [--data DIR]

``DIR/regression`` holds CSV tables, with a header row and the target last, to add to
the frames.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from frames import SELECTIONS, load_frames
from peers import encoded
from scipy.stats import kstest
from sklearn.preprocessing import StandardScaler

from skbootstop.datasets import make_linear_problem
from skbootstop.linear import LinearEarlyStopAnalyzer

N_TRAIN, N_VALIDATION, MOST_UNUSED = 100, 20, 2000
# Enough unused rows that fresh validation sets seldom overlap.
LEAST_ROWS = 300
COLUMNS = "distance of ranks from uniform, no stop predicted, no stop seen"


def first_stops(analyzer, X_train, X_val, y_val):
    """Index into ``times_`` by which each validation set has stopped.

    The sets are stacked along the first axis, and centred if need be. Only the
    path's definition is used here, none of the analyzer's simulation. The path
    must start at zero and have no weight decay.
    """
    _, singular, modes = np.linalg.svd(X_train, full_matrices=False)
    used = singular > 1e-10 * singular[0]
    rates, modes = singular[used] ** 2, modes[used]
    times = analyzer.times_
    grid = np.union1d(times, np.geomspace(times[1] / 10, times[-1], 600))
    remaining = np.exp(-np.outer(grid, rates)) * (modes @ analyzer.coef_train_)
    path = analyzer.coef_train_ - remaining @ modes
    velocity = (remaining * rates) @ modes
    stops = []
    for X, y in zip(X_val, y_val, strict=True):
        falling = np.sum((velocity @ X.T) * (y - path @ X.T), axis=1) > 0
        stops.append(np.inf if falling.all() else grid[np.argmin(falling)])
    return np.searchsorted(times, stops)


def ranks(law, stops, rng):
    """Ranks of the stops, spread at random over ties: uniform if the law is right."""
    edges = np.concatenate([[0.0], law.cdf, [1.0]])
    return rng.uniform(edges[stops], edges[stops + 1])


def known_truth(rng):
    print("Truth given: largest CDF difference from 20,000 real validation sets")
    for n_features in (2, 5, 10):
        for n_val in (5, 20):
            gaps = []
            for correlation in (0.0, 0.5, 0.9):
                problem = make_linear_problem(
                    20 + 20_000 * n_val,
                    n_features,
                    correlation=correlation,
                    random_state=int(rng.integers(2**31)),
                )
                X, y = problem.pop("data"), problem.pop("target")
                analyzer = LinearEarlyStopAnalyzer(
                    fit_intercept=False, n_draws=20_000, random_state=0, **problem
                ).fit(X[:20], y[:20], X_val=X[20:][:n_val], y_val=y[20:][:n_val])
                stops = first_stops(
                    analyzer,
                    X[:20],
                    X[20:].reshape(-1, n_val, n_features),
                    y[20:].reshape(-1, n_val),
                )
                cdf = analyzer.stopping_law_.cdf
                seen = np.mean(stops[:, None] <= np.arange(len(cdf)), axis=0)
                gaps.append(np.abs(seen - cdf).max())
            print(f"  {n_features:2} inputs, {n_val:2} rows: {max(gaps):.3f}")


def random_problems(n_train, n_features, signals, rng):
    """Distance of the ranks from uniform, and "no stop" as predicted and as seen."""
    found, no_stop = [], []
    for signal in signals:
        seed = int(rng.integers(2**31))
        problem = make_linear_problem(
            n_train + N_VALIDATION,
            n_features,
            signal_std=signal,
            correlation=rng.uniform(0, 0.8),
            random_state=seed,
        )
        X, y = problem.data, problem.target
        analyzer = LinearEarlyStopAnalyzer(n_draws=500, random_state=seed).fit(
            X[:n_train], y[:n_train], X_val=X[n_train:], y_val=y[n_train:]
        )
        law, time = analyzer.stopping_law_, analyzer.stop_time_
        found.append(ranks(law, np.searchsorted(analyzer.times_, time), rng))
        no_stop.append([law.prob_no_stop, np.isinf(time)])
    return kstest(found, "uniform").statistic, *np.mean(no_stop, axis=0)


def estimated_truth(rng, n_problems):
    print(f"Truth estimated, {n_problems} problems a line: {COLUMNS}")
    mixed = np.exp(rng.uniform(np.log(0.5), np.log(4), n_problems))
    # No posterior is right at every fixed truth: these lines show by how much.
    fixed = {str(signal): np.full(n_problems, signal) for signal in (0, 0.5, 2, 10)}
    for shape in [(80, 8), (50, 200)]:
        for name, signals in {"0.5 to 4": mixed, **fixed}.items():
            label = f"{shape[0]} x {shape[1]}, signal {name}"
            report(label, *random_problems(*shape, signals, rng))


def report(label, distance, predicted, seen):
    print(f"  {label:26} {distance:.3f} {predicted:7.1%} {seen:7.1%}")


def split_frame(X, y, rng):
    """Encode and standardize by the analyzer's rows; return them and the unused."""
    n_train = min(N_TRAIN, len(y) * 3 // 5)
    order = rng.permutation(len(y))[: n_train + N_VALIDATION + MOST_UNUSED]
    X, y, used = X.iloc[order], y[order], n_train + N_VALIDATION
    X = encoded(StandardScaler()).fit(X.iloc[:used]).transform(X)
    return zip(np.split(X, [n_train, used]), np.split(y, [n_train, used]), strict=True)


def real_split(X, y, rng, n_sets=100):
    """Return one split's figures, and the ranks of fresh validation sets' stops."""
    train, validation, (X_new, y_new) = split_frame(X, y, rng)
    analyzer = LinearEarlyStopAnalyzer(n_draws=500, random_state=rng.integers(2**31))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        analyzer.fit(*train, X_val=validation[0], y_val=validation[1])
    law, centre = analyzer.stopping_law_, train[0].mean(axis=0)
    X_new, y_new = X_new - centre, y_new - train[1].mean()
    error = np.mean((X_new @ analyzer.coef_best_ - y_new) ** 2)
    figures = {"claimed": law.best_risk / error, "warned": bool(caught)}
    if len(y) < LEAST_ROWS:
        return figures, []
    sets = np.array([rng.permutation(len(y_new))[:N_VALIDATION] for _ in range(n_sets)])
    stops = first_stops(analyzer, train[0] - centre, X_new[sets], y_new[sets])
    figures |= {"predicted": law.prob_no_stop, "seen": np.mean(stops == len(law.cdf))}
    return figures, ranks(law, stops, rng)


def real_tables(folder, which, n_splits, seed):
    rows, splits = {}, []
    for name, (X, y) in load_frames("regression", which, folder).items():
        rng = np.random.default_rng(seed)
        figures, found = zip(
            *(real_split(X, y, rng) for _ in range(n_splits)), strict=True
        )
        splits.append(table := pd.DataFrame(figures))
        rows[name] = dict(table.mean(), claimed=table.claimed.median())
        if len(y) >= LEAST_ROWS:
            rows[name]["distance"] = kstest(np.concatenate(found), "uniform").statistic
    tables, splits = pd.DataFrame(rows).T, pd.concat(splits)
    print(
        "Real tables: best_risk over the held-out MSE (median of the splits), share "
        "of fits that warn, no stop predicted and seen, distance of ranks from uniform"
    )
    print(tables.to_string(float_format="{:.3f}".format))
    print(tables.describe().loc[["min", "50%", "mean", "max"]].round(3))
    error = (tables.predicted - tables.seen).abs()
    print(f"Error of no stop: mean {error.mean():.1%}, worst {error.max():.1%}")
    far = ~splits.claimed.between(1 / 3, 3)
    print(
        f"Single fits off by over a factor of 3: {far.mean():.1%}, of which "
        f"{splits.warned[far].mean():.1%} warn; of the others, "
        f"{splits.warned[~far].mean():.1%} warn"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["synthetic", "real"])
    parser.add_argument("--data", type=Path, help="folder of more real tables")
    parser.add_argument("--frames", choices=SELECTIONS, default="all")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--problems", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.part == "real":
        real_tables(arguments.data, arguments.frames, arguments.splits, arguments.seed)
    else:
        known, estimated = np.random.default_rng(arguments.seed).spawn(2)
        known_truth(known)
        estimated_truth(estimated, arguments.problems)


if __name__ == "__main__":
    main()
