"""
Sunspots: the paper's experiment
================================

Predict each year's sunspot number from the twelve before it. The test years are
passed in only to draw their curve: the estimate never sees them, yet follows it.
With slight weight decay the network soon overtrains. With more, the stop hardly
matters.
"""

import matplotlib.pyplot as plt

from skbootstop import BootstrapEarlyStoppingRegressor, FeedForwardRegressor
from skbootstop.datasets import load_sunspots
from skbootstop.plot import GammaCurveDisplay

data = load_sunspots()
_, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, alpha in zip(axes, (0.001, 2.0), strict=True):
    model = BootstrapEarlyStoppingRegressor(
        FeedForwardRegressor(alpha=alpha),
        max_iter=45,
        n_iter_no_change=None,
        random_state=0,
    ).fit(data.X_train, data.y_train, X_test=data.X_test, y_test=data.y_test)
    GammaCurveDisplay.from_estimator(model, ax=ax)
    score = model.score(data.X_test, data.y_test)
    ax.set_title(f"alpha={alpha}: test R2 {score:.2f}")
plt.show()
