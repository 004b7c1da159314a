"""What workers may say to the caller, and what they must not leave behind."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from joblib import parallel_config
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import KFold

from skbootstop import BootstrapEarlyStoppingRegressor as Regressor
from skbootstop import BootstrapSearchCV
from skbootstop._utils.notices import silenced, warn

BRIEF = {"resampling": KFold(4), "max_iter": 30, "n_iter_no_change": None, "tol": 0.5}


@pytest.fixture
def talker():
    class Talker(SGDRegressor):
        def partial_fit(self, X, y):
            warn(f"The rate is {self.eta0}.")
            if getattr(self, "t_", 0) > 25 * len(y):
                warn("This is late.")
            return super().partial_fit(X, y)

    return Talker(eta0=0.1)


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky"])
def test_a_workers_notices_reach_the_caller_once_each(regression, talker, backend):
    model = Regressor(talker, n_jobs=2, random_state=0, **BRIEF)
    with parallel_config(backend), pytest.warns(UserWarning) as shown:
        model.fit(*regression)
    assert [str(each.message) for each in shown] == [
        "The rate is 0.1.",
        "This is late.",
    ]


def test_a_search_shows_only_its_winners_notices(regression, talker):
    model = Regressor(talker, n_jobs=2, random_state=0, **BRIEF)
    search = BootstrapSearchCV(model, {"estimator__eta0": [1e-9, 0.1]})
    with parallel_config("threading"), pytest.warns(UserWarning) as shown:
        search.fit(*regression)
    assert [str(each.message) for each in shown] == [
        "The rate is 0.1.",
        "This is late.",
    ]


@pytest.fixture
def crossing(descent):
    """Give a learner whose first two threads leave `catch_warnings` out of order."""
    first_in, second_in, first_out = (threading.Event() for _ in range(3))
    turns = iter(["first", "second"])

    class Crossing(descent):
        def partial_fit(self, X, y):
            turn = next(turns, None)
            if turn == "first":
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    first_in.set()
                    assert second_in.wait(30)
                first_out.set()
            elif turn == "second":
                assert first_in.wait(30)
                with warnings.catch_warnings():
                    second_in.set()
                    assert first_out.wait(30)
            return super().partial_fit(X, y)

    return Crossing()


@pytest.mark.parametrize("scoring", ["loss", "r2"])
def test_members_in_threads_leave_no_filter(regression, crossing, scoring):
    before = list(warnings.filters)
    with parallel_config("threading"):
        Regressor(crossing, n_jobs=2, scoring=scoring, **BRIEF).fit(*regression)
    assert warnings.filters == before


def test_fits_in_the_users_own_threads_leave_no_filter(regression, crossing):
    before = list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        models = [Regressor(crossing, scoring="r2", **BRIEF) for _ in range(2)]
        list(pool.map(lambda model: model.fit(*regression), models))
    assert warnings.filters == before


def test_a_silenced_thread_does_not_silence_another():
    other = threading.Thread(target=warnings.warn, args=("heard",))
    with pytest.warns(UserWarning) as shown, silenced():
        warnings.warn("unheard", stacklevel=1)
        other.start()
        other.join()
    assert [str(each.message) for each in shown] == ["heard"]
