import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop.inspection import oob_compare

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(error was still falling|never out of bag)"
)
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


def test_lightgbms_own_stopping_may_be_switched_off(regression, check_members):
    base = lightgbm.LGBMRegressor(early_stopping_round=-1, min_child_samples=5)
    check_members(small(base).fit(*regression), *regression)


@pytest.mark.parametrize("base", CLASSIFIERS, ids=["lightgbm", "xgboost"])
class TestClassifiers:
    @pytest.mark.filterwarnings("ignore:Even at the best")  # a member has one class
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
    model.fit(frame, 3.0 * frame.site.cat.codes)
    new = pd.DataFrame({"site": ["d", "b"]}).astype("category")
    for each in (model, *model.estimators_):
        assert_allclose(each.predict(new), [9, 3], atol=0.1)


@pytest.mark.filterwarnings("ignore:Even at the best")  # one member knows one class
def test_the_weight_of_a_missing_class(classification, check_missing_classes):
    base = lightgbm.LGBMClassifier(class_weight={"low": 3, "mid": 1, "top": 1}, **LIGHT)
    check_missing_classes(base, *classification)


def light(kind=lightgbm.LGBMRegressor, **settings):
    return kind(**LIGHT | settings)


def extreme(kind=xgboost.XGBRegressor, **settings):
    return kind(enable_categorical=True, learning_rate=0.05, n_jobs=1, **settings)


def halved_gradient(y, output):
    return (output - y) / 2, np.ones(len(y))


def untidy_frame(names=("north", "south", "east", "west", "rare")):
    """Give long tails, gaps, mostly zeros and a category that is seen once."""
    rng = np.random.RandomState(0)
    numbers = rng.lognormal(sigma=2, size=(120, 4)) * (
        rng.rand(120, 4) < [1, 1, 1, 0.2]
    )
    codes = np.append(rng.randint(4, size=119), 4)
    y = np.log(numbers[:, 0]) + 2 * (codes % 2) + rng.randn(120)
    frame = pd.DataFrame(np.where(rng.rand(120, 4) < 0.25, np.nan, numbers))
    return frame.add_prefix("x").assign(site=pd.Categorical.from_codes(codes, names)), y


def check_against_one_fit(base, X, y, n_rounds=70):
    """Compare every round's error, and the kept member, with one plain fit."""
    is_labels = is_classifier(base)
    y = np.digitize(y, [0, 2]) if is_labels else y
    drawn = np.random.RandomState(1).choice(119, 120)
    out = np.setdiff1d(np.arange(120), drawn)
    model = (Classifier if is_labels else Regressor)(
        base, resampling=[(drawn, out)], max_iter=n_rounds, n_iter_no_change=None
    )
    (member,) = model.set_params(random_state=0).fit(X, y).estimators_
    plain = clone(base).set_params(
        n_estimators=n_rounds, random_state=member.random_state
    )
    plain.fit(X.iloc[drawn], y[drawn])
    method = "predict_proba" if is_labels else "predict"

    def after(n):
        is_light = isinstance(base, lightgbm.LGBMModel)
        limit = {"num_iteration": n} if is_light else {"iteration_range": (0, n)}
        return getattr(plain, method)(X, **limit)

    for n in [*range(1, n_rounds, 9), n_rounds]:
        if is_labels:
            loss = -np.log(after(n)[out, y[out]]).mean()
        else:
            loss = np.mean((after(n) - y)[out] ** 2)
        assert_allclose(model.gamma_curve_[n - 1], loss, rtol=1e-5)
    again = clone(member).fit(X.iloc[drawn], y[drawn])
    for each in (member, again):
        assert_allclose(getattr(each, method)(X), after(model.best_iter_), atol=1e-5)


SWEEP = [
    light(),
    light(objective="l1", reg_alpha=0.1, reg_lambda=1, max_depth=3, max_bin=15),
    light(objective="quantile", alpha=0.7, min_split_gain=0.1),
    light(objective="huber", num_leaves=4, cat_l2=1, min_child_weight=2),
    light(objective=halved_gradient),
    light(subsample=0.5, subsample_freq=7),
    light(colsample_bytree=0.5, feature_fraction_bynode=0.7),
    light(data_sample_strategy="goss", learning_rate=0.03),
    light(boosting_type="GOSS", learning_rate=0.03),
    light(extra_trees=True, path_smooth=1),
    light(cegb_penalty_feature_coupled=[9] * 5),
    light(cegb_penalty_feature_lazy=[0.01] * 5),
    light(linear_tree=True, linear_lambda=1),
    light(use_quantized_grad=True),
    light(zero_as_missing=True, monotone_constraints=[1, 0, 0, 0, 0]),
    light(lightgbm.LGBMClassifier, class_weight="balanced"),
    light(lightgbm.LGBMClassifier, objective="multiclassova", colsample_bytree=0.5),
    extreme(),
    extreme(objective="reg:absoluteerror", gamma=0.1, reg_alpha=0.1, max_bin=8),
    extreme(objective="reg:quantileerror", quantile_alpha=0.3, base_score=1),
    extreme(objective=halved_gradient),
    extreme(tree_method="approx", grow_policy="lossguide", max_leaves=5),
    extreme(subsample=0.5, colsample_bynode=0.5),
    extreme(num_parallel_tree=2, colsample_bytree=0.6),
    extreme(max_cat_to_onehot=9, missing=0),
    extreme(xgboost.XGBClassifier, eval_metric="mlogloss"),
    extreme(xgboost.XGBClassifier, subsample=0.7, multi_strategy="one_output_per_tree"),
]


@pytest.mark.filterwarnings("ignore:The base is trained on")
@pytest.mark.parametrize("base", SWEEP, ids=lambda base: type(base).__name__)
def test_every_setting_gives_one_plain_fit(base):
    check_against_one_fit(base, *untidy_frame())


@pytest.mark.parametrize("names", [("é", "Zürich", "北京", "a", "ñu"), "éèüöß"])
def test_categories_outside_ascii(names):
    with pytest.warns(UserWarning, match=r"\['site'\] have categories"):
        check_against_one_fit(extreme(), *untidy_frame(list(names)))


@pytest.mark.parametrize(
    ("base", "setting"),
    [
        (light(boosting_type="DART"), "boosting_type='DART'"),
        (light(boosting="rf"), "boosting='rf'"),
        (light(lightgbm.LGBMClassifier, objective=halved_gradient), "objective"),
        (extreme(booster="dart"), "booster='dart'"),
        (extreme(xgboost.XGBClassifier, objective="binary:logitraw"), "objective"),
        (type("Forest", (xgboost.XGBRFRegressor,), {})(), "forest"),
    ],
)
def test_a_setting_without_a_path_is_refused(base, setting):
    with pytest.raises(ValueError, match=setting):
        check_against_one_fit(base, *untidy_frame())


@pytest.mark.parametrize(
    "base",
    [
        *(
            light(**{name: 1})
            for name in ("seed", "random_seed", "feature_fraction_seed")
        ),
        extreme(seed=1),
    ],
)
def test_a_seed_under_another_name_does_not_make_members_alike(base, regression):
    splits = [(np.arange(40), np.arange(40, 60))] * 2
    model = Regressor(base.set_params(colsample_bytree=0.5), resampling=splits)
    first, second = model.set_params(random_state=0).fit(*regression).estimators_
    assert not np.allclose(first.predict(regression[0]), second.predict(regression[0]))


@pytest.mark.parametrize(
    ("base", "scorer"),
    [
        (light(objective="quantile"), "mean_pinball_loss, alpha=0.9,"),
        (light(application="Quantile", alpha=0.2), "mean_pinball_loss, alpha=0.2,"),
        (light(objective="mae"), "'neg_mean_absolute_error'"),
        (light(objective="mape"), "'neg_mean_absolute_percentage_error'"),
        (extreme(objective="reg:quantileerror", quantile_alpha=[0.3]), "alpha=0.3,"),
        (extreme(objective="reg:absoluteerror"), "'neg_mean_absolute_error'"),
    ],
)
@pytest.mark.filterwarnings("ignore:Found 'application' in params")
def test_the_warning_names_the_scorer_of_the_objective(base, scorer, regression):
    with pytest.warns(UserWarning, match=scorer):
        small(base, max_iter=2).fit(*regression)


@pytest.mark.parametrize("base", CLASSIFIERS, ids=["lightgbm", "xgboost"])
def test_a_rival_takes_text_in_x_and_y(base):
    rng = np.random.RandomState(0)
    X = pd.DataFrame({"arm": rng.choice(["u", "v"], 90), "x [kg]": rng.randn(90)})
    y = np.where(X.arm == "u", "worse", "better")
    model = Classifier(n_estimators=5, random_state=0).fit(X, y)
    base = clone(base).set_params(n_estimators=10, n_jobs=1)
    for other in (base, GridSearchCV(base, {}, cv=2)):
        found = oob_compare(model, other, X, y, scoring=["accuracy", "roc_auc"])
        assert found["accuracy"].other.score == found["roc_auc"].other.score == 1


@pytest.mark.parametrize(
    "params", [{}, {"cat_features": ["arm"]}], ids=["bare", "told"]
)
def test_catboost_is_a_rival_on_text(params):
    catboost = pytest.importorskip("catboost")
    rng = np.random.RandomState(0)
    X = pd.DataFrame({"arm": rng.choice(["u", "v"], 90), "x": rng.randn(90)})
    y = (X.arm == "u") + rng.randn(90) / 10
    other = catboost.CatBoostRegressor(
        10, 0.5, verbose=0, allow_writing_files=False, thread_count=1, **params
    )
    model = Regressor(n_estimators=5, random_state=0).fit(X, y)
    assert oob_compare(model, other, X, y).other.score > 0.8
