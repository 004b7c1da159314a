"""What each of the learners' rules for far and rare values is worth.

Each rule is switched off in turn. The figures are test losses over those with all
rules on, so above 1 the rule pays.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from cases import Case, cases, test_loss
from common import format_table, geometric_mean, prepare, report
from contenders import contenders
from sklearn.datasets import make_friedman1
from tqdm import tqdm

# The setting that switches each rule off, and the model that the rule serves most.
RULES = {
    "Thin columns": ("_learners._scaling._THIN_ROWS", 0, "network"),
    "Bending": ("neural._bending._SKEWED", np.inf, "network"),
    "Straight if clearly better": ("neural._bending._EVIDENCE", np.inf, "network"),
    "Widest range": ("neural._bending._WIDEST_RANGE", np.inf, "network"),
    "Widest thin range": ("neural._bending._WIDEST_THIN_RANGE", 6.0, "network"),
    "Soft limit": ("paths._kernels._SOFT_LIMIT", 1e9, "blend"),
    "Trend": ("paths._trend._ROWS_PER_COLUMN", np.inf, "blend"),
}


def made_up(seed: int) -> Iterator[Case]:
    """Yield the tables of 200 rows for which the rules were made."""
    rng = np.random.default_rng(seed)
    X, y = make_friedman1(1200, 5, noise=1, random_state=seed)
    skewed, shift = rng.lognormal(size=1200), (np.arange(1200) >= 200)[:, None]
    idle = rng.normal(size=(1200, 5)) * (rng.random((1200, 5)) < 0.015)
    tables = {
        "idle, nearly always zero": (np.c_[X, idle], y),
        "idle, rare flags": (np.c_[X, rng.random((1200, 20)) < 0.015], y),
        "skewed, straight effect": (np.c_[X, skewed], y + 3 * skewed),
        "skewed, flat effect": (np.c_[X, skewed], y + 3 * np.log(skewed)),
        "a line, beyond the data": (X + shift, (X + shift).sum(axis=1) + y / 100),
    }
    for name, (X, y) in tables.items():
        yield Case(name, seed, X[:200], y[:200], X[200:], y[200:])


def compare(splits: list[Case]) -> pd.DataFrame:
    """Return for each table and rule the mean loss without it over that with it."""
    found = []
    for case in tqdm(splits):
        models = contenders(case.task)
        plain = {m: test_loss(models[m](case.seed), case) for m in ("network", "blend")}
        for rule, (name, value, model) in RULES.items():
            with patch(f"skbootstop.{name}", value):
                loss = test_loss(models[model](case.seed), case)
            found.append((case.table, rule, loss, plain[model]))
    means = pd.DataFrame(found).groupby([0, 1], sort=False).mean()
    return (means[2] / means[3]).unstack()[list(RULES)]


def main() -> None:
    """Compare on the regression frames for tuning, and on the made-up tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of further CSV tables")
    data = parser.parse_args().data
    prepare()
    real = compare(list(cases("regression", 200, "tuning", data, 3)))
    made = compare([case for seed in range(6) for case in made_up(seed)])
    rows = [
        [
            rule,
            f"{geometric_mean(real[rule].to_numpy()):.3f}",
            f"{real[rule].min():.2f} to {real[rule].max():.2f}",
            f"{made[rule].max():.2f} ({made[rule].idxmax()})",
        ]
        for rule in RULES
    ]
    header = ["Without", "Real tables", "Their range", "Worst made-up table"]
    report("rules", format_table(header, rows))


if __name__ == "__main__":
    main()
