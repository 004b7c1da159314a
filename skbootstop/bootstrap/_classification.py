"""The wrapper and the blend for targets that are labels."""

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from .._oob._members import predicts_likeliest
from .._tasks import Classification
from .._utils.rows import own_copy
from .._utils.typing import Learner, TableLike, borrows_docs
from ..neural import FeedForwardClassifier
from ..paths import KernelPathClassifier, LinearPathClassifier
from ._blend import BaseBlend
from ._ensemble import BaseEnsemble, Family, Source
from ._fit import Fit
from ._regression import BootstrapBlendRegressor, BootstrapEarlyStoppingRegressor
from ._wrapper import BaseBootstrapEarlyStopping


class EnsembleClassifier(ClassifierMixin, BaseEnsemble):
    """Predicts labels and their probabilities."""

    _task_kind = Classification

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict the probability of each class, or its share of the votes.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns follow ``classes_``.
        """
        table = self._read_new(X)
        return self._fit.respond(table)

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the likeliest class.

        A skorch net's ``threshold`` applies to the members' mean probability. With
        ``refit=True``, the labels are those that ``estimator_`` predicts.

        Parameters
        ----------
        X : {array-like, sparse matrix, frame} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        table, fit = self._read_new(X), self._fit
        if hasattr(self, "estimator_") and not predicts_likeliest(self.estimator_):
            return self.estimator_.predict(own_copy(fit.reader.for_members(table)))
        return fit.record.task.predict(fit.respond(table))

    @staticmethod
    def _family() -> Family:
        return Family(
            BootstrapEarlyStoppingClassifier,
            FeedForwardClassifier,
            LinearPathClassifier,
            KernelPathClassifier,
        )

    def _adopt(self, fit: Fit) -> None:
        super()._adopt(fit)
        record, rows = fit.record, np.flatnonzero(self.oob_counts_)
        self.classes_ = record.task.labels()
        self.oob_decision_function_ = response = record.mean_response()
        is_right = record.task.predict(response[rows]) == record.y[rows]
        total = record.weights[rows].sum() + record.weights[record.lone_rows()].sum()
        self.oob_score_ = float(record.weights[rows] @ is_right / total)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


@borrows_docs(BootstrapEarlyStoppingRegressor)
class BootstrapEarlyStoppingClassifier(EnsembleClassifier, BaseBootstrapEarlyStopping):
    """Stop training by a bootstrap estimate of the error, with no validation set.

    It works as :class:`BootstrapEarlyStoppingRegressor` does. The members'
    probabilities are averaged; members without ``predict_proba`` vote.

    Parameters
    ----------
    estimator : estimator, default=None
        The base: a learner with ``partial_fit``, a booster, a skorch net, or a
        ``Pipeline`` that ends in one. None is :class:`FeedForwardClassifier`, whose
        parameters can still be set as ``estimator__alpha``. Its own seed and its
        own count of iterations are replaced.
    %(n_estimators max_iter n_iter_no_change tol criterion)s
    scoring : str or callable, default="loss"
        "loss" is the log loss, or the error rate of a base without probabilities.
        Any scikit-learn scorer or its name is negated, so that lower is better.
        A callable gets a member, and X as that member takes it.
    %(resampling refit categorical_features n_jobs random_state verbose)s

    Attributes
    ----------
    %(gamma_curve_ gamma_se_ best_iter_ best_iter_range_ best_gamma_ n_iter_
    stop_reason_ train_curve_ beta_ test_curve_ estimators_ estimators_samples_
    estimator_)s
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Each row's mean response by the members that left it out; NaN if none did.
    oob_score_ : float
        Its accuracy. With a rare class, report another score: see
        :func:`~skbootstop.inspection.oob_evaluate`.
    %(oob_counts_ n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skbootstop import BootstrapEarlyStoppingClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> BootstrapEarlyStoppingClassifier(random_state=0).fit(X, y).oob_score_ > 0.95
    True
    """


@borrows_docs(BootstrapBlendRegressor, BootstrapEarlyStoppingClassifier)
class BootstrapBlendClassifier(EnsembleClassifier, BaseBlend):
    """Train several classifiers on the same resamples, and weigh them out of bag.

    It works as :class:`BootstrapBlendRegressor` does, and mixes probabilities.

    Parameters
    ----------
    estimators : list of (str, estimator), default=None
        The learners, by name: any base that :class:`BootstrapEarlyStoppingClassifier`
        takes, or such a wrapper, to set its ``max_iter`` and the like. None is the
        network, the linear path and, on up to 5,000 rows, kernel paths. A kernel
        keeps the training rows in the fitted model.
    %(n_estimators resampling wild_cells categorical_features n_jobs random_state
    verbose)s

    Attributes
    ----------
    %(named_estimators_ weights_ estimators_samples_ classes_)s
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Each row's probabilities by members and weights that did not see it; NaN if no
        member left it out.
    oob_score_ : float
        Their accuracy. With a rare class, report another score: see
        :func:`~skbootstop.inspection.oob_evaluate`.
    %(oob_counts_ n_features_in_ feature_names_in_)s

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skbootstop import BootstrapBlendClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> BootstrapBlendClassifier(random_state=0).fit(X, y).oob_score_ > 0.95
    True
    """

    def _default_learners(self, source: Source) -> list[tuple[str, Learner]]:
        """End the paths sooner: under a log loss, the last iterations cost the most."""
        wrappers = dict(super()._default_learners(source))
        wrappers["network"].n_iter_no_change = 2
        for wrapper in wrappers.values():
            if isinstance(wrapper.estimator, KernelPathClassifier):
                wrapper.tol = 0.01
        return list(wrappers.items())
