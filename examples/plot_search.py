"""
Weight decay and the stop, from one search
==========================================

The whole pipeline is the base, so each member selects its features from its own
rows. Every candidate is fitted once, on the same resamples.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline

from skbootstop import (
    BootstrapEarlyStoppingClassifier,
    BootstrapSearchCV,
    FeedForwardClassifier,
)
from skbootstop.plot import SearchCurvesDisplay

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X, X_test, y, y_test = train_test_split(
    X, y, train_size=150, stratify=y, random_state=0
)
base = Pipeline([("select", SelectKBest()), ("net", FeedForwardClassifier())])
search = BootstrapSearchCV(
    BootstrapEarlyStoppingClassifier(base, random_state=0),
    {"estimator__select__k": [5, 20], "estimator__net__alpha": [0.001, 0.3, 3.0]},
).fit(X, y)

print(search.best_params_, "stopped at", search.best_iter_)
print(f"Out-of-bag accuracy: {search.best_estimator_.oob_score_:.3f}")
print(f"Test accuracy: {search.score(X_test, y_test):.3f}")
SearchCurvesDisplay.from_estimator(search)
plt.show()
