"""What it costs to wrap a learner of scikit-learn, LightGBM or XGBoost."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from common import DECAYS, Command, fixed_length, format_table, integer, race, report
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

command = Command(__doc__)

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
N_ROUNDS = 200
REPEATS = integer("--repeats", 3)


class SteppedMLP(MLPRegressor):
    """As a subclass, it is trained one member at a time, by ``partial_fit``."""


class SteppedSGD(SGDRegressor):
    """As a subclass, it is stepped like any learner with ``partial_fit``."""


def problem(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a noisy, curved problem on the scale that an MLP needs."""
    X, y = make_friedman1(n_rows, n_columns, noise=1.0, random_state=0)
    return scale(X), scale(y)


def race_fits(models: list[Any], X: Any, y: np.ndarray, repeats: int) -> list[float]:
    """Fit the models in turn, and return each one's least processor time."""
    return race(*(partial(model.fit, X, y) for model in models), repeats=repeats)


@command.experiment("mlp", REPEATS)
def run_mlp(repeats: int) -> None:
    """Time stacked members against stepped ones, and against one plain fit."""
    rows = []
    for n_rows, n_columns, layers, n_members, n_iter in MLP_SIZES:
        models = [
            fixed_length(
                kind(hidden_layer_sizes=layers), n_iter, n_estimators=n_members
            )
            for kind in (MLPRegressor, SteppedMLP)
        ]
        plain = MLPRegressor(
            hidden_layer_sizes=layers, max_iter=n_iter, n_iter_no_change=n_iter
        )
        data = problem(n_rows, n_columns)
        ours, stepped, one = race_fits([*models, plain], *data, repeats)
        sizes = [f"{n_rows:,} x {n_columns:,}", ", ".join(map(str, layers))]
        rows.append([*sizes, n_members, n_iter, ours, stepped / ours, ours / one])
    header = ["Table", "Hidden units", "Members", "Epochs", "Seconds"]
    report(
        "learners_mlp",
        format_table(
            [*header, "Times faster than stepping", "Cost in plain fits"], rows
        ),
    )


@command.experiment("search", REPEATS)
def run_search(repeats: int) -> None:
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
        [name, *race_fits([kind(each, DECAYS) for each in wrappers], X, y, repeats)]
        for name, kind in searches.items()
    ]
    report(
        "learners_search",
        format_table(["Search", "Seconds, stacked", "Seconds, stepped"], rows),
    )


@command.experiment("sgd", REPEATS)
def run_sgd(repeats: int) -> None:
    """Time a member's step, against that of a learner without a path of its own."""
    n_iter, n_members = 100, 15
    models = [
        fixed_length(kind(), n_iter, n_estimators=n_members)
        for kind in (SGDRegressor, SteppedSGD)
    ]
    seconds = race_fits(models, *problem(200, 10), repeats)
    rows = [
        [name, 1000 * each / n_iter / n_members]
        for name, each in zip(("SGDRegressor", "A subclass"), seconds, strict=True)
    ]
    report("learners_sgd", format_table(["Base", "Milliseconds a step"], rows))


@command.experiment("pipeline", REPEATS)
def run_pipeline(repeats: int) -> None:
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
        (inside,) = race_fits([piped], frame, y, repeats)
        (outside,) = race_fits([bare], clone(encode).fit_transform(frame), y, repeats)
        rows.append([type(learner).__name__, inside, outside])
    header = ["Learner", "Seconds in a Pipeline", "Seconds on the encoded table"]
    report("learners_pipeline", format_table(header, rows))


@command.experiment("boosters", REPEATS)
def run_boosters(repeats: int) -> None:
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
        length = "max_iter" if hasattr(booster, "max_iter") else "n_estimators"
        models = [
            fixed_length(booster, N_ROUNDS, n_estimators=2),
            clone(booster).set_params(**{length: N_ROUNDS}),
        ]
        two, plain = race_fits(models, *problem(1000, 20), repeats)
        rows.append([name, two / 2, two / 2 / plain])
    report(
        "learners_boosters",
        format_table(["Base", "Seconds a member", "Cost in plain fits"], rows),
    )


if __name__ == "__main__":
    command.run()
