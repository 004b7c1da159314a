"""The estimates and scores over risk sets, against their definitions."""

import numpy as np
import pytest
from known_learners import EchoHazard
from scipy.optimize import brentq

from skbootstop import BootstrapBlendSurvival, BootstrapEarlyStoppingSurvival
from skbootstop.inspection import evaluate

NAMES = ["concordance", "uno_concordance", "neg_integrated_brier_score"]


def echo(X, y, **params):
    """Return a model whose risk is a multiple of the first column."""
    model = BootstrapEarlyStoppingSurvival(
        EchoHazard(), n_iter_no_change=1, random_state=0
    )
    return model.fit(X[:, :1], y, **params)


@pytest.fixture(scope="module")
def model(study):
    return echo(*study(60, seed=1, tied=True))


def scored(name, model, risks, y, **params):
    return evaluate(model, risks[:, None], y, scoring=name, **params).score


def followed(y, time):
    """The product-limit chance of being followed until a time; events come first."""
    chance = 1.0
    for end in np.unique(y["time"][~y["event"] & (y["time"] < time)]):
        later, lost = y["time"] > end, (y["time"] == end) & ~y["event"]
        chance *= later.sum() / (later.sum() + lost.sum())
    return chance


def by_pairs(risks, y, is_uno):
    right = total = 0
    for risk, (event, time) in zip(risks, y.tolist(), strict=True):
        later = risks[(y["time"] > time) | ((y["time"] == time) & ~y["event"])]
        if event and (chance := followed(y, time) if is_uno else 1):
            in_order = np.where(abs(later - risk) <= 1e-8, 0.5, later < risk)
            right += in_order.sum() / chance**2
            total += len(later) / chance**2
    return right / total


def by_times(model, risks, y, trained_on):
    times = np.linspace(0, np.quantile(trained_on["time"], 0.9, method="lower"), 50)
    times, errors = times[times <= y["time"].max()], []
    curves = model.predict_survival(risks[:, None], times)
    for horizon, chances in zip(times, curves.T, strict=True):
        error = 0
        for chance, (event, time) in zip(chances, y.tolist(), strict=True):
            if event and time <= horizon:
                error += chance**2 / followed(y, time)
            elif time >= horizon:
                error += (1 - chance) ** 2 / followed(y, horizon)
        errors.append(error / len(y))
    return -(sum(errors) - (errors[0] + errors[-1]) / 2) / (len(errors) - 1)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("n_rows", [31, 32, 50])
def test_concordances_count_the_pairs(study, model, tied, n_rows):
    X, y = study(n_rows, tied=tied)
    risks = X[:, 0].round() + 1e-9 * X[:, 1] if tied else X[:, 0]
    for name, is_uno in zip(NAMES, (False, True), strict=False):
        assert scored(name, model, risks, y) == pytest.approx(
            by_pairs(risks, y, is_uno)
        )
        assert scored(name, model, 0 * risks, y, groups=np.arange(n_rows)) == 0.5


@pytest.mark.parametrize("stretch", [1, 0.2, 5], ids=["same", "shorter", "longer"])
@pytest.mark.parametrize("tied", [False, True])
def test_scores_of_a_cohort_with_any_follow_up(study, stretch, tied):
    (X, y), training = study(25, tied=tied), study(41, seed=1, tied=tied)
    model, risks = echo(*training), X[:, 0]
    y["time"] *= stretch
    brier, uno = (scored(name, model, risks, y) for name in (NAMES[2], NAMES[1]))
    assert brier == pytest.approx(by_times(model, risks, y, training[1]))
    assert uno == pytest.approx(by_pairs(risks, y, True))


@pytest.mark.parametrize("name", NAMES)
def test_each_weighting_scores_as_its_repeated_rows(study, model, name):
    X, y = study(40, tied=True)
    for counts in np.random.default_rng(0).poisson(1, (3, 40)):
        rows = np.arange(40).repeat(counts)
        expected = scored(name, model, X[rows, 0], y[rows], groups=rows)
        found = scored(name, model, X[:, 0], y, sample_weight=counts)
        assert found == pytest.approx(expected)


@pytest.mark.parametrize("name", [*NAMES, "loss", "calibration_slope"])
def test_the_order_of_tied_rows_changes_nothing(study, model, name):
    X, y = study(60, tied=True)
    rows = np.random.default_rng(0).permutation(60)
    expected = scored(name, model, X[:, 0], y)
    assert scored(name, model, X[rows, 0], y[rows]) == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_each_step_of_the_baseline_is_the_likeliest(study, is_weighted):
    X, y = study(40, tied=True)
    y["event"][y["time"] == y["time"].max()] = False
    weights = np.random.default_rng(0).integers(1, 4, size=40) ** is_weighted
    model = echo(X, y, sample_weight=weights)
    hazards, steps = np.exp(model.predict(X[:, :1])), []
    for time in (times := np.unique(y["time"])):
        came, at_risk = y["event"] & (y["time"] == time), y["time"] >= time
        steps.append(weights @ came / (weights * hazards @ at_risk))  # Breslow's
        if came.sum() > 1:

            def slope(step, came=came, stayed=at_risk & ~came):
                gain = (weights * hazards)[came] @ (1 / np.expm1(step * hazards[came]))
                return gain - weights * hazards @ stayed

            steps[-1] = brentq(slope, steps[-1], 10 * steps[-1])
    expected = np.exp(-np.outer(hazards, np.cumsum(steps)))
    found = model.predict_survival(X[:, :1], times)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_weights_recover_the_true_coefficients_and_none_is_negative(study):
    def coefficients(signs):
        learners = [
            (
                f"x{j}",
                BootstrapEarlyStoppingSurvival(EchoHazard(j, sign), n_iter_no_change=1),
            )
            for j, sign in enumerate(signs)
        ]
        blend = BootstrapBlendSurvival(learners, random_state=0).fit(X, y)
        return blend.predict(np.eye(3)) - blend.predict(np.zeros((1, 3)))

    X, y = study(4000, effects=(1.5, 0.7, -1))
    np.testing.assert_allclose(coefficients([1, 1, -1]), [1.5, 0.7, -1], atol=0.08)
    assert 0 <= coefficients([1, 1, 1])[2] < 0.01
