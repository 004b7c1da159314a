"""The two forecasting problems of Hansen, Larsen & Fog."""

from importlib.resources import files

import numpy as np
from sklearn.utils import Bunch

from ._lagged import make_lagged


def load_sunspots() -> Bunch:
    """Load the yearly sunspot numbers, split as in Hansen, Larsen & Fog.

    Each year is predicted from the twelve before it. The data are in the public
    domain, and come from NOAA's National Geophysical Data Center by way of
    statsmodels.

    Returns
    -------
    sklearn.utils.Bunch
        series, years : ndarray of shape (280,)
            The numbers for 1700 to 1979.
        X_train, y_train : ndarray of shape (209, 12) and (209,)
            Targets from 1712 to 1920.
        X_test, y_test : ndarray of shape (35, 12) and (35,)
            Targets from 1921 to 1955.
        feature_names : list of str
            The columns of ``X_train``.
        variance : float
            The variance of the series, by which the paper divides its errors.
    """
    years, series = _read_columns("sunspots.csv")
    problem = _split(make_lagged(series, 12), n_train=209, n_test=35)
    return Bunch(
        series=series, years=years.astype(int), variance=float(series.var()), **problem
    )


def load_fmri() -> Bunch:
    """Load an event-related fMRI series, split as in Hansen, Larsen & Fog.

    Each scan is predicted from ten lags of the response and ten of the stimulus.
    The paper's own series is not available; this one, from area MT under motion
    stimuli, comes from nitime (NIPY Developers, BSD-3 licence). The split uses
    its first 460 scans.

    Returns
    -------
    sklearn.utils.Bunch
        series : ndarray of shape (3360,)
            The BOLD response, a scan every 2 s.
        events : ndarray of shape (3360,)
            The trial type, 1 to 6, or 0 for none.
        stimulus : ndarray of shape (3360,)
            1 where there is any event, else 0.
        X_train, y_train : ndarray of shape (250, 20) and (250,)
            The first targets.
        X_test, y_test : ndarray of shape (200, 20) and (200,)
            The targets that follow.
        feature_names : list of str
            The columns of ``X_train``.
        variance : float
            The variance of the 460 scans, by which the paper divides its errors.
    """
    series, events = _read_columns("fmri.csv")
    stimulus = (events > 0).astype(float)
    problem = _split(make_lagged(series, 10, exog=stimulus), n_train=250, n_test=200)
    return Bunch(
        series=series,
        events=events.astype(int),
        stimulus=stimulus,
        variance=float(series[:460].var()),
        **problem,
    )


def _read_columns(name: str) -> np.ndarray:
    with files(__package__).joinpath("data", name).open() as table:
        return np.loadtxt(table, delimiter=",", skiprows=1).T.copy()


def _split(lagged: Bunch, n_train: int, n_test: int) -> Bunch:
    test = slice(n_train, n_train + n_test)
    return Bunch(
        X_train=lagged.X[:n_train],
        y_train=lagged.y[:n_train],
        X_test=lagged.X[test],
        y_test=lagged.y[test],
        feature_names=lagged.feature_names,
    )
