"""The survival models beside scikit-survival's, at up to 200 training rows.

Every model is scored by scikit-survival's own metrics. The peers' results are kept in
the output folder, so a second run fits only the forest and the package's models.
"""

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from common import (
    MAX_TRAINING_ROWS,
    OUTPUT,
    format_table,
    geometric_mean,
    make_parser,
    prepare,
    report,
)
from joblib import TrainingDistribution
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sksurv.ensemble import (
    ComponentwiseGradientBoostingSurvivalAnalysis,
    GradientBoostingSurvivalAnalysis,
    RandomSurvivalForest,
)
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored, integrated_brier_score
from survival_tables import SET_ASIDE, TUNING, Table, load_studies, read_folder
from tqdm import tqdm

import skbootstop

PEERS = (
    "Ridge Cox",
    "Ridge Cox by likelihood",
    "Survival forest",
    "Componentwise boosting",
    "Tree boosting",
)
OURS = {
    "Blend": "BootstrapBlendSurvival",
    "Network": "BootstrapEarlyStoppingSurvival",
}
Split = tuple[pd.DataFrame, pd.DataFrame, np.ndarray, np.ndarray]


def split(table: Table, seed: int) -> Split:
    """Return the training and test inputs, and then their outcomes."""
    X, y = table
    size = min(MAX_TRAINING_ROWS, len(y) * 3 // 4)
    return train_test_split(
        X, y, train_size=size, stratify=y["event"], random_state=seed
    )


def log_likelihood(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """Return Cox's partial likelihood on held-out rows."""
    risks, at_risk = model.predict(X), y["time"] >= y["time"][:, None]
    return (risks - np.log(at_risk @ np.exp(risks)))[y["event"]].sum()


def make_peer(name: str, y: np.ndarray, seed: int) -> Any:
    """Return a peer. Five folds choose Cox's penalty, by concordance or likelihood."""
    if name.startswith("Ridge Cox"):
        folds = StratifiedKFold(5, shuffle=True, random_state=seed).split(y, y["event"])
        grid = {"alpha": np.logspace(-1, 3, 7)}
        cox = CoxPHSurvivalAnalysis(tol=1e-6)
        scoring = None if name == "Ridge Cox" else log_likelihood
        return GridSearchCV(cox, grid, scoring=scoring, cv=list(folds))
    if name == "Survival forest":
        return RandomSurvivalForest(min_samples_leaf=5, random_state=seed)
    if name == "Componentwise boosting":
        return ComponentwiseGradientBoostingSurvivalAnalysis(
            n_estimators=300, random_state=seed
        )
    return GradientBoostingSurvivalAnalysis(
        learning_rate=0.05, max_depth=2, subsample=0.5, random_state=seed
    )


def score(model: Any, X: Any, y: np.ndarray, y_test: np.ndarray) -> dict[str, float]:
    """Score the curves from the 10th to the 80th percentile of follow-up."""
    every = np.concatenate([y, y_test])
    first, last = np.percentile(every["time"], [10, 80])
    last = min(last, y["time"].max(), np.nextafter(y_test["time"].max(), 0))
    times = np.linspace(max(first, y_test["time"].min()), last, 40)
    curves = [curve(times) for curve in model.predict_survival_function(X)]
    ranking = y_test["event"], y_test["time"], model.predict(X)
    return {
        "brier": integrated_brier_score(every, y_test, np.array(curves), times),
        "concordance": concordance_index_censored(*ranking)[0],
    }


def run_peer(name: str, rows: Split, seed: int) -> dict[str, float]:
    """Fit and score a peer on imputed, scaled and one-hot columns."""
    X, X_test, y, y_test = rows
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    X, start = encoder.fit_transform(X), time.process_time()
    model = make_peer(name, y, seed).fit(X, y)
    seconds = time.process_time() - start
    model = getattr(model, "best_estimator_", model)
    return score(model, encoder.transform(X_test), y, y_test) | {"seconds": seconds}


def run_ours(name: str, rows: Split, seed: int) -> dict[str, float]:
    """Fit and score one of the package's models on the raw frame."""
    X, X_test, y, y_test = rows
    model, start = getattr(skbootstop, OURS[name])(), time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.set_params(random_state=seed).fit(X, y)
    found = {"seconds": time.process_time() - start, "warned": bool(caught)}
    return score(model, X_test, y, y_test) | found | {"oob": model.oob_score_}


def run(tables: dict[str, Table], n_splits: int) -> pd.DataFrame:
    """Return each model's mean results on each table."""
    cached, results = (
        TrainingDistribution(OUTPUT / "cache", verbose=0).cache(run_peer),
        [],
    )
    for table, seed in tqdm([(t, seed) for t in tables for seed in range(n_splits)]):
        rows = split(tables[table], seed)
        for name in (*PEERS, *OURS):
            # The forest is the yardstick of time, so it runs beside our models.
            peer = run_peer if name == "Survival forest" else cached
            found = (peer if name in PEERS else run_ours)(name, rows, seed)
            results.append({"table": table, "model": name} | found)
    return pd.DataFrame(results).groupby(["model", "table"], sort=False).mean()


def summarize(results: pd.DataFrame) -> str:
    """Set each model against each table's best peer."""
    brier, concordance, seconds, oob = (
        results[column].unstack("model")
        for column in ("brier", "concordance", "seconds", "oob")
    )
    ratios = brier.div(brier[list(PEERS)].min(axis=1), axis=0)
    gaps = concordance.sub(concordance[list(PEERS)].max(axis=1), axis=0)
    rows = [
        [
            name,
            f"{geometric_mean(ratios[name]):.3f}",
            f"{ratios[name].max():.3f}",
            f"{gaps[name].mean():+.3f}",
            f"{(oob - concordance)[name].mean():+.3f}" if name in OURS else "",
            f"{(seconds[name] / seconds['Survival forest']).median():.2f}",
        ]
        for name in (*OURS, *PEERS)
    ]
    header = ["Model", "Brier", "Worst", "Concordance", "Out of bag", "Time"]
    return format_table(header, rows)


def main() -> None:
    """Run the studies that were set aside, and then those for tuning."""
    options = make_parser(__doc__).parse_args()
    prepare()
    if options.data is None:
        sets = {"Set aside": load_studies(SET_ASIDE), "Tuning": load_studies(TUNING)}
    else:
        sets = {options.data.name: read_folder(options.data)}
    sections = []
    for title, tables in sets.items():
        results = run(tables, options.splits)
        sections += [title, summarize(results), results.loc["Blend"].to_string()]
    report("survival", *sections)


if __name__ == "__main__":
    main()
