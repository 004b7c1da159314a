"""The linear analyzer's advice, its claims and its cost."""

import time
import tracemalloc
from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd
from common import Command, format_table, integer, report
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import scale
from tables import (
    ARRAYS_FOLDER,
    FRAMES_FOLDER,
    Source,
    load_arrays,
    load_frames,
    read_source,
    selection,
)

from skbootstop import LinearEarlyStopAnalyzer
from skbootstop.datasets import make_linear_problem

command = Command(__doc__)


def stop_and_test(samples, n_train, unused_squares):
    """Train on the first rows of each stacked sample, and stop it by the others."""
    mean = samples[:, :n_train].mean(axis=1)
    centred = samples - mean[:, None]
    X, y = centred[..., :-1], centred[..., -1:]
    left, singular, modes = np.linalg.svd(X[:, :n_train], full_matrices=False)
    singular = np.where(singular > 1e-10 * singular[:, :1], singular, np.nan)
    first, last = 0.01 / singular[:, 0] ** 2, 20 / np.nanmin(singular, axis=1) ** 2
    times = np.column_stack([0 * first, np.geomspace(first, last, 150, axis=1)])
    learned = -np.expm1(-(singular[..., None] ** 2) * times[:, None])
    along = learned * (left.swapaxes(1, 2) @ y[:, :n_train]) / singular[..., None]
    path = modes.swapaxes(1, 2) @ np.nan_to_num(along)
    validation = np.sum((X[:, n_train:] @ path - y[:, n_train:]) ** 2, axis=1)
    stop = np.argmax(np.diff(validation, append=np.inf) > 0, axis=1)
    # Applied to a row, its target and a one, these give the residual.
    weights = np.column_stack([path[np.arange(len(X)), :, stop], -np.ones(len(X))])
    weights = np.column_stack([weights, -np.sum(weights * mean, axis=1)])
    return np.einsum("di,dij,dj->d", weights, unused_squares, weights).mean()


# The validation fraction --------------------------------------------------------------

FRACTIONS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
# Rows, columns, the deviation of the signal over that of the noise, and correlation.
PROBLEMS = (
    (40, 5, 1.0, 0.5),
    (60, 30, 2.0, 0.5),
    (100, 10, 0.3, 0.0),
    (150, 10, 1.0, 0.8),
    (150, 10, 4.0, 0.5),
    (150, 30, 1.0, 0.0),
    (400, 10, 0.5, 0.5),
    (50, 80, 2.0, 0.8),
)
POPULATION, REAL_ROWS, LEAST_REAL_ROWS = 50_000, 150, 400


def judge_advice(table, n_rows, n_samples, n_fits, rng):
    """Return the best fraction, the median advice, and what following it costs."""
    table = np.column_stack([table, np.ones(len(table))])
    draws = [rng.choice(len(table), n_rows, False) for _ in range(n_samples)]
    samples = table[draws]
    unused = table.T @ table - samples.swapaxes(1, 2) @ samples
    samples, unused = samples[..., :-1], unused / (len(table) - n_rows)
    errors = np.array(
        [stop_and_test(samples, n_rows - ceil(f * n_rows), unused) for f in FRACTIONS]
    )
    advice = [
        LinearEarlyStopAnalyzer(random_state=seed)
        .fit(sample[:, :-1], sample[:, -1])
        .best_validation_fraction()
        for seed, sample in enumerate(samples[:n_fits])
    ]
    costs = errors / errors.min() - 1
    advised = np.interp(advice, FRACTIONS, costs)
    shares = advised.mean(), advised.max(), costs[FRACTIONS.index(0.1)]
    best = FRACTIONS[errors.argmin()]
    return f"{best:g}", f"{np.median(advice):g}", *(f"{each:.1%}" for each in shares)


@command.experiment(
    "fraction", ARRAYS_FOLDER, integer("--samples", 600), integer("--fits", 5)
)
def run_fraction(data: Path | None, samples: int, fits: int) -> None:
    """The advised validation fraction, against the best one by brute force."""
    rng, rows = np.random.default_rng(0), []
    for seed, (n_rows, n_features, signal, correlation) in enumerate(PROBLEMS):
        problem = make_linear_problem(
            POPULATION,
            n_features,
            signal_std=signal,
            correlation=correlation,
            random_state=seed,
        )
        table = np.column_stack([problem.data, problem.target])
        name = (
            f"{n_rows} x {n_features}, signal {signal:g}, correlation {correlation:g}"
        )
        rows.append([name, *judge_advice(table, n_rows, samples, fits, rng)])
    for name, (X, y) in load_arrays(data).items():
        if len(y) >= LEAST_REAL_ROWS:
            table = np.column_stack([scale(X), y])
            rows.append([name, *judge_advice(table, REAL_ROWS, samples, fits, rng)])
    header = "Problem", "Best", "Advised", "Mean cost", "Worst cost", "Cost of 0.1"
    report("analyzer_fraction", format_table(header, rows))


# Training to the end ------------------------------------------------------------------

SIZES, N_SAMPLES, N_FITS, LEAST_UNUSED, MOST_COLUMNS = (40, 110), 40, 4, 40, 150
CHEMICAL = Source("modeldata::chem_proc_yield", "yield")


def standardize(frame, y):
    """Return the coded and scaled columns, with the target last."""
    frame = pd.get_dummies(frame.select_dtypes(exclude="datetime"), dtype=float)
    frame = frame.fillna(frame.mean()).loc[:, frame.nunique() > 1]
    return np.column_stack([(frame - frame.mean()) / frame.std(), y]).astype(float)


def errors_and_claims(table, n_rows, rng):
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
            # The law's own curve, before the rows correct it, has no public name.
            curves = analyzer._splits.curve, analyzer.validation_fraction_curve()
            claims.append([(c.end_risk_all_rows, stop_risk(c)) for c in curves])
    return (np.mean(ends), np.mean(stops)), claims


def stop_risk(curve):
    return np.interp(0.2, curve.fractions, curve.risk)


@command.experiment("claims", FRAMES_FOLDER, selection("--which", "all"))
def run_claims(data: Path | None, which: str) -> None:
    """What the analyzer says of training to the end, against unused rows."""
    frames = load_frames("regression", which, data)
    if which != "set-aside":
        chemical = read_source(CHEMICAL)
        frames["chemical"] = chemical.iloc[:, :-1], chemical.iloc[:, -1]
    rng, fits, names = np.random.default_rng(0), [], []
    for name, (frame, y) in frames.items():
        table = standardize(frame, y)
        for n_rows in SIZES:
            if len(table) >= n_rows + LEAST_UNUSED and table.shape[1] <= MOST_COLUMNS:
                truth, claims = errors_and_claims(table, n_rows, rng)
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


# Time and memory ----------------------------------------------------------------------


def seconds(estimator, problem):
    start = time.process_time()
    estimator.fit(problem.data, problem.target)
    return time.process_time() - start


def peak_megabytes(estimator, problem):
    tracemalloc.start()
    estimator.fit(problem.data, problem.target)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


@command.experiment("speed")
def run_speed() -> None:
    """The analyzer's time against least squares, and its memory on wide data."""
    analyzer = LinearEarlyStopAnalyzer(random_state=0)
    for shape in [(100_000, 200), (200, 5000)]:
        problem = make_linear_problem(*shape, correlation=0.5, random_state=0)
        # Taking turns spreads any other load on the machine over both.
        times = [
            [
                seconds(estimator, problem)
                for estimator in (analyzer, LinearRegression())
            ]
            for _ in range(5)
        ]
        ours, theirs = np.median(times, axis=0)
        print(
            f"{shape[0]:,} x {shape[1]:,}: analyzer {ours:.2f} s, LinearRegression "
            f"{theirs:.2f} s, ratio {ours / theirs:.2f}; analyzer's peak "
            f"{peak_megabytes(analyzer, problem):.0f} MB"
        )
    print(f"One 5,000 x 5,000 matrix is {8 * 5000**2 / 1e6:.0f} MB")


if __name__ == "__main__":
    command.run()
