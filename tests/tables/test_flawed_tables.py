"""An ordinary flaw gives the right model or a warning; clean tables stay quiet."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_friedman1
from sklearn.linear_model import SGDRegressor
from sklearn.metrics import r2_score

from skbootstop import BootstrapBlendRegressor, BootstrapSearchCV, FeedForwardRegressor
from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop._tables import encode_new, read_cells

pytestmark = pytest.mark.filterwarnings("error")
X_TEST, Y_TEST = make_friedman1(1000, random_state=1)


@pytest.fixture
def friedman():
    return make_friedman1(200, noise=1, random_state=0)


def fit(X, y, base=None, **params):
    return Regressor(base, random_state=0).fit(X, y, **params)


def encode(column):
    X = np.asarray(column, float)[:, None]
    return encode_new(read_cells(X), np.ones(len(X)), True).matrix


@pytest.mark.parametrize(
    ("rows", "column", "value"),
    [
        ([7], 3, -999),
        ([7], 8, 1e9),
        (range(7, 200, 5), 8, 9999),
        ([7, 9], 0, [-99, 999]),
    ],
)
def test_a_wild_cell_costs_little_and_is_named(friedman, rows, column, value):
    X, y = friedman
    clean = fit(X, y).score(X_TEST, Y_TEST)
    X[rows, column] = value
    with pytest.warns(UserWarning, match=f"column {column} at rows? 7") as caught:
        model = fit(X, y)
    assert len(caught) == 1 and model.score(X_TEST, Y_TEST) > clean - 0.03


@pytest.mark.parametrize("hold", [np.array, sparse.csr_array])
def test_a_wild_cell_at_predict_time_is_a_gap(friedman, hold):
    model, wild, gap = fit(*friedman), X_TEST[:3].copy(), X_TEST[:3].copy()
    wild[2, 6], gap[2, 6] = -9999, np.nan
    with pytest.warns(UserWarning, match="column 6 at row 2 "):
        assert_allclose(model.predict(hold(wild)), model.predict(gap))


def test_the_search_is_not_fooled(friedman):
    X, y = friedman
    X[7, 8] = 1e9
    search = BootstrapSearchCV(
        Regressor(random_state=0), {"estimator__alpha": [0.01, 1e4]}
    )
    with pytest.warns(UserWarning, match="wild values"):
        assert search.fit(X, y).score(X_TEST, Y_TEST) > 0.9


@pytest.mark.parametrize("share", [0.005, 0.2, 0.6])
@pytest.mark.parametrize("levels", [2, 5, 1000])
def test_codes_become_gaps_however_common(share, levels):
    column = np.random.RandomState(0).randint(levels, size=200) / (levels - 1)
    is_coded = np.arange(200) < 200 * share
    with pytest.warns(UserWarning, match="wild values"):
        coded = encode(np.where(is_coded, 99, column))
    assert_array_equal(coded, encode(np.where(is_coded, np.nan, column)))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_coded", [1, 10])
def test_a_code_on_the_short_side_or_beside_a_rare_flag(seed, n_coded):
    is_coded = np.arange(200) < n_coded
    skewed = np.random.RandomState(seed).lognormal(3, 1.2, 200)
    for column in (skewed, np.arange(200) >= 199 - seed):
        with pytest.warns(UserWarning, match="wild values"):
            coded = encode(np.where(is_coded, -999, column))
        assert_array_equal(coded, encode(np.where(is_coded, np.nan, column)))


@pytest.mark.parametrize("hold", [np.array, sparse.csr_array])
@pytest.mark.parametrize("code", [-999, 999])
def test_a_usual_code_is_wild_nearer_than_other_values(friedman, hold, code):
    X, y = 50 + 300 * friedman[0], friedman[1]
    coded, gaps = (np.where(np.eye(200, 10, 3), each, X) for each in (code, np.nan))
    clean = FeedForwardRegressor(random_state=0).fit(X, y)
    with pytest.warns(UserWarning, match="column 3 at row 0;"):
        assert_allclose(clean.predict(hold(coded)), clean.predict(gaps))
    with pytest.warns(UserWarning, match="at row 0 "):
        assert_array_equal(encode(coded[:, 3]), encode(gaps[:, 3]))
    assert_array_equal(encode(coded[:, 3] + 2)[:, 0], coded[:, 3] + 2)


def test_later_calls_of_partial_fit_widen_the_fences():
    X = np.linspace(0, 100, 400)[:, None]
    network = FeedForwardRegressor(random_state=0).partial_fit(X[:20], X[:20, 0])
    for _ in range(40):
        network.partial_fit(X, X[:, 0])
    assert network.score(X, X[:, 0]) > 0.99


@pytest.mark.parametrize("kind", [Regressor, Classifier, FeedForwardRegressor])
def test_a_masked_target_is_missing(regression, kind):
    with pytest.raises(ValueError, match="y has masked"):
        kind().fit(regression[0], np.ma.masked_equal(np.arange(60) % 3, 2))


@pytest.mark.parametrize("kind", [Regressor, FeedForwardRegressor])
def test_a_missing_duration_is_a_missing_target(regression, kind):
    with pytest.raises(ValueError, match="y contains NaT"):
        kind().fit(regression[0], pd.to_timedelta([None, *range(59)], unit="D"))


def test_long_tails_and_designs_are_left_alone():
    rng = np.random.RandomState(0)
    columns = [
        *rng.lognormal(0, 2, (100, 200)),
        *rng.standard_t(4, (100, 200)),
        *rng.exponential(size=(100, 200)) * (rng.rand(100, 200) < 0.08),
        np.repeat([0, 0.1, 1, 10, 100, 1000], 6),
        np.repeat([-5, -2.4, -2.3, -2.2, 0], 20),
        np.arange(200) == 3,
        np.repeat([9, 19, 29, 49, 99], 30),
        np.repeat([99, 199, 299, 499, 999], 30),
    ]
    for column in columns:
        assert_array_equal(encode(column)[:, 0], column)


def test_a_row_that_moves_the_stop_is_named_for_any_base(friedman):
    X, y = friedman
    X[7, 3] = -999
    with pytest.warns(UserWarning) as caught:
        fit(X, y, FeedForwardRegressor(wild_cells="keep"))
    assert "of row 7 (counting from 0)" in str(caught[-1].message)


def nearly_separable(seed):
    rng = np.random.RandomState(seed)
    X = rng.randn(100, 4)
    return X, X[:, 0] + X[:, 1] + 0.2 * rng.randn(100) > 0


def test_a_classifiers_ordinary_mistakes_are_not_named():
    for seed in range(12):
        model = Classifier(random_state=seed).fit(*nearly_separable(seed))
        assert model.oob_score_ > 0.85


class GrowingSure(ClassifierMixin, BaseEstimator):
    """Knows the true boundary, and trusts it more with each step."""

    def partial_fit(self, X, y, classes=None):
        self.classes_, self.slope_ = np.unique(y), getattr(self, "slope_", 0) + 0.1
        return self

    def predict_proba(self, X):
        return expit(np.outer(X[:, 0] + X[:, 1], [-self.slope_, self.slope_]))

    def predict(self, X):
        return X[:, 0] + X[:, 1] > 0


def test_a_row_that_moves_a_classifiers_stop_is_named():
    X, y = nearly_separable(0)
    X[[7, 9], 0] = np.where(y[[7, 9]], -15, 15)
    with pytest.warns(UserWarning, match="of rows 7, 9 "):
        Classifier(GrowingSure(), n_iter_no_change=20, random_state=0).fit(X, y)


@pytest.mark.parametrize("groups", [None, np.arange(200) // 4])
def test_a_wild_target_is_named(friedman, groups):
    X, y = friedman
    y[[11, 90]] = -777
    with pytest.warns(UserWarning, match="y has wild values.* in rows 11, 90 "):
        fit(X, y, groups=groups)


def test_a_row_that_holds_nearly_all_of_the_error_is_named(friedman):
    X, y = friedman
    X[7, 3] = -999
    model = Regressor(
        FeedForwardRegressor(wild_cells="keep"), scoring="r2", random_state=0
    )
    with pytest.warns(UserWarning) as caught:
        model.fit(X, y)
    assert "of the out-of-bag error is in row 7 " in str(caught[-1].message)


def test_coded_targets_are_named_even_if_x_reveals_them(friedman):
    X, y = friedman
    X[:30, 9], y[:30] = np.nan, -999
    with pytest.warns(UserWarning, match="y has wild values.* and 25 more"):
        fit(X, y)


def test_a_strong_effect_of_a_thin_column_is_followed():
    rng = np.random.RandomState(0)
    design = np.vstack(
        [*(np.eye(8) * each for each in (-2, -1, 1, 2)), np.zeros((6, 8))]
    )
    assert fit(design, design @ np.arange(1, 9) + 0.2 * rng.randn(38)).oob_score_ > 0.9
    doses = np.r_[np.zeros(92), np.linspace(8, 64, 8)][:, None]
    model = fit(doses, 2 * doses[:, 0] + rng.randn(100))
    assert_allclose(model.predict([[128]]), 256, rtol=0.1)


@pytest.mark.parametrize("kind", [Regressor, BootstrapBlendRegressor])
@pytest.mark.parametrize("n_coded", [6, 40, 120])
@pytest.mark.parametrize("has_other", [False, True])
def test_many_coded_targets_are_named(friedman, kind, n_coded, has_other):
    X, y = friedman[0], 100 + 10 * friedman[1]
    y[:n_coded] = -999
    y = np.c_[y, np.random.RandomState(0).randn(200)] if has_other else y
    with pytest.warns(UserWarning, match=f"rows 0, 1, 2, 3, 4 and {n_coded - 5} more"):
        kind(random_state=0).fit(X, y)


def test_the_search_names_a_row_that_made_candidates_lose(friedman):
    X, y = friedman
    X[7, 8] = -999
    wrapper = Regressor(FeedForwardRegressor(wild_cells="keep"), random_state=0)
    search = BootstrapSearchCV(wrapper, {"estimator__alpha": [0.01, 1e4]})
    with pytest.warns(UserWarning) as caught:
        search.fit(X, y)
    assert search.best_params_ == {"estimator__alpha": 1e4}
    for text in (str(caught[-1].message), " ".join(search.summary().split())):
        assert "score of 1 of the losing candidates" in text and "row 7 (" in text


def test_a_straight_effect_of_a_skewed_column_stays_straight():
    rng = np.random.RandomState(0)
    X = rng.lognormal(0, 1.5, (1200, 1))
    y = X[:, 0] + 0.5 * rng.randn(1200)
    assert np.mean((fit(X[:200], y[:200]).predict(X[200:]) - y[200:]) ** 2) < 0.4
    doses = np.repeat(2.0 ** np.arange(-1, 7), 12)[:, None]
    model = fit(doses, 2 * doses[:, 0] + rng.randn(96))
    assert_allclose(model.predict([[128]]), 256, rtol=0.1)


def test_a_logarithmic_effect_gains_from_bending():
    rng = np.random.RandomState(0)
    X = rng.lognormal(0, 1.5, (1200, 3))
    y = np.log(X).sum(axis=1) + 0.5 * rng.randn(1200)
    bent, straight = (
        1
        - fit(X[:200], y[:200], FeedForwardRegressor(unskew=flag)).score(
            X[200:], y[200:]
        )
        for flag in (True, False)
    )
    assert bent < 0.8 * straight


def test_columns_that_are_mostly_gaps_cost_little():
    def score(X, y):
        later = np.where(np.isnan(np.tile(X, (5, 1))), np.nan, X_TEST)
        return fit(X, y).score(later, Y_TEST)

    losses = []
    for seed in range(4):
        X, y = make_friedman1(200, noise=1, random_state=seed)
        clean = score(X, y)
        X[10:, 7:] = np.nan
        losses.append(clean - score(X, y))
    assert np.mean(losses) < 0.07


def test_columns_that_are_nearly_always_zero_cost_little():
    losses = []
    for seed in range(8):
        X, y = make_friedman1(200, noise=1, random_state=seed)
        rng = np.random.RandomState(seed)
        rare = rng.rand(1200, 5) * (rng.rand(1200, 5) < 0.015)
        model = fit(np.c_[X, rare[:200]], y, FeedForwardRegressor(wild_cells="keep"))
        score = model.score(np.c_[X_TEST, rare[200:]], Y_TEST)
        losses.append(fit(X, y).score(X_TEST, Y_TEST) - score)
    assert np.median(losses) < 0.03 and max(losses) < 0.3


def test_a_computed_constant_is_ignored(friedman):
    X, y = friedman
    start = 100 * X[:, 5]
    shares = (X[:, 5:] / X[:, 5:].sum(axis=1, keepdims=True)).astype(np.float32)
    constants = [start + 1 - start, shares.sum(1), shares.sum(1, dtype=float)]
    assert all(np.ptp(each) > 0 for each in constants)
    model = fit(np.column_stack([X, *constants]), y)
    later, same = (np.c_[X_TEST, np.full((1000, 3), each)] for each in (1.001, 1))
    assert_array_equal(model.predict(later), model.predict(same))


def test_the_stop_does_not_depend_on_a_targets_units(friedman):
    X, y = friedman
    both = np.column_stack([y, np.random.RandomState(0).randn(200)])
    plain, scaled = fit(X, both), fit(X, both * [1, 1000])
    assert plain.best_iter_ == scaled.best_iter_
    assert_allclose(
        scaled.predict(X_TEST), plain.predict(X_TEST) * [1, 1000], rtol=1e-5
    )
    assert r2_score(Y_TEST, scaled.predict(X_TEST)[:, 0]) > 0.7


def test_only_the_ratios_of_a_blends_weights_matter(regression):
    plain, tiny = (
        BootstrapBlendRegressor(random_state=0).fit(*regression, sample_weight=each)
        for each in (np.ones(60), np.full(60, 1e-300))
    )
    assert_allclose(tiny.predict(regression[0]), plain.predict(regression[0]), 1e-4)


def test_tiny_weights(regression):
    X, y = regression
    tiny = np.full(60, 1e-6)
    assert_allclose(fit(X, y, sample_weight=tiny).predict(X), fit(X, y).predict(X))
    with pytest.warns(UserWarning, match="Divide sample_weight by its mean"):
        fit(X, y, SGDRegressor(), sample_weight=tiny)


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_targets_that_cannot_be_squared(regression, scale):
    with pytest.raises(ValueError, match="Rescale y"):
        fit(regression[0], regression[1] * scale)


def test_classes_of_one_row_count_as_misses(regression):
    X, _ = regression
    y = np.r_[np.arange(2, 14), np.arange(48) % 2]
    X[:, 0] += 20 * y
    model = Classifier(random_state=0).fit(X, y)
    assert 0.7 < model.oob_score_ <= 48 / 60
    assert "cannot be tested, and there are 12." in " ".join(model.summary().split())


def test_rows_that_are_never_tested(regression):
    with pytest.warns(UserWarning, match="never out of bag") as caught:
        model = Regressor(n_estimators=3, random_state=0).fit(*regression)
    assert f"{np.sum(model.oob_counts_ == 0)} of the 60 rows" in str(caught[0].message)


def test_a_discrete_table_is_no_leak_but_copies_of_it_are():
    rng = np.random.RandomState(0)
    design = np.array(list(itertools.product("ab", "cde", "fg")))[
        rng.randint(12, size=150)
    ]
    X = pd.DataFrame(design, columns=list("uvw"))
    Classifier(random_state=0).fit(X, (X.u == "a") ^ (rng.rand(150) < 0.2))
    twice, y = np.tile(np.arange(150), 2), rng.randn(150)
    with pytest.warns(UserWarning, match="exact duplicate.*give them the same group"):
        fit(X.iloc[twice], y[twice], groups=np.arange(300) // 2)
