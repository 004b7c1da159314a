"""What in the user's own rows speaks against the law."""

import numpy as np
from scipy.special import chdtr

from .._utils.notices import warn
from ._law import StoppingModel
from ._split import RowSets
from ._truth import GivenTruth

# A law that is off by less than this factor still gives sound advice.
_TOLERATED_FACTOR = 3.0
_SIGNIFICANCE = 1e-4
# Real errors have heavier tails than Gaussian ones. At a kurtosis of 9, four rows say
# as much about the mean squared error as one Gaussian row would.
_ROWS_PER_GAUSSIAN_ROW = 4
# Errors below this share of the target's variance are rounding, on exact data.
NO_ERROR = 1e-12
# The chance for each truth is exact, so a few truths give a smooth average.
_N_TRUTHS = 100
# With more distinct rows, copies hardly move the stop, and only the summary names them.
_LEAST_DISTINCT_SHARE = 0.9


def check_copies(rows: RowSets) -> str | None:
    """Return a note if copied rows were left out of the law, and warn of many."""
    n_distinct = rows.distinct_pooled.n_rows
    if n_distinct == rows.n_rows:
        return None
    note = (
        f"Only {n_distinct:,} of the {rows.n_rows:,} rows are distinct; the others are "
        "exact copies, which would pass for a lack of noise. The law and the advice "
        "count each row once, but the path and this split's stop use the copies too, "
        "and a copy of a training row delays the stop. Drop the duplicates."
    )
    if n_distinct < _LEAST_DISTINCT_SHARE * rows.n_rows:
        warn(note)
    return note


def check_law(
    model: StoppingModel, coef: np.ndarray, rows: RowSets, given: GivenTruth
) -> str | None:
    """Warn, and return the note, if these weights' validation error belies the law."""
    train, validation = rows.train, rows.validation
    weights, noise_std = model.weights.draw(
        _N_TRUTHS, np.random.default_rng(model.seed)
    )
    risks = np.sum(model.covariance.whiten(weights - coef) ** 2, axis=1) + noise_std**2
    negligible = NO_ERROR * (np.sum(train.target**2) / train.n_rows or 1.0)
    risks = risks * (1 + model.mean_error**2) + negligible
    residuals = validation.target - validation.inputs @ coef
    seen = residuals @ residuals / validation.n_rows + negligible

    expected = np.median(risks)
    dof = validation.n_rows / _ROWS_PER_GAUSSIAN_ROW
    chance_of_less = np.mean(chdtr(dof, dof * seen / risks))
    if seen > _TOLERATED_FACTOR * expected and 1 - chance_of_less < _SIGNIFICANCE:
        causes = [
            "wild values in the validation rows",
            "validation rows that are prepared differently or come from another period",
        ]
    elif seen < expected / _TOLERATED_FACTOR and chance_of_less < _SIGNIFICANCE:
        causes = [
            "wild values in the training rows",
            "validation rows that repeat training rows",
        ]
    else:
        return None
    parameters = {
        "true_coef": given.coef,
        "noise_std": given.noise_std,
        "input_covariance": given.covariance,
    }
    if names := [name for name, value in parameters.items() if value is not None]:
        causes.insert(0, f"a wrong {' or '.join(names)}")
    note = (
        "The validation rows contradict the stopping law: it expects an MSE of about "
        f"{expected:.3g} at the best point, and these {validation.n_rows:,} rows give "
        f"{seen:.3g}. The path and the stop are still exact, but the chances, costs "
        f"and advice may be far off. Look for {', for '.join(causes[:-1])}, and for "
        f"{causes[-1]}. If the target or a column is very skewed, transform it."
    )
    warn(note)
    return note
