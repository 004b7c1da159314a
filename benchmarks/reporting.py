"""How often comparisons, test-cohort scores and calibration hold their true values."""

import argparse
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from common import format_table, prepare, report
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV
from sklearn.metrics import get_scorer, recall_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tables import signal
from tqdm import tqdm

from skbootstop import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapBlendSurvival,
    BootstrapEarlyStoppingSurvival,
    LinearPathRegressor,
)
from skbootstop.inspection import (
    calibration,
    evaluate,
    oob_calibration,
    oob_compare,
    oob_evaluate,
)

FIRST_SEED = 2000  # the method was chosen on other seeds
TRUE_ROWS = 20  # new rows for each training row; their score is taken as the true one
N_NEAR = 100  # those of them that give the true outcome at one prediction
THRESHOLD = 0.3


class Problem(NamedTuple):
    """A way to draw rows, a blend to fit, its rivals by name, and a score."""

    draw: Any  # gives X, y, and each row's true mean or hazard
    blend: type
    rivals: dict[str, Any]
    scoring: str
    n_rows: int = 150
    size: int = 1  # of a subject


def straight(rng: np.random.RandomState, n: int, n_columns: int = 5) -> tuple:
    """Draw rows on which a linear model is as good as any."""
    X = rng.randn(n, n_columns)
    mean = X[:, :3] @ [1, 0.7, -0.5]
    return X, mean + rng.randn(n), mean


def wide(rng: np.random.RandomState, n: int) -> tuple:
    """Draw 25 columns, so that least squares gains much from more rows."""
    return straight(rng, n, 25)


def curved(rng: np.random.RandomState, n: int) -> tuple:
    """Draw rows on which a linear model is worse."""
    X = rng.randn(n, 5)
    return X, signal(X) + 0.7 * rng.randn(n), signal(X)


def visits(rng: np.random.RandomState, n: int) -> tuple:
    """Draw subjects of 5 rows that are partly alike."""
    groups = np.arange(n) // 5
    X = 0.7 * (rng.randn(n, 5)[groups] + rng.randn(n, 5))
    return X, signal(X) + 0.7 * rng.randn(n)[groups] + 0.4 * rng.randn(n), signal(X)


def classes(rng: np.random.RandomState, n: int) -> tuple:
    """Draw two classes from a logistic model, a third of them positive."""
    X = rng.randn(n, 5)
    chance = expit(X[:, :3] @ [1.3, 0.9, -0.6] - 1)
    return X, rng.rand(n) < chance, chance


def censored(rng: np.random.RandomState, n: int) -> tuple:
    """Draw times to an event, a third of them censored."""
    X = rng.randn(n, 5)
    hazard = np.exp(0.7 * signal(X))
    event, end = rng.exponential(1 / hazard), rng.exponential(2.5, n)
    y = np.rec.fromarrays([event < end, np.minimum(event, end)], names="e,t")
    return X, y, hazard


LINEAR = {"Ridge": RidgeCV(), "One tree": DecisionTreeRegressor()}
LOGISTIC = {"Logistic": LogisticRegression(), "One tree": DecisionTreeClassifier()}
COX = BootstrapEarlyStoppingSurvival(LinearPathRegressor(loss="poisson"))
NUMBERS, LABELS = BootstrapBlendRegressor, BootstrapBlendClassifier
PROBLEMS = {
    "Straight": Problem(straight, NUMBERS, LINEAR, "r2"),
    "Curved": Problem(
        curved, NUMBERS, LINEAR | {"5 neighbours": KNeighborsRegressor()}, "r2"
    ),
    "25 columns": Problem(wide, NUMBERS, {"Least squares": LinearRegression()}, "r2"),
    "30 subjects": Problem(visits, NUMBERS, LINEAR, "r2", size=5),
    "Two classes": Problem(classes, LABELS, LOGISTIC, "roc_auc"),
    "Survival": Problem(
        censored, BootstrapBlendSurvival, {"Linear path": COX}, "concordance"
    ),
    "Straight, 1,000 rows": Problem(straight, NUMBERS, LINEAR, "r2", 1000),
    "Curved, 1,000 rows": Problem(curved, NUMBERS, LINEAR, "r2", 1000),
    "Two classes, 1,000 rows": Problem(classes, LABELS, LOGISTIC, "roc_auc", 1000),
}


def holds(found: Any, true: Any) -> float:
    """Return the share of bounds that hold their true value."""
    return float(np.mean((found.low <= true) & (true <= found.high)))


def true_score(model: Any, scoring: str, X: np.ndarray, y: np.ndarray) -> float:
    """Return a fitted model's score on new rows."""
    if scoring == "concordance":
        return model.score(X, y)
    return get_scorer(scoring)(model, X, y)


def simulate(problem: Problem, seed: int) -> tuple[dict, dict]:
    """Fit once. Return the comparisons' figures, and which other intervals hold."""
    rng, n = np.random.RandomState(seed), problem.n_rows
    (X, y, _), (*cohort, _) = problem.draw(rng, n), problem.draw(rng, n)
    *new, expected = problem.draw(rng, TRUE_ROWS * n * problem.size)
    groups = np.arange(n) // problem.size if problem.size > 1 else None
    model = problem.blend(random_state=seed).fit(X, y, groups=groups)
    truth = calibration(model, *new)

    scoring, compared = problem.scoring, {}
    own = true_score(model, scoring, *new)
    for name, rival in problem.rivals.items():
        found: Any = oob_compare(model, rival, X, y, scoring=scoring, random_state=seed)
        rival = clone(rival)
        if "random_state" in rival.get_params():
            rival.set_params(random_state=seed)
        true = own - true_score(rival.fit(X, y), scoring, *new)
        width, is_clear = found.high - found.low, found.low > 0
        compared[name] = [true, found.score, width, holds(found, true), is_clear]

    held = {}
    sources = {
        "out of bag": (oob_evaluate, oob_calibration, (X, y), {}),
        "test cohort": (evaluate, calibration, cohort, {"groups": groups}),
    }
    for source, (score, calibrate, data, options) in sources.items():
        found = calibrate(model, *data, **options)
        held[source] = {
            "Score": holds(score(model, *data, scoring=scoring, **options), own),
            "Slope": holds(found.slope, truth.slope.score),
            "Intercept": holds(found.intercept, truth.intercept.score),
            "Band": judge_band(found, model, new[0], expected),
        }
        if problem.blend is LABELS:
            said = model.predict_proba(new[0])[:, 1] > THRESHOLD
            for name, label in (("Sensitivity", True), ("Specificity", False)):
                share = score(model, *data, scoring=name.lower(), threshold=THRESHOLD)
                true = recall_score(new[1], said, pos_label=label)
                held[source][name] = holds(share, true)
    return compared, held


def judge_band(found: Any, model: Any, X: np.ndarray, expected: np.ndarray) -> float:
    """Set the band against the mean outcome of the new rows nearest each point."""
    (curve,) = found.curves.values()
    if "time" in found.quantity:
        time = float(found.quantity.split()[-1])
        predicted = 1 - model.predict_survival(X, [time])[:, 0]
        expected = -np.expm1(-expected * time)
    else:
        predicted = (
            model.predict_proba(X)[:, 1] if found.is_chance else model.predict(X)
        )
    residuals = expected - predicted
    near = np.argpartition(abs(predicted - curve.grid[:, None]), N_NEAR)[:, :N_NEAR]
    true = curve.grid + residuals[near].mean(axis=1)
    return holds(curve, true.clip(0, 1) if found.is_chance else true)


def five_positives(seed: int) -> list[float]:
    """Return the blend's out-of-bag AUC on noise, and whether it holds one half."""
    X, y = np.random.RandomState(seed).randn(100, 5), np.arange(100) < 5
    model = BootstrapBlendClassifier(random_state=seed).fit(X, y)
    found: Any = oob_evaluate(model, X, y, scoring="roc_auc")
    return [found.score, holds(found, 0.5)]


def main() -> None:
    """Average the simulations of each problem."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=100)
    parser.add_argument("--rows", type=int, choices=[150, 1000], default=150)
    args = parser.parse_args()
    prepare()
    seeds = range(FIRST_SEED, FIRST_SEED + args.simulations)
    kinds = ["Score", "Slope", "Intercept", "Band", "Sensitivity", "Specificity"]
    comparisons, others = [], defaultdict(list)
    for name, problem in PROBLEMS.items():
        if problem.n_rows != args.rows:
            continue
        compared, held = zip(
            *(simulate(problem, seed) for seed in tqdm(seeds, name)), strict=True
        )
        for rival in problem.rivals:
            means = np.mean([run[rival] for run in compared], axis=0)
            cells = [f"{v:.3f}" for v in means[:3]] + [f"{v:.2f}" for v in means[3:]]
            comparisons.append([name, rival, *cells])
        for source, first in held[0].items():
            means = {
                kind: np.mean([run[source][kind] for run in held]) for kind in first
            }
            cells = [f"{means[kind]:.2f}" if kind in means else "" for kind in kinds]
            others[source].append([name, *cells])
    few = [five_positives(seed) for seed in tqdm(seeds)]
    auc, covered = np.mean(few, axis=0)
    header = ["Data", "Rival", "True", "Estimate", "Width", "Covered", "Clearly better"]
    report(
        f"reporting_{args.rows}",
        format_table(header, comparisons),
        *(
            format_table([source.capitalize(), *kinds], v)
            for source, v in others.items()
        ),
        f"Noise with 5 positives: mean AUC {auc:.3f}, covered {covered:.2f}.",
    )


if __name__ == "__main__":
    main()
