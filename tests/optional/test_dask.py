"""A real cluster of two worker processes on this machine."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import cloudpickle
import pytest
from dask import compute, config, delayed
from distributed import Client, LocalCluster
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.neural_network import MLPRegressor

from skbootstop import (
    BootstrapBlendRegressor,
    BootstrapEarlyStoppingRegressor,
    BootstrapSearchCV,
    FeedForwardRegressor,
    LinearPathRegressor,
)

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(error was still falling|never out of bag)"),
    pytest.mark.timeout(90),
]


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        config.set({"distributed.scheduler.allowed-failures": 1}),
        LocalCluster(n_workers=2, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def descent(descent):
    # Workers cannot import the tests, so the learner's code must travel with it.
    module = sys.modules[descent.__module__]
    cloudpickle.register_pickle_by_value(module)
    yield descent
    cloudpickle.unregister_pickle_by_value(module)


def wrap(base, **params):
    return BootstrapEarlyStoppingRegressor(
        base,
        n_estimators=4,
        max_iter=45,
        n_iter_no_change=None,
        random_state=0,
        **params,
    )


def on_dask(model, *data, **params):
    with parallel_config("dask"):
        return model.fit(*data, **params)


@pytest.mark.parametrize(
    ("base", "n_batches"),
    [(None, 1), (MLPRegressor(hidden_layer_sizes=700), 2)],
    ids=["network", "clones"],
)
def test_it_gives_the_serial_result(client, regression, base, n_batches):
    serial = wrap(base).fit(*regression)
    before = len(client.get_task_stream())
    spread = on_dask(wrap(base, n_jobs=-1), *regression)
    assert len(client.get_task_stream()) >= before + 3 * n_batches
    assert_array_equal(spread.gamma_curve_, serial.gamma_curve_)
    assert_array_equal(spread.predict(regression[0]), serial.predict(regression[0]))


def test_a_search_gives_the_serial_result(client, regression):
    search = BootstrapSearchCV(wrap(None), {"estimator__alpha": [0.1, 1, 10]})
    serial = search.fit(*regression).cv_results_["gamma_curve"]
    on_dask(search.set_params(n_jobs=-1), *regression)
    assert_array_equal(search.cv_results_["gamma_curve"], serial)


def test_the_data_are_not_sent_again_for_each_block(
    client, regression, descent, tmp_path
):
    log, caller = tmp_path / "pickled", os.getpid()

    class Parcel:
        def __reduce__(self):
            # Workers also copy data among themselves, whenever Dask sees fit.
            if os.getpid() == caller:
                with log.open("a") as file:
                    file.write(".")
            return Parcel, ()

    class Taker(descent):
        def partial_fit(self, X, y, parcel=None):
            return super().partial_fit(X, y)

    def count_sendings(max_iter):
        log.write_text("")
        model = wrap(Taker(), n_jobs=-1).set_params(max_iter=max_iter)
        on_dask(model, *regression, parcel=Parcel())
        return len(log.read_text())

    assert 0 < count_sendings(1) == count_sendings(200)


def test_a_worker_killed_once_costs_nothing(client, regression, descent, tmp_path):
    flag = tmp_path / "killed"

    class Fatal(descent):
        def predict(self, X):
            if self.n_steps_ == 25:
                try:
                    flag.touch(exist_ok=False)
                except FileExistsError:
                    pass
                else:
                    os._exit(1)
            return super().predict(X)

    model = on_dask(wrap(Fatal(), n_jobs=-1), *regression)
    assert flag.exists()
    assert_array_equal(
        model.gamma_curve_, wrap(descent()).fit(*regression).gamma_curve_
    )


def test_losing_every_worker_is_a_clear_error(client, regression, descent):
    class Fatal(descent):
        def predict(self, X):
            os._exit(1)

    client.wait_for_workers(2)
    model = wrap(Fatal(), n_jobs=-1)
    with pytest.raises(RuntimeError, match="workers died"):
        on_dask(model, *regression)
    assert not hasattr(model, "gamma_curve_")


def test_the_manuals_recipe(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "dask.rst").read_text()
    code = re.search(r"code-block:: python\n\n((?: {3}.*\n|\n)+)", page).group(1)
    (tmp_path / "recipe.py").write_text(textwrap.dedent(code))
    printed = subprocess.check_output([sys.executable, tmp_path / "recipe.py"])
    assert float(printed) > 0.4


def test_a_blend_of_a_table_with_gaps_gives_the_serial_result(client, regression):
    X, y = regression
    X[::7, 0] = float("nan")
    serial = BootstrapBlendRegressor(random_state=0).fit(X, y)
    spread = on_dask(BootstrapBlendRegressor(n_jobs=-1, random_state=0), X, y)
    assert_array_equal(spread.predict_interval(X), serial.predict_interval(X))


@pytest.mark.parametrize(
    "model",
    [
        FeedForwardRegressor(random_state=0),
        LinearPathRegressor(),
        BootstrapEarlyStoppingRegressor(random_state=0),
        BootstrapBlendRegressor(random_state=0),
        BootstrapSearchCV(BootstrapEarlyStoppingRegressor(random_state=0), {}),
    ],
    ids=lambda model: type(model).__name__,
)
def test_dask_tells_two_fits_of_the_same_parameters_apart(model, regression):
    X, y = regression
    fits = [clone(model).fit(X, sign * y) for sign in (1, -1)]
    tasks = [delayed(type(model).predict, pure=True)(fit, X) for fit in fits]
    answers, copies = compute(tasks, fits, scheduler="sync")
    for fit, answer, copy in zip(fits, answers, copies, strict=True):
        assert_array_equal(answer, fit.predict(X))
        assert_array_equal(copy.predict(X), answer)
