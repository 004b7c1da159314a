"""Permutation importance on out-of-bag rows, and its plot."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import tolerate
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.inspection import permutation_importance
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from skbootstop import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapSearchCV,
    FeedForwardRegressor,
    LinearPathRegressor,
)
from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.inspection import oob_permutation_importance
from skbootstop.plot import ImportanceDisplay
from skbootstop.report import make_report
from skbootstop.resampling import BlockBootstrap

STORED = Path(__file__).parents[1] / "stored/0.1.0" / f"sklearn-{sklearn.__version__}"


@pytest.mark.parametrize("plan", [None, BlockBootstrap()], ids=["rows", "blocks"])
@pytest.mark.parametrize("n_repeats", [5, 120], ids=["repeats together", "apart"])
def test_a_linear_models_importance_has_a_closed_form(descent, plan, n_repeats):
    X, slopes = np.random.RandomState(0).randn(400, 3), np.array([2, 1, 0])
    model = Regressor(descent(0.5), resampling=plan, n_iter_no_change=1, random_state=0)
    model.fit(X, X @ slopes)
    options = {"scoring": "neg_mean_squared_error", "n_repeats": n_repeats}
    result = oob_permutation_importance(model, X, X @ slopes, random_state=0, **options)
    assert result.importances.shape == (3, n_repeats)
    expected = 2 * slopes**2 * X.var(axis=0)
    assert_allclose(result.importances_mean, expected, rtol=0.1, atol=1e-9)
    assert_allclose(result.importances_std, result.importances.std(axis=1))


def test_more_shuffles_than_are_held_at_once():
    X, slopes = np.random.RandomState(0).randn(200, 24), np.linspace(1, 2, 24)
    model = Regressor(LinearPathRegressor(), random_state=0).fit(X, X @ slopes)
    result = oob_permutation_importance(
        model, X, X @ slopes, scoring="loss", n_repeats=90, random_state=0
    )
    # A row is scored as often as it is left out, and any row may lend its value.
    scored = np.average(np.square(X - X.mean(axis=0)), 0, model.oob_counts_)
    assert_allclose(result.importances_mean, slopes**2 * (scored + X.var(0)), rtol=0.05)


def test_noise_averages_zero_where_the_training_rows_credit_it(descent):
    ours, on_training_rows = [], []
    for seed in range(12):
        rng = np.random.RandomState(seed)
        X = rng.randn(50, 12)
        y = 3 * X[:, 0] + 2 * rng.randn(50)
        model = Regressor(descent(0.3), n_estimators=8, random_state=seed).fit(X, y)
        for found, measure in (
            (ours, oob_permutation_importance),
            (on_training_rows, permutation_importance),
        ):
            result = measure(model, X, y, n_repeats=2, random_state=seed)
            found.append(result.importances_mean[1:].mean())
    assert abs(np.mean(ours)) < 3 * np.std(ours) / np.sqrt(12)
    assert np.mean(on_training_rows) > 5 * np.std(ours) / np.sqrt(12)


def test_weights_choose_the_rows_that_count(descent):
    X = np.random.RandomState(0).randn(200, 2)
    X[:100, 0] *= 3
    y, weights = X.sum(axis=1), np.repeat([1e-6, 1], 100)
    model = Regressor(descent(0.5), n_iter_no_change=1, random_state=0)
    model.fit(X, y, sample_weight=weights)
    result = oob_permutation_importance(model, X, y, scoring="loss", random_state=0)
    # The second half of the rows is scored, and any row may lend its value.
    assert_allclose(result.importances_mean, X[100:].var(0) + X.var(0), rtol=0.15)


@tolerate.untested_rows
def test_every_container_gives_the_same_numbers_and_is_left_alone(descent, regression):
    X, y = regression
    frame = pd.DataFrame(X, index=np.arange(60) % 7, columns=list("abcd"))
    results = []
    for table in (X.copy(), X.tolist(), frame, sparse.coo_matrix(X)):
        base = FeedForwardRegressor() if sparse.issparse(table) else descent(0.5)
        model = Regressor(base, n_estimators=4, random_state=0).fit(table, y)
        found = oob_permutation_importance(model, table, y, random_state=0)
        results.append(found.importances)
        if sparse.issparse(table):
            dense = oob_permutation_importance(model, X, y, random_state=0)
            assert_allclose(results.pop(), dense.importances, atol=1e-9)
        else:
            assert_array_equal(table, X)
    assert_allclose(results[1:], [results[0]] * 2)


@pytest.fixture
def sites(regression):
    X, y = regression
    site = pd.Categorical(np.array(["north", "south", "west"])[np.arange(60) % 3])
    frame = pd.DataFrame({"noise": X[:, 3], "site": site, "$dose$": X[:, 0]})
    return frame, y + 4 * (site == "south")


@tolerate.untested_rows
@pytest.mark.parametrize("is_inside", [True, False], ids=["base", "ahead"])
def test_a_text_column_counts_as_one(sites, is_inside):
    encode = make_column_transformer(
        (OneHotEncoder(), ["site"]), remainder=StandardScaler()
    )
    model = Regressor(n_estimators=4, random_state=0)
    if is_inside:
        model.set_params(estimator=make_pipeline(encode, FeedForwardRegressor()))
    else:
        model = make_pipeline(encode, model)
    result = oob_permutation_importance(model.fit(*sites), *sites, random_state=0)
    assert result.importances_mean.argsort().tolist() == [0, 2, 1]


@pytest.mark.parametrize("kind", [BootstrapBlendRegressor, BootstrapBlendClassifier])
def test_changing_one_term_equals_encoding_each_shuffled_table(sites, kind):
    X, y = sites
    X = X.assign(skewed=np.exp(2 * X["noise"]), gaps=X["$dose$"].where(X.index % 4 > 0))
    y = np.exp(y / 2) if kind is BootstrapBlendRegressor else np.digitize(y, [-1, 2])
    model = kind(random_state=0).fit(X, y)
    sets = {name: [name] for name in X} | {"pair": ["site", "gaps"]}
    options = {"scoring": "loss", "n_repeats": 2, "columns": sets, "random_state": 0}
    quick = oob_permutation_importance(model, X, y, **options)
    piped = make_pipeline(FunctionTransformer().fit(X), model)
    plain = oob_permutation_importance(piped, X, y, **options)
    for name in ("importances", "low", "high"):
        assert_allclose(quick[name], plain[name], atol=1e-4 * plain.high.max())


@tolerate.identifiers
@pytest.mark.parametrize("is_dropped", [False, True], ids=["ignored", "dropped"])
def test_a_column_that_is_left_out_gets_exactly_zero(sites, is_dropped):
    X, y = sites[0].assign(record=[f"p{i}" for i in range(60)]), sites[1]
    X["empty"] = np.nan
    model = BootstrapBlendRegressor(random_state=0)
    if is_dropped:
        keep = make_column_transformer((StandardScaler(), ["noise", "$dose$"]))
        model = make_pipeline(keep, model)
    found = oob_permutation_importance(model.fit(X, y), X, y, random_state=0)
    assert not np.c_[found.importances, found.low, found.high][3:].any()
    assert found.importances_mean[2] > 0


@tolerate.still_falling
@pytest.mark.parametrize(
    ("model", "scoring", "label"),
    [
        (Classifier(random_state=0), "neg_log_loss", "Rise in log loss"),
        (
            Classifier(SGDClassifier(), max_iter=3, random_state=0),
            "accuracy",
            "Rise in error rate",
        ),
        (
            BootstrapSearchCV(
                Classifier(scoring="roc_auc", max_iter=2, random_state=0),
                {"estimator__alpha": [1]},
            ),
            "roc_auc",
            "Fall in AUC",
        ),
    ],
)
def test_the_default_score_of_classes(classification, model, scoring, label):
    X, y = classification[0], classification[1] == classification[1][0]
    model.fit(X, y)
    display = ImportanceDisplay.from_estimator(model, X, y, random_state=0)
    found = oob_permutation_importance(model, X, y, scoring=scoring, random_state=0)
    assert_allclose(display.importances, found.importances, atol=1e-12)
    assert display.ax_.get_xlabel().startswith(f"{label} for y = ")


def dependent_columns(kind, rng):
    a, b, c = rng.randn(3, 120)
    codes = rng.randint(12, size=120)
    return {
        "spectrum": [a + np.sin(k / 4) * b + 0.01 * rng.randn(120) for k in range(20)],
        "total": [a, 2 * b, 0.5 * c, a + 2 * b + 0.5 * c],
        "label": [np.array(list("abcdefghijkl"))[codes], rng.randn(12)[codes]],
        "curve": [a, np.exp(a)],
        "step": [a, a > 0],
    }[kind]


def sets_of(X, y):
    model = Regressor(LinearPathRegressor(), random_state=0).fit(X, y)
    return oob_permutation_importance(model, X, y, n_repeats=1, random_state=0).sets


@pytest.mark.parametrize("n_others", [3, 150], ids=["narrow", "wide"])
@pytest.mark.parametrize("kind", ["spectrum", "total", "label", "curve", "step"])
def test_columns_that_determine_each_other_form_a_set(kind, n_others):
    own = dependent_columns(kind, rng := np.random.RandomState(0))
    X = pd.DataFrame(dict(enumerate([*own, *rng.randn(n_others, 120)]))).add_prefix("x")
    found = sets_of(X, X.iloc[:, -1] + rng.randn(120))
    assert found.tolist() == [0] * len(own) + list(range(1, n_others + 1))


def test_columns_that_are_merely_correlated_stay_apart():
    rng = np.random.RandomState(0)
    alike = 3 * rng.randn(80, 1) + rng.randn(80, 10)
    one_row = np.eye(80)[:, [0, 0]]
    same_gaps = np.where(rng.rand(80, 1) < 0.3, np.nan, rng.randn(80, 2))
    X = np.hstack([alike, one_row, same_gaps])
    assert sets_of(X, X[:, 0] + rng.randn(80)).tolist() == list(range(14))
    X, y = load_diabetes(return_X_y=True)
    assert sets_of(X[:, :6], y).tolist() == list(range(6))


def test_a_set_has_an_entry_for_each_column_and_is_shown_once():
    rng = np.random.RandomState(0)
    X = pd.DataFrame(rng.randn(100, 3), columns=["net", "tax", "other"])
    X = X.assign(tax=0.3 * X["tax"], gross=X["net"] + 0.3 * X["tax"])
    y = X["tax"] + 0.2 * X["other"] + 0.1 * rng.randn(100)
    model = Regressor(LinearPathRegressor(), random_state=0).fit(X, y)
    found = oob_permutation_importance(model, X, y, random_state=0)
    sets = {"set": ["net", "tax", "gross"], "other": ["other"]}
    named = oob_permutation_importance(model, X, y, columns=sets, random_state=0)
    assert found.names == list(X) and found.sets.tolist() == [0, 0, 1, 0]
    for name in ("importances", "low", "high"):
        assert_array_equal(found[name], named[name][found.sets])
    ticks = ImportanceDisplay.from_estimator(model, X, y).ax_.get_yticklabels()
    assert [each.get_text() for each in ticks] == ["net with 2 more", "other"]
    page = make_report(model, X, y, random_state=0).to_html()
    assert "above zero for the set (net, tax, gross), other." in page
    assert "The effect of other" in page and "The effect of net" not in page


def test_a_set_is_shuffled_as_one(descent):
    rng = np.random.RandomState(0)
    X = rng.randn(400, 3)
    X[:, 1] = X[:, 0] + 0.8 * X[:, 1]
    X, y = pd.DataFrame(X, columns=list("abc")), X.sum(axis=1)
    model = Regressor(descent(0.5), n_iter_no_change=1, random_state=0).fit(X, y)
    sets = {"z": ["a", "b"], "by position": np.arange(2), 3: "c", "all": slice(None)}
    result = oob_permutation_importance(
        model, X, y, scoring="loss", columns=sets, random_state=0
    )
    pair = (X["a"] + X["b"]).var()
    expected = 2 * np.array([pair, pair, X["c"].var(), y.var()])
    assert_allclose(result.importances_mean, expected, rtol=0.1)
    assert result.names == list(sets)
    ax = ImportanceDisplay.from_estimator(model, X, y, columns=sets).ax_
    assert ax.get_yticklabels()[0].get_text() == "all"


@pytest.mark.parametrize(
    ("names", "columns", "message"),
    [
        ("abcd", ["a"], "must be None, or a dict"),
        ("abcd", {"set": []}, "is empty"),
        ("abcd", {"set": ["a", "e", 4]}, "no single columns 'e', 4"),
        ([1, 2, 3, 4], {"set": [1, 2]}, "names or positions"),
    ],
)
def test_sets_that_are_unclear_are_refused(
    descent, regression, names, columns, message
):
    X, y = pd.DataFrame(regression[0], columns=list(names)), regression[1]
    model = Regressor(descent(0.5), random_state=0).fit(X, y)
    with pytest.raises(ValueError, match=message):
        oob_permutation_importance(model, X, y, columns=columns)


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 5], ids=["rows", "groups"])
def test_the_interval_reflects_the_sample(size):
    covered, by_shuffles, groups = [], [], np.arange(150) // size
    for seed in range(50):
        rng = np.random.RandomState(seed)
        X = rng.randn(150, 2)[groups] + 0.1 * rng.randn(150, 2)
        y = X[:, 0] + 0.3 * rng.randn(150)
        model = Regressor(LinearPathRegressor(), random_state=seed)
        found = oob_permutation_importance(
            model.fit(X, y, groups=groups), X, y, scoring="loss", random_state=seed
        )
        truth = 2 * 1.01 * np.diff(model.predict([[0, 0], [1, 0]]))[0]
        covered.append(found.low[0] <= truth <= found.high[0])
        miss = abs(found.importances_mean[0] - truth)
        by_shuffles.append(miss <= 2 * found.importances_std[0])
    assert np.mean(covered) >= 0.86 and np.mean(by_shuffles) < 0.7


def test_several_scorers_share_the_shuffles_of_a_search(classification):
    X, y = classification
    search = BootstrapSearchCV(Classifier(random_state=0), {"estimator__alpha": [1, 2]})
    search.fit(X, y, groups=np.arange(60) // 2)
    scoring = {"named": "accuracy", "own": lambda model, X, y: model.score(X, y)}
    found = oob_permutation_importance(search, X, y, scoring=scoring, random_state=0)
    usual = oob_permutation_importance(search, X, y, scoring="accuracy", random_state=0)
    for result in found.values():
        assert_allclose(result.importances, usual.importances, atol=1e-12)
    assert set(usual.importances_mean.argsort()[2:]) == {0, 1}


@pytest.mark.skipif(not STORED.exists(), reason="no pickles of this scikit-learn")
def test_a_model_of_format_1():
    model, _, calls = pickle.loads((STORED / "blocks.pickle").read_bytes())
    result = oob_permutation_importance(model, *calls[-1][1], random_state=0)
    assert result.importances_mean[0] > 3 * abs(result.importances_mean[1])


def test_refusals(regression):
    X, y = regression
    model = Regressor(resampling=LeaveOneGroupOut(), random_state=0)
    model.fit(X, y, groups=np.arange(60) % 4)
    with pytest.raises(ValueError, match="nothing to shuffle"):
        oob_permutation_importance(model, X, y)
    with pytest.raises(ValueError, match="n_repeats must"):
        oob_permutation_importance(model, X, y, n_repeats=0)
    with pytest.raises(ValueError, match="X is not"):
        oob_permutation_importance(model, X[:, ::-1], y)


@tolerate.untested_rows
def test_the_plot_ranks_the_frames_columns(sites):
    X, y = sites[0].assign(site=sites[0]["site"] == "south"), sites[1]
    model = Regressor(n_estimators=4, random_state=0).fit(X, y)
    display = ImportanceDisplay.from_estimator(
        model, X, y, random_state=0, max_features=2
    )
    means = oob_permutation_importance(model, X, y, random_state=0).importances_mean
    ax = display.ax_
    assert [each.get_text() for each in ax.get_yticklabels()] == ["site", "$dose$"]
    assert_allclose([bar.get_width() for bar in ax.patches], means[1:])
    assert ax.yaxis_inverted() and ax.get_xlabel().startswith("Fall in R²")
    with pytest.raises(ValueError, match="one scorer"):
        ImportanceDisplay.from_estimator(model, X, y, scoring=["r2"])
    with pytest.raises(ValueError, match="1 names for 3"):
        ImportanceDisplay.from_estimator(model, X, y, feature_names=["a"])


def test_a_wild_cell_is_named_by_the_users_row_alone(regression):
    X, y = regression
    X[5, 2] = -999
    with pytest.warns(UserWarning) as caught:
        oob_permutation_importance(Regressor(random_state=0).fit(X, y), X, y)
    assert all("column 2 at row 5 (" in str(each.message) for each in caught)
