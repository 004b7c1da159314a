"""How a loss scores a response, and how a learner descends it.

A *response* has a row of predictions or probabilities for each row of data, and may
have leading axes. A learner's *outputs* come before the link, and have the shape
(members, outputs, rows).
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import expit, xlogy

from .._utils.numbers import reciprocal
from .._utils.validation import check_real

Scale: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray | None]

LEAST_PROBABILITY = np.finfo(float).eps  # where scikit-learn clips its log loss
LEAST_VARIANCE = 1e-12  # of an indicator or a count: solvers divide by its root
# Multiples of a constant prediction's loss that no working learner comes near.
_EXPLODED, _HOPELESS_IN_BAG, _HOPELESS_OUT_OF_BAG = 1e3, 100, 30
_LEAST_LOG_MEAN = -100.0  # so that a mean never rounds to zero
_ULPS = 4 * np.finfo(float).eps  # a target that varies by less is constant
_ROUNDING = 1e-24  # a variance below this share of the mean square is no variance


class LossLimits(NamedTuple):
    """Levels of loss far beyond that of having learned nothing."""

    explosion: float = np.inf  # a training loss that ends the run
    in_bag: float = np.inf  # one that no member may have at the stop
    out_of_bag: float = np.inf  # and the same for the pooled out-of-bag loss
    guess: float = np.inf  # that of having learned nothing


class Curvature(NamedTuple):
    """Half of the cost's derivatives in each row's outputs.

    A row's second derivative is ``diag(diagonal)``, less the outer product of
    `diagonal` and `coupling` where there is one.
    """

    gradient: np.ndarray
    diagonal: np.ndarray
    coupling: np.ndarray | None = None

    def part(self, index: Any) -> "Curvature":
        """Return that of some members or rows."""
        coupling = None if self.coupling is None else self.coupling[index]
        return Curvature(self.gradient[index], self.diagonal[index], coupling)

    def times(self, change: np.ndarray) -> np.ndarray:
        """Multiply a change of the outputs by the second derivative."""
        if self.coupling is not None:
            change = change - (self.coupling * change).sum(axis=1, keepdims=True)
        return self.diagonal * change

    def per_row(self) -> np.ndarray:
        """Return one number for each row: its second derivative's mean eigenvalue."""
        if self.coupling is None:
            return self.diagonal.mean(axis=1)
        variances = self.diagonal * np.maximum(1 - self.coupling, LEAST_VARIANCE)
        return variances.sum(axis=1) / (variances.shape[1] - 1)

    def roots(self) -> np.ndarray:
        """Return each row's matrix R, with ``R R'`` its second derivative."""
        scale = np.sqrt(self.diagonal)[:, None]
        if scale.shape[2] == 1:
            return scale
        mixing = np.eye(scale.shape[2], dtype=scale.dtype)[:, :, None]
        if self.coupling is not None:
            mixing = mixing - self.coupling[:, :, None]
        return mixing * scale

    def residuals(self) -> np.ndarray:
        """Return the vectors that `roots` turns into the gradient."""
        return self.gradient * reciprocal(np.sqrt(self.diagonal))


@dataclass(frozen=True, eq=False)
class Loss:
    """A loss. Its methods take `targets` as `encode` gives them."""

    name: ClassVar[str]
    gives_chances: ClassVar[bool] = False  # responses then lie within 0 and 1
    usual_curvature: ClassVar[float] = 1.0  # in the outputs, at the start of training
    factors: np.ndarray | None = field(default=None, kw_only=True)  # by target or class

    def for_targets(self, y: np.ndarray, weights: np.ndarray) -> Self:
        """Return the loss with the factors that these targets call for."""
        if y.ndim == 1:
            return self
        # Each target counts by its share of a constant's loss, so not by its units.
        mean = np.average(y, 0, weights)
        sizes = np.average(self._by_target(mean, y), 0, weights)
        sizes *= np.ptp(y, axis=0) > _ROUNDING**0.5 * abs(mean)
        factors = np.where(sizes, reciprocal(sizes) * sizes.mean(), 1)
        return replace(self, factors=factors)

    def row_factors(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray | float:
        """Return what a learner multiplies each row's weight by."""
        return 1.0

    def constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the best response that ignores X."""
        return weights / weights.sum() @ self.encode(y)

    def for_constant(self, y: np.ndarray, weights: np.ndarray) -> Self:
        """Return the loss under which that response is scored."""
        return self

    def check_targets(self, y: np.ndarray) -> None:
        """Refuse targets on which the loss is not defined."""

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Return a column for each target."""
        return y.reshape(len(y), -1)

    def per_row(self, response: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return each row's loss."""
        if response.shape[-2:] != targets.shape:
            raise ValueError(
                f"The base predicts shape {response.shape[-2:]} for targets of shape "
                f"{targets.shape}."
            )
        return self._over_targets(self._by_target(response, targets))

    def no_information(
        self, response: np.ndarray, targets: np.ndarray, shares: np.ndarray
    ) -> float:
        """Return the mean loss of every prediction against every target, in O(N)."""
        # A deviance is linear in a target, but for a term of the target alone.
        mean = shares @ targets
        spreads = self._by_target(response, mean) + self._by_target(mean, targets)
        return float(self._over_targets(shares @ spreads))

    def limits(self, targets: np.ndarray, shares: np.ndarray) -> LossLimits:
        """Return the losses at which something has plainly gone wrong."""
        return LossLimits()

    def fit_scale(self, y: np.ndarray, counts: np.ndarray) -> Scale:
        """Return each target's mean and scale, and any ceiling on its output."""
        y, shares = self.encode(y).T, counts[:, None] / counts.sum()
        low, high = y.min(axis=1, keepdims=True), y.max(axis=1, keepdims=True)
        span = (high - low) * (high - low > _ULPS * np.maximum(abs(low), abs(high)))
        unit = (y - low) / np.where(span, span, np.inf)  # whose squares cannot overflow
        centre = unit @ shares
        return low + centre * span, np.sqrt((unit - centre) ** 2 @ shares) * span, None

    def count_outputs(self, n_targets: int) -> int:
        """Return how many outputs a learner needs."""
        return n_targets

    def goals(self, y: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Return what the outputs should become after the link."""
        return (self.encode(y).T - mean) / np.where(scale, scale, np.inf)

    def first_outputs(self, goals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return those of the best constant, for one member or a stack of them."""
        return np.zeros((*goals.shape[:-1], 1))  # numbers are centred

    def inverse_link(self, outputs: np.ndarray) -> np.ndarray:
        """Turn outputs into means or probabilities."""
        return outputs

    def cost(
        self, outputs: np.ndarray, goals: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """Return each member's weighted sum to descend. `counts` has one row."""
        raise NotImplementedError

    def curvature(
        self, outputs: np.ndarray, goals: np.ndarray, counts: np.ndarray
    ) -> Curvature:
        """Return the derivatives of `cost`."""
        raise NotImplementedError

    def _by_target(self, response: np.ndarray, targets: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _over_targets(self, losses: np.ndarray) -> np.ndarray:
        if losses.shape[-1] == 1:
            return losses[..., 0]
        return (losses if self.factors is None else losses * self.factors).mean(axis=-1)


class SquaredError(Loss):
    """The squared error, averaged over targets."""

    name = "Mean squared error"

    def _by_target(self, response: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.square(response - targets)

    def limits(self, targets: np.ndarray, shares: np.ndarray) -> LossLimits:
        # Many learners start by predicting zero, however far off that is.
        of_zero = float(self._over_targets(shares @ np.square(targets))) or 1.0
        squares = np.square(targets - shares @ targets)
        variance = float(shares @ self._over_targets(squares))
        of_mean = variance if variance > _ROUNDING * of_zero else of_zero
        in_bag, out_of_bag = _HOPELESS_IN_BAG * of_mean, _HOPELESS_OUT_OF_BAG * of_mean
        return LossLimits(_EXPLODED * of_zero, in_bag, out_of_bag, of_mean)

    def cost(
        self, outputs: np.ndarray, goals: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        return weighted_total(np.square(outputs - goals), counts)

    def curvature(
        self, outputs: np.ndarray, goals: np.ndarray, counts: np.ndarray
    ) -> Curvature:
        diagonal = np.broadcast_to(counts, outputs.shape)
        return Curvature((outputs - goals) * counts, diagonal)


class PoissonDeviance(Loss):
    """The Poisson deviance, averaged over targets, with a log link."""

    name = "Mean Poisson deviance"

    def check_targets(self, y: np.ndarray) -> None:
        if y.min() < 0:
            raise ValueError(
                f"loss='poisson' needs targets that are not negative, but y has "
                f"{y.min():g}. Use loss='squared_error'."
            )

    def _by_target(self, response: np.ndarray, targets: np.ndarray) -> np.ndarray:
        # A member that saw only zeros predicts zero, and must keep a finite loss.
        response = np.maximum(response, LEAST_PROBABILITY * targets)
        logs = xlogy(targets, targets) - xlogy(targets, response)
        return 2 * (logs - targets + response)

    def fit_scale(self, y: np.ndarray, counts: np.ndarray) -> Scale:
        y = self.encode(y).T
        mean, high = y @ (counts[:, None] / counts.sum()), y.max(axis=1, keepdims=True)
        ceiling = np.log(np.divide(high, mean, out=np.ones_like(mean), where=mean > 0))
        return 0 * mean, mean, ceiling

    def first_outputs(self, goals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        mean = (goals * counts).sum(-1, keepdims=True) / counts.sum(-1, keepdims=True)
        return np.log(np.where(mean > 0, mean, 1))

    def inverse_link(self, outputs: np.ndarray) -> np.ndarray:
        return np.exp(np.maximum(outputs, _LEAST_LOG_MEAN))

    def cost(
        self, outputs: np.ndarray, goals: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        excess = np.exp(outputs) - goals * (1 + outputs) + xlogy(goals, goals)
        return 2 * weighted_total(excess, counts)

    def curvature(
        self, outputs: np.ndarray, goals: np.ndarray, counts: np.ndarray
    ) -> Curvature:
        mean = np.exp(outputs)
        diagonal = np.maximum(mean, LEAST_VARIANCE) * counts
        return Curvature((mean - goals) * counts, diagonal)


def weighted_total(losses: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Sum each member's losses over outputs and rows."""
    return np.einsum("qkn,qn->q", losses, counts[:, 0])


ClassWeight: TypeAlias = Mapping[Any, float] | str | None

_OVERCONFIDENT = 8  # a multiple of a constant's loss that no working learner comes near
_MISSED_CLASS = 0.5  # the rows that a class is worth if a resample has none of it


@dataclass(frozen=True, eq=False)
class _ClassLoss(Loss):
    gives_chances = True
    classes: np.ndarray
    class_weight: ClassWeight = None

    def for_targets(self, y: np.ndarray, weights: np.ndarray) -> Self:
        if self.class_weight is None:
            return self
        codes = self.encode(y)
        factors = self._by_class(codes, weights)
        return replace(self, factors=factors / np.average(factors[codes], 0, weights))

    def row_factors(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray | float:
        if self.class_weight is None:
            return 1.0
        codes = self.encode(y)
        return self._by_class(codes, weights)[codes]

    def constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self.encode(y), weights / weights.sum(), len(self.classes))

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Return each label's number."""
        return np.searchsorted(self.classes, y)

    def _by_class(self, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        labels = self.classes.tolist()
        if isinstance(wanted := self.class_weight, str) and wanted == "balanced":
            totals = np.bincount(codes, weights, len(labels))
            return reciprocal(totals) * totals.sum() / np.count_nonzero(totals)
        # As in scikit-learn, a key that y lacks is a mistake only if a label has none.
        if not isinstance(wanted, Mapping) or (
            set(wanted) - set(labels) and set(labels) - set(wanted)
        ):
            raise ValueError(
                "class_weight must be None, 'balanced', or a dict whose keys are among "
                f"the labels {labels}; got {wanted!r}."
            )
        factors = np.array(
            [check_real(wanted.get(k, 1), "A class_weight", minimum=0) for k in labels]
        )
        if not factors[codes].any():
            raise ValueError("class_weight gives every row a weight of zero.")
        return factors

    def _if_true(self, response: np.ndarray) -> np.ndarray:
        """Return the loss of each entry, were its class the true one."""
        raise NotImplementedError

    def no_information(
        self, response: np.ndarray, targets: np.ndarray, shares: np.ndarray
    ) -> float:
        priors = np.bincount(targets, shares, response.shape[1])
        priors = priors if self.factors is None else priors * self.factors
        return float(shares @ self._if_true(response) @ priors)


class LogLoss(_ClassLoss):
    """The log loss. Its cost is twice that; two classes share one output."""

    name = "Log loss"
    usual_curvature = 0.25

    def _if_true(self, response: np.ndarray) -> np.ndarray:
        return -np.log(np.maximum(response, LEAST_PROBABILITY))

    def per_row(self, response: np.ndarray, targets: np.ndarray) -> np.ndarray:
        losses = self._if_true(response[..., np.arange(len(targets)), targets])
        return losses if self.factors is None else losses * self.factors[targets]

    def limits(self, targets: np.ndarray, shares: np.ndarray) -> LossLimits:
        # The loss is bounded, and a high one means overconfidence, not divergence.
        guess = float(np.log(targets.max() + 1))
        return LossLimits(out_of_bag=_OVERCONFIDENT * guess, guess=guess)

    def fit_scale(self, y: np.ndarray, counts: np.ndarray) -> Scale:
        return np.zeros((1, 1)), np.ones((1, 1)), None

    def count_outputs(self, n_targets: int) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    def goals(self, y: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return (self.classes[-self.count_outputs(1) :, None] == y).astype(float)

    def first_outputs(self, goals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        sizes = (np.array([goals, 1 - goals]) * counts).sum(axis=-1, keepdims=True)
        own, others = np.log(np.where(sizes > 0, sizes, _MISSED_CLASS))
        return own - (others if goals.shape[-2] == 1 else np.logaddexp(own, others))

    def inverse_link(self, outputs: np.ndarray) -> np.ndarray:
        if outputs.shape[-2] == 1:
            return expit(np.concatenate((-outputs, outputs), axis=-2))
        odds = np.exp(outputs - outputs.max(axis=-2, keepdims=True))
        odds /= odds.sum(axis=-2, keepdims=True)
        return odds

    def cost(
        self, outputs: np.ndarray, goals: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        if outputs.shape[1] == 1:
            normalizer = np.maximum(outputs, 0) + np.log1p(np.exp(-abs(outputs)))
        else:
            top = outputs.max(axis=1, keepdims=True)
            normalizer = top + np.log(np.exp(outputs - top).sum(axis=1, keepdims=True))
        own = (outputs * goals).sum(axis=1, keepdims=True)
        return 2 * weighted_total(normalizer - own, counts)

    def curvature(
        self, outputs: np.ndarray, goals: np.ndarray, counts: np.ndarray
    ) -> Curvature:
        if outputs.shape[1] == 1:
            chance = expit(outputs)
            variance, coupling = chance * (1 - chance), None
        else:
            chance = variance = coupling = self.inverse_link(outputs)
        diagonal = np.maximum(variance, LEAST_VARIANCE) * counts
        return Curvature((chance - goals) * counts, diagonal, coupling)


class ErrorRate(_ClassLoss):
    """The share of wrong labels, from votes."""

    name = "Error rate"

    def _if_true(self, response: np.ndarray) -> np.ndarray:
        return 1 - response

    def per_row(self, response: np.ndarray, targets: np.ndarray) -> np.ndarray:
        # An ensemble's response holds vote shares, and its majority decides.
        return (response.argmax(axis=-1) != targets).astype(float)
