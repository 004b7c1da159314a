"""What it costs to wrap a learner of scikit-learn, LightGBM or XGBoost."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from common import format_table, prepare, report
from sklearn import ensemble
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.impute import SimpleImputer
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, scale

from skbootstop import (
    BootstrapEarlyStoppingRegressor,
    BootstrapSearchCV,
    FeedForwardRegressor,
)

# Rows, columns, hidden layers, members and epochs.
MLP_SIZES = (
    (200, 10, (100,), 15, 100),
    (200, 10, (16,), 15, 100),
    (200, 10, (64, 64), 15, 50),
    (2_000, 20, (100,), 15, 10),
    (20_000, 20, (100,), 4, 4),
    (2_000, 1_000, (16,), 4, 6),
    (1_000, 50, (512, 512), 2, 5),
)
DECAYS = {"estimator__alpha": [0.001, 0.01, 0.1, 1.0, 3.0, 10.0]}
N_ROUNDS = 200


class SteppedMLP(MLPRegressor):
    """As a subclass, it is trained one member at a time, by ``partial_fit``."""


class SteppedSGD(SGDRegressor):
    """As a subclass, it is stepped like any learner with ``partial_fit``."""


def problem(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a noisy, curved problem on the scale that an MLP needs."""
    X, y = make_friedman1(n_rows, n_columns, noise=1.0, random_state=0)
    return scale(X), scale(y)


def wrap(base: Any, n_iter: int, n_members: int) -> BootstrapEarlyStoppingRegressor:
    """Return a wrapper that takes exactly `n_iter` iterations."""
    model = BootstrapEarlyStoppingRegressor(base, n_iter_no_change=None, random_state=0)
    return model.set_params(max_iter=n_iter, n_estimators=n_members)


def race(models: list[Any], X: Any, y: np.ndarray, repeats: int) -> list[float]:
    """Fit the models in turn, and return each one's least processor time."""
    seconds = np.empty((repeats, len(models)))
    for index in np.ndindex(seconds.shape):
        start = time.process_time()
        models[index[1]].fit(X, y)
        seconds[index] = time.process_time() - start
    return seconds.min(axis=0).tolist()


def mlp(repeats: int) -> str:
    """Time stacked members against stepped ones, and against one plain fit."""
    rows = []
    for n_rows, n_columns, layers, n_members, n_iter in MLP_SIZES:
        models = [
            wrap(kind(hidden_layer_sizes=layers), n_iter, n_members)
            for kind in (MLPRegressor, SteppedMLP)
        ]
        plain = MLPRegressor(
            hidden_layer_sizes=layers, max_iter=n_iter, n_iter_no_change=n_iter
        )
        data = problem(n_rows, n_columns)
        ours, stepped, one = race([*models, plain], *data, repeats)
        sizes = [f"{n_rows:,} x {n_columns:,}", ", ".join(map(str, layers))]
        rows.append([*sizes, n_members, n_iter, ours, stepped / ours, ours / one])
    header = ["Table", "Hidden units", "Members", "Epochs", "Seconds"]
    return format_table(
        [*header, "Times faster than stepping", "Cost in plain fits"], rows
    )


def search(repeats: int) -> str:
    """Time both searches over an MLP's weight decay, stacked and stepped."""
    X, y = (scale(each[:200]) for each in load_diabetes(return_X_y=True))
    searches = {
        "BootstrapSearchCV": BootstrapSearchCV,
        "GridSearchCV, 5 folds": partial(GridSearchCV, cv=5),
    }
    wrappers = [
        BootstrapEarlyStoppingRegressor(kind(), random_state=0)
        for kind in (MLPRegressor, SteppedMLP)
    ]
    rows = [
        [name, *race([kind(each, DECAYS) for each in wrappers], X, y, repeats)]
        for name, kind in searches.items()
    ]
    return format_table(["Search", "Seconds, stacked", "Seconds, stepped"], rows)


def sgd(repeats: int) -> str:
    """Time a member's step, against that of a learner without a path of its own."""
    n_iter, n_members = 100, 15
    models = [wrap(kind(), n_iter, n_members) for kind in (SGDRegressor, SteppedSGD)]
    seconds = race(models, *problem(200, 10), repeats)
    rows = [
        [name, 1000 * each / n_iter / n_members]
        for name, each in zip(("SGDRegressor", "A subclass"), seconds, strict=True)
    ]
    return format_table(["Base", "Milliseconds a step"], rows)


def pipeline(repeats: int) -> str:
    """Time a Pipeline base on a frame, against its learner on the encoded table."""
    X, y = problem(200, 8)
    rng = np.random.RandomState(0)
    X[::9, 6] = np.nan
    frame = pd.DataFrame(X).add_prefix("x")
    frame["site"], frame["ward"] = rng.choice(list("abcd"), (2, 200))
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["site", "ward"]),
        remainder=SimpleImputer(),
    )
    rows = []
    for learner in (FeedForwardRegressor(), MLPRegressor()):
        piped, bare = (
            BootstrapEarlyStoppingRegressor(base, random_state=0)
            for base in (make_pipeline(encode, learner), learner)
        )
        (inside,) = race([piped], frame, y, repeats)
        (outside,) = race([bare], clone(encode).fit_transform(frame), y, repeats)
        rows.append([type(learner).__name__, inside, outside])
    header = ["Learner", "Seconds in a Pipeline", "Seconds on the encoded table"]
    return format_table(header, rows)


def boosters(repeats: int) -> str:
    """Time a member against one plain fit of the same length."""
    found = {
        "GradientBoostingRegressor": ensemble.GradientBoostingRegressor(),
        "HistGradientBoostingRegressor": ensemble.HistGradientBoostingRegressor(),
    }
    for package, name in (("lightgbm", "LGBMRegressor"), ("xgboost", "XGBRegressor")):
        if find_spec(package):
            kind = partial(getattr(import_module(package), name), n_jobs=1, verbosity=0)
            found[name] = kind()
            found[f"{name}, colsample_bytree=0.8"] = kind(colsample_bytree=0.8)
    rows = []
    for name, booster in found.items():
        if name.startswith("LGBM"):
            booster.set_params(verbosity=-1)
        count = "max_iter" if hasattr(booster, "max_iter") else "n_estimators"
        models = [
            wrap(booster, N_ROUNDS, 2),
            clone(booster).set_params(**{count: N_ROUNDS}),
        ]
        two, plain = race(models, *problem(1000, 20), repeats)
        rows.append([name, two / 2, two / 2 / plain])
    return format_table(["Base", "Seconds a member", "Cost in plain fits"], rows)


PARTS: dict[str, Callable[[int], str]] = {
    each.__name__: each for each in (mlp, search, sgd, pipeline, boosters)
}


def main() -> None:
    """Measure the chosen parts, each side by side in one run."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    prepare()
    for name in args.parts:
        report(f"learners_{name}", PARTS[name](args.repeats))


if __name__ == "__main__":
    main()
