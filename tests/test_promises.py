"""Programs and pickles from earlier releases keep working."""

import importlib
import inspect
import pickle
from pathlib import Path

import pytest
import sklearn
from numpy.testing import assert_allclose

import skbootstop

STORED = Path(__file__).parent / "stored"
MODULES = ("", ".datasets", ".linear", ".plot", ".resampling", ".training")


def describe(name, function):
    signature = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return f"{name}{inspect.Signature(parameters)}"


def public_interface():
    for suffix in MODULES:
        module = importlib.import_module(f"skbootstop{suffix}")
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield describe(path, value)
            for method, function in inspect.getmembers(value, inspect.isroutine):
                is_ours = getattr(function, "__module__", "") or ""
                if is_ours.startswith("skbootstop") and not method.startswith("_"):
                    yield describe(f"{path}.{method}", function)


def test_public_names_and_signatures():
    pinned = (STORED / "interface.txt").read_text().splitlines()
    assert list(public_interface()) == pinned


@pytest.mark.parametrize("name", skbootstop.__all__)
def test_stored_estimators_answer_as_they_did(name):
    paths = sorted(STORED.glob(f"*/sklearn-{sklearn.__version__}/{name}.pickle"))
    if not list(STORED.glob(f"*/sklearn-{sklearn.__version__}")):
        pytest.skip("No pickles were written under this scikit-learn version.")
    assert paths
    for path in paths:
        estimator, attributes, calls = pickle.loads(path.read_bytes())
        assert type(estimator) is getattr(skbootstop, name)
        assert [each for each in attributes if not hasattr(estimator, each)] == []
        for method, arguments, expected in calls:
            assert_allclose(getattr(estimator, method)(*arguments), expected, atol=1e-9)
