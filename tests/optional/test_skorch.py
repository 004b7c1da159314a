import copy

import numpy as np
import pytest
import skorch
import torch
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch.callbacks import (
    Callback,
    Checkpoint,
    EarlyStopping,
    GradientNormClipping,
    InputShapeSetter,
    LoadInitState,
    LRScheduler,
)
from torch import nn

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import BootstrapSearchCV
from skbootstop.inspection import oob_evaluate

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(error was still falling|never out of bag)"
)
SMALL = {"n_estimators": 3, "n_iter_no_change": 4, "max_iter": 60, "random_state": 0}


def linear(kind, n_outputs, **params):
    return kind(
        nn.Linear, module__in_features=4, module__out_features=n_outputs, **params
    )


def test_an_iteration_is_one_epoch_on_all_drawn_rows(regression, check_members):
    base = linear(skorch.NeuralNetRegressor, 1, lr=0.1)
    model = Regressor(base, **SMALL).fit(*regression)
    history = model.estimators_[0].history
    assert len(history) == model.best_iter_ < model.n_iter_
    assert history[-1, "batches", 0, "train_batch_size"] == 60
    assert not base.initialized_
    check_members(model, *regression)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_one_seed_gives_one_result_for_any_n_jobs(regression, backend):
    net = linear(
        skorch.NeuralNetRegressor, 1, batch_size=16, iterator_train__shuffle=True
    )
    model = Regressor(make_pipeline(StandardScaler(), net), **SMALL | {"max_iter": 9})
    curve = model.fit(*regression).gamma_curve_
    with parallel_config(backend):
        assert_array_equal(
            model.set_params(n_jobs=2).fit(*regression).gamma_curve_, curve
        )


def test_a_module_instance_is_not_trained_in_place(regression, check_members):
    module = nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Dropout(0.1), nn.Linear(5, 1))
    before = module[0].weight.clone()
    model = Regressor(skorch.NeuralNetRegressor(module, lr=0.1), **SMALL).fit(
        *regression
    )
    assert torch.equal(module[0].weight, before)
    check_members(model, *regression)


def test_labels(classification, check_missing_classes):
    base = linear(skorch.NeuralNetClassifier, 3, criterion=nn.CrossEntropyLoss, lr=0.5)
    check_missing_classes(base, *classification)


def test_a_binary_net(regression):
    X, y = regression[0], np.where(regression[0][:, 0] > 0, "ill", "well")
    model = Classifier(linear(skorch.NeuralNetBinaryClassifier, 1, lr=1), **SMALL)
    assert model.fit(X, y).score(X, y) > 0.9


def test_refusals(regression):
    stopper = [skorch.callbacks.EarlyStopping()]
    with pytest.raises(ValueError, match="own early stopping"):
        Regressor(linear(skorch.NeuralNetRegressor, 1, callbacks=stopper)).fit(
            *regression
        )
    with pytest.raises(ValueError, match="one output a target"):
        Regressor(linear(skorch.NeuralNetRegressor, 2)).fit(*regression)
    schedule = [skorch.callbacks.LRScheduler()]
    with pytest.raises(ValueError, match="LRScheduler"):
        Regressor(linear(skorch.NeuralNetRegressor, 1, callbacks=schedule)).fit(
            *regression
        )


class Shrink(Callback):
    """Counts epochs from the start of training, and acts on the net at its end."""

    def on_train_begin(self, net, **_):
        self.n_epochs_ = 0

    def on_epoch_end(self, net, **_):
        self.n_epochs_ += 1

    def on_train_end(self, net, **_):
        next(net.module_.parameters()).data *= self.n_epochs_ / (self.n_epochs_ + 1)


class Dropping(nn.Module):
    def __init__(self, input_dim=4):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(input_dim, 6), nn.BatchNorm1d(6), nn.Dropout(0.2), nn.Linear(6, 1)
        )

    def forward(self, X):
        return self.layers(X)


@pytest.fixture
def one_torch_thread():
    # Members train on one thread, and batch normalization rounds differently on two.
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(n_threads)


@pytest.mark.usefixtures("one_torch_thread")
@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": torch.optim.Adam, "iterator_train__shuffle": True},
        {"optimizer__momentum": 0.9, "callbacks": "disable"},
        {"module__input_dim": 9, "callbacks": [InputShapeSetter()]},
        {"callbacks": [Shrink, GradientNormClipping(0.5)]},
        {"callbacks": [skorch.callbacks.Freezer("layers.0.*", at=3)]},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_member_is_one_fit_from_its_seed(regression, settings, monkeypatch):
    X, y = (each.astype(np.float32) for each in regression)
    seeds, seed = [], torch.manual_seed
    monkeypatch.setattr(torch, "manual_seed", lambda n: seeds.append(n) or seed(n))
    net = skorch.NeuralNetRegressor(Dropping, batch_size=20, lr=0.02, **settings)
    model = Regressor(net, **SMALL | {"n_estimators": 1, "max_iter": 8}).fit(X, y)
    assert model.best_iter_ >= 3
    (rows,) = model.estimators_samples_
    net.set_params(max_epochs=model.best_iter_, train_split=None, verbose=0)
    seed(*seeds)
    net.fit(X[rows], y[rows, None])
    assert_array_equal(model.estimators_[0].predict(X), net.predict(X)[:, 0])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"callbacks": [Checkpoint(load_best=True)]}, "load_best"),
        ({"callbacks": [("c", Checkpoint)], "callbacks__c__load_best": 1}, "load_best"),
        ({"callbacks": [Checkpoint(), LoadInitState(Checkpoint())]}, "LoadInitState"),
        ({"callbacks": [Checkpoint()]}, "no validation split"),
        ({"callbacks": [type("Mine", (LRScheduler,), {})()]}, "LRScheduler"),
        ({"callbacks": [type("Mine", (EarlyStopping,), {})]}, "own early stopping"),
    ],
)
def test_callbacks_that_cannot_be_honoured(regression, settings, cause):
    with pytest.raises(ValueError, match=cause):
        Regressor(linear(skorch.NeuralNetRegressor, 1, **settings)).fit(*regression)


def test_a_module_defined_on_the_spot_runs_in_workers(regression):
    class Local(nn.Linear):
        pass

    net = skorch.NeuralNetRegressor(
        Local, module__in_features=4, module__out_features=1
    )
    model = Regressor(net, **SMALL | {"max_iter": 4})
    expected = model.fit(*regression).predict(regression[0])
    search = BootstrapSearchCV(model, {"estimator__lr": [0.01, 1e-9]}, n_jobs=2)
    for each in (clone(model).set_params(n_jobs=2), search):
        assert_array_equal(each.fit(*regression).predict(regression[0]), expected)
    member = model.estimators_[0]
    for twin in (copy.copy(member), copy.deepcopy(member)):
        assert_array_equal(twin.predict(regression[0]), member.predict(regression[0]))


def test_a_threshold_holds_wherever_labels_are_given(regression):
    X, y = regression[0], regression[1] > -0.8
    net = linear(skorch.NeuralNetBinaryClassifier, 1, lr=0.5, threshold=0.2)
    model = Classifier(net, scoring="recall", **SMALL).fit(X, y)
    recalls = [
        member.predict(X[np.setdiff1d(np.flatnonzero(y), drawn)]).mean()
        for member, drawn in zip(
            model.estimators_, model.estimators_samples_, strict=True
        )
    ]
    assert_allclose(model.best_gamma_, -np.mean(recalls))
    assert_array_equal(model.predict(X), model.predict_proba(X)[:, 1] > 0.2)
    is_right = (model.oob_decision_function_[:, 1] > 0.2) == y
    assert_allclose(model.oob_score_, is_right[model.oob_counts_ > 0].mean())
    assert_allclose(oob_evaluate(model, X, y).score, model.oob_score_)
    model.set_params(criterion="ensemble", scoring="accuracy").fit(X, y)
    assert_allclose(model.best_gamma_, -model.oob_score_)
    model.set_params(refit=True).fit(X, y)
    assert_array_equal(model.predict(X), model.estimator_.predict(X))


@pytest.mark.parametrize("criterion", [nn.L1Loss, nn.L1Loss()])
def test_the_warning_names_the_scorer_of_an_absolute_loss(regression, criterion):
    net = linear(skorch.NeuralNetRegressor, 1, criterion=criterion)
    with pytest.warns(UserWarning, match="scoring='neg_mean_absolute_error'"):
        Regressor(net, **SMALL | {"max_iter": 2}).fit(*regression)
