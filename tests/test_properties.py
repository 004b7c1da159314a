"""Random shapes, dtypes and parameters: a finite result or a clear error."""

import multiprocessing
import pickle

import numpy as np
import pytest
import tolerate
from joblib import parallel_config
from joblib.externals.loky import get_reusable_executor
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.linear_model import SGDClassifier, SGDRegressor

import skbootstop
from skbootstop.resampling import BlockBootstrap


def excuses(model, y, metadata):
    """Return the refusals that the case itself calls for; any other is a fault."""
    kept = metadata.get("sample_weight", np.ones(len(y))) > 0
    groups = metadata.get("groups", np.arange(len(y)))
    n_classes = len(np.unique(y[kept])) if is_classifier(model) else None
    has_blocks = model.resampling is not None
    causes = {
        "Every sample_weight is zero": not kept.any(),
        "at least 2 rows": kept.sum() < 2,
        "one class": n_classes == 1,
        "one single group": len(set(groups)) == 1,
        "no out-of-bag rows": kept.sum() <= 3 or n_classes == kept.sum(),
        "did not draw": model.criterion == "hansen" and has_blocks,
    }
    return [cause for cause, holds in causes.items() if holds]


def draw_case(seed):
    rng = np.random.RandomState(seed)

    def pick(*options):
        return options[rng.randint(len(options))]

    n_rows, n_columns = pick(2, 3, 7, 30, 80), pick(1, 2, 9, 120)
    X = rng.standard_t(2, (n_rows, n_columns)) * pick(1, 1, 1e-6, 1e6)
    X[:, 0] = pick(X[:, 0], X[:, -1], 3.0)
    X = pick(np.asarray, np.asfortranarray, sparse.csc_array)(
        X.astype(pick(np.float64, np.float32, np.int64, bool))
    )
    network = {
        "n_hidden": pick("auto", 1, 5),
        "alpha": pick(0, 0.001, 1e6),
        "solver": pick("gauss-newton", "gauss-newton", "pseudo-newton"),
        "n_warmup": pick(0, 2),
        "scaling": pick("standard", "global", None),
        "activation": pick("tanh", "squareplus"),
    }
    if rng.rand() < 0.5:
        y = rng.randn(n_rows, *pick((), (), (3,))) * pick(1, 0, 1e-9, 1e9)
        base = skbootstop.FeedForwardRegressor(**network)
        base = pick(base, base, SGDRegressor()) if y.ndim == 1 else base
        model = skbootstop.BootstrapEarlyStoppingRegressor(base)
    else:
        y = rng.randint(pick(2, 5), size=n_rows).astype(pick(int, str))
        base = skbootstop.FeedForwardClassifier(**network)
        model = skbootstop.BootstrapEarlyStoppingClassifier(
            pick(base, base, SGDClassifier())
        )
    model.set_params(
        max_iter=pick(1, 12),
        n_iter_no_change=pick("auto", 1, None),
        criterion=pick("oob", "hansen", ".632", ".632+", "ensemble"),
        refit=pick(False, True),
        random_state=seed,
        **pick(
            {"n_estimators": 1}, {"n_estimators": 3}, {"resampling": BlockBootstrap(3)}
        ),
    )
    metadata = pick(
        {},
        {"groups": rng.randint(4, size=n_rows)},
        {"sample_weight": rng.randint(3, size=n_rows) * pick(1, 1e-6)},
    )
    return model, X, y, metadata


@tolerate.few_left_out
@tolerate.wild_cells
@tolerate.untested_rows
@tolerate.still_falling
@tolerate.divergence
@tolerate.hardly_better
@tolerate.duplicates
@tolerate.short_runs
@tolerate.unfamiliar_rows
@pytest.mark.parametrize(
    "seed",
    [*range(40), *(pytest.param(n, marks=pytest.mark.slow) for n in range(40, 120))],
)
def test_a_finite_result_or_a_clear_error(seed):
    model, X, y, metadata = draw_case(seed)
    before = pickle.dumps((X, y, metadata))
    try:
        model.fit(X, y, **metadata)
    except ValueError as error:
        assert any(cause in str(error) for cause in excuses(model, y, metadata)), error
        assert not [name for name in vars(model) if name.endswith("_")]
        return
    finally:
        assert pickle.dumps((X, y, metadata)) == before
    response = getattr(model, "predict_proba", model.predict)(X)
    assert np.isfinite(response).all() and np.isfinite(model.gamma_curve_).all()
    assert model.predict(X).shape == y.shape
    with parallel_config("threading"):
        twin = clone(model).set_params(n_jobs=2).fit(X, y, **metadata)
    assert_array_equal(twin.gamma_curve_, model.gamma_curve_)
    assert_array_equal(twin.predict(X), model.predict(X))


def test_most_cases_have_no_excuse():
    cases = map(draw_case, range(120))
    assert sum(not excuses(model, y, metadata) for model, _, y, metadata in cases) > 60


@tolerate.untested_rows
@tolerate.few_left_out
@tolerate.still_falling
@tolerate.divergence
@tolerate.hardly_better
@tolerate.short_runs
@tolerate.wild_cells
@tolerate.unfamiliar_rows
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(0, 120, 4))
def test_processes_give_the_same_result(seed):
    model, X, y, metadata = draw_case(seed)
    if not excuses(model, y, metadata):
        twin = clone(model).set_params(n_jobs=2).fit(X, y, **metadata)
        assert_array_equal(twin.predict(X), model.fit(X, y, **metadata).predict(X))
        assert_array_equal(twin.gamma_curve_, model.gamma_curve_)


@pytest.mark.slow
def test_a_failure_in_a_worker_leaves_no_workers_running(regression):
    get_reusable_executor().shutdown(wait=True)
    model = skbootstop.BootstrapEarlyStoppingRegressor(SGDRegressor(alpha=-1), n_jobs=2)
    with pytest.raises(ValueError, match="alpha"):
        model.fit(*regression)
    assert not multiprocessing.active_children()
    assert not hasattr(model, "n_features_in_")
