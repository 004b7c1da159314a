"""The wrapper's overhead, its parallel speed-up, and how time and memory scale."""

import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import get_context
from typing import Any

import numpy as np
from common import format_table, prepare, report
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.neural_network import MLPRegressor
from sklearn.utils.parallel import Parallel, delayed

from skbootstop import BootstrapEarlyStoppingRegressor

SHAPES = ((2_000, 20), (20_000, 20), (200_000, 20), (10_000, 20), (10_000, 1_000))


def problem(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a noisy, curved problem on the scale that an MLP needs."""
    X, y = make_friedman1(n_rows, n_columns, noise=1.0, random_state=0)
    X -= 0.5
    return X, (y - y.mean()) / y.std()


def wrap(base: Any, n_iter: int, **settings: Any) -> BootstrapEarlyStoppingRegressor:
    """Return a wrapper that takes exactly `n_iter` iterations."""
    return BootstrapEarlyStoppingRegressor(
        base, max_iter=n_iter, n_iter_no_change=None, random_state=0, **settings
    )


def race(*jobs: Callable[[], Any], repeats: int = 3) -> list[float]:
    """Run the jobs in turn, and return each one's least time."""
    seconds = np.empty((repeats, len(jobs)))
    for index in np.ndindex(seconds.shape):
        start = time.perf_counter()
        jobs[index[1]]()
        seconds[index] = time.perf_counter() - start
    return seconds.min(axis=0).tolist()


def overhead() -> list[Any]:
    """Time a wrapped MLP against the same calls in a bare loop."""
    X, y = problem(250, 20)
    wrapper = wrap(MLPRegressor(), 100).fit(X, y)

    def bare() -> None:
        for seed, rows in enumerate(wrapper.estimators_samples_):
            member = MLPRegressor(random_state=np.random.RandomState(seed))
            X_bag, y_bag = X[rows], y[rows]
            for _ in range(wrapper.n_iter_):
                member.partial_fit(X_bag, y_bag).predict(X)

    wrapped, plain = race(lambda: wrapper.fit(X, y), bare, repeats=5)
    return ["Wrapped MLP over a bare loop", wrapped, plain, wrapped / plain]


def speed_up(name: str, base: Any, n_rows: int, n_iter: int) -> list[Any]:
    """Time one worker against two warm ones."""
    X, y = problem(n_rows, 20)
    wrap(base, 2, n_jobs=2).fit(X, y)
    one, two = race(
        lambda: wrap(base, n_iter).fit(X, y),
        lambda: wrap(base, n_iter, n_jobs=2).fit(X, y),
        repeats=5,
    )
    return [f"One worker over two, {name}", one, two, one / two]


def ceiling() -> list[Any]:
    """Time two jobs that need no coordination: the most that two cores can give."""
    X, y = problem(4000, 20)
    jobs = [delayed(wrap(MLPRegressor(), 25).fit)(X, y)] * 2
    one, two = race(
        lambda: Parallel(1)(jobs), lambda: Parallel(2, max_nbytes=None)(jobs)
    )
    return ["One worker over two, two separate fits", one, two, one / two]


def boosting_cost(booster: Any, count: str, n_rounds: int = 200) -> list[Any]:
    """Time one member against one plain fit of the same length."""
    X, y = problem(1000, 20)
    wrapper = wrap(booster, n_rounds, n_estimators=3)
    single = clone(booster).set_params(**{count: n_rounds})
    three, plain = race(lambda: wrapper.fit(X, y), lambda: single.fit(X, y))
    name = f"A member over a plain {type(booster).__name__}"
    return [name, three / 3, plain, three / 3 / plain]


def boosters() -> list[tuple[Any, str]]:
    """List the installed boosters, with the parameter that counts their rounds."""
    found = [
        (ensemble.GradientBoostingRegressor(), "n_estimators"),
        (ensemble.HistGradientBoostingRegressor(), "max_iter"),
    ]
    if find_spec("lightgbm"):
        booster = import_module("lightgbm").LGBMRegressor(n_jobs=1, verbose=-1)
        found.append((booster, "n_estimators"))
    if find_spec("xgboost"):
        found.append((import_module("xgboost").XGBRegressor(n_jobs=1), "n_estimators"))
    return found


def measure_shape(shape: tuple[int, int], n_iter: int = 10) -> tuple[float, float]:
    """Return the time an iteration and this process's peak memory, in GiB."""
    prepare()
    X, y = problem(*shape)
    wrap(None, 1).fit(X[:200], y[:200])  # First-call costs would flatter the ratios.
    (seconds,) = race(lambda: wrap(None, n_iter).fit(X, y), repeats=1)
    return seconds / n_iter, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def scaling(rounds: int = 4) -> list[list[Any]]:
    """Time the shapes in turn, so that a drift in the machine's speed hits all."""
    # A fresh process for each fit, so that each has its own peak.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = np.array([list(pool.map(measure_shape, SHAPES)) for _ in range(rounds)])
    return [
        ["{:,} x {:,}".format(*shape), seconds.min(), peaks.max()]
        for shape, (seconds, peaks) in zip(SHAPES, runs.transpose(1, 2, 0), strict=True)
    ]


def main() -> None:
    """Measure everything, side by side in one run."""
    prepare()
    shapes = scaling()
    ratios = [
        overhead(),
        speed_up("network, 12,000 rows", None, 12_000, 45),
        speed_up("MLP, 4,000 rows", MLPRegressor(), 4000, 80),
        speed_up("MLP, 250 rows", MLPRegressor(), 250, 600),
        ceiling(),
        *(boosting_cost(*booster) for booster in boosters()),
    ]
    report(
        "speed",
        format_table(["Comparison", "First (s)", "Second (s)", "Ratio"], ratios),
        format_table(["Shape", "Seconds an iteration", "Peak memory (GiB)"], shapes),
    )


if __name__ == "__main__":
    main()
