import numpy as np
import pandas as pd
import pytest
import tolerate
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import BootstrapSearchCV
from skbootstop.resampling import Bootstrap

GRID = {"estimator__alpha": [100.0, 1.0, 0.001]}


@tolerate.untested_rows
@pytest.mark.parametrize("n_jobs", [None, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("wrap", [Regressor, Classifier])
def test_each_candidate_is_the_wrappers_own_fit(
    regression, classification, wrap, n_jobs
):
    X, y = regression if wrap is Regressor else classification
    metadata = {"groups": np.arange(60) // 2, "sample_weight": np.linspace(1, 2, 60)}
    wrapper = wrap(n_estimators=3, tol=0.01, random_state=0)
    search = BootstrapSearchCV(wrapper, GRID, n_jobs=n_jobs).fit(X, y, **metadata)
    results = search.cv_results_
    fits = [
        clone(wrapper).set_params(**p).fit(X, y, **metadata) for p in results["params"]
    ]
    for fit, curve in zip(fits, results["gamma_curve"], strict=True):
        assert_array_equal(curve, fit.gamma_curve_)
    best = min(fits, key=lambda fit: fit.best_gamma_)
    assert search.best_score_ == -best.best_gamma_
    assert search.best_params_ == {"estimator__alpha": best.estimator.alpha}
    assert results["rank_test_score"][search.best_index_] == 1
    assert_array_equal(search.predict(X), best.predict(X))
    assert search.score(X, y) == best.score(X, y)
    assert hasattr(search, "predict_proba") == (wrap is Classifier)
    assert hasattr(search, "predict_interval") == (wrap is Regressor)
    assert len(pd.DataFrame(results)) == 3 and wrapper.estimator is None


@tolerate.untested_rows
@pytest.mark.parametrize("plan", [None, Bootstrap(3), "generator"])
def test_unseeded_candidates_share_resamples_and_seeds(regression, plan):
    if plan == "generator":
        plan = Bootstrap(3).split(regression[0])
    search = BootstrapSearchCV(Regressor(resampling=plan), {"estimator__alpha": [1, 1]})
    assert_array_equal(*search.fit(*regression).cv_results_["gamma_curve"])


def test_the_winner_is_not_trained_again(regression, monkeypatch, capsys):
    fits, fit = [], Regressor.fit
    monkeypatch.setattr(Regressor, "fit", lambda *a: fits.append(fit(*a)) or fits[-1])
    search = BootstrapSearchCV(Regressor(random_state=0), GRID, verbose=1).fit(
        *regression
    )
    assert len(fits) == 3 and search.best_estimator_ is fits[search.best_index_]
    assert "3/3" in capsys.readouterr().err


def test_it_survives_candidates_that_diverge(regression, descent):
    grid = {"estimator__rate": [1e200, 50, 0.1]}
    search = BootstrapSearchCV(Regressor(descent(), random_state=0), grid)
    with (
        pytest.warns(FitFailedWarning, match="1e[+]200.*diverged"),
        pytest.warns(ConvergenceWarning, match="50.*diverged"),
    ):
        results = search.fit(*regression).cv_results_
    assert results["stop_reason"].tolist() == ["failed", "diverged", "patience"]
    assert results["rank_test_score"].tolist() == [3, 2, 1]
    with pytest.raises(ValueError, match="diverged"):
        search.set_params(param_grid={"estimator__rate": [1e200]}).fit(*regression)


@pytest.mark.parametrize(
    ("estimator", "grid", "cause"),
    [
        (Classifier(), {"scoring": ["accuracy"]}, "cannot vary scoring"),
        (Classifier(), [{}, {"criterion": ["oob"]}], "cannot vary criterion"),
        (Classifier(), {"resampling": [None]}, "cannot vary resampling"),
        (Classifier(), {"estimator": [None, SGDClassifier()]}, "log losses with error"),
        (Classifier(), {"estimator__typo": [1]}, "Invalid parameter 'typo'"),
        (Classifier(), [], "no candidates"),
        (make_pipeline(Classifier()), {}, "Pipeline inside the wrapper"),
    ],
)
def test_refusals(classification, estimator, grid, cause):
    with pytest.raises(ValueError, match=cause):
        BootstrapSearchCV(estimator, grid).fit(*classification)


@tolerate.untested_rows
def test_score_uses_the_wrappers_scorer(regression):
    X, y = regression
    wrapper = Regressor(
        scoring="neg_mean_absolute_error", n_estimators=2, random_state=0
    )
    search = BootstrapSearchCV(wrapper, {"estimator__alpha": [1]}).fit(X, y)
    assert search.score(X, y) == pytest.approx(-np.abs(search.predict(X) - y).mean())


@tolerate.untested_rows
def test_a_grid_over_the_number_of_members_warns(regression):
    with pytest.warns(UserWarning, match="luck"):
        BootstrapSearchCV(Regressor(random_state=0), {"n_estimators": [2, 3]}).fit(
            *regression
        )
