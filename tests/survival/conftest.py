import numpy as np
import pytest
from scipy import stats

from skbootstop import BootstrapBlendSurvival, BootstrapEarlyStoppingSurvival


@pytest.fixture(scope="session")
def outcome():
    def make(event, time):
        y = np.empty(len(time), [("event", bool), ("time", float)])
        y["event"], y["time"] = event, time
        return y

    return make


@pytest.fixture(scope="session")
def study(outcome):
    """Draw rows whose hazard is ``exp(X @ effects)``."""

    def draw(n_rows=120, seed=0, effects=(1.5, -1, 0), tied=False):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, len(effects)))
        event, end = rng.exponential(np.exp(-X @ effects)), rng.exponential(2, n_rows)
        time = np.minimum(event, end)
        return X, outcome(event <= end, np.floor(3 * time) if tied else time)

    return draw


@pytest.fixture(scope="session")
def kaplan_meier():
    def curve(y, times):
        data = stats.CensoredData.right_censored(y["time"], ~y["event"])
        return stats.ecdf(data).sf.evaluate(times)

    return curve


@pytest.fixture(params=[BootstrapEarlyStoppingSurvival, BootstrapBlendSurvival])
def kind(request):
    return request.param
