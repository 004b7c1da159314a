"""The report, and the order of its sections."""

from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from tqdm import tqdm

from .._utils.notices import hold_notices
from .._utils.numbers import SEED_LIMIT, one_blas_thread
from .._utils.typing import Learner, Seed, TableLike, borrows_docs
from ..inspection import oob_evaluate
from ..inspection._fitted import as_columns, find_columns, pair_with_data
from ..inspection._stability import PATIENCE
from ..plot._display import require_matplotlib
from . import _decisions, _sections
from ._html import Html, document, fragment, note, tag
from ._sections import Study

_TITLE = "Model report"
_SECTIONS = {
    "Scores": _sections.scores,
    "Calibration": _sections.out_of_bag_calibration,
    "Test cohort": _sections.cohort,
    "Decision curve": _decisions.decisions,
    "Subgroups": _decisions.subgroups,
    "Stability": _decisions.stable,
    "Importance": _sections.importance,
    "Main effects": _sections.effects,
    "Data": _sections.columns,
    "Stopping": _sections.stopping,
    "Warnings": _sections.warnings,
    "Methods": _sections.methods,
}


class Report:
    """A page that :func:`make_report` has written. A notebook shows it as it is.

    Parameters
    ----------
    body : str
        The page's content, as HTML.
    """

    def __init__(self, body: str) -> None:
        self._body = body

    def to_html(self) -> str:
        """Return the whole page.

        Returns
        -------
        str
            An HTML document with its styles and plots inside, and no script.
        """
        return document(_TITLE, self._body)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page to a file.

        Parameters
        ----------
        path : str or path
            The file, such as "report.html". One that exists is replaced.
        """
        Path(path).write_text(self.to_html(), "utf-8", "xmlcharrefreplace")

    def _repr_html_(self) -> str:
        return self._body

    def __repr__(self) -> str:
        return "<Report: write it with .save('report.html'), and open it in a browser>"


@borrows_docs(oob_evaluate)
def make_report(
    model: Learner,
    X: TableLike,
    y: ArrayLike,
    *,
    X_test: TableLike | None = None,
    y_test: ArrayLike | None = None,
    groups_test: ArrayLike | None = None,
    sample_weight_test: ArrayLike | None = None,
    subgroups: Any = None,
    pos_label: Any = None,
    random_state: Seed = None,
) -> Report:
    """Write one self-contained page on a fitted model, for a reader or a reviewer.

    It leads with the score, its interval, and whether the model beats a constant and a
    penalized linear model. Then come calibration, the decision curve, subgroups and
    stability; importance and effects; and last the data, the stopping and the methods.
    All follow the fit's groups, blocks and weights. It needs the ``plot`` extra. See
    :ref:`report`.

    Parameters
    ----------
    %(model X y)s
    X_test, y_test : array-like, default=None
        A cohort that the model has never seen.
    groups_test, sample_weight_test : array-like, default=None
        Each of its rows' subject and weight. None is independent rows of equal weight.
    subgroups : list of str or int, default=None
        Columns of X, whose levels each get a score and a calibration. A number is cut
        into thirds.
    %(pos_label)s
    random_state : int, RandomState instance or None, default=None
        Seeds the shuffles and the intervals. None is a fixed seed.

    Returns
    -------
    Report
        It has ``to_html()`` and ``save(path)``, and shows itself in a notebook.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbootstop import BootstrapBlendRegressor
    >>> from skbootstop.report import make_report
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = BootstrapBlendRegressor(random_state=0).fit(X, y)
    >>> "It beats a constant" in make_report(model, X, y).to_html()
    True
    """
    require_matplotlib("A report needs")
    if (X_test is None) != (y_test is None):
        raise ValueError("X_test and y_test must be given together.")
    if X_test is None and not (groups_test is None and sample_weight_test is None):
        raise ValueError("groups_test and sample_weight_test need X_test and y_test.")
    named = [] if subgroups is None else find_columns(as_columns(X), subgroups)
    seed = 0 if random_state is None else random_state
    if not isinstance(seed, Integral | int):
        seed = check_random_state(seed).randint(SEED_LIMIT)
    with hold_notices() as notices, one_blas_thread():
        fitted = pair_with_data(model, X, y).focused(pos_label)
        options = {"groups": groups_test, "sample_weight": sample_weight_test}
        test = X_test, y_test, options
        study = Study(model, fitted, X, y, *test, named, pos_label, int(seed), notices)
        study.test_scores  # noqa: B018 (a flawed cohort is an error, and comes at once)
        bar = tqdm(_SECTIONS, "Report", delay=PATIENCE, leave=False)
        parts = [_section(title, study) for title in bar]
        lead = _sections.verdict(study)
    ensemble = fitted.ensemble
    n_columns = getattr(ensemble, "n_features_in_", None)
    rows = replace(fitted.fit, record=fitted.record).describe_rows(n_columns)
    subject = note(f"{type(ensemble).__name__}, fitted on {rows}.")
    return Report(fragment(tag("h1", _TITLE), subject, lead, *parts))


def _section(title: str, study: Study) -> Html:
    """Say so if a model or a plan cannot serve a section, and keep the others."""
    try:
        parts = _SECTIONS[title](study)
    except ValueError as error:
        parts = [tag("p", f"This could not be measured. {error}")]
    return tag("section", tag("h2", title), *parts) if parts else Html()
