"""A column's effect, its band and its plot."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skbootstop import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapBlendSurvival,
    LinearPathRegressor,
)
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.inspection import column_effect
from skbootstop.plot import EffectDisplay


@pytest.fixture(scope="module")
def clinic():
    rng = np.random.RandomState(0)
    days = rng.randint(1500, size=120)
    X = pd.DataFrame(
        {
            "$dose": rng.randint(8, size=120) / 2,
            "site": rng.choice(["$\\frac$", "<b>", "_zürich"], 120),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "marker": np.where(rng.rand(120) < 0.25, np.nan, rng.randn(120)),
            "constant": 1.0,
        },
        index=np.arange(120) % 7,
    )
    y = X["$dose"] + 2 * (X["site"] == "<b>") + days / 200 + 3 * X["marker"].isna()
    y = y.to_numpy() + 0.3 * rng.randn(120)
    return X, y, BootstrapBlendRegressor(random_state=0).fit(X, y)


def by_brute_force(predict, X, column, grid, weights=None):
    def mean_at(value):
        return np.average(predict(X.assign(**{column: value})), 0, weights)

    means = {value: mean_at(value) for value in X[column].unique()}
    centre = np.average([means[value] for value in X[column]], 0, weights)
    return np.array([means[value] for value in grid]) - centre


@pytest.mark.parametrize("task", ["numbers", "two classes", "three", "survival"])
def test_it_is_the_weighted_mean_prediction(clinic, task):
    (X, y, _), weights = clinic, np.arange(120) % 3
    kind, y = {
        "numbers": (BootstrapBlendRegressor, y),
        "two classes": (BootstrapBlendClassifier, y > 7),
        "three": (BootstrapBlendClassifier, np.digitize(y, [5.5, 8])),
        "survival": (BootstrapBlendSurvival, np.rec.fromarrays([y > 4, np.exp(-y)])),
    }[task]
    model = kind(n_estimators=8, random_state=0).fit(X, y, sample_weight=weights)
    for column in ("$dose", "site"):
        found = column_effect(model, X, column)
        predict = getattr(model, "predict_proba", model.predict)
        expected = by_brute_force(predict, X, column, found.grid, weights)
        expected = expected[:, 1] if task == "two classes" else expected
        assert_array_equal(found.grid, sorted(X[column].unique()))
        assert_allclose(found.effect, expected, atol=1e-5)
        assert (found.low <= found.effect).all() and (found.effect <= found.high).all()
        EffectDisplay(found).plot().figure_.canvas.draw()


def test_a_table_too_large_to_vary_at_once(descent):
    X = np.random.RandomState(0).randn(1000, 250)
    X[:, 0] = np.arange(1000) % 20 / 10 - 1
    model = Regressor(descent(), n_iter_no_change=1, tol=0.5, random_state=0)
    found = column_effect(model.fit(X, X[:, 0]), X, 0)
    slope = np.mean([member.coef_[0] for member in model.estimators_])
    assert len(found.grid) == 20
    assert_allclose(found.effect, slope * (found.grid - X[:, 0].mean()))


def test_dates_gaps_and_a_constant(clinic):
    X, _, model = clinic
    dates = column_effect(model, X, "day")
    assert (dates.grid[0], dates.grid[-1]) == (X["day"].min(), X["day"].max())
    days = (dates.grid - dates.grid[0]) / np.timedelta64(1, "D")
    assert_allclose(np.polyfit(days, dates.effect, 1)[0], 1 / 200, rtol=0.15)
    gaps = column_effect(model, X, 3)
    assert np.isnan(gaps.grid[-1]) and np.isfinite(gaps.grid[:-1]).all()
    assert gaps.low[-1] < 3 * X["marker"].notna().mean() < gaps.high[-1]
    known = np.interp(X["marker"].dropna(), gaps.grid[:-1], gaps.effect[:-1])
    assert_allclose(known.sum(), -X["marker"].isna().sum() * gaps.effect[-1])
    constant = column_effect(model, X, "constant")
    assert [*constant.grid, *constant.effect, *constant.high] == [1, 0, 0]
    for found in (dates, gaps, constant):
        EffectDisplay(found).plot().figure_.canvas.draw()


def test_the_plot(clinic):
    X, _, model = clinic
    display = EffectDisplay.from_estimator(model, X, "marker", confidence_level=0.5)
    found, (_, curve, rug) = display.effect, display.ax_.lines
    assert_array_equal(curve.get_ydata(), found.effect[:-1])
    assert_array_equal(rug.get_xdata(), np.sort(X["marker"].dropna()))
    band = display.ax_.collections[0].get_paths()[0].vertices[:, 1]
    assert (
        band.max() == found.high[:-1].max() < column_effect(model, X, 3).high[:-1].max()
    )
    assert display.ax_.child_axes[0].lines[-1].get_ydata() == found.effect[-1]
    ax = EffectDisplay.from_estimator(model, X, "site").ax_
    assert [each.get_text() for each in ax.get_xticklabels()] == sorted(set(X["site"]))


def test_other_containers_and_a_pipeline(clinic):
    X, y = clinic[0][["$dose", "site"]], clinic[1]
    encode = make_column_transformer(
        (OneHotEncoder(), ["site"]), remainder="passthrough"
    )
    piped = make_pipeline(encode, Regressor(random_state=0)).fit(X, y)
    found = column_effect(piped, X, "site")
    assert_allclose(found.effect, by_brute_force(piped.predict, X, "site", found.grid))
    matrix, expected = encode.transform(X), column_effect(piped, X, "$dose")
    for table in (matrix, matrix.tolist(), sparse.coo_matrix(matrix)):
        found = column_effect(piped[-1], table, -1)
        assert_allclose([found.low, found.high], [expected.low, expected.high])


def test_other_rows_give_an_effect_and_no_band(clinic):
    X, model = clinic[0][:50], clinic[2]
    found = column_effect(model, X, "site")
    expected = by_brute_force(model.predict, X, "site", found.grid)
    assert_allclose(found.effect, expected, atol=1e-5)
    for each in (found, column_effect(model, X, "marker")):
        assert np.isnan([each.low, each.high]).all()
        ax = EffectDisplay(each).plot().ax_
        assert not ax.collections and np.isfinite(ax.get_ylim()).all()


def real_inputs(rng, n_rows):
    """Return a plain column, a skewed one, a count that is mostly 0, and another."""
    X = rng.permutation(load_breast_cancer().data)[:n_rows, [1, 13, 16, 8]]
    X[:, 2] = np.floor(X[:, 2] / 0.07)
    return (X - X.mean(axis=0)) / X.std(axis=0)


def rare_events(rng, risk):
    times = rng.exponential(np.exp(-risk))
    return np.rec.fromarrays([times < 1, np.minimum(times, 1)])


@pytest.mark.parametrize("column", [1, 2], ids=["skewed", "rare values"])
def test_bands_keep_to_what_is_possible(column):
    X = real_inputs(rng := np.random.RandomState(0), 150)
    risk, options = 0.7 * X[:, 0] - 2.3, {"n_estimators": 10, "random_state": 0}
    events = rare_events(rng, risk)
    found = column_effect(BootstrapBlendSurvival(**options).fit(X, events), X, column)
    assert 0 < (found.high - found.low).min() <= (found.high - found.low).max() < 8
    for kind, y in (
        (BootstrapBlendClassifier, events.f0),
        (BootstrapBlendRegressor, rng.poisson(np.exp(risk))),
    ):
        found = column_effect(model := kind(**options).fit(X, y), X, column)
        table = np.where(np.arange(4) == column, found.grid[0], X)
        first = getattr(model, "predict_proba", model.predict)(table).T
        centre = np.atleast_2d(first)[-1].mean() - found.effect[0]
        assert (centre + found.low > -1e-6).all() and (found.low < found.high).all()
        assert (centre + found.high < y.max() + 1e-6).all()


def test_a_mean_that_no_target_could_have_gets_no_band():
    rng = np.random.RandomState(0)
    X = rng.randn(100, 1) + 0.03 * rng.randn(100, 2)
    y = X[:, 0] - X[:, 1] + 0.005 * rng.randn(100)
    found = column_effect(
        Regressor(LinearPathRegressor(), random_state=0).fit(X, y), X, 0
    )
    assert np.isnan(found.high[[0, -1]]).all() and np.isfinite(found.effect).all()
    assert 0 < np.nanmax(found.high - found.low) < np.ptp(y)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [BootstrapBlendClassifier, BootstrapBlendSurvival])
def test_bands_on_rare_events_cover_and_are_as_narrow_as_a_regressions(kind):
    shares, widths, slopes = [], [], np.array([0.6, 0.3, -0.3, 0])
    link = expit if kind is BootstrapBlendClassifier else np.asarray
    for seed in range(20):
        X = real_inputs(rng := np.random.RandomState(seed), 200)
        risk = X @ slopes - 2
        y = rng.rand(200) < expit(risk) if link is expit else rare_events(rng, risk)
        model = kind(random_state=seed).fit(X, y)
        for j in (3, 2, 1, 0):
            found, rest = column_effect(model, X, j), risk - slopes[j] * X[:, j]
            at_grid, own = (
                link(slopes[j] * x[:, None] + rest) for x in (found.grid, X[:, j])
            )
            truth = at_grid.mean(axis=1) - own.mean()
            shares.append(np.mean((found.low <= truth) & (truth <= found.high)))
        # The delta method, for logistic regression or a constant baseline hazard.
        design, gains = np.column_stack([X, np.ones(200)]), np.ones((len(truth), 200))
        worth = expit(risk) * expit(-risk) if link is expit else y.f1 * np.exp(risk)
        gains = at_grid * (1 - at_grid) if link is expit else gains
        moves = gains @ design / 200
        moves[:, 0] = gains.mean(axis=1) * found.grid
        moves -= found.shares @ moves
        variances = np.diag(moves @ np.linalg.solve(design.T * worth @ design, moves.T))
        widths.append(
            np.median(found.high - found.low) / np.median(3.92 * variances**0.5)
        )
    assert 0.88 <= np.mean(shares) <= 0.98 and 0.8 < np.median(widths) <= 2


def test_refusals(clinic):
    X, _, model = clinic
    with pytest.raises(ValueError, match=r"no single column 'dose'.*'\$dose'"):
        column_effect(model, X, "dose")
    with pytest.raises(ValueError, match="confidence_level"):
        column_effect(model, X, 0, confidence_level=95)
    with pytest.raises(ValueError, match="feature names"):
        column_effect(model, X.iloc[:, :2], 0)


def coverage(found, truth, x):
    expected = truth(found.grid) - truth(x).mean()
    return np.mean((found.low <= expected) & (expected <= found.high))


@pytest.mark.slow
def test_bands_cover_a_kink_and_a_column_of_noise():
    shares = []
    for seed in range(40):
        rng = np.random.RandomState(seed)
        X = rng.uniform(-1, 1, (150, 4))
        y = np.abs(3 * X[:, 0]) + X[:, 1] + 0.5 * rng.randn(150)
        model = BootstrapBlendRegressor(random_state=seed).fit(X, y)
        truths = {0: lambda x: np.abs(3 * x), 3: np.zeros_like}
        shares.append(
            [
                coverage(column_effect(model, X, j), f, X[:, j])
                for j, f in truths.items()
            ]
        )
    assert all(0.88 <= share <= 0.98 for share in np.mean(shares, axis=0))


@pytest.mark.slow
def test_bands_follow_the_fits_groups():
    shares, groups = [], np.arange(240) // 8
    for seed in range(40):
        rng = np.random.RandomState(seed)
        X = rng.randn(30, 1)[groups] + 0.05 * rng.randn(240, 1)
        y = X[:, 0] + rng.randn(30)[groups] + 0.3 * rng.randn(240)
        model = Regressor(LinearPathRegressor(), random_state=seed)
        found = [
            column_effect(model.fit(X, y, groups=each), X, 0) for each in (groups, None)
        ]
        shares.append([coverage(each, np.asarray, X) for each in found])
    with_groups, without = np.mean(shares, axis=0)
    assert with_groups >= 0.88 and without < 0.75
