"""The papers' two series, and simulated linear problems."""

from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import toeplitz
from sklearn.utils import Bunch, check_array, check_random_state

from .._utils.typing import Seed
from .._utils.validation import check_integer, check_memory, check_real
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


def make_linear_problem(
    n_samples: int = 100,
    n_features: int = 10,
    *,
    noise_std: float = 1.0,
    signal_std: float = 1.0,
    correlation: float = 0.0,
    scales: ArrayLike | None = None,
    random_state: Seed = None,
) -> Bunch:
    """Draw Gaussian rows with a linear target, and give the truth behind them.

    The inputs have mean zero and there is no intercept. With the same seed, more
    rows extend the same problem: the truth and the first rows stay as they are.

    Parameters
    ----------
    n_samples : int, default=100
        The number of rows.
    n_features : int, default=10
        The number of columns.
    noise_std : float, default=1.0
        The standard deviation of the Gaussian noise in the target.
    signal_std : float, default=1.0
        The standard deviation of the target without its noise.
    correlation : float, default=0.0
        Columns i and j have the correlation ``correlation ** abs(i - j)``.
    scales : array-like of shape (n_features,), default=None
        The standard deviation of each column; None is one. They change only the
        units: the weights shrink to match.
    random_state : int, RandomState instance or None, default=None
        Seeds the weights and the rows.

    Returns
    -------
    problem : :class:`~sklearn.utils.Bunch`
        The rows are ``data``, of shape (n_samples, n_features), and ``target``. The
        truth is ``true_coef``, ``noise_std`` and ``input_covariance``, named as
        :class:`~skbootstop.LinearEarlyStopAnalyzer` takes them.

    Examples
    --------
    >>> from skbootstop.datasets import make_linear_problem
    >>> problem = make_linear_problem(40, 3, correlation=0.5, random_state=0)
    >>> problem.data.shape, problem.input_covariance[0].tolist()
    ((40, 3), [1.0, 0.5, 0.25])
    """
    n_samples = check_integer(n_samples, "n_samples", minimum=1)
    n_features = check_integer(n_features, "n_features", minimum=1)
    noise_std = check_real(noise_std, "noise_std", minimum=0)
    signal_std = check_real(signal_std, "signal_std", minimum=0)
    correlation = check_real(
        correlation, "correlation", minimum=-1, maximum=1, inclusive=False
    )
    check_memory(
        16 * n_features * (n_samples + n_features),
        f"A problem of n_samples={n_samples} and n_features={n_features}",
    )
    scales = np.ones(n_features) if scales is None else scales
    if np.shape(scales) != (n_features,):
        raise ValueError(
            f"scales must have shape ({n_features},); got shape {np.shape(scales)}."
        )
    deviations = check_array(scales, ensure_2d=False, dtype=float, input_name="scales")
    if deviations.min() <= 0:
        raise ValueError("scales must be positive.")

    rng = check_random_state(random_state)
    correlations = toeplitz(correlation ** np.arange(n_features))
    coef = rng.standard_normal(n_features)
    coef *= signal_std / np.sqrt(coef @ correlations @ coef)
    draws = rng.standard_normal((n_samples, n_features + 1))
    X, noise = draws[:, :-1], draws[:, -1]
    for column in range(1, n_features):
        X[:, column] *= np.sqrt(1 - correlation**2)
        X[:, column] += correlation * X[:, column - 1]
    return Bunch(
        data=X * deviations,
        target=X @ coef + noise_std * noise,
        true_coef=coef / deviations,
        noise_std=noise_std,
        input_covariance=correlations * np.outer(deviations, deviations),
    )
