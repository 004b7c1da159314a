"""Splits of the frames, and the peers' losses on them, which are kept on disk.

An experiment needs only a few lines::

    for case in cases("regression", 200, "tuning"):
        print(case.table, test_loss(model, case) / min(peer_losses(case).values()))

Delete ``output/peers`` after changing a peer or the loss.
"""

import json
import os
import time
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import OUTPUT
from frames import load_frames
from losses import loss
from peers import HOLDOUT_NETWORK, PEERS, make_peer

CACHE = OUTPUT / "peers"
# Up to this many training rows every table takes part, a smaller one with three
# quarters of its rows. Beyond it, a table must have the rows and `MIN_TEST_ROWS` more.
SMALL_ROWS = 200
MIN_TEST_ROWS = 300
MAX_TEST_ROWS = 1000


class Case(NamedTuple):
    """One split of one raw frame."""

    table: str
    seed: int
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray

    @property
    def task(self) -> str:
        """Either "regression" or "classification"."""
        return "regression" if self.y.dtype.kind == "f" else "classification"


class Result(NamedTuple):
    """A model's test loss, and the processor time of its fit."""

    loss: float
    seconds: float


def default_splits(n_rows: int) -> int:
    """Return the number of splits; large ones are slower, and less noisy."""
    return 4 if n_rows <= SMALL_ROWS else 2 if n_rows <= 1000 else 1


def cases(
    task: str,
    n_rows: int = SMALL_ROWS,
    which: str = "tuning",
    data_dir: Path | str | None = None,
    n_splits: int | None = None,
) -> Iterator[Case]:
    """Yield random splits of the "tuning", "set-aside" or "all" tables.

    Test rows of a class that the training rows lack are left out, for every model.
    """
    for table, (X, y) in load_frames(task, which, data_dir).items():
        if n_rows > SMALL_ROWS and len(y) < n_rows + MIN_TEST_ROWS:
            continue
        n_train = n_rows if n_rows > SMALL_ROWS else min(n_rows, len(y) * 3 // 4)
        for seed in range(default_splits(n_rows) if n_splits is None else n_splits):
            order = np.random.default_rng(seed).permutation(len(y))
            train, test = order[:n_train], order[n_train:][:MAX_TEST_ROWS]
            if task == "classification":
                test = test[np.isin(y[test], y[train])]
            yield Case(table, seed, X.iloc[train], y[train], X.iloc[test], y[test])


def measure(model: Any, case: Case) -> Result:
    """Fit the model in place on the training rows, and test it."""
    start = time.process_time()
    model.fit(case.X, case.y)
    seconds = time.process_time() - start
    return Result(loss(model, case.X_test, case.y_test), seconds)


def test_loss(model: Any, case: Case) -> float:
    """Fit the model in place, and return its test MSE or log loss."""
    return measure(model, case).loss


def cached(name: str, case: Case, compute: Callable[[], Result]) -> Result:
    """Return the result stored under a model's name, computing it if there is none."""
    # The checksum keeps a changed table from being given the old one's results.
    rows = pd.util.hash_pandas_object(
        pd.concat([case.X, pd.Series(case.y, case.X.index)], axis=1)
    ).to_numpy()
    split = f"{len(case.y)}-{case.seed}-{zlib.crc32(rows.tobytes()):08x}"
    path = CACHE / case.table / f"{split}-{name.replace(' ', '_')}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # Renamed when whole, so that two runs can share the folder.
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(compute()._asdict()))
        draft.replace(path)
    return Result(**json.loads(path.read_text()))


def peer_result(name: str, case: Case) -> Result:
    """Return one peer's result, which is NaN if a holdout cannot be drawn."""

    def compute() -> Result:
        model = make_peer(name, case.task, case.seed, len(case.y))
        with warnings.catch_warnings(action="ignore"):
            try:
                return measure(model, case)
            except ValueError:
                # A stratified holdout needs two rows of each class, and room for all.
                if name == HOLDOUT_NETWORK and case.task == "classification":
                    return Result(np.nan, np.nan)
                raise

    return cached(name, case, compute)


def peer_losses(case: Case) -> dict[str, float]:
    """Return the test loss of each of the six peers."""
    return {name: peer_result(name, case).loss for name in PEERS[case.task]}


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
