"""What the benchmarks share: the command line, models, measures and reports."""

import argparse
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.compose import (
    make_column_selector,
    make_column_transformer,
)
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import skbootstop

OUTPUT = Path(__file__).parent / "output"
PAPER_NETWORK = {
    "n_hidden": 8,
    "activation": "tanh",
    "damping_decay": 0.75,
    "unskew": False,
    "relevance": False,
    "spread": False,
}
DECAYS = {"estimator__alpha": [0.001, 0.01, 0.1, 1.0, 3.0, 10.0]}
MODELS = {
    "network": {
        "regression": skbootstop.BootstrapEarlyStoppingRegressor,
        "classification": skbootstop.BootstrapEarlyStoppingClassifier,
        "survival": skbootstop.BootstrapEarlyStoppingSurvival,
    },
    "blend": {
        "regression": skbootstop.BootstrapBlendRegressor,
        "classification": skbootstop.BootstrapBlendClassifier,
        "survival": skbootstop.BootstrapBlendSurvival,
    },
}
FORESTS = {
    "regression": RandomForestRegressor,
    "classification": RandomForestClassifier,
}
# A forest can give a class no vote, and one such row would make its log loss infinite.
LEAST_PROBABILITY = 1e-4


# The command line ---------------------------------------------------------------------

Option = tuple[str, dict[str, Any]]
Experiment = Callable[..., None]


def option(flag: str, **settings: Any) -> Option:
    """Describe an experiment's option, in the terms of ``add_argument``."""
    return flag, settings


def integer(flag: str, default: int) -> Option:
    """Describe an option that takes a whole number."""
    return option(flag, type=int, default=default, help="the default is %(default)s")


class Command:
    """A script's experiments, of which its first argument names the one to run."""

    def __init__(self, doc: str | None) -> None:
        self._parser = argparse.ArgumentParser(description=doc)
        self._experiments = self._parser.add_subparsers(
            title="experiments", required=True
        )

    def experiment(
        self, name: str, *options: Option
    ) -> Callable[[Experiment], Experiment]:
        """Register a function, which gets the options as keyword arguments."""

        def register(function: Experiment) -> Experiment:
            doc = function.__doc__ or ""
            parser = self._experiments.add_parser(
                name, help=doc.split("\n")[0].replace("%", "%%"), description=doc
            )
            for flag, settings in options:
                parser.add_argument(flag, **settings)
            parser.set_defaults(experiment=function)
            return function

        return register

    def run(self) -> None:
        """Run the experiment that the command line names."""
        options = vars(self._parser.parse_args())
        prepare()
        options.pop("experiment")(**options)


def prepare() -> None:
    """Give every model one thread, and keep peers' warnings off the progress bar."""
    threadpool_limits(1)
    warnings.simplefilter("ignore")
    OUTPUT.mkdir(exist_ok=True)


# Splits and models --------------------------------------------------------------------


class Case(NamedTuple):
    """One split of one table."""

    table: str
    seed: int
    X: Any  # a raw frame, or a standardized array
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray

    @property
    def task(self) -> str:
        """Either "regression" or "classification"."""
        return "regression" if self.y.dtype.kind == "f" else "classification"


def default_model(name: str, case: Case) -> Any:
    """Return the default "network" or "blend" for a split's task, with its seed."""
    return MODELS[name][case.task](random_state=case.seed)


def default_forest(case: Case) -> Pipeline:
    """Return the random forest whose time is the unit of fit times."""
    return encoded(FORESTS[case.task](random_state=case.seed))


def fixed_length(base: Any, n_iter: int, **settings: Any) -> Any:
    """Return a wrapper that takes exactly `n_iter` iterations."""
    return skbootstop.BootstrapEarlyStoppingRegressor(
        base, max_iter=n_iter, n_iter_no_change=None, random_state=0, **settings
    )


def encoded(model: Any) -> Pipeline:
    """Put one-hot coding, imputing and scaling before a model."""
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True), StandardScaler()
    )
    # A gap in a text column becomes a category of its own.
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (text, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, model)


# Losses and times ---------------------------------------------------------------------


class Result(NamedTuple):
    """A model's test loss, and the processor time of its fit."""

    loss: float
    seconds: float


def mse(predicted: np.ndarray, y: np.ndarray) -> float:
    """Return the mean squared error."""
    return float(np.mean((predicted - y) ** 2))


def loss(model: Any, X: Any, y: np.ndarray) -> float:
    """Return a fitted model's mean squared error, or for classes its log loss."""
    if not is_classifier(model):
        return mse(model.predict(X), y)
    is_truth = y[:, None] == np.asarray(model.classes_)
    chances = np.sum(model.predict_proba(X) * is_truth, axis=1)
    return float(-np.mean(np.log(np.maximum(chances, LEAST_PROBABILITY))))


def measure(model: Any, case: Case) -> Result:
    """Fit the model in place on the training rows, and test it."""
    start = time.process_time()
    model.fit(case.X, case.y)
    seconds = time.process_time() - start
    return Result(loss(model, case.X_test, case.y_test), seconds)


def test_loss(model: Any, case: Case) -> float:
    """Fit the model in place, and return its test MSE or log loss."""
    return measure(model, case).loss


def race(
    *jobs: Callable[[], Any],
    repeats: int,
    clock: Callable[[], float] = time.process_time,
) -> list[float]:
    """Return each job's least time. They take turns, so that a drift hits them all."""
    seconds = np.empty((repeats, len(jobs)))
    for index in np.ndindex(seconds.shape):
        start = clock()
        jobs[index[1]]()
        seconds[index] = clock() - start
    return seconds.min(axis=0).tolist()


# Reports ------------------------------------------------------------------------------


def mean_by_table(losses: Iterable[tuple[str, dict[str, float]]]) -> pd.DataFrame:
    """Average (table, losses by model) pairs: a row a table, and a column a model."""
    by_table = defaultdict(list)
    for table, by_model in losses:
        by_table[table].append(by_model)
    means = {
        table: pd.DataFrame(splits).mean(skipna=False)
        for table, splits in by_table.items()
    }
    return pd.DataFrame(means).T


def geometric_mean(values: Any, axis: int | None = None) -> Any:
    """Return the geometric mean, the fair average of ratios."""
    return np.exp(np.mean(np.log(values), axis=axis))


def format_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Lay out rows as a reStructuredText table."""
    cells = [
        [f"{value:#.3g}" if isinstance(value, float) else str(value) for value in row]
        for row in (header, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rule = "  ".join("=" * width for width in widths)
    head, *body = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    return "\n".join([rule, head, rule, *body, rule])


def report(name: str, *sections: str) -> None:
    """Print the sections, and save them in the output folder."""
    text = "\n\n".join(sections) + "\n"
    (OUTPUT / f"{name}.txt").write_text(text)
    print(text)
