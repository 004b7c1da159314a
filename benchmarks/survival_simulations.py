"""The survival models where the truth is known, and the cost of their scores."""

import time
import tracemalloc

import numpy as np
from common import format_table, prepare, report
from survival_tables import as_outcome
from tqdm import trange

from skbootstop import BootstrapBlendSurvival, BootstrapEarlyStoppingSurvival
from skbootstop._tasks import Survival

MODELS = {"Blend": BootstrapBlendSurvival, "Network": BootstrapEarlyStoppingSurvival}
EFFECTS = np.array([1.5, -1, 0, 0, 0])


def simulate(
    n_rows: int, effects: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw a hazard of ``exp(X @ effects)``, with over a third of the rows censored."""
    X = rng.normal(size=(n_rows, len(effects)))
    event, end = rng.exponential(np.exp(-X @ effects)), rng.exponential(2, n_rows)
    return X, as_outcome(event <= end, np.minimum(event, end))


def curve_error(kind: type, seed: int) -> float:
    """Return the mean distance from the true curves, for new rows."""
    rng = np.random.default_rng(seed)
    X, y = simulate(400, EFFECTS, rng)
    times = np.quantile(y["time"], np.linspace(0.1, 0.9, 9))
    new = rng.normal(size=(500, len(EFFECTS)))
    curves = kind(random_state=seed).fit(X, y).predict_survival(new, times)
    return np.abs(curves - np.exp(-np.outer(np.exp(new @ EFFECTS), times))).mean()


def score_on_noise(kind: type, seed: int) -> float:
    """Return the out-of-bag concordance where X says nothing."""
    rows = simulate(200, 0 * EFFECTS, np.random.default_rng(seed))
    return kind(random_state=seed).fit(*rows).oob_score_


def cost_of_scores(n_rows: int) -> list[str]:
    """Return the seconds and the peak memory of each score."""
    X, y = simulate(n_rows, EFFECTS, np.random.default_rng(0))
    task, cells = Survival.learn(y, np.ones(n_rows)), [f"{n_rows:,}"]
    loss = task.default_loss()
    for name in ("concordance", "uno_concordance", "neg_integrated_brier_score"):
        score = task.quick_scores(loss)[name]
        data = (X @ EFFECTS)[:, None], loss.encode(y), np.ones((1, n_rows))
        tracemalloc.start()
        start = time.process_time()
        score(*data)
        seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        cells.append(f"{seconds:.3f} s, {peak / 2**20:.0f} MiB")
    return cells


def main() -> None:
    """Run 20 fits with a known hazard and 60 on noise, for each model."""
    prepare()
    rows = []
    for name, kind in MODELS.items():
        errors = [curve_error(kind, seed) for seed in trange(20)]
        scores = [score_on_noise(kind, seed) for seed in trange(60)]
        figures = np.mean(errors), np.max(errors), np.mean(scores), np.std(scores)
        rows.append([name, *(f"{each:.3f}" for each in figures)])
    header = ["Model", "Curve error", "Worst", "Concordance on noise", "Its spread"]
    names = ["Rows", "Harrell", "Uno", "Brier"]
    costs = [cost_of_scores(n_rows) for n_rows in (10_000, 100_000, 1_000_000)]
    report(
        "survival_simulations", format_table(header, rows), format_table(names, costs)
    )


if __name__ == "__main__":
    main()
