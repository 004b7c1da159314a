"""Test loss and fit time of the default model against its peers, on small tables."""

import time
from collections import defaultdict
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import peers
from common import (
    OUTPUT,
    Split,
    each_split,
    format_table,
    geometric_mean,
    load_tables,
    make_parser,
    mse,
    prepare,
    report,
)
from sklearn.metrics import log_loss

OURS = "default"


def measure(model: Any, split: Split) -> tuple[float, float]:
    """Return the test loss and the seconds to fit; NaN if the model refuses."""
    start = time.perf_counter()
    try:
        model.fit(split.X, split.y)
    except ValueError:
        # Holdout and cross-validation cannot stratify a class of one row.
        if split.y.dtype.kind == "i" and np.bincount(split.y).min() < 2:
            return np.nan, np.nan
        raise
    seconds = time.perf_counter() - start
    if split.y.dtype.kind != "i":
        return mse(model.predict(split.X_test), split.y_test), seconds
    chances = model.predict_proba(split.X_test)
    return log_loss(split.y_test, chances, labels=model.classes_), seconds


def compare(ours: np.ndarray, theirs: np.ndarray) -> list[Any]:
    """Summarize the ratio of two models' losses over the tables that both fitted."""
    ratios = (ours / theirs)[np.isfinite(theirs)]
    wins = f"{np.sum(ratios < 1)}/{len(ratios)}"
    return [geometric_mean(ratios), np.median(ratios), wins]


def draw(ratios: dict[str, np.ndarray], loss_name: str, name: str) -> None:
    """Plot the ratio on each table against each peer."""
    figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
    for row, values in enumerate(ratios.values()):
        values = values[np.isfinite(values)]
        tables = ax.scatter(values, np.full(len(values), row), c="#56B4E9", s=18)
        mean = ax.scatter(geometric_mean(values), row, c="#D55E00", marker="D")
    ax.axvline(1, color="black", linewidth=1)
    ax.set(xscale="log", xlabel=f"{loss_name}: default model / peer (below 1 wins)")
    ax.set_yticks(range(len(ratios)), list(ratios))
    ax.legend([tables, mean], ["one table", "geometric mean"])
    figure.savefig(OUTPUT / f"{name}.png", dpi=120)


def main() -> None:
    """Run every model on every split, and report."""
    parser = make_parser(__doc__)
    parser.add_argument("--task", choices=["regression", "classification"])
    parser.add_argument("--skip", nargs="+", default=[], help="models to leave out")
    args = parser.parse_args()
    task = args.task or "regression"
    classify = task == "classification"
    rivals = peers.classification_peers() if classify else peers.regression_peers()
    models = {OURS: lambda seed: peers.default_model(seed, classify), **rivals}
    models |= {} if classify else peers.regression_variants()
    models = {name: make for name, make in models.items() if name not in args.skip}
    prepare()

    tables = load_tables(args.data, classify)
    results = defaultdict(list)
    for split in each_split(tables, args.splits):
        for name, make in models.items():
            results[name].append(measure(make(split.seed), split))
    losses, seconds = {}, {}
    for name, values in results.items():
        by_table = np.reshape(values, (len(tables), args.splits, 2))
        losses[name] = by_table[..., 0].mean(axis=1)
        seconds[name] = np.median(by_table[..., 1], axis=1)

    names = [name for name in rivals if name in models]
    best_peer = np.nanmin([losses[name] for name in names], axis=0)
    summary = [
        [
            name,
            *compare(losses[OURS], losses[name]),
            np.nanmedian(seconds[OURS] / seconds[name]),
        ]
        for name in models
        if name != OURS
    ]
    summary.append(["best peer", *compare(losses[OURS], best_peer), "n/a"])
    loss_name = "Log loss" if classify else "Test MSE"
    sections = [
        "The default model over each other model",
        format_table(["Model", "Geometric mean", "Median", "Wins", "Time"], summary),
    ]
    for title, values in ((loss_name, losses), ("Seconds to fit", seconds)):
        rows = list(zip(tables, *values.values(), strict=True))
        sections += [title, format_table(["Table", *values], rows)]
    if {"wrapped-MLP", "MLP-0.01"} <= losses.keys():
        ratio = np.median(losses["wrapped-MLP"] / losses["MLP-0.01"])
        sections.append(f"wrapped-MLP over MLP-0.01, median test MSE: {ratio:.3f}")
    report(task, *sections)
    ratios = {name: losses[OURS] / losses[name] for name in names}
    draw(ratios | {"best peer": losses[OURS] / best_peer}, loss_name, task)


if __name__ == "__main__":
    main()
