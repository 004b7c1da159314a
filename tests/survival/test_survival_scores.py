"""The estimates and scores over risk sets, against their definitions."""

import numpy as np
import pytest

from skbootstop._tasks import Survival
from skbootstop._tasks._censoring import (
    RiskSets,
    breslow,
    kaplan_meier,
    partial_likelihood,
)

NAMES = ["concordance", "uno_concordance", "neg_integrated_brier_score"]


def scored(name, risks, y, weights=None, trained_on=None):
    trained_on = y if trained_on is None else trained_on
    task = Survival.learn(trained_on, np.ones(len(trained_on)))
    loss = task.default_loss()
    weights = np.ones((1, len(y))) if weights is None else weights
    return task.quick_scores(loss)[name](risks[:, None], loss.encode(y), weights)


def followed(y, time):
    """The product-limit chance of no censoring; events at a time come before it."""
    chance = 1.0
    for end in np.unique(y["time"][~y["event"] & (y["time"] <= time)]):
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


def by_times(risks, y, trained_on):
    task = Survival.learn(trained_on, np.ones(len(trained_on)))
    times, errors = task.horizons[task.horizons < y["time"].max()], []
    for horizon in times:
        chances, error = np.exp(-task.baseline(horizon) * np.exp(risks)), 0
        for chance, (event, time) in zip(chances, y.tolist(), strict=True):
            if time > horizon:
                error += (1 - chance) ** 2 / followed(y, horizon)
            elif event:
                error += chance**2 / followed(y, time)
        errors.append(error / len(y))
    return -(sum(errors) - (errors[0] + errors[-1]) / 2) / (len(errors) - 1)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("n_rows", [31, 32, 50])
def test_concordances_count_the_pairs(study, tied, n_rows):
    X, y = study(n_rows, tied=tied)
    risks = X[:, 0].round() + 1e-9 * X[:, 1] if tied else X[:, 0]
    for name, is_uno in zip(NAMES, (False, True), strict=False):
        assert scored(name, risks, y) == pytest.approx(by_pairs(risks, y, is_uno))
        assert scored(name, 0 * risks, y) == 0.5


@pytest.mark.parametrize("stretch", [1, 0.2, 5], ids=["same", "shorter", "longer"])
@pytest.mark.parametrize("tied", [False, True])
def test_scores_of_a_cohort_with_any_follow_up(study, stretch, tied):
    (X, y), (_, trained_on) = study(25, tied=tied), study(40, seed=1, tied=tied)
    y["time"] *= stretch
    brier = scored(NAMES[2], X[:, 0], y, trained_on=trained_on)
    assert brier == pytest.approx(by_times(X[:, 0], y, trained_on))
    uno = scored(NAMES[1], X[:, 0], y, trained_on=trained_on)
    assert uno == pytest.approx(by_pairs(X[:, 0], y, True))


@pytest.mark.parametrize("name", NAMES)
def test_each_weighting_scores_as_its_repeated_rows(study, name):
    X, y = study(40, tied=True)
    counts = np.random.default_rng(0).poisson(1, (6, 40))
    repeats = [np.arange(40).repeat(each) for each in counts]
    expected = [scored(name, X[rows, 0], y[rows], trained_on=y)[0] for rows in repeats]
    np.testing.assert_allclose(scored(name, X[:, 0], y, counts), expected)


@pytest.mark.parametrize("name", [*NAMES, "deviance", "likelihood"])
def test_the_order_of_tied_rows_changes_nothing(study, name):
    X, y = study(60, tied=True)

    def measure(rows):
        risks, part, ones = X[rows, 0], y[rows], np.ones(60)
        if name == "likelihood":
            sets = RiskSets(part["time"])
            return partial_likelihood(risks, part["event"], ones, sets)[0]
        if name == "deviance":
            loss = Survival.learn(part, ones).default_loss()
            return loss.per_row(risks[:, None], loss.encode(part)).sum()
        return scored(name, risks, part)

    shuffled = np.random.default_rng(0).permutation(60)
    assert measure(shuffled) == pytest.approx(measure(np.arange(60)), rel=1e-12)


def test_curves_by_hand(outcome):
    y, times = outcome([1, 1, 0, 1, 0], [1, 2, 2, 3, 4]), [0, 1, 2.5, 3, 9]
    np.testing.assert_allclose(
        kaplan_meier(y, np.ones(5))(times), [1, 0.8, 0.6, 0.3, 0.3]
    )
    hazard = breslow(y, np.ones(5), np.log([4, 1, 1, 3, 1]))
    np.testing.assert_allclose(hazard(times), np.cumsum([0, 1 / 10, 1 / 6, 1 / 4, 0]))


def test_integer_weights_give_the_baseline_of_repeated_rows(study):
    X, y = study(40, tied=True)
    counts = np.random.default_rng(0).integers(4, size=40)
    rows, times = np.arange(40).repeat(counts), np.arange(20) / 2
    repeated = breslow(y[rows], np.ones(len(rows)), X[rows, 0])
    np.testing.assert_allclose(breslow(y, counts, X[:, 0])(times), repeated(times))


def test_the_partial_likelihood_and_its_slopes(study):
    X, y = study(30, tied=True)
    risks, weights, sets = X[:, 0], np.exp(X[:, 1]), RiskSets(y["time"])

    def by_rows(risks):
        sums = (y["time"] >= y["time"][:, None]) @ (weights * np.exp(risks))
        return (weights * y["event"]) @ (risks - np.log(sums))

    value, slopes = partial_likelihood(risks, y["event"], weights, sets)
    steps = [by_rows(risks + h) - by_rows(risks - h) for h in 1e-6 * np.eye(30)]
    assert value == pytest.approx(by_rows(risks))
    np.testing.assert_allclose(slopes, np.divide(steps, 2e-6), atol=1e-6)


def test_the_weights_recover_the_true_coefficients_and_none_is_negative(study):
    X, y = study(4000, effects=(1.5, 0.7, -1))
    task, counts = Survival.learn(y, np.ones(4000)), np.ones((1, 4000))
    (both,) = task.fit_mixture(
        X.T[:, :, None] * [[[1]], [[1]], [[-1]]], y, counts, None
    )
    np.testing.assert_allclose(both, [1.5, 0.7, 1], atol=0.08)
    (wrong,) = task.fit_mixture(X.T[:, :, None], y, counts, None)
    assert 0 <= wrong[2] < 0.01


def test_the_loss_of_every_response_against_every_outcome(study):
    X, y = study(30)
    loss, shares = Survival.learn(y, np.ones(30)).default_loss(), np.arange(30) / 435
    response, targets = X[:, :1], loss.encode(y)
    pairs = [loss.per_row(np.tile(each, (30, 1)), targets) for each in response]
    expected = shares @ pairs @ shares
    assert loss.no_information(response, targets, shares) == pytest.approx(expected)
    assert np.min(pairs) >= 0
