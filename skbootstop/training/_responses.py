"""A member's response: a matrix with a column for each target or class."""

from typing import Any

import numpy as np

from .._utils.typing import Learner, TableLike


def respond(member: Learner, X: TableLike, classes: np.ndarray | None) -> np.ndarray:
    """Return predictions, probabilities, or a vote where there are none."""
    if classes is None:
        return as_response(member.predict(X), None, None)
    if hasattr(member, "predict_proba"):
        return as_response(member.predict_proba(X), member.classes_, classes)
    return np.eye(len(classes))[np.searchsorted(classes, member.predict(X))]


def as_response(output: Any, known: Any, classes: np.ndarray | None) -> np.ndarray:
    """Copy an output into a response; `known` are the classes that it covers."""
    matrix = np.array(output, dtype=np.float64)
    matrix = matrix.reshape(len(matrix), -1)
    if classes is None:
        return matrix
    if matrix.shape[1] == 1 and len(known) == 2:
        matrix = np.hstack([1 - matrix, matrix])
    if matrix.shape[1] != len(known):
        raise ValueError(
            f"The base gives {matrix.shape[1]} probability columns for {len(known)} "
            "classes. It needs one output a class."
        )
    response = np.zeros((len(matrix), len(classes)))
    response[:, np.searchsorted(classes, known)] = matrix
    return response


def as_prediction(
    response: np.ndarray, classes: np.ndarray | None, threshold: float | None = None
) -> np.ndarray:
    """Turn a response into what ``predict`` returns; `threshold` is a binary one's."""
    if classes is not None and threshold is not None:
        return classes[(response[:, 1] > threshold).astype(np.intp)]
    if classes is not None:
        return classes[response.argmax(axis=1)]
    return response[:, 0] if response.shape[1] == 1 else response
