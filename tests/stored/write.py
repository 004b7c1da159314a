"""Store fitted estimators of this release. A file that exists is never rewritten.

Each file holds an estimator, its public attributes, and calls with their answers.
The last call is ``score`` on the training data. Each file in ``results`` holds what a
function returned, and its contents as plain values. ``cards`` holds the JSON of
scorecards, and beside each some rows with its answers.
"""

import dataclasses
import datetime
import json
import pickle
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge, SGDClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import skbootstop
from skbootstop import BootstrapBlendClassifier as BlendClassifier
from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import FeedForwardClassifier, FeedForwardRegressor, datasets, inspection
from skbootstop.report import make_report
from skbootstop.resampling import BlockBootstrap
from skbootstop.scorecard import make_scorecard

rng = np.random.RandomState(0)
X = rng.lognormal(size=(30, 2))
y = X[:, 0] + rng.randn(30)
labels = np.digitize(y, [1, 2])
mixed = np.column_stack([X.astype(object), np.where(y > 1, "N", "S").astype(object)])
SMALL = {"n_estimators": 3, "n_iter_no_change": 2, "random_state": 0}


def core_cases():
    """Yield (name, estimator, X, y, fit parameters); None names it by its class."""
    wrapper = Regressor(**SMALL)
    analyzer = skbootstop.LinearEarlyStopAnalyzer(
        n_times=20, n_draws=50, transform_mode="filter", random_state=0
    )
    search = skbootstop.BootstrapSearchCV(wrapper, {"estimator__alpha": [0.1, 1]})
    encode = make_column_transformer((OneHotEncoder(), [2]), (StandardScaler(), [0, 1]))
    piped = make_pipeline(encode, FeedForwardRegressor())
    logged = TransformedTargetRegressor(
        FeedForwardRegressor(), func=np.log, inverse_func=np.exp
    )
    booster = HistGradientBoostingRegressor(min_samples_leaf=3, learning_rate=0.3)
    mlp = MLPClassifier(4, learning_rate_init=0.1)
    blocks = Regressor(resampling=BlockBootstrap(8), random_state=0)
    subjects = {"groups": np.arange(30) // 2, "sample_weight": np.arange(30) % 7}

    yield None, FeedForwardRegressor(random_state=0), X, y, {}
    yield None, FeedForwardClassifier(random_state=0), X, labels, {}
    yield None, wrapper, X, y, {}
    yield None, Classifier(refit=True, **SMALL), X, labels, {}
    yield None, search, X, y, {}
    yield None, analyzer, X, y, {}
    # One step further than the first two, to show where partial_fit must lead.
    for kind, target in ((FeedForwardRegressor, y), (FeedForwardClassifier, labels)):
        yield (
            f"{kind.__name__}-continued",
            kind(max_iter=13, random_state=0),
            X,
            target,
            {},
        )
    yield "pipeline", Regressor(piped, **SMALL), mixed, y, {}
    yield "transformed-target", Regressor(logged, **SMALL), X, np.exp(y / 4), {}
    yield "booster", Regressor(booster, **SMALL), X, y, {}
    yield "mlp", Classifier(mlp, **SMALL), X, labels, {}
    yield "blocks", blocks, X, y, {}
    yield "several-targets", Regressor(**SMALL), X, np.c_[y, X[:, 1] - y], {}
    yield "refit", Regressor(refit=True, **SMALL), X, y, {}
    yield "groups-and-weights", Regressor(random_state=0), X, y, subjects

    raw = mixed.copy()
    raw[::6, 0], raw[::7, 2] = np.nan, None
    counted = FeedForwardRegressor(loss="poisson")
    balanced = FeedForwardClassifier(class_weight="balanced")
    relevant = skbootstop.KernelPathClassifier(kernel="matern", relevance=True)
    brief = {"n_estimators": 3, "random_state": 0}
    yield "raw-table", Regressor(**SMALL), raw, y, {}
    yield "poisson", Regressor(counted, **SMALL), X, np.exp(y / 4), {}
    yield "class-weight", Classifier(balanced, **SMALL), X, labels, {}
    yield None, skbootstop.LinearPathRegressor(), raw, y, {}
    yield None, skbootstop.LinearPathClassifier(), X, labels, {}
    yield None, skbootstop.KernelPathRegressor(), X, y, {}
    yield None, relevant, raw, labels, {}
    yield None, skbootstop.BootstrapBlendRegressor(**brief), raw, np.exp(y / 4), {}
    yield None, skbootstop.BootstrapBlendClassifier(**brief), X, labels, {}

    straight = X[:, 0] + X[:, 1] + 0.01 * y
    listed = [("trees", booster), ("piped", make_pipeline(StandardScaler(), counted))]
    known = {"true_coef": [1.0, 0.0], "noise_std": 1.0}
    yield "trend", skbootstop.BootstrapBlendRegressor(**brief), X, straight, {}
    yield "every-column", Regressor(**SMALL), every_column(), y, {}
    yield "every-column-blend", BlendClassifier(**brief), every_column(), labels, {}
    network = FeedForwardRegressor(random_state=0)
    yield "every-column-network", network, every_column(), y, {}
    yield "sparse", Regressor(**SMALL), sparse.csr_array(X * (X > 1)), y, {}
    yield "votes", Classifier(SGDClassifier(), **SMALL), X, labels, {}
    yield "constant-interval", Regressor(interval="constant", **SMALL), X, y, {}
    yield (
        "listed-blend",
        skbootstop.BootstrapBlendRegressor(listed, **brief),
        X,
        y**2,
        {},
    )
    yield "known-truth", clone(analyzer).set_params(**known), X, y, {}

    outcomes = np.rec.fromarrays([y > 0.5, np.exp(-y / 4)], names="event,time")
    coded = np.column_stack([labels, X[:, 0]])
    yield None, skbootstop.BootstrapEarlyStoppingSurvival(**SMALL), raw, outcomes, {}
    yield None, skbootstop.BootstrapBlendSurvival(**brief), X, outcomes, {}
    yield "encoded-base", Regressor(booster, **SMALL), raw, y, {}
    yield "declared", Regressor(categorical_features=[0], **SMALL), coded, y, {}
    yield "zeros", Regressor(**SMALL), X, np.maximum(y - 1, 0), {}
    yield "ordered", Regressor(**SMALL), ordered_columns(), y, {}
    yield "ordered-blend", BlendClassifier(**brief), ordered_columns(), y > 1, {}

    rising = skbootstop.AdditivePathRegressor(monotonic_cst=[1, 0, 0])
    yield None, rising, raw, y, {}
    yield None, skbootstop.AdditivePathClassifier(), X, labels, {}
    yield "additive-base", Regressor(rising, **SMALL), raw, y, {}
    yield "ceiling", Regressor(**SMALL), X, np.minimum(y, 1.5), {}
    twice = np.arange(60) // 2
    yield "repeats", Regressor(**SMALL), X[twice], y[twice], {}
    table, drifting, crossing = longer_study()
    yield "neighbours", Regressor(random_state=0), table, drifting, {}
    competing = skbootstop.BootstrapBlendSurvival(event_of_interest=1, **brief)
    yield "competing-periods", competing, table[:, :2], crossing, {}


def longer_study():
    """Return dated rows, a drifting target, and two causes whose hazards cross."""
    rng, n_rows = np.random.RandomState(1), 150
    dose, is_treated = rng.randn(n_rows).round(2), rng.rand(n_rows) < 0.5
    days = (np.datetime64("2020-01-01") + np.arange(n_rows)).astype(str)
    columns = [dose.tolist(), np.where(is_treated, "A", "B").tolist(), days.tolist()]
    drifting = 2 * dose + 2 * is_treated + rng.randn(n_rows).cumsum()
    relapse = rng.weibull(np.where(is_treated, 0.6, 4)) * np.exp(-dose / 4)
    ends = np.column_stack([np.full(n_rows, 3), relapse, rng.exponential(4, n_rows)])
    crossing = np.rec.fromarrays([ends.argmin(1), ends.min(1)], names="status,time")
    return np.array(columns, dtype=object).T, drifting, crossing


def cards():
    """Return by name a scorecard of each task."""
    table, drifting, crossing = longer_study()
    amounts = np.maximum(drifting - np.quantile(drifting, 0.3), 0)
    crossing = np.rec.fromarrays(
        [crossing.status > 0, crossing.time], names="event,time"
    )
    tasks = {
        "number": (Regressor, amounts),
        "classes": (Classifier, amounts > np.median(amounts)),
        "survival": (skbootstop.BootstrapEarlyStoppingSurvival, crossing),
    }
    return {
        name: make_scorecard(kind(random_state=0).fit(table, target), table, target)
        for name, (kind, target) in tasks.items()
    }


def ordered_columns():
    """Return a frame of declared categories, with and without an order."""
    grades = ["low", "middle", "high", "unseen"]
    columns = [
        X[:, 0],
        X[:, 1],
        pd.Categorical.from_codes(labels, grades, ordered=True),
        pd.Categorical.from_codes(np.arange(30) % 4 - 1, grades, ordered=True),
        pd.Categorical(10 * np.digitize(y, [0, 1, 2, 3])),
    ]
    return pd.DataFrame(dict(enumerate(columns)))


def every_column():
    """Return a table with a column for each rule of the encoding."""
    first, rows = datetime.date(2020, 1, 1), range(30)
    columns = [
        [-999 if i == 7 else X[i, 0] for i in rows],
        [first + datetime.timedelta(40 * i) for i in rows],
        [datetime.timedelta(hours=X[i, 1]) for i in rows],
        [f"2021-{1 + i % 3:02}-01" for i in rows],
        ["<1" if X[i, 0] < 0.7 else f"{X[i, 0]:.2f}" for i in rows],
        [f"row {i}" for i in rows],
        [f"{i % 2}_{i % 3}" for i in rows],
        [None if i % 5 == 0 else "abc"[i % 3] * (1 + (i == 4)) for i in rows],
        [y[i] if i < 3 else None for i in rows],
        [y[i] if i < 3 else 0 for i in rows],
        [None] * 30,
    ]
    return np.array(columns, dtype=object).T


def later_rows(inputs):
    """Return rows with what training did not show: far values, gaps, new labels."""
    rows = inputs[:4].copy()
    if rows.dtype != object:
        return 4 * rows
    rows[0, 0], rows[1, 0], rows[2, 1] = None, 1e6, None
    for j, value in enumerate(rows[3]):
        rows[3, j] = "new" if isinstance(value, str) else value
    return rows


def optional_cases():
    """Yield the same for bases of other libraries."""
    import lightgbm
    import skorch
    import torch
    import xgboost

    booster = xgboost.XGBClassifier(max_depth=2)
    net = skorch.NeuralNetRegressor(
        torch.nn.Linear, module__in_features=2, module__out_features=1, lr=0.05
    )
    yield "xgboost", Classifier(booster, **SMALL), X, 10 * labels + 5, {}
    yield "skorch", Regressor(net, **SMALL), X, y, {}
    light = lightgbm.LGBMRegressor(min_child_samples=3, verbose=-1)
    yield "lightgbm", Regressor(light, **SMALL), X, y, {}


def results():
    """Return by name a result of each function that gives one."""
    table, risk = ordered_columns(), y > 1
    outcomes = np.rec.fromarrays([y > 0.5, np.exp(-y / 4)], names="event,time")
    model = Regressor(random_state=0).fit(table, y)
    classifier = BlendClassifier(random_state=0).fit(X, risk)
    survival = skbootstop.BootstrapEarlyStoppingSurvival(**SMALL).fit(X, outcomes)
    analyzer = skbootstop.LinearEarlyStopAnalyzer(
        n_times=20, n_draws=50, random_state=0
    ).fit(X, y)
    return {
        "oob_evaluate": inspection.oob_evaluate(model, table, y),
        "evaluate": inspection.evaluate(classifier, X + 0.1, risk, scoring=["roc_auc"]),
        "oob_compare": inspection.oob_compare(model, Ridge(), table, y),
        "oob_calibration": inspection.oob_calibration(model, table, y),
        "calibration": inspection.calibration(classifier, X + 0.1, risk),
        "check_rows": inspection.check_rows(classifier, 9 * X),
        "importance": inspection.oob_permutation_importance(
            model, table, y, random_state=0
        ),
        "effect-of-numbers": inspection.column_effect(classifier, X, 0),
        "effect-of-labels": inspection.column_effect(model, table, 3),
        "holdout_stopping_law": inspection.holdout_stopping_law(
            Regressor(**SMALL), X, y, n_validation=4, random_state=0
        ),
        "survival-function": survival.predict_survival_function(X[:2])[0],
        "report": make_report(
            Regressor(**SMALL).fit(X[:, :1], y), X[:, :1], y, random_state=0
        ),
        "plane": analyzer.plane([0.5, 0.0]),
        "stopping_law": analyzer.stopping_law(5),
        "validation_fraction_curve": analyzer.validation_fraction_curve(),
        "make_lagged": datasets.make_lagged(y, 2),
        "oob_decision_curve": inspection.oob_decision_curve(classifier, X, risk),
        "stability": inspection.stability(model, table, y, n_refits=4),
        "explain": inspection.explain(classifier, X[:2], X),
        "scorecard": make_scorecard(model, table, y),
    }


def contents(value):
    """Return a result's public fields as nested dicts of plain values."""
    if dataclasses.is_dataclass(value):
        value = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {k: contents(v) for k, v in value.items() if not k.startswith("_")}
    if hasattr(value, "to_json"):
        return {"entries": json.loads(value.to_json())}
    return value.to_html() if hasattr(value, "to_html") else value


def write_results(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, result in results().items():
        if not (path := folder / f"{name}.pickle").exists():
            path.write_bytes(pickle.dumps((result, contents(result))))


def write_cards(folder):
    folder.mkdir(parents=True, exist_ok=True)
    table = longer_study()[0]
    rows = np.vstack([table[::15], later_rows(table)[:3], [0, "new", None]]).tolist()
    methods = {"classes": ["predict_proba"], "survival": ["predict_survival"]}
    for name, card in cards().items():
        if not (path := folder / f"{name}.json").exists():
            card.save(path)
            asked = ["predict", "contributions", *methods.get(name, [])]
            answers = {each: getattr(card, each)(rows).tolist() for each in asked}
            path.with_suffix(".answers").write_text(json.dumps([rows, answers]))


def write(cases, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, estimator, inputs, target, params in cases:
        path = folder / f"{name or type(estimator).__name__}.pickle"
        if path.exists():
            continue
        estimator.fit(inputs, target, **params)
        if isinstance(inputs, pd.DataFrame):  # whose pickle would need this pandas
            inputs = inputs.to_numpy(object)
        methods = ["predict", "predict_proba", "transform"]
        if not getattr(estimator, "refit", False):
            methods.append("predict_interval")
        tables = [inputs[:4]] + [later_rows(inputs)] * (name != "pipeline")
        methods = [each for each in methods if hasattr(estimator, each)]
        asked = [(each, (table,)) for each in methods for table in tables]
        if hasattr(estimator, "predict_survival"):
            asked += [("predict_survival", (each, [0.4, 0.8])) for each in tables]
            asked.append(("predict_cumulative_incidence", (tables[0], [0.4, 0.8])))
            asked.append(("predict_time", (tables[0],)))
        asked.append(("score", (inputs, target)))
        calls = [(each, args, getattr(estimator, each)(*args)) for each, args in asked]
        attributes = [each for each in vars(estimator) if not each.startswith("_")]
        path.write_bytes(pickle.dumps((estimator, attributes, calls)))


if __name__ == "__main__":
    folder = Path(__file__).parent / skbootstop.__version__
    write_cards(folder / "cards")
    folder /= f"sklearn-{sklearn.__version__}"
    write(core_cases(), folder)
    write_results(folder / "results")
    if all(map(find_spec, ("lightgbm", "skorch", "xgboost"))):
        write(optional_cases(), folder / "optional")
