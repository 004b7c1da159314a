"""The parallel speed-up, and how time and memory scale."""

import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
from common import format_table, prepare, report
from sklearn.datasets import make_friedman1
from sklearn.neural_network import MLPRegressor
from sklearn.utils.parallel import Parallel, delayed

from skbootstop import BootstrapBlendRegressor, BootstrapEarlyStoppingRegressor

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


def speed_up(name: str, base: Any, n_rows: int, n_iter: int) -> list[Any]:
    """Time one worker against two warm ones."""
    X, y = problem(n_rows, 20)
    wrap(base, 2, n_jobs=2).fit(X, y)
    one, two = race(
        lambda: wrap(base, n_iter).fit(X, y),
        lambda: wrap(base, n_iter, n_jobs=2).fit(X, y),
        repeats=3,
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


def measure_shape(shape: tuple[int, int], n_iter: int = 10) -> tuple[float, float]:
    """Return the time an iteration and this process's peak memory, in GiB."""
    prepare()
    X, y = problem(*shape)
    wrap(None, 1).fit(X[:200], y[:200])  # First-call costs would flatter the ratios.
    (seconds,) = race(lambda: wrap(None, n_iter).fit(X, y), repeats=1)
    return seconds / n_iter, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure_blend(n_rows: int) -> list[Any]:
    """Return the time of a whole fit on a noisy table, and the peak memory."""
    prepare()
    X, y = make_friedman1(n_rows, 20, noise=5.0, random_state=0)
    (seconds,) = race(
        lambda: BootstrapBlendRegressor(random_state=0).fit(X, y), repeats=1
    )
    return [
        f"{n_rows:,} x 20",
        seconds,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    ]


def scaling(rounds: int = 2) -> list[list[Any]]:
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
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        blends = list(pool.map(measure_blend, (1_000, 5_000, 100_000)))
    ratios = [
        speed_up("network, 12,000 rows", None, 12_000, 45),
        speed_up("MLP, 4,000 rows", MLPRegressor(), 4000, 80),
        ceiling(),
    ]
    report(
        "speed",
        format_table(["Comparison", "First (s)", "Second (s)", "Ratio"], ratios),
        format_table(["Shape", "Seconds an iteration", "Peak memory (GiB)"], shapes),
        format_table(["Blend on", "Seconds", "Peak memory (GiB)"], blends),
    )


if __name__ == "__main__":
    main()
