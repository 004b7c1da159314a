import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor

pytestmark = pytest.mark.filterwarnings("ignore:The estimated error was still")
LIGHT = {
    "min_data_per_group": 1,
    "cat_smooth": 1,
    "min_child_samples": 3,
    "min_data_in_bin": 1,
    "verbose": -1,
}
REGRESSORS = [lightgbm.LGBMRegressor(**LIGHT), xgboost.XGBRegressor(learning_rate=0.1)]
CLASSIFIERS = [lightgbm.LGBMClassifier(**LIGHT), xgboost.XGBClassifier()]


def small(base, wrap=Regressor, **params):
    return wrap(base, n_estimators=3, random_state=0, **params)


@pytest.mark.parametrize("base", REGRESSORS, ids=["lightgbm", "xgboost"])
class TestRegressors:
    def test_a_member_is_a_plain_fit_of_that_length(
        self, base, regression, check_members
    ):
        X, y = regression
        model = small(base, refit=True, tol=0.01).fit(X, y)
        assert model.stop_reason_ == "patience" and model.best_iter_ > 10
        plain = clone(base).set_params(n_estimators=model.best_iter_)
        members = [*model.estimators_, model.estimator_]
        for member, rows in zip(
            members, [*model.estimators_samples_, ...], strict=True
        ):
            expected = plain.fit(X[rows], y[rows]).predict(X[rows])
            assert_allclose(member.predict(X[rows]), expected, atol=1e-5)
        check_members(model, X, y)

    def test_any_n_jobs_with_subsampling_and_weights(self, base, regression):
        base = clone(base).set_params(colsample_bytree=0.5)
        one, two = (
            small(base, n_jobs=n_jobs, max_iter=30)
            .fit(*regression, sample_weight=np.linspace(1, 2, 60))
            .predict(regression[0])
            for n_jobs in (1, 2)
        )
        assert_array_equal(one, two)

    def test_gaps_categories_and_sparse_rows(self, base, regression, check_members):
        X, y = regression
        check_members(
            small(base, max_iter=25).fit(sparse.csr_matrix(X), y),
            sparse.csr_matrix(X),
            y,
        )
        frame = pd.DataFrame({"dose": X[:, 0], "site": pd.Categorical(X[:, 1] > 0)})
        frame["site"] = frame.site.cat.rename_categories(["N", "S"])
        frame.iloc[::9, 0] = np.nan
        if isinstance(base, xgboost.XGBModel):
            base = clone(base).set_params(enable_categorical=True)
        check_members(small(base, max_iter=25).fit(frame, y), frame, y)

    def test_its_own_stopping_is_refused(self, base, regression):
        with pytest.raises(ValueError, match="own early stopping"):
            small(clone(base).set_params(early_stopping_rounds=5)).fit(*regression)


@pytest.mark.parametrize("base", CLASSIFIERS, ids=["lightgbm", "xgboost"])
class TestClassifiers:
    def test_missing_classes(self, base, classification, check_missing_classes):
        check_missing_classes(base, *classification)

    def test_a_scorer(self, base, regression):
        X, y = regression[0], np.where(regression[1] > -0.8, "ill", "well")
        model, scores = small(base, Classifier, scoring="roc_auc").fit(X, y), []
        for member, rows in zip(
            model.estimators_, model.estimators_samples_, strict=True
        ):
            out = np.setdiff1d(np.arange(60), rows)
            scores.append(roc_auc_score(y[out], member.predict_proba(X[out])[:, 1]))
        assert_allclose(model.best_gamma_, -np.mean(scores))


def test_lightgbm_that_finds_no_split(regression, check_members):
    model = small(lightgbm.LGBMRegressor(min_child_samples=100)).fit(*regression)
    assert (model.best_iter_, model.stop_reason_) == (1, "patience")
    check_members(model, *regression)


@pytest.mark.parametrize(
    "base",
    [
        lightgbm.LGBMRegressor(objective="poisson", **LIGHT),
        xgboost.XGBRegressor(objective="count:poisson"),
    ],
    ids=["lightgbm", "xgboost"],
)
def test_an_objective_with_a_link(base, regression, check_members):
    X, y = regression[0], np.exp(regression[1])
    check_members(small(base, max_iter=40).fit(X, y), X, y)


@pytest.mark.parametrize("base", REGRESSORS, ids=["lightgbm", "xgboost"])
def test_new_frames_with_other_categories(base):
    frame = pd.DataFrame({"site": pd.Categorical(list("abcd") * 30)})
    if isinstance(base, xgboost.XGBModel):
        base = clone(base).set_params(enable_categorical=True)
    model = small(base, max_iter=60, refit=True)
    with pytest.warns(UserWarning, match="duplicate"):
        model.fit(frame, 3.0 * frame.site.cat.codes)
    new = pd.DataFrame({"site": ["d", "b"]}).astype("category")
    for each in (model, *model.estimators_):
        assert_allclose(each.predict(new), [9, 3], atol=0.1)


def test_the_weight_of_a_missing_class(classification, check_missing_classes):
    base = lightgbm.LGBMClassifier(class_weight={"low": 3, "mid": 1, "top": 1}, **LIGHT)
    check_missing_classes(base, *classification)
