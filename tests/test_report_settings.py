"""A report neither reads nor changes matplotlib's settings."""

from concurrent.futures import ThreadPoolExecutor, wait

import matplotlib as mpl
import matplotlib.style
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes

from skbootstop import BootstrapEarlyStoppingRegressor, LinearPathRegressor
from skbootstop.report import make_report

ODD = {
    "text.usetex": True,
    "font.family": "serif",
    "font.size": 31,
    "savefig.bbox": "tight",
    "svg.fonttype": "path",
    "figure.autolayout": True,
    "axes.formatter.use_mathtext": True,
}


@pytest.fixture(scope="module")
def write():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    X, y = X[["bmi", "s5"]][:80].rename(columns={"s5": "血清 ≤ µ"}), y[:80]
    model = BootstrapEarlyStoppingRegressor(LinearPathRegressor(), random_state=0)
    model.fit(X, y)
    return lambda: make_report(model, X, y).to_html()


def test_the_page_is_the_same_under_any_style(write):
    with mpl.style.context(["ggplot", "dark_background", ODD]):
        before, styled = mpl.rcParams.copy(), write()
        assert dict.__eq__(mpl.rcParams, before)
    assert styled == write()


def test_other_threads_keep_their_settings_meanwhile(write):
    page, size = write(), 20
    with mpl.rc_context(), ThreadPoolExecutor(2) as pool:
        mpl.rcParams["font.size"] = size
        jobs = [pool.submit(write) for _ in range(2)]
        while not all(job.done() for job in jobs):
            assert Figure().text(0, 0, "mine").get_fontsize() == size
            mpl.rcParams["font.size"] = size = 41 - size
            wait(jobs, timeout=0.01)
        assert [job.result() for job in jobs] == [page, page]
        assert mpl.rcParams["font.size"] == size and type(mpl.rcParams) is mpl.RcParams
