"""What a report is about, its verdict and its sections."""

import platform
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.metadata import version
from numbers import Integral
from typing import Any

import numpy as np

from .._oob._evaluation import Scored, evaluate_record, evaluate_usual, score_constant
from .._oob._record import OutOfBag
from .._tables import listing
from .._tasks._scores import Score
from .._utils import __version__
from .._utils.notices import hold_notices
from .._utils.typing import Learner
from ..bootstrap._blend import BaseBlend
from ..inspection import (
    Calibration,
    Evaluation,
    calibration,
    check_rows,
    evaluate,
    oob_calibration,
    oob_compare,
    oob_permutation_importance,
)
from ..inspection._effects import measure_effect
from ..inspection._fitted import Fitted, as_columns, names_in
from ..plot import (
    BlendDisplay,
    CalibrationCurveDisplay,
    EffectDisplay,
    GammaCurveDisplay,
    ImportanceDisplay,
)
from ..plot._columns import describe_fall, rank_sets
from ._html import SIZE, Html, beside, bullets, figures, note, picture, table, tag

N_REPEATS = 2  # the sample moves an importance far more than further shuffles do
N_REFITS = 10
_RARE = 0.2  # below this share of a class, always predicting the other looks accurate


@dataclass(frozen=True, eq=False)
class Study:
    """A model with its data. `notices` fills as the sections are written."""

    model: Learner
    fitted: Fitted
    X: Any
    y: Any
    X_test: Any
    y_test: Any
    test_options: dict[str, Any]  # the cohort's groups and sample_weight
    subgroups: list[int]
    pos_label: Any
    seed: int
    notices: list[Warning]

    @property
    def record(self) -> OutOfBag:
        """Return the model's out-of-bag record."""
        return self.fitted.record

    @cached_property
    def usual(self) -> dict[Score, Evaluation]:
        """Return the task's usual scores that these rows define."""
        stopped_by = getattr(self.fitted.ensemble, "scoring", "loss")
        record = self.record
        found, labels = evaluate_usual(record, stopped_by), record.task.labels()
        if labels is None or len(labels) > 2:
            return found
        with suppress(ValueError):
            brier = Scored(record, "neg_brier_score").score
            if brier.scoring != stopped_by:
                found[brier] = evaluate_record(record, brier)
        if record.task.scarce_rows(record.y[record.weights > 0]).mean() < _RARE:
            return {k: v for k, v in found.items() if k.scoring != "accuracy"}
        return found

    @cached_property
    def lead(self) -> Score | None:
        """Return the score to judge by. Accuracy says little if a class is rare."""
        by_scoring = {each.scoring: each for each in self.usual}
        usual = self.record.task.default_scoring
        wanted = "roc_auc", "roc_auc_ovr", usual, *by_scoring
        return next((by_scoring[key] for key in wanted if key in by_scoring), None)

    @cached_property
    def against_linear(self) -> Any:
        """Compare each score with a ridge path's, unless that cannot take the data."""
        family = self.fitted.ensemble._family()
        rival = family.wrapper(family.linear(), refit=True, random_state=self.seed)
        with hold_notices(), suppress(TypeError, ValueError):  # not the model's own
            return self.out_of_bag(oob_compare, other=rival, scoring=self._scorings)
        return {}

    @cached_property
    def test_scores(self) -> Any:
        """Return the scores on the test cohort, if there is one."""
        if self.X_test is None:
            return {}
        return self.on_cohort(evaluate, scoring=self._scorings)

    @cached_property
    def importance(self) -> Any:
        """Return each column's importance for the default score."""
        return self.out_of_bag(oob_permutation_importance, n_repeats=N_REPEATS)

    @property
    def _scorings(self) -> dict[str, Any]:
        return {each.name: each.scoring for each in self.usual}

    def warnings(self) -> list[str]:
        """Return the fit's warnings and those of the report so far, each once."""
        given = self.fitted.fit.notices
        return list(dict.fromkeys([*given, *map(str, self.notices)]))

    def out_of_bag(self, measure: Callable[..., Any], **options: Any) -> Any:
        """Call a function of ``inspection`` on the training rows."""
        options |= {"pos_label": self.pos_label, "random_state": self.seed}
        return measure(self.model, **{"X": self.X, "y": self.y} | options)

    def on_cohort(self, measure: Callable[..., Any], **options: Any) -> Any:
        """Call one on the test cohort."""
        options |= self.test_options
        return self.out_of_bag(measure, X=self.X_test, y=self.y_test, **options)


# With fewer events, or rows of the rarer class, a fault of calibration hardly shows.
_FEW_EVENTS = 25
_WIDE_SLOPE = 1.5  # an interval so wide rules out neither a half nor a double


def verdict(study: Study) -> Html:
    """Give the score, and say whether the model beats the two plain ones."""
    if (lead := study.lead) is None:
        said = "The rows are too few or too alike for a score."
        return tag("p", said, kind="verdict")
    found, shown = study.usual[lead], score_constant(study.record, lead)
    constant = -shown if lead.is_error else shown
    lines = [
        f"{_beats(found.low - constant, found.high - constant)} a constant model, "
        f"which has {figures(shown)[0]}."
    ]
    if (linear := study.against_linear.get(lead.name)) is None:
        lines.append("A penalized linear model could not be fitted to these inputs.")
    else:
        beats, gain = _beats(linear.low, linear.high), write_gain(linear)
        lines.append(f"{beats} a penalized linear model: the gain is {gain}.")
    if few := _few_events(study.record):
        lines.append(f"This rests on only {few}, which is too few to be sure of.")
    if study.test_scores:
        score, low, high = figures(*lead.show(study.test_scores[lead.name]))
        lines.append(f"On the test cohort it has {score} {_bounds(low, high)}.")
    if n := len(study.warnings()):
        counted = f"{n} warnings" if n > 1 else "warning"
        lines.append(f"Read the {counted} below.")
    score, low, high = figures(*lead.show(found))
    interval = tag("span", _bounds(low, high, "95% interval "), kind="note")
    headline = tag("p", tag("strong", f"{lead.name}: {score}"), " ", interval)
    parts = (tag("p", line) for line in lines)
    subject = note(study.record.task.describe_subject())
    return tag("div", headline, subject, *parts, kind="verdict")


def scores(study: Study) -> list[Html]:
    """Set each usual score beside those of the plain models."""
    rows = []
    for each in study.usual:
        linear = study.against_linear.get(each.name)
        own = cell(each, study.usual[each]), cell(each, linear and linear.other)
        rows.append([each.name, *own, *figures(score_constant(study.record, each))])
    n_rows = np.count_nonzero(study.record.counts())
    return [
        table(["Score", "This model", "Linear", "Constant"], rows),
        note(
            f"The scores are out of bag: each of {n_rows:,} rows is predicted only by "
            "members that never saw it. Brackets hold 95% intervals. The verdict "
            "compares the models row by row, which is sharper than comparing these."
        ),
    ]


def out_of_bag_calibration(study: Study) -> list[Html]:
    """Draw outcomes against the out-of-bag predictions."""
    found, record = study.out_of_bag(oob_calibration), study.record
    said = _judge(found, record) + " Out of bag the slope tends to read a little high."
    if record.task.sets_own_calibration:
        said = (
            "Here only the curve's shape is evidence. The fit set the slope and the "
            "intercept on these same rows, so it takes a test cohort to check them."
        )
    return [_draw(found, "Calibration out of bag", said)]


def cohort(study: Study) -> list[Html]:
    """Score the test cohort, and point out its unfamiliar rows."""
    if study.X_test is None:
        return []
    rows = [
        [each.name, cell(each, study.test_scores[each.name]), cell(each, own)]
        for each, own in study.usual.items()
    ]
    found, record = study.on_cohort(calibration), study.record
    y = record.task.read_more_targets(study.y_test)
    said = _judge(found, replace(record, y=y, weights=np.ones(len(y))))
    return [
        tag("p", f"The cohort has {found.slope.n_rows:,} rows. ", _unfamiliar(study)),
        table(["Score", "Test cohort", "Out of bag"], rows),
        _draw(found, "Calibration on the test cohort", said),
    ]


def _draw(found: Calibration, title: str, said: str) -> Html:
    image = picture(CalibrationCurveDisplay(found).plot, title, SIZE)
    how = "A calibrated model follows the diagonal, with slope 1 and intercept 0."
    return beside(image, tag("p", said), note(how))


def _few_events(record: OutOfBag) -> str:
    """Count the events in words, if a verdict cannot rest on them."""
    y = record.y[record.weights > 0]
    n_events = int(record.task.scarce_rows(y).sum())
    return (n_events < _FEW_EVENTS) * f"{n_events} {record.task.name_scarce_rows(y)}"


def _judge(found: Calibration, record: OutOfBag) -> str:
    faults = [
        (found.slope.high < 1, "too extreme"),
        (found.slope.low > 1, "too timid"),
        (found.intercept.low > 0, "too low on average"),
        (found.intercept.high < 0, "too high on average"),
    ]
    if clear := [fault for is_clear, fault in faults if is_clear]:
        return f"The predictions are {' and '.join(clear)}."
    if few := _few_events(record):
        return f"There are only {few}, which is too few to judge the calibration."
    if not found.slope.high - found.slope.low < _WIDE_SLOPE:
        return "These rows cannot measure the calibration slope."
    return "The calibration slope and intercept show no clear fault."


def _unfamiliar(study: Study) -> str:
    try:
        found = check_rows(study.model, study.X_test)
    except ValueError as error:
        return f"They could not be compared with the training rows. {error}"
    text = "None of them is unfamiliar."
    if rows := np.flatnonzero(found.unfamiliar).tolist():
        blamed = Counter(found.column[rows]).most_common()
        columns = listing("column", [f"{name} ({n:,})" for name, n in blamed])
        text = (
            f"{len(rows):,} of them {'are' if rows[1:] else 'is'} unfamiliar, so the "
            f"model's intervals may not hold there: {listing('row', rows)}, counting "
            f"from 0. Most to blame: {columns}."
        )
    if n := int(np.count_nonzero(found.n_unknown)):
        text += f" Unknown cells had to be filled in {n:,} row{'s' * (n > 1)}."
    return text


def _beats(low: float, high: float) -> str:
    """Start a sentence on a gain with these bounds."""
    if np.isnan(low):
        return "The rows are too few to compare it with"
    if low > 0 or high < 0:
        return "It beats" if low > 0 else "It is worse than"
    return "It is not clearly better than"


def cell(kind: Score | None, found: Evaluation | None) -> Html:
    """Write a score with its interval, and an error without its sign."""
    if found is None:
        return Html("-")
    values = kind.show(found) if kind else (found.score, found.low, found.high)
    score, low, high = figures(*values)
    return tag("span", score, " ", tag("span", _bounds(low, high), kind="note"))


def write_gain(found: Any) -> str:
    """Write a difference of scores with its sign and its interval."""
    gain, low, high = figures(found.score, found.low, found.high, form="+")
    return f"{gain} {_bounds(low, high)}"


def _bounds(low: str, high: str, name: str = "") -> str:
    return "(no interval)" if low == "-" else f"({name}{low} to {high})"


_MOST_NAMES, _MOST_BARS, _MOST_EFFECTS, _MOST_IN_SET = 20, 12, 6, 8
_EFFECT_ROWS = 100  # to average over


def columns(study: Study) -> list[Html]:
    """Say how the columns were read, with those that were read alike together."""
    fitted = study.fitted
    is_kept = fitted.record.weights > 0
    parts = [tag("p", fitted.record.task.describe_targets(fitted.record.y[is_kept]))]
    try:
        names = names_in(as_columns(study.X))
    except ValueError:  # such as documents
        return parts
    if (encoding := fitted.encoding) is None:
        text = "These columns go as they are to your own Pipeline or learner: "
        return [*parts, tag("p", text, _join(names), ".")]
    rows, positions, _ = fitted.read(study.X).doubts
    n_doubts = np.bincount(positions, is_kept[rows], len(names))
    alike = defaultdict(list)
    for name, n, kind, reading in zip(
        names, n_doubts, encoding.kinds(), encoding.readings(), strict=True
    ):
        named = f"{name} ({n:,.0f} missing)" if n else name
        told = reading if kind in reading.lower() else f"{kind.capitalize()}. {reading}"
        alike[told].append(named)
    lines = [(_join(own), reading) for reading, own in alike.items()]
    parts.append(table(["Columns", "How each is read"], lines))
    if n_doubts.any():
        parts.append(note("Wild values and unreadable text count as missing."))
    return parts


def importance(study: Study) -> list[Html]:
    """Draw the most important columns."""
    found = study.importance
    ranking = rank_sets(found.importances, found.sets)
    display = ImportanceDisplay(
        importances=found.importances,
        feature_names=found.names,
        label=describe_fall(study.fitted, None),
        interval=(found.low, found.high),
        sets=found.sets,
    )
    size = SIZE[0], 1.35 + 0.22 * min(len(ranking), _MOST_BARS)
    draw = partial(display.plot, max_features=_MOST_BARS)
    clear = [_name(study, own) for own in ranking if found.low[own[0]] > 0]
    said = "No column's interval lies wholly above zero."
    if clear:
        said = f"The interval lies above zero for {_join(clear, _MOST_BARS)}."
    how = note(
        "Each column is shuffled among the rows that a member has not seen, and the "
        "bar is what the score loses. Lines are 95% intervals. Columns that nearly "
        "determine each other are shuffled together, and have one bar."
    )
    return [beside(picture(draw, "Importance", size), tag("p", said), how)]


def effects(study: Study) -> list[Html]:
    """Draw the effects of the most important columns."""
    X, pictures, falls = as_columns(study.X), [], study.importance.importances
    used = [own for own in rank_sets(falls, study.importance.sets) if falls[own].any()]
    alone, parts = [int(own[0]) for own in used if len(own) == 1], []
    if sets := [_name(study, own) for own in used if len(own) > 1]:
        why = "Columns that nearly determine each other cannot move alone, so no effect"
        parts.append(tag("p", f"{why} is drawn for {_join(sets, _MOST_BARS)}."))
    n_clear = np.count_nonzero(study.importance.low[alone] > 0)
    for j in alone[: np.clip(n_clear, _MOST_EFFECTS // 2, _MOST_EFFECTS)]:
        found = measure_effect(study.fitted, X, j, 0.95, study.seed, True, _EFFECT_ROWS)
        title = f"The effect of {found.column}"
        size = (4.5, 3.6) if found.effect.ndim > 1 else (3.05, 2.6)
        pictures.append(picture(EffectDisplay(found).plot, title, size))
    if not pictures:
        return parts or [tag("p", "No column changes the score.")]
    return [
        tag(
            "p",
            "Each plot sets one of the most important columns to a value in every row, "
            "and shows how far the mean prediction moves. That describes the model, "
            "and is no proof of a cause.",
        ),
        tag("div", *pictures, kind="plots"),
        *parts,
        note(
            "Bands hold the true effect at any one value about 95 times in 100. Where "
            "a band lies to one side of its curve, the model has smoothed over what "
            "the rows show. Marks along the bottom show where the rows lie. Each plot "
            "has its own scale."
        ),
    ]


def _name(study: Study, columns: np.ndarray) -> str:
    names = _join([study.importance.names[j] for j in columns], _MOST_IN_SET)
    return f"the set ({names})" if len(columns) > 1 else names


def _join(names: list[str], most: int = _MOST_NAMES) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + f" and {rest:,} more" * (rest > 0)


def stopping(study: Study) -> list[Html]:
    """Draw the curves that chose the stop."""
    model = study.fitted.ensemble
    display: Any = BlendDisplay if isinstance(model, BaseBlend) else GammaCurveDisplay
    lines = [*study.fitted.fit.describe_dependence(), *model._describe()]
    image = picture(lambda ax: display.from_estimator(model, ax=ax), "Stopping", SIZE)
    said = tag("p", " ".join(line for line in lines if not line.startswith("- ")))
    paths = bullets(line[2:] for line in lines if line.startswith("- "))
    why = note("Training stops where the members' error on unseen rows is least.")
    return [beside(image, said, paths, why)]


def warnings(study: Study) -> list[Html]:
    """List the warnings of the fit and of the report."""
    if given := study.warnings():
        return [bullets(given)]
    return [tag("p", "Neither the fit nor this report gave a warning.")]


_GAPS = (
    "No row was dropped for a missing cell: such cells were filled from the other "
    "columns of the training rows, and common gaps were also marked as inputs. "
)


def _name_learners(model: Any) -> str:
    """List each learner by its class, with a blend's names for them."""
    if not isinstance(model, BaseBlend):
        return type(model._base()).__name__
    wrappers = model._wrappers.items()
    return ", ".join(f"{type(w._base()).__name__} ({name})" for name, w in wrappers)


def methods(study: Study) -> list[Html]:
    """Write a paragraph for a paper."""
    model: Any = study.fitted.ensemble
    record, kept = study.record, study.record.weights > 0
    n_units = len(np.unique(record.units[kept]))
    units = "rows" if n_units == kept.sum() else f"{n_units:,} groups or blocks of rows"
    plan = f"{len(record.rows)} bootstrap resamples of the {units}"
    if model.resampling is not None:
        plan = f"{len(record.rows)} resamples of the {units}"
        plan += f" ({type(model.resampling).__name__})"
    fit_seed = "no recorded seed"
    if isinstance(model.random_state, Integral):
        fit_seed = f"random_state={model.random_state}"
    libraries = (f"{n} {version(n)}" for n in ("scikit-learn", "numpy", "scipy"))
    is_encoded = study.fitted.fit.reader.encoding is not None
    text = (
        f"The model is a {type(model).__name__} of {_name_learners(model)}. "
        f"Its members were trained on {plan}, "
        "and stopped where their error on the rows that they had not seen was least "
        "(Hansen, Larsen and Fog, 1997). "
        + record.task.describe_method()
        + _GAPS * bool(is_encoded and len(study.fitted.read(study.X).doubts[0]))
        + "The same rows gave each learner its weight in the blend. "
        * isinstance(model, BaseBlend)
        + "The rows' weights apply to the fit and to every figure on them. "
        * bool(np.ptp(record.weights))
        + "Scores and calibration use these out-of-bag predictions, and their 95% "
        f"intervals come from resampling the {units}. The linear model has a ridge "
        "penalty, which was chosen on the same resamples. Importance is the loss of "
        f"score over {N_REPEATS} shuffles of a column, with a jackknife interval. "
        f"Stability comes from refits on {N_REFITS} complementary halves of the "
        f"{units}. Effects are centred partial dependences. Their bands come from a "
        "line and a Gaussian process along the column, fitted to the out-of-bag "
        f"residuals. The fit had {fit_seed}, and this report has "
        f"random_state={study.seed}. The report was made with skbootstop "
        f"{__version__}, {', '.join(libraries)} and Python {platform.python_version()}."
    )
    return [tag("p", text)]
