"""The five criteria: test loss at their stop, over that at the best possible stop."""

from collections import defaultdict

import numpy as np
from common import (
    Split,
    default_model,
    each_split,
    format_table,
    geometric_mean,
    load_tables,
    make_parser,
    mse,
    prepare,
    report,
)
from sklearn.metrics import log_loss

CRITERIA = ("oob", "hansen", ".632", ".632+", "ensemble")


def true_curve(split: Split, samples: list, members: list, n_iter: int) -> np.ndarray:
    """Retrain the members step by step; return the ensemble's test loss at each."""
    classify = split.y.dtype.kind == "i"
    total = 0
    for rows, member in zip(samples, members, strict=True):
        fresh, responses = type(member)(**member.get_params()), []
        for _ in range(n_iter):
            fresh.partial_fit(split.X[rows], split.y[rows])
            respond = fresh.predict_proba if classify else fresh.predict
            responses.append(respond(split.X_test))
        total = total + np.array(responses) / len(members)
    if classify:
        return np.array(
            [log_loss(split.y_test, p, labels=fresh.classes_) for p in total]
        )
    return np.array([mse(predicted, split.y_test) for predicted in total])


def main() -> None:
    """Fit every criterion with one seed, so that all stop on the same path."""
    parser = make_parser(__doc__)
    parser.add_argument("--task", choices=["regression", "classification"])
    args = parser.parse_args()
    classify = args.task == "classification"
    prepare()
    results = defaultdict(list)
    for split in each_split(load_tables(args.data, classify), args.splits):
        fits = [
            default_model(split.seed, classify)
            .set_params(criterion=criterion)
            .fit(split.X, split.y)
            for criterion in CRITERIA
        ]
        longest = max(fit.n_iter_ for fit in fits)
        curve = true_curve(
            split, fits[0].estimators_samples_, fits[0].estimators_, longest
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
    name = f"criteria_{args.task or 'regression'}"
    report(name, format_table([*header, "Stop"], rows))


if __name__ == "__main__":
    main()
