"""What the analyzer's Displays draw."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

from skbootstop import LinearEarlyStopAnalyzer
from skbootstop.datasets import make_linear_problem
from skbootstop.plot import (
    ExcessRiskDisplay,
    GeometryDisplay,
    StoppingLawDisplay,
    ValidationFractionDisplay,
)

Figure = pytest.importorskip("matplotlib.figure").Figure
DISPLAYS = [
    GeometryDisplay,
    StoppingLawDisplay,
    ExcessRiskDisplay,
    ValidationFractionDisplay,
]


@pytest.fixture
def ax():
    return Figure().subplots()


def stopped_on_the_way(n_features, kind):
    for seed in range(100):
        problem = make_linear_problem(
            30, n_features, correlation=0.7, random_state=seed
        )
        analyzer = LinearEarlyStopAnalyzer(noise_std=1.0, n_draws=200, random_state=0)
        analyzer.fit(problem.data, problem.target)
        if analyzer.ellipsoid_.kind == kind and 0 < analyzer.stop_time_ < np.inf:
            return analyzer
    raise AssertionError(f"No {kind} with a stop on the way.")


@pytest.fixture(scope="module")
def analyzer():
    return stopped_on_the_way(4, "hyperboloid")


@pytest.fixture(scope="module")
def constant():
    X = make_linear_problem(30, 3, random_state=0).data
    return LinearEarlyStopAnalyzer(n_draws=10, random_state=0).fit(X, np.ones(30))


def lines(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


@pytest.mark.parametrize(
    ("n_features", "kind"),
    [(2, "ellipsoid"), (2, "hyperboloid"), (5, "hyperboloid"), (40, "degenerate")],
)
def test_surface_and_plane_pass_through_their_points(ax, n_features, kind):
    analyzer = stopped_on_the_way(n_features, kind)
    GeometryDisplay.from_estimator(analyzer, ax=ax)
    drawn, window = lines(ax), np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)
    surface, plane = (contour.get_paths()[0].vertices for contour in ax.collections)
    for curve, labels in [
        (surface, ["stop", "validation weights", "training weights"]),
        (plane, ["stop", "validation weights"]),
    ]:
        for label in labels:
            assert np.linalg.norm((curve - drawn[label]) / window, axis=1).min() < 0.01
    assert np.linalg.norm(drawn["stop"] - drawn["validation weights"]) == pytest.approx(
        np.linalg.norm(analyzer.coef_stop_ - analyzer.coef_val_)
    )
    assert any(kind in label for label in drawn)
    if n_features == 2:
        assert_allclose(drawn["path"], analyzer.coef_path_)
        assert ax.get_xlabel() == "Weight of x0"
    else:
        assert f"Section of {n_features} dimensions" in ax.get_title()


@pytest.mark.parametrize("n_rows", [60, 442])
def test_the_path_fills_the_frame_and_arrows_point_to_the_rest(ax, n_rows):
    X, y = load_diabetes(return_X_y=True)
    analyzer = LinearEarlyStopAnalyzer(n_draws=10, random_state=0)
    GeometryDisplay.from_estimator(analyzer.fit(X[:n_rows], y[:n_rows]), ax=ax)
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    drawn = {name: (xy - low) / (high - low) - 0.5 for name, xy in lines(ax).items()}
    path = drawn["path, projected"]
    assert np.ptp(path[np.abs(path).max(axis=1) < 0.5], axis=0).min() > 0.5
    arrows = {arrow.get_text(): np.subtract(arrow.xy, 0.5) for arrow in ax.texts}
    assert "validation weights" in arrows
    for name in ("training weights", "validation weights", "best point, projected"):
        (place,) = drawn[name]
        assert (name in arrows) == (np.abs(place).max() > 0.5)
        if name in arrows:
            assert np.arctan2(*arrows[name]) == pytest.approx(np.arctan2(*place))


def test_total_error_is_drawn_against_the_fraction(ax, analyzer):
    display = ValidationFractionDisplay.from_estimator(analyzer, ax=ax)
    curve = analyzer.validation_fraction_curve()
    assert_array_equal(display.line_.get_data(), [curve.fractions, curve.risk])
    (best,) = [xy for name, xy in lines(ax).items() if name.startswith("best")]
    assert_array_equal(best, [[analyzer.best_validation_fraction(), curve.risk.min()]])
    assert ax.get_ylim()[0] < curve.risk.min() < ax.get_ylim()[1]


def test_geometry_needs_two_features():
    with pytest.raises(ValueError, match="at least 2 features"):
        GeometryDisplay.from_estimator(stopped_on_the_way(1, "ellipsoid"))


@pytest.mark.parametrize("n_validation", [None, 2])
def test_bins_and_end_masses_add_up_to_one(ax, analyzer, n_validation):
    StoppingLawDisplay.from_estimator(
        analyzer, n_validation=n_validation, n_bins=7, ax=ax
    )
    law = analyzer.stopping_law(n_validation or 6)
    bins, *bars = ax.patches
    masses, edges, _ = bins.get_data()
    ends = [bar.get_height() for bar in bars]
    assert ends == [law.prob_no_start, law.prob_no_stop]
    assert masses.sum() + sum(ends) == pytest.approx(1)
    assert_allclose(edges, np.linspace(0, analyzer.arc_length_[-1], 8))
    assert_allclose(
        lines(ax)["Gaussian approximation"][:, 1], law.approx_density * edges[1]
    )


def test_stops_that_crowd_at_the_start_get_bins_of_their_own(ax):
    X, y = load_diabetes(return_X_y=True)
    analyzer = LinearEarlyStopAnalyzer(n_draws=500, random_state=0)
    analyzer.fit(X[:100] * np.geomspace(1, 1e-6, 10), y[:100])
    StoppingLawDisplay.from_estimator(analyzer, ax=ax)
    masses, edges, _ = ax.patches[0].get_data()
    assert ax.get_xscale() == "symlog"
    assert_allclose(edges[[0, -1]], analyzer.arc_length_[[0, -1]])
    assert masses.sum() == pytest.approx(np.ptp(analyzer.stopping_law_.cdf))
    assert masses.max() < masses.sum() / 2


def test_excess_risk_is_drawn_in_order_of_size(ax, analyzer):
    display = ExcessRiskDisplay.from_estimator(
        analyzer, n_validation=[50, 5], ax=ax, color="black", label="mine"
    )
    expected = [[size, analyzer.stopping_law(size).excess_risk] for size in (5, 50)]
    assert_array_equal(lines(ax)["mine"], expected)
    assert display.line_.get_color() == "black"


@pytest.mark.parametrize("sizes", [[], 5, [0], [2.5]])
def test_bad_sizes_are_refused(analyzer, sizes):
    with pytest.raises(ValueError, match="n_validation"):
        ExcessRiskDisplay.from_estimator(analyzer, n_validation=sizes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("display_class", DISPLAYS)
def test_display_redraws_with_labels_even_for_a_constant_target(
    ax, constant, display_class
):
    display = display_class.from_estimator(constant, ax=Figure().subplots())
    assert display.plot(ax=ax) is display
    assert (display.ax_, display.figure_) == (ax, ax.figure)
    assert ax.get_xlabel() and ax.get_ylabel() and ax.get_legend()


@pytest.mark.parametrize("display_class", DISPLAYS)
def test_display_needs_a_fitted_analyzer(display_class):
    with pytest.raises(NotFittedError):
        display_class.from_estimator(LinearEarlyStopAnalyzer())
    with pytest.raises(TypeError, match="LinearEarlyStopAnalyzer; got Ridge"):
        display_class.from_estimator(Ridge())
