"""Format 3 spread a fit over an estimator's attributes, and had fewer parameters."""

from dataclasses import replace
from inspect import signature

import numpy as np
from sklearn.base import BaseEstimator

from .._engine._path import Curves, Path
from .._tables import Reader
from .._tables._imputation import TrainingDistribution
from .._tasks import Survival
from .._tasks._curves import Hazards
from .._utils.typing import Params
from ..bootstrap import BootstrapSearchCV
from ..bootstrap._fit import Fit
from ..linear import LinearEarlyStopAnalyzer
from ..linear._fractions import SplitSimulation
from ..linear._truth import RidgePosterior
from ._format1 import FitWithoutTargets
from ._format2 import become

_NO_INPUTS = (
    "This model was stored by a release that kept nothing of its training inputs. Fit "
    "it again."
)
_NO_NOTICES = ("This stored model kept no record of its warnings.",)


class StoredMemory:
    """Becomes a `TrainingDistribution` as it is loaded."""

    def __setstate__(self, state: Params) -> None:
        state["gaussian"] = state.pop("cloud")
        become(self, TrainingDistribution, state)


class RoughSplits(SplitSimulation):
    """Release 0.2 did not smooth an analyzer's curve."""

    def _smooth(self, sizes: list[int], costs: np.ndarray) -> np.ndarray:
        return costs


def upgrade(estimator: BaseEstimator, state: Params) -> None:
    """Turn a state of format 3 into one of format 4."""
    # The parameters that the package's class has gained since.
    own = next(k for k in type(estimator).__mro__ if k.__module__.startswith("skboot"))
    for name, parameter in signature(own).parameters.items():
        state.setdefault(name, parameter.default)
    if isinstance(estimator, BootstrapSearchCV) and "best_estimator_" in state:
        state.setdefault("_notices", ())
        if "unique_times_" in state:
            state["events_"] = state["best_estimator_"].events_
    if isinstance(estimator, LinearEarlyStopAnalyzer) and "_model" in state:
        _upgrade_analyzer(state)
    if "oob_counts_" in state:
        state["_fit"] = _gather_fit(state)


def _upgrade_analyzer(state: Params) -> None:
    """Fill the gaps of any release, since each stored an older analyzer as it was."""
    model, facts = state["_model"], state["_facts"]
    for name in ("contradiction", "copies", "left_out"):
        facts.__dict__.setdefault(name, None)
    prior = vars(model.weights)
    if isinstance(model.weights, RidgePosterior) and "tilts" not in prior:
        tilts = np.zeros_like(prior["ratios"])  # plain ridge
        prior.update(tilts=tilts, input_variances=1.0, unseen_input_variance=1.0)
    if "_splits" not in state:  # release 0.1 kept only the training rows' truth
        state["_splits"] = SplitSimulation(
            model.weights,
            model.covariance,
            model.flow.start,
            model.flow.alpha,
            bool(state["fit_intercept"]),
            facts.n_train + state["stopping_law_"].n_validation,
            model.n_draws,
            model.seed,
        )
    elif not state["_splits"].__dict__.pop("smooth", False):
        object.__setattr__(state["_splits"], "__class__", RoughSplits)


def _gather_fit(state: Params) -> Fit:
    record, notices = state.pop("_out_of_bag"), state.pop("_notices", None)
    if isinstance(task := record.task, Survival):
        # One cause and one period, with Breslow's baseline.
        state["events_"], steps = np.ones(1, int), np.diff([task.baseline.y], prepend=0)
        cuts, columns = np.empty(0), np.zeros((1, 1), int)
        hazards = Hazards(task.baseline.x, steps, cuts, columns, state["events_"], 0)
        has_durations = state.pop("_has_durations", False)
        task = replace(task, hazards=hazards, has_durations=has_durations)
        loss = replace(record.loss, curves=hazards)
        record = replace(record, task=task, loss=loss)
    parts = [state.pop(key, None) for key in ("_encoding", "_scaler", "_array_checks")]
    reader = replace(Reader(*parts), training=state.pop("_memory", _NO_INPUTS))
    if has_no_targets := record.y is None:
        predicted = record.task.predict(np.nan_to_num(record.mean_response()))
        record = replace(record, y=predicted, units=np.arange(len(predicted)))
    if "weights_" in state:
        state["_wrappers"] = wrappers = dict(state["named_estimators_"])
        fitted = {n: w._fit.paths[0] for n, w in wrappers.items() if hasattr(w, "_fit")}
        used = {name: weight for name, weight in state["weights_"].items() if weight}
        paths, weights = [fitted[name] for name in used], list(used.values())
        state["_paths"] = fitted
    else:
        curves = Curves._make(state.get(f"{name}_") for name in Curves._fields)
        members = state["estimators_"], state["estimators_samples_"]
        paths = [Path(reader, *members, state.get("estimator_"), curves, record)]
        weights = [1.0]
    rest = [state.pop(key, None) for key in ("_leash", "_n_for_spread", "_adaptive")]
    fit = Fit(reader, paths, weights, record, *rest)
    fit = replace(fit, notices=_NO_NOTICES if notices is None else notices)
    residuals = state.pop("_jackknife", None)
    if not has_no_targets:
        return fit
    kept = {"oob_score": state["oob_score_"], "resampling": state["resampling"]}
    return FitWithoutTargets(**vars(fit), **kept, residuals=residuals)
