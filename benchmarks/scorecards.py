"""What an additive model and its scorecard cost, and whether the card says so truly."""

import time
from typing import Any

import numpy as np
import pandas as pd
from common import MODELS, Command, format_table, geometric_mean, integer, loss, report
from sklearn.model_selection import train_test_split
from tables import FRAMES_FOLDER, TASKS, load_frames, selection
from tqdm import tqdm

from skbootstop import AdditivePathClassifier, AdditivePathRegressor
from skbootstop.scorecard import make_scorecard

command = Command(__doc__)
LEARNERS = dict(
    zip(TASKS, (AdditivePathRegressor, AdditivePathClassifier), strict=True)
)
OPTIONS = selection("--tables", "set-aside"), FRAMES_FOLDER, integer("--splits", 3)


def splits_of(task: str, which: str, data: Any, n_splits: int) -> list[list[Any]]:
    """Return splits with up to 200 training rows, of tables that a card can serve."""
    return [
        train_test_split(
            X,
            y,
            train_size=min(200, len(y) // 2),
            test_size=min(1000, len(y) // 2),
            random_state=seed,
            stratify=None if task == "regression" else y,
        )
        for X, y in load_frames(task, which, data).values()
        if task == "regression" or len(set(y)) == 2
        for seed in range(n_splits)
    ]


def timed(call: Any, *args: Any) -> tuple[Any, float]:
    """Return a call's result and its processor time."""
    start = time.process_time()
    return call(*args), time.process_time() - start


def judge_card(task: str, X: Any, new: Any, y: Any, y_new: Any) -> list[float]:
    """Return the card's loss and time over the blend's, its size and its honesty."""
    blend, seconds = timed(MODELS["blend"][task](random_state=0).fit, X, y)
    card, own = timed(make_scorecard, blend, X, y)
    if task == "regression":
        ratio = np.mean((card.predict(new) - y_new) ** 2) / loss(blend, new, y_new)
        cost = (ratio - 1) * loss(blend, new, y_new) / y_new.var()
    else:
        is_true = y_new[:, None] == blend.classes_
        chances = (
            each.predict_proba(new)[is_true].clip(1e-4) for each in (card, blend)
        )
        ratio = np.divide(*(np.log(each).mean() for each in chances))
        cost = blend.score(new, y_new) - np.mean(card.predict(new) == y_new)
    is_held = card.comparison.low <= cost <= card.comparison.high
    return [ratio, own / seconds, len(card.columns), is_held]


@command.experiment("cards", *OPTIONS)
def run_cards(tables: str, data: Any, splits: int) -> None:
    """The card beside the blend that it is made from."""
    rows = []
    for task in TASKS:
        cases = splits_of(task, tables, data, splits)
        found = np.array([judge_card(task, *case) for case in tqdm(cases)])
        ratio, seconds, size, _ = np.median(found, axis=0)
        cells = (
            f"{ratio:.3f}",
            f"{seconds:.1f}",
            f"{size:g}",
            f"{found[:, 3].mean():.2f}",
        )
        rows.append([task, len(cases), *cells])
    header = ["Task", "Splits", "Loss", "Time", "Columns", "Cost covered"]
    report("scorecards_cards", format_table(header, rows))


@command.experiment("ebm", *OPTIONS, integer("--most", 7))
def run_ebm(tables: str, data: Any, splits: int, most: int) -> None:
    """The stopped additive learner over interpret's EBM without interactions."""
    from interpret import glassbox

    peers = (
        glassbox.ExplainableBoostingRegressor,
        glassbox.ExplainableBoostingClassifier,
    )
    rows = []
    for task, peer in zip(TASKS, peers, strict=True):
        found = []
        for X, new, y, y_new in tqdm(
            splits_of(task, tables, data, splits)[: most * splits]
        ):
            ours = MODELS["network"][task](LEARNERS[task](), refit=True, random_state=0)
            fits = [timed(m.fit, X, y) for m in (ours, peer(interactions=0, n_jobs=1))]
            found.append(np.divide(*([loss(m, new, y_new), t] for m, t in fits)))
        cells = (f"{each:.3f}" for each in geometric_mean(pd.DataFrame(found), axis=0))
        rows.append([task, len(found), *cells])
    report("scorecards_ebm", format_table(["Task", "Splits", "Loss", "Time"], rows))


if __name__ == "__main__":
    command.run()
