"""A fitted model against any other estimator, trained on the same resamples."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .._engine._trainer import parts_of
from .._oob._evaluation import (
    Comparison,
    Rival,
    Scored,
    compare_records,
    fixed_unless_given,
)
from .._oob._members import AdaptedMember
from .._oob._record import Dataset, OutOfBag
from .._tables import Table
from .._tasks._scores import Scoring
from .._utils.notices import hold_notices, notify, silenced, warn
from .._utils.numbers import SEED_LIMIT
from .._utils.rows import distinct_rows, is_frame, own_copy, take_params, take_rows
from .._utils.typing import Learner, Params, Seed, TableLike, borrows_docs
from ..bootstrap import BootstrapSearchCV
from ..bootstrap._ensemble import BaseEnsemble, Source, fit_scaler
from ._evaluate import check_level, oob_evaluate, warn_of_few_units
from ._fitted import Fitted, Scorings, find_ensemble, for_each_scoring, pair_with_data


@borrows_docs(oob_evaluate)
def oob_compare(
    model: Learner,
    other: Learner,
    X: TableLike,
    y: ArrayLike,
    *,
    scoring: Scorings = None,
    confidence_level: float = 0.95,
    subset: ArrayLike | None = None,
    pos_label: Any = None,
    threshold: float | None = None,
    time: Any = None,
    random_state: Seed = None,
) -> Comparison | dict[str, Comparison]:
    """Tell how much better a fitted model is than another estimator, with an interval.

    `other` is trained on the model's resamples and tested on the same rows, following
    the fit's groups, blocks and weights. Its score is that of one fit on all rows, as
    you would use it. That takes two fits for each resample, or a single fit if it is
    one of this package's ensembles. See :ref:`reporting-comparison`.

    Parameters
    ----------
    %(model)s
    other : estimator
        Any scikit-learn estimator for the same task. It is cloned, and gets each row
        of a resample once. If it cannot read X, it gets the table as scaled numbers.
    %(X y scoring confidence_level subset pos_label threshold time)s
    random_state : int, RandomState instance or None, default=None
        Seeds the resampling, and `other` where it has no seed. None is the same as 0.

    Returns
    -------
    Comparison or dict of Comparison
        Its ``score``, ``low`` and ``high`` are above zero where the model is better.
        Several scorers give a dict, by name, and need no more fits than one.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.linear_model import Ridge
    >>> from skbootstop import BootstrapEarlyStoppingRegressor
    >>> from skbootstop.inspection import oob_compare
    >>> X, y = make_friedman1(200, 6, noise=1, random_state=0)
    >>> model = BootstrapEarlyStoppingRegressor(random_state=0).fit(X, y)
    >>> oob_compare(model, Ridge(), X, y).low > 0
    True
    """
    level, fitted = check_level(confidence_level), pair_with_data(model, X, y, subset)
    fitted = fitted.focused(pos_label, threshold, time)
    record, rng = fitted.record, fixed_unless_given(random_state)
    scored_on = record.restricted(subset)
    seed = random_state or 0  # as a number, it gives the model oob_evaluate's interval
    seed = seed if isinstance(seed, int | np.integer) else rng.randint(SEED_LIMIT)

    def compute(scorings: list[Scoring | None]) -> list[Comparison]:
        scores = [Scored(record, scoring, X).score for scoring in scorings]
        if any(score.is_calibration for score in scores):
            raise ValueError(
                "A greater calibration slope or intercept is not a better one, so a "
                "difference says nothing. Compare a loss, such as 'neg_log_loss'."
            )
        needs = [score.needs for score in scores]
        rivals = dict.fromkeys(needs, Rival(record))
        if other is not model:
            rivals = train_rival(other, fitted, X, y, sorted(rivals), rng)
        results = []
        for scoring, need in zip(scorings, needs, strict=True):
            theirs = rivals[need].record.focused(pos_label, threshold, time)
            rival = replace(rivals[need], record=theirs).restricted(subset)
            results.append(compare_records(scored_on, rival, scoring, level, seed, X))
        warn_of_few_units(results)
        return results

    scoring = fitted.default_scoring if scoring is None else scoring
    return for_each_scoring(scoring, compute)


_THINNING = 3  # a second fit on each resample lacks every third unit


class _WeighedPipeline(Pipeline):
    """Takes weights by their plain name, as Voting and Stacking pass them."""

    def fit(self, X: TableLike, y: Any, sample_weight: Any = None) -> Self:
        name = _weights_name(Pipeline(self.steps))
        return super().fit(X, y, **({name: sample_weight} if name else {}))


def train_rival(
    other: Learner,
    fitted: Fitted,
    X: TableLike,
    y: Any,
    needs: Collection[str],
    rng: np.random.RandomState,
) -> dict[str, Rival]:
    """Return a clone's responses, in each form that the scores need."""
    _check_rival(other, fitted.record)
    # Requests were made for the user's own calls, and these are ours.
    with config_context(enable_metadata_routing=False):
        other = _copy(other)
        if (inner := inner_ensemble(other)) is not None:
            rival = _train_ensemble(seeded(other, rng), inner, fitted, X, y)
            return dict.fromkeys(needs, rival)
        params = _weights_for(other, fitted.record.weights)
        try:
            return _train_singly(other, fitted, X, params, needs, rng)
        except Exception as error:  # CatBoost's and LightGBM's are of no usual kind
            # Only a failure tells for sure that an estimator cannot read a table.
            if (matrix := _encode(other, fitted, X)) is None:
                error.add_note(f"This arose in comparing with {type(other).__name__}.")
                raise
            return _train_singly(other, fitted, matrix, params, needs, rng)


def _copy(other: Learner) -> Learner:
    try:
        return clone(other)
    except RuntimeError:  # as for CatBoost with a list of cat_features
        return deepcopy(other)


def _check_rival(other: Any, record: OutOfBag) -> None:
    last = _last_step(other)[0]
    # Until it is fitted, a Stacking estimator has predict only on its class.
    if isinstance(last, type) or not all(
        hasattr(last, m) or hasattr(type(last), m) for m in ("fit", "predict")
    ):
        raise TypeError(
            "other must be an instance of a scikit-learn estimator that predicts; got "
            f"{other!r}."
        )
    if isinstance(last, FrozenEstimator):
        raise ValueError(
            "other is frozen, so it cannot be trained on the resamples, and may have "
            "seen the rows that would test it. Pass the estimator inside it."
        )
    has_tags = hasattr(other, "__sklearn_tags__")
    kind = get_tags(other).estimator_type if has_tags else None
    if kind not in (None, wanted := record.task.estimator_type):
        raise ValueError(
            f"other must be a {wanted}, as the model is, but {type(other).__name__} is "
            f"a {kind}."
        )


def _last_step(other: Learner) -> tuple[Learner, str]:
    """Return what ends any Pipelines, and the prefix of its fit's parameters."""
    prefix = ""
    while isinstance(other, Pipeline):
        other, prefix = other[-1], f"{prefix}{other.steps[-1][0]}__"
    return other, prefix


def inner_ensemble(other: Learner) -> BaseEnsemble | None:
    while isinstance(other, Pipeline | BootstrapSearchCV):
        other = other[-1] if isinstance(other, Pipeline) else other.estimator
    return other if isinstance(other, BaseEnsemble) else None


def _train_ensemble(
    other: Learner, inner: BaseEnsemble, fitted: Fitted, X: TableLike, y: Any
) -> Rival:
    """One fit serves: its members take the model's resamples and test rows."""
    record = fitted.record
    inner.set_params(resampling=fitted.resamples(), n_estimators=None)
    if getattr(inner, "event_of_interest", 0) is None:
        inner.set_params(event_of_interest=getattr(record.task, "cause", None))
    kept, params = record.weights > 0, params_like(record, other)
    with hold_notices() as notices:
        other.fit(own_copy(X), y, **params)
    for notice in notices:  # the others repeat what the model's fit said of the data
        if isinstance(notice, ConvergenceWarning):
            notify(ConvergenceWarning(f"In the other estimator: {notice}"))
    theirs = find_ensemble(other).record
    if not np.array_equal(theirs.y[kept], record.y[kept]):
        raise ValueError(
            "other reads y otherwise than the model does. Give both the same "
            "event_of_interest."
        )
    return Rival(replace(theirs, units=record.units))


def params_like(record: OutOfBag, other: Learner) -> Params:
    """Return the groups and weights for another of the package's ensembles."""
    prefix, kept, params = _last_step(other)[1], record.weights > 0, {}
    if len(np.unique(record.units[kept])) < kept.sum():
        params[f"{prefix}groups"] = record.units
    if (record.weights != 1).any():
        params[f"{prefix}sample_weight"] = record.weights
    return params


def _train_singly(
    other: Learner,
    fitted: Fitted,
    X: TableLike,
    params: Params,
    needs: Collection[str],
    rng: np.random.RandomState,
) -> dict[str, Rival]:
    record = fitted.record
    task, y = record.task, record.y
    last = _last_step(other)[0]
    is_xgboost = "xgboost" in type(getattr(last, "estimator", last)).__module__

    def answer(train: np.ndarray, test: np.ndarray) -> dict[str, np.ndarray]:
        if not len(test):  # no rows of an answer, which has the right width
            return {k: v[:0] for k, v in answer(train, train[:1]).items()}
        own = take_params(params, train, len(y))
        member = seeded(_copy(other), rng)
        _split_by_units(member, y[train], record.units[train], [np.arange(len(train))])
        if is_xgboost and is_classifier(member):  # whose classes must be 0, 1 and so on
            labels, numbers = np.unique(y[train], return_inverse=True)
            member.fit(take_rows(X, train), numbers, **own)
            member = AdaptedMember(member, labels)
        else:
            member = task.fit_rival(member, take_rows(X, train), y[train], own)
        answers = {need: task.ask(member, take_rows(X, test), need) for need in needs}
        if not all(np.isfinite(each).all() for each in answers.values()):
            raise ValueError(f"{type(other).__name__} predicts NaN or infinity.")
        return answers

    whole, thinned, sizes = [], [], []
    for drawn, test in fitted.resamples():
        # With repeats, its own cross-validation would test on its training rows.
        train = distinct_rows(drawn)
        whole.append(answer(train, test))
        thinned.append(whole[-1])
        fewer = _thin(train, record, rng)
        sizes.append([len(train), len(train)])
        if len(task.absent_labels(y[fewer])) == len(task.absent_labels(y[train])):
            # It may need more rows than these, as for its folds or its neighbours.
            with suppress(Exception), silenced():
                thinned[-1], sizes[-1][1] = answer(fewer, test), len(fewer)
    # A learning curve runs about straight in one over the number of rows.
    usual, least = np.mean(1 / np.array(sizes), axis=0)
    beyond = usual - 1 / np.count_nonzero(record.weights)
    reach = float(beyond / (least - usual)) if least > usual else 0.0
    rivals = {}
    for need in needs:
        loss = task.rival_loss(record.loss, need)
        own = replace(record, responses=[each[need] for each in whole], loss=loss)
        rivals[need] = Rival(own, [each[need] for each in thinned], reach)
    return rivals


def _thin(
    train: np.ndarray, record: OutOfBag, rng: np.random.RandomState
) -> np.ndarray:
    """Drop units evenly along the targets, so that every class keeps its share."""
    units, firsts = np.unique(record.units[train], return_index=True)
    targets = record.loss.encode(record.y[train[firsts]]).reshape(len(units), -1)
    order = np.lexsort([rng.rand(len(units)), targets[:, 0]])
    dropped = units[order[1::_THINNING]]
    return train[~np.isin(record.units[train], dropped)]


def seeded(estimator: Learner, rng: np.random.RandomState) -> Learner:
    """Give a seed to every part that has none."""
    names = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    seeds = {name: rng.randint(SEED_LIMIT) for name in names}
    return estimator.set_params(**seeds) if seeds else estimator


def _split_by_units(
    other: Learner, y: np.ndarray, units: np.ndarray, bags: list[np.ndarray]
) -> None:
    """Turn each splitter that asks for groups into its folds: few fits take groups.

    `bags` holds every set of rows on which the estimator may come to be fitted.
    """
    parts = parts_of(other) if hasattr(other, "get_params") else []
    asking = [part for part in parts if _asks_for_groups(getattr(part, "cv", None))]
    if asking and hasattr(other, "cv"):
        cv = check_cv(other.cv, y, classifier=is_classifier(other))
        groups = [units[bag] if asking[0] is other else None for bag in bags]
        folds = [list(cv.split(b, y[b], g)) for b, g in zip(bags, groups, strict=True)]
        if asking[-1] is not other:  # sorted classes would look alike in all folds
            mix = np.random.RandomState(0).permutation
            folds = [[(mix(train), test) for train, test in own] for own in folds]
        pairs = list(zip(bags, folds, strict=True))
        other.set_params(cv=_Folds(y, pairs) if bags[1:] else folds[0])
        bags = bags + [bag[train] for bag, own in pairs for train, _ in own]
    for part in _direct_parts(other) if asking else ():
        _split_by_units(part, y, units, bags)


def _asks_for_groups(cv: Any) -> bool:
    return bool(get_routing_for_object(cv).consumes("split", ["groups"]))


class _Folds:
    """Folds within other folds. It tells which rows it is given by their targets."""

    def __init__(self, y: np.ndarray, pairs: list[tuple[np.ndarray, list]]) -> None:
        self._known = {self._ranks(y[bag]): folds for bag, folds in pairs}

    @staticmethod
    def _ranks(y: Any) -> bytes:  # which survive an encoding of the labels
        return np.unique(y, return_inverse=True)[1].tobytes()

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[Any]:
        return iter(self._known[self._ranks(y)])

    def get_n_splits(self, X: Any, y: Any, groups: Any = None) -> int:
        return len(self._known[self._ranks(y)])


def _direct_parts(other: Learner) -> list[Learner]:
    """List the estimators that are directly within one, unless it is frozen."""
    parts = parts_of(other)[1:]
    deeper = {id(each) for part in parts for each in parts_of(part)[1:]}
    return [part for part in parts if id(part) not in deeper]


def _weights_for(other: Learner, weights: np.ndarray) -> Params:
    """Ready a clone for the fit's weights, and address them to it."""
    if np.isin(weights, (0, 1)).all():
        return {}
    for part in parts_of(other)[1:]:
        if type(part) is Pipeline:
            part.__class__ = _WeighedPipeline
    if name := _weights_name(other):
        return {name: weights}
    warn(
        f"{type(_last_step(other)[0]).__name__} takes no sample_weight, so it is "
        "trained without the model's weights, though it is scored with them. For an "
        "even contest, choose an estimator whose every learner takes weights."
    )
    return {}


def _weights_name(other: Learner) -> str | None:
    """Name the fit parameter that takes weights to all the learners in an estimator."""
    if isinstance(other, _WeighedPipeline):
        return _weights_name(other[-1]) and "sample_weight"
    if isinstance(other, Pipeline):
        return (name := _weights_name(other[-1])) and f"{other.steps[-1][0]}__{name}"
    if isinstance(other, TransformedTargetRegressor) and other.regressor is not None:
        return _weights_name(other.regressor)
    if isinstance(other, TransformedTargetRegressor | BaseEnsemble | BootstrapSearchCV):
        return "sample_weight"
    is_search = hasattr(other, "refit") and hasattr(other, "estimator")
    if is_search or hasattr(other, "named_estimators"):  # or Voting, or Stacking
        names = {_weights_name(p) for p in _direct_parts(other) if hasattr(p, "fit")}
        return names.pop() if len(names) == 1 else None
    return "sample_weight" if has_fit_parameter(other, "sample_weight") else None


def _encode(other: Learner, fitted: Fitted, X: TableLike) -> TableLike | None:
    """Return a raw table as a wrapper's base would get it, if that can be of help."""
    record = fitted.record
    rows = Dataset(Table.as_given(X), record.y, record.weights, None, {})
    source = Source(rows, record.task)
    picks_columns = any(isinstance(p, ColumnTransformer) for p in parts_of(other))
    # Boosters also refuse some names of columns.
    if picks_columns or not (source.is_raw() or is_frame(X)):
        return None
    with hold_notices():
        table = fitted.read(X) if fitted.encoding else source.encode("keep", None)
    return fit_scaler(table, np.ones(len(table))).transform(table.matrix)
