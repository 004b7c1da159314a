"""Rows to predict that lack cells, or are unlike the training rows."""

import pickle
import tracemalloc
import warnings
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
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbootstop import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapSearchCV,
    KernelPathRegressor,
    LinearPathRegressor,
)
from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.exceptions import DoubtfulCellsWarning, UnfamiliarRowsWarning
from skbootstop.inspection import check_rows

STORED = Path(__file__).parents[1] / "stored/0.1.0" / f"sklearn-{sklearn.__version__}"


def clinic(seed=0, n_rows=700):
    rng = np.random.default_rng(seed)
    weight, ward = rng.normal(75, 12, n_rows), rng.choice(["None", "a", "b"], n_rows)
    waist = weight + rng.normal(0, 3, n_rows)
    X = pd.DataFrame({"weight": weight, "waist": waist, "ward": ward})
    y = weight / 4 + 5 * (ward == "None") + rng.normal(size=n_rows)
    return X[:200], y[:200], X[200:], y[200:]


def coverage(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


def warnings_of(call, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments)
    return caught


@pytest.fixture(scope="module")
def model():
    return Regressor(random_state=0).fit(*clinic()[:2])


@tolerate.gaps
@pytest.mark.parametrize("column", ["weight", "ward"])
@pytest.mark.parametrize(
    "model",
    [
        Regressor(),
        pytest.param(Regressor(interval="constant"), marks=pytest.mark.slow),
        pytest.param(BootstrapBlendRegressor(), marks=pytest.mark.slow),
    ],
)
def test_a_lost_column_costs_what_a_refit_would_and_still_covers(model, column):
    ratios, covered = [], []
    for seed in range(5):
        X, y, later, truth = clinic(seed)
        lost = later.assign(**{column: np.nan})
        model.set_params(random_state=seed).fit(X, y)
        covered.append([coverage(model, each, truth) for each in (later, lost)])
        error = np.mean((model.predict(lost) - truth) ** 2)
        refit = model.fit(X.drop(columns=column), y).predict(later.drop(columns=column))
        ratios.append(error / np.mean((refit - truth) ** 2))
    assert np.median(ratios) < 1.05
    whole, without = np.mean(covered, axis=0)
    assert whole - 0.03 < without < 0.97


def with_learned_gaps(seed, effect, as_labels=False):
    """A tenth of the rows lack every cell, and their target is higher by `effect`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(21 * rng.permutation(load_diabetes().data[:, [2, 4, 5, 8]]))
    X[1] = X[1].clip(-2, 2).round()
    is_gap = rng.random(len(X)) < 0.1
    y = np.where(is_gap, effect, 4 * X[1]) + rng.normal(size=len(X))
    X[1] = X[1].map(dict(enumerate("abcde", -2))) if as_labels else X[1]
    X[is_gap] = np.nan
    return Regressor(random_state=seed).fit(X[:200], y[:200]), X[200:], y[200:]


@tolerate.gaps
@tolerate.unfamiliar_rows
@pytest.mark.parametrize("as_labels", [False, True])
def test_a_lost_column_still_covers_if_training_had_gaps_in_it(as_labels):
    covered = []
    for seed in range(5):
        model, later, truth = with_learned_gaps(seed, 0, as_labels)
        later[1] = np.nan
        covered.append(coverage(model, later, truth))
        alone = np.vstack([model.predict_interval(later[i : i + 1]) for i in range(3)])
        assert_allclose(alone, model.predict_interval(later)[:3], rtol=1e-5)
    assert 0.84 < np.mean(covered) < 0.98


@pytest.mark.parametrize("as_labels", [False, True])
def test_a_learned_gap_keeps_its_effect(as_labels):
    models = [with_learned_gaps(seed, 8, as_labels)[0] for seed in range(5)]
    predicted = [model.predict(np.full((1, 4), np.nan)) for model in models]
    assert_allclose(np.mean(predicted), 8, atol=0.6)


@tolerate.gaps
def test_lost_channels_of_a_spectrum_are_read_off_their_neighbours():
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 60)
    amounts = rng.normal(size=(400, 6)) * [10, 5, 1, 1, 0.1, 0.1]
    X = amounts @ np.exp(-(((grid - np.linspace(0, 1, 6)[:, None]) / 0.3) ** 2))
    X, y = X + 1e-4 * rng.normal(size=X.shape), 10 * amounts[:, 4]
    y += 0.1 * rng.normal(size=400)
    model = Regressor(LinearPathRegressor(), random_state=0).fit(X[:150], y[:150])
    lost = X[150:].copy()
    lost[:, 35:45] = np.nan
    assert model.score(lost, y[150:]) > 0.97
    assert coverage(model, lost, y[150:]) > 0.8


@tolerate.gaps
@pytest.mark.parametrize("kind", [Classifier, BootstrapBlendClassifier])
def test_a_lost_column_softens_the_probabilities(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    model = kind(random_state=0).fit(X, X.sum(axis=1) > 0)
    # Given the first column, the chance of a positive sum is the normal CDF of it.
    chances = model.predict_proba([[-1, np.nan], [0, np.nan], [1, np.nan]])[:, 1]
    assert_allclose(chances, [0.16, 0.5, 0.84], atol=0.12)


def test_new_subjects_are_covered_and_groups_are_named():
    covered = []
    for seed in range(6):
        rng, subject = np.random.default_rng(seed), np.repeat(np.arange(120), 8)
        X = pd.DataFrame({"x": rng.normal(size=960), "animal": subject.astype(str)})
        X["animal"] = "a" + X.animal
        y = X.x + rng.normal(0, 2, 120)[subject] + rng.normal(0, 0.5, 960)
        model = Regressor(random_state=seed).fit(X[:200], y[:200])
        with pytest.warns(DoubtfulCellsWarning, match=r"'animal'.*groups="):
            covered.append(coverage(model, X[200:], y[200:]))
    assert np.mean(covered) > 0.83


@tolerate.gaps
@pytest.mark.parametrize("kind", [Regressor, BootstrapBlendRegressor])
def test_a_row_is_answered_as_it_would_be_alone(kind):
    X, y, later, _ = clinic()
    model, rng = kind(random_state=0).fit(X, y), np.random.default_rng(0)
    later = later[:12].mask(rng.random((12, 3)) < 0.4)
    together = np.column_stack(model.predict(later, confidence_level=0.9))
    for row in range(12):
        alone = np.column_stack(model.predict(later[row : row + 1], 0.9))
        assert_allclose(alone[0], together[row], rtol=1e-6)
    assert_allclose(model.predict(later), together[:, 0])
    assert_array_equal(check_rows(model, later).n_unknown, later.isna().sum(axis=1))


@tolerate.gaps
def test_a_sparse_table_is_completed_as_a_dense_one():
    X, y, later, _ = clinic()
    X, later = (each.iloc[:, :2].to_numpy().copy() for each in (X, later))
    later[::2, 0] = np.nan
    dense, thin = (
        Regressor(LinearPathRegressor(), random_state=0).fit(f(X), y).predict(f(later))
        for f in (np.asarray, sparse.csr_array)
    )
    assert_allclose(thin, dense, rtol=1e-5)


def test_a_wide_row_of_gaps_needs_no_square_matrix():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 6000))
    model = Regressor(LinearPathRegressor(), n_estimators=6).fit(X, X[:, 0])
    tracemalloc.start()
    predicted = model.predict(np.full((1, 6000), np.nan))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 6000**2 / 10
    assert abs(predicted[0] - X[:, 0].mean()) < 0.5


def test_the_column_to_blame_is_found(model):
    later = clinic()[2][:5].reset_index(drop=True)
    later.loc[1, "weight"] *= 10
    later.loc[2, ["weight", "waist"]] = 55, 95
    later.loc[3, "waist"] = np.nan
    later.loc[4, "ward"] = "c"
    found = check_rows(model, later)
    assert found.unfamiliar.tolist() == [False, True, True, False, False]
    assert found.column[[0, 1, 3, 4]].tolist() == [None, "weight", None, None]
    assert found.column[2] in ("weight", "waist")
    assert found.n_unknown[[0, 2, 3, 4]].tolist() == [0, 0, 1, 1]


@tolerate.stop_by_few_rows
def test_dates_well_past_the_last_are_unfamiliar():
    days = pd.date_range("2020-01-01", periods=200, freq="5D")
    model = Regressor(random_state=0).fit(pd.DataFrame({"day": days}), days.month)
    later = pd.DataFrame({"day": days[-1] + pd.to_timedelta([30, 300, 900], unit="D")})
    assert check_rows(model, later).column.tolist() == [None, None, "day"]


def test_few_real_rows_are_flagged_even_of_new_subjects():
    shares = []
    for seed in range(5):
        rng, subject = np.random.default_rng(seed), np.repeat(np.arange(200), 5)
        X = rng.lognormal(0, 0.5, (200, 12))[subject] + rng.normal(0, 0.05, (1000, 12))
        model = Regressor(LinearPathRegressor(), random_state=0)
        model.fit(X[:150], X[:150, 0], groups=subject[:150])
        shares.append(check_rows(model, X[150:]).unfamiliar.mean())
    assert np.mean(shares) < 0.02


def test_one_warning_names_every_cause(model):
    later = clinic()[2]
    later = later.assign(weight=150 - later.weight, ward=np.nan)
    for call in (
        model.predict,
        model.predict_interval,
        lambda X: model.predict(X, 0.9),
    ):
        (caught,) = warnings_of(call, later)
        assert caught.category is UnfamiliarRowsWarning
        assert caught.filename == __file__
        assert "gaps in column 'ward'" in str(caught.message)
        assert "unlike the training rows" in str(caught.message)


def test_a_lost_column_is_not_blamed_on_a_label_that_looks_like_a_gap():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.normal(size=120), "coma": ["None", "Deep"] * 60})
    y = X.dose + (X.coma == "Deep") + rng.normal(size=120)
    model = BootstrapBlendRegressor(random_state=0).fit(X, y)
    (misread,) = warnings_of(model.predict, X.assign(coma=[None, "Deep"] * 60))
    (lost,) = warnings_of(model.predict, X.assign(coma=None))
    assert "keep_default_na" in str(misread.message)
    assert "in training. Supply the values" in str(lost.message)


def test_a_lost_column_with_learned_gaps_is_said_to_keep_their_meaning():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 2)), columns=["dose", "lactate"])
    X.loc[:29, "lactate"] = np.nan
    y = X.dose + 2 * X.lactate.isna() + rng.normal(size=120)
    model = BootstrapBlendRegressor(random_state=0).fit(X, y)
    (lost,) = warnings_of(model.predict, X.assign(lactate=np.nan))
    assert "keep the meaning that they had in training" in str(lost.message)


def test_a_few_odd_rows_among_many_get_no_warning(model):
    later = clinic(1, 1200)[2].reset_index(drop=True)
    later.loc[:2, "weight"], later.loc[3:5, "waist"] = np.nan, -999
    later.loc[6:8, "ward"], later.loc[9:11, "waist"] = "c", 200
    assert warnings_of(model.predict, later) == []
    assert len(warnings_of(model.predict, later[9:10])) == 1


def test_any_base_is_watched_but_keeps_its_own_handling():
    X, y, later, _ = clinic()
    steps = make_column_transformer((StandardScaler(), ["weight", "waist"]))
    base = make_pipeline(steps, HistGradientBoostingRegressor(learning_rate=0.5))
    model = Regressor(base, n_estimators=6, n_iter_no_change=1, random_state=0).fit(
        X, y
    )
    assert warnings_of(model.predict, later.assign(ward="dropped anyway")) == []
    lost = later.assign(weight=np.nan)
    with pytest.warns(DoubtfulCellsWarning, match="'weight'"):
        predicted = model.predict(lost)
    assert_allclose(predicted, np.mean([m.predict(lost) for m in model.estimators_], 0))
    assert set(check_rows(model, later.assign(waist=later.waist * 10)).column) == {
        "waist"
    }


@tolerate.still_falling
@pytest.mark.parametrize("dropped", [[2], slice(2, 3), [False, False, True, False]])
def test_any_way_to_drop_a_column_leaves_the_others_watched(regression, dropped):
    X, y = regression
    steps = make_column_transformer(("drop", dropped), (StandardScaler(), [0, 1]))
    model = Regressor(make_pipeline(steps, LinearPathRegressor()), max_iter=2).fit(X, y)
    assert set(check_rows(model, X + np.array([50, 0, 0, 99])).column) == {0}


def test_a_search_and_a_pipeline_are_checked_through():
    X, y, later, _ = clinic()
    X, later = X.to_numpy()[:, :2].astype(float), later.to_numpy()[:, :2].astype(float)
    search = BootstrapSearchCV(Regressor(random_state=0), {"estimator__alpha": [1]})
    model = make_pipeline(StandardScaler(), search).fit(X, y)
    assert set(check_rows(model, later * [1, 10]).column) == {1}
    assert len(warnings_of(model.predict, later * [1, 10])) == 1


@pytest.mark.skipif(not STORED.exists(), reason="no pickles of this scikit-learn")
def test_an_older_model_asks_for_a_refit():
    older, _, calls = pickle.loads((STORED / "blocks.pickle").read_bytes())
    with pytest.raises(ValueError, match="Fit it again"):
        check_rows(older, calls[-1][1][0])


@pytest.mark.parametrize("kind", [Regressor, BootstrapBlendRegressor])
def test_a_target_that_piles_up_at_zero_is_never_predicted_below(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = np.maximum(X[:, 0] + 0.5 * rng.normal(size=500), 0)
    model = kind(random_state=0).fit(X[:200], y[:200])
    assert model.predict(X[200:]).min() == np.nanmin(model.oob_prediction_) > 0
    assert model.predict_interval(X[200:]).min() == 0
    shifted = kind(random_state=0).fit(X[:200], y[:200] - 1e-9 * abs(X[:200, 1]))
    assert shifted.predict(X[200:]).min() < -0.01


@tolerate.wild_cells
@tolerate.unfamiliar_rows
def test_no_path_of_a_blend_runs_away_on_a_far_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = np.tanh(X[:, 0]) + 0.5 * rng.normal(size=200)
    learners = [(k, KernelPathRegressor(kernel=k)) for k in ("laplace", "matern")]
    learners.append(("linear", LinearPathRegressor(wild_cells="keep")))
    blend = BootstrapBlendRegressor(learners, random_state=0).fit(X, y)
    far = np.array([[40.0, 0]])
    paths = {
        name: path.predict(far)[0] for name, path in blend.named_estimators_.items()
    }
    plain = sum(blend.weights_[name] * value for name, value in paths.items())
    assert paths["linear"] > 15
    assert abs(blend.predict(far)[0] - 1) < 1 < plain - 1
