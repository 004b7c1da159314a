"""Tables, splits and reports that the benchmarks share."""

import argparse
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from skbootstop import BootstrapEarlyStoppingClassifier, BootstrapEarlyStoppingRegressor
from skbootstop.datasets import load_fmri, load_sunspots, make_lagged

OUTPUT = Path(__file__).parent / "output"
MAX_TRAINING_ROWS = 200
PAPER_NETWORK = {
    "n_hidden": 8,
    "activation": "tanh",
    "damping_decay": 0.75,
    "unskew": False,
    "relevance": False,
    "spread": False,
}

Tables = dict[str, tuple[np.ndarray, np.ndarray]]


class Split(NamedTuple):
    """One standardized split of one table."""

    table: str
    seed: int
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def make_parser(doc: str | None, n_splits: int = 5) -> argparse.ArgumentParser:
    """Return a parser with the options of every benchmark on tables."""
    parser = argparse.ArgumentParser(description=doc)
    parser.add_argument(
        "--data", type=Path, help="a folder of CSV tables: a header, the target last"
    )
    parser.add_argument("--splits", type=int, default=n_splits)
    return parser


def prepare() -> None:
    """Give every model one thread, and keep peers' warnings off the progress bar."""
    threadpool_limits(1)
    warnings.simplefilter("ignore")
    OUTPUT.mkdir(exist_ok=True)


def load_tables(folder: Path | None, classify: bool = False) -> Tables:
    """Read a folder's tables, or those that installed packages ship."""
    if folder is None:
        return _shipped_classification() if classify else _shipped_regression()
    tables = {}
    for path in sorted(folder.glob("*.csv")):
        values = np.loadtxt(path, delimiter=",", skiprows=1)
        y = values[:, -1]
        tables[path.stem] = values[:, :-1], y.astype(int) if classify else y
    if not tables:
        raise SystemExit(f"{folder} holds no CSV files.")
    return tables


def _shipped_regression() -> Tables:
    wine, cancer = datasets.load_wine().data, datasets.load_breast_cancer().data
    sunspots, fmri = make_lagged(load_sunspots().series, 12), load_fmri()
    scans = make_lagged(fmri.series, 10, exog=fmri.stimulus)
    return {
        "diabetes": datasets.load_diabetes(return_X_y=True),
        "wine_alcohol": (wine[:, 1:], wine[:, 0]),
        "cancer_worst_area": (cancer[:, :20], cancer[:, 23]),
        "sunspots": (sunspots.X, sunspots.y),
        "fmri": (scans.X, scans.y),
    }


def _shipped_classification() -> Tables:
    names = ("iris", "wine", "breast_cancer", "digits")
    return {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in names}


def each_split(tables: Tables, n_splits: int) -> Iterator[Split]:
    """Yield random splits with a progress bar; integer targets are classes."""
    pairs = [(name, seed) for name in tables for seed in range(n_splits)]
    for name, seed in (bar := tqdm(pairs)):
        bar.set_description(name)
        X, y = tables[name]
        classify = y.dtype.kind == "i"
        X, X_test, y, y_test = train_test_split(
            X,
            y,
            train_size=min(MAX_TRAINING_ROWS, len(y) * 3 // 4),
            stratify=y if classify else None,
            random_state=seed,
        )
        if not classify:
            y, y_test = (y - y.mean()) / y.std(), (y_test - y.mean()) / y.std()
        scaler = StandardScaler().fit(X)
        yield Split(
            name, seed, scaler.transform(X), y, scaler.transform(X_test), y_test
        )


def default_model(seed: int, classify: bool) -> Any:
    """Return the package's default."""
    if classify:
        return BootstrapEarlyStoppingClassifier(random_state=seed)
    return BootstrapEarlyStoppingRegressor(random_state=seed)


def measure(model: Any, split: Split) -> tuple[float, float]:
    """Return a regressor's test MSE and the seconds that it took to fit."""
    start = time.perf_counter()
    model.fit(split.X, split.y)
    seconds = time.perf_counter() - start
    return mse(model.predict(split.X_test), split.y_test), seconds


def geometric_mean(values: Any, axis: int | None = None) -> Any:
    """Return the geometric mean, the fair average of ratios."""
    return np.exp(np.mean(np.log(values), axis=axis))


def mse(predicted: np.ndarray, y: np.ndarray) -> float:
    """Return the mean squared error."""
    return float(np.mean((predicted - y) ** 2))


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
