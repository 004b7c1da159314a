"""Whether decision curves, subgroups, stability and Shapley values can be trusted."""

import time
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from common import MODELS, Command, format_table, integer, report
from scipy.special import expit
from sklearn.preprocessing import StandardScaler
from tables import TASKS, as_outcome, load_frames
from tqdm import tqdm, trange

from skbootstop import inspection

command = Command(__doc__)
THRESHOLDS = np.array([0.1, 0.25, 0.5])


def long_frames(least: int) -> list[tuple[str, pd.DataFrame, np.ndarray]]:
    """Return the task, X and y of the real tables of so many rows."""
    return [
        (task, X, y)
        for task in TASKS
        for X, y in load_frames(task).values()
        if len(y) >= least and (task == "regression" or len(set(y)) == 2)
    ]


def numbers_of(X: pd.DataFrame) -> np.ndarray:
    """Return the numeric columns as z-scores, without gaps or far values."""
    scores = StandardScaler().fit_transform(X.select_dtypes("number"))
    return np.nan_to_num(scores).clip(-3, 3)


def covers(kind: str, X: np.ndarray, seed: int) -> list[bool]:
    """Tell which intervals hold the model's true figures on all of a table's rows."""
    rng = np.random.default_rng(seed)
    X = rng.permutation(X.T).T[rng.permutation(len(X))[:2000], :8]
    signal, is_in = X[:, 0] - 0.6 * X[:, 1], X[:, 2] > np.median(X[:, 2])
    is_in = is_in if is_in.mean() > 0.25 else X[:, 2] <= np.median(X[:, 2])
    rows = rng.integers(len(X), size=rng.integers(150, 301))
    truth, options = expit(signal - 1), {}
    y = rng.random(len(rows)) < truth[rows]
    if kind == "survival":
        rates, end = -np.log1p(-truth), rng.exponential(3, len(rows))
        event, options = rng.exponential(1 / rates[rows]), {"time": 1}
        y = as_outcome(event <= end, np.minimum(event, end))
    model = MODELS["network"][kind](random_state=seed).fit(X[rows], y)
    if kind == "survival":
        risks = 1 - model.predict_survival(X, [1])[:, 0]
    else:
        risks = model.predict_proba(X)[:, 1]
    study = model, X[rows], y
    curve = inspection.oob_decision_curve(*study, thresholds=THRESHOLDS, **options)
    gains = truth[:, None] - np.outer(1 - truth, THRESHOLDS / (1 - THRESHOLDS))
    benefit = ((risks[:, None] > THRESHOLDS) * gains).mean(axis=0)
    names = ["roc_auc", "neg_brier_score"]
    found = inspection.oob_evaluate(
        *study, scoring=names, subset=is_in[rows], **options
    )
    risks, truth = risks[is_in], truth[is_in]
    in_order = (np.sign(risks[:, None] - risks) + 1) / 2
    auc = truth @ in_order @ (1 - truth) / truth.sum() / (1 - truth).sum()
    brier = -np.mean((risks - truth) ** 2 + truth * (1 - truth))
    held = zip(found.values(), (auc, brier), strict=True)
    return [
        *((curve.low <= benefit) & (benefit <= curve.high)),
        *(each.low <= true <= each.high for each, true in held),
    ]


@command.experiment("coverage", integer("--samples", 200))
def run_coverage(samples: int) -> None:
    """How often 95% bands and a subgroup's intervals hold, with X from real tables."""
    tables = [
        numbers_of(X)
        for _, X, _ in long_frames(700)
        if X.select_dtypes("number").shape[1] >= 4
    ]
    rows = []
    for kind in ("classification", "survival"):
        found = [covers(kind, tables[s % len(tables)], s) for s in trange(samples)]
        rows.append([kind, *(f"{share:.2f}" for share in np.mean(found, axis=0))])
    header = ["Task", *(f"Band at {p}" for p in THRESHOLDS), "AUC", "Brier score"]
    report("decisions_coverage", format_table(header, rows))


def predicted(model: Any, X: Any) -> np.ndarray:
    """Return the prediction, or the risk of the second class."""
    return (
        model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)
    )


@command.experiment("stability")
def run_stability() -> None:
    """The blend's ``std`` over the real deviation between studies of 150 rows."""
    ratios: dict[str, list[float]] = {task: [] for task in TASKS}
    for task, X, y in tqdm(long_frames(1150)):
        order = np.random.default_rng(0).permutation(len(y))
        new, rest = X.iloc[order[:100]], order[100:]
        parts = rest[: min(len(rest) // 150, 10) * 150].reshape(-1, 150)
        fits = [
            MODELS["blend"][task](random_state=0).fit(X.iloc[p], y[p]) for p in parts
        ]
        real = np.std([predicted(model, new) for model in fits], axis=0, ddof=1)
        found = inspection.stability(fits[0], X.iloc[parts[0]], y[parts[0]], new)
        ratios[task].append(np.median(found.std / real))
    rows = [
        [task, len(each), *(f"{q:.2f}" for q in np.quantile(each, [0.5, 0, 1]))]
        for task, each in ratios.items()
    ]
    header = ["Task", "Tables", "Median ratio", "Lowest", "Highest"]
    report("decisions_stability", format_table(header, rows))


def exact_values(model: Any, row: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return the Shapley values from every coalition of columns."""
    n = len(row)
    masks = (np.arange(2**n)[:, None] >> np.arange(n)) & 1 == 1
    mixed = np.where(masks[:, None], row, background).reshape(-1, n)
    worth = predicted(model, mixed).reshape(2**n, -1).mean(axis=1)
    shares = np.array([1 / (n * comb(n - 1, min(k, n - 1))) for k in masks.sum(axis=1)])
    lacking = (np.flatnonzero(~masks[:, j]) for j in range(n))
    return np.array(
        [shares[s] @ (worth[s + 2**j] - worth[s]) for j, s in enumerate(lacking)]
    )


@command.experiment("explain")
def run_explain() -> None:
    """The error against exact Shapley values, and the time of one row over a fit's."""
    errors, times = [], []
    for task, frame, y in tqdm(long_frames(200)):
        if frame.select_dtypes("number").shape[1] < 8:
            continue
        rng = np.random.default_rng(0)
        rows = rng.permutation(len(y))[:200]
        X, y = numbers_of(frame)[rows], y[rows]
        model = MODELS["blend"][task](random_state=0).fit(X[:, :8], y)
        found = inspection.explain(model, X[:1, :8], X[:100, :8])
        if len(set(found.sets)) == 8:
            exact = exact_values(model, X[0, :8], X[:100, :8])
            errors.append(
                abs(found.values[0] - exact).max() / predicted(model, X[:, :8]).std()
            )
        X, start = (
            np.hstack([X, rng.normal(size=(200, 12))])[:, :20],
            time.process_time(),
        )
        model.fit(X, y)
        middle = time.process_time()
        inspection.explain(model, X[:1], X)
        times.append((time.process_time() - middle) / (middle - start))
    rows = [
        [name, len(each), f"{np.median(each):.3f}", f"{max(each):.3f}"]
        for name, each in (("Largest error", errors), ("Time", times))
    ]
    report(
        "decisions_explain", format_table(["Figure", "Tables", "Median", "Worst"], rows)
    )


if __name__ == "__main__":
    command.run()
