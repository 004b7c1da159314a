"""Compare what the analyzer says of training to the end with the error on unused rows.

python benchmarks/linear_claims.py [--data DIR] [--which tuning|set-aside|all]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from frames import SELECTIONS, Source, load_frames, read_source
from linear_fraction import stop_and_test

from skbootstop import LinearEarlyStopAnalyzer

SIZES, N_SAMPLES, N_FITS, LEAST_UNUSED, MOST_COLUMNS = (40, 110), 40, 4, 40, 150
CHEMICAL = Source("modeldata::chem_proc_yield", "yield")


def standardize(frame, y):
    """Return the coded and scaled columns, with the target last."""
    frame = pd.get_dummies(frame.select_dtypes(exclude="datetime"), dtype=float)
    frame = frame.fillna(frame.mean()).loc[:, frame.nunique() > 1]
    return np.column_stack([(frame - frame.mean()) / frame.std(), y]).astype(float)


def measure(table, n_rows, rng):
    """Return the mean errors on unused rows, and a few analyzers' claims of them."""
    ends, stops, claims = [], [], []
    for k in range(N_SAMPLES):
        sample, unused = np.split(rng.permutation(table), [n_rows])
        mean = sample.mean(axis=0)
        X, y = (sample - mean)[:, :-1], (sample - mean)[:, -1]
        weights = np.append(np.linalg.lstsq(X, y, rcond=1e-10)[0], -1)
        ends.append(np.mean(((unused - mean) @ weights) ** 2))
        unused = np.column_stack([unused, np.ones(len(unused))])
        squares = unused.T @ unused / len(unused)
        stops.append(stop_and_test(sample[None], n_rows * 4 // 5, squares[None]))
        if k < N_FITS:
            analyzer = LinearEarlyStopAnalyzer(n_draws=200, random_state=k).fit(X, y)
            curves = analyzer._splits.curve, analyzer.validation_fraction_curve()
            claims.append([(c.end_risk_all_rows, stop_risk(c)) for c in curves])
    return (np.mean(ends), np.mean(stops)), claims


def stop_risk(curve):
    return np.interp(0.2, curve.fractions, curve.risk)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--which", choices=SELECTIONS, default="all")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    frames = load_frames("regression", arguments.which, arguments.data)
    if arguments.which != "set-aside":
        chemical = read_source(CHEMICAL)
        frames["chemical"] = chemical.iloc[:, :-1], chemical.iloc[:, -1]
    rng, fits, names = np.random.default_rng(0), [], []
    for name, (frame, y) in frames.items():
        table = standardize(frame, y)
        for n_rows in SIZES:
            if len(table) >= n_rows + LEAST_UNUSED and table.shape[1] <= MOST_COLUMNS:
                truth, claims = measure(table, n_rows, rng)
                fits += [[truth, *each] for each in claims]
                names += [name] * len(claims)
    # By fit, then the truth, the law and the statement, then the end and the stop.
    fits = np.array(fits)
    fired = (fits[:, 1] != fits[:, 2]).any(axis=1)
    off = np.abs(np.log(fits[:, 1:] / fits[:, :1]))
    was_right = (off[:, 0] < np.log(1.5)).all(axis=1)
    print(f"{len(fits)} fits on {len(set(names))} tables; {fired.sum()} corrected")
    print(f"The law within 1.5: {was_right.sum()}; corrected: {fired[was_right].sum()}")
    cost = np.minimum(fits[..., 0] / fits[..., 1], 10)  # as summary() caps it
    is_far = cost[:, 0] == 10
    print(f"The end costs over 10 times the stop in {is_far.sum()} fits")
    for k, label in enumerate(["Law", "Stated"], start=1):
        miss = np.abs(np.log(cost[:, k] / cost[:, 0]))
        print(
            f"{label}: cost off by over 2 in {np.sum(miss > np.log(2))} fits "
            f"({np.sum(miss[fired] > np.log(2))} of the corrected); "
            f"of those over 10 times, says so in {np.sum(cost[is_far, k] == 10)}; "
            f"says so wrongly in {np.sum(cost[~is_far, k] == 10)}; "
            f"MSE at the stop off by over 2 in {np.sum(off[:, k - 1, 1] > np.log(2))}"
        )


if __name__ == "__main__":
    main()
