"""The additive learners: their shape, their constraints and their steps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbootstop import (
    AdditivePathClassifier,
    AdditivePathRegressor,
    BootstrapEarlyStoppingClassifier,
    BootstrapEarlyStoppingRegressor,
    BootstrapEarlyStoppingSurvival,
)
from skbootstop.inspection import oob_permutation_importance


def table(n_rows=200, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (n_rows, 3)), columns=list("abc"))
    X["arm"] = rng.choice(["u", "v", "w"], n_rows)
    truth = np.sin(2 * X["a"]) + abs(X["b"]) + (X["arm"] == "v")
    return X, truth + rng.normal(0, 0.3, n_rows), truth


def test_it_finds_bent_terms_and_has_no_interaction():
    (X, y, _), (new, _, truth) = table(), table(seed=1)
    model = BootstrapEarlyStoppingRegressor(
        AdditivePathRegressor(), random_state=0
    ).fit(X, y)
    assert np.mean((model.predict(new) - truth) ** 2) < 0.03
    step = model.predict(new.assign(a=1.0)) - model.predict(new.assign(a=0.0))
    assert np.ptp(step) < 1e-12
    falls = oob_permutation_importance(model, X, y, random_state=0).importances_mean
    assert falls[2] < 0.01 < 0.1 < falls[[0, 1, 3]].min()


@pytest.mark.parametrize("constraint", [None, [1, 0, 0, 0]])
def test_steps_one_by_one_are_a_fit(constraint):
    X, y, _ = table()
    stepped = AdditivePathRegressor(monotonic_cst=constraint)
    for _ in range(4):
        stepped.partial_fit(X, y)
    whole = AdditivePathRegressor(monotonic_cst=constraint, max_iter=4).fit(X, y)
    assert_allclose(stepped.predict(X), whole.predict(X))


def test_a_later_call_warns_of_a_woken_column_and_keeps_the_constraint():
    X, y, _ = table()
    model = AdditivePathRegressor(monotonic_cst={"a": 1}).partial_fit(X.assign(c=0), y)
    with pytest.warns(UserWarning, match=r"\['c'\] were constant in the first call"):
        model.partial_fit(X, y)
    with pytest.raises(ValueError, match="monotonic_cst cannot change"):
        model.set_params(monotonic_cst={"a": -1}).partial_fit(X, y)


def test_a_long_constrained_path_ends_at_isotonic_regression():
    x = np.arange(6.0).repeat(10)
    y = np.array([0, 3, 1, 4, 6, 5.0]).repeat(10)
    model = AdditivePathRegressor(monotonic_cst=[1], max_iter=14).fit(x[:, None], y)
    assert_allclose(model.predict(x[::10, None]), [0, 2, 2, 4, 5.5, 5.5], atol=1e-3)


@pytest.mark.filterwarnings("ignore::skbootstop.exceptions.UnfamiliarRowsWarning")
@pytest.mark.filterwarnings("ignore:X has gaps in column .c. in 100%")
@pytest.mark.parametrize("task", ["number", "classes", "survival"])
def test_a_constraint_holds_everywhere(task):
    X, y, _ = table()
    X.loc[::5, "c"], options = np.nan, {"monotonic_cst": {"a": 1, "b": -1}}
    model = BootstrapEarlyStoppingRegressor(AdditivePathRegressor(**options))
    if task == "classes":
        model, y = (
            BootstrapEarlyStoppingClassifier(AdditivePathClassifier(**options)),
            y > 1,
        )
    elif task == "survival":
        model = BootstrapEarlyStoppingSurvival(
            AdditivePathRegressor(loss="poisson", **options)
        )
        y = pd.DataFrame({"time": np.exp(-y), "event": True})
    model.set_params(random_state=0).fit(X, y)
    ask = getattr(model, "predict_proba", model.predict)
    grid = np.r_[-1e9, -999, np.linspace(-3, 3, 200), 999, 1e9]
    for name, sign in options["monotonic_cst"].items():
        rows = X.iloc[[0] * len(grid)].assign(**{name: grid})
        found = ask(rows).reshape(len(grid), -1)[:, -1]
        assert (sign * np.diff(found) > -1e-12).all()
        assert np.ptp(found) > 0


@pytest.mark.parametrize("constraint", [{"d": 1}, {"arm": 1}, [1, 0], [2, 0, 0, 0]])
def test_a_bad_constraint_is_refused(constraint):
    X, y, _ = table()
    with pytest.raises(ValueError, match="monotonic_cst"):
        AdditivePathRegressor(monotonic_cst=constraint).fit(X, y)
    with pytest.raises(ValueError, match="two classes"):
        AdditivePathClassifier(monotonic_cst={"a": 1}).fit(X, X["arm"])
