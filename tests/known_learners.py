"""Learners whose answers are known beforehand, so that scores have closed forms."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


class Echo(RegressorMixin, BaseEstimator):
    """Predicts the first columns of X, one for each target."""

    def partial_fit(self, X, y, sample_weight=None):
        self.columns_ = 0 if np.ndim(y) == 1 else slice(y.shape[1])
        return self

    def predict(self, X):
        return np.array(X)[:, self.columns_]


class EchoRisk(ClassifierMixin, BaseEstimator):
    """Takes the first column of X as the chance of the second class."""

    def partial_fit(self, X, y, classes=None, sample_weight=None):
        self.classes_ = np.unique(y if classes is None else classes)
        return self

    def predict_proba(self, X):
        return np.c_[1 - X[:, 0], X[:, 0]]

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class EchoHazard(RegressorMixin, BaseEstimator):
    """Takes a column of X, times a sign, as the log of the hazard."""

    def __init__(self, column=0, sign=1, loss="poisson"):
        self.column = column
        self.sign = sign
        self.loss = loss

    def partial_fit(self, X, y, sample_weight=None):
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X):
        return np.exp(self.sign * X[:, self.column])
