"""The one measure of error that every model on the frames is judged by."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

# A forest can give a class no vote, and one such row would make its log loss infinite.
LEAST_PROBABILITY = 1e-4


def loss(model: Any, X: Any, y: np.ndarray) -> float:
    """Return a fitted model's mean squared error, or for classes its log loss."""
    if not is_classifier(model):
        return float(np.mean((model.predict(X) - y) ** 2))
    is_truth = y[:, None] == np.asarray(model.classes_)
    chances = np.sum(model.predict_proba(X) * is_truth, axis=1)
    return float(-np.mean(np.log(np.maximum(chances, LEAST_PROBABILITY))))


def score(model: Any, X: Any, y: np.ndarray) -> float:
    """Return the loss as a scorer. It allows a fold that lacks a rare class."""
    return -loss(model, X, y)
