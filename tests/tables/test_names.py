"""Columns are picked out in one way, and must stay in their places."""

import numpy as np
import pandas as pd
import pytest
import tolerate
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import SGDRegressor

from skbootstop import (
    BootstrapBlendRegressor,
    LinearEarlyStopAnalyzer,
    LinearPathRegressor,
)
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.inspection import column_effect, oob_permutation_importance

YEARS, PAIRS = [2019, 2020, 2021, 2022], [(a, b) for a in "ab" for b in (1, 2)]


@tolerate.still_falling
@pytest.mark.parametrize("names", [None, YEARS, pd.MultiIndex.from_tuples(PAIRS)])
@pytest.mark.parametrize(
    "model",
    [
        Regressor(LinearPathRegressor(), random_state=0),
        Regressor(SGDRegressor(), max_iter=2, random_state=0),
        BootstrapBlendRegressor([("linear", LinearPathRegressor())], random_state=0),
        LinearPathRegressor(),
        LinearEarlyStopAnalyzer(n_draws=10, random_state=0),
    ],
)
def test_another_order_is_refused_whatever_the_names(regression, model, names):
    X, y = regression
    frame = pd.DataFrame(X, columns=names)
    score = model.fit(frame, y).score(frame, y)
    assert_allclose([model.score(each, y) for each in (X, pd.DataFrame(X))], score)
    with pytest.raises(ValueError, match="same order, but position 1 has"):
        model.score(frame.iloc[:, [0, 2, 1, 3]], y)
    model.fit(X, y).score(frame.iloc[:, ::-1], y)


@pytest.mark.parametrize(
    ("names", "key"), [(YEARS, 2020), (YEARS, -3), (PAIRS, ("a", 2)), ("abcd", "b")]
)
def test_every_argument_picks_the_same_column(regression, names, key):
    X, y = regression
    frame = pd.DataFrame(X, columns=list(names))
    frame.isetitem(1, np.arange(60) % 3)
    model = Regressor(LinearPathRegressor(), categorical_features=key, random_state=0)
    model.fit(frame, y)
    summary = " ".join(model.summary().split())
    assert f"as numbers; column {names[1]!r} as " in summary and "labels." in summary
    assert column_effect(model, frame, key).grid.tolist() == [0, 1, 2]
    by_key, by_mask = (
        oob_permutation_importance(model, frame, y, columns={"s": each}, random_state=0)
        for each in (key, np.arange(4) == 1)
    )
    assert_array_equal(by_key.importances, by_mask.importances)
