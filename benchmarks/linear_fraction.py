"""Compare the advised validation fraction with the best one, found by brute force.

python benchmarks/linear_fraction.py [--data DIR]
"""

import argparse
import warnings
from math import ceil
from pathlib import Path

import numpy as np
from common import format_table, load_tables
from sklearn.preprocessing import scale

from skbootstop import LinearEarlyStopAnalyzer
from skbootstop.datasets import make_linear_problem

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


def compare(table, n_rows, arguments, rng):
    """Return the best fraction, the median advice, and what following it costs."""
    table = np.column_stack([table, np.ones(len(table))])
    draws = [rng.choice(len(table), n_rows, False) for _ in range(arguments.samples)]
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
        for seed, sample in enumerate(samples[: arguments.fits])
    ]
    costs = errors / errors.min() - 1
    advised = np.interp(advice, FRACTIONS, costs)
    shares = advised.mean(), advised.max(), costs[FRACTIONS.index(0.1)]
    best = FRACTIONS[errors.argmin()]
    return f"{best:g}", f"{np.median(advice):g}", *(f"{each:.1%}" for each in shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="a folder of CSV tables")
    parser.add_argument("--samples", type=int, default=600)
    parser.add_argument("--fits", type=int, default=5)
    arguments, rng, rows = parser.parse_args(), np.random.default_rng(0), []
    warnings.filterwarnings("ignore", "The validation rows contradict")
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
        rows.append([name, *compare(table, n_rows, arguments, rng)])
    for name, (X, y) in load_tables(arguments.data).items():
        if len(y) >= LEAST_REAL_ROWS:
            table = np.column_stack([scale(X), y])
            rows.append([name, *compare(table, REAL_ROWS, arguments, rng)])
    header = "Problem", "Best", "Advised", "Mean cost", "Worst cost", "Cost of 0.1"
    print(format_table(header, rows))


if __name__ == "__main__":
    main()
