"""Puts rows to a fitted ensemble, or to its members."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._tables import Table, as_given, over_draws
from .._utils.notices import hold_notices
from .._utils.rows import take_rows
from .._utils.typing import TableLike
from ._ensemble import Ask, BaseEnsemble
from ._inputs import check_inputs
from ._members import Members
from ._new_rows import warn_of_rows


def checked_inputs(model: BaseEnsemble, X: TableLike) -> TableLike:
    """Return X as a fitted model's members take it, unless it is so already."""
    if isinstance(X, Table) and X.encoding is model._encoding:
        return X
    check_is_fitted(model)
    return check_inputs(model, as_given(X), model._array_checks, False, model._encoding)


def ask_paths(model: BaseEnsemble, X: TableLike, ask: Ask) -> np.ndarray:
    """Put a question about X to each path's members, and weigh the answers."""
    return model._mix(checked_inputs(model, X), ask)


def rows_to_predict(model: BaseEnsemble, X: TableLike) -> TableLike:
    """Return X checked, and warn once if it is unlike the training table."""
    if isinstance(model._memory, str) or isinstance(X, Table):
        return checked_inputs(model, X)
    with hold_notices() as of_reading:
        checked = checked_inputs(model, X)
    warn_of_rows(model._memory, X if model._encoding is None else checked, of_reading)
    return checked


def ask_over_draws(
    model: BaseEnsemble,
    X: TableLike,
    ask: Callable[[TableLike], np.ndarray],
    pool: Callable[[np.ndarray], np.ndarray] = lambda each: each.mean(axis=0),
) -> np.ndarray:
    """Answer each row; one with unknown cells, by pooling its likely completions."""
    X = checked_inputs(model, X)
    if isinstance(model._memory, str) or not isinstance(X, Table):
        return ask(X)
    return over_draws(model._memory, X, ask, pool)


def respond(model: BaseEnsemble, X: TableLike) -> np.ndarray:
    """Return the model's response, averaged over what unknown cells may be."""
    return ask_over_draws(
        model, X, lambda rows: model._task.bound(model._respond(rows))
    )


def ask_all_members(model: BaseEnsemble, X: TableLike) -> np.ndarray:
    """Return every member's response, in the shape (members, rows, outputs)."""
    return model._mix(checked_inputs(model, X), Members.ask_all)


def ask_members(
    model: BaseEnsemble, X: TableLike, rows: Sequence[np.ndarray]
) -> np.ndarray:
    """Stack each member's responses to its own rows of X."""

    def ask(members: Members, X: TableLike) -> np.ndarray:
        asked = [(take_rows(X, own), q) for q, own in enumerate(rows) if len(own)]
        return np.concatenate([members.ask_one(*each) for each in asked])

    return model._mix(checked_inputs(model, X), ask)
