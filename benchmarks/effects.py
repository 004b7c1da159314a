"""How often the bands of column_effect hold the true effect."""

import argparse
from typing import Any

import numpy as np
from common import format_table, prepare, report
from scipy.special import expit
from tqdm import tqdm

import skbootstop
from skbootstop.inspection import column_effect
from skbootstop.resampling import BlockBootstrap

SHAPES = {
    "Kink": lambda x: 1.2 * np.abs(x - 0.3),
    "Wave": lambda x: 0.8 * np.sin(2 * x),
    "Line": lambda x: 0.6 * x,
    "Labels": lambda x: 0.5 * x,
    "None": lambda x: 0 * x,
}
# The estimator, and how the rows depend on each other.
CASES = {
    "Blend, numbers": ("BootstrapBlendRegressor", None),
    "Blend, classes": ("BootstrapBlendClassifier", None),
    "Blend, survival": ("BootstrapBlendSurvival", None),
    "Network, numbers": ("BootstrapEarlyStoppingRegressor", None),
    "Network, classes": ("BootstrapEarlyStoppingClassifier", None),
    "Blend, groups of 5": ("BootstrapBlendRegressor", "groups"),
    "Blend, series": ("BootstrapBlendRegressor", "blocks"),
    "Blend, other rows": ("BootstrapBlendRegressor", "other rows"),
}


def signal(X: np.ndarray) -> np.ndarray:
    """Add up a term for each column."""
    return sum(shape(x) for shape, x in zip(SHAPES.values(), X.T, strict=True)) - 1


def draw(rng: np.random.RandomState, n_rows: int, dependence: str | None) -> Any:
    """Return inputs and noise. Groups and series share a part of both."""
    values = rng.randn(n_rows, len(SHAPES) + 1)
    if dependence == "groups":
        values = (values + rng.randn(*values.shape)[np.arange(n_rows) // 5]) / 2**0.5
    elif dependence == "blocks":
        for row in range(1, n_rows):
            values[row] = 0.6 * values[row - 1] + 0.8 * values[row]
    values[:, 3] = np.digitize(values[:, 3], [-0.5, 0.5]) - 1
    return values[:, :-1], 0.7 * values[:, -1]


def outcome(name: str, rng: np.random.RandomState, X: Any, noise: Any) -> Any:
    """Return y, and the link from the signal to the scale of the effect."""
    if name.endswith("Classifier"):
        return rng.rand(len(X)) < expit(signal(X)), expit
    if name.endswith("Survival"):
        times, ends = rng.exponential([np.exp(-signal(X)), np.full(len(X), 3.0)])
        return np.rec.fromarrays([times <= ends, np.minimum(times, ends)]), np.asarray
    return signal(X) + noise, np.asarray


def simulate(name: str, dependence: str | None, n_rows: int, seed: int) -> list[float]:
    """Return the share of each column's grid that its band covers, and at the kink."""
    rng, model = np.random.RandomState(100 + seed), getattr(skbootstop, name)()
    X, noise = draw(rng, n_rows, dependence)
    y, link = outcome(name, rng, X, noise)
    plan = BlockBootstrap() if dependence == "blocks" else None
    groups = np.arange(n_rows) // 5 if dependence == "groups" else None
    model.set_params(resampling=plan, random_state=seed).fit(X, y, groups=groups)
    X = draw(rng, n_rows, None)[0] if dependence == "other rows" else X
    shares, at_kink = [], []
    for j, shape in enumerate(SHAPES.values()):
        found, rest = column_effect(model, X, j), signal(X) - shape(X[:, j])
        truth, own = (
            link(shape(x)[:, None] + rest).mean(axis=1) for x in (found.grid, X[:, j])
        )
        is_held = (found.low <= truth - own.mean()) & (truth - own.mean() <= found.high)
        shares.append(is_held.mean())
        at_kink.append(is_held[np.abs(found.grid - 0.3).argmin()])
    return [at_kink[0], *shares]


def main() -> None:
    """Print the coverage of each shape in each case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=150)
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    args, rows = parser.parse_args(), []
    prepare()
    for case in tqdm(args.cases):
        found = [simulate(*CASES[case], args.rows, s) for s in range(args.simulations)]
        rows.append([case, *(f"{share:.2f}" for share in np.mean(found, axis=0))])
    report(f"effects_{args.rows}", format_table(["", "At the kink", *SHAPES], rows))


if __name__ == "__main__":
    main()
