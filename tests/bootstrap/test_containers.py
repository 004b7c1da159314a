"""Data as users hold it gives the result of the clean array."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import tolerate
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import SGDClassifier

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor

BACKWARDS = np.arange(60)[::-1]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def frame(X):
    return pd.DataFrame(X, index=BACKWARDS, columns=list("abcd"))


def small(wrap=Regressor, **params):
    return wrap(n_estimators=3, random_state=0, **params)


@pytest.fixture
def whole_numbers(regression):
    return tuple(np.round(3 * part) for part in regression)


@tolerate.untested_rows
@pytest.mark.parametrize(
    "hold",
    [
        frame,
        lambda X: frame(X).convert_dtypes(),
        lambda X: frame(X).astype({"a": "category", "b": "Float32", "c": object}),
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.int8),
        np.ndarray.tolist,
        np.asfortranarray,
        read_only,
        sparse.csr_matrix,
        sparse.coo_array,
    ],
)
def test_inputs(whole_numbers, hold):
    X, y = whole_numbers
    clean, held = small().fit(X, y), small().fit(hold(X), y)
    assert_allclose(held.gamma_curve_, clean.gamma_curve_, rtol=1e-7)
    assert_allclose(held.predict(hold(X)), clean.predict(X), atol=1e-7)
    assert_allclose(
        held.predict_interval(hold(X)), clean.predict_interval(X), atol=1e-7
    )


@pytest.mark.parametrize(
    "hold",
    [
        lambda v: pd.Series(v, index=BACKWARDS),
        lambda v: pd.Series(v, index=BACKWARDS).convert_dtypes(),
        lambda v: v.astype(np.uint8),
        np.ndarray.tolist,
        read_only,
    ],
)
def test_targets_weights_and_groups(whole_numbers, hold):
    X, y = whole_numbers
    vectors = {"y": y + 20, "sample_weight": BACKWARDS % 4, "groups": BACKWARDS // 3}
    held = small().fit(X, **{name: hold(v) for name, v in vectors.items()})
    assert_array_equal(held.predict(X), small().fit(X, **vectors).predict(X))


@tolerate.untested_rows
def test_a_column_vector_and_several_targets(regression):
    X, y = regression
    expected = small().fit(X, y).predict(X)
    assert_array_equal(small().fit(X, y[:, None]).predict(X), expected)
    model = small().fit(X, pd.DataFrame({"a": y, "b": X[:, 2]}))
    assert model.predict(X).shape == model.oob_prediction_.shape == (60, 2)
    assert model.predict_interval(X).shape == (60, 2, 2)
    assert np.corrcoef(model.predict(X)[:, 1], X[:, 2])[0, 1] > 0.9


@tolerate.untested_rows
@pytest.mark.parametrize("dtype", ["category", "string", "Int64", "boolean", object])
def test_labels(regression, dtype):
    X, y = regression[0], regression[1] > -0.8
    labels = pd.Series(y, index=BACKWARDS).astype(dtype)
    held, clean = small(Classifier).fit(X, labels), small(Classifier).fit(X, y)
    assert_array_equal(held.predict_proba(X), clean.predict_proba(X))
    assert set(held.predict(X)) == set(labels)


@tolerate.untested_rows
def test_names_are_checked(regression):
    X, y = frame(regression[0]), regression[1]
    with pytest.raises(ValueError, match="feature names"):
        small().fit(X, y).predict(X[list("bacd")])


@tolerate.untested_rows
def test_sparse_inputs_stay_sparse():
    X = sparse.random(1500, 20_000, 5e-4, "csr", random_state=np.random.default_rng(0))
    tracemalloc.start()
    small(n_iter_no_change=1, tol=1).fit(X, np.arange(1500.0)).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 1500 * 20_000 / 2


@tolerate.untested_rows
def test_the_model_holds_no_copy_of_the_inputs(regression):
    X, y = regression
    assert X[5, 2].tobytes() in pickle.dumps(X)
    assert X[5].tobytes() not in pickle.dumps(small(refit=True).fit(X, y))


@pytest.mark.parametrize("base", [None, SGDClassifier()], ids=["network", "votes"])
@pytest.mark.parametrize("groups", [None, np.arange(60) // 2], ids=["rows", "groups"])
def test_a_class_of_one_row_has_its_column(classification, base, groups):
    X, y = classification
    y[7] = "few"
    model = Classifier(base, n_estimators=8, random_state=0).fit(X, y, groups=groups)
    chances = model.predict_proba(X)
    assert model.classes_.tolist() == ["few", "low", "mid", "top"]
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(model.classes_[chances.argmax(axis=1)], model.predict(X))
    assert model.score(X, y) > 0.6
    assert (model.oob_counts_[7] == 0) == (groups is None)
