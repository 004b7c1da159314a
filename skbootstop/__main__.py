"""Fit the sunspot problem, and compare the stop with its alternatives."""

import argparse
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from . import BootstrapEarlyStoppingRegressor
from ._demo_splits import N_ITER, compare_over_splits, holdout, make_model
from .datasets import load_sunspots
from .plot import GammaCurveDisplay

_N_HOLDOUTS = 15


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m skbootstop", description=__doc__)
    parser.add_argument(
        "--picture",
        type=Path,
        default=Path("sunspots.png"),
        help="where to save the curves, if matplotlib is installed (%(default)s)",
    )
    picture = parser.parse_args().picture
    data = load_sunspots()
    # In these units a squared error is the paper's normalized error.
    y_train, y_test = (y / np.sqrt(data.variance) for y in (data.y_train, data.y_test))

    def fit(**settings: Any) -> BootstrapEarlyStoppingRegressor:
        model = make_model(**settings)
        return model.fit(data.X_train, y_train, X_test=data.X_test, y_test=y_test)

    def test_error(model: BootstrapEarlyStoppingRegressor) -> float:
        return float(np.mean((model.predict(data.X_test) - y_test) ** 2))

    model = fit(n_iter_no_change=None, random_state=0)
    holdouts = [test_error(fit(**holdout(seed))) for seed in range(_N_HOLDOUTS)]
    stop, (first, last) = model.best_iter_, model.best_iter_range_
    errors = {
        "Estimated error of one network at the stop": model.best_gamma_,
        "Measured test error of one network at the stop": model.test_curve_[stop - 1],
        "Measured test error of the ensemble": test_error(model),
        f"One network trained to the end ({N_ITER} iterations)": model.test_curve_[-1],
        f"One network with holdout stopping (mean of {_N_HOLDOUTS})": np.mean(holdouts),
    }
    print("Sunspots: trained on 1712-1920, tested on 1921-1955.")
    print(f"Stop at iteration {stop}; {first} to {last} cannot be told from it.")
    print("Squared errors, over the variance of the series:")
    for name, error in errors.items():
        print(f"  {name:<50}{error:.3f}")
    print(f"Holdout stopping ranged from {min(holdouts):.3f} to {max(holdouts):.3f}.")
    print(
        f"\nOne test on {len(y_test)} years says little, so here are repeated splits.\n"
    )
    for line in compare_over_splits():
        print(line, flush=True)
    print()

    if not find_spec("matplotlib"):
        print("Install the 'plot' extra to get a picture of the curves.")
        return
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    ax = GammaCurveDisplay.from_estimator(model, ax=figure.subplots()).ax_
    ax.set(title="Sunspots", ylabel="Normalized squared error")
    try:
        figure.savefig(picture, dpi=110)
    except (OSError, ValueError) as error:
        parser.exit(1, f"Cannot save the picture: {error}. Name another --picture.\n")
    print(f"Saved the curves to {picture}.")


if __name__ == "__main__":
    _main()
