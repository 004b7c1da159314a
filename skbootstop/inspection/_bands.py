"""The band of an effect, from a second estimate on the out-of-bag predictions.

All members round off the same kink, so their spread cannot give a band. Instead the
column's term is fitted again, on the link's scale, as a line and a Gaussian process.
The rows choose how far that bends, and it keeps to the line where they are few.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import expit, logit, ndtri, softmax
from sklearn.preprocessing import StandardScaler

from .._oob._record import OutOfBag
from .._utils.numbers import student_quantile
from ._grid import Grid

# The simulations of benchmarks/effects.py set these. First come prior deviations, in
# log odds, log hazards or the target's standard deviations.
_SLOPE, _LABEL, _OTHER_SLOPE, _LEVEL, _MOST_BEND = 1.0, 1.0, 0.22, 2.0, 2.2
_BEND_LENGTH, _USUAL_VALUES = 0.65, 25  # in normal scores; more may hold seasons
# Along many values, room for a bend and for the model's own curve adds coverage, so
# the band is narrowed by these.
_MANY_VALUES, _FOR_NUMBERS, _FOR_EVENTS = 10, 0.83, 0.9
# Risk that the model misses flattens a log hazard, by a share of this mean and spread.
_FLATTENING = 0.04, 0.12
_MOST_LOG = np.log(50)  # of a hazard, from the curve; a wider band would say no more
_STRAY = 0.25  # a mean this share of y's range outside it comes of impossible rows
_N_OTHERS, _N_BENDS, _N_STEPS, _LONGEST_STEP, _N_DRAWS = 10, 8, 12, 1.5, 1000
_LEAST_NOISE = 1e-8


class Band:
    """Bounds the effect on one output. `others` holds the other columns, encoded."""

    def __init__(self, record: OutOfBag, output: int, grid: Grid, others: Any) -> None:
        assert record.y is not None and record.units is not None
        rows = np.flatnonzero(record.counts())
        self.task, self.is_chance = record.task, record.loss.gives_chances
        self.output, self.grid, self.others = output, grid, others[rows]
        self.y, self.hats = record.y[rows], grid.hats[:, rows].T
        self.weights = record.weights[rows] / record.weights[rows].max()
        self.units = np.unique(record.units[rows], return_inverse=True)[1]
        self.predicted, self.size = record.mean_response()[rows], 1.0
        self.limits = (0, 1) if self.is_chance else None
        if self.task.has_residuals:
            y = self.task.extreme_responses(record.y[record.weights > 0])[0][:, output]
            self.size, self.limits = y.std() or 1.0, (y.min(), y.max())

    def around(self, responses: np.ndarray, shares: np.ndarray, level: float) -> Any:
        """Return both ends, uncentred, given the response by value and row."""
        means, gains = responses @ shares, 1.0
        curve = self._link(responses) @ shares
        shifts, covariance = self._refit(curve)
        noise = np.random.RandomState(0).randn(_N_DRAWS, len(means) + 1)
        noise = np.vstack([noise, -noise])
        if np.isfinite(self.grid.places).sum() >= _MANY_VALUES:
            noise *= _FOR_NUMBERS if self.task.has_residuals else _FOR_EVENTS
        # Scaled to the level, so that its quantiles are as steady at any level.
        noise *= student_quantile(self.units.max() + 1, level) / ndtri(0.975)
        sizes, axes = np.linalg.eigh(covariance)
        shifts = shifts + noise[:, 1:] @ (axes * np.sqrt(sizes.clip(0))) @ axes.T
        if self.limits is None:
            shifts += (curve + shifts) * (
                _FLATTENING[0] + _FLATTENING[1] * noise[:, :1]
            )
        if self.is_chance:  # the odds of a mean move less than those of its rows
            chances = expit(self._link(responses))
            mean = chances @ shares
            gains = chances * (1 - chances) @ shares / (mean * (1 - mean))
        draws = self._unlink(self._link(means) + gains * shifts)
        draws += ((means - draws) @ self.grid.shares)[:, None]
        least, most = self.limits or (means - _MOST_LOG, means + _MOST_LOG)
        low, high = np.quantile(draws, [0.025, 0.975], axis=0).clip(least, most)
        ends = np.array([np.minimum(low, means), np.maximum(high, means)])
        is_stray = abs(means - means.clip(least, most)) > _STRAY * (most - least)
        return np.where(is_stray, np.nan, ends)

    def _link(self, response: np.ndarray) -> np.ndarray:
        least = 0.1 / len(self.y)  # a member's vote may be certain, but no row is
        if self.is_chance:
            return logit(response.clip(least, 1 - least))
        return response / self.size

    def _unlink(self, values: np.ndarray) -> np.ndarray:
        return expit(values) if self.is_chance else values * self.size

    def _residuals(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's weighted score and information at these linked values."""
        response = self.predicted.copy()
        response[:, self.output] = own = self._unlink(values)
        found = self.task.residuals(response, self.y, self.weights)
        residuals, slopes = (self.weights * each[:, self.output] for each in found)
        return residuals / self.size, slopes * (
            own * (1 - own) if self.is_chance else 1
        )

    def _refit(self, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and covariance of what the true curve adds to this one."""
        straight, bending, bend = _priors(self.grid, curve)
        others = _most_alike(self.others, self.hats, straight)
        design = np.column_stack([self.hats, others, np.ones(len(others))])
        rest = np.diag(np.r_[np.full(others.shape[1], _OTHER_SLOPE), _LEVEL] ** 2)
        start = self._link(self.predicted[:, self.output])
        residuals, slopes = self._residuals(start)

        by_row = design * residuals[:, None]
        by_unit = np.array([np.bincount(self.units, each) for each in by_row.T])
        observed, own = by_unit @ by_unit.T, slice(len(curve))
        noise = max(residuals @ residuals, _LEAST_NOISE) / slopes.sum()
        if not self.task.has_residuals:
            noise = max(noise, self.weights @ slopes / slopes.sum())
        # Rows of one group or block are worth fewer.
        alone = np.vdot(straight, by_row[:, own].T @ by_row[:, own])
        noise *= max(np.vdot(straight, observed[own, own]) / (alone or np.inf), 1)

        least = min(np.sqrt(noise / slopes.sum()), _MOST_BEND)
        bends = np.geomspace(least, _MOST_BEND, _N_BENDS)
        priors = np.array([block_diag(straight + b**2 * bending, rest) for b in bends])
        found, start = np.zeros(design.shape[1]), start - self.hats @ bend
        for _ in range(1 if self.task.has_residuals else _N_STEPS):
            residuals, slopes = self._residuals(start + design @ found)
            information = design.T * slopes @ design / noise
            score = design.T @ residuals / noise + information @ found
            covariance = _posterior(priors, information, score)
            step = covariance @ score - found
            longest = 0 if self.task.has_residuals else abs(design @ step).max()
            found += step / max(longest / _LONGEST_STEP, 1)
        if self.task.has_residuals:  # noise may vary along the column; few rows show it
            excess = observed / noise**2 - information
            covariance = covariance + covariance @ excess @ covariance / 2
        with_level = np.eye(len(curve), len(found))
        with_level[:, -1] = 1
        return with_level @ found - bend, with_level @ covariance @ with_level.T


def _priors(grid: Grid, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the covariances of a straight and a bent error, and the curve's bend."""
    is_placed = ~np.isnan(grid.places)
    shares = grid.shares * is_placed / (grid.shares @ is_placed or 1)
    line = np.nan_to_num(grid.places - shares @ np.nan_to_num(grid.places))
    line /= np.sqrt(shares @ line**2) or 1
    slope = shares @ (line * curve)
    bend = (curve - shares @ curve - slope * line) * is_placed
    # Among nearly equal columns the model's slope may be any size, and all wrong.
    straight = (_SLOPE**2 + slope**2) * np.outer(line, line)
    straight += np.diag(_LABEL**2 * ~is_placed)
    scores = ndtri((shares.cumsum() - shares / 2).clip(1e-9, 1 - 1e-9))
    length = _BEND_LENGTH * _USUAL_VALUES / max(len(curve), _USUAL_VALUES)
    apart = abs(scores - scores[:, None]) / length
    matern = (1 + apart) * np.exp(-apart) * np.outer(is_placed, is_placed)
    centring = np.eye(len(curve)) - grid.shares
    return centring @ straight @ centring.T, centring @ matern @ centring.T, bend


def _most_alike(others: Any, hats: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return the other columns whose errors could best pass for this one's."""
    if not others.shape[1]:
        return np.empty(others.shape)
    others = StandardScaler(with_mean=False).fit_transform(others)
    overlaps = others.T @ (hats - hats.mean(axis=0))
    others = others[:, np.argsort(-np.sum(overlaps @ prior * overlaps, 1))[:_N_OTHERS]]
    others = others.toarray() if sparse.issparse(others) else others
    return others - others.mean(axis=0)


def _posterior(priors: np.ndarray, information: np.ndarray, score: np.ndarray) -> Any:
    """Return the covariance under the priors' mean, weighted by their evidence."""
    systems = np.eye(len(score)) + priors @ information
    fits = np.linalg.solve(systems, (priors @ score)[..., None])[..., 0] @ score
    shares = softmax((fits - np.linalg.slogdet(systems)[1]) / 2)
    return np.linalg.solve(*(np.tensordot(shares, m, 1) for m in (systems, priors)))
