"""How often fits warn, what encoding costs, and whether the blend flatters itself."""

import argparse
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from cases import Case, cases, mean_by_table
from common import format_table, geometric_mean, prepare, report
from contenders import contenders
from frames import TASKS
from losses import LEAST_PROBABILITY, loss
from peers import encoded
from sklearn.base import clone
from tqdm import tqdm

N_NOISE_TABLES = 100


def out_of_bag_loss(model: object, case: Case) -> float:
    """Return the loss of `losses.loss` on the rows that some member left out."""
    is_tested = model.oob_counts_ > 0
    if case.task == "regression":
        return np.mean((model.oob_prediction_ - case.y)[is_tested] ** 2)
    chances = (model.oob_decision_function_ * (case.y[:, None] == model.classes_)).sum(
        1
    )
    return -np.log(np.maximum(chances[is_tested], LEAST_PROBABILITY)).mean()


def fit_blends(splits: list[Case], warned: Counter) -> pd.Series:
    """Count the warnings of fit and predict; return each table's loss ratio."""
    losses = []
    for case in tqdm(splits):
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = contenders(case.task)["blend"](case.seed).fit(case.X, case.y)
            test = loss(model, case.X_test, case.y_test)
        warned.update({(case.table, _opening(each.message)) for each in caught})
        losses.append((case.table, {"own": out_of_bag_loss(model, case), "test": test}))
    means = mean_by_table(losses)
    return means["own"] / means["test"]


def count_network_warnings(splits: list[Case], warned: Counter) -> None:
    """Count the warnings of the default wrapper's fit and predict."""
    for case in tqdm(splits):
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = contenders(case.task)["network"](case.seed).fit(case.X, case.y)
            model.predict(case.X_test)
        warned.update({(case.table, _opening(each.message)) for each in caught})


def _opening(message: Warning) -> str:
    return " ".join(word for word in str(message).split()[:8] if "%" not in word)


def noise(n_rows: int) -> list[Case]:
    """Return tables of ten columns, with a target that is unrelated to them."""
    splits = []
    for seed in range(N_NOISE_TABLES):
        values = np.random.default_rng(seed).normal(size=(n_rows + 1000, 11))
        X, y = pd.DataFrame(values[:, 1:]), values[:, 0].copy()
        for part in np.split(y, [n_rows]):
            part /= np.sqrt(np.mean(part**2))  # or its luck would swamp the effect
        splits.append(
            Case("noise", seed, X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])
        )
    return splits


def encoding_cost(case: Case) -> float:
    """Time eight iterations on the raw frame, over eight on it encoded."""
    model = contenders(case.task)["network"](0).set_params(
        max_iter=8, n_iter_no_change=None
    )
    tables = case.X, encoded(model)[0].fit_transform(case.X)
    seconds = np.empty((5, 2))
    for index in np.ndindex(seconds.shape):
        start = time.process_time()
        clone(model).fit(tables[index[1]], case.y)
        seconds[index] = time.process_time() - start
    return seconds[:, 0].min() / seconds[:, 1].min()


def main() -> None:
    """Run all three parts on every table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="as in accuracy.py")
    data = parser.parse_args().data
    prepare()
    splits = {task: list(cases(task, which="all", data_dir=data)) for task in TASKS}
    every = [case for task in TASKS for case in splits[task]]
    warned = {"network": Counter(), "blend": Counter()}
    count_network_warnings(every, warned["network"])
    ratios = {task: fit_blends(splits[task], warned["blend"]) for task in TASKS}
    ratios |= {f"noise, {n} rows": fit_blends(noise(n), Counter()) for n in (50, 200)}
    costs = [
        encoding_cost(case)
        for case in every
        if case.seed == 0 and case.X.select_dtypes(exclude="number").shape[1]
    ]
    report(
        "trust",
        f"Warnings in {len(every)} fits of each model.",
        format_table(
            ["Model", "Table", "Warning", "Fits"],
            [[name, *key, n] for name in warned for key, n in warned[name].items()],
        ),
        "The blend's out-of-bag loss, divided by its test loss.",
        format_table(
            ["Tables", "Geometric mean", "Median"],
            [
                [name, geometric_mean(r.to_numpy()), r.median()]
                for name, r in ratios.items()
            ],
        ),
        f"On {len(costs)} frames with text, a raw fit takes a median "
        f"{np.median(costs):.2f} of the encoded time, and at most {max(costs):.2f}.",
    )


if __name__ == "__main__":
    main()
