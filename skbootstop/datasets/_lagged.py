"""Lag matrices from a series."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch, check_array

from .._rows import encode_groups, rows_by_group
from .._validation import check_integer, check_memory


def make_lagged(
    y: ArrayLike,
    lags: int | Iterable[int],
    *,
    exog: ArrayLike | None = None,
    exog_lags: int | Iterable[int] | None = None,
    horizon: int = 1,
    groups: ArrayLike | None = None,
) -> Bunch:
    """Turn a series into a table whose rows predict it from its own past.

    Lag 1 is the latest value known when the forecast is made, and the target
    lies `horizon` steps after it: the column of lag ``k`` holds
    ``y[t - horizon + 1 - k]`` in the row whose target is ``y[t]``.

    Parameters
    ----------
    y : array-like of shape (n_steps,)
        The series, evenly spaced and oldest first. NaN is passed on.
    lags : int or list of int
        A count, for lags 1 to `lags`, or the lags themselves.
    exog : array-like of shape (n_steps,) or (n_steps, n_series), default=None
        Further input series, matched to `y` by position.
    exog_lags : int or list of int, default=None
        The lags of each `exog` series; None means `lags`. A list may hold 0, the
        step after the latest known one, for inputs known in advance. That value
        is NaN in ``X_next``, for you to fill in.
    horizon : int, default=1
        How many steps ahead to predict.
    groups : array-like of shape (n_steps,), default=None
        The run or subject of each step. No row reaches across groups. Groups may
        be interleaved.

    Returns
    -------
    sklearn.utils.Bunch
        X : ndarray of shape (n_rows, n_features)
            The lags of `y`, then those of each `exog` series.
        y : ndarray of shape (n_rows,)
            The targets, in their original order.
        groups : ndarray of shape (n_rows,) or None
            Each row's group.
        index : ndarray of shape (n_rows,)
            Each target's position in the series.
        X_next : ndarray of shape (n_groups, n_features)
            The inputs that forecast `horizon` steps past the end of each group.
        groups_next : ndarray of shape (n_groups,) or None
            The group of each row of ``X_next``, in order of first appearance.
        feature_names : list of str
            The columns of ``X``.

    Examples
    --------
    >>> from skbootstop.datasets import make_lagged
    >>> table = make_lagged([1, 2, 3, 4], lags=2)
    >>> table.X.tolist(), table.y.tolist(), table.X_next.tolist()
    ([[2.0, 1.0], [3.0, 2.0]], [3.0, 4.0], [[4.0, 3.0]])
    """
    horizon = check_integer(horizon, "horizon", minimum=1)
    series = _as_columns(y, "y")
    n_steps = len(series)
    if series.shape[1] != 1:
        raise ValueError(
            f"y must be one series, but has {series.shape[1]} columns. Pass the "
            "others as exog."
        )
    own_lags = _as_lags(lags, "lags", 1, n_steps)
    columns = [(f"y_lag{lag}", series[:, 0], lag) for lag in own_lags]
    if exog is not None:
        inputs = _as_columns(exog, "exog")
        if len(inputs) != n_steps:
            raise ValueError(f"exog has {len(inputs)} steps, but y has {n_steps}.")
        names = getattr(exog, "columns", [f"exog{j}" for j in range(inputs.shape[1])])
        input_lags = (
            own_lags
            if exog_lags is None
            else _as_lags(exog_lags, "exog_lags", 0, n_steps)
        )
        for name, values in zip(names, inputs.T, strict=True):
            columns += [(f"{name}_lag{lag}", values, lag) for lag in input_lags]
    elif exog_lags is not None:
        raise ValueError("exog_lags was given without exog.")
    if not columns:
        raise ValueError("The table would have no columns: ask for at least one lag.")
    check_memory(8 * n_steps * len(columns), f"A table of {len(columns):,} lags")

    labels = None if groups is None else np.asarray(groups)
    runs = rows_by_group(encode_groups(groups, n_steps), n_steps)
    history = max(lag for _, _, lag in columns)
    first_target = history + horizon - 1
    blocks = []
    for run in runs:
        if len(run) <= first_target:
            owner = "The series" if labels is None else f"Group {labels[run[0]]}"
            raise ValueError(
                f"{owner} has {len(run)} steps, but lag {history} at horizon "
                f"{horizon} needs {first_target + 1}. Use shorter lags."
            )
        # A window a forecast origin; lag 0 of the last one is not yet observed.
        blocks.append(
            np.column_stack(
                [
                    np.append(values[run], np.nan)[history - lag : len(run) + 1 - lag]
                    for _, values, lag in columns
                ]
            )
        )
    index = np.concatenate([run[first_target:] for run in runs])
    order = np.argsort(index)
    index = index[order]
    return Bunch(
        X=np.vstack([block[:-horizon] for block in blocks])[order],
        y=series[index, 0],
        groups=None if labels is None else labels[index],
        index=index,
        X_next=np.array([block[-1] for block in blocks]),
        groups_next=None if labels is None else labels[[run[0] for run in runs]],
        feature_names=[name for name, _, _ in columns],
    )


def _as_columns(values: ArrayLike, name: str) -> np.ndarray:
    array = check_array(
        values,
        dtype=np.float64,
        ensure_2d=False,
        ensure_all_finite="allow-nan",
        input_name=name,
    )
    return array.reshape(len(array), -1)


def _as_lags(lags: Any, name: str, smallest: int, n_steps: int) -> list[int]:
    if not isinstance(lags, Iterable):
        count = check_integer(lags, name, minimum=0)
        if count >= n_steps:
            raise ValueError(
                f"{name}={count} needs more than the series' {n_steps} steps. Use "
                "shorter lags."
            )
        return list(range(1, count + 1))
    listed = [check_integer(lag, f"Each of {name}", minimum=smallest) for lag in lags]
    if len(set(listed)) < len(listed):
        raise ValueError(f"{name} names a lag twice: {listed}.")
    return listed
