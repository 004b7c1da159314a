"""The decision curve against dcurves."""

import numpy as np
import pandas as pd
import pytest

from skbootstop import BootstrapEarlyStoppingClassifier, BootstrapEarlyStoppingSurvival
from skbootstop.inspection import decision_curve, oob_decision_curve

dca = pytest.importorskip("dcurves").dca
THRESHOLDS = [0.1, 0.3, 0.5]


def study(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 2))
    event, end = rng.exponential(2 * np.exp(-X[:, 0])), rng.exponential(4, n_rows)
    return X, pd.DataFrame({"time": np.minimum(event, end), "event": event <= end})


def theirs(frame, **options):
    found = dca(frame, "event", ["risk"], THRESHOLDS, **options)
    return [found["net_benefit"][found["model"] == name] for name in ("risk", "all")]


def test_two_classes():
    X, y = study(200, 0)
    model = BootstrapEarlyStoppingClassifier(random_state=0).fit(X, y["event"])
    ours = oob_decision_curve(model, X, y["event"], thresholds=THRESHOLDS)
    expected = theirs(y.assign(risk=model.oob_decision_function_[:, 1]))
    np.testing.assert_allclose([ours.net_benefit, ours.treat_all], expected)


def test_survival():
    model = BootstrapEarlyStoppingSurvival(random_state=0).fit(*study(200, 0))
    X, y = study(2000, 1)
    ours = decision_curve(model, X, y, thresholds=THRESHOLDS, time=1)
    frame = y.assign(risk=1 - model.predict_survival(X, [1])[:, 0])
    benefit, treat_all = theirs(frame, time=1, time_to_outcome_col="time")
    np.testing.assert_allclose(ours.treat_all, treat_all)
    # It takes Kaplan-Meier among the treated, where we weigh all rows alike.
    assert ours.net_benefit == pytest.approx(benefit.to_numpy(), abs=0.005)
