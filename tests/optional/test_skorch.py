import numpy as np
import pytest
import skorch
import torch
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from skbootstop import BootstrapEarlyStoppingClassifier as Classifier
from skbootstop import BootstrapEarlyStoppingRegressor as Regressor

pytestmark = pytest.mark.filterwarnings("ignore:The estimated error was still")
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
