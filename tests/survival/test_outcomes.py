"""Every way to hold an outcome gives one model, and a bad one names its cure."""

import warnings

import numpy as np
import pandas as pd
import pytest

from skbootstop import (
    BootstrapBlendRegressor,
    BootstrapEarlyStoppingRegressor,
    FeedForwardRegressor,
)
from skbootstop import BootstrapEarlyStoppingSurvival as Survival
from skbootstop.exceptions import FewRowsWarning

REGRESSORS = [
    BootstrapBlendRegressor,
    BootstrapEarlyStoppingRegressor,
    FeedForwardRegressor,
]


def fit(X, y, **params):
    return Survival(random_state=0).fit(X, y, **params)


def frame(status, time):
    return pd.DataFrame({"time": time, "status": status})


def durations(time, unit):
    return pd.to_timedelta(time, unit="D").as_unit(unit)


HOLDERS = {
    "time first": frame,
    "flag first": lambda e, t: frame(e, t).iloc[:, ::-1],
    "integers": lambda e, t: frame(e, t).astype(int),
    "nullable": lambda e, t: frame(e, t).convert_dtypes(),
    "category": lambda e, t: frame(pd.Categorical(e.astype(int)), t),
    "same names": lambda e, t: frame(e, t).set_axis(["a", "a"], axis=1),
    "other fields": lambda e, t: np.rec.fromarrays([t.astype(int), e], names="os,dead"),
    "array": lambda e, t: np.column_stack([t, e]),
    "tuples": lambda e, t: list(zip(e, t, strict=True)),
    "records": lambda e, t: list(np.rec.fromarrays([e, t]).view(np.ndarray)),
    "seconds": lambda e, t: frame(e, durations(t, "s")),
    "nanoseconds": lambda e, t: frame(e, durations(t, "ns")),
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_every_holder_gives_the_same_model(study, hold):
    X, y = study(60, tied=True)
    assert y["time"].min() == 0
    held = hold(y["event"], y["time"])
    plain, model = fit(X, y), fit(X, held)
    expected = plain.predict_survival(X, [0, 0.5, 2])
    np.testing.assert_allclose(model.predict_survival(X, [0, 0.5, 2]), expected)
    assert model.score(X, held) == plain.score(X, y)


def test_times_are_durations_only_if_those_of_y_were(study):
    X, y = study(60, tied=True)
    model = fit(X, frame(y["event"], durations(y["time"], "ms")))
    asked = pd.to_timedelta([12, 48], unit="h")
    expected = model.predict_survival(X, [0.5, 2])
    for times in (asked, asked.as_unit("s"), list(asked.to_pytimedelta())):
        np.testing.assert_array_equal(model.predict_survival(X, times), expected)
    with pytest.raises(ValueError, match="Give numbers in the unit of y"):
        fit(X, y).predict_survival(X, asked)


@pytest.mark.parametrize("times", [[-1], [np.nan], ["soon"], [[1, 2]], [None]])
def test_bad_times_are_refused(study, times):
    X, y = study(60)
    with pytest.raises(ValueError, match="times must"):
        fit(X, y).predict_survival(X, times)


def spoil(values, value):
    return np.where(np.arange(len(values)) == 7, value, values)


FAULTS = {
    "coded 1 and 2.*status == 2": lambda e, t: frame(e + 1, t),
    "coded 0, 1, 2.*event_of_interest=2": lambda e, t: frame(spoil(e, 2), t),
    "either could be the event flag": lambda e, t: frame(1 * e, 1 * (t > 1)),
    "negative times, in row 7": lambda e, t: frame(e, spoil(t, -1)),
    "missing values .* 'time', in row 7": lambda e, t: frame(e, spoil(t, np.nan)),
    "missing values .* 'status', in row 7": lambda e, t: frame(spoil(e, None), t),
    "missing values": lambda e, t: frame(e, durations(spoil(t, np.nan), "ns")),
    "infinity.*follow-up ended": lambda e, t: frame(e, spoil(t, np.inf)),
    "no events": lambda e, t: frame(0 * e, t),
    "text in column 'status'": lambda e, t: frame(np.where(e, "dead", "alive"), t),
    "dates in column 'time'": lambda e, t: frame(e, pd.to_datetime(t, unit="D")),
    "Neither 'time' nor 'status'": lambda e, t: frame(t + 1, t),
    "got 1 column": lambda e, t: t,
    "got 3 columns": lambda e, t: frame(e, t).assign(start=0),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_outcome_is_refused(study, kind, message):
    X, y = study(40)
    with pytest.raises(ValueError, match=message):
        kind().fit(X, FAULTS[message](y["event"], y["time"]))


def test_a_boolean_column_settles_which_is_the_flag(study, outcome):
    X, y = study(60)
    model = fit(X, frame(y["event"], 1 * (y["time"] > 0.5)))
    expected = fit(X, outcome(y["event"], y["time"] > 0.5))
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))


def test_events_of_weight_zero_are_no_events(study):
    X, y = study(40)
    with pytest.raises(ValueError, match="no events"):
        fit(X, y, sample_weight=~y["event"])


@pytest.mark.parametrize(
    "name",
    ["is_censored", "CNSR", "OS_CNSR", "isCensored", "Alive at end", "event-free"],
)
def test_a_flag_that_is_named_for_no_event_is_refused(study, name):
    X, y = study(60)
    with pytest.raises(ValueError, match=rf"Pass y\['{name}'\] == 0"):
        fit(X, pd.DataFrame({"t": y["time"], name: ~y["event"]}))


@pytest.mark.parametrize("name", ["uncensored", "not_censored", "cens", "censor_d"])
def test_a_flag_of_a_like_name_that_means_the_event_is_taken(study, name):
    X, y = study(60)
    found = fit(X, pd.DataFrame({"t": y["time"], name: y["event"]}))
    assert found.oob_score_ == fit(X, y).oob_score_


@pytest.mark.parametrize("n_events", [1, 4])
def test_very_few_events_get_a_warning_and_a_model(study, kind, n_events):
    X, y = study(60)
    y["event"] = np.arange(60) < n_events
    with pytest.warns(UserWarning) as seen:
        model = kind(random_state=0).fit(X, y)
    assert f"only {n_events} event" in str(seen.pop(FewRowsWarning).message)
    assert all(y["event"][rows].sum() == n_events for rows in model.estimators_samples_)
    assert np.isfinite(model.predict_survival_function(X, return_array=True)).all()
    assert f"only {n_events} event" in model.summary()


@pytest.mark.parametrize("regressor", REGRESSORS)
def test_regressors_point_to_the_survival_models(study, regressor):
    X, y = study(40)
    with pytest.raises(ValueError, match="BootstrapBlendSurvival"):
        regressor().fit(X, y)
    for status in (y["event"], y["event"] + 1):
        with pytest.warns(UserWarning, match="BootstrapEarlyStoppingSurvival") as seen:
            regressor().fit(X, frame(status, y["time"]))
        assert sum("censored" in str(each.message) for each in seen) == 1


def test_two_ordinary_targets_get_no_warning(study):
    X, y = study(40)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for other in (X[:, 0], np.arange(40) % 3):
            FeedForwardRegressor().fit(X, pd.DataFrame({"a": y["time"], "b": other}))
        FeedForwardRegressor().fit(X, frame(y["event"], y["time"]).to_numpy(float))
