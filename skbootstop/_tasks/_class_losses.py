"""The losses of labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.special import expit

from .._utils.numbers import reciprocal
from .._utils.validation import check_real
from ._losses import (
    LEAST_PROBABILITY,
    LEAST_VARIANCE,
    Curvature,
    Loss,
    LossLimits,
    Scale,
    weighted_total,
)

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
        return 2 * weighted_total(
            normalizer - (outputs * goals).sum(axis=1, keepdims=True), counts
        )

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
