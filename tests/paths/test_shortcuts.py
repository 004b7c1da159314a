"""Each shortcut that the learners take, against the plain way."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.datasets import make_friedman1
from sklearn.metrics import r2_score

from skbootstop import (
    BootstrapBlendClassifier,
    BootstrapBlendRegressor,
    BootstrapEarlyStoppingRegressor,
    FeedForwardClassifier,
    FeedForwardRegressor,
    KernelPathClassifier,
    KernelPathRegressor,
    LinearPathClassifier,
    LinearPathRegressor,
)
from skbootstop._learners import _method, state_of
from skbootstop.paths import _kernel, _kernels, _relaxation

REGRESSORS = [
    FeedForwardRegressor(random_state=0),
    LinearPathRegressor(),
    KernelPathRegressor(),
    KernelPathRegressor(loss="poisson"),
    KernelPathRegressor(kernel="matern", relevance=True),
]
CLASSIFIERS = [
    FeedForwardClassifier(random_state=0),
    LinearPathClassifier(),
    KernelPathClassifier(),
]


def nearly_straight(n_rows):
    """The kernels carry a trend on this, and the network bends the last column."""
    rng = np.random.RandomState(0)
    X = np.c_[rng.rand(n_rows, 2), rng.randint(3, size=n_rows), rng.gamma(1, 1, n_rows)]
    return X, 5 + X @ [3, 1, 1, 0] + 0.05 * rng.randn(n_rows)


@pytest.mark.parametrize("columns", [[0], [3, 2]])
@pytest.mark.parametrize("learner", REGRESSORS + CLASSIFIERS, ids=repr)
def test_varying_some_columns_is_predicting_on_the_changed_table(learner, columns):
    X, y = nearly_straight(80)
    state = state_of(learner.fit(X, y if learner in REGRESSORS else y // 2))
    values = np.array([X[::-1, columns], 2 * X[:, columns], X[:, columns]])
    found = state.varying(X)(np.array(columns), values)
    for variant, response in zip(values, found, strict=True):
        changed = X.copy()
        changed[:, columns] = variant
        assert_allclose(response, state.respond(changed), atol=1e-8)


@pytest.mark.filterwarnings("ignore::skbootstop.exceptions.UnfamiliarRowsWarning")
@pytest.mark.parametrize("learner", REGRESSORS, ids=repr)
def test_members_answer_together_as_they_do_alone(learner):
    X, y = nearly_straight(80)
    model = BootstrapEarlyStoppingRegressor(learner, random_state=0).fit(X, y)
    alone = [each.predict(1.5 * X) for each in model.estimators_]
    assert_allclose(model.predict(1.5 * X), np.mean(alone, axis=0))


def test_the_laplace_matrix_is_its_formula():
    rows, rates = nearly_straight(600)[0], np.array([0.5, 0, 2, 1])
    kernel = _kernels.Kernel("laplace", rates)
    for other in (rows, rows[:70] + 0.3):
        expected = np.exp(-cdist(rows * rates, other * rates, "cityblock"))
        assert_allclose(kernel.between(rows, other), expected)
        assert_allclose(kernel.times(rows.T, rows, other), rows.T @ expected)


@pytest.mark.parametrize("learner", REGRESSORS[2:] + CLASSIFIERS[2:], ids=repr)
def test_rough_steps_in_single_precision_follow_exact_ones(learner, monkeypatch):
    X, y = make_friedman1(1200, 6, noise=1, random_state=0)
    y = np.abs(y) if learner in REGRESSORS else y > 14
    weights = np.random.RandomState(0).gamma(2, 1, 750)

    def respond():
        state = state_of(learner.fit(X[:750], y[:750], sample_weight=weights))
        return state.respond(X[750:])

    rough = respond()
    monkeypatch.setattr(_relaxation, "MOST_UNKNOWNS", 750)
    monkeypatch.setattr(_kernels, "_EXACT_ROWS", 750)
    exact = respond()
    # A rough step leaves a tenth of the residuals, and the kernel smooths those.
    assert 0 < np.std(rough - exact) < 0.05 * np.std(exact)


def test_a_long_table_of_one_row_repeated_gives_the_mean():
    y = np.random.RandomState(0).randn(800)
    model = KernelPathRegressor(max_iter=9).fit(np.ones((800, 2)), y)
    assert_allclose(model.predict(np.ones((1, 2))), y.mean(), atol=1e-6)


def test_conjugate_gradients_leave_a_finished_member_alone():
    rng = np.random.RandomState(0)
    sizes, target = np.array([np.ones(50), rng.gamma(1, 99, 50) + 1]), rng.randn(2, 50)
    sizes[0, :3] = 2, 3, 4
    together = _method.conjugate_gradients(lambda x: sizes * x, target, 0.1)
    alone = _method.conjugate_gradients(lambda x: sizes[:1] * x, target[:1], 0.1)
    assert_allclose(together[:1], alone)
    left = np.linalg.norm(sizes * together - target, axis=1)
    assert (left < 0.1 * np.linalg.norm(target, axis=1)).all()


def test_a_blend_builds_a_shared_matrix_once_and_lets_it_go(monkeypatch):
    built, plain = [], _kernel._gram_matrices

    def note(*args):
        result = plain(*args)
        built.append(weakref.ref(result[0]))
        return result

    monkeypatch.setattr(_kernel, "_gram_matrices", note)
    X, y = nearly_straight(80)
    model = BootstrapBlendRegressor([("a", REGRESSORS[2]), ("b", REGRESSORS[3])])
    model.fit(X, y)
    gc.collect()
    assert [each() for each in built] == [None]


@pytest.mark.parametrize("kind", ["numbers", "classes", "groups"])
def test_a_long_table_gets_few_resamples_that_test_every_row(kind):
    X, y = make_friedman1(1040 if kind == "groups" else 520, 5, noise=9, random_state=0)
    groups = np.arange(len(y)) // 2 if kind == "groups" else None
    blend = BootstrapBlendClassifier if kind == "classes" else BootstrapBlendRegressor
    y = y > 25 if kind == "classes" else y
    model = blend(random_state=0).fit(X, y, groups=groups)
    drawn = np.array([np.bincount(s, None, len(y)) for s in model.estimators_samples_])
    assert drawn.shape == (6, len(y))
    assert set(model.oob_counts_) == {2, 3}
    # Each alone is a bootstrap: its counts are nearly Poisson.
    shares = np.bincount(drawn.ravel())[:3] / drawn.size
    assert_allclose(shares, np.array([1, 1, 0.5]) / np.e, atol=0.025)
    if kind == "classes":
        assert set(drawn @ y) == {y.sum()}
    if kind == "groups":
        assert (drawn[:, ::2] == drawn[:, 1::2]).all()


def test_a_given_number_or_few_effective_units_keep_their_resamples():
    X, y = make_friedman1(520, 5, noise=9, random_state=0)
    model = BootstrapBlendRegressor(random_state=0)
    assert len(model.fit(X, y, groups=np.arange(520) // 20).estimators_samples_) == 15
    assert len(model.fit(X, y, sample_weight=X[:, 0]).estimators_samples_) == 15
    assert len(model.set_params(n_estimators=7).fit(X, y).estimators_samples_) == 7


def test_members_scaled_as_a_stack_are_scaled_as_they_are_alone():
    rng = np.random.RandomState(0)
    thin = rng.rand(150, 2) * (rng.rand(150, 2) < 0.05) + [0, 7]
    X = np.c_[rng.lognormal(size=(150, 2)), thin, rng.rand(150) < 0.06, rng.rand(150)]
    y = X[:, 0] + np.log(X[:, 1]) + 0.3 * rng.randn(150)
    model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X, y)
    for member, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        alone = FeedForwardRegressor(max_iter=1, wild_cells="keep").fit(
            X[rows], y[rows]
        )
        found, expected = (state_of(each).columns for each in (member, alone))
        assert_allclose(found.apply(9 * X - 3), expected.apply(9 * X - 3), atol=1e-6)


def test_an_interval_comes_with_the_prediction_that_predict_gives():
    X, y = nearly_straight(80)
    model = BootstrapBlendRegressor(random_state=0).fit(X, y)
    far = np.vstack([X, 4 * X[:1]])  # on which the paths are held together
    assert_allclose(model.predict(far, confidence_level=0.9)[0], model.predict(far))


@pytest.mark.parametrize("constant", [False, True])
def test_the_out_of_bag_score_is_scikit_learns(constant):
    X, y = nearly_straight(80)
    y, weights = np.c_[y, 0 * y + 3 if constant else X[:, 3]], 1 + X[:, 2]
    model = BootstrapEarlyStoppingRegressor(n_estimators=30, random_state=0)
    model.fit(X, y, sample_weight=weights)
    expected = r2_score(y, model.oob_prediction_, sample_weight=weights)
    assert_allclose(model.oob_score_, expected)
