"""Test loss and fit time of the network and the blend against six peers.

With no arguments it gives the headline: the frames that were set aside from all tuning,
at 200 training rows. The package's models get each frame raw. The peers' losses are
computed once, and kept in the output folder.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import (
    MODELS,
    OUTPUT,
    PAPER_NETWORK,
    Case,
    default_forest,
    encoded,
    format_table,
    geometric_mean,
    mean_by_table,
    measure,
    prepare,
    report,
)
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from peers import (
    HOLDOUT_NETWORK,
    MAX_KERNEL_TUNING_ROWS,
    PEERS,
    peer_losses,
    peer_result,
)
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from tables import FRAMES_FOLDER, SELECTIONS, SMALL_ROWS, TASKS, cases
from tqdm import tqdm

import skbootstop

BEST_PEER = "the best peer of each table"
LOSS_NAMES = {"regression": "mean squared error", "classification": "log loss"}


def contenders(task: str) -> dict[str, Callable[[int], Any]]:
    """Return the two defaults, and the variants that run only when they are named."""
    wrap, blend = MODELS["network"][task], MODELS["blend"][task]

    models = {
        "network": lambda seed: wrap(random_state=seed),
        "blend": lambda seed: blend(random_state=seed),
        "refit": lambda seed: wrap(refit=True, random_state=seed),
        "five-folds": lambda seed: wrap(
            resampling=KFold(5, shuffle=True), random_state=seed
        ),
    }
    if task == "classification":
        return models
    return models | {
        "paper-network": lambda seed: wrap(
            skbootstop.FeedForwardRegressor(**PAPER_NETWORK), random_state=seed
        ),
        # One network of scikit-learn's, stopped in three ways.
        "wrapped-MLP": lambda seed: _scaled(wrap(_mlp(seed), random_state=seed)),
        "holdout-MLP": lambda seed: _scaled(_mlp(seed, early_stopping=True)),
        "patient-MLP": lambda seed: _scaled(
            _mlp(seed, early_stopping=True, n_iter_no_change=100)
        ),
    }


def _mlp(seed: int, **settings: Any) -> MLPRegressor:
    return MLPRegressor(
        learning_rate_init=0.01, max_iter=2000, random_state=seed, **settings
    )


def _scaled(model: Any) -> Any:
    return encoded(TransformedTargetRegressor(model, transformer=StandardScaler()))


def run(splits: list[Case], models: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each table's mean losses, and mean fit times over a default forest's."""
    losses, times = [], []
    for case in (bar := tqdm(splits)):
        bar.set_description(case.table)
        makers = contenders(case.task)
        ours = {name: measure(makers[name](case.seed), case) for name in models}
        # Timed now, beside our models, because a machine's speed drifts.
        forest = measure(default_forest(case), case)
        loss = {name: result.loss for name, result in ours.items()} | peer_losses(case)
        loss[HOLDOUT_NETWORK] = peer_result(HOLDOUT_NETWORK, case).loss
        losses.append((case.table, loss))
        times.append(
            (case.table, {name: ours[name].seconds / forest.seconds for name in ours})
        )
    return mean_by_table(losses), mean_by_table(times)


def summarize(ratios: pd.Series) -> list[str]:
    """Return the geometric mean, the median, the worst table and the count of wins."""
    return [
        f"{geometric_mean(ratios.to_numpy()):.3f}",
        f"{np.median(ratios):.3f}",
        f"{ratios.max():.2f} ({ratios.idxmax()})",
        f"{np.sum(ratios < 1)} of {len(ratios)}",
    ]


def describe(task: str, losses: pd.DataFrame, times: pd.DataFrame) -> list[str]:
    """Return the report on one task, as paragraphs and tables."""
    models, peers = list(times), losses[list(PEERS[task])]
    rivals = pd.concat([peers.min(axis=1).rename(BEST_PEER), losses], axis=1)
    sections = []
    for model in models:
        # The MLP has no loss where its holdout could not be drawn.
        rows = [
            [name, *summarize((losses[model] / theirs)[theirs.notna()])]
            for name, theirs in rivals.drop(columns=model).items()
            if theirs.notna().any()
        ]
        sections += [
            f"The test {LOSS_NAMES[task]} of the {model}, divided by each other "
            "model's. Below 1 is better.",
            format_table(
                ["Compared with", "Geometric mean", "Median", "Worst table", "Wins"],
                rows,
            ),
        ]
    slowest = [
        [name, f"{ratios.median():.2f}", f"{ratios.max():.2f} ({ratios.idxmax()})"]
        for name, ratios in times.items()
    ]
    listing = pd.concat(
        [
            peers.idxmin(axis=1).rename("Best peer"),
            losses[models].div(rivals[BEST_PEER], axis=0).add_prefix("Loss of "),
            times.add_prefix("Time of "),
        ],
        axis=1,
    )
    return [
        *sections,
        "The time to fit, divided by a default random forest's.",
        format_table(["Model", "Median table", "Slowest table"], slowest),
        "Each table: the loss divided by its best peer's, and the time divided by the "
        "forest's.",
        format_table(["Table", *listing], list(listing.itertuples())),
        f"The test {LOSS_NAMES[task]} of every model.",
        format_table(["Table", *losses], list(losses.itertuples())),
    ]


def draw(ratios: dict[str, pd.Series], title: str, path: Path) -> None:
    """Plot a row of dots for each model and task, with a dot for each table."""
    figure = Figure(figsize=(8, 1.6 + 0.6 * len(ratios)), layout="constrained")
    ax = figure.subplots()
    for row, values in enumerate(ratios.values()):
        # Tables with nearly the same ratio get different heights, to stay visible.
        heights = row + 0.1 * (np.arange(len(values)) % 5 - 2)
        tables = ax.scatter(values.sort_values(), heights, c="#0072B2", s=20)
        median = ax.vlines(values.median(), row - 0.35, row + 0.35, "#D55E00", lw=2)
    ax.axvline(1, color="black", linewidth=1, zorder=0)
    ax.set(
        xscale="log",
        xlabel="Test loss divided by that of the table's best peer (below 1 is better)",
        ylim=(len(ratios) - 0.5, -0.5),
        title=title,
    )
    low, high = ax.get_xlim()
    steps = (
        (1, 1.1, 1.2, 1.4, 1.6, 2, 3, 5, 6, 7, 8, 9) if high < 4 * low else (1, 2, 5)
    )
    ax.xaxis.set_major_locator(LogLocator(subs=steps if high < 100 * low else (1,)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_yticks(range(len(ratios)), list(ratios))
    figure.legend(
        [tables, median], ["one table", "median"], loc="outside lower center", ncols=2
    )
    figure.savefig(path, dpi=120)


def parse_arguments() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", choices=SELECTIONS, default="set-aside")
    parser.add_argument("--task", choices=TASKS, help="the default is both")
    parser.add_argument("--rows", type=int, default=SMALL_ROWS, help="training rows")
    parser.add_argument(
        "--splits", type=int, help="the default is 4, or fewer beyond 200 rows"
    )
    parser.add_argument(
        "--models", nargs="+", choices=contenders("regression"), default=list(MODELS)
    )
    flag, settings = FRAMES_FOLDER
    parser.add_argument(flag, **settings)
    args = parser.parse_args()
    if args.data and args.tables == "set-aside":
        parser.error("--data adds tables for tuning: pass --tables tuning or all")
    if args.task != "regression" and set(args.models) - set(contenders(TASKS[1])):
        parser.error("one of these models is only a regressor: pass --task regression")
    return args


def main() -> None:
    """Run every model on every split, and report."""
    args = parse_arguments()
    prepare()
    sections, ratios = [], {}
    for task in [args.task] if args.task else TASKS:
        splits = list(cases(task, args.rows, args.tables, args.data, args.splits))
        if not splits:
            sections.append(f"No {task} table can spare {args.rows:,} training rows.")
            continue
        losses, times = run(splits, args.models)
        sections.append(
            f"{task.upper()}: {len(losses)} tables ({args.tables}), up to "
            f"{args.rows:,} training rows, {len(splits)} splits in all. A table's loss "
            "is the mean over its splits, and its best peer is picked with hindsight."
        )
        sections += describe(task, losses, times)
        best = losses[list(PEERS[task])].min(axis=1)
        ratios |= {f"{name}, {task}": losses[name] / best for name in args.models}
    if args.rows > MAX_KERNEL_TUNING_ROWS:
        sections.append(
            "The Gaussian process and the support vectors are tuned on "
            f"{MAX_KERNEL_TUNING_ROWS:,} rows, and then fitted on all."
        )
    name = "-".join(filter(None, ["accuracy", args.task, args.tables, str(args.rows)]))
    report(name, *sections)
    if ratios:
        title = f"{args.tables.capitalize()} tables, {args.rows:,} training rows"
        draw(ratios, title, OUTPUT / f"{name}.png")


if __name__ == "__main__":
    main()
