"""Store a pickle of each public estimator. Never rewrite those of a past release."""

import pickle
from pathlib import Path

import numpy as np
import sklearn

import skbootstop

rng = np.random.RandomState(0)
X = rng.lognormal(size=(30, 2))
y = X[:, 0] + rng.randn(30)
labels = np.digitize(y, [1, 2])
SMALL = {"n_estimators": 3, "n_iter_no_change": 2, "random_state": 0}
wrapper = skbootstop.BootstrapEarlyStoppingRegressor(**SMALL)
CASES = [
    (skbootstop.FeedForwardRegressor(random_state=0), y),
    (skbootstop.FeedForwardClassifier(random_state=0), labels),
    (wrapper, y),
    (skbootstop.BootstrapEarlyStoppingClassifier(refit=True, **SMALL), labels),
    (skbootstop.BootstrapSearchCV(wrapper, {"estimator__alpha": [0.1, 1]}), y),
    (
        skbootstop.LinearEarlyStopAnalyzer(
            n_times=20, n_draws=50, transform_mode="filter", random_state=0
        ),
        y,
    ),
]

folder = (
    Path(__file__).parent / skbootstop.__version__ / f"sklearn-{sklearn.__version__}"
)
folder.mkdir(parents=True)
for estimator, target in CASES:
    estimator.fit(X, target)
    methods = ("predict", "predict_proba", "predict_interval", "transform")
    asked = [(name, (X[:4],)) for name in methods if hasattr(estimator, name)]
    asked.append(("score", (X, target)))
    calls = [(name, args, getattr(estimator, name)(*args)) for name, args in asked]
    attributes = [name for name in vars(estimator) if not name.startswith("_")]
    path = folder / f"{type(estimator).__name__}.pickle"
    path.write_bytes(pickle.dumps((estimator, attributes, calls)))
