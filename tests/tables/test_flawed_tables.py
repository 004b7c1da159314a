"""An ordinary flaw gives the right model or a warning; clean tables stay quiet."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
import tolerate
from encoded import encode_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_friedman1
from sklearn.linear_model import SGDRegressor
from sklearn.metrics import r2_score

from skbootstop import (
    BootstrapBlendRegressor,
    BootstrapSearchCV,
    FeedForwardRegressor,
    LinearPathRegressor,
)
from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.inspection import check_rows

X_TEST, Y_TEST = make_friedman1(1000, random_state=1)


@pytest.fixture
def friedman():
    return make_friedman1(200, noise=1, random_state=0)


def fit(X, y, base=None, **params):
    return Regressor(base, random_state=0).fit(X, y, **params)


def over_seeds(trial, n_seeds=10):
    """Return what a trial gives on Friedman's table, drawn anew for each seed."""
    tables = (make_friedman1(200, noise=1, random_state=n) for n in range(n_seeds))
    return np.array(
        [trial(*each, np.random.RandomState(n)) for n, each in enumerate(tables)]
    )


def says(pattern, model):
    return bool(re.search(pattern, " ".join(model.summary().split())))


def encode(column):
    return encode_table(np.asarray(column, float)[:, None]).matrix


@tolerate.wild_cells
@pytest.mark.parametrize(
    ("rows", "column", "value"),
    [
        ([7], 3, -999),
        ([7], 8, 1e9),
        (range(7, 200, 5), 8, 9999),
        ([7, 9], 0, [-99, 999]),
    ],
)
@pytest.mark.slow
def test_a_wild_cell_costs_little_and_is_named(rows, column, value):
    def trial(X, y, rng):
        clean = fit(X, y).score(X_TEST, Y_TEST)
        X[rows, column] = value
        model = fit(X, y)
        is_named = says(f"column {column} at rows? 7", model)
        return clean - model.score(X_TEST, Y_TEST), is_named

    costs, is_named = over_seeds(trial).T
    assert is_named.all() and np.mean(costs < 0.03) >= 0.8 and costs.max() < 0.1


@pytest.mark.parametrize("hold", [np.array, sparse.csr_array])
def test_a_wild_cell_at_predict_time_is_a_gap(friedman, hold):
    model, wild, gap = fit(*friedman), X_TEST[:3].copy(), X_TEST[:3].copy()
    wild[2, 6], gap[2, 6] = -9999, np.nan
    with pytest.warns(UserWarning, match="column 6 at row 2 "):
        predicted = model.predict(hold(wild))
    with pytest.warns(UserWarning, match="gaps in column 6 "):
        assert_allclose(predicted, model.predict(gap))


@tolerate.wild_cells
def test_the_search_is_not_fooled():
    def trial(X, y, rng):
        X[7, 8] = 1e9
        grid = {"estimator__alpha": [0.01, 1e4]}
        search = BootstrapSearchCV(Regressor(random_state=0), grid).fit(X, y)
        return search.score(X_TEST, Y_TEST) > 0.8 and says("wild values", search)

    assert over_seeds(trial, 4).all()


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


def share_with_wild_cells(columns):
    matrix = encode_table(columns).matrix[:, : columns.shape[1]]
    return np.mean((matrix != columns).any(axis=0))


@tolerate.wild_cells
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, size: rng.lognormal(0, 2, size),
        lambda rng, size: rng.standard_t(4, size),
        lambda rng, size: rng.exponential(size=size) * (rng.rand(*size) < 0.08),
        lambda rng, size: rng.poisson(rng.lognormal(-1, 2, size)),
        lambda rng, size: rng.negative_binomial(0.05, 0.01, size),
        lambda rng, size: rng.zipf(2.5, size),
    ],
)
def test_long_tails_are_seldom_called_wild(draw):
    assert (
        share_with_wild_cells(1.0 * draw(np.random.RandomState(0), (200, 1000))) < 0.01
    )


def test_a_negative_code_among_positive_values_is_wild():
    columns = np.random.RandomState(0).lognormal(2, 1.2, (200, 300))
    model = fit(columns, columns[:, 0], LinearPathRegressor())
    later = np.repeat([[0.0], [-1], [-9]], 300, axis=1)
    is_held = 1 - check_rows(model, later).n_unknown / 300
    assert is_held[0] == 1 and is_held[1] < 0.05 and is_held[2] == 0
    columns[3] = -9
    with pytest.warns(UserWarning, match="wild values"):
        assert share_with_wild_cells(columns) == 1


def test_a_top_dose_that_recurs_is_a_level():
    doses = np.tile([1.0, 2, 5, 10], 48)
    column = np.r_[doses, [1000] * 8]
    assert_array_equal(encode(column)[:, 0], column)
    for far in ([1000], [1e9] * 8, *([code] * 8 for code in (-99, 999, 888, 999.9))):
        with pytest.warns(UserWarning, match="wild values"):
            assert encode(np.r_[doses, far])[-1, 0] in doses


def test_designs_are_left_alone():
    columns = [
        np.repeat([0, 0.1, 1, 10, 100, 1000], 6),
        np.repeat([-5, -2.4, -2.3, -2.2, 0], 20),
        np.arange(200) == 3,
        np.repeat([0, 4, 4.5], [4, 187, 9]),
        np.repeat([9, 19, 29, 49, 99], 30),
        np.repeat([99, 199, 299, 499, 999], 30),
    ]
    for column in columns:
        assert_array_equal(encode(column)[:, 0], column)


@tolerate.worse_than_constant
@tolerate.error_in_few_rows
@tolerate.stop_by_few_rows
@pytest.mark.slow
@pytest.mark.parametrize("scoring", ["loss", "r2"])
def test_a_kept_wild_cell_that_does_harm_is_named(scoring):
    def trial(X, y, rng):
        X[7, 3] = -999
        base = FeedForwardRegressor(wild_cells="keep")
        model = Regressor(base, scoring=scoring, random_state=0).fit(X, y)
        return says(r"(of|is in) row 7 \(counting from 0\)", model)

    assert over_seeds(trial).mean() >= 0.8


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


@tolerate.stop_by_few_rows
def test_a_row_that_moves_a_classifiers_stop_is_named():
    def trial(X, y, rng):
        X, y = nearly_separable(rng.randint(1000))
        X[[7, 9], 0] = np.where(y[[7, 9]], -15, 15)
        model = Classifier(GrowingSure(), n_iter_no_change=20, random_state=0)
        return says("of rows 7, 9 ", model.fit(X, y))

    assert over_seeds(trial).mean() >= 0.8


@pytest.mark.parametrize("groups", [None, np.arange(200) // 4])
def test_a_wild_target_is_named(friedman, groups):
    X, y = friedman
    y[[11, 90]] = -777
    with pytest.warns(UserWarning, match="y has wild values.* in rows 11, 90 "):
        fit(X, y, groups=groups)


def test_coded_targets_are_named_even_if_x_reveals_them(friedman):
    X, y = friedman
    X[:30, 9], y[:30] = np.nan, -999
    with pytest.raises(ValueError, match=r"y has -999.* and 25 more"):
        fit(X, y)


@tolerate.unfamiliar_rows
@pytest.mark.slow
def test_a_strong_effect_of_a_thin_column_is_followed():
    design = np.vstack([*(np.eye(8) * k for k in (-2, -1, 1, 2)), np.zeros((6, 8))])
    doses = np.r_[np.zeros(92), np.linspace(8, 64, 8)][:, None]

    def trial(X, y, rng):
        score = fit(design, design @ np.arange(1, 9) + 0.2 * rng.randn(38)).oob_score_
        (far,) = fit(doses, 2 * doses[:, 0] + rng.randn(100)).predict([[128]])
        return score > 0.9, abs(far / 256 - 1) < 0.1

    assert over_seeds(trial).mean(axis=0).min() >= 0.8


@pytest.mark.parametrize("kind", [Regressor, BootstrapBlendRegressor])
@pytest.mark.parametrize("n_coded", [6, 40, 120])
@pytest.mark.parametrize("has_other", [False, True])
def test_many_coded_targets_are_named(friedman, kind, n_coded, has_other):
    X, y = friedman[0], 100 + 10 * friedman[1]
    y[:n_coded] = -999
    y = np.c_[y, np.random.RandomState(0).randn(200)] if has_other else y
    with pytest.raises(ValueError, match=f"rows 0, 1, 2, 3, 4 and {n_coded - 5} more"):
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


@tolerate.unfamiliar_rows
@pytest.mark.slow
def test_a_straight_effect_of_a_skewed_column_stays_straight():
    doses = np.repeat(2.0 ** np.arange(-1, 7), 12)[:, None]

    def trial(X, y, rng):
        X = rng.lognormal(0, 1.5, (1200, 1))
        y = X[:, 0] + 0.5 * rng.randn(1200)
        (far,) = fit(doses, 2 * doses[:, 0] + rng.randn(96)).predict([[128]])
        error = np.mean((fit(X[:200], y[:200]).predict(X[200:]) - y[200:]) ** 2)
        return error < 0.4, abs(far / 256 - 1) < 0.1

    assert over_seeds(trial).mean(axis=0).min() >= 0.8


@pytest.mark.slow
def test_a_logarithmic_effect_gains_from_bending():
    def trial(X, y, rng):
        X = rng.lognormal(0, 1.5, (1200, 3))
        y = np.log(X).sum(axis=1) + 0.5 * rng.randn(1200)
        bases = (FeedForwardRegressor(unskew=flag) for flag in (True, False))
        bent, straight = (
            fit(X[:200], y[:200], b).score(X[200:], y[200:]) for b in bases
        )
        return 1 - bent < 0.8 * (1 - straight)

    assert over_seeds(trial).mean() >= 0.8


@pytest.mark.slow
def test_columns_that_are_mostly_gaps_cost_little():
    def score(X, y):
        later = np.where(np.isnan(np.tile(X, (5, 1))), np.nan, X_TEST)
        return fit(X, y).score(later, Y_TEST)

    def trial(X, y, rng):
        clean = score(X, y)
        X[10:, 7:] = np.nan
        return clean - score(X, y)

    assert over_seeds(trial).mean() < 0.07


@tolerate.wild_cells
@tolerate.unfamiliar_rows
@pytest.mark.slow
def test_columns_that_are_nearly_always_zero_cost_little():
    def trial(X, y, rng):
        rare = rng.rand(1200, 5) * (rng.rand(1200, 5) < 0.015)
        score = fit(np.c_[X, rare[:200]], y).score(np.c_[X_TEST, rare[200:]], Y_TEST)
        return fit(X, y).score(X_TEST, Y_TEST) - score

    costs = over_seeds(trial, 20)
    assert costs.mean() < 0.03 and costs.max() < 0.1


@tolerate.unfamiliar_rows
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


@tolerate.duplicates
def test_a_discrete_table_is_no_leak_but_copies_of_it_are():
    design = np.array(list(itertools.product("ab", "cde", "fg")))
    twice = np.tile(np.arange(150), 2)

    def trial(X, y, rng):
        X = pd.DataFrame(design[rng.randint(12, size=150)], columns=list("uvw"))
        honest = Classifier(random_state=0).fit(X, (X.u == "a") ^ (rng.rand(150) < 0.2))
        copied = fit(X.iloc[twice], rng.randn(150)[twice], groups=np.arange(300) // 2)
        cure = "exact duplicate.*give them the same group"
        return says("no warnings", honest), says(cure, copied)

    assert over_seeds(trial, 5).mean(axis=0).min() >= 0.8
