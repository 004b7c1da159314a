"""Redraw Dodier's Figure 1, and show what more validation rows change.

    python benchmarks/linear_figure1.py

The pictures go to benchmarks/output.
"""

from pathlib import Path

import numpy as np
from linear_calibration import first_stops
from matplotlib.figure import Figure

from skbootstop import LinearEarlyStopAnalyzer
from skbootstop.datasets import make_linear_problem
from skbootstop.plot import ExcessRiskDisplay

OUTPUT = Path(__file__).parent / "output"
N_ROWS, N_FEATURES, N_SETS, N_BINS = 20, 5, 1000, 20
SIZES = [20, 80, 320, 1280, 5120]


def fit_problem():
    """Return the analyzer, and its stops on real validation sets."""
    problem = make_linear_problem(
        N_ROWS * (1 + N_SETS), N_FEATURES, signal_std=0.5, random_state=0
    )
    X = problem.pop("data").reshape(-1, N_ROWS, N_FEATURES)
    y = problem.pop("target").reshape(-1, N_ROWS)
    analyzer = LinearEarlyStopAnalyzer(
        fit_intercept=False, n_times=2000, n_draws=20_000, random_state=0, **problem
    ).fit(X[0], y[0], X_val=X[1], y_val=y[1])
    miss = analyzer.coef_path_ - problem.true_coef
    rising = np.diff(np.sum(miss @ problem.input_covariance * miss, axis=1)) > 0
    if rising[0] or np.sum(np.diff(rising)) != 1:
        raise SystemExit("The true error must have one minimum, on the way.")
    return analyzer, first_stops(analyzer, X[0], X[1:], y[1:])


def draw_histogram(analyzer, stops):
    law, arc = analyzer.stopping_law_, analyzer.arc_length_
    on_the_way = stops[(stops > 0) & (stops < len(arc))]
    counts = [np.sum(stops == 0), len(on_the_way), np.sum(stops == len(arc))]
    exact = np.diff([0, law.cdf[0], law.cdf[-1], 1])
    half_space = -np.diff([1, *law.approx_survival[[0, -1]], 0])
    print(f"Of {N_SETS:,} sets   seen  exact law  half-space")
    outcomes = ["no start", "on the way", "no stop"]
    for name, count, *shares in zip(outcomes, counts, exact, half_space, strict=True):
        print(f"  {name:11} {count:6}", *(f"{N_SETS * p:10.0f}" for p in shares))
    area = np.diff(arc) @ (law.approx_density[1:] + law.approx_density[:-1]) / 2
    print(f"The Gaussian density integrates to {N_SETS * area:.0f} sets")

    figure = Figure(layout="constrained")
    ax = figure.subplots()
    edges, width = np.linspace(0, arc[-1], N_BINS + 1, retstep=True)
    ax.hist(arc[on_the_way], edges, color="#56B4E9", label="real validation sets")
    masses = np.diff(np.interp(edges, arc, law.cdf))
    ax.stairs(N_SETS * masses, edges, color="#D55E00", linewidth=2, label="exact law")
    density = N_SETS * width * law.approx_density
    ax.plot(arc, density, color="black", label="Gaussian approximation")
    mark_best(ax, analyzer)
    ax.set(
        ylabel="Validation sets per bin",
        title=", ".join(
            f"{n} {name}" for n, name in zip(counts, outcomes, strict=True)
        ),
    )
    figure.savefig(OUTPUT / "linear_figure1.png", dpi=120)


def draw_main_result(analyzer):
    arc = analyzer.arc_length_
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    edges, width = np.linspace(0, arc[-1], 101, retstep=True)
    best = np.interp(analyzer.best_time_, analyzer.times_, arc) / arc[-1]
    print(f"Best point at {best:.3f} of the path. Rows, stops at 10/50/90%, excess MSE")
    colors = ["#000000", "#E69F00", "#56B4E9", "#CC79A7", "#0072B2"]
    for size, color in zip(SIZES, colors, strict=True):
        law = analyzer.stopping_law(size)
        density = np.diff(np.interp(edges, arc, law.cdf)) / width
        left.plot(edges[1:] - width / 2, density, color=color, label=f"{size:,} rows")
        quantiles = np.interp([0.1, 0.5, 0.9], law.cdf, arc / arc[-1])
        print(f"  {size:5}", *(f"{q:.3f}" for q in quantiles), f"{law.excess_risk:.5f}")
    mark_best(left, analyzer)
    left.set(ylabel="Density of the stop, exact law")
    ExcessRiskDisplay.from_estimator(analyzer, n_validation=SIZES, ax=right)
    figure.savefig(OUTPUT / "linear_main_result.png", dpi=120)


def mark_best(ax, analyzer):
    best = np.interp(analyzer.best_time_, analyzer.times_, analyzer.arc_length_)
    ax.axvline(best, color="#009E73", linestyle="--", label="best point")
    ax.set(xlabel="Distance along the path (arc length of the weights)")
    ax.legend()


def main():
    OUTPUT.mkdir(exist_ok=True)
    analyzer, stops = fit_problem()
    draw_histogram(analyzer, stops)
    draw_main_result(analyzer)


if __name__ == "__main__":
    main()
