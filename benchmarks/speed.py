"""The time and the memory that fits and reports take."""

import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import (
    Case,
    Command,
    default_forest,
    default_model,
    encoded,
    fixed_length,
    format_table,
    geometric_mean,
    measure,
    option,
    prepare,
    race,
    report,
)
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.neural_network import MLPRegressor
from sklearn.utils.parallel import Parallel, delayed
from tables import (
    FRAMES_FOLDER,
    TASKS,
    Source,
    as_table,
    cases,
    load_frames,
    read_source,
    split_frames,
)
from tqdm import tqdm

from skbootstop import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapBlendSurvival,
)
from skbootstop.report import make_report

command = Command(__doc__)


# Against a forest ---------------------------------------------------------------------

# Few of the frames that are set aside have 1,000 rows to train on, so these join them.
LONG_FRAMES = {
    "regression": {
        "wife_hours": Source("Ecdat::HI", "whrswk", ("wght",)),
        "mathematics": Source("wooldridge::catholic", "math12", ("id",)),
        "food_share": Source("Ecdat::BudgetFood", "wfood"),
        "earnings": Source("AER::CPSSW8", "earnings"),
        "humidity": Source("nycflights13::weather", "humid", ("dewp", "time_hour")),
        "exam": Source("mlmRev::Exam", "normexam"),
        "atlantic_wage": Source("ISLR::Wage", "wage", ("logwage",)),
    },
    "classification": {
        "default": Source("ISLR::Default", "default"),
        "caravan": Source("ISLR::Caravan", "Purchase"),
        "arrests": Source("carData::Arrests", "released"),
        "poverty": Source("carData::WVS", "poverty"),
        "spam": Source("DAAG::spam7", "yesno"),
        "loans": Source("modeldata::lending_club", "Class"),
        "injury": Source("DAAG::nassCDS", "dvcat", ("caseid", "weight")),
        # This one did serve for tuning. With 32 classes, it is the slowest known.
        "leaves": Source("modeldata::leaf_id_flavia", "species"),
    },
}
# The training rows, the splits, the tasks and the models of each comparison.
RUNS = (
    (200, 2, TASKS, ("network", "blend")),
    (1000, 1, TASKS, ("network", "blend")),
    (5000, 1, TASKS[:1], ("blend",)),
)
KEYS = ["Model", "Task", "Rows", "Table"]


def each_case() -> Iterator[tuple[int, Case, tuple[str, ...]]]:
    """Yield the splits; only at 200 rows may a table be too short, and give fewer."""
    for task in TASKS:
        frames = load_frames(task, "set-aside")
        for name, source in LONG_FRAMES[task].items():
            frames[name] = as_table(read_source(source), task)
        for n_rows, n_splits, tasks, models in RUNS:
            if task in tasks:
                for case in split_frames(frames, n_rows, n_splits):
                    yield n_rows, case, models


def interval_cost(blend: Any, X: pd.DataFrame) -> float:
    """Return the time of `predict_interval` over that of `predict`."""
    interval, plain = race(
        lambda: blend.predict_interval(X), lambda: blend.predict(X), repeats=3
    )
    return interval / plain


def time_fits(is_timed: bool) -> pd.DataFrame:
    """Return each table's mean test loss, and mean times over the rival's."""
    found = []
    for n_rows, case, models in tqdm(list(each_case())):
        unit = measure(default_forest(case), case).seconds if is_timed else np.nan
        for name in models:
            model = default_model(name, case)
            loss, seconds = measure(model, case)
            has_interval = is_timed and (name, case.task) == ("blend", TASKS[0])
            interval = interval_cost(model, case.X_test) if has_interval else np.nan
            key = name, case.task, n_rows, case.table
            found.append((*key, loss, seconds / unit, interval))
    columns = [*KEYS, "loss", "time", "interval"]
    return pd.DataFrame(found, columns=columns).groupby(KEYS).mean()


@command.experiment(
    "forest",
    option("--save", type=Path, help="only write the losses to this file"),
    option("--against", type=Path, help="losses that --save has written"),
)
def run_forest(save: Path | None, against: Path | None) -> None:
    """Fit times over a default random forest's, on frames on which nothing was chosen.

    To compare test losses with another release, run this under that release with
    --save FILE, and then under this one with --against FILE.
    """
    found = time_fits(is_timed=save is None)
    if save:
        found["loss"].to_csv(save)
        return
    found["loss"] /= pd.read_csv(against, index_col=KEYS)["loss"] if against else np.nan
    rows = [
        [
            *key,
            len(each),
            f"{each['time'].median():.2f}",
            f"{each['time'].max():.1f} ({each['time'].idxmax()[-1]})",
            f"{each['loss'].median():.3f}",
            f"{geometric_mean(each['loss'].to_numpy()):.3f}",
            f"{each['interval'].median():.1f}",
        ]
        for key, each in found.groupby(KEYS[:-1])
    ]
    header = [*KEYS[:-1], "Tables", "Time", "Slowest", "Loss", "Its mean", "Interval"]
    report("speed_forest", format_table(header, rows), found.round(3).to_string())


# Raw frames ---------------------------------------------------------------------------


def encoding_cost(case: Case) -> float:
    """Time eight iterations on the raw frame, over eight on it encoded."""
    model = default_model("network", case).set_params(max_iter=8, n_iter_no_change=None)
    numbers = encoded(model)[0].fit_transform(case.X)
    raw, ready = race(
        lambda: clone(model).fit(case.X, case.y),
        lambda: clone(model).fit(numbers, case.y),
        repeats=5,
    )
    return raw / ready


@command.experiment("encoding", FRAMES_FOLDER)
def run_encoding(data: Path | None) -> None:
    """The time of a fit on a raw frame with text, over that on the frame encoded."""
    costs = [
        encoding_cost(case)
        for task in TASKS
        for case in tqdm(list(cases(task, which="all", data_dir=data, n_splits=1)))
        if case.X.select_dtypes(exclude="number").shape[1]
    ]
    report(
        "speed_encoding",
        f"On {len(costs)} frames with text, a raw fit takes a median "
        f"{np.median(costs):.2f} of the encoded time, and at most {max(costs):.2f}.",
    )


# Large tables, and two workers --------------------------------------------------------

SHAPES = ((2_000, 20), (20_000, 20), (200_000, 20), (10_000, 20), (10_000, 1_000))

# Workers' processor time is not this process's, so these go by the wall clock.
wall_race = partial(race, clock=time.perf_counter)


def problem(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a noisy, curved problem on the scale that an MLP needs."""
    X, y = make_friedman1(n_rows, n_columns, noise=1.0, random_state=0)
    X -= 0.5
    return X, (y - y.mean()) / y.std()


def speed_up(name: str, base: Any, n_rows: int, n_iter: int) -> list[Any]:
    """Time one worker against two warm ones."""
    X, y = problem(n_rows, 20)
    fixed_length(base, 2, n_jobs=2).fit(X, y)
    one, two = wall_race(
        lambda: fixed_length(base, n_iter).fit(X, y),
        lambda: fixed_length(base, n_iter, n_jobs=2).fit(X, y),
        repeats=3,
    )
    return [f"One worker over two, {name}", one, two, one / two]


def ceiling() -> list[Any]:
    """Time two jobs that need no coordination: the most that two cores can give."""
    X, y = problem(4000, 20)
    jobs = [delayed(fixed_length(MLPRegressor(), 25).fit)(X, y)] * 2
    one, two = wall_race(
        lambda: Parallel(1)(jobs), lambda: Parallel(2, max_nbytes=None)(jobs), repeats=3
    )
    return ["One worker over two, two separate fits", one, two, one / two]


def peak_memory() -> float:
    """Return the most memory that this process has held, in GiB."""
    import resource  # Windows lacks it, and can still run the other experiments

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure_shape(shape: tuple[int, int], n_iter: int = 10) -> tuple[float, float]:
    """Return the time an iteration and this process's peak memory, in GiB."""
    prepare()
    X, y = problem(*shape)
    # First-call costs would flatter the ratios.
    fixed_length(None, 1).fit(X[:200], y[:200])
    (seconds,) = wall_race(lambda: fixed_length(None, n_iter).fit(X, y), repeats=1)
    return seconds / n_iter, peak_memory()


def measure_blend(n_rows: int) -> list[Any]:
    """Return the time of a whole fit on a noisy table, and the peak memory."""
    prepare()
    X, y = make_friedman1(n_rows, 20, noise=5.0, random_state=0)
    (seconds,) = wall_race(
        lambda: BootstrapBlendRegressor(random_state=0).fit(X, y), repeats=1
    )
    return [f"{n_rows:,} x 20", seconds, peak_memory()]


def scaling(rounds: int = 2) -> list[list[Any]]:
    """Time the shapes in turn, so that a drift in the machine's speed hits all."""
    # A fresh process for each fit, so that each has its own peak.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = np.array([list(pool.map(measure_shape, SHAPES)) for _ in range(rounds)])
    return [
        ["{:,} x {:,}".format(*shape), seconds.min(), peaks.max()]
        for shape, (seconds, peaks) in zip(SHAPES, runs.transpose(1, 2, 0), strict=True)
    ]


@command.experiment("scaling")
def run_scaling() -> None:
    """How time and memory grow with the table, and what a second worker gains."""
    shapes = scaling()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        blends = list(pool.map(measure_blend, (1_000, 5_000, 100_000)))
    ratios = [
        speed_up("network, 12,000 rows", None, 12_000, 45),
        speed_up("MLP, 4,000 rows", MLPRegressor(), 4000, 80),
        ceiling(),
    ]
    report(
        "speed_scaling",
        format_table(["Comparison", "First (s)", "Second (s)", "Ratio"], ratios),
        format_table(["Shape", "Seconds an iteration", "Peak memory (GiB)"], shapes),
        format_table(["Blend on", "Seconds", "Peak memory (GiB)"], blends),
    )


# The report ---------------------------------------------------------------------------

N_ROWS, N_COLUMNS, N_TABLES = 200, 20, 3


def report_cost(kind: type, seed: int) -> list[float]:
    """Return the fit's seconds, two reports' multiples of that, and the megabytes."""
    rng = np.random.RandomState(seed)
    X = rng.randn(2 * N_ROWS, N_COLUMNS)
    y = X[:, :6].sum(axis=1) + np.abs(2 * X[:, 6]) + rng.randn(2 * N_ROWS)
    if kind is BootstrapBlendClassifier:
        y = y > np.median(y)
    elif kind is BootstrapBlendSurvival:
        y = np.rec.fromarrays([rng.rand(2 * N_ROWS) < 0.7, np.exp(-y)])
    (X, X_test), (y, y_test) = np.split(X, 2), np.split(y, 2)
    clock = [time.process_time()]
    model = kind(random_state=seed).fit(X, y)
    clock.append(time.process_time())
    for cohort in ({}, {"X_test": X_test, "y_test": y_test}):
        page = make_report(model, X, y, **cohort).to_html()
        clock.append(time.process_time())
    fit, *reports = np.diff(clock)
    return [fit, *(reports / fit), len(page.encode()) / 1e6]


@command.experiment("report")
def run_report() -> None:
    """What a report costs beside the blend's fit, on 200 rows and 20 columns."""
    kinds = BootstrapBlendRegressor, BootstrapBlendClassifier, BootstrapBlendSurvival
    rows = [
        [
            kind.__name__,
            *np.median([report_cost(kind, s) for s in range(N_TABLES)], axis=0),
        ]
        for kind in kinds
    ]
    head = ["", "Fit, seconds", "Report over fit", "With a cohort", "MB"]
    report("speed_report", format_table(head, rows))


if __name__ == "__main__":
    command.run()
