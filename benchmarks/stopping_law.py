"""Where a validation set stops training: the predicted law against real stops."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import OUTPUT, Command, encoded, integer, report
from matplotlib.figure import Figure
from scipy.stats import kstest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.preprocessing import StandardScaler
from tables import FRAMES_FOLDER, load_frames, selection
from tqdm import tqdm

from skbootstop import (
    BootstrapEarlyStoppingClassifier,
    BootstrapEarlyStoppingRegressor,
    LinearEarlyStopAnalyzer,
)
from skbootstop.datasets import make_linear_problem
from skbootstop.inspection import holdout_stopping_law
from skbootstop.plot import ExcessRiskDisplay
from skbootstop.resampling import Bootstrap

command = Command(__doc__)

N_VALIDATION = 20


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


# Dodier's Figure 1 --------------------------------------------------------------------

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
    figure.savefig(OUTPUT / "stopping_law_figure1.png", dpi=120)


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
    figure.savefig(OUTPUT / "stopping_law_main_result.png", dpi=120)


def mark_best(ax, analyzer):
    best = np.interp(analyzer.best_time_, analyzer.times_, analyzer.arc_length_)
    ax.axvline(best, color="#009E73", linestyle="--", label="best point")
    ax.set(xlabel="Distance along the path (arc length of the weights)")
    ax.legend()


@command.experiment("figure")
def run_figure() -> None:
    """Redraw Dodier's Figure 1, and show what more validation rows change."""
    analyzer, stops = fit_problem()
    draw_histogram(analyzer, stops)
    draw_main_result(analyzer)


# The analyzer on synthetic problems ---------------------------------------------------

RANK_FIGURES = "distance of ranks from uniform, no stop predicted, no stop seen"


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
    print(f"Truth estimated, {n_problems} problems a line: {RANK_FIGURES}")
    mixed = np.exp(rng.uniform(np.log(0.5), np.log(4), n_problems))
    # No posterior is right at every fixed truth: these lines show by how much.
    fixed = {str(signal): np.full(n_problems, signal) for signal in (0, 0.5, 2, 10)}
    for shape in [(80, 8), (50, 200)]:
        for name, signals in {"0.5 to 4": mixed, **fixed}.items():
            label = f"{shape[0]} x {shape[1]}, signal {name}"
            print_ranks(label, *random_problems(*shape, signals, rng))


def print_ranks(label, distance, predicted, seen):
    print(f"  {label:26} {distance:.3f} {predicted:7.1%} {seen:7.1%}")


@command.experiment("synthetic", integer("--problems", 1000), integer("--seed", 0))
def run_synthetic(problems: int, seed: int) -> None:
    """The analyzer's law on linear problems, with the truth given and estimated."""
    known, estimated = np.random.default_rng(seed).spawn(2)
    known_truth(known)
    estimated_truth(estimated, problems)


# The analyzer on real tables ----------------------------------------------------------

N_TRAIN, MOST_UNUSED = 100, 2000
# Enough unused rows that fresh validation sets seldom overlap.
LEAST_ROWS = 300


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


@command.experiment(
    "real",
    FRAMES_FOLDER,
    selection("--frames", "all"),
    integer("--splits", 20),
    integer("--seed", 0),
)
def run_real(data: Path | None, frames: str, splits: int, seed: int) -> None:
    """The analyzer's law and its claimed error, against real tables' unused rows."""
    rows, fits = {}, []
    for name, (X, y) in load_frames("regression", frames, data).items():
        rng = np.random.default_rng(seed)
        figures, found = zip(
            *(real_split(X, y, rng) for _ in range(splits)), strict=True
        )
        fits.append(table := pd.DataFrame(figures))
        rows[name] = dict(table.mean(), claimed=table.claimed.median())
        if len(y) >= LEAST_ROWS:
            rows[name]["distance"] = kstest(np.concatenate(found), "uniform").statistic
    tables, fits = pd.DataFrame(rows).T, pd.concat(fits)
    print(
        "Real tables: best_risk over the held-out MSE (median of the splits), share "
        "of fits that warn, no stop predicted and seen, distance of ranks from uniform"
    )
    print(tables.to_string(float_format="{:.3f}".format))
    print(tables.describe().loc[["min", "50%", "mean", "max"]].round(3))
    error = (tables.predicted - tables.seen).abs()
    print(f"Error of no stop: mean {error.mean():.1%}, worst {error.max():.1%}")
    far = ~fits.claimed.between(1 / 3, 3)
    print(
        f"Single fits off by over a factor of 3: {far.mean():.1%}, of which "
        f"{fits.warned[far].mean():.1%} warn; of the others, "
        f"{fits.warned[~far].mean():.1%} warn"
    )


# The law of any learner, measured out of bag ------------------------------------------

N_USED, LEAST_FRESH, MOST_FRESH, N_FRESH_SETS = 200, 500, 1000, 200
WRAPPERS = {
    "network": ("regression", BootstrapEarlyStoppingRegressor()),
    "booster": (
        "regression",
        BootstrapEarlyStoppingRegressor(GradientBoostingRegressor(), max_iter=100),
    ),
    "network for classes": ("classification", BootstrapEarlyStoppingClassifier()),
}


def fresh_law(members, rng):
    """Return the CDF and the cost for sets of the fresh rows, scored on the others."""
    stops, at_stop, at_best = [], [], []
    for losses, _, _ in members:
        at_best.append(losses.mean(axis=1).min())
        for _ in range(N_FRESH_SETS):
            chosen, others = np.split(rng.permutation(losses.shape[1]), [N_VALIDATION])
            stops.append(losses[:, chosen].sum(axis=1).argmin())
            at_stop.append(losses[stops[-1], others].mean())
    cdf = np.bincount(stops, minlength=len(losses)).cumsum() / len(stops)
    return cdf, np.mean(at_stop) / np.mean(at_best) - 1


def compare_laws(model, X, y, seed):
    """Return how far one split's measured law is from that of its fresh rows."""
    # No public name gives each member's loss on each row at every iteration.
    from skbootstop.inspection._holdout_law import record_row_losses

    rng = np.random.default_rng(seed)
    order = rng.permutation(len(y))[: N_USED + MOST_FRESH]
    X, y = X.iloc[order], y[order]
    X = encoded(StandardScaler()).fit(X.iloc[:N_USED]).transform(X)
    splits = list(Bootstrap(random_state=seed).split(X[:N_USED]))
    model.set_params(resampling=splits, random_state=seed)
    law = holdout_stopping_law(
        model, X[:N_USED], y[:N_USED], n_validation=N_VALIDATION, random_state=seed
    )

    # The same members once more, for as long, with the fresh rows as their test rows.
    fresh = np.arange(N_USED, len(y))
    again = type(model)(
        model.estimator,
        resampling=[(train, fresh) for train, _ in splits],
        max_iter=len(law.cdf),
        n_iter_no_change=None,
    )
    cdf, cost = fresh_law(record_row_losses(again, X, y, None, {}, seed).members, rng)
    measured = law.excess_risk / law.best_risk
    return {
        "CDF distance": np.abs(law.cdf - cdf).max(),
        "measured cost": measured,
        "fresh cost": cost,
        "ratio": measured / cost,
    }


@command.experiment("holdout", FRAMES_FOLDER, integer("--splits", 2))
def run_holdout(data: Path | None, splits: int) -> None:
    """The law measured out of bag, against that of validation sets of fresh rows."""
    sections = []
    for name, (task, model) in WRAPPERS.items():
        results = {
            (table, seed): compare_laws(model, X, y, seed)
            for table, (X, y) in tqdm(load_frames(task, "all", data).items())
            if len(y) >= N_USED + LEAST_FRESH
            for seed in range(splits)
        }
        results = pd.DataFrame(results).T
        quantiles = results.quantile([0.1, 0.5, 0.9]).round(3)
        sections.append(f"{name}, {len(results)} splits\n{quantiles}")
    report("stopping_law_holdout", *sections)


if __name__ == "__main__":
    command.run()
