"""
Study: your own learner, with a search over weight decay
========================================================

Any estimator with ``partial_fit`` and ``predict`` can be stopped by the bootstrap. We
write one, put it in a ``Pipeline``, and tune its weight decay with ``GridSearchCV``.
:ref:`own-learner` has the rules that a learner must follow.

The task is to predict how diabetes progresses in a year, from ten measurements. The
data are those of Efron, Hastie, Johnstone and Tibshirani (2004), which scikit-learn
ships.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from skbootstop import BootstrapEarlyStoppingRegressor, BootstrapSearchCV, plot

X, y = load_diabetes(return_X_y=True, as_frame=True)
X, X_test, y, y_test = train_test_split(X, y, train_size=150, random_state=0)

# %%
# The learner
# -----------
# This is a linear model, trained by gradient descent. Each call of ``partial_fit`` is
# one iteration, and gets all the rows of one member's resample.


class GradientDescent(RegressorMixin, BaseEstimator):
    def __init__(self, learning_rate=0.05, weight_decay=0.0):
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay

    def partial_fit(self, X, y):
        if not hasattr(self, "coef_"):
            self.coef_, self.intercept_ = np.zeros(X.shape[1]), y.mean()
        errors = self.predict(X) - y
        gradient = errors @ X / len(y) + self.weight_decay * self.coef_
        self.coef_ = self.coef_ - self.learning_rate * gradient
        self.intercept_ -= self.learning_rate * errors.mean()
        return self

    def fit(self, X, y):  # the wrapper never calls it, but a Pipeline looks for it
        vars(self).pop("coef_", None)
        return self.partial_fit(X, y)

    def predict(self, X):
        return X @ self.coef_ + self.intercept_


# %%
# Stop it
# -------
# With all squares and products there are 65 inputs for 150 patients, so the learner
# will overfit. The whole ``Pipeline`` is the base, and each member fits its steps on
# its own rows. The test rows only add a curve to the plot, and never affect the fit.

base = Pipeline(
    [
        ("products", PolynomialFeatures(include_bias=False)),
        ("scale", StandardScaler()),
        ("descent", GradientDescent()),
    ]
)
model = BootstrapEarlyStoppingRegressor(base, random_state=0)
model.fit(X, y, X_test=X_test, y_test=y_test)
print(f"It stops at iteration {model.best_iter_}, of {len(model.gamma_curve_)}.")
print(f"R2 is {model.oob_score_:.2f} out of bag.")
print(f"It is {model.score(X_test, y_test):.2f} on the test rows.")

plot.GammaCurveDisplay.from_estimator(model)
plt.show()

# %%
# Tune the weight decay
# ---------------------
# Each candidate finds its own stop within each fold, so the number of iterations needs
# no place in the grid.

grid = {"estimator__descent__weight_decay": [0, 0.1, 0.3, 1, 3]}
search = GridSearchCV(model, grid, cv=5).fit(X, y)
scores = search.cv_results_["mean_test_score"]
for decay, score in zip(*grid.values(), scores, strict=True):
    print(f"A decay of {decay} has a cross-validated R2 of {score:.3f}.")
print(f"The winner stops at iteration {search.best_estimator_.best_iter_}.")
print(f"Its R2 on the test rows is {search.score(X_test, y_test):.2f}.")

# %%
# The same search without folds
# -----------------------------
# ``BootstrapSearchCV`` fits each candidate once, and compares their curves. Weight
# decay and an early stop do the same job: more decay flattens the climb after the
# minimum, but hardly lowers the minimum, and too much raises it.

quick = BootstrapSearchCV(model, grid).fit(X, y)
print(quick.best_params_, f"has an R2 of {quick.score(X_test, y_test):.2f}.")

plot.SearchCurvesDisplay.from_estimator(quick)
plt.show()
