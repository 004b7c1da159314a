import subprocess
import sys

import matplotlib.pyplot as plt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from skbootstop import BootstrapEarlyStoppingRegressor, BootstrapSearchCV
from skbootstop.plot import GammaCurveDisplay, SearchCurvesDisplay


def test_the_gamma_curve(regression):
    X, y = regression
    model = BootstrapEarlyStoppingRegressor(random_state=0).fit(
        X, y, X_test=X, y_test=-y
    )
    ax = plt.subplots()[1]
    assert GammaCurveDisplay.from_estimator(model, ax=ax).ax_ is ax
    gamma, test, train, stop = ax.lines
    assert_array_equal(gamma.get_xydata()[0], [1, model.gamma_curve_[0]])
    assert_array_equal(test.get_ydata(), model.test_curve_)
    assert_array_equal(train.get_ydata(), model.train_curve_)
    assert stop.get_xdata()[0] == model.best_iter_
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose(band.max(), (model.gamma_curve_ + model.gamma_se_).max())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Iteration", "Mean squared error")
    assert len(GammaCurveDisplay.from_estimator(model.fit(X, y)).ax_.lines) == 3


@pytest.mark.filterwarnings("ignore:These candidates failed")
def test_a_searchs_curves(regression):
    wrapper = BootstrapEarlyStoppingRegressor(
        scoring="r2", n_estimators=3, random_state=0
    )
    search = BootstrapSearchCV(wrapper, {"estimator__alpha": [500.0, 0.1, -1]})
    ax = SearchCurvesDisplay.from_estimator(search.fit(*regression)).ax_
    labels = ["alpha=500", "alpha=0.1 (best)", "alpha=-1 (failed)"]
    assert [line.get_label() for line in ax.lines] == labels
    assert_array_equal(ax.lines[1].get_ydata(), search.best_estimator_.gamma_curve_)
    assert ax.get_ylabel() == "Minus r2"
    ax.figure.canvas.draw()


def test_the_wrong_estimator():
    with pytest.raises(NotFittedError):
        GammaCurveDisplay.from_estimator(BootstrapEarlyStoppingRegressor())
    with pytest.raises(TypeError, match="BootstrapSearchCV"):
        SearchCurvesDisplay.from_estimator(BootstrapEarlyStoppingRegressor())


def test_without_matplotlib_it_fits_and_names_the_extra():
    program = """
import sys
sys.modules["matplotlib"] = None
import skbootstop, skbootstop.plot
model = skbootstop.BootstrapEarlyStoppingRegressor().fit([[0], [1], [2]], [0, 1, 2])
skbootstop.plot.GammaCurveDisplay.from_estimator(model)
"""
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True
    )
    assert "ImportError: Plots need matplotlib" in result.stderr.splitlines()[-1]
