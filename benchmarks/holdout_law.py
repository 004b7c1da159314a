"""Compare the law measured out of bag with that of validation sets of fresh rows.

python benchmarks/holdout_law.py [--data DIR]
"""

import numpy as np
import pandas as pd
from common import make_parser, prepare, report
from frames import load_frames
from peers import encoded
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from skbootstop import BootstrapEarlyStoppingClassifier, BootstrapEarlyStoppingRegressor
from skbootstop.inspection._holdout_law import holdout_stopping_law, record_row_losses
from skbootstop.resampling import Bootstrap

N_ROWS, LEAST_FRESH, MOST_FRESH, N_VALIDATION, N_SETS = 200, 500, 1000, 20, 200
MODELS = {
    "network": ("regression", BootstrapEarlyStoppingRegressor()),
    "booster": (
        "regression",
        BootstrapEarlyStoppingRegressor(GradientBoostingRegressor(), max_iter=100),
    ),
    "network for classes": ("classification", BootstrapEarlyStoppingClassifier()),
}


def fresh_law(members, rng):
    """Return the CDF and the cost for sets of the fresh rows, scored on the others."""
    stops, at_stop, at_best = [], [], []
    for losses, _, _ in members:
        at_best.append(losses.mean(axis=1).min())
        for _ in range(N_SETS):
            chosen, others = np.split(rng.permutation(losses.shape[1]), [N_VALIDATION])
            stops.append(losses[:, chosen].sum(axis=1).argmin())
            at_stop.append(losses[stops[-1], others].mean())
    cdf = np.bincount(stops, minlength=len(losses)).cumsum() / len(stops)
    return cdf, np.mean(at_stop) / np.mean(at_best) - 1


def compare(model, X, y, seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(y))[: N_ROWS + MOST_FRESH]
    X, y = X.iloc[order], y[order]
    X = encoded(StandardScaler()).fit(X.iloc[:N_ROWS]).transform(X)
    splits = list(Bootstrap(random_state=seed).split(X[:N_ROWS]))
    model.set_params(resampling=splits, random_state=seed)
    law = holdout_stopping_law(
        model, X[:N_ROWS], y[:N_ROWS], n_validation=N_VALIDATION, random_state=seed
    )

    # The same members once more, for as long, with the fresh rows as their test rows.
    fresh = np.arange(N_ROWS, len(y))
    again = type(model)(
        model.estimator,
        resampling=[(train, fresh) for train, _ in splits],
        max_iter=len(law.cdf),
        n_iter_no_change=None,
    )
    cdf, cost = fresh_law(record_row_losses(again, X, y, None, {}, seed).members, rng)
    measured = law.excess_risk / law.best_risk
    return {
        "CDF distance": np.abs(law.cdf - cdf).max(),
        "measured cost": measured,
        "fresh cost": cost,
        "ratio": measured / cost,
    }


def main():
    arguments = make_parser(__doc__, n_splits=2).parse_args()
    prepare()
    sections = []
    for name, (task, model) in MODELS.items():
        results = {
            (table, seed): compare(model, X, y, seed)
            for table, (X, y) in tqdm(load_frames(task, "all", arguments.data).items())
            if len(y) >= N_ROWS + LEAST_FRESH
            for seed in range(arguments.splits)
        }
        results = pd.DataFrame(results).T
        quantiles = results.quantile([0.1, 0.5, 0.9]).round(3)
        sections.append(f"{name}, {len(results)} splits\n{quantiles}")
    report("holdout_law", *sections)


if __name__ == "__main__":
    main()
