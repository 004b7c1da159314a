"""The sections on the fit: its stop, its warnings and its methods."""

import platform
from importlib.metadata import version
from numbers import Integral
from typing import Any

import numpy as np

from .. import __version__
from ..bootstrap._ensemble import describe_dependence, describe_training, notices_of
from ..bootstrap.blend._base import BaseBlend
from ..plot import BlendDisplay, GammaCurveDisplay
from ._html import SIZE, Html, beside, bullets, note, picture, tag
from ._study import N_REPEATS, Study


def stopping(study: Study) -> list[Html]:
    """Draw the curves that chose the stop."""
    model = study.fitted.ensemble
    display: Any = BlendDisplay if isinstance(model, BaseBlend) else GammaCurveDisplay
    lines = [*describe_dependence(model), *describe_training(model)]
    image = picture(lambda ax: display.from_estimator(model, ax=ax), "Stopping", SIZE)
    said = tag("p", " ".join(line for line in lines if not line.startswith("- ")))
    paths = bullets(line[2:] for line in lines if line.startswith("- "))
    why = note("Training stops where the members' error on unseen rows is least.")
    return [beside(image, said, paths, why)]


def warnings(study: Study) -> list[Html]:
    """List the warnings of the fit and of the report."""
    parts = [bullets(given)] if (given := study.warnings()) else []
    if notices_of(study.fitted.ensemble) is None:
        parts.append(
            tag("p", "This stored model kept no record of its fit's warnings.")
        )
    return parts or [tag("p", "Neither the fit nor this report gave a warning.")]


def methods(study: Study) -> list[Html]:
    """Write a paragraph for a paper."""
    model: Any = study.fitted.ensemble
    record: Any = study.fitted.record
    kept = record.weights > 0
    n_units = len(np.unique(record.units[kept]))
    units = "rows" if n_units == kept.sum() else f"{n_units:,} groups or blocks of rows"
    plan = f"{len(record.rows)} bootstrap resamples of the {units}"
    if model.resampling is not None:
        plan = f"{len(record.rows)} resamples of the {units}"
        plan += f" ({type(model.resampling).__name__})"
    fit_seed = "no recorded seed"
    if isinstance(model.random_state, Integral):
        fit_seed = f"random_state={model.random_state}"
    libraries = (
        f"{name} {version(name)}" for name in ("scikit-learn", "numpy", "scipy")
    )
    text = (
        f"The model is a {type(model).__name__}. Its members were trained on {plan}, "
        "and stopped where their error on the rows that they had not seen was least "
        "(Hansen, Larsen and Fog, 1997). "
        + "The same rows gave each learner its weight in the blend. "
        * isinstance(model, BaseBlend)
        + "The rows' weights apply to the fit and to every figure on them. "
        * bool(np.ptp(record.weights))
        + "Scores and calibration use these out-of-bag predictions, and their 95% "
        f"intervals come from resampling the {units}. The linear model has a ridge "
        "penalty, which was chosen on the same resamples. Importance is the loss of "
        f"score over {N_REPEATS} shuffles of a column, with a jackknife interval. "
        "Effects are centred partial dependences, with bands from the out-of-bag "
        f"residuals and the members' spread. The fit had {fit_seed}, and this report "
        f"has random_state={study.seed}. The report was made with skbootstop "
        f"{__version__}, {', '.join(libraries)} and Python {platform.python_version()}."
    )
    return [tag("p", text)]
