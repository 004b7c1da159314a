"""Stopping by the bootstrap: the paper's figures, the criteria and the search."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from common import (
    DECAYS,
    OUTPUT,
    PAPER_NETWORK,
    Case,
    Command,
    default_model,
    format_table,
    geometric_mean,
    integer,
    measure,
    mse,
    option,
    report,
)
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from tables import ARRAYS_FOLDER, TASKS, load_arrays, split_arrays
from tqdm import tqdm

from skbootstop import (
    BootstrapEarlyStoppingRegressor,
    BootstrapSearchCV,
    FeedForwardRegressor,
)
from skbootstop.datasets import load_fmri, load_sunspots
from skbootstop.plot import GammaCurveDisplay

command = Command(__doc__)


# The figures of Hansen, Larsen & Fog --------------------------------------------------

N_SEEDS = 5
# Name, loader, weight decay, and the stop that the paper reports.
FIGURES = (
    ("Sunspots", load_sunspots, 0.001, 12),
    ("Sunspots", load_sunspots, 2.0, 15),
    ("fMRI", load_fmri, 0.001, 12),
    ("fMRI", load_fmri, 2.0, 15),
)
NETWORKS: dict[str, dict[str, Any]] = {
    "Gauss-Newton": PAPER_NETWORK,
    "pseudo-Newton": PAPER_NETWORK | {"solver": "pseudo-newton", "n_warmup": 5},
    "default": {"n_hidden": 8},
}


def fit_series(
    data: Any, network: FeedForwardRegressor, seed: int
) -> tuple[Any, list[float]]:
    """Fit 45 iterations; return the model and its figures, in normalized error."""
    y, y_test = (part / np.sqrt(data.variance) for part in (data.y_train, data.y_test))
    model = BootstrapEarlyStoppingRegressor(
        network, max_iter=45, n_iter_no_change=None, random_state=seed
    ).fit(data.X_train, y, X_test=data.X_test, y_test=y_test)
    curve = model.test_curve_
    at_stop = curve[model.best_iter_ - 1]
    return model, [
        model.best_iter_,
        model.best_gamma_,
        at_stop,
        curve.min(),
        curve[-1],
        mse(model.predict(data.X_test), y_test),
    ]


@command.experiment("paper")
def run_paper() -> None:
    """The four figures of Hansen, Larsen & Fog, with both solvers."""
    figure, axes = plt.subplots(3, 4, figsize=(16, 10), layout="constrained")
    rows = []
    for index in tqdm(list(np.ndindex(axes.shape))):
        label, settings = list(NETWORKS.items())[index[0]]
        name, load, alpha, paper_stop = FIGURES[index[1]]
        network = FeedForwardRegressor(alpha=alpha, **settings)
        models, figures = zip(
            *(fit_series(load(), network, seed) for seed in range(N_SEEDS)), strict=True
        )
        stop, *errors = np.median(figures, axis=0)
        rows.append([label, name, f"{alpha:g}", paper_stop, int(stop), *errors])
        ax = GammaCurveDisplay.from_estimator(models[0], ax=axes[index]).ax_
        ax.set(title=f"{name}, alpha={alpha:g}, {label}", ylabel="Normalized error")
    figure.savefig(OUTPUT / "stopping_paper.png", dpi=80)
    header = ["Network", "Data", "alpha", "Paper's stop", "Our stop", "Gamma"]
    errors = ["At the stop", "Least", "At the end", "Ensemble"]
    report("stopping_paper", format_table([*header, *errors], rows))


# The criteria -------------------------------------------------------------------------

CRITERIA = ("oob", "hansen", ".632", ".632+", "ensemble")


def true_curve(case: Case, samples: list, members: list, n_iter: int) -> np.ndarray:
    """Retrain the members step by step; return the ensemble's test loss at each."""
    classify = case.y.dtype.kind == "i"
    total = 0
    for rows, member in zip(samples, members, strict=True):
        fresh, responses = type(member)(**member.get_params()), []
        for _ in range(n_iter):
            fresh.partial_fit(case.X[rows], case.y[rows])
            respond = fresh.predict_proba if classify else fresh.predict
            responses.append(respond(case.X_test))
        total = total + np.array(responses) / len(members)
    if classify:
        return np.array(
            [log_loss(case.y_test, p, labels=fresh.classes_) for p in total]
        )
    return np.array([mse(predicted, case.y_test) for predicted in total])


@command.experiment(
    "criteria",
    ARRAYS_FOLDER,
    integer("--splits", 5),
    option("--task", choices=TASKS, default="regression"),
)
def run_criteria(data: Path | None, splits: int, task: str) -> None:
    """Test loss at each criterion's stop, over that at the best possible stop.

    Every criterion is fitted with one seed, so that all stop on the same path.
    """
    classify = task == "classification"
    results = defaultdict(list)
    for case in split_arrays(load_arrays(data, classify), splits):
        fits = [
            default_model("network", case)
            .set_params(criterion=criterion)
            .fit(case.X, case.y)
            for criterion in CRITERIA
        ]
        longest = max(fit.n_iter_ for fit in fits)
        curve = true_curve(
            case, fits[0].estimators_samples_, fits[0].estimators_, longest
        )
        for criterion, fit in zip(CRITERIA, fits, strict=True):
            at_stop = curve[fit.best_iter_ - 1]
            results[criterion].append(
                [at_stop / curve.min(), fit.best_gamma_ / at_stop, fit.best_iter_]
            )
    rows = []
    for criterion, values in results.items():
        regret, level, stop = np.transpose(values)
        spread = geometric_mean(regret), np.median(regret), np.percentile(regret, 90)
        rows.append([criterion, *spread, np.median(level), round(np.median(stop))])
    header = ["Criterion", "Mean cost", "Median", "90th centile", "Level"]
    report(f"stopping_criteria_{task}", format_table([*header, "Stop"], rows))


# The search ---------------------------------------------------------------------------


@command.experiment("search", ARRAYS_FOLDER, integer("--splits", 5))
def run_search(data: Path | None, splits: int) -> None:
    """BootstrapSearchCV against a 5-fold GridSearchCV over the same wrapper."""
    tables, results = load_arrays(data), []
    for case in split_arrays(tables, splits):
        wrapper = BootstrapEarlyStoppingRegressor(random_state=case.seed)
        models = (
            BootstrapSearchCV(wrapper, DECAYS),
            GridSearchCV(wrapper, DECAYS, scoring="neg_mean_squared_error", cv=5),
            wrapper,
        )
        results.append([measure(model, case) for model in models])
    ours, grid, untuned = np.moveaxis(
        np.reshape(results, (len(tables), splits, 3, 2)).mean(axis=1), 1, 0
    )
    ratios = {
        "Test MSE over GridSearchCV's": ours[:, 0] / grid[:, 0],
        "Test MSE over the untuned default's": ours[:, 0] / untuned[:, 0],
        "Times faster than GridSearchCV": grid[:, 1] / ours[:, 1],
    }
    rows = [
        [name, f"{geometric_mean(r):.3f}", f"{np.median(r):.3f}"]
        for name, r in ratios.items()
    ]
    report(
        "stopping_search", format_table(["Search", "Geometric mean", "Median"], rows)
    )


if __name__ == "__main__":
    command.run()
