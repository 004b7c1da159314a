"""The four figures of Hansen, Larsen & Fog, with both solvers, against the paper."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from common import OUTPUT, PAPER_NETWORK, format_table, mse, prepare, report
from tqdm import tqdm

from skbootstop import BootstrapEarlyStoppingRegressor, FeedForwardRegressor
from skbootstop.datasets import load_fmri, load_sunspots
from skbootstop.plot import GammaCurveDisplay

N_SEEDS = 5
# Name, loader, weight decay, and the stop that the paper reports.
EXPERIMENTS = (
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


def run(data: Any, network: FeedForwardRegressor, seed: int) -> tuple[Any, list[float]]:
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


def main() -> None:
    """Draw the first seed's curves, and tabulate the median over seeds."""
    prepare()
    figure, axes = plt.subplots(3, 4, figsize=(16, 10), layout="constrained")
    rows = []
    for index in tqdm(list(np.ndindex(axes.shape))):
        label, settings = list(NETWORKS.items())[index[0]]
        name, load, alpha, paper_stop = EXPERIMENTS[index[1]]
        network = FeedForwardRegressor(alpha=alpha, **settings)
        models, figures = zip(
            *(run(load(), network, seed) for seed in range(N_SEEDS)), strict=True
        )
        stop, *errors = np.median(figures, axis=0)
        rows.append([label, name, f"{alpha:g}", paper_stop, int(stop), *errors])
        ax = GammaCurveDisplay.from_estimator(models[0], ax=axes[index]).ax_
        ax.set(title=f"{name}, alpha={alpha:g}, {label}", ylabel="Normalized error")
    figure.savefig(OUTPUT / "paper.png", dpi=80)
    header = ["Network", "Data", "alpha", "Paper's stop", "Our stop", "Gamma"]
    errors = ["At the stop", "Least", "At the end", "Ensemble"]
    report("paper", format_table([*header, *errors], rows))


if __name__ == "__main__":
    main()
