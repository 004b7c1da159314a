import inspect
import re
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.model_selection import KFold

from skbootstop import (
    BootstrapBlendRegressor,
    BootstrapEarlyStoppingRegressor,
    BootstrapSearchCV,
    LinearPathRegressor,
    plot,
)
from skbootstop.plot import (
    BlendDisplay,
    GammaCurveDisplay,
    ImportanceDisplay,
    SearchCurvesDisplay,
)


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


@pytest.mark.parametrize(("span", "scale"), [(20, "linear"), (40, "log")])
def test_only_a_curve_of_wide_span_gets_a_logarithmic_axis(span, scale):
    curves = [np.array([span, 1.0])]
    display = SearchCurvesDisplay(curves=curves, labels=["a"], best_index=0).plot()
    assert display.ax_.get_yscale() == scale


@pytest.mark.parametrize("name", plot.__all__)
def test_the_shared_docs_are_filled_in(name):
    display = getattr(plot, name)
    assert display.__doc__.count("\nAttributes\n") == 1
    assert "\nax_ : " in display.__doc__ and "\nfigure_ : " in display.__doc__
    for method in (display.from_estimator, display.plot):
        docs = inspect.getdoc(method)
        entries = re.findall(r"^\**(\w[\w, ]*) : ", docs, re.MULTILINE)
        documented = ", ".join(entries).split(", ")
        parameters = [p for p in inspect.signature(method).parameters if p != "self"]
        assert documented == [*parameters, "display"]


def test_curves_of_different_losses_need_a_common_one():
    display = BlendDisplay(
        curves=[np.array([2.0, 1.0])] * 2,
        names=["a", "b"],
        weights=[0.5, 0.5],
        loss_names=["Log loss", "Log loss"],
    )
    assert display.plot().ax_.get_ylabel() == "Log loss"
    display.loss_names = ["Log loss", "Error rate"]
    with pytest.raises(ValueError, match="need stop_errors and common_name"):
        display.plot()


def test_a_searchs_curves(regression):
    wrapper = BootstrapEarlyStoppingRegressor(
        scoring="r2", resampling=KFold(3), random_state=0
    )
    search = BootstrapSearchCV(wrapper, {"estimator__alpha": [500.0, 0.1, -1]})
    with pytest.warns(FitFailedWarning, match="These candidates failed"):
        search.fit(*regression)
    ax = SearchCurvesDisplay.from_estimator(search).ax_
    labels = ["alpha=500", "alpha=0.1 (best)", "alpha=-1 (failed)"]
    assert [line.get_label() for line in ax.lines] == labels
    assert_array_equal(ax.lines[1].get_ydata(), search.best_estimator_.gamma_curve_)
    assert ax.get_ylabel() == "Minus r2"
    ax.figure.canvas.draw()


def test_a_blends_paths_share_one_scale(regression):
    X, y = regression[0], 1000 * np.exp(regression[1])
    blend = BootstrapBlendRegressor(random_state=0).fit(X, y)
    (ax,) = BlendDisplay.from_estimator(blend).figure_.axes
    lines = {line.get_label().partition(":")[0]: line for line in ax.lines}
    assert ax.get_ylabel() == "Mean squared error"
    for name, path in blend.named_estimators_.items():
        curve, errors = lines[name].get_ydata(), []
        for member, drawn in zip(
            path.estimators_, path.estimators_samples_, strict=True
        ):
            errors += list(np.delete(member.predict(X) - y, drawn) ** 2)
        assert_allclose(curve[path.best_iter_ - 1], np.mean(errors), rtol=1e-4)
        assert_allclose(curve / curve[0], path.gamma_curve_ / path.gamma_curve_[0])
        label = lines[name].get_label()
        assert f"{blend.weights_[name]:.2f}, stop {path.best_iter_}" in label
        assert ("rescaled" in label) == (name == "poisson")
    assert "poisson" in lines


@pytest.mark.filterwarnings("error")
def test_users_text_is_drawn_as_it_is_written(regression):
    # Broken mathematics, a name that legends drop, and a letter outside the usual font.
    names = ["$\\frac$ <b>", "_größe", "\N{SCRIPT SMALL G}"]
    blend = BootstrapBlendRegressor([(name, LinearPathRegressor()) for name in names])
    curves = [np.array([2.0, 1.0])] * 3
    for display in (
        BlendDisplay.from_estimator(blend.fit(*regression)),
        SearchCurvesDisplay(curves=curves, labels=names, best_index=0).plot(),
        ImportanceDisplay(importances=np.ones((3, 2)), feature_names=names).plot(),
    ):
        display.figure_.canvas.draw()
        texts = [*display.ax_.get_legend().get_texts(), *display.ax_.get_yticklabels()]
        assert all(any(t.get_text().startswith(n) for t in texts) for n in names)


def test_the_wrong_estimator():
    with pytest.raises(NotFittedError):
        GammaCurveDisplay.from_estimator(BootstrapEarlyStoppingRegressor())
    with pytest.raises(TypeError, match="BootstrapSearchCV"):
        SearchCurvesDisplay.from_estimator(BootstrapEarlyStoppingRegressor())


@pytest.mark.slow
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
