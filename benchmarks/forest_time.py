"""Fit times over a default random forest's, on frames on which nothing was chosen.

To compare test losses with another release, run this under that release with
``--save FILE``, and then under this one with ``--against FILE``.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from cases import MAX_TEST_ROWS, MIN_TEST_ROWS, Case, measure
from common import format_table, geometric_mean, prepare, report
from contenders import contenders
from frames import TASKS, Source, load_frames, read_source
from peers import encoded
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from tqdm import tqdm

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
FORESTS = dict(zip(TASKS, (RandomForestRegressor, RandomForestClassifier), strict=True))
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
            frame = read_source(source)
            y = frame.iloc[:, -1].to_numpy().astype(float if task == TASKS[0] else str)
            frames[name] = frame.iloc[:, :-1], y
        for n_rows, n_splits, tasks, models in RUNS:
            for name, (X, y) in frames.items() if task in tasks else ():
                if n_rows > 200 and len(y) < n_rows + MIN_TEST_ROWS:
                    continue
                for seed in range(n_splits):
                    order = np.random.default_rng(seed).permutation(len(y))
                    n_train = n_rows if n_rows > 200 else min(n_rows, len(y) * 3 // 4)
                    train, test = order[:n_train], order[n_train:][:MAX_TEST_ROWS]
                    if task != TASKS[0]:
                        test = test[np.isin(y[test], y[train])]
                    split = X.iloc[train], y[train], X.iloc[test], y[test]
                    yield n_rows, Case(name, seed, *split), models


def interval_cost(blend: object, X: pd.DataFrame) -> float:
    """Return the time of `predict_interval` over that of `predict`."""
    seconds = np.empty((3, 2))
    for trial, which in np.ndindex(seconds.shape):
        start = time.process_time()
        getattr(blend, ("predict_interval", "predict")[which])(X)
        seconds[trial, which] = time.process_time() - start
    return np.divide(*seconds.min(axis=0))


def run(is_timed: bool) -> pd.DataFrame:
    """Return each table's mean test loss, and mean times over the rival's."""
    found = []
    for n_rows, case, models in tqdm(list(each_case())):
        forest = encoded(FORESTS[case.task](random_state=case.seed))
        unit = measure(forest, case).seconds if is_timed else np.nan
        for name in models:
            model = contenders(case.task)[name](case.seed)
            loss, seconds = measure(model, case)
            has_interval = is_timed and (name, case.task) == ("blend", TASKS[0])
            interval = interval_cost(model, case.X_test) if has_interval else np.nan
            key = name, case.task, n_rows, case.table
            found.append((*key, loss, seconds / unit, interval))
    columns = [*KEYS, "loss", "time", "interval"]
    return pd.DataFrame(found, columns=columns).groupby(KEYS).mean()


def main() -> None:
    """Time the models and the forest side by side, and summarize over the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", type=Path, help="only write the losses to this file")
    parser.add_argument("--against", type=Path, help="losses that --save has written")
    options = parser.parse_args()
    prepare()
    found = run(is_timed=options.save is None)
    if options.save:
        found["loss"].to_csv(options.save)
        return
    found["loss"] /= (
        pd.read_csv(options.against, index_col=KEYS)["loss"]
        if options.against
        else np.nan
    )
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
    report("forest_time", format_table(header, rows), found.round(3).to_string())


if __name__ == "__main__":
    main()
